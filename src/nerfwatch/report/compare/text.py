"""A comparison in plain words."""

from collections.abc import Iterator

from nerfwatch.report.compare.doubts import doubt, fall
from nerfwatch.report.public import question_label
from nerfwatch.report.wording import ends
from nerfwatch.stats.interval import Interval
from nerfwatch.text import count, listed
from nerfwatch.verdicts.compare import ArmSummary, Comparison, Part

_IDS_LISTED, _FAMILIES_LISTED = 10, 3
_CLEARLY_SLOWER = 1.1
# What the replies did, and what to do about it.
FAILURES = {
    "unparsable": ("could not be parsed", "Their format may have changed."),
    "cut-off": ("were cut off at the token limit", "Raise --max-tokens to test the answers."),
    "over-limit": ("broke a limit on cost or latency", "The answers may still be right."),
    "refused": ("were refused", "A filter may have blocked them."),
}


def sentence(result: Comparison) -> str:
    """The verdict, its size and its uncertainty."""
    if not (result.stopped and result.planned):
        return _verdict(result)
    return (
        f"{_verdict(result)} Stopped early, after {result.questions} of {result.planned} questions."
    )


def notes(result: Comparison) -> list[str]:
    """What a reader needs beside the verdict, a sentence or two each."""
    return [*_what_broke(result), *limits(result), *remarks(result)]


def limits(result: Comparison) -> list[str]:
    """What the comparison could have missed."""
    if result.claim != "suite":
        return []
    return [
        "One pass did not decide, so the questions were asked again. The verdict is about these "
        f"{result.questions} questions, and others like them may differ."
    ]


def remarks(result: Comparison) -> list[str]:
    parts = (_power, _noise_and_cost, _calls, _pairing, _other_views)
    return [remark for part in parts for remark in part(result)]


def slowdown(result: Comparison) -> str:
    """Empty unless the candidate is clearly slower."""
    ratio = result.latency_ratio
    if ratio is None or ratio.low <= _CLEARLY_SLOWER:
        return ""
    return f"{arm_names(result)[1]} is slower: it takes {ratio.estimate:.1f} times as long."


def judging(result: Comparison) -> str:
    """A pairwise judge's noise, and its leanings."""
    if (judge := result.judge) is None:
        return ""
    words = []
    if judge.repeats:
        words.append(
            f"Between two baseline replies, the judge picked a winner {judge.repeats_split} of "
            f"{judge.repeats} times."
        )
    if judge.first_share is not None:
        longer = (
            "" if judge.longer_share is None else f" and {judge.longer_share:.0f}% to the longer"
        )
        words.append(f"Of its picks, {judge.first_share:.0f}% went to the first reply{longer}.")
    return " ".join(words)


def cause(result: Comparison) -> str:
    """What most of the drop is made of, unless that is wrong answers."""
    if result.drop_made_of in FAILURES:
        what, advice = FAILURES[result.drop_made_of]
        return f"Most of the drop is replies that {what}. {advice}"
    if result.drop_made_of:
        return "Most of the drop is lost questions, whose calls gave no reply."
    return ""


def fallen_families(result: Comparison) -> list[Part]:
    return [part for part in result.families if part.verdict == "regression"]


def falls(result: Comparison) -> str:
    """The families that fell, as the start of a sentence that goes on to the whole suite."""
    fallen = listed(list(map(fall, fallen_families(result))), _FAMILIES_LISTED)
    return f"{fallen}. Overall, " if fallen else ""


def under_metric(result: Comparison) -> str:
    return f" under {result.metric}" if result.metric else ""


def not_asked_again(result: Comparison) -> set[str]:
    """Lost questions that are known neither as broken nor as flaky."""
    return set(result.lost_ids) - {*result.broken, *result.flaky}


