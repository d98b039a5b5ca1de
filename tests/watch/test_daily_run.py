import subprocess
from contextlib import suppress
from pathlib import Path

import pytest
from harness import (
    GOOD,
    OTHER,
    TERMS,
    days_ago,
    everything_written,
    records,
    run_files,
    write_questions,
)
from mock_server import Answer, right, wrong
from watching import dice, edit, live_through, small_study, start

from nerfwatch.errors import NerfwatchError
from nerfwatch.jobs.watch.daily import run_day

QUESTIONS = 12


@pytest.fixture
def study(cli, server, monkeypatch):
    return small_study(cli, monkeypatch, QUESTIONS)


def test_running_twice_in_a_day_buys_nothing_twice(cli, server, study):
    assert cli("status --json").json["verdict"] == "collecting"
    assert (cli("run").code, cli("run").code, len(server.asked)) == (0, 0, QUESTIONS)
    result = cli("status --json")
    assert (result.code, result.json["verdict"], result.json["alarm_run"]) == (
        3,
        "collecting",
        None,
    )
    assert cli("reproduce").code == 0
    assert "What is" not in everything_written(private=False)


@pytest.mark.parametrize(
    ("file", "old", "new"),
    [
        ("private/questions.csv", "What is 3 + 3?", "What is 3 plus 3?"),
        ("private/panel.jsonl", "What is 3 + 3?", "What is 3 plus 3?"),
        ("nerfwatch.toml", "max_tokens = 100", "max_tokens = 99"),
        ("panel.lock", '"max_spend": 0', '"max_spend": 9'),
    ],
)
def test_a_changed_study_is_refused_until_the_change_is_on_record(
    cli, server, study, file, old, new
):
    run_day(study, days_ago(1))
    edit(file, old, new)
    assert cli("run").refused("lock")
    assert len(server.asked) == QUESTIONS
    assert cli("lock --reason 'Put right.'").code == 0
    assert cli("run").code == 0
    assert "Put right." in cli("status").out


def test_a_running_study_cannot_be_locked_again_in_silence(cli, server, study):
    cli("run")
    edit("nerfwatch.toml", "max_tokens = 100", "max_tokens = 99")
    assert cli("lock").refused("--reason")


def test_a_day_cut_short_is_caught_up(cli, server, study, no_waiting):
    server.script = lambda asked: Answer(status=500) if asked.question <= 3 else right(asked)
    assert cli("run").code == 3
    server.script, before = right, len(server.asked)
    assert (cli("run").code, len(server.asked) - before, len(run_files())) == (0, 3, 2)


def test_the_daily_cap_holds_however_often_run_is_called(cli, server, monkeypatch):
    cli(f"init study --watch {GOOD} {TERMS} --max-tokens 8000")
    monkeypatch.chdir("study")
    edit("nerfwatch.toml", "[watch]", "[watch]\nmax_spend = 0.1")
    cli("lock")
    server.script = lambda asked: right(asked, output_tokens=8000)
    assert [cli("run").code for _ in range(3)] == [3, 3, 3]
    assert 0.08 < server.billed(1, 2) <= 0.1


def test_a_lasting_drop_is_reported(cli, server, monkeypatch):
    study = small_study(cli, monkeypatch, 15)
    roll = dice(0)

    def passing(rate):
        return lambda a: (right if roll(a.model, a.question).random() < rate else wrong)(a)

    live_through(server, study, [passing(0.9)] * 10 + [passing(0.4)] * 20)
    result = cli("status --json")
    assert (result.code, result.json["verdict"]) == (1, "degraded")
    assert len(result.json["windows"]) == 2
    assert "degraded, reproduced" in cli("reproduce").out


def test_a_watch_that_has_stopped_is_never_shown_as_healthy(cli, server, monkeypatch):
    study = small_study(cli, monkeypatch, 4)
    live_through(server, study, [right] * 12, until=6)
    result = cli("status")
    assert result.code == 3
    assert "for 6 days" in result.out.splitlines()[0]


def test_a_clock_that_jumps_back_buys_nothing(server, study):
    run_day(study, days_ago(0))
    with pytest.raises(NerfwatchError, match="clock"):
        run_day(study, days_ago(3))
    assert len(server.asked) == QUESTIONS


def test_the_control_arm_is_asked_its_own_few_questions(cli, server, monkeypatch):
    cli(f"init study --watch {GOOD} --control {OTHER} {TERMS}")
    monkeypatch.chdir("study")
    cli("lock")
    cli("run")
    assert sum(sample["arm"] == OTHER for sample in records()) == 20
    assert cli(f"status --arm {OTHER} --json").json["arm"] == OTHER


def test_init_writes_nothing_when_its_input_is_bad(cli, server):
    assert cli(f"init study --watch {GOOD} {TERMS} --grader fuzzy").refused("fuzzy")
    assert cli(f"init study --watch {GOOD} --questions questions.csv").refused("--price")
    assert not Path("study").exists()


def test_a_panel_copied_into_a_fresh_clone_is_not_committed(study):
    Path("private/.gitignore").unlink()
    subprocess.run(["git", "init", "--quiet"], check=True)
    untracked = subprocess.check_output(["git", "status", "--porcelain"], text=True)
    assert "panel.lock" in untracked
    assert "private" not in untracked


def test_runs_cut_to_a_few_replies_do_not_keep_a_watch_healthy(cli, server, study, no_waiting):
    live_through(server, study, [right] * 11, until=3)
    for day in (2, 1, 0):
        answers = len(server.asked) + 3
        server.script = lambda a, n=answers: right(a) if a.number < n else Answer(status=404)
        with suppress(NerfwatchError):
            run_day(study, days_ago(day))
    result = cli("status")
    assert result.code == 3
    assert result.out.startswith("Stopped: no usable run for 3 days.")


def test_an_outage_of_the_control_arm_costs_the_watched_arm_nothing(
    cli, server, monkeypatch, no_waiting
):
    start(cli, monkeypatch, f"--control {OTHER} {TERMS}")
    cli("lock")
    server.script = lambda asked: Answer(status=500) if asked.model == "other" else right(asked)
    result = cli("run")
    assert (result.code, OTHER in result.out) == (3, True)
    assert sum(sample["arm"] == GOOD for sample in records()) == 40
    server.script = right
    assert cli("run").code == 0
    assert sum(asked.model == "good" for asked in server.asked) == 40
    assert cli("reproduce").code == 0


def test_naming_another_model_cannot_make_an_alarm_vanish(cli, server, study):
    for day in range(3):
        server.script = lambda asked, day=day: right(asked, model="new" if day else "old")
        run_day(study, days_ago(3 - day))
        if day == 1:
            assert "answered by new, not old" in cli("status").out
    edit("nerfwatch.toml", f'arm = "{GOOD}"', f'arm = "{OTHER}"')
    assert cli("status").code == 1
    assert cli("lock --reason 'Moved on.'").code == 0
    assert "ends with the verdict changed, with an alarm" in cli("status").out


def test_what_a_study_cannot_use_is_refused_and_not_ignored(cli, study):
    assert cli("status --arm nope").refused("nope", GOOD)
    assert cli("status --control nope").refused("--from")
    assert cli("deviation ' ' --reason Why.").refused("empty")
    Path("private/questions.csv").unlink()
    assert cli("design").refused("git does not carry it")


def test_a_panel_too_small_for_a_verdict_is_said_to_be(cli, server, monkeypatch):
    write_questions(2)
    start(cli, monkeypatch)
    assert "Next: nerfwatch lock" in cli("status").out
    assert "can never clear a model" in cli("lock").out
