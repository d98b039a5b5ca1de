"""How each question's result on each run stands against that question's own history.

With no change, today is equally likely to be any of the question's runs so far. That alone
gives the scores their means and variances. Nothing here looks at a later run.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy.special import ndtri

from nerfwatch.stats.arrays import Flags, Floats, Ints, divide
from nerfwatch.stats.detector.tables import Measure

SLIGHT_LOG_DISTANCE = 0.2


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
    scores[asked] = ndtri((lowest - 1 + draw * (highest - lowest + 1)) / among)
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
    return _residuals(value - mean, variance, measure.count * (runs > 1))


def surprise_residuals(measure: Measure) -> Residuals:
    """How much rarer today's values are than usual, taking values as unordered categories.

    A sample's commonness is the share of the question's samples, through today, that equal it.
    With shares p over the categories, it has mean Σp² and variance Σp³ − (Σp²)².
    """
    known = ~np.isnan(measure.value)
    # In this order, a question's samples of one value lie together, run after run.
    order = np.lexsort((measure.value, measure.question))
    new_value = _differs(measure.question[order]) | _differs(measure.value[order])
    new_run = new_value | _differs(measure.run[order])
    first = np.flatnonzero(new_value)[np.cumsum(new_value) - 1]
    end_of_run = np.append(np.flatnonzero(new_run)[1:], len(order))[np.cumsum(new_run) - 1]
    nth, equal = np.empty((2, len(order)))
    nth[order], equal[order] = np.arange(len(order)) - first + 1, end_of_run - first

    size = np.cumsum(measure.count, axis=0)
    squares, cubes = (
        divide(np.cumsum(measure.total(known * (nth**k - (nth - 1) ** k)), axis=0), size**k)
        for k in (2, 3)
    )
    today = divide(measure.total(known * equal), measure.count * size)
    compared = (measure.count > 0) & (size > measure.count)
    return _residuals(squares - today, cubes - squares**2, compared * 1.0)


def _differs(values: Floats | Ints) -> Flags:
    return np.diff(values, prepend=np.nan).astype(bool)


def agreement(measure: Measure) -> Measure:
    """For each sample, the share of the question's samples on the run before that equal it.

    Runs are paired off, first with second and third with fourth, so that pairs are independent.
    """
    known = ~np.isnan(measure.value)
    run, question = measure.run[known], measure.question[known]
    pair, second = np.divmod(np.cumsum(measure.count > 0, axis=0)[run, question] - 1, 2)
    values, code = np.unique(measure.value[known], return_inverse=True)
    key = (pair * measure.shape[1] + question) * len(values) + code
    group = np.unique(key, return_inverse=True)[1]
    agreed = np.bincount(group, (1 - second) / measure.count[run, question])[group]
    return Measure(run, question, np.where(second, agreed, np.nan), measure.shape)


def spread_residuals(measure: Measure) -> Residuals:
    """Today's squared distance from the question's mean, less that of all its samples.

    Each question is scaled by its own variance plus the panel's, so that neither the noisiest
    nor the quietest questions decide.
    """
    value = np.nan_to_num(measure.value)
    totals = [measure.total(value**power) for power in (1, 2, 3, 4)]
    size = np.cumsum(measure.count, axis=0)
    m1, m2, m3, m4 = (divide(np.cumsum(total, axis=0), size) for total in totals)
    variance = m2 - m1**2
    fourth_moment = m4 - 4 * m3 * m1 + 6 * m2 * m1**2 - 3 * m1**4
    today = divide(totals[1] - 2 * m1 * totals[0], measure.count) + m1**2
    compared = (measure.count > 0) & (size > measure.count)
    typical = divide(np.sum(variance * compared, axis=1), compared.sum(axis=1))
    raw = _residuals(today - variance, fourth_moment - variance**2, compared * 1.0)
    scale = variance + typical[:, None] + SLIGHT_LOG_DISTANCE**2
    return Residuals(divide(raw.value, scale), divide(raw.variance, scale**2), raw.weight)


def _residuals(value: Floats, variance: Floats, weight: Floats) -> Residuals:
    # Rounding error in a question that never varies would be standardised into a signal.
    varies = (weight > 0) & (variance > 1e-10)
    return Residuals(value * varies, variance * varies, weight)
