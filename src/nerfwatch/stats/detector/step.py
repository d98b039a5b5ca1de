"""The bet that the panel as a whole stepped up or down, on one score a run."""

from dataclasses import dataclass

import numpy as np

from nerfwatch.stats.arrays import Floats, Ints, divide
from nerfwatch.stats.detector.scores import Residuals
from nerfwatch.stats.detector.starts import (
    FIRST_START,
    MOST_LOG_WEALTH,
    Wealth,
    late_stake,
    lifetime,
    stake,
)
from nerfwatch.stats.detector.tables import in_blocks, running_sums

# Sizes of step that are bet on, in standard deviations of one run, and the stake on each.
SIZES = np.array([0.6, 1.7, 3.5])
SIZE_STAKES = np.array([0.12, 0.76, 0.12])
SHORTEST_LIFETIME = 32
ONE_RUN_LOG_WEALTH = 4.0
BROKEN_CUSUM = 2.5


@dataclass(frozen=True)
class Step:
    """The terms of a bet on a step.

    `rise` is the share staked on a rise. Steps under `smallest` are not worth an alarm. A `late`
    bet needs a baseline of some runs, so it stakes little on the first starts.
    The rest guard against day effects. Log wealth may exceed what the spread between runs supports
    by `allowance`. Spread beyond sampling noise counts `persistence` more times, since it may last
    for days. A slow wander with SD `drift` is allowed for even when none has been seen.
    """

    rise: float
    smallest: float
    allowance: float = 1.5
    persistence: float = 2.0
    drift: float = 0.0
    late: bool = False

    def staked(self, start: Ints) -> Floats:
        """The part of the bet's stake that is on each start."""
        return late_stake(start) if self.late else stake(start)


@dataclass(frozen=True)
class RunScores:
    """For each run with something to compare: a score of variance 1, and the size of a unit."""

    run: Ints
    score: Floats
    mean: Floats
    unit: Floats


def run_scores(residuals: Residuals) -> RunScores:
    """Sum each run's residuals and standardise the sum.

    A third of the variance is the run's own squares (Delyon, 2009), which keeps the tails
    within the normal's even when residuals are rare and large, as in a near-deterministic model.
    """
    weight = residuals.weight * _trusted(residuals)
    run = np.flatnonzero(weight.sum(axis=1) > 0)
    total = np.sum(weight * residuals.value, axis=1)[run]
    variance = np.sum(weight**2 * (2 * residuals.variance + residuals.value**2) / 3, axis=1)[run]
    deviation, asked = np.sqrt(variance), weight.sum(axis=1)[run]
    return RunScores(run, divide(total, deviation), total / asked, deviation / asked)


def _trusted(residuals: Residuals) -> Floats:
    """1, but 0 for the one question that had strayed furthest by the run before, if any has.

    Questions that tie for furthest share the discount.
    """
    strayed = in_blocks(_strayed, residuals.value, residuals.variance)
    furthest = strayed >= np.maximum(strayed.max(axis=1, keepdims=True), BROKEN_CUSUM)
    return 1 - divide(furthest * 1.0, furthest.sum(axis=1, keepdims=True))


def _strayed(value: Floats, variance: Floats) -> Floats:
    """Page's CUSUM up to the run before, the larger of its two ways."""
    standard = np.clip(divide(value, np.sqrt(variance)), -2, 2)
    strayed = np.zeros(standard.shape)
    for sign in (-1, 1):
        walk = running_sums(sign * standard[:-1] - 0.4 * (standard[:-1] != 0))
        cusum = walk - np.minimum(np.minimum.accumulate(walk, axis=0), 0)
        strayed[1:] = np.maximum(strayed[1:], cusum)
    return strayed


def step_wealth(scores: RunScores, step: Step) -> Wealth:
    """The guarded wealth of every start. Starts and runs count only the runs in `scores`."""
    # The first run has no score, so score i belongs to a run with i + 1 runs before it.
    starts = np.arange(FIRST_START, len(scores.run) + 1)
    lifetimes = np.minimum(lifetime(starts, SHORTEST_LIFETIME), len(scores.run))
    return Wealth.join(
        [_follow(scores, step, starts[lifetimes == life], life) for life in np.unique(lifetimes)]
    )


def _follow(scores: RunScores, step: Step, starts: Ints, life: int) -> Wealth:
    """Tables here have a row for each start, and a column for each run since."""
    before = starts[:, None]
    run = before + np.arange(life)
    happened = run <= len(scores.run)
    at = np.minimum(run, len(scores.run)) - 1
    score = scores.score[at]
    # Changed runs join the history, so less and less of a step shows in the scores.
    shown = before / np.sqrt(run * (run + 1.0))
    information = np.cumsum(shown**2, axis=1)
    explained = np.cumsum(shown * score, axis=1) ** 2 / information

    baseline = np.cumsum(scores.score**2)[before - 2]
    unexplained = np.maximum(baseline + np.cumsum(score**2, axis=1) - explained, 1e-9)
    wander = divide(step.drift**2 * information, scores.unit[at] ** 2)
    supported = _t_log_ratio(explained, unexplained, wander, run, step.persistence)
    log_wealth = np.minimum(_log_wealth(score, shown, step.rise), supported + step.allowance)

    size = np.cumsum(shown * scores.mean[at], axis=1) / np.cumsum(shown * before / (run + 1), 1)
    # One run is at most an incident.
    log_wealth = np.where(run > before, log_wealth, np.minimum(log_wealth, 0))
    start, large = np.broadcast_to(before, run.shape), np.abs(size) >= step.smallest
    return Wealth(start[happened], run[happened], log_wealth[happened], large[happened])


def _log_wealth(score: Floats, shown: Floats, rise: float) -> Floats:
    """The normal likelihood ratio of a step against none, mixed over its size and sign."""
    wealth = np.zeros(score.shape)
    for sign, share in ((1, rise), (-1, 1 - rise)) if rise < 1 else ((1, 1.0),):
        for size, size_stake in zip(sign * SIZES, share * SIZE_STAKES, strict=True):
            gain = size * shown * score - (size * shown) ** 2 / 2
            log = _sum_but_for_one(gain, ONE_RUN_LOG_WEALTH)
            wealth += size_stake * np.exp(np.clip(log, -MOST_LOG_WEALTH, MOST_LOG_WEALTH))
    return np.log(wealth)


def _t_log_ratio(
    explained: Floats, unexplained: Floats, wander: Floats, n: Ints, persistence: float
) -> Floats:
    """The t test's log likelihood ratio on n scores, with its error sum of squares padded."""
    excess = np.maximum(unexplained - (n - 1) - np.sqrt((n - 1) / 2), 0)
    return n / 2 * np.log1p(divide(explained, unexplained + persistence * excess + n * wander))


def _sum_but_for_one(values: Floats, limit: float) -> Floats:
    """Running sums in which the largest term counts as the second largest, or as `limit`."""
    largest = np.maximum.accumulate(values, axis=-1)
    beaten = np.full(values.shape, limit)
    beaten[..., 1:] = np.maximum(np.minimum(values[..., 1:], largest[..., :-1]), limit)
    second = np.maximum.accumulate(beaten, axis=-1)
    sums: Floats = np.cumsum(values, axis=-1) - np.maximum(largest - second, 0)
    return sums
