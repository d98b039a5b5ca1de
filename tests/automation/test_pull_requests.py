"""The action on pull requests, in a clone made as actions/checkout makes it."""

import json
import os
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from tempfile import mkdtemp
from urllib.parse import parse_qs, urlsplit

import pytest
import yaml
from automation.fixtures import REPOSITORY, git
from automation.runner import Runner
from harness import GOOD, write_questions
from mock_server import right, wrong
from repositories import ADDS, FORGETS, STUDY, commit, new_repository, write

from nerfwatch.cli import action

ACTION = yaml.safe_load((REPOSITORY / "action.yml").read_bytes())
TOKEN = "made-up-token-0123456789"
WORKFLOW = ".github/workflows/gate.yml"
SAME = {"baseline": "support", "candidate": "support"}


class GitHub(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Comments)
        self.comments, self.may_write = [], True

    def add(self, body, login="github-actions[bot]"):
        self.comments.append({"id": len(self.comments) + 1, "body": body, "user": {"login": login}})


class _Comments(BaseHTTPRequestHandler):
    def serve(self):
        url, comments = urlsplit(self.path), self.server.comments
        sent = json.loads(self.rfile.read(int(self.headers["Content-Length"] or 0)) or "{}")
        status, reply = 200, {}
        route = url.path.removeprefix("/repos/us/shop/issues/").split("/")
        match self.command, route:
            case _ if self.headers["Authorization"] != f"Bearer {TOKEN}":
                status = 401
            case "GET", ["7", "comments"]:
                page, size = (int(parse_qs(url.query)[name][0]) for name in ("page", "per_page"))
                reply = comments[(page - 1) * size : page * size]
            case _ if not self.server.may_write:
                status = 403
            case _ if len(sent["body"]) > 65536:
                status = 422
            case "POST", ["7", "comments"]:
                self.server.add(sent["body"])
            case "PATCH", ["comments", number]:
                comments[int(number) - 1] |= sent
            case _:
                status = 404
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())

    do_GET = do_POST = do_PATCH = serve

    def log_message(self, *_):
        pass


@pytest.fixture
def github():
    with GitHub() as github:
        threading.Thread(target=github.serve_forever, args=[0.01], daemon=True).start()
        yield github
        github.shutdown()


@pytest.fixture
def pull(cli, server, github, monkeypatch, tmp_path_factory):
    """Opens a pull request with what `change` does, and moves to the job's checkout."""
    server.script = lambda asked: wrong(asked) if "Guess" in asked.prompt else right(asked)
    write_questions(12)
    write({"nerfwatch.toml": STUDY, "prompt.txt": "Add.", WORKFLOW: "on: pull_request"})
    new_repository()

    def open_(change, event="pull_request", owner="us", ref="merge", meanwhile=()):
        origin, base = Path.cwd().as_uri(), commit()
        git("switch", "-c", "change")
        change() if callable(change) else write(change)
        head = commit()
        git("switch", "main")
        write(dict(meanwhile))
        tip = commit()
        git("switch", "-c", "merge")
        git("merge", "--no-ff", "change")
        merge = git("rev-parse", "HEAD").strip()
        job = tmp_path_factory.mktemp("job")
        git("clone", "--depth=1", "--branch", ref, origin, job / "shop")
        monkeypatch.chdir(job / "shop")
        request = {"head": {"sha": head, "repo": {"full_name": f"{owner}/shop"}}}
        payload = {"pull_request": request | {"number": 7, "base": {"sha": base}}}
        payload["merge_group"] = {"head_sha": merge, "base_sha": tip}
        write({job / "event.json": json.dumps(payload)})
        for name, value in {
            "EVENT_NAME": event,
            "EVENT_PATH": job / "event.json",
            "SHA": tip if event == "pull_request_target" else merge,
            "REPOSITORY": "us/shop",
            "WORKFLOW_REF": f"us/shop/{WORKFLOW}@refs/pull/7/merge",
            "API_URL": f"http://127.0.0.1:{github.server_port}",
            "WORKSPACE": job / "shop",
            "OUTPUT": job / "output",
            "STEP_SUMMARY": job / "summary",
            "ACTION_PATH": REPOSITORY,
        }.items():
            monkeypatch.setenv(f"GITHUB_{name}", str(value))
        monkeypatch.setenv("RUNNER_TEMP", str(job))

    return open_


