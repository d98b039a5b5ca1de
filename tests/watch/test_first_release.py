"""A watch that the first release locked gives away no more than it already has."""

import hmac
import shutil
from pathlib import Path

import pytest
from harness import GOOD, everything_written, records
from mock_server import Answer

from nerfwatch.files import content_hash
from nerfwatch.jobs.watch.lock import LockNote
from nerfwatch.questions import read_questions


@pytest.mark.parametrize(
    ("family", "is_old", "is_shown"),
    [("Re: Smith case", True, False), ("tier_", True, True), ("Re: Smith case", False, True)],
)
def test_a_first_release_watch_publishes_no_family_that_may_be_a_subject(
    cli, server, monkeypatch, family, is_old, is_shown
):
    rows = [f"What is {n} + {n}?,{2 * n},{family}{n % 2}" for n in range(1, 9)]
    Path("q.csv").write_text("\n".join(["question,answer,family", *rows]), "utf-8")
    if is_old:
        monkeypatch.setattr(
            "nerfwatch.jobs.watch.prepare.locking.LockNote",
            lambda **fields: LockNote(**fields | {"watched": []}),
        )
    cli(f"init study --watch {GOOD} --questions q.csv --grader number --price 0,0")
    monkeypatch.chdir("study")
    assert cli("lock").code == cli("run").code == cli("report --publish").code == 0
    files = [Path("report.html"), Path("README.md"), *Path("report").rglob("*.*")]
    shown = cli("status --json").out + "".join(file.read_text("utf-8") for file in files)
    assert (family in shown, "family-" in cli("status --json").out) == (is_shown, not is_shown)


def test_an_answer_that_it_has_not_published_is_hashed_under_the_strong_key(
    cli, server, monkeypatch
):
    shutil.copytree(Path(__file__).parents[1] / "product" / "ledger-format-1", "study")
    monkeypatch.chdir("study")
    server.script = lambda asked: Answer("ANSWER: 987654")
    assert cli("run").code == 0
    # What someone who knows the questions alone can work out.
    questions = read_questions("private/panel.jsonl")
    secret = sorted(content_hash([question.id, question.prompt]) for question in questions)
    key = content_hash(["answers", secret]).encode()

    def guessed(item, answer):
        return hmac.digest(key, f"{item}\n{answer}".encode(), "sha256").hex()[:12]

    published = {sample.get("answer") for sample in records()}
    assert any(guessed(question.id, question.target) in published for question in questions)
    assert not any(guessed(question.id, 987654) in published for question in questions)


def test_its_new_ledger_lines_hold_no_subject(cli, server, monkeypatch):
    rows = [f"What is {n} + {n}?,{2 * n},Re: Smith case {n % 2}" for n in range(1, 9)]
    Path("q.csv").write_text("\n".join(["question,answer,family", *rows]), "utf-8")
    monkeypatch.setattr("nerfwatch.jobs.watch.prepare.design.RULE_VERSION", 1)
    cli(f"init study --watch {GOOD} --questions q.csv --grader number --price 0,0")
    monkeypatch.chdir("study")
    for command in ("lock", "run", "validate --repeats 2", "reproduce"):
        assert cli(command).code == 0
    assert cli("check --json").json["calls"] > 0
    assert "Smith" not in everything_written(private=False)
