import shutil
from contextlib import suppress
from datetime import timedelta
from pathlib import Path

import pytest
from harness import days_ago, records, write_questions
from mock_server import Answer, right, wrong
from watching import commit, edit, git, live_through, start

from nerfwatch.errors import RunStopped
from nerfwatch.jobs.watch.daily import run_day
from nerfwatch.jobs.watch.prepare.locking import lock_study
from nerfwatch.jobs.watch.prepare.steps import Terms
from nerfwatch.study.study import Study


@pytest.fixture
def study(cli, server, monkeypatch):
    write_questions(12)
    study = start(cli, monkeypatch)
    lock_study(study, Terms(clock=days_ago(40)))
    return study


def test_an_edited_registration_stops_the_study_until_it_is_on_record(cli, server, study):
    run_day(study, days_ago(1))
    edit("PREREGISTRATION.md", "1%", "10%")
    assert cli("run").refused("PREREGISTRATION.md")
    assert cli("reproduce").refused("PREREGISTRATION.md")
    assert "edited" in cli("status --json").json["registration"][0]
    assert cli("lock").refused("--reason")
    assert cli("lock --reason 'A slip.'").code == cli("run").code == 0
    assert "amends" in Path("PREREGISTRATION.md").read_text("utf-8")


def test_git_shows_that_the_registration_came_first(cli, server, study, monkeypatch):
    run_day(study, days_ago(1))
    assert "no git history" in cli("reproduce").out
    commit("PREREGISTRATION.md", at=days_ago(2)())
    commit()
    assert "The registration came first" in cli("reproduce").out
    git("clone", "--depth", "1", Path.cwd().as_uri(), "../shallow")
    monkeypatch.chdir("../shallow")
    result = cli("reproduce")
    assert (result.code, "--unshallow" in result.out) == (0, True)


@pytest.mark.parametrize(("first", "backdated"), [("ledger", 5), ("PREREGISTRATION.md", 0)])
def test_a_registration_after_the_first_sample_fails(cli, server, study, first, backdated):
    run_day(study, days_ago(1))
    commit(first, at=days_ago(backdated)())
    commit(at=days_ago(backdated)())
    assert cli("reproduce").refused("registration came after")


def test_one_commit_for_both_shows_nothing(cli, server, study):
    cli("run")
    commit()
    assert "Git cannot show" in cli("reproduce").out


def test_a_fresh_clone_reads_with_nothing_private_and_runs_with_the_panel_alone(
    cli, server, monkeypatch
):
    study = start(cli, monkeypatch, "--price 1,2")
    server.script = lambda asked: Answer("ANSWER: 1")
    Path("system.txt").write_text("Be brief.\nBe right.\n", encoding="utf-8")
    edit("nerfwatch.toml", "max_tokens", 'system_file = "system.txt"\nmax_tokens')
    edit("nerfwatch.toml", "[watch]", "[watch]\ndifficulty = 2\npanel_size = 6")
    cli("lock")
    commit(at=days_ago(2)())
    run_day(Study.open(), days_ago(1))
    commit()
    git("clone", "--config", "core.autocrlf=true", ".", "../clone")
    monkeypatch.chdir("../clone")
    assert (cli("status").code, cli("reproduce").code) == (3, 0)
    assert cli("run").refused("panel.jsonl")
    shutil.copy(Path("../study") / study.ledger.private / "panel.jsonl", "private")
    assert (cli("run").code, len(server.asked)) == (0, 24)


def test_a_study_that_never_ran_goes_stale(cli, study):
    found = cli("status --json").json
    assert (found["stale"], found["days_since_run"]) == (True, 40)


@pytest.mark.parametrize("command", ["accept", "lock"])
def test_a_new_baseline_names_the_verdict_that_it_ends(cli, server, study, command):
    live_through(server, study, [right] * 12 + [wrong] * 8, until=1)
    assert cli("status").code == 1
    if command == "lock":
        edit("nerfwatch.toml", "max_tokens = 100", "max_tokens = 99")
    assert cli(f"{command} --reason 'The vendor confirmed it.'").code == cli("run").code == 0
    found = cli("status --json").json
    assert (found["verdict"], found["runs"]) == ("collecting", 1)
    assert "ends with the verdict degraded, with an alarm" in found["deviations"][0]["what"]
    assert cli("reproduce").code == 0


def test_a_free_entry_goes_on_record(cli, study):
    assert cli("deviation 'Moved to a new laptop' --reason 'The old one broke.'").code == 0
    assert "new laptop. Reason: The old" in Path("DEVIATIONS.md").read_text("utf-8")


def test_a_late_first_run_leaves_the_windows_on_their_grid(cli, server, study):
    def late():
        return days_ago(19)() + timedelta(hours=11, minutes=59)

    run_day(study, late)
    run_day(study, lambda: days_ago(18)() - timedelta(hours=11))
    live_through(server, study, [right] * 18)
    found = cli("status --json").json
    assert found["baseline"]["last_run"] == str(days_ago(10)().date())
    assert found["windows"][0]["first_run"] == str(days_ago(9)().date())


def test_runs_that_crash_part_way_and_missed_days_bias_nothing(cli, server, study, no_waiting):
    def script(asked):
        """Half the questions always fail, and from day 11 each run dies after six calls."""
        if day >= 10 and asked.number - begun >= 6:
            return Answer(status=401)
        return (right if asked.question <= 6 else wrong)(asked)

    server.script = script
    day = 0
    live_through(server, study, [script] * 10, until=15)
    for day in (*range(10, 14), *range(17, 25)):
        begun = len(server.asked)
        with suppress(RunStopped):
            run_day(study, days_ago(24 - day))
    assert len({sample["item"] for sample in records()[120:]}) == 12
    found = cli("status --json").json
    assert (found["alarm_run"], found["accuracy_change"]["estimate"]) == (None, 0)
    assert len(found["coverage"]["missing"]) == 3
