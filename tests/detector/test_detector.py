import json
from dataclasses import asdict, replace
from datetime import date

import numpy as np
import polars as pl
import pytest
from detector.samples import ITEM, NUMBER, RUN, SWAP, deterministic, made, setting
from hypothesis import given, settings
from hypothesis import strategies as st

from nerfwatch import NerfwatchError, monitor
from nerfwatch.report.watch.text import notes, sentence
from nerfwatch.stats.simulate import (
    CALM,
    CHANGES,
    NO_CHANGE,
    Change,
    Conditions,
)
from nerfwatch.verdicts.watch import heat_map
from nerfwatch.verdicts.watch.simulated import model_of, watch_power

pytestmark = pytest.mark.filterwarnings("error")


def test_a_swap_is_caught_in_three_days_dated_and_sized():
    status = monitor(made(SWAP, first_run=date(2026, 3, 1)))
    assert (status.verdict, status.began) == ("changed", "2026-03-15")
    assert status.alarm_run <= "2026-03-17"
    assert status.window_rule.alarm_run is None
    assert len(status.moved_questions) > 40
    assert "length-fingerprint" in [each.name for each in status.signals if each.moved]
    crossed = [day.run for day in status.days if day.log_evidence >= status.alarm_line]
    assert crossed[0] == status.alarm_run
    assert sentence(status).startswith("Changed, since about 2026-03-15")


def test_a_swap_in_launch_week_does_not_vanish_into_the_baseline():
    assert monitor(made(SWAP, start=3, days=10)).alarm_run is not None


def test_only_a_fall_in_accuracy_is_called_degraded():
    fell = monitor(made(Change(points=-15)))
    assert fell.verdict == "degraded"
    assert fell.accuracy_change.low < -15 < fell.accuracy_change.high
    assert monitor(made(Change(points=20))).verdict == "changed"
    assert monitor(made(CHANGES["swap, same mean length and accuracy"])).verdict == "changed"


@pytest.mark.parametrize(
    "conditions",
    [CALM, Conditions(0.15), Conditions(0.05, 0.3, missing=0.2), Conditions(0.05, 0, 0.7)],
)
def test_dull_variation_seldom_raises_the_alarm(conditions):
    verdicts = [monitor(made(seed=seed, conditions=conditions)).verdict for seed in range(8)]
    assert verdicts.count("not-detected") >= 7


@pytest.mark.parametrize("day", [2, 3, 5, 15, 30])
def test_one_bad_day_is_an_incident_and_not_a_change(day):
    status = monitor(made(replace(CHANGES["effort low"], days=1), start=day))
    assert status.verdict == ("incident" if day == 30 else "not-detected")
    assert [(each.run, each.ongoing) for each in status.incidents] == [(day, day == 30)]
    assert status.incidents[0].token_ratio.high < 0.6


@pytest.mark.parametrize("samples", [deterministic(5), deterministic(), made(n=12), made()])
def test_one_broken_question_raises_no_alarm(samples):
    broken = (ITEM == "q001") & (RUN > 10)
    junk = setting(samples, broken, correct=False, output_tokens=32_000, answer="?")
    assert monitor(junk).verdict == "not-detected"
    assert monitor(setting(samples, broken, outcome="refused")).verdict == "not-detected"


@pytest.mark.parametrize(
    "change",
    [
        {"correct": ~pl.col("correct")},
        {"output_tokens": pl.col("output_tokens") * 2},
        {"answer": "?"},
    ],
)
def test_a_deterministic_model_is_quiet_until_it_changes(change):
    assert monitor(deterministic()).verdict == "not-detected"
    status = monitor(setting(deterministic(), (RUN >= 15) & (ITEM <= "q008"), **change))
    assert 15 < status.alarm_run <= 20
    assert sorted(each.item for each in status.moved_questions) == [f"q00{i}" for i in range(1, 9)]


def test_a_slight_change_is_noted_and_raises_no_alarm():
    nudged = (RUN >= 15) & (ITEM <= "q008")
    status = monitor(setting(deterministic(), nudged, output_tokens=pl.col("output_tokens") + 3))
    assert (status.verdict, status.slight_change, status.compared_from) == (
        "not-detected",
        True,
        15,
    )
    assert any("too little" in note for note in notes(status))


@pytest.mark.parametrize("rate", [0.25, 1, 4])
@pytest.mark.parametrize("columns", [[], ["output_tokens"]])
def test_it_works_at_any_sampling_rate_with_the_columns_it_has(rate, columns):
    def watched(change):
        samples = made(change, 25, 60, edit=lambda model: replace(model, rate=model.rate * rate))
        return monitor(samples.select("item", "arm", "run", "correct", *columns))

    assert watched(NO_CHANGE).verdict == "not-detected"
    assert watched(SWAP).alarm_run > 25


