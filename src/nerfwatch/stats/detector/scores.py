"""How each question's result on each run stands against that question's own history.

With no change, today is equally likely to be any of the question's runs so far. That alone
gives the scores their means and variances. Nothing here looks at a later run.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl
import scipy

from nerfwatch.stats.arrays import Floats, Ints, divide
from nerfwatch.stats.detector.tables import Measure, in_blocks, running_sums


@dataclass(frozen=True)
class Residuals:
    """Tables of runs by questions. `weight` is 0 where there is nothing to compare."""

    value: Floats
    variance: Floats
    weight: Floats


def rank_scores(measure: Measure, seed: int) -> Floats:
    """Normal scores of sequential ranks, NaN where a question was not asked.

    With no change they are independent standard normals, whatever the distribution
    (Barndorff-Nielsen, 1963; Vovk's smoothed conformal p-values, for the ties).
    """
    return in_blocks(_normal_ranks, measure.mean, measure.count, _draws(measure.mean, seed))


def _normal_ranks(means: Floats, counts: Ints, draws: Floats) -> Floats:
    asked = counts > 0
    # A mean of four samples is not exchangeable with a mean of one.
    kind = np.nonzero(asked)[1] * (counts.max(initial=0) + 1) + counts[asked]
    cells, mean = pl.DataFrame({"kind": kind, "mean": means[asked]}), pl.col("mean")
    runs = max(len(asked), 1)
    ranks = cells.select(
        low=mean.rolling_rank(runs, "min", min_samples=1).over("kind"),
        high=mean.rolling_rank(runs, "max", min_samples=1).over("kind"),
        among=mean.cum_count().over("kind"),
    )
    lowest, highest, among = ranks.to_numpy().astype(float).T
    scores = np.full(asked.shape, np.nan)
    scores[asked] = scipy.special.ndtri(
        (lowest - 1 + draws[asked] * (highest - lowest + 1)) / among
    )
    return scores


def _draws(table: Floats, seed: int) -> Floats:
    """A uniform draw for each cell.

    Draws go to questions in the dictionary order of their histories, so that neither the
    questions' names nor any later run can change the evidence up to today.
    """
    order = np.lexsort(np.nan_to_num(table, nan=np.inf)[::-1])
    draws = np.empty(table.shape)
    for run, row in enumerate(draws):
        row[order] = np.random.default_rng([seed, run]).random(len(order))
    return draws


def centred(scores: Floats) -> Floats:
    """Scores less their run's mean, so that what moves all questions alike moves none."""
    asked = np.sum(~np.isnan(scores), axis=1, dtype=float)
    return scores - divide(np.nansum(scores, axis=1), asked)[:, None]


def mean_residuals(measure: Measure) -> Residuals:
    """Today's mean less the mean of all the question's runs, today's included."""
    return Residuals(*in_blocks(_residuals, measure.mean, measure.count))


def _residuals(means: Floats, counts: Ints) -> Floats:
    asked = counts > 0
    value = np.where(asked, means, 0)
    runs = running_sums(asked.astype(float))
    mean = divide(running_sums(value), runs)
    variance = divide(running_sums(value**2), runs) - mean**2
    # Rounding error in a question that never varies would be standardised into a signal.
    varies = asked & (variance > 1e-10)
    return np.array([(value - mean) * varies, variance * varies, counts * (runs > 1)])
