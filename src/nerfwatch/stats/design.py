"""How often to ask each question of a panel, what that costs, and what it can see."""

import math
from bisect import bisect_right
from collections.abc import Callable

import numpy as np
import scipy

from nerfwatch.stats.arrays import Floats
from nerfwatch.stats.power import POWER
from nerfwatch.stats.screening import Tally
from nerfwatch.stats.window import CRITICAL_Z, WINDOW_DAYS

# Rates are whole quarters, so that the plan repeats every four days.
PERIOD = 4
SLOWEST, FASTEST = 1 / PERIOD, 4.0
FEWEST_SAMPLES, MOST_SAMPLES = 10, 20_000  # A day.
# A swap is caught as fast as different questions are asked, so a small panel can skip fewer days.
_SLOWEST_UNDER = ((45, 1.0), (65, 0.5))
# The p(1 − p) of a question that screening never saw flip.
_STEADY = 0.05


def variance(fresh: Tally | None, questions: int) -> Floats:
    """Each question's expected p(1 − p) under a uniform prior, or with no samples the most."""
    if fresh is None:
        return np.full(questions, 0.25)
    return (fresh.right + 1) * (fresh.wrong + 1) / ((fresh.scored + 2) * (fresh.scored + 3))


def value(fresh: Tally | None, cost: Floats) -> Floats:
    """A sample's information about accuracy for its cost. With no samples, all are alike."""
    if fresh is None:
        return np.ones(len(cost))
    return np.where(fresh.scored, variance(fresh, len(cost)), _STEADY) / cost


def sampling_rates(value: Floats, samples: int) -> Floats:
    """Samples a day for each question, about `samples` in all, in proportion to `value`.

    Rates stay within ¼ to 4 times their mean, so that no question drops out of the fingerprint or
    takes it over. Under one sample a question, the least valuable questions get none.
    """
    kept = np.argsort(-value, kind="stable")[:samples]
    relative = value[kept] / np.median(value[kept])
    daily = next((rate for size, rate in _SLOWEST_UNDER if len(kept) < size), SLOWEST)
    slowest = max(SLOWEST, daily * len(kept) / samples)
    scales = np.geomspace(1e-4, 8, 400)
    means = np.clip(scales[:, None] * relative, slowest, FASTEST).mean(axis=1)
    shape = np.clip(np.interp(1, means, scales) * relative, slowest, FASTEST)
    rates = np.zeros(len(value))
    rates[kept] = np.round(PERIOD * shape * samples / len(kept)) / PERIOD
    return rates


def mde(rates: Floats, variance: Floats) -> float:
    """The change in accuracy, in points, that the window rule shows at 99% four times in five.

    Each question is weighted by its rate, so that every sample counts alike. `variance` is its
    p(1 − p). The baseline and the window have the same number of days.
    """
    standard_error = math.sqrt(2 * (rates @ variance) / WINDOW_DAYS) / rates.sum()
    return float(100 * (CRITICAL_Z + scipy.special.ndtri(POWER)) * standard_error)


def most_samples(fits: Callable[[int], bool], questions: int) -> int | None:
    """The most samples a day that `fits` allows, or None if it allows not even the fewest."""
    choices = range(min(FEWEST_SAMPLES, questions), MOST_SAMPLES + 1)
    allowed = bisect_right(choices, False, key=lambda samples: not fits(samples))
    return choices[allowed - 1] if allowed else None
