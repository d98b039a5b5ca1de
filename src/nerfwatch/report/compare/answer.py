"""A comparison's answer in a few lines, for an engineer with no statistics."""

import math

from nerfwatch.report.compare.doubts import doubt
from nerfwatch.report.compare.text import (
    FAILURES,
    arm_names,
    cause,
    fallen_families,
    falls,
    not_asked_again,
    under_metric,
    unruled,
)
from nerfwatch.report.public import question_label
from nerfwatch.stats.interval import Interval
from nerfwatch.text import count, listed
from nerfwatch.verdicts.compare import Comparison, Part

_NAMED = 3
_MEASURED = ("too-few-questions", "family-undecided", "latency-undecided")
_ABOUT_FAILURES = ("failed-calls", "judge-unreadable", "nothing-passes")


def answer(result: Comparison) -> str:
    baseline, candidate = arm_names(result)
    under = under_metric(result)
    match result.verdict:
        case "regression":
            return f"Regression{under}: {falls(result)}{_scores(result)}."
        case "improvement":
            return f"Improvement{under}: {_scores(result)}.{unruled(result)}"
        case "not-detected" if len(ruled := _ruled_metrics(result)) > 1:
            return (
                f"No detectable regression under any of {len(ruled)} metrics. Under the worst, "
                f"{result.metric}, {_scores(result)}.{unruled(result)}"
            )
        case "not-detected":
            return f"No detectable regression{under}: {_scores(result)}.{unruled(result)}"
        case "cost-regression" if result.cost_ratio:
            return (
                f"Cost regression: {candidate} costs {_rise(result.cost_ratio.estimate)} more than "
                f"{baseline}, and the limit is {result.max_cost_increase:g}%."
            )
        case "latency-regression" if result.latency_ratio:
            return (
                f"Latency regression: {candidate} takes {_rise(result.latency_ratio.estimate)} "
                f"longer than {baseline}, and the limit is {result.max_latency_increase:g}%."
            )
    return f"Inconclusive{under}: {doubt(result)}."


def headline(result: Comparison) -> str:
    """The verdict with no figures."""
    baseline, candidate = arm_names(result)
    fallen = listed([part.name for part in fallen_families(result)], _NAMED)
    where, under = f" on {fallen}" if fallen else "", under_metric(result)
    return {
        "regression": f"Regression: {candidate} is worse than {baseline}{where}{under}.",
        "improvement": f"Improvement: {candidate} is better than {baseline}{under}.",
        "cost-regression": f"Cost regression: {candidate} costs more than {baseline}.",
        "latency-regression": f"Latency regression: {candidate} is slower than {baseline}.",
        "not-detected": f"No detectable regression from {baseline} to {candidate}.",
        "inconclusive": f"Inconclusive: {candidate} may or may not be worse than {baseline}.",
    }[result.verdict]


def among_several(result: Comparison) -> str:
    """With no scores: it met the baseline on other samples than a table of them all shows."""
    if result.verdict == "inconclusive":
        return f"{result.candidate} is undecided: {doubt(result)}."
    return headline(result) if result.verdict == "regression" else answer(result)


def limit(result: Comparison) -> str:
    """How far the truth may be from the answer. Calls that failed are no part of an interval."""
    if rose := what_rose(result):
        low, high = _rise(rose[1].low), _rise(rose[1].high)
        return f"The true rise is likely {low} to {high}." if low != high else ""
    if result.verdict == "regression" and (fallen := fallen_families(result)):
        return f"In {fallen[0].name}, the true change is likely {change_range(fallen[0].drop)}."
    these = count(result.questions, "question")
    scope = f"On these {these}" if result.claim == "suite" else f"Going by {these}"
    if result.verdict == "not-detected":
        # The metric that fell furthest need not be the least certain.
        most = max(0, *(part.drop.high for part in _ruled_metrics(result)))
        return f"{scope}, any drop is at most {math.ceil(10 * most) / 10:g} points."
    is_measured = result.questions and result.why_inconclusive in (None, *_MEASURED)
    return f"{scope}, the true change is likely {change_range(result.drop)}." if is_measured else ""


def next_step(result: Comparison) -> str:
    """An inconclusive answer has its own, and a pass needs none."""
    if result.verdict in ("cost-regression", "latency-regression"):
        option = f"--max-{result.verdict.removesuffix('-regression')}-increase"
        return f"If that is worth it, raise {option}."
    if result.verdict != "regression":
        return ""
    words = [cause(result)]
    if items := result.broken or result.worse_ids:
        names = listed([question_label(item) for item in items], _NAMED)
        fate = "broke" if result.broken else "got worse"
        # Only some of the lost questions are asked again.
        at_least = "At least " if result.broken and not_asked_again(result) else ""
        words.append(f"{at_least}{count(len(items), 'question')} {fate}: {names}.")
    return " ".join(filter(None, words))


def failures(result: Comparison) -> str:
    """What became of the calls that gave no usable reply, unless the answer says so itself."""
    if result.why_inconclusive in _ABOUT_FAILURES or result.drop_made_of:
        return ""
    arms, counts = (result.baseline_arm, result.candidate_arm), {}
    for outcome, (what, _) in FAILURES.items():
        counts[what] = sum(arm.outcomes[outcome] for arm in arms)
    counts["failed"] = sum(arm.failed_calls for arm in arms)
    counts["could not be judged"] = result.judge.unjudged if result.judge else 0
    said = [
        f"{calls:,} {what.replace('were', 'was') if calls == 1 else what}"
        for what, calls in counts.items()
        if calls
    ]
    return f"Of {sum(arm.calls for arm in arms):,} calls, {', '.join(said)}." if said else ""


def what_rose(result: Comparison) -> tuple[str, Interval] | None:
    """What rose, and by what factor, if that is the verdict."""
    if result.verdict == "cost-regression" and result.cost_ratio:
        return "cost", result.cost_ratio
    if result.verdict == "latency-regression" and result.latency_ratio:
        return "latency", result.latency_ratio
    return None


def _ruled_metrics(result: Comparison) -> list[Part]:
    return [part for part in result.metrics if part.name not in result.rare_metrics]


def _scores(result: Comparison) -> str:
    baseline, candidate = arm_names(result)
    if (judge := result.judge) and not result.drop_made_of:
        return (
            f"the judge preferred {candidate} {count(judge.wins, 'time')} and {baseline} "
            f"{count(judge.losses, 'time')}, with {count(judge.ties, 'tie')}"
        )
    verb = "scores" if result.partial_credit or result.judge else "passes"
    ours, theirs = (arm.pass_rate.estimate for arm in (result.baseline_arm, result.candidate_arm))
    form = ".1f" if 0 < abs(ours - theirs) < 2 else ".0f"
    return f"{candidate} {verb} {theirs:{form}}% where {baseline} {verb} {ours:{form}}%"


def change_range(drop: Interval) -> str:
    if drop.low >= 0:
        return f"a drop of {drop.low:z.1f} to {drop.high:z.1f} points"
    if drop.high <= 0:
        return f"a gain of {-drop.high:z.1f} to {-drop.low:z.1f} points"
    return f"between a drop of {drop.high:.1f} and a gain of {-drop.low:.1f} points"


def _rise(ratio: float) -> str:
    return f"{ratio - 1:,.0%}"
