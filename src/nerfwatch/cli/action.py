"""The GitHub Action's steps: `compare`, with its inputs, outputs and job summary, and a comment."""

import json
import os
import shlex
import sys
from contextlib import redirect_stdout
from pathlib import Path
from tempfile import mkdtemp

from nerfwatch.automation.pull_request import PullRequest, this_pull_request
from nerfwatch.cli import main
from nerfwatch.cli.output import USAGE, show

_OPTIONS = ("questions", "grader", "max-spend", "max-drop", "stored")
_FILES = {"json": "result.json", "markdown": "summary.md", "junit": "junit.xml"}
_NO_VERDICT = "## nerfwatch: no verdict\n\nThe comparison did not finish. The job's log says why.\n"
_WORKFLOW_EDITED = (
    "This change also edits the workflow, which names the questions and options of this test. "
    "Review that edit."
)


def compare() -> int:
    try:
        arguments = shlex.split(_input("arguments"))
    except ValueError as error:
        print(f'The input "arguments" cannot be read: {error}. Correct it.', file=sys.stderr)
        return USAGE
    folder = Path(mkdtemp(prefix="nerfwatch-", dir=os.environ["RUNNER_TEMP"]))
    files = {name: folder / file for name, file in _FILES.items()}
    arguments += [f"--{name}={_input(name)}" for name in _OPTIONS if _input(name)]
    arms = [_input("baseline"), *map(str.strip, _input("candidate").splitlines())]
    arms = list(filter(None, arms))
    try:
        request = this_pull_request()
        against = _against(request, arms, {word.partition("=")[0] for word in arguments})
        edited = request and "--baseline-gate" in against and request.edits_workflow()
    except Exception as error:  # Never Python's own status 1, which is a regression's.
        from nerfwatch.providers import error_line

        print(error_line(error), file=sys.stderr)
        return USAGE
    arguments += [
        *against,
        "--json",
        *(f"--{name}={files[name]}" for name in ("markdown", "junit")),
    ]
    with files["json"].open("w", encoding="utf-8") as out, redirect_stdout(out):
        status = main(["compare", *arguments, "--", *arms])
    if files["markdown"].exists():
        result = json.loads(files["json"].read_bytes())
        if edited:
            with files["markdown"].open("a", encoding="utf-8") as summary:
                summary.write(f"\n**{_WORKFLOW_EDITED}**\n")
        drop = (result["drop"] or {}).get("estimate")
        outputs = {"verdict": result["verdict"], "drop": drop, "spend": result["spend"], **files}
        lines = (f"{name}={value}\n" for name, value in outputs.items() if value is not None)
        _append("GITHUB_OUTPUT", "".join(lines))
        _append("GITHUB_STEP_SUMMARY", files["markdown"].read_text("utf-8"))
        show(f"Verdict: {result['verdict']}. The job's summary has the details.")
    return status


def _against(request: PullRequest | None, arms: list[str], options: set[str]) -> list[str]:
    """The options that say which commit the baseline is taken from."""
    ref = _input("baseline-ref")
    one_name = bool(arms) and arms[0] in arms[1:]
    if request and request.untrusted and "--from" not in options:
        if one_name:
            request.require_checked_out()
        request.refuse_its_interpreter()
        return [f"--baseline-ref={request.base()}", "--baseline-gate", "--untrusted"]
    if ref:
        return [] if ref == "none" else [f"--baseline-ref={ref}"]
    if request and one_name and not options & {"--stored", "--from", "--baseline-ref"}:
        request.require_checked_out()
        return [f"--baseline-ref={request.base()}", "--baseline-gate"]
    return []


def comment() -> int:
    """Whatever goes wrong here, the verdict stands."""
    from nerfwatch.automation.comment import keep_comment

    try:
        if (request := this_pull_request()) and request.number:
            file = _input("summary")
            summary = Path(file).read_text("utf-8") if file else _NO_VERDICT
            gate = [os.environ.get(f"GITHUB_{name}", "") for name in ("WORKFLOW", "JOB")]
            footer = f"For commit {request.head}."
            keep_comment(request, _input("token"), [*gate, _input("gate")], summary, footer)
    except Exception as error:
        from nerfwatch.providers import error_line

        said = error_line(error).replace("%", "%25")
        print(f"::warning::The comment was not written. {said}")
    return 0


def _input(name: str) -> str:
    return os.environ.get(f"INPUT_{name.upper().replace('-', '_')}", "").strip()


def _append(variable: str, text: str) -> None:
    with Path(os.environ[variable]).open("a", encoding="utf-8") as file:
        file.write(text)


if __name__ == "__main__":
    raise SystemExit(comment() if sys.argv[1:] == ["comment"] else compare())
