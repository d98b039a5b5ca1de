"""The models side by side, and which of several candidates to take."""

from collections.abc import Sequence

from nerfwatch.report.compare.text import arm_names
from nerfwatch.report.page import Table, filled
from nerfwatch.report.wording import number
from nerfwatch.text import money
from nerfwatch.verdicts.compare import ArmSummary, Comparison, ranked, recommended

_ALIKE = 0.005  # Costs that differ by less are called the same.
_IN_A_WORD = {
    "regression": "worse",
    "cost-regression": "too costly",
    "latency-regression": "too slow",
    "improvement": "better",
    "not-detected": "no worse",
    "inconclusive": "undecided",
}


def choice(results: Sequence[Comparison]) -> str:
    baseline, best = results[0].baseline, recommended(results)
    if best is None:
        return f"Keep {baseline}: no candidate is shown to be as good and within your limits."
    if not (best.cost_ratio or best.candidate_arm.mean_cost is not None):
        return f"{best.candidate} scores best of those shown to be no worse. Its cost is unknown."
    found = f"{best.candidate} is the cheapest candidate shown to be no worse than {baseline}"
    if best.cost_ratio is None:
        return f"{found}."
    saving = 1 - best.cost_ratio.estimate
    if abs(saving) < _ALIKE:
        return f"{found}, and costs the same."
    if saving < 0:
        return f"{found}, but costs {-saving:.0%} more."
    return f"{found}, and costs {min(saving, 0.99):.0%} less."


def ranking_table(results: Sequence[Comparison]) -> Table:
    """The baseline, and then the candidates in order of choice."""
    fullest = max(results, key=lambda result: result.questions)
    quality = "score" if any(result.partial_credit for result in results) else "passes"
    header = ["model", "preferred" if fullest.judge else quality]
    header += ["per 1k calls", "median", "p95", "verdict"]
    rows = [[arm_names(fullest)[0], *_measures(fullest.baseline_arm), "baseline"]]
    for result in ranked(results):
        verdict = _IN_A_WORD[result.verdict]
        rows.append([arm_names(result)[1], *_measures(result.candidate_arm), verdict])
    if len(results) == 1:  # The answer above the table is the verdict.
        rows = [[*row[:-1], ""] for row in rows]
    elif fullest.judge:  # The baseline has another share against each candidate.
        rows[0][1] = ""
    return filled(header, rows)[0]


def _measures(arm: ArmSummary) -> list[str]:
    return [
        number(arm.pass_rate.estimate if arm.scored else None, ".1f", "%"),
        "" if arm.mean_cost is None else money(1000 * arm.mean_cost),
        number(arm.median_latency, ",.2f", " s"),
        number(arm.p95_latency, ",.2f", " s"),
    ]
