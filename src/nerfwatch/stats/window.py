"""livenerf's window rule: ten days of baseline, then ten-day windows, paired by question."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import scipy

from nerfwatch.stats.arrays import Floats
from nerfwatch.stats.interval import Interval

WINDOW_DAYS = 10
CRITICAL_Z = 2.576
SMALLEST_CHANGE = 0.03
MOST_FAILED = 0.05  # The share of calls that may fail, in a window or in a comparison's arm.


@dataclass(frozen=True)
class Difference:
    """A mean over questions of later minus earlier."""

    estimate: float
    standard_error: float
    questions: int

    def interval(self, critical: float) -> Interval:
        margin = critical * self.standard_error
        return Interval(self.estimate, self.estimate - margin, self.estimate + margin)


def paired_difference(earlier: Floats, later: Floats, weight: Floats) -> Difference | None:
    """The weighted mean of per-question differences, or None on fewer than two questions.

    The standard error is clustered by question (Miller, Adding Error Bars to Evals, 2024).
    """
    difference = later - earlier
    paired = ~np.isnan(difference) & (weight > 0)
    n = int(paired.sum())
    if n < 2:
        return None
    share = weight[paired] / weight[paired].sum()
    mean = float(share @ difference[paired])
    variance = n / (n - 1) * np.sum((share * (difference[paired] - mean)) ** 2)
    return Difference(mean, float(np.sqrt(variance)), n)


def t_interval(difference: Difference | None) -> Interval | None:
    """Student's interval at 95%."""
    if difference is None:
        return None
    return difference.interval(float(scipy.special.stdtrit(difference.questions - 1, 0.975)))


def direction(change: Difference | None) -> int:
    """−1 or +1 if a window's accuracy is beyond both of the rule's thresholds, else 0."""
    if change is None or round(abs(change.estimate), 9) < SMALLEST_CHANGE:
        return 0
    if abs(change.estimate) <= CRITICAL_Z * change.standard_error:
        return 0
    return 1 if change.estimate > 0 else -1


def first_alarm(directions: Sequence[int]) -> int | None:
    """The index of the second of the first two consecutive windows that moved the same way."""
    pairs = range(1, len(directions))
    return next((i for i in pairs if directions[i] == directions[i - 1] != 0), None)
