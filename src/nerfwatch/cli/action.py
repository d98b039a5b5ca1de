"""The GitHub Action's step: `compare`, with its inputs, outputs and job summary."""

import json
import os
import shlex
import sys
from contextlib import redirect_stdout
from pathlib import Path
from tempfile import mkdtemp

from nerfwatch.cli import main
from nerfwatch.cli.output import USAGE, show

_OPTIONS = ("questions", "grader", "max-spend", "max-drop", "stored")
_FILES = {"json": "result.json", "markdown": "summary.md", "junit": "junit.xml"}


def compare() -> int:
    try:
        arguments = shlex.split(_input("arguments"))
    except ValueError as error:
        print(f'The input "arguments" cannot be read: {error}. Correct it.', file=sys.stderr)
        return USAGE
    folder = Path(mkdtemp(prefix="nerfwatch-", dir=os.environ["RUNNER_TEMP"]))
    files = {name: folder / file for name, file in _FILES.items()}
    arguments += [f"--{name}={_input(name)}" for name in _OPTIONS if _input(name)]
    arguments += ["--json", f"--markdown={files['markdown']}", f"--junit={files['junit']}"]
    arms = [_input("baseline"), *map(str.strip, _input("candidate").splitlines())]
    with files["json"].open("w", encoding="utf-8") as out, redirect_stdout(out):
        status = main(["compare", *arguments, "--", *filter(None, arms)])
    if files["markdown"].exists():
        result = json.loads(files["json"].read_bytes())
        drop = (result["drop"] or {}).get("estimate")
        outputs = {"verdict": result["verdict"], "drop": drop, "spend": result["spend"], **files}
        lines = (f"{name}={value}\n" for name, value in outputs.items() if value is not None)
        _append("GITHUB_OUTPUT", "".join(lines))
        _append("GITHUB_STEP_SUMMARY", files["markdown"].read_text("utf-8"))
        show(f"Verdict: {result['verdict']}. The job's summary has the details.")
    return status


def _input(name: str) -> str:
    return os.environ.get(f"INPUT_{name.upper().replace('-', '_')}", "").strip()


def _append(variable: str, text: str) -> None:
    with Path(os.environ[variable]).open("a", encoding="utf-8") as file:
        file.write(text)


if __name__ == "__main__":
    raise SystemExit(compare())
