"""One study that watches several models."""

import json
from pathlib import Path

import pytest
from harness import BAD, GOOD, OTHER, TERMS, days_ago, records, write_questions
from mock_server import Answer, right, wrong
from watching import dice, edit, live_through, lively, small_study, solver, start

from nerfwatch.jobs.watch import run_day, study_status, with_the_rest
from nerfwatch.study import Study


@pytest.fixture
def study(cli, server, monkeypatch):
    return small_study(cli, monkeypatch, 12, f"--watch {OTHER} {TERMS}")


def arms(cli):
    return {each["arm"]: each for each in cli("status --json").json["arms"]}


def histories(study):
    today = days_ago(0)().date()
    return with_the_rest(study, today, study_status(study, today))


def break_other(server, study):
    def broken(asked):
        return wrong(asked, output_tokens=3) if asked.model == "other" else right(asked)

    live_through(server, study, [right] * 4 + [broken] * 3, until=1)


def test_a_second_process_gives_a_large_study_the_same_status(cli, server, study, monkeypatch):
    break_other(server, study)
    alone = cli("status --json").json
    monkeypatch.setattr("nerfwatch.jobs.watch.judging.MANY_RUNS", 0)
    assert cli("status --json").json == alone


def test_the_worst_model_leads_and_accepting_it_leaves_the_other_alone(cli, server, study):
    break_other(server, study)
    result = cli("status --json")
    assert (result.code, result.json["arm"], result.json["verdict"]) == (1, OTHER, "degraded")
    assert arms(cli)[GOOD]["alarm_run"] is None
    assert cli("status").out.startswith(OTHER)
    assert cli("reproduce").out.count("bit for bit") == 2
    assert cli("report").code == 0 and GOOD in Path("report.html").read_text("utf-8")

    assert cli("accept --reason Known.").refused("--arm")
    assert cli(f"accept --arm {OTHER} --reason Known.").code == cli("run").code == 0
    assert {name: each["runs"] for name, each in arms(cli).items()} == {GOOD: 8, OTHER: 1}
    cli("withdraw 2 --reason 'A pilot.'")
    good, other = histories(study)
    assert (good.status.runs, good.earlier, good.withdrawn[0].day.samples) == (7, [], 12)
    assert [(p.status.verdict, p.ended.reason) for p in other.earlier] == [("degraded", "Known.")]
    assert other.verdict == "collecting"


@pytest.mark.parametrize("status", [401, 404, 500])
@pytest.mark.parametrize(("role", "down"), [("watch", "good"), ("control", "other")])
def test_a_model_that_is_down_costs_the_others_nothing(
    cli, server, monkeypatch, no_waiting, role, down, status
):
    write_questions(9)
    start(cli, monkeypatch, f"--{role} {OTHER} {TERMS}")
    cli("lock")
    server.script = lambda asked: Answer(status=status) if asked.model == down else right(asked)
    assert cli("run").code == 3
    assert sum(sample["outcome"] == "ok" for sample in records()) == 9
    server.script, before = right, len(server.asked)
    assert cli("run").code == cli("reproduce").code == 0
    assert [asked.model for asked in server.asked[before:]] == [down] * 9


def test_a_model_that_has_stopped_is_not_hidden_by_a_healthy_one(cli, server, study):
    live_through(server, study, [right] * 11, until=3)
    server.script = lambda asked: Answer(status=404) if asked.model == "other" else right(asked)
    cli("run")
    result = cli("status")
    assert (result.code, result.out.startswith(f"{OTHER}: Stopped")) == (3, True)
    assert cli(f"status --arm {GOOD}").code == 0


def test_a_runaway_model_uses_only_its_own_part_of_the_cap(cli, server, monkeypatch):
    write_questions(12)
    start(cli, monkeypatch, f"--watch {OTHER} {TERMS} --max-tokens 8000")
    edit("nerfwatch.toml", "[watch]", "[watch]\nmax_spend = 0.1")
    cli("lock")
    server.script = lambda a: right(a, output_tokens=8000 if a.model == "good" else 10)
    assert [cli("run").code for _ in range(2)] == [3, 3]
    assert sum(sample["arm"] == OTHER for sample in records()) == 12
    assert 0.03 < server.billed(1, 2) <= 0.051


