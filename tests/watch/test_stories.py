"""The stories that bring people to a watch, each from the wire to the verdict."""

import shutil
from datetime import timedelta
from itertools import product
from pathlib import Path

import pytest
from harness import GOOD, TERMS, days_ago, records, write_questions
from mock_server import Answer
from watching import edit, live_through, lively, small_study

from nerfwatch.jobs.watch import SLOTS, run_day
from nerfwatch.study import Study

LOW_EFFORT = {"length": 0.38}
QUESTIONS = 20


@pytest.fixture
def study(cli, server, monkeypatch):
    return small_study(cli, monkeypatch, QUESTIONS, f"{TERMS} --max-tokens 2000")


@pytest.fixture
def live(server, study):
    """Runs a story that ends today: "." is a usual day, and "x" one with these changes."""

    def run(story, **changes):
        days = [lively(day, **changes if kind == "x" else {}) for day, kind in enumerate(story)]
        live_through(server, study, days)

    return run


def verdict(cli, *keys):
    result = cli("status --json")
    return (result.code, result.json["verdict"], *(result.json[key] for key in keys))


def test_a_bad_day_is_asked_again_and_is_an_incident_everywhere(cli, server, study, live):
    live("...." + "x", passing=0)
    assert [sum(s["round"] == n for s in records()) for n in (1, 2)] == [5 * QUESTIONS, QUESTIONS]
    assert verdict(cli) == (1, "incident")
    assert cli("status").out.startswith("Incident")
    assert cli("report --publish").code == 0
    assert "incident" in Path("report/badge.svg").read_text("utf-8")
    assert "incident, reproduced" in cli("reproduce").out


def test_run_tells_of_an_incident_and_confirms_it_within_the_cap(cli, server, monkeypatch):
    small_study(cli, monkeypatch, QUESTIONS, f"{TERMS} --max-tokens 2000")
    edit("nerfwatch.toml", "[watch]", "[watch]\nmax_spend = 0.03")
    cli("lock")
    live_through(server, Study.open(), [lively(day) for day in range(4)], until=1)
    server.script, spent = lively(passing=0), server.billed(1, 2)
    result = cli("run")
    assert (result.code, "Incident" in result.out) == (0, True)
    assert 0 < sum(sample["round"] == 2 for sample in records()) < QUESTIONS
    assert server.billed(1, 2) - spent <= 0.03
    assert "already done" in cli("run").out


def test_low_effort_on_every_third_day_is_an_intermittent_change(cli, live):
    live("......x..x..x..", **LOW_EFFORT)
    assert verdict(cli, "pattern") == (1, "changed", "intermittent")


def test_a_model_that_is_unlike_its_launch_day_has_changed(cli, live):
    live(".xxxx", **LOW_EFFORT)
    assert verdict(cli, "pattern") == (1, "changed", "lasting")


def test_an_earlier_odd_day_does_not_hide_a_lasting_change(cli, server, study):
    lengths = [1] * 7 + [0.38] + [1] * 3 + [0.7] * 3
    live_through(server, study, [lively(day, length) for day, length in enumerate(lengths)])
    assert verdict(cli) == (1, "changed")


def test_two_bad_days_and_nine_usual_ones_is_a_recovery(cli, live):
    live("......xx.........", **LOW_EFFORT)
    assert verdict(cli, "runs") == (0, "recovered", 17)


def test_a_change_at_busy_hours_is_found_and_its_hours_are_named(cli, server, study):
    for day in range(4):
        for slot in range(SLOTS):
            server.script = lively(day * SLOTS + slot, **LOW_EFFORT if slot == 2 else {})
            now = days_ago(3 - day)().replace(hour=6 * slot)
            run_day(study, lambda now=now: now, slots=slot + 1)
    code, _, hours = verdict(cli, "hours")
    assert code == 1 and hours["first_hour"] <= 12 <= hours["last_hour"]
    cli("report")
    assert "Time of day" in Path("report.html").read_text("utf-8")


def test_replies_that_time_out_and_are_retried_away_are_a_change(cli, server, study, no_waiting):
    live_through(server, study, [lively(day) for day in range(10)], until=4)
    for day in range(10, 14):
        usual, first_tries = lively(day), set()

        def script(asked, day=day, usual=usual, first_tries=first_tries):
            rambles = (asked.question + day) % 3 == 0
            if rambles and asked.question not in first_tries:
                first_tries.add(asked.question)
                return Answer(status=504)
            return usual(asked)

        server.script = script
        run_day(study, days_ago(13 - day))
    assert verdict(cli) == (1, "changed")


