"""What a comparison says by default: the answer, one table and the next step."""

from dataclasses import dataclass

from nerfwatch.jobs.compare import Compared
from nerfwatch.report.compare.answer import among_several, answer, failures, limit, next_step
from nerfwatch.report.compare.ranking import choice, ranking_table
from nerfwatch.report.compare.summary import bill
from nerfwatch.report.compare.text import judging, slowdown
from nerfwatch.report.page import Table
from nerfwatch.report.wording import SIMULATED, Tone, tone_of
from nerfwatch.text import listed
from nerfwatch.verdicts.compare import Comparison, ranked, recommended


@dataclass(frozen=True)
class Short:
    answer: str
    tone: Tone
    limit: str
    table: Table
    below: list[str]
    """Paragraphs."""


def in_short(compared: Compared, with_bill: bool = True) -> Short:
    results, worst = compared.results, compared.worst
    tone, shown = tone_of(worst.verdict), worst
    if len(results) == 1:
        said, bound = answer(worst), limit(worst)
        step = next_step(worst)
    else:
        said, bound = choice(results), ""
        # The exit status is the worst candidate's, so it must not come as a surprise.
        step = "" if tone == "fine" else among_several(worst)
        if best := recommended(results):
            tone, shown, bound = "fine", best, limit(best)
    paragraphs = [
        [judging(shown)],
        [_slowdowns(results), _unchecked_cost(shown), failures(shown)],
        [SIMULATED if compared.simulated else "", *compared.notes, _on_record(compared)],
        [step],
        [_ending(compared) if with_bill else ""],
    ]
    below = [" ".join(filter(None, sentences)) for sentences in paragraphs if any(sentences)]
    return Short(said, tone, bound, ranking_table(results), below)


def _ending(compared: Compared) -> str:
    if compared.run is None:
        return f"{bill(compared)}. For more: --details"
    if compared.worst.verdict == "regression":
        return f"{bill(compared)}. See the replies: nerfwatch report --private"
    return f"{bill(compared)}. For more: nerfwatch report"


def _slowdowns(results: list[Comparison]) -> str:
    slow = [each for each in ranked(results) if each.verdict != "latency-regression"]
    slow = [each for each in slow if slowdown(each)]
    if len(slow) > 1:
        return f"These are slower than the baseline: {listed([r.candidate for r in slow], 3)}."
    return slowdown(slow[0]) if slow else ""


def _unchecked_cost(result: Comparison) -> str:
    if result.cost_ratio or tone_of(result.verdict) != "fine" or not result.candidate_arm.mean_cost:
        return ""
    return "The limit on cost was not checked, because too few baseline calls had a cost."


def _on_record(compared: Compared) -> str:
    if not compared.deviations:
        return ""
    *earlier, latest = compared.deviations
    return f"On record, {latest}" + (f" (And {len(earlier):,} before it.)" if earlier else "")
