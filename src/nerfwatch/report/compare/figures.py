"""The top of a comparison's page: what happened, how big, how sure, and what to do."""

from nerfwatch.jobs.compare import Compared
from nerfwatch.report.compare.answer import limit, next_step, what_rose
from nerfwatch.report.compare.doubts import doubt, fall
from nerfwatch.report.compare.text import (
    fallen_families,
    slowdown,
    unruled,
)
from nerfwatch.report.page import Figure
from nerfwatch.report.wording import tone_of
from nerfwatch.text import count, listed
from nerfwatch.verdicts.compare import Comparison, recommended

_FAMILIES_NAMED = 3


def figures(compared: Compared, private: bool) -> list[Figure]:
    """The size and the certainty are of the worst candidate."""
    worst = compared.worst
    advice = _which_to_take(compared) if len(compared.results) > 1 else _what_to_do(worst, private)
    return [_how_big(worst), _how_sure(worst), advice] if worst.questions else [advice]


def _which_to_take(compared: Compared) -> Figure:
    best = recommended(compared.results)
    advice = f"Choose {best.candidate}" if best else "Keep the baseline"
    return Figure("What to do", advice, "The candidates are side by side below.")


def _how_big(result: Comparison) -> Figure:
    arms = (result.baseline_arm, result.candidate_arm)
    rates = " → ".join(f"{arm.pass_rate.estimate:.1f}%" for arm in arms)
    measure = "mean score" if result.partial_credit else "share of replies that pass"
    on = f"The {measure}, on {count(result.questions, 'question')}"
    if judge := result.judge:
        rates = f"{judge.losses:,} lost, {judge.wins:,} won"
        on = f"Against the baseline's reply, as a judge saw it, with {count(judge.ties, 'tie')}"
    if rise := what_rose(result):
        what, ratio = rise
        return Figure("How big", f"{ratio.estimate:.2f}× the {what}", f"{on}: {rates}.")
    falls = listed(list(map(fall, fallen_families(result))), _FAMILIES_NAMED)
    return Figure("How big", rates, f"{on}. Of these, {falls}." if falls else f"{on}.")


def _how_sure(result: Comparison) -> Figure:
    sure = {"inconclusive": "Not sure", "not-detected": "No big drop"}
    detail = (limit(result) or "A drop could be hidden.") + unruled(result)
    return Figure("How sure", sure.get(result.verdict, "More than chance"), detail)


def _what_to_do(result: Comparison, private: bool) -> Figure:
    if result.verdict == "inconclusive":
        return Figure("What to do", "Not a pass yet", f"Why: {doubt(result)}.")
    if tone_of(result.verdict) == "fine":
        detail = slowdown(result) or "Nothing here speaks against the change."
        return Figure("What to do", "Go ahead", detail)
    where = "Read them below." if private else "See the replies: nerfwatch report --private"
    detail = next_step(result) + (f" {where}" if result.verdict == "regression" else "")
    return Figure("What to do", "Hold the change", detail.strip())
