"""What bars a pass, on samples that are already in hand."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest
from compare.suites import run, together

import nerfwatch
from nerfwatch.errors import NerfwatchError
from nerfwatch.report.compare.text import sentence
from nerfwatch.stats.rates import Tally, log_evidence
from nerfwatch.verdicts.compare import Terms, compare
from nerfwatch.verdicts.compare.terms import Shares

ALL = [1] * 200


def failing(arm, calls, failure, marks=ALL):
    outcome = ["error"] * calls + ["ok"] * (len(marks) - calls)
    codes = [failure] * calls + [None] * (len(marks) - calls)
    return run(arm, 1, marks, outcome=outcome, failure=codes)


@pytest.mark.parametrize(
    ("failure", "verdict"),
    [
        ("program-failed", "regression"),
        ("server-error", "regression"),
        ("rate-limited", "inconclusive"),
        ("no-judgement", "inconclusive"),
        (None, "inconclusive"),
    ],
)
def test_questions_that_fail_in_the_candidate_alone_never_pass(failure, verdict):
    samples = together(run("a", 1, ALL), failing("b", 8, failure))
    assert compare(samples, "a", "b", max_drop=3).verdict == verdict


def test_time_outs_in_both_arms_cancel():
    late = [["timed-out" if i % 33 == start else None for i in range(200)] for start in (0, 1)]
    samples = together(run("a", 1, ALL, failure=late[0]), run("b", 1, ALL, failure=late[1]))
    assert compare(samples, "a", "b").verdict == "not-detected"


def test_a_baseline_that_crashes_does_not_offset_the_candidates_wrong_answers():
    samples = together(failing("a", 9, "program-failed"), run("b", 1, [1] * 191 + [0] * 9))
    assert compare(samples, "a", "b").why_inconclusive == "failed-calls"


@pytest.mark.parametrize("short", "ab")
def test_questions_missing_from_one_arm_bar_a_pass(short):
    samples = together(*(run(arm, 1, ALL[: 150 if arm == short else 200]) for arm in "ab"))
    assert compare(samples, "a", "b").why_inconclusive == "missing-questions"


def test_a_small_family_that_the_candidate_lacks_bars_a_pass():
    baseline = run("a", 1, ALL, family=["rest"] * 196 + ["refunds"] * 4)
    samples = together(baseline, run("b", 1, ALL[:196]))
    assert compare(samples, "a", "b").verdict == "inconclusive"


@pytest.mark.parametrize(("size", "verdict"), [(8, "regression"), (3, "inconclusive")])
def test_a_family_that_looks_collapsed_never_passes(size, verdict):
    family = [f"f{i // size}" for i in range(200)]
    before = [1] * 100 + ([0] + [1] * 9) * 10
    samples = together(
        run("a", 1, before, family=family),
        run("a", 2, [0, *before[1:]], family=family),
        run("b", 1, [0] * size + [1] * (200 - size), family=family),
    )
    result = compare(samples, "a", "b")
    assert (result.verdict, result.families[0].name) == (verdict, "f0")
    assert "f0 fell from" in sentence(result)


def test_one_large_cluster_cannot_collapse_unseen():
    cluster = ["big"] * 100 + [None] * 100
    samples = together(run("a", 1, ALL, cluster=cluster), run("b", 1, [0] * 100 + [1] * 100))
    assert compare(samples, "a", "b").verdict == "regression"


@pytest.mark.parametrize("rule", ["sequential", "fixed"])
def test_a_file_says_how_many_repeats_would_decide_and_they_do(rule):
    def repeated(times):
        runs = (run(arm, number, [1] * 20) for arm in "ab" for number in range(times))
        return compare(together(*runs), "a", "b", rule)

    once = repeated(1)
    assert f"{once.repeats_needed} repeats" in sentence(once)
    enough = repeated(once.repeats_needed)
    assert (enough.verdict, enough.claim) == ("not-detected", "suite")
    assert "on these questions" in sentence(enough)


def test_any_metric_can_fail_the_gate_and_is_named():
    marks = {"format": [1] * 60, "facts": [0] * 30 + [1] * 30}
    samples = together(
        *(run("a", 1, [1] * 60, metric=name) for name in marks),
        *(run("b", 1, each, metric=name) for name, each in marks.items()),
    )
    result = compare(samples, "a", "b")
    assert sentence(result).startswith("Regression under facts")
    assert ([part.verdict for part in result.metrics], result.calls) == (
        ["regression", "not-detected"],
        120,
    )
    assert compare(samples, "a", "b", metrics=["format"]).verdict == "not-detected"
    with pytest.raises(NerfwatchError, match='"facts", "format"'):
        compare(samples, "a", "b", metrics=["tone"])
    lacking = samples.filter((pl.col("arm") == "a") | (pl.col("metric") == "format"))
    assert compare(lacking, "a", "b").verdict == "inconclusive"


def test_the_cost_of_every_question_counts_though_the_worst_metric_covers_few():
    tone = {"a": [1] * 100, "b": [0] + [1] * 99}
    cost = {"a": [1.0] * 200, "b": [1.0] * 100 + [5.0] * 100}
    samples = together(
        *(run(arm, 1, ALL, metric="pass", cost=cost[arm]) for arm in "ab"),
        *(run(arm, 1, tone[arm], metric="tone", cost=1.0) for arm in "ab"),
    )
    result = compare(samples, "a", "b")
    assert (result.verdict, result.cost_ratio.estimate) == ("cost-regression", 3)


def test_the_limit_that_a_pass_states_holds_for_every_metric(cli):
    together(
        run("a", 1, ALL, metric="facts"),
        run("b", 1, [0, *ALL[1:]], metric="facts"),
        *(run(arm, 1, ALL[:60], metric="tone") for arm in "ab"),
    ).write_csv("marks.csv")
    facts, tone = cli("compare a b --from marks.csv --json").json["metrics"]
    assert facts["drop"]["high"] < 5 < tone["drop"]["high"] <= 6.6
    assert "any drop is at most 6.6 points" in cli("compare a b --from marks.csv").out


@pytest.mark.parametrize(("times", "fate"), [(3, "flaky"), (12, "broken")])
def test_a_question_that_loses_two_samples_in_three_broke_if_there_are_many(times, fate):
    baseline = (run("a", number, [1] * 8) for number in range(times))
    candidate = (run("b", number, [number % 3 == 0] + [1] * 7) for number in range(times))
    assert getattr(compare(together(*baseline, *candidate), "a", "b"), fate) == ["q000"]


def test_points_are_percent_of_the_scale(cli):
    rows = [f"q{i},{arm},{top - i % 3}" for arm, top in (("a", 10), ("b", 8.2)) for i in range(60)]
    Path("scores.csv").write_text("\n".join(["item,arm,score", *rows]), "utf-8")
    assert cli("compare a b --from scores.csv").refused("--scale")
    result = cli("compare a b --from scores.csv --scale 1,10 --json").json
    assert (result["verdict"], result["drop"]["estimate"]) == ("regression", pytest.approx(20))
    direct = nerfwatch.compare(
        pl.read_csv("scores.csv", infer_schema_length=None), "a", "b", scale=(1, 10)
    )
    assert direct.drop.low == result["drop"]["low"]


@pytest.mark.parametrize(
    ("metrics", "units", "families", "again"), [(1, 40, 0, 1), (3, 900, 25, 0.3)]
)
def test_all_the_tests_together_spend_no_more_than_the_error_rate(metrics, units, families, again):
    shares = Shares.of(Terms(candidates=2), metrics, units, families, again)
    spent = shares.early.low + shares.last.low + shares.rounds.low + families * shares.family
    assert 2 * metrics * spent == pytest.approx(0.025)
    assert 2 * (shares.early.high + shares.last.high + shares.rounds.high) == pytest.approx(0.05)


def test_a_family_at_the_margin_rarely_fails_however_often_it_is_read():
    random, rates = np.random.default_rng(0), np.linspace(0.2, 1, 8)
    samples = 8.0 * np.arange(1, 13)
    before, after = (
        Tally((random.random((2000, 12, 8)) < each).sum(axis=2).cumsum(axis=1), samples)
        for each in (rates, rates - 0.1)
    )
    assert (log_evidence(before, after, 0.1) > np.log(20)).any(axis=1).mean() <= 0.05


def test_an_early_pass_does_not_skip_a_call_that_never_came_back():
    position = list(range(100))
    baseline, candidate = (run(arm, 1, [1] * 100, position=position) for arm in "ab")
    terms = {"max_drop": 10, "planned": 200, "capped": True}
    assert compare(together(baseline, candidate), "a", "b", **terms).verdict == "not-detected"
    assert compare(together(baseline, candidate[3:]), "a", "b", **terms).verdict == "inconclusive"


@pytest.mark.parametrize(
    ("tone", "verdict"),
    [
        ([1, 1], "not-detected"),
        ([0], "inconclusive"),
        ([0, 1], "inconclusive"),
        ([0] * 12, "regression"),
    ],
)
def test_a_rare_metric_bars_a_pass_only_if_it_fell_or_looks_collapsed(tone, verdict):
    samples = together(
        *(run(arm, 1, ALL, metric="pass") for arm in "ab"),
        run("a", 1, [1] * len(tone), metric="tone"),
        run("b", 1, tone, metric="tone"),
    )
    result = compare(samples, "a", "b")
    assert result.verdict == verdict
    assert ("Too few questions have tone" in sentence(result)) == (verdict == "not-detected")
    assert compare(samples, "a", "b", metrics=["pass", "tone"]).verdict != "not-detected"
