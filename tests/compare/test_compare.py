import json
from dataclasses import asdict, astuple

import numpy as np
import polars as pl
import pytest
from compare.suites import published, run, together

from nerfwatch.errors import NerfwatchError
from nerfwatch.report.compare.text import notes, sentence
from nerfwatch.verdicts.compare import compare
from nerfwatch.verdicts.compare.terms import RULES

every_rule = pytest.mark.parametrize("rule", RULES)


def test_the_published_counts_give_the_published_figures():
    result = compare(published(), "a", "b", "fixed")
    assert (result.verdict, result.lost, result.won, result.calls) == ("regression", 30, 0, 120)
    assert astuple(result.drop) == pytest.approx((75, 57.46, 85.81), abs=0.005)
    assert astuple(result.noise) == pytest.approx((0, -12.24, 12.24), abs=0.005)
    assert result.mcnemar_p == pytest.approx(1.8626e-9, rel=1e-4)
    assert result.repeat_disagreements == 4
    assert astuple(result.baseline_arm.pass_rate) == pytest.approx((95, 83.496, 98.618), abs=5e-4)
    assert astuple(result.candidate_arm.pass_rate) == pytest.approx((20, 10.5, 34.757), abs=5e-4)
    assert sentence(result) == (
        "Regression: b passes 8 of 40 where a passes 38 of 40, "
        "a drop of 75.0 points (95% interval 57.5 to 85.8)."
    )


def test_the_fixed_rule_ignores_a_drop_within_the_baselines_own_noise():
    first, candidate = run("a", 1, [1] * 100), run("b", 1, [0] * 8 + [1] * 92)
    alone = compare(together(first, candidate), "a", "b", "fixed")
    assert (alone.verdict, alone.noise) == ("regression", None)
    vetoed = compare(
        together(first, candidate, run("a", 2, [1] * 94 + [0] * 6)), "a", "b", "fixed", max_drop=25
    )
    assert vetoed.verdict == "not-detected"
    assert any("within that noise" in note for note in notes(vetoed))


@every_rule
def test_swapped_arms_are_an_improvement(rule):
    result = compare(published(), "b", "a", rule)
    assert (result.verdict, result.drop.estimate) == ("improvement", -75)
    assert "a gain of 75.0 points" in sentence(result)


@every_rule
@pytest.mark.parametrize("n", [1, 3, 10])
def test_a_small_set_is_inconclusive_and_names_a_size_that_would_do(rule, n):
    def agreeing(size):
        return compare(together(run("a", 1, [1] * size), run("b", 1, [1] * size)), "a", "b", rule)

    result = agreeing(n)
    assert (result.verdict, result.why_inconclusive) == ("inconclusive", "too-few-questions")
    assert str(result.questions_needed) in sentence(result)
    enough = agreeing(result.questions_needed)
    assert enough.verdict == "not-detected"
    assert enough.mde > 5


@every_rule
def test_a_pass_must_rule_out_the_max_drop(rule):
    samples = together(run("a", 1, [1] * 40), run("b", 1, [1] * 40))
    assert compare(samples, "a", "b", rule, max_drop=5).verdict == "inconclusive"


@every_rule
@pytest.mark.parametrize(("failed", "verdict"), [(2, "not-detected"), (6, "inconclusive")])
def test_failed_calls_are_counted_and_never_scored(rule, failed, verdict):
    outcomes = ["error"] * (failed - 1) + ["rejected"] + ["ok"] * (100 - failed)
    candidate = run("b", 1, [0] * failed + [1] * (100 - failed), outcome=outcomes)
    result = compare(together(run("a", 1, [1] * 100), candidate), "a", "b", rule, max_drop=25)
    assert (result.verdict, result.drop.estimate) == (verdict, 0)
    assert result.candidate_arm.failed_calls == result.unmatched == failed
    assert any("not scored" in note for note in notes(result))


@every_rule
@pytest.mark.parametrize("outcome", ["unparsable", "cut-off", "refused"])
def test_a_drop_made_of_unusable_replies_is_named(rule, outcome):
    candidate = run("b", 1, [None] * 20 + [1] * 20, outcome=[outcome] * 20 + ["ok"] * 20)
    result = compare(together(run("a", 1, [1] * 40), candidate), "a", "b", rule)
    assert (result.verdict, result.drop_made_of) == ("regression", outcome)
    assert "Most of the drop" in sentence(result)


