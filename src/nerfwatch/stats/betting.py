"""Tests and intervals for the mean of differences between −1 and 1, by betting on them.

A bet of λ on "the mean is above μ" multiplies wealth by 1 + λ(d − μ). If the mean is at most μ,
wealth is a non-negative supermartingale, so by Ville's inequality it ever reaches 1/α with chance
at most α (Waudby-Smith and Ramdas, 2024). Nothing else is assumed of the differences' distribution.

The same holds after each whole round over a fixed set of questions whose mean is at most μ: the
round's factors are independent, and the product of their means is at most 1 by the AM–GM
inequality.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import scipy

from nerfwatch.stats.arrays import Floats
from nerfwatch.stats.interval import Interval

EDGE = 1e-9
_TOLERANCE = 1e-14


class Risks(NamedTuple):
    """The chance that each end of an interval is wrong."""

    low: float
    high: float


class Bets(NamedTuple):
    """A mixture of bets. A stake is the share of wealth that a difference of −1 would lose."""

    stakes: tuple[float, ...]
    weights: tuple[float, ...]

    def log_gains(self, differences: Floats, null: float) -> Floats:
        """A row for each stake, and a column for each difference."""
        null = max(null, EDGE - 1)
        return np.asarray(np.log1p(np.outer(self.stakes, (differences - null) / (1 + null))))


# Most weight is on the boldest, so that eight straight losses reach 200: a broken model is cheap.
BOLD = Bets((0.9999, 0.7, 0.4, 0.2, 0.08), (0.77, 0.09, 0.06, 0.05, 0.03))
# For what one pass left open, which is a small effect amid noise.
# The best stake is about the effect over the mean squared difference, and a drop adds to that.
TO_SHOW = Bets((0.7, 0.35, 0.15, 0.05), (0.25, 0.6, 0.1, 0.05))
TO_RULE_OUT = Bets((0.9, 0.65, 0.4, 0.2, 0.06), (0.25, 0.3, 0.25, 0.15, 0.05))


def running_wealth(differences: Floats, null: float) -> Floats:
    """Log wealth against "the mean is at most `null`" after each difference. NaN is no bet."""
    gains = np.nan_to_num(BOLD.log_gains(differences, null)).cumsum(axis=1)
    return np.asarray(np.logaddexp.reduce(gains + np.log(BOLD.weights)[:, None], axis=0))


def anytime_interval(
    differences: Floats, risks: Risks, ends: tuple[Bets, Bets] = (BOLD, BOLD)
) -> Interval:
    """The means that the bets do not reject. It holds wherever the data stopped."""

    def low(values: Floats, counts: Floats, end: int) -> float:
        bets, alpha, log_weights = ends[end], risks[end], np.log(ends[end].weights)

        def surplus(null: float) -> float:
            wealths = log_weights + bets.log_gains(values, null) @ counts
            return float(np.logaddexp.reduce(wealths)) + math.log(alpha)

        return _lowest_kept(surplus, -1, float(values @ counts / counts.sum()))

    return _both_ends(differences, low)


def score_interval(differences: Floats, risks: Risks, samples: float = 1) -> Interval:
    """A score interval for one look at all the data. For −1, 0 and 1 it is Tango's (1998).

    `samples` is the number of samples behind each arm's score in a typical difference.
    """
    reach = _reach(differences, samples)

    def low(values: Floats, counts: Floats, end: int) -> float:
        mean, z = float(values @ counts / counts.sum()), -float(scipy.special.ndtri(risks[end]))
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
    best = boldest if slope(boldest) >= 0 else _root(slope, 0, boldest)
    return math.sqrt(total * best)


def _reach(differences: Floats, samples: float) -> float:
    """How far from 0 an unseen difference may lie: 1 for single samples, less for means of many."""
    return min(1.0, math.hypot(np.abs(differences).max(initial=0), samples**-0.5))


def _lowest_kept(surplus: Callable[[float], float], floor: float, mean: float) -> float:
    if mean <= floor + EDGE or surplus(floor + EDGE) <= 0:
        return floor
    return _root(surplus, floor + EDGE, mean)


def _root(falling: Callable[[float], float], low: float, high: float) -> float:
    """Where a function falls through 0, by Ridders's (1979) method.

    Loading `scipy.optimize` for this would take a sixth of a small comparison's time.
    """
    at_low, at_high, last = falling(low), falling(high), math.inf
    while True:
        middle = (low + high) / 2
        if (at_middle := falling(middle)) == 0:
            return middle
        guess = middle + (middle - low) * at_middle / math.sqrt(at_middle**2 - at_low * at_high)
        if min(high - low, abs(guess - last)) < _TOLERANCE:
            return guess
        for place, value in ((middle, at_middle), (guess, falling(guess))):
            if low < place < high and value > 0:
                low, at_low = place, value
            elif low < place < high:
                high, at_high = place, value
        last = guess


def _both_ends(differences: Floats, low: Callable[[Floats, Floats, int], float]) -> Interval:
    if not len(differences):
        return Interval(0.0, -1.0, 1.0)
    values, counts = _tally(differences)
    ends = low(values, counts, 0), -low(-values, counts, 1)
    return Interval(float(differences.mean()), *ends)


def _tally(differences: Floats) -> tuple[Floats, Floats]:
    values, counts = np.unique(differences, return_counts=True)
    return values, counts.astype(float)