def _what_broke(result: Comparison) -> list[str]:
    if result.verdict != "regression" or not (result.broken or result.flaky):
        return []
    names = [question_label(item) for item in result.broken]
    broke = f"{count(len(names), 'question')} broke: {listed(names, _IDS_LISTED)}."
    words = [broke if names else "No question broke outright."]
    if result.flaky:
        words.append(f"{count(len(result.flaky), 'question')} turned out to be only flaky.")
    if untold := not_asked_again(result):
        words.append(f"{len(untold):,} more got worse, and were not asked again.")
    return [" ".join([*words, "See the replies with nerfwatch report --private."])]


def _power(result: Comparison) -> Iterator[str]:
    could_see = result.why_inconclusive in (None, "too-few-questions", "capped", "unfinished")
    is_one_pass = result.claim == "population"
    if result.verdict == "regression" or not (result.questions and could_see and is_one_pass):
        return
    if result.verdict == "not-detected" and result.mde > result.max_drop:
        yield f"A drop under {result.max_drop:g} points could easily go unseen."
    elif result.mde >= 100:
        yield "This comparison is too small to catch any drop reliably."
    else:
        yield (
            f"A drop under {result.mde:.1f} points could easily go unseen: that is the "
            "smallest that this comparison catches 80% of the time."
        )


def _verdict(result: Comparison) -> str:
    baseline, candidate = arm_names(result)
    verb = "scores" if result.partial_credit else "passes"
    counts = (
        f"{candidate} {verb} {_passes(result, result.candidate_arm)} "
        f"where {baseline} {verb} {_passes(result, result.baseline_arm)}"
    )
    evidence = f"{counts}, {_size(result)}."
    under = under_metric(result)
    match result.verdict:
        case "regression":
            return f"Regression{under}: {falls(result)}{evidence} {cause(result)}".rstrip()
        case "improvement":
            return f"Improvement{under}: {evidence}{unruled(result)}"
        case "cost-regression":
            return f"Cost regression: {_cost(result)}. On accuracy, {evidence}"
        case "latency-regression":
            return f"Latency regression: {_latency(result)}. On accuracy, {evidence}"
        case "not-detected":
            where = " on these questions" if result.claim == "suite" else ""
            ruled = len(result.metrics) - len(result.rare_metrics)
            scope = f" under any of {ruled} metrics" if ruled > 1 else ""
            worst = f"under {result.metric}, " if result.metric else ""
            return (
                f"No detectable regression at n = {result.questions}{scope}: {worst}{evidence} "
                f"A drop of {result.max_drop:g} points or more{where} is ruled out."
                f"{unruled(result)}"
            )
    so_far = f" So far, {evidence}" if result.questions else ""
    return f"Inconclusive{under}: {doubt(result)}.{so_far}"


def _noise_and_cost(result: Comparison) -> Iterator[str]:
    if judge := result.judge:
        yield from filter(None, [judging(result)])
        yield (
            f"Judged by {judge.model}, the candidate won {judge.wins}, tied {judge.ties} and lost "
            f"{judge.losses}, with {judge.unjudged} not judged. The order decided {judge.by_order} "
            f"of the {count(judge.differing, 'pair')} that differ. The judge rejected "
            f"{judge.decoys_spotted} of {judge.decoys} irrelevant replies."
        )
    if result.noise:
        yield (
            f"Against its own repeat, the baseline flips on {result.repeat_disagreements} of "
            f"{result.repeated} questions: noise of {_range(result.noise)} points."
        )
    if result.verdict == "not-detected" and result.drop.low > 0:
        yield "The interval excludes 0, but the drop is within that noise, so it does not count."
    if result.cost_ratio and result.verdict != "cost-regression":
        yield f"At uncached prices, {_cost(result)}."
    if result.latency_ratio and result.verdict != "latency-regression":
        yield from filter(None, [slowdown(result)])
        if result.max_latency_increase is not None:
            yield f"For latency, {_latency(result)}."
    if result.candidates > 1:
        yield f"The error rate is shared among {result.candidates} candidates."


