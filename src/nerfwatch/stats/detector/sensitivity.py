"""What size of change the detector would have found by now, in the normal approximation."""

import math

import numpy as np

from nerfwatch.stats.arrays import Floats
from nerfwatch.stats.detector.evidence import FALSE_ALARM_BUDGET, STEPS, staked
from nerfwatch.stats.detector.shifts import SMALLEST_CHANGE
from nerfwatch.stats.detector.step import RunScores
from nerfwatch.stats.detector.tables import Measure

POWER_Z = 0.84  # For a power of 80%.
# Log wealth lost by mixing over sizes, and by the guards.
MIXING_COST = 1.5
# The share of a shift's information that ranks among a few runs keep.
RANK_EFFICIENCY = 0.7


def _needed(signal: str, before: int) -> float:
    """The log wealth that a change after `before` runs must win."""
    return MIXING_COST - math.log(FALSE_ALARM_BUDGET * float(staked(signal, np.array([before]))[0]))


def detectable_step(signal: str, scores: RunScores, before: int, runs: int) -> float | None:
    """The step after `before` of `runs` runs that is found four times in five."""
    if len(scores.run) < 3:
        return None
    step, n = STEPS[signal], len(scores.run)
    information = before * (runs - before) / runs
    unit = float(np.sqrt(np.mean(scores.unit**2)))
    noise = max(float(np.mean(scores.score**2)), 1)
    # The guard pads any excess spread, and chance alone supplies some.
    chance = math.sqrt(2 / n)
    noise += step.persistence * max(noise - 1 - chance / 2, chance / 5)
    needed = _needed(signal, before)
    # The t guard asks for more than the bet does while runs are few.
    squared = max(2 * needed, n * math.expm1(2 * (needed - MIXING_COST - step.allowance) / n))
    error = math.sqrt(noise * unit**2 / information + step.drift**2)
    return max((math.sqrt(squared) + POWER_Z) * error, step.smallest)


def detectable_spread(lengths: Measure, noise: float, before: int) -> float | None:
    """The SD of per-question shifts in log length that is found four times in five.

    A question with information I and a shift of variance v yields (vI − log(1 + vI)) / 2.
    """
    asked = lengths.count > 0
    early, late = asked[:before].sum(axis=0), asked[before:].sum(axis=0)
    information = early * late / np.maximum(early + late, 1)
    spreads: Floats = np.geomspace(0.05, 1.5, 60)  # Ranks cannot tell larger shifts apart.
    gains = RANK_EFFICIENCY * spreads[:, None] ** 2 * information
    mean = np.sum(gains - np.log1p(gains), axis=1) / 2
    deviation = np.sqrt(np.sum(gains**2, axis=1) / 2)
    found = mean - POWER_Z * deviation >= _needed("length-fingerprint", before) + MIXING_COST
    return max(noise * float(spreads[found][0]), SMALLEST_CHANGE) if found.any() else None