@every_rule
@pytest.mark.parametrize(
    ("columns", "verdict"),
    [
        ({"cost": [2.0] * 40}, "cost-regression"),
        ({"cost": [1.25] * 40}, "not-detected"),
        ({"cost": [1.0] * 39 + [20.0]}, "not-detected"),
        ({"cost": [0.5] * 40, "uncached_cost": [2.0] * 40}, "cost-regression"),
        ({"cost": [float("nan")] * 39 + [float("inf")]}, "not-detected"),
    ],
)
def test_cost_fails_only_when_shown_to_be_over_the_limit(rule, columns, verdict):
    samples = together(run("a", 1, [1] * 40, cost=1.0), run("b", 1, [1] * 40, **columns))
    result = compare(samples, "a", "b", rule)
    assert result.verdict == verdict
    json.dumps([asdict(result), sentence(result), notes(result)], allow_nan=False)


@every_rule
def test_a_run_that_was_cut_short_never_passes(rule):
    samples = together(run("a", 1, [1] * 40), run("b", 1, [1] * 40))
    assert compare(samples, "a", "b", rule, capped=True).why_inconclusive == "capped"
    assert compare(samples, "a", "b", rule, planned=50).why_inconclusive == "unfinished"


@every_rule
def test_copies_of_a_question_in_a_cluster_add_no_certainty(rule):
    marks = [0] * 3 + [1] * 17
    single = compare(together(run("a", 1, [1] * 20), run("b", 1, marks)), "a", "b", rule)
    copies = together(run("a", 1, [1] * 200), run("b", 1, marks * 10))
    clustered = copies.with_columns(cluster=pl.col("item").str.slice(1).cast(int) % 20)
    assert compare(copies, "a", "b", rule).verdict == "regression"
    assert compare(clustered, "a", "b", rule).drop == single.drop


def noisy(runs):
    random = np.random.default_rng(1)
    rates = random.uniform(0.2, 0.8, 100)
    return together(*(
        run(arm, number, random.random(100) < rates - drop, cost=random.random(100))
        for arm, drop in (("a", 0), ("b", 0.08))
        for number in runs
    ))  # fmt: skip


@every_rule
@pytest.mark.parametrize("runs", [range(20), [1] * 20])
def test_more_samples_of_each_question_narrow_the_interval(rule, runs):
    result = compare(noisy(runs), "a", "b", rule)
    assert result.verdict == "regression"
    assert result.drop.low < 8 < result.drop.high < result.drop.low + 10
    assert result.baseline_arm.scored == 2000


@every_rule
def test_the_result_is_plain_json_whatever_the_row_order(rule):
    samples = noisy([1, 1, 2, 3])
    result = asdict(compare(samples, "a", "b", rule))
    shuffled = samples.sample(fraction=1, shuffle=True, seed=0)
    assert asdict(compare(shuffled, "a", "b", rule)) == result == json.loads(json.dumps(result))


@every_rule
def test_several_candidates_widen_the_interval(rule):
    one, five = (compare(published(), "a", "b", rule, candidates=k).drop for k in (1, 5))
    assert five.low < one.low < one.high < five.high


@every_rule
def test_one_arm_named_twice_compares_its_last_run_with_the_earlier_ones(rule):
    result = compare(together(run("a", 1, [1] * 20), run("a", 2, [0] * 20)), "a", "a", rule)
    assert result.verdict == "regression"
    with pytest.raises(NerfwatchError, match="only one run"):
        compare(published(), "b", "b", rule)


@every_rule
def test_arms_with_no_question_in_common_are_inconclusive(rule):
    other = run("b", 1, [1] * 20).with_columns(item="x" + pl.col("item"))
    result = compare(together(run("a", 1, [1] * 20), other), "a", "b", rule)
    assert (result.verdict, result.unmatched) == ("inconclusive", 40)
    assert astuple(result.drop) == (0, -100, 100)
    assert "share question ids" in sentence(result)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"candidate": "c"}, 'no model "c". Choose from "a", "b"'),
        ({"rule": "best"}, "no rule"),
        ({"max_drop": 0}, "--max-drop"),
        ({"max_cost_increase": -1}, "--max-cost-increase"),
        ({"samples": published().clear()}, "no samples"),
    ],
)
def test_bad_input_is_one_clear_error(change, message):
    with pytest.raises(NerfwatchError, match=message):
        compare(**{"samples": published(), "baseline": "a", "candidate": "b"} | change)