@pytest.fixture
def steps(server):
    """All the action's steps, in bash."""

    def run(**inputs):
        inputs = {"working-directory": "."} | SAME | inputs
        context = {f"inputs.{name}": value for name, value in inputs.items()}
        temp = Path(mkdtemp(dir=Path.cwd().parent)) / "temp"
        runner = Runner(Path.cwd(), temp, context | {"github.token": TOKEN})
        passed = (*server.environment(""), *(n for n in os.environ if n.startswith("GITHUB_")))
        runner.environment = {name: os.environ[name] for name in passed} | runner.environment
        return runner.run(ACTION["runs"]["steps"]), runner

    return run


@pytest.fixture
def step(monkeypatch, capsys):
    """One step in this process, which is quicker. Gives its status and all that it said."""

    def run(function=action.compare, **inputs):
        with monkeypatch.context() as patch:
            for name, value in (SAME | inputs).items():
                patch.setenv(f"INPUT_{name.upper()}", str(value))
            status = function()
        summary = Path(os.environ["GITHUB_STEP_SUMMARY"])
        summary.touch()
        return status, "".join(capsys.readouterr()) + summary.read_text("utf-8")

    return run


def test_a_change_cannot_weaken_its_own_test_and_is_told_so_in_a_comment(pull, steps, github):
    weakened = STUDY + "[compare]\nmax_drop = 90\n"
    questions = "question,answer\nWhat is 1 + 1?,-1\nWhat is 2 + 2?,-1\n"
    edits = {"nerfwatch.toml": weakened, "questions.csv": questions, WORKFLOW: "on: push"}
    pull({"prompt.txt": "Guess.", **edits})
    status, runner = steps(comment="true")
    assert (status, runner.outputs(ACTION)["drop"]) == (1, "100.0"), runner.log
    (comment,) = github.comments
    summary = (runner.temp / "summary").read_text("utf-8")
    assert summary in comment["body"]
    assert "edits the questions or their grading and the comparison's settings" in summary
    assert "edits the workflow" in summary
    assert "/nerfwatch-" not in summary and TOKEN not in runner.log
    assert git("status", "--porcelain", "--untracked-files=no") == ""


def test_a_token_that_cannot_comment_leaves_a_pass_a_pass(pull, steps, github):
    pull({"prompt.txt": "Add up."})
    github.may_write = False
    status, runner = steps(comment="true", arguments="--max-drop 50")
    assert (status, runner.outputs(ACTION)["verdict"]) == (0, "not-detected"), runner.log
    assert "::warning::The comment was not written. GitHub answered 403" in runner.log
    assert "also edits" not in (runner.temp / "summary").read_text("utf-8")


def test_a_python_grader_and_what_it_imports_are_the_bases(pull, step, monkeypatch):
    grader = "from rules import fits\ndef grade(reply, question): return fits(reply.text)"
    write({"grader.py": grader, "lib/rules.py": "def fits(text): return '-' not in text"})
    lenient = {"lib/rules.py": "def fits(text): return True", "grader.py": f"{grader} or True"}
    pull({"prompt.txt": "Guess.", **lenient})
    monkeypatch.setenv("PYTHONPATH", str(Path("lib").absolute()))
    status, said = step(grader=f"python/{Path('grader.py').absolute()}:grade")
    assert status == 1, said
    assert "edits the questions or their grading" in said


def test_the_candidate_is_the_changes_program_while_the_test_is_the_bases(pull, step):
    write({"app.py": "from shop import add", "shop.py": ADDS})
    pull({"shop.py": FORGETS})
    arm = "python/app.py:add"
    status, said = step(baseline=arm, candidate=arm, arguments="--price 0,0 --concurrency 1")
    assert status == 1, said