def test_models_are_added_and_retired_without_ending_a_baseline(cli, server, study):
    break_other(server, study)
    edit("nerfwatch.toml", f'"{OTHER}",', f'"{BAD}",')
    assert cli("run").refused("lock")
    assert cli("status").code == 1
    assert cli("lock --reason 'Moved on.'").code == cli("run").code == 0
    assert {name: each["runs"] for name, each in arms(cli).items()} == {GOOD: 8, BAD: 1}
    assert f"{OTHER} is retired, and ends with the verdict degraded" in cli("status").out
    assert [each.role for each in histories(study)] == ["watched", "watched", "retired"]
    edit("nerfwatch.toml", f'"{BAD}",', f'"{OTHER}",')
    cli("lock --reason 'Back again.'")
    assert arms(cli)[OTHER]["verdict"] == "degraded"


def test_models_that_change_together_are_said_to(cli, server, study):
    live_through(server, study, [right] * 4 + [wrong] * 3)
    found = cli("status --json").json
    assert (found["changed_together"], found["study_false_alarm_budget"]) == ([[GOOD, OTHER]], 0.02)
    assert "a cause that they share" in cli("status").out


def test_new_settings_for_one_model_end_its_baseline_alone(cli, server, study):
    run_day(study, days_ago(1))
    edit("nerfwatch.toml", "max_tokens = 100", "max_tokens = 99")
    assert cli("lock --reason Shorter.").code == cli("run").code == 0
    assert {name: each["runs"] for name, each in arms(cli).items()} == {GOOD: 1, OTHER: 2}


def test_retiring_the_model_that_set_the_difficulty_keeps_the_panel(cli, server, monkeypatch):
    start(cli, monkeypatch, f"--watch {OTHER} --price 1,2 --pool generated")
    edit("nerfwatch.toml", "[watch]", "[watch]\npanel_size = 6")
    server.script = solver(best=2)
    cli("lock")
    run_day(Study.open(), days_ago(1))
    panel, calls = json.loads(Path("panel.lock").read_bytes())["panel"], len(server.asked)
    edit("nerfwatch.toml", f'"{GOOD}",', "")
    assert "new baseline" not in cli("lock --reason Retired.").out
    assert (json.loads(Path("panel.lock").read_bytes())["panel"], len(server.asked)) == (
        panel,
        calls,
    )


def test_each_step_before_a_watch_knows_of_every_model(cli, server, study):
    def script(asked):
        return roll(asked.model, asked.question).choice([right, wrong])(asked)

    server.script, roll = script, dice(0)
    assert cli("calibrate").code == cli("audit").code == 0
    roll = dice(0, alike=2)  # So that the model does not differ from itself by chance.
    assert cli(f"validate --arm {OTHER} --repeats 2").code == 0
    before = len(server.asked)
    checks = cli("preflight --json").json["checks"]
    assert [each["passed"] for each in checks if each["name"] == "validation"] == [False, True]
    assert [asked.model for asked in server.asked[before:]] == ["good", "other"]
    found = cli("design --weekly-tokens 3000 --json").json
    assert 2500 < found["weekly_tokens"] <= 3060
    assert found["max_spend"] == pytest.approx(sum(c["max_spend"] for c in found["caps"].values()))
    cli("lock")
    unvalidated, validated = (each["validation"][0] for each in arms(cli).values())
    assert "not been validated" in unvalidated and "A/A check passed" in validated
    assert f"`{GOOD}`: {unvalidated}" in Path("PREREGISTRATION.md").read_text("utf-8")


def test_what_was_measured_on_the_first_model_is_not_claimed_for_another(
    cli, server, study, monkeypatch
):
    worst_case, flaky = cli("design --json").json["mde"], lively(passing=0.85)
    server.script = lambda asked: wrong(asked) if asked.question == 1 else flaky(asked)
    assert cli("calibrate --plain").out.startswith(GOOD)
    assert cli("design --json").json["mde"] >= worst_case
    monkeypatch.setattr("nerfwatch.jobs.watch.prepare.power.watch_power", lambda model: [])
    assert cli(f"power --arm {OTHER} --json").json["fitted"] is False


def test_a_key_is_not_suspect_because_one_model_of_two_keeps_missing_it(cli, server, study):
    def script(asked):
        misses = (1, 2) if asked.model == "good" else (2,)
        return wrong(asked) if asked.question in misses else right(asked)

    live_through(server, study, [script] * 4)
    assert cli("audit --json").json["suspect_keys"] == ["q2"]


def test_a_watch_table_that_makes_no_sense_is_refused(cli, study):
    assert cli(f"init again --watch {GOOD} --watch {GOOD} {TERMS}").refused("twice")
    edit("nerfwatch.toml", "[watch]", f'[watch]\ncontrol = "{GOOD}"')
    assert cli("lock").refused("control")
    Path("nerfwatch.toml").write_text("[watch]\narms = []", encoding="utf-8")
    assert cli("lock").refused("names no model")
