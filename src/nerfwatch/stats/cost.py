"""How much more one arm costs than another on the same questions."""

import math

import numpy as np
from scipy.special import stdtrit

from nerfwatch.stats.arrays import Floats
from nerfwatch.stats.interval import Interval
from nerfwatch.stats.paired import ALPHA

FEWEST_PAIRS = 5
# Costs are heavy-tailed, and the t interval covers less than it claims on a few dozen of them.
TAIL_ALLOWANCE = 2.5


def cost_ratio(baseline: Floats, candidate: Floats, alpha: float = ALPHA) -> Interval | None:
    """Total candidate cost over total baseline cost, with a jackknife interval on its logarithm.

    Pairs with an unknown (NaN) cost are left out. None if too few pairs cost anything.
    """
    known = np.isfinite(baseline) & np.isfinite(candidate)
    baseline, candidate = baseline[known], candidate[known]
    if min(np.count_nonzero(baseline), np.count_nonzero(candidate)) < FEWEST_PAIRS:
        return None
    n = len(baseline)
    ratio = float(candidate.sum() / baseline.sum())
    with np.errstate(all="ignore"):
        left_out = np.log((candidate.sum() - candidate) / (baseline.sum() - baseline))
        error = math.sqrt((n - 1) * left_out.var())
        reach = float(np.exp(-stdtrit(n - 1, alpha / TAIL_ALLOWANCE) * error))
    return Interval(ratio, ratio / reach, ratio * reach) if math.isfinite(ratio * reach) else None
