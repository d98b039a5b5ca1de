"""How each question's result on each run stands against that question's own history.

With no change, today is equally likely to be any of the question's runs so far. That alone
gives the scores their means and variances. Nothing here looks at a later run.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl
import scipy

from nerfwatch.stats.arrays import Floats, divide
from nerfwatch.stats.detector.tables import Measure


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
    asked = measure.count > 0
    cells = pl.DataFrame(
        {
            "question": np.nonzero(asked)[1],
            # A mean of four samples is not exchangeable with a mean of one.
            "count": measure.count[asked],
            "mean": measure.mean[asked],
        }
    )
    runs = max(len(asked), 1)
    lowest, highest, among = (
        cells.select(
            low=pl.col("mean").rolling_rank(runs, "min", min_samples=1).over("question", "count"),
            high=pl.col("mean").rolling_rank(runs, "max", min_samples=1).over("question", "count"),
            among=pl.col("mean").cum_count().over("question", "count"),
        )
        .to_numpy()
        .astype(float)
        .T
    )
    draw = _draws(measure.mean, seed)[asked]
    scores = np.full(asked.shape, np.nan)
    scores[asked] = scipy.special.ndtri((lowest - 1 + draw * (highest - lowest + 1)) / among)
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
    asked = measure.count > 0
    value = np.nan_to_num(measure.mean)
    runs = np.cumsum(asked, axis=0, dtype=float)
    mean = divide(np.cumsum(value, axis=0), runs)
    variance = divide(np.cumsum(value**2, axis=0), runs) - mean**2
    # Rounding error in a question that never varies would be standardised into a signal.
    varies = asked & (variance > 1e-10)
    return Residuals(
        (value - mean) * varies, variance * varies, np.where(runs > 1, measure.count, 0.0)
    )
