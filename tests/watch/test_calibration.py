import csv
import json
import re
from collections import Counter
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from harness import GOOD, TERMS, everything_written, records, write_questions
from mock_server import Answer, right, wrong
from watching import edit, solver, start, uneven

from nerfwatch.questions.generated import DIFFICULTIES
from nerfwatch.stats import design
from nerfwatch.stats.dial import next_level
from nerfwatch.stats.screening import Tally, memorised
from nerfwatch.verdicts.watch import watch_power

GENERATED = "--price 1,2 --max-tokens 8000"


def lock():
    return json.loads(Path("panel.lock").read_text("utf-8"))


def levels():
    return {int(re.search(r"-d(\d+)-", item)[1]) for item in lock()["rates"] if "probe" not in item}


def test_a_launch_day_user_gets_a_panel_at_the_models_level(cli, server, monkeypatch):
    start(cli, monkeypatch, GENERATED)
    assert not server.asked
    server.script = solver(best=5)
    result = cli("lock")
    assert "should cost" in result.err.splitlines()[0]
    assert (len(server.asked), len(lock()["rates"])) == (42, 78 + 60)
    assert levels() <= {5, 6}
    assert (cli("lock").code, cli("run").code, len(server.asked)) == (0, 0, 42 + 138)
    edit("nerfwatch.toml", "max_tokens", 'effort = "low"\nmax_tokens')
    assert (cli("lock").refused("--reason"), len(server.asked)) == (True, 42 + 138)
    public = everything_written(private=False)
    assert Path("private/seed").read_text("utf-8").strip() not in public
    assert not any(asked.prompt[:40] in public for asked in server.asked)
    assert str(Path.cwd()) not in public


@pytest.mark.parametrize(("passes", "level"), [(True, 12), (False, 1)])
def test_the_dial_reaches_both_ends(passes, level):
    results = []
    for _ in range(7):
        results.append((next_level(results, DIFFICULTIES), passes))
    assert next_level(results, DIFFICULTIES) == level


def test_the_dial_stops_where_replies_get_too_long(cli, server, monkeypatch):
    start(cli, monkeypatch, GENERATED)
    edit("nerfwatch.toml", "[watch]", "[watch]\npanel_size = 12")
    server.script = solver(best=8, tokens=lambda level: 1000 * level)
    cli("lock")
    assert levels() <= {4, 5}


def test_a_pilot_keeps_to_its_cap_and_resumes_for_a_model_that_is_always_wrong(
    cli, server, monkeypatch
):
    start(cli, monkeypatch, GENERATED)
    edit("nerfwatch.toml", "[watch]", "[watch]\npanel_size = 12")
    server.script = lambda asked: Answer("No idea.", output_tokens=1000)
    result = cli("lock --max-spend 0.05")
    assert (result.code, "--max-spend" in result.err) == (2, True)
    assert 0 < server.billed(1, 2) <= 0.05
    locked = cli("lock")
    assert (locked.code, len(server.asked), levels()) == (0, 42, {1})
    assert "passed none of the pilot's questions" in " ".join(locked.out.split())


def test_a_plain_file_locks_whole_with_no_call(cli, server, monkeypatch):
    write_questions(100)
    start(cli, monkeypatch)
    assert cli("lock").code == 0
    assert (list(lock()["rates"].values()), server.asked) == ([1] * 100, [])


def test_a_local_copy_of_a_protected_pool_is_pinned_and_stays_private(cli, server, monkeypatch):
    with Path("copy.csv").open("w", encoding="utf-8", newline="") as file:
        wrongs = [f"Incorrect Answer {n}" for n in (1, 2, 3)]
        rows = [[f"r{n}", f"Which zebra is {n}?", "Zed", "Zig", "Zag", "Zog"] for n in range(90)]
        csv.writer(file).writerows([["Record ID", "Question", "Correct Answer", *wrongs], *rows])
    assert cli(f"init other --watch {GOOD} --price 1,2 --pool gpqa").refused("gpqa-diamond")
    study = start(cli, monkeypatch, f"--price 1,2 --pool gpqa-diamond={Path('copy.csv').resolve()}")
    server.script = lambda asked: Answer("ANSWER: A")
    assert (cli("lock").code, cli("run").code, len(server.asked)) == (0, 0, 78)
    assert "gpqa_diamond.csv" in study.watch.pins
    assert not re.search("zebra|Zed|copy.csv", everything_written(private=False))
    assert "canary" in Path("private/pools/gpqa-diamond.jsonl").read_text("utf-8")