def _calls(result: Comparison) -> Iterator[str]:
    arms = (result.baseline_arm, result.candidate_arm)
    for name, arm in zip(arm_names(result), arms, strict=True):
        for outcome, (what, _) in FAILURES.items():
            if replies := arm.outcomes[outcome]:
                yield f"{replies} of {arm.calls} replies from {name} {what}, and count as fails."
        others = {
            "gave no reply, and count as fails": arm.lost_calls,
            "failed or were rejected, and are not scored": arm.failed_calls - arm.lost_calls,
            "were answered only on a retry, and cannot help a pass": arm.retried_calls,
            "repeated a cached reply, and count for nothing": arm.cached_calls,
        }
        for what, calls in others.items():
            if calls:
                yield f"{calls} of {arm.calls} calls to {name} {what}."
        if len(arm.served_models) > 1:
            yield f"{name} answered under several ids: {listed(arm.served_models, _IDS_LISTED)}."


def _pairing(result: Comparison) -> Iterator[str]:
    if result.stopped:
        yield "The interval allows for an early stop, but the estimate tends to be extreme."
    elif result.unmatched:
        yield f"Questions left out because one model has no score for them: {result.unmatched}."
    if result.clusters:
        yield (
            f"The {result.questions} questions are in {count(result.clusters, 'cluster')}. "
            "Each cluster counts once in the drop."
        )


def _other_views(result: Comparison) -> Iterator[str]:
    for rule, verdict in result.rule_verdicts.items():
        if rule != result.rule:
            yield f"The {rule} rule {'agrees' if verdict == result.verdict else f'says {verdict}'}."
    fingerprint = result.fingerprint
    if fingerprint.differs_in:
        signals = " and ".join(fingerprint.differs_in)
        yield (
            f"The two do not behave as one model: they differ in {signals} "
            f"(fingerprint p = {fingerprint.p_value:.2g}). This has no part in the verdict."
        )
    elif fingerprint.signals:
        weak = "" if fingerprint.repeats else " Without a repeat, it sees only overall shifts."
        yield (
            f"The fingerprint ({', '.join(fingerprint.signals)}) does not tell the two apart "
            f"(p = {fingerprint.p_value:.2g}).{weak}"
        )


def unruled(result: Comparison) -> str:
    """What follows a verdict that does not speak for every metric."""
    if not result.rare_metrics:
        return ""
    names = listed(result.rare_metrics, _FAMILIES_LISTED)
    return f" Too few questions have {names} to judge that metric alone."


def arm_names(result: Comparison) -> tuple[str, str]:
    if result.baseline == result.candidate:
        return f"{result.baseline} (earlier)", f"{result.candidate} (last run)"
    return result.baseline, result.candidate


def _passes(result: Comparison, arm: ArmSummary) -> str:
    if result.partial_credit:
        return f"{arm.pass_rate.estimate:.1f}%"
    return f"{arm.passed} of {arm.scored}"


def _size(result: Comparison) -> str:
    drop, word = result.drop, "drop"
    if drop.estimate < 0:
        drop, word = Interval(-drop.estimate, -drop.high, -drop.low), "gain"
    level = f"{100 * result.level:.4g}%"
    return f"a {word} of {drop.estimate:.1f} points ({level} interval {_range(drop)})"


def _cost(result: Comparison) -> str:
    ratio = result.cost_ratio
    assert ratio
    baseline, candidate = arm_names(result)
    return (
        f"{candidate} costs {ratio.estimate:.2f} times as much as {baseline} ({ratio.low:.2f} to "
        f"{ratio.high:.2f}; the limit is {1 + result.max_cost_increase / 100:.2f})"
    )


def _latency(result: Comparison) -> str:
    ratio, rise = result.latency_ratio, result.max_latency_increase
    assert ratio
    baseline, candidate = arm_names(result)
    limit = "" if rise is None else f"; the limit is {1 + rise / 100:.2f}"
    return (
        f"{candidate} takes {ratio.estimate:.2f} times as long as {baseline} "
        f"({ends(ratio, '.2f')}{limit})"
    )


def _range(interval: Interval) -> str:
    return ends(interval, "z.1f")
