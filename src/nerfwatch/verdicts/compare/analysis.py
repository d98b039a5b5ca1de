"""Two arms' samples and the decision on them, without the figures that only a reader needs."""

from dataclasses import dataclass, replace

import polars as pl

from nerfwatch.stats.arrays import Flags
from nerfwatch.verdicts.compare.decision import Decision, Finding, decide
from nerfwatch.verdicts.compare.families import partitions
from nerfwatch.verdicts.compare.pairs import Metric, Paired, paired
from nerfwatch.verdicts.compare.result import JudgeSummary
from nerfwatch.verdicts.compare.terms import Terms, too_many_failed


@dataclass(frozen=True)
class Analysis:
    baseline: str
    candidate: str
    terms: Terms
    pair: Paired
    decision: Decision
    judge: JudgeSummary | None = None

    @property
    def finding(self) -> Finding:
        """Of the worst metric."""
        return self.decision.findings[self.decision.worst]

    @property
    def metric(self) -> Metric:
        return self.pair.metrics[self.decision.worst]

    def ids(self, rows: Flags) -> list[str]:
        return self.pair.items.filter(pl.Series(rows)).sort().to_list()


def analyse(
    samples: pl.DataFrame, baseline: str, candidate: str, terms: Terms, live: bool = False
) -> Analysis:
    pair = paired(samples, baseline, candidate, terms, live)
    grids = [metric.grid for metric in pair.metrics]
    if partitions(grids[0]):
        terms = replace(terms, pass_early=False)
    copies = pair.metrics[0].rows["is_copy"]
    decision = decide(grids, terms, cached=too_many_failed(int(copies.sum()), len(copies)))
    return Analysis(baseline, candidate, terms, pair, decision)
