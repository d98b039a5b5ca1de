"""A comparison in brief, for the terminal and for the page."""

from collections.abc import Callable

from nerfwatch.jobs.compare import Compared
from nerfwatch.report.compare.text import arm_names
from nerfwatch.report.page import Table
from nerfwatch.report.wording import number, verdict_words, with_ends
from nerfwatch.text import count, money
from nerfwatch.verdicts.compare import ArmSummary, Comparison, Part

_MEASURES: dict[str, Callable[[ArmSummary], str]] = {
    "passes": lambda arm: f"{arm.passed:,} of {arm.scored:,}",
    "pass rate": lambda arm: with_ends(arm.pass_rate if arm.scored else None, ".1f", "%"),
    "calls": lambda arm: f"{arm.calls:,}",
    "cost": lambda arm: "" if arm.cost is None else money(arm.cost),
    "mean latency": lambda arm: number(arm.mean_latency, ",.2f", " s"),
    "median latency": lambda arm: number(arm.median_latency, ",.2f", " s"),
    "95th percentile": lambda arm: number(arm.p95_latency, ",.2f", " s"),
    "mean tokens": lambda arm: number(arm.mean_output_tokens, ",.0f"),
}
_WITH_PARTIAL_CREDIT = {"passes": "full marks", "pass rate": "mean score"}


def arms_table(result: Comparison) -> Table:
    """A column for each arm, so that it fits a phone."""
    arms = (result.baseline_arm, result.candidate_arm)
    names = _WITH_PARTIAL_CREDIT if result.partial_credit else {}
    rows = [[names.get(name, name), *map(measure, arms)] for name, measure in _MEASURES.items()]
    return Table(["", *arm_names(result)], [row for row in rows if any(row[1:])])


def parts_tables(result: Comparison, most: int | None = None) -> list[Table]:
    """The metrics, if there are several, and the `most` families that fell furthest."""
    tables = {
        "metric": result.metrics if len(result.metrics) > 1 else [],
        "family": result.families[:most],
    }
    return [
        Table(
            [kind, "questions", "baseline", "candidate", "drop", "verdict"], list(map(_row, parts))
        )
        for kind, parts in tables.items()
        if parts
    ]


def _row(part: Part) -> list[str]:
    scores = (number(score, ".1f", "%") for score in (part.baseline, part.candidate))
    drop = number(part.drop.estimate, "z.1f")
    return [part.name, f"{part.questions:,}", *scores, drop, verdict_words(part.verdict)]


def arms_of(compared: Compared) -> list[str]:
    return [arm for result in compared.results for arm in (result.baseline, result.candidate)]


def bill(compared: Compared) -> str:
    """A run's results carry its totals. From files, each has only its own pair's."""
    result = compared.worst
    words = count(result.calls + result.diagnosis_calls, "call")
    if result.spend is not None:
        words += f", {money(result.spend)}"
    return (
        f"{words} for the worst pair" if len(compared.results) > 1 and not compared.run else words
    )
