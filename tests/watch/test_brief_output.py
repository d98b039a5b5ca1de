"""By default, a watch's verdict is twelve plain lines at most."""

import re
import sys

import polars as pl
import pytest
from harness import GOOD, TERMS, write_questions
from publishing.sites import model
from watching import small_study

JARGON = re.compile(r"(?<!-)\barms?\b|budget|\bp [=<]|p-value|\brule\b|evidence|harness|MDE", re.I)


def assert_brief(out):
    assert len(out.splitlines()) <= 12 and not JARGON.search(out), out


@pytest.fixture
def on_terminal(cli, monkeypatch):
    """What a command shows on a terminal of 80 columns."""

    def run(command):
        with monkeypatch.context() as patch:
            patch.setattr(sys.stdout, "isatty", lambda: True)
            patch.setenv("COLUMNS", "80")
            patch.setenv("TERM", "xterm")
            return re.sub(r"\x1b\[[\d;]*m", "", cli(command).out)

    return run


@pytest.mark.parametrize("change", [None, "swap", "effort low"])
def test_one_model_gets_the_answer_a_table_and_the_next_step(cli, on_terminal, change):
    pl.concat([model("watched", change), model("steady")]).write_csv("watch.csv")
    command = "status --from watch.csv --control steady"
    brief, full = cli(command).out, cli(f"{command} --details").out
    assert_brief(on_terminal(command))
    assert brief.splitlines()[0] == full.splitlines()[0] and "--details" in brief.splitlines()[-1]
    assert "window rule" in full and "evidence" in full


def test_many_models_fit_with_a_deviation_and_a_blind_spot(cli, on_terminal, server, monkeypatch):
    more = " ".join(f"--watch {GOOD}-{i}" for i in range(12))
    small_study(cli, monkeypatch, 1, f"{more} {TERMS}")
    assert "13 models: 13 of 13 samples" in cli("run").out
    assert_brief(out := on_terminal("check"))
    assert re.search(r"And \d+ more: inconclusive", out)
    for reason in ("First.", "Second."):
        cli(f"deviation 'Moved house' --reason {reason}")
    assert_brief(out := on_terminal("status"))
    assert re.search(r"\(the latest of 2\).*Second\.", out) and "cannot see a cut in effort" in out
    assert re.search(r"And \d+ more: collecting", out)
    full = cli("status --details").out
    assert "First." in full and all(f"{GOOD}-{i} " in full for i in range(12))


def test_a_deviation_is_shown_in_the_words_that_went_on_record(cli, server, monkeypatch):
    small_study(cli, monkeypatch, 1, TERMS)
    cli("deviation 'Moved to an arm laptop.' --reason 'My arm broke the old one.'")
    assert "Moved to an arm laptop. Reason: My arm broke" in " ".join(cli("status").out.split())


def test_the_steps_before_a_watch_use_plain_words(cli, server, monkeypatch):
    write_questions(6)
    said = cli(f"init study --watch {GOOD} {TERMS}").out
    monkeypatch.chdir("study")
    for command in ("calibrate", "validate --repeats 2", "audit", "design", "lock", "preflight"):
        result = cli(command)
        said += result.out + result.err
    assert not JARGON.search(said), said