def test_the_plain_design_screens_on_four_and_confirms_on_eight(cli, server, monkeypatch):
    start(cli, monkeypatch)
    server.script = uneven()
    found = cli("calibrate --plain --json").json
    asked = Counter(f"q{each.question}" for each in server.asked)
    assert asked == {f"q{n}": 12 if f"q{n}" in found["flaky"] else 4 for n in range(1, 41)}
    assert {"q10", "q20", "q30", "q40"} <= set(found["always_wrong"])
    assert all(int(item[1:]) % 3 == 0 for item in found["flaky"])
    fresh = [sample["correct"] for sample in records() if sample["round"] == 2]
    assert found["fresh_pass_rate"] == pytest.approx(100 * np.mean(fresh))
    assert (cli("calibrate --plain").code, len(server.asked)) == (0, asked.total())


def test_a_calibration_cut_off_by_its_cap_is_lockable_and_resumes(cli, server, monkeypatch):
    write_questions(150)
    start(cli, monkeypatch)
    server.script = uneven()
    assert cli("calibrate --max-spend 0.02").code == 3
    assert 0.015 < server.billed(1, 2) <= 0.02
    assert "not finished" in cli("lock").out
    found = cli("calibrate --json").json
    slots = {(s["item"], s["round"], s["repeat"]) for s in records()}
    assert found["samples"] == len(slots) == len(server.asked)
    assert len(found["flaky"]) >= 15
    cli("lock --mde 12")
    assert set(found["flaky"]) <= set(lock()["rates"]) == set(found["panel"])
    assert lock()["weights"] == lock()["rates"]
    cli("run")
    assert any("weight" in line for line in cli("status --json").json["registration"])
    quick = partial(watch_power, series=1)
    monkeypatch.setattr("nerfwatch.jobs.watch.prepare.power.watch_power", quick)
    assert cli("power --json").json["simulated"]


@pytest.mark.parametrize("script", [right, wrong])
def test_a_pool_with_no_flaky_question_still_gives_a_panel(cli, server, monkeypatch, script):
    start(cli, monkeypatch)
    server.script = script
    assert [cli(command).code for command in ("calibrate", "lock", "run")] == [0, 0, 0]
    assert len(lock()["rates"]) == 30
    assert lock()["mde"] > 0
    assert ("cannot show a fall" in cli("design").out) == (script is wrong)


@pytest.mark.parametrize("script", [right, wrong])
def test_power_credits_no_fall_in_accuracy_to_a_model_that_never_passes(
    cli, server, monkeypatch, script
):
    start(cli, monkeypatch)
    server.script = script
    assert [cli(command).code for command in ("lock", "run")] == [0, 0]
    quick = partial(watch_power, series=1)
    monkeypatch.setattr("nerfwatch.jobs.watch.prepare.power.watch_power", quick)
    found = cli("power --json").json
    changes = [each["change"] for each in found["changes"]]
    assert found["fitted"] and "swap" in changes
    assert ("accuracy alone, −8 points" in changes) == (script is right)


def test_a_question_that_always_fails_does_not_hold_up_calibration(cli, server, monkeypatch):
    start(cli, monkeypatch)
    server.script = lambda asked: Answer(status=400) if asked.question == 7 else right(asked)
    found = cli("calibrate --json").json
    assert (found["finished"], found["not_screened"]) == (True, ["q7"])
    assert "q7" not in found["panel"]


