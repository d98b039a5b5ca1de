"""Why a comparison is inconclusive, and what would settle it."""

from nerfwatch.report.public import question_label
from nerfwatch.text import count
from nerfwatch.verdicts.compare import MOST_ROUNDS, Comparison, JudgeSummary, Part

_CAUSES = {
    "unparsable": "Most replies could not be parsed, so check the grader",
    "cut-off": "Most replies were cut off, so raise --max-tokens",
    "refused": "Most replies were refused or filtered, so check the questions",
    "over-limit": "Most replies broke --max-cost or --max-latency, so raise that limit",
}
_OTHER_CAUSE = "Check the grader, the expected answers and any passage that the questions need"


def doubt(result: Comparison) -> str:
    """What follows "Inconclusive:"."""
    match result.why_inconclusive:
        case "capped":
            return "the spend cap ended the run. Raise --max-spend to finish it"
        case "unfinished":
            return f"the run ended before all {result.planned:,} questions were asked"
        case "failed-calls":
            return _failed_calls(result)
        case "nothing-passes":
            return _nothing_passes(result)
        case "baseline-fell":
            return (
                f"the baseline itself fell, from {result.stored_pass_rate:.0f}% when it was stored "
                f"to {result.baseline_arm.pass_rate.estimate:.0f}% now. If that is expected, "
                "record it again with nerfwatch baseline"
            )
        case "unconfirmed":
            return (
                "the stored baseline cannot settle this alone, and the baseline model has not "
                "been asked again in full. Compare without --stored"
            )
        case "cached-replies":
            return (
                "replies came from a cache, so asking again shows nothing new. Turn off the "
                "reply cache of the gateway or proxy"
            )
        case "latency-undecided":
            return _latency(result)
        case "judge-unreadable" | "judge-order" | "judge-blind":
            return _judge(result)
        case "family-undecided":
            part = next(each for each in result.families if each.verdict == "inconclusive")
            return f"{fall(part)}, which may be real or chance. {_more(result)}"
    if not result.questions:
        advice = f"Check that they share question ids{_or(result)}"
        return f"no question has a score from both models. {advice}"
    if result.why_inconclusive == "missing-questions":
        return (
            f"only one of the models has a score for {count(result.unmatched, 'question')}, where "
            f"a drop could hide. Give both the same questions{_or(result)}"
        )
    if 2 * result.questions < max(part.questions for part in result.metrics):
        return (
            f"that metric is scored on only {count(result.questions, 'question')}, too few to "
            "decide. Add more of them, or leave it out by naming the others with --metric"
        )
    asked = count(result.questions, "question")
    if result.clusters:
        asked += f" in {count(result.clusters, 'cluster')}"
    if result.rounds > 1:
        asked += f", asked {result.rounds} times,"
    return f"{asked} cannot tell a drop of {result.max_drop:g} points from none. {_more(result)}"


def fall(part: Part) -> str:
    return f"{part.name} fell from {part.baseline:.0f}% to {part.candidate:.0f}%"


def _latency(result: Comparison) -> str:
    if (ratio := result.latency_ratio) is None:
        return "too few questions have a latency for --max-latency-increase to be checked"
    return (
        f"the candidate took {100 * (ratio.estimate - 1):.0f}% longer, which is over the limit of "
        f"{result.max_latency_increase:g}% but may be chance. Add questions or --repeats"
    )


def _unreadable(judge: JudgeSummary) -> str:
    return (
        f"{judge.unreadable} of the judge's {judge.calls} rulings failed or could not be read, "
        "which could hide a drop. Check the judge, or choose a stronger --judge"
    )


def _judge(result: Comparison) -> str:
    judge, advice = result.judge, "Choose a stronger --judge"
    assert judge
    if result.why_inconclusive == "judge-unreadable":
        return _unreadable(judge)
    if result.why_inconclusive == "judge-order":
        place = "second" if (judge.first_share or 0) < 50 else "first"
        return f"the judge prefers whichever reply it sees {place}. {advice}"
    if judge.decoys_spotted == judge.decoys:
        return "too few questions were answered to test the judge. Add questions"
    return (
        f"the judge cannot tell replies apart: it preferred a real reply to an irrelevant one in "
        f"only {judge.decoys_spotted} of {judge.decoys} tests. {advice}"
    )


def _more(result: Comparison) -> str:
    ways = []
    if result.repeats_needed and result.repeats_needed <= MOST_ROUNDS:
        option = "--max-rounds" if result.rounds > 1 else "--repeats"
        ways.append(f"{result.repeats_needed:,} repeats of each question ({option})")
    if result.questions_needed:
        ways.append(f"{result.questions_needed:,} questions")
    return f"Deciding would take about {', or '.join(ways)}" if ways else "Add questions"


def _or(result: Comparison) -> str:
    return ", or choose the metrics with --metric" if len(result.metrics) > 1 else ""


def _failed_calls(result: Comparison) -> str:
    failed = [
        f"{arm.failed_calls + arm.retried_calls} of {arm.calls} calls to {arm.name}"
        for arm in (result.baseline_arm, result.candidate_arm)
        if arm.failed_calls + arm.retried_calls
    ]
    if result.judge and result.judge.unjudged and not failed:
        return _unreadable(result.judge)
    retried = result.baseline_arm.retried_calls + result.candidate_arm.retried_calls
    what = "failed, or were answered only on a retry" if retried else "failed or were rejected"
    return f"{' and '.join(failed)} {what}, which could hide a drop. Fix the cause and run again"


def _nothing_passes(result: Comparison) -> str:
    arm = result.baseline_arm
    usual = next((each for each in _CAUSES if 2 * arm.outcomes[each] >= arm.calls), "")
    advice = _CAUSES.get(usual, _OTHER_CAUSE) + _or(result)
    if result.example:
        label = question_label(result.example)
        advice += f". Read the reply to {label} with nerfwatch report --private"
    return f"the baseline passes next to nothing, so no drop could show. {advice}"