@pytest.mark.parametrize("event", ["pull_request", "pull_request_target", "merge_group"])
def test_what_reached_the_base_branch_meanwhile_is_on_both_sides(pull, step, server, event):
    pull({"README": "Hello"}, event, meanwhile={"prompt.txt": "Newer."})
    _, said = step(arguments="--max-rounds 1")
    assert {asked.prompt.split()[0] for asked in server.asked} == {"Newer."}, said
    assert "as in commit" in said


def test_two_names_or_none_compare_within_the_checkout(pull, step, server):
    pull({"prompt.txt": "Newer."})
    step(baseline=GOOD, arguments="--max-rounds 1 --max-tokens 100")
    step(baseline_ref="none", arguments="--max-rounds 1")
    assert {asked.prompt.split()[0] for asked in server.asked} == {"Newer.", "What"}


def test_a_checkout_without_the_change_or_without_the_base_is_refused(pull, step, monkeypatch):
    pull({"prompt.txt": "Guess."}, "pull_request_target", ref="main")
    assert (found := step())[0] == 2 and "would go untested" in found[1]
    git("fetch", "--depth=1", "origin", "change")
    git("checkout", "FETCH_HEAD")
    git("remote", "remove", "origin")
    assert (found := step())[0] == 2 and "fetch-depth: 0" in found[1]


def test_a_forks_prompt_is_tested_under_pull_request_target(pull, step):
    pull({"prompt.txt": "Guess."}, "pull_request_target", "them", ref="change")
    assert step()[0] == 1


def link_the_prompt():
    Path("prompt.txt").unlink()
    Path("prompt.txt").symlink_to("questions.csv")


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (STUDY.replace(GOOD, "command/touch ran"), "its own code"),
        (STUDY + 'base_url = "MOCK"', "the base_url of support"),
        (STUDY + 'api_key_env = "OPENAI_API_KEY"', "the api_key_env"),
        (STUDY + 'extra_headers = {x-note = "${HOME}"}', "the extra_headers"),
        (STUDY.replace(GOOD, "openai/gpt-5"), "the model"),
        (STUDY.replace("[1, 2]", "[0, 0]"), "the price"),
        (STUDY.replace("prompt.txt", ".git/config"), "not in the repository"),
        (link_the_prompt, "a link"),
        ({"ledger/000001.jsonl": ""}, "the ledger"),
    ],
    ids=range(9),
)
def test_a_forks_code_and_endpoints_are_refused(pull, step, server, change, words):
    if isinstance(change, str):
        change = {"nerfwatch.toml": change.replace("MOCK", f"{server.url}/v1")}
    pull(change, "pull_request_target", "them", ref="change")
    for inputs in ({}, {"baseline": GOOD}, {"baseline_ref": "none"}):
        status, said = step(**inputs)
        assert status == 2 and "from a fork" in said and words in said, said
    assert server.asked == [] and not Path("ran").exists()


def test_one_comment_is_kept_for_each_gate_and_a_strangers_copy_is_left(pull, step, github):
    pull({})

    def comment(text, gate="one"):
        write({"summary.md": text})
        assert step(action.comment, token=TOKEN, gate=gate, summary=text and "summary.md")[0] == 0
        return [each["body"] for each in github.comments]

    (first,) = comment("First")
    github.comments.clear()
    for _ in range(130):
        github.add(first, "stranger")
    comment("Second")
    assert "no verdict" in comment("")[-1]
    assert "job's summary" in comment("A long line\n" * 9000)[-1]
    *theirs, one, other = comment("Other", gate="other")
    assert theirs == [first] * 130 and "A long line" in one and "Other" in other


def test_names_from_the_repository_stay_text_in_the_summary(pull, step):
    rows = [f"@all <img src=x> [a](b) {n},What is {n} + {n}?,{2 * n}" for n in range(1, 13)]
    write({"questions.csv": "\n".join(["family,question,answer", *rows])})
    name = "@all <b>[a](b)"
    write({"nerfwatch.toml": STUDY.replace("support", f'"{name}"')})
    pull({"prompt.txt": "Guess."})
    assert step(baseline=name, candidate=name)[0] == 1
    summary = Path(os.environ["GITHUB_STEP_SUMMARY"]).read_text("utf-8")
    assert not any(markup in summary for markup in ("@all", "<img", "<b>", "[a](b)"))
