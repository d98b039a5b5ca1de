"""Tests and intervals for the mean of differences between −1 and 1, by betting on them.

A bet of λ on "the mean is above μ" multiplies wealth by 1 + λ(d − μ). If the mean is at most μ,
wealth is a non-negative supermartingale, so by Ville's inequality it ever reaches 1/α with chance
at most α (Waudby-Smith and Ramdas, 2024). Nothing else is assumed of the differences' distribution.
"""

import math
from collections.abc import Callable

import numpy as np
from scipy.optimize import brentq
from scipy.special import ndtri

from nerfwatch.stats.arrays import Floats
from nerfwatch.stats.interval import Interval

# Each stake is the share of wealth that a difference of −1 would lose. Most weight is on the
# boldest, so that eight straight losses are enough to reach 200: a broken candidate is cheap.
STAKES = np.array([0.9999, 0.7, 0.4, 0.2, 0.08])
LOG_WEIGHTS = np.log([0.77, 0.09, 0.06, 0.05, 0.03])
EDGE = 1e-9


class Bet:
    """A running test of "the mean is at most `null`", which may be read after every difference."""

    def __init__(self, null: float) -> None:
        self._null = max(null, EDGE - 1)
        self._log_wealths = LOG_WEIGHTS.copy()

    def add(self, differences: Floats, counts: Floats) -> None:
        gains = np.outer(STAKES, (differences - self._null) / (1 + self._null))
        self._log_wealths += np.log1p(gains) @ counts

    def surplus(self, alpha: float) -> float:
        """Log wealth beyond what rejects the null at `alpha`. Positive means rejected."""
        return float(np.logaddexp.reduce(self._log_wealths)) + math.log(alpha)


def anytime_interval(differences: Floats, alpha: float) -> Interval:
    """The means that no `Bet` rejects. Each end errs at most `alpha`, wherever the data stopped."""

    def low(values: Floats, counts: Floats) -> float:
        def surplus(null: float) -> float:
            bet = Bet(null)
            bet.add(values, counts)
            return bet.surplus(alpha)

        return _lowest_kept(surplus, -1, float(np.average(values, weights=counts)))

    return _both_ends(differences, low)


def score_interval(differences: Floats, alpha: float, samples: float = 1) -> Interval:
    """A score interval for one look at all the data. For −1, 0 and 1 it is Tango's (1998).

    `samples` is the number of samples behind each arm's score in a typical difference.
    """
    z = -float(ndtri(alpha))
    reach = _reach(differences, samples)

    def low(values: Floats, counts: Floats) -> float:
        mean = float(np.average(values, weights=counts))
        # Only a claim about the sign uses the shorter reach. Any other bound allows for questions
        # that flip outright and were not drawn, since those would make a pass a false all-clear.
        if _score(values, counts, 0, reach) > z:
            return _lowest_kept(lambda null: _score(values, counts, null, reach) - z, 0, mean)
        return _lowest_kept(lambda null: _score(values, counts, null, 1) - z, -1, mean)

    return _both_ends(differences, low)


def score_statistic(differences: Floats, samples: float = 1) -> float:
    """The z behind `score_interval`, for a mean of 0."""
    if not len(differences):
        return 0.0
    values, counts = _tally(differences)
    reach = _reach(differences, samples)
    return _score(values, counts, 0, reach) - _score(-values, counts, 0, reach)


def _score(values: Floats, counts: Floats, null: float, reach: float) -> float:
    """Standard errors by which the mean exceeds `null`, or 0 if it does not.

    The variance is that of the likeliest distribution with mean `null` and no value below −`reach`.
    It equals (mean − null)/λ, where λ is the bet that would have won most. Unlike the sample
    variance, it is not fooled when rare large differences on the other side have yet to show.
    """
    excess = values - null
    total = float(counts @ excess)
    if total <= EDGE:
        return 0.0

    def slope(bet: float) -> float:
        return float(counts @ (excess / (1 + bet * excess)))

    boldest = (1 - EDGE) / (reach + null)
    return math.sqrt(total * (boldest if slope(boldest) >= 0 else brentq(slope, 0, boldest)))


def _reach(differences: Floats, samples: float) -> float:
    """How far from 0 an unseen difference may lie: 1 for single samples, less for means of many."""
    return min(1.0, math.hypot(np.abs(differences).max(initial=0), samples**-0.5))


def _lowest_kept(surplus: Callable[[float], float], floor: float, mean: float) -> float:
    if mean <= floor + EDGE or surplus(floor + EDGE) <= 0:
        return floor
    return float(brentq(surplus, floor + EDGE, mean))


def _both_ends(differences: Floats, low: Callable[[Floats, Floats], float]) -> Interval:
    if not len(differences):
        return Interval(0.0, -1.0, 1.0)
    values, counts = _tally(differences)
    return Interval(float(differences.mean()), low(values, counts), -low(-values, counts))


def _tally(differences: Floats) -> tuple[Floats, Floats]:
    values, counts = np.unique(differences, return_counts=True)
    return values, counts.astype(float)