def test_a_change_in_what_is_asked_is_no_change_of_model():
    grown = made().filter((RUN > 12) | (pl.col("output_tokens").mean().over("item") < 600))
    four = made(edit=lambda model: replace(model, rate=model.rate * 4))
    nth = pl.int_range(pl.len()).over("item", "run")
    for samples in (
        grown,
        four.filter((RUN < 15) | (nth == 0)),
        four.filter((RUN > 15) | (nth == 0)),
    ):
        assert monitor(samples).verdict == "not-detected"
    lengths = [day.length.estimate for day in monitor(grown).days]
    assert max(lengths) / min(lengths) < 1.5


def test_a_control_that_moves_on_the_same_day_makes_it_a_platform_change():
    def with_control(change, start=15):
        return monitor(
            pl.concat([made(SWAP), made(change, start, n=20, seed=1, arm="c")]), control="c"
        )

    assert with_control(SWAP).verdict == "platform-change"
    for status in (with_control(NO_CHANGE), with_control(SWAP, 25), with_control(SWAP, 7)):
        assert (status.verdict, status.control.moved_with) == ("changed", False)


def test_a_control_that_stopped_is_not_said_to_have_stood_still():
    samples = pl.concat([made(SWAP), made(days=12, n=12, arm="c")])
    assert monitor(samples, control="c").control.moved_with is None


def test_a_change_of_harness_is_neither_a_change_of_model_nor_an_all_clear():
    def harness_from(day, change):
        return monitor(made(change, days=40).with_columns(harness=(day <= RUN).cast(pl.String)))

    moved = harness_from(15, SWAP)
    assert (moved.verdict, moved.waiting_for, moved.alarm_run) == ("collecting", "harness", None)
    assert moved.harness_changes == [15] and "endpoint, settings or judge changed" in sentence(
        moved
    )
    assert harness_from(15, NO_CHANGE).verdict == "not-detected"
    assert harness_from(6, SWAP).began == harness_from(25, SWAP).began == 15


def test_a_context_that_changed_near_the_alarm_is_named():
    for day, near in [(14, True), (5, False)]:
        samples = made(SWAP).with_columns(context=(day <= RUN).cast(pl.String))
        assert monitor(samples).context_changed is near


def test_a_lasting_change_of_served_model_is_a_change_at_once():
    def served(where):
        samples = made().with_columns(served_model=pl.lit("old"))
        return setting(samples, where, served_model="new", outcome="rejected", correct=None)

    status = monitor(served(RUN >= 2).filter(RUN <= 3))
    assert (status.verdict, status.began, status.alarm_run) == ("changed", 2, 3)
    assert "answered by new, not old" in sentence(status)
    assert monitor(served(RUN == 20)).verdict == "not-detected"
    assert monitor(served(RUN == 30)).verdict == "incident"


def test_a_rise_in_refusals_is_a_finding_and_a_rise_in_errors_is_not():
    some = (RUN >= 15) & ((pl.int_range(pl.len()) % 7) == 0)
    refused = monitor(setting(made(), some, outcome="refused", correct=False))
    assert refused.verdict == "changed" and refused.rejection_change.low > 5
    failed = monitor(setting(made(), some, outcome="error", correct=None, failure="server-error"))
    assert (failed.verdict, failed.errors) == ("not-detected", refused.rejected)


def test_a_run_of_errors_does_not_read_as_healthy():
    status = monitor(setting(made().filter(RUN != 4), RUN == 30, outcome="error", correct=None))
    assert (status.verdict, status.waiting_for) == ("collecting", "replies")
    assert status.coverage.missing == [4, 30]
    assert [each.signals for each in status.incidents] == [["errors"]]


def test_families_are_judged_under_holm():
    samples = made().with_columns(family=ITEM.str.slice(-1).cast(pl.Int64) % 3)
    status = monitor(setting(samples, (RUN >= 15) & (pl.col("family") == 1), correct=False))
    assert [each.family for each in status.families if each.moved] == ["1"]


def test_what_is_said_to_be_detectable_is_mostly_detected():
    said = monitor(made()).detectable
    for change in (
        Change(points=-said.accuracy_points),
        Change(shift=np.log1p(-said.length_percent / 100)),
        Change(spread=np.log1p(said.fingerprint_percent / 100)),
    ):
        alarms = [monitor(made(change, said.since, seed=seed)).alarm_run for seed in range(7)]
        assert alarms.count(None) <= 3