def test_a_partial_score_is_not_taken_for_a_miss(cli, server, monkeypatch):
    write_questions(6)
    Path("marks.py").write_text("def mark(reply, question): return 0.8", "utf-8")
    start(cli, monkeypatch, "--questions questions.csv --grader python/marks.py:mark --price 0,0")
    found = cli("calibrate --json").json
    assert (found["always_wrong"], found["fresh_pass_rate"]) == ([], pytest.approx(80))
    assert "never passed" not in cli("design").out


def test_a_hard_question_answered_in_a_breath_is_likely_memorised():
    lengths = np.array([30.0, 30, 900, 1500, 2000, 30, 40, 50])
    wrongs, family = np.array([0, 1, 0, 0, 0, 0, 0, 0]), np.array([0] * 5 + [1] * 3)
    tally = Tally(1 - wrongs, wrongs, 0 * wrongs, lengths)
    assert np.flatnonzero(memorised(tally, family)).tolist() == [0]


def test_a_design_meets_a_budget_or_an_mde_and_lock_keeps_it(cli, server, monkeypatch):
    start(cli, monkeypatch)
    server.script = uneven()
    cli("calibrate")
    for budget in (6000, 50_000):
        found = cli(f"design --weekly-tokens {budget} --json").json
        assert 0.85 * budget < found["weekly_tokens"] <= 1.02 * budget
    assert 0.085 < cli("design --weekly-dollars 0.1 --json").json["weekly_dollars"] <= 0.102
    found = cli("design --mde 12 --json").json
    assert 11.8 < found["mde"] <= 12
    assert cli("design --mde 12").out.endswith("nerfwatch lock --mde 12\n")
    cli("lock --mde 12")
    assert "Already locked" in cli("lock").out
    assert (lock()["rates"], cli("run").code) == (found["rates"], 0)


@pytest.mark.parametrize(
    ("command", "word"),
    [
        ("design --weekly-tokens 5", "smallest"),
        ("design --weekly-points 3", "meter"),
        ("design --mde 0.01", "samples a day"),
        ("design --mde 5 --weekly-dollars 1", "only one"),
        ("design --mde nan", "--mde"),
        ("calibrate --max-spend -1", "--max-spend"),
        (f"power --n 10 --arm {GOOD}", "--n"),
        ("validate --effort lots", "--effort"),
        (f"validate --sibling {GOOD}", "itself"),
        ("accept --reason 'Why not.'", "no samples"),
    ],
)
def test_a_bad_request_is_refused_before_any_call(cli, server, monkeypatch, command, word):
    start(cli, monkeypatch)
    assert cli(command).refused(word)
    assert not server.asked


def test_the_daily_cap_follows_measured_lengths(cli, server, monkeypatch):
    start(cli, monkeypatch, f"{TERMS} --max-tokens 16000")
    edit("nerfwatch.toml", "[watch]", "[watch]\npanel_size = 20")
    server.script = lambda asked: right(asked, output_tokens=4000)
    cli("calibrate")
    cli("lock")
    day = 20 * 4000 * 2e-6
    assert 2 * day < lock()["max_spend"] < 4.5 * day


def test_rates_favour_what_tells_most_and_a_small_panel_skips_no_day():
    value = np.geomspace(1, 1000, 78)
    rates = design.sampling_rates(value, 78)
    assert (rates[0], rates[-1], rates.sum()) == (0.25, 4, pytest.approx(78, abs=2))
    assert np.all(np.diff(rates) >= 0)
    assert design.sampling_rates(value, 30).tolist() == [0] * 48 + [1] * 30


def test_the_mde_is_livenerfs_on_its_inputs():
    # Its standard error of 2.20 points is a mean p(1 − p) of 0.189.
    variance, daily = np.full(78, 0.189), np.ones(78)
    assert round(design.mde(daily, variance), 1) == 7.5
    assert round(design.mde(daily * 16 / 7, variance), 1) == 5.0
    assert round(design.mde(daily * 99 / 7, variance), 1) == 2.0
