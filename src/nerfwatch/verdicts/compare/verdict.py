"""Is the candidate worse than the baseline? A pure function of their samples."""

from collections.abc import Sequence

import polars as pl

from nerfwatch.interchange import tidy
from nerfwatch.verdicts.compare.analysis import analyse
from nerfwatch.verdicts.compare.describe import describe
from nerfwatch.verdicts.compare.result import Comparison
from nerfwatch.verdicts.compare.rows import FORM
from nerfwatch.verdicts.compare.terms import Terms

# Raise it with any change that can alter a stored verdict or its figures.
RULE_VERSION = 3


def compare(
    samples: pl.DataFrame,
    baseline: str,
    candidate: str,
    rule: str = "sequential",
    *,
    max_drop: float | None = None,
    max_cost_increase: float = 25.0,
    max_latency_increase: float | None = None,
    metrics: Sequence[str] = (),
    scale: tuple[float, float] | None = None,
    candidates: int = 1,
    planned: int | None = None,
    capped: bool = False,
) -> Comparison:
    """Compare two arms of tidy `samples`, question by question.

    Args:
        baseline: An arm's name. Its second run is A-repeat.
        candidate: An arm's name. If it is the baseline's, that arm's last run is the candidate.
        max_drop: The drop, in points, that a pass must rule out. None means 10, and no early pass.
        max_cost_increase: The rise in cost, in percent, past which the candidate fails.
        max_latency_increase: The same for latency. Unless given, latency fails no candidate.
        metrics: The metrics that decide. Unless given, all of them.
        scale: The lowest and highest `score`, if they are not 0 and 1.
        candidates: How many candidates share the error rate.
        planned: How many questions were to be asked.
        capped: Whether the spend cap ended the run.
    """
    terms = Terms(
        rule,
        max_drop,
        max_cost_increase,
        metrics=(metrics,) if isinstance(metrics, str) else tuple(metrics),
        max_latency_increase=max_latency_increase,
        candidates=candidates,
        planned=planned,
        capped=capped,
        pass_early=max_drop is not None,
    )
    return describe(analyse(tidy(samples, scale=scale, form=FORM), baseline, candidate, terms))