def test_a_panel_that_never_varied_claims_no_more_than_it_can_see():
    steady = deterministic(12).with_columns(correct=True).drop("answer")
    status = monitor(steady)
    assert status.accuracy_change.low < -1 < 1 < status.accuracy_change.high
    said = status.detectable
    for seed in range(3):
        lots = pl.Series(np.random.default_rng(seed).random(len(steady)))
        lost = (said.since <= RUN) & (lots < said.accuracy_points / 100)
        assert monitor(setting(steady, lost, correct=False)).verdict == "degraded"
    assert monitor(steady.with_columns(correct=False)).detectable.accuracy_points is None
    assert monitor(steady.filter(ITEM == "q001")).detectable is None


def test_an_all_clear_says_at_once_that_many_calls_went_unscored():
    samples = setting(made(n=40), (RUN > 20) & (ITEM < "q006"), outcome="error", correct=None)
    outage = setting(samples, pl.col("outcome") == "error", failure="server-error")
    assert sentence(monitor(outage)).endswith("But 5 of 40 calls failed on day 30.")


def test_calls_that_fail_for_no_known_cause_bar_an_all_clear():
    def failing(questions):
        lost = (RUN > 20) & (questions >= NUMBER)
        return monitor(setting(made(n=40), lost, outcome="error", correct=None))

    assert (failing(3).verdict, failing(3).waiting_for) == ("collecting", "replies")
    assert failing(2).verdict == "not-detected"


def test_a_date_at_the_end_of_the_calendar_is_refused():
    with pytest.raises(NerfwatchError, match="9999"):
        monitor(made(days=12, n=5, first_run=date(9999, 12, 20)))


def test_a_swap_is_plain_in_the_heat_map():
    samples = made(SWAP)
    heat = heat_map(samples, monitor(samples))
    assert heat.scores.shape == (len(heat.items), len(heat.runs)) == (78, 30)
    assert np.abs(heat.scores[:, :14]).mean() < 1
    assert heat.scores[:20, 14:].mean() < -2 and heat.scores[-10:, 14:].mean() > 2


def test_power_is_simulated_for_a_users_own_panel():
    def swap(rates):
        return watch_power(model_of(made(days=8), rates=rates), series=1)[0]

    assert (swap(None).change, swap(None).caught) == ("swap", 1.0)
    assert swap({"q001": 1.0, "q002": 0.25}).caught == 0
    with pytest.raises(NerfwatchError):
        watch_power(0)


@st.composite
def messy(draw):
    """Small panels with ties, gaps, failures, and often a change."""
    rng = np.random.default_rng(draw(st.integers(0, 10_000)))
    n, days = draw(st.sampled_from([1, 2, 5, 30, 40])), draw(st.sampled_from([1, 2, 4, 12, 20]))
    rate, coarse = draw(st.sampled_from([1, 2.5])), draw(st.sampled_from([1, 500, 10**6]))
    change = draw(st.sampled_from([NO_CHANGE, SWAP]))
    samples = made(
        change, 7, days, n, rng.integers(99), edit=lambda m: replace(m, rate=m.rate * rate)
    )
    lost = draw(st.sampled_from([0, 0.2, 1]))
    outcomes = rng.choice(
        ["ok", "error", "refused"], len(samples), p=[1 - lost, lost / 2, lost / 2]
    )
    return samples.with_columns(
        pl.col("output_tokens") // coarse,
        outcome=outcomes,
        harness=(draw(st.sampled_from([0, 3, 15])) < RUN).cast(pl.String),
        family=ITEM.str.slice(-1),
    ).filter((ITEM < "q020") | (RUN > 2))


def evidence(status):
    return pytest.approx([day.log_evidence for day in status.days], abs=0.01)


@settings(derandomize=True, deadline=None, max_examples=20)
@given(messy())
def test_neither_row_order_nor_question_names_change_the_verdict(samples):
    status = monitor(samples)
    json.dumps(asdict(status), allow_nan=False)
    assert sentence(status) and notes(status) and heat_map(samples, status).items
    shuffled = samples.sample(fraction=1, shuffle=True, seed=1)
    assert monitor(shuffled) == status
    renamed = monitor(shuffled.with_columns(item=ITEM.str.reverse()))
    assert (renamed.verdict, renamed.alarm_run) == (status.verdict, status.alarm_run)
    assert [day.log_evidence for day in renamed.days] == evidence(status)


@settings(derandomize=True, deadline=None, max_examples=20)
@given(messy(), st.integers(1, 15))
def test_a_later_day_never_moves_an_earlier_alarm(samples, day):
    later, earlier = monitor(samples), monitor(samples.filter(day >= RUN))
    if later.alarm_run is not None and later.alarm_run <= day:
        assert (earlier.alarm_run, earlier.began) == (later.alarm_run, later.began)
    else:
        assert earlier.alarm_run is None
    assert [each.log_evidence for each in later.days[: earlier.runs]] == evidence(earlier)


def test_no_samples_are_refused_with_the_next_step():
    with pytest.raises(NerfwatchError, match="Run the panel first"):
        monitor(made(n=3).clear())
