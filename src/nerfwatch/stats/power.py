"""What a paired comparison can see, by the normal approximation. Drops are in points.

`discordant` is the share of questions on which the arms disagree. With several samples a question,
it is the mean squared difference between the arms' scores.
"""

import math
from dataclasses import dataclass

import numpy as np
import scipy

from nerfwatch.errors import NerfwatchError
from nerfwatch.stats.arrays import Floats
from nerfwatch.stats.paired import ALPHA, wilson

POWER = 0.8
DROPS = (1, 2, 3, 5, 7.5, 10, 15, 20, 25, 30, 40, 50, 75, 100)
MOST_QUESTIONS = 10**9


@dataclass(frozen=True)
class PowerPoint:
    drop: float
    chance: float
    """That this drop is caught."""
    questions_needed: int
    """To catch it 80% of the time."""


@dataclass(frozen=True)
class Power:
    n: int
    discordant: float
    mde: float
    """The minimum detectable effect: the smallest drop that is caught 80% of the time."""
    curve: list[PowerPoint]


def power(n: int, discordant: float, alpha: float = ALPHA) -> Power:
    """What `n` questions can see, at a one-sided error rate of `alpha`."""
    if not 1 <= n <= MOST_QUESTIONS:
        raise NerfwatchError(f"--n is {n}. Give a number of questions from 1 to {MOST_QUESTIONS}.")
    _check(discordant)
    error = 100 * math.sqrt(discordant) / math.sqrt(n)
    curve = [
        PowerPoint(
            float(drop),
            float(scipy.special.ndtr(drop / error + scipy.special.ndtri(alpha))),
            questions_needed(drop, discordant, alpha),
        )
        for drop in DROPS
    ]
    return Power(n, discordant, min(100.0, _errors_needed(alpha) * error), curve)


def questions_needed(drop: float, discordant: float, alpha: float = ALPHA) -> int:
    """How many questions catch `drop` 80% of the time."""
    if not 0.001 <= drop <= 100:
        raise NerfwatchError(f"The drop is {drop:g}. Give it in points, from 0.001 to 100.")
    _check(discordant)
    return math.ceil(discordant * (100 * _errors_needed(alpha) / drop) ** 2)


def discordance_bound(differences: Floats) -> float:
    """An upper bound on the discordance, which is above 0 even if no answers disagree."""
    return wilson(float(np.square(differences).sum()), len(differences)).high


def observed_power(differences: Floats, alpha: float = ALPHA) -> Power:
    """What the comparison that gave these differences could see."""
    n = max(1, len(differences))
    # A drop makes answers disagree, so the discordance is at least the detectable drop itself.
    least = min(1.0, _errors_needed(alpha) ** 2 / n)
    return power(n, max(discordance_bound(differences), least), alpha)


def _errors_needed(alpha: float) -> float:
    return float(scipy.special.ndtri(POWER) - scipy.special.ndtri(alpha))


def _check(discordant: float) -> None:
    if not 0 < discordant <= 1:
        raise NerfwatchError(
            f"--discordant is {discordant:g}. Give the share of questions on which the models "
            "disagree, above 0 and at most 1, such as 0.2."
        )
