import json
from dataclasses import asdict
from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from scipy import stats

from nerfwatch.errors import NerfwatchError
from nerfwatch.report.watch.text import notes, sentence
from nerfwatch.verdicts.watch.verdict import monitor


def series(days=30, later=0.7, arm="a", seed=0):
    run = np.repeat(np.arange(1, days + 1), 60)
    passed = np.random.default_rng(seed).random(len(run)) < np.where(run > 10, later, 0.7)
    item = np.tile([f"q{i}" for i in range(60)], days)
    return pl.DataFrame({"item": item, "arm": arm, "run": run, "correct": passed})


def rule(*args, **kwargs):
    return monitor(*args, **kwargs).window_rule


@pytest.mark.parametrize(
    ("days", "later", "verdict", "alarm_run"),
    [
        (29, 0.4, "collecting", None),
        (30, 0.4, "degraded", 30),
        (45, 0.95, "changed", 30),
        (30, 0.7, "not-detected", None),
    ],
)
def test_the_window_rule_needs_two_whole_windows(days, later, verdict, alarm_run):
    result = rule(series(days, later))
    assert (result.verdict, result.alarm_run) == (verdict, alarm_run)


def test_a_window_is_the_paired_mean_with_its_standard_error():
    samples = series(20, 0.5)
    passed = samples["correct"].to_numpy().reshape(2, 10, 60).mean(axis=1) * 100
    change = monitor(samples).windows[0].accuracy_change
    assert change.estimate == pytest.approx(np.mean(passed[1] - passed[0]), abs=1e-5)
    assert change.high - change.estimate == pytest.approx(2.576 * stats.sem(passed[1] - passed[0]))


def test_weights_decide_what_is_averaged():
    samples = series(20, 0.5)
    weighted = monitor(samples, weights={f"q{i}": 0 for i in range(10, 60)})
    kept = monitor(samples.filter(pl.col("item").str.len_chars() == 2))
    assert weighted.windows[0].accuracy_change.estimate == pytest.approx(
        kept.windows[0].accuracy_change.estimate
    )


def test_missing_days_leave_the_grid_where_the_first_run_put_it():
    samples = series(35, 0.4).filter(~pl.col("run").is_in([2, 10, 11, 30]))
    dates = [date(2026, 3, 1) + timedelta(run - 1) for run in samples["run"]]
    status = monitor(samples.with_columns(run=pl.Series(dates)))
    assert [each.first_run for each in status.windows] == ["2026-03-11", "2026-03-21", "2026-03-31"]
    assert json.loads(json.dumps(asdict(status), allow_nan=False))["first_run"] == "2026-03-01"
    assert sentence(status).startswith("Degraded") and notes(status)
    assert rule(samples).alarm_run == 31


def test_a_control_that_moves_the_same_way_makes_it_a_platform_change():
    for later, verdict in [(0.4, "platform-change"), (0.7, "degraded")]:
        samples = pl.concat([series(later=0.4), series(later=later, arm="c", seed=1)])
        assert rule(samples, control="c").verdict == verdict


@pytest.mark.parametrize("outcome", ["error", "refused", "rejected"])
def test_unscored_calls_are_neither_wrong_answers_nor_an_all_clear(outcome):
    lost = (pl.col("run") > 10) & (pl.col("item") < "q3")
    samples = series().with_columns(
        outcome=pl.when(lost).then(pl.lit(outcome)), correct=pl.col("correct") & ~lost
    )
    assert rule(samples).verdict == "collecting"
    assert abs(monitor(samples).windows[0].accuracy_change.estimate) < 8


def test_windows_on_another_harness_do_not_count():
    samples = series(later=0.4).with_columns(harness=(pl.col("run") > 10).cast(pl.String))
    assert rule(samples).verdict == "collecting"


@pytest.mark.parametrize("names", [{}, {"arm": "z"}, {"arm": "a", "control": "z"}])
def test_an_unclear_arm_is_an_error_that_lists_the_arms(names):
    with pytest.raises(NerfwatchError, match='"a", "b"'):
        monitor(pl.concat([series(2), series(2, arm="b")]), **names)