def test_a_panel_that_partly_fails_for_days_is_not_green(cli, server, study, no_waiting):
    usual = lively()

    def failing(asked):
        return Answer(status=500) if asked.question % 5 < 2 else usual(asked)

    live_through(server, study, [usual] * 12 + [failing])
    assert verdict(cli)[0] != 0


def test_a_gateway_that_replays_replies_is_not_green(cli, server, study):
    usual, cache = lively(), {}

    def script(asked):
        patch = {"id": f"reply-{asked.number}"}
        return cache.setdefault(asked.prompt, Answer(**vars(usual(asked)) | {"patch": patch}))

    server.script = script
    for day in range(4):
        run_day(study, days_ago(3 - day))
    result = cli("status")
    assert (result.code, "cache" in result.out.splitlines()[0]) == (3, True)


@pytest.mark.parametrize(("tokens_a_second", "code"), [(20_000, 3), (2000, 0), (50, 0)])
def test_a_cache_that_was_full_on_day_one_is_told_from_a_steady_model_by_its_pace(
    cli, tokens_a_second, code
):
    rows = ["item,arm,run,correct,output_tokens,latency,reply_id"]
    for day, n in product(range(12), range(QUESTIONS)):
        tokens = 300 + 40 * n
        rows.append(f"q{n},m,{day},true,{tokens},{tokens / tokens_a_second},id-{day}-{n}")
    Path("samples.csv").write_text("\n".join(rows), "utf-8")
    result = cli("status --from samples.csv")
    assert (result.code, "cache" in result.out) == (code, code == 3)


def test_another_endpoint_is_a_change_of_harness_and_not_of_model(cli, server, monkeypatch):
    model = "anthropic/claude-sonnet-4-6"
    write_questions(QUESTIONS)
    cli(f"init study --watch {model} {TERMS} --max-tokens 2000")
    monkeypatch.chdir("study")
    cli("lock")
    for day in range(7):
        if day == 4:
            monkeypatch.setenv("ANTHROPIC_BASE_URL", f"{server.url}/gateway")
        server.script = lively(day, **LOW_EFFORT if day >= 4 else {})
        run_day(Study.open(), days_ago(6 - day))
    changed = [str(days_ago(2)().date())]
    assert verdict(cli, "waiting_for", "harness_changes") == (3, "collecting", "harness", changed)


def test_a_renamed_model_is_still_scored_and_compared(cli, live):
    live("....xxx", model="good-v2", passing=0)
    assert verdict(cli, "rejected") == (1, "degraded", 0)


def test_a_run_dated_far_ahead_stops_the_watch_until_it_is_withdrawn(cli, server, study, live):
    live("." * 11)
    assert verdict(cli) == (0, "not-detected")
    run_day(study, lambda: days_ago(0)() + timedelta(3650))
    result = cli("status")
    assert (result.code, result.out.startswith("Stopped"), "withdraw" in result.out) == (
        3,
        True,
        True,
    )
    assert cli("run").refused("clock")
    cli("withdraw last --reason 'A wrong clock.'")
    assert verdict(cli) == (0, "not-detected")


@pytest.mark.parametrize("slots", [2, SLOTS])
def test_two_clones_that_ran_the_same_day_can_be_merged(cli, server, study, monkeypatch, slots):
    server.script = lively()
    run_day(study, days_ago(1))
    shutil.copytree(".", "../clone")
    run_day(study, slots=slots)
    run_day(Study.open(Path("../clone")), slots=slots)
    new = shutil.ignore_patterns(*(path.name for path in Path("ledger").rglob("*.*")))
    shutil.copytree("../clone/ledger", "ledger", ignore=new, dirs_exist_ok=True)
    assert cli("reproduce").code == 0
    calls = len(server.asked)
    assert cli("run").code == cli("reproduce").code == 0
    assert len(server.asked) - calls == QUESTIONS * (SLOTS - slots) // SLOTS
    assert cli("status --json").json["arms"][0]["arm"] == GOOD
