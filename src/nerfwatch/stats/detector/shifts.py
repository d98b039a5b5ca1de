"""The bet on the fingerprint: that questions moved, each by its own amount."""

import numpy as np

from nerfwatch.stats.arrays import Floats, divide
from nerfwatch.stats.detector.scores import centred
from nerfwatch.stats.detector.starts import FIRST_START, Wealth, lifetime
from nerfwatch.stats.detector.tables import running_sums

# Each prior is the share of questions that move, and the variance of their shifts.
PRIORS = ((1.0, 0.15), (1.0, 1.2), (0.15, 2.0))
SHORTEST_LIFETIME = 8
# In log length or in pass rate, as a root mean square over the panel.
SMALLEST_CHANGE = 0.05


def shift_wealth(scores: Floats, residuals: Floats) -> Wealth:
    """The wealth of every start, from tables of rank scores and of plain residuals."""
    # Single precision halves the time of what is most of the detector's work.
    asked = (~np.isnan(scores)).astype(np.float32)
    score = np.nan_to_num(centred(scores)).astype(np.float32)
    earlier = running_sums(asked) - asked
    fading = divide(asked, np.sqrt(earlier * (earlier + 1)))
    # Scaled so that, with no change, each has the variance of its question (Helmert).
    residuals = (residuals * np.sqrt(divide(earlier + 1, earlier))).astype(np.float32)
    starts = np.arange(FIRST_START, len(scores))
    parts = []
    for start, life in zip(starts, lifetime(starts, SHORTEST_LIFETIME), strict=True):
        since, before = slice(start, start + life), earlier[start]
        shown = before * fading[since]
        information = running_sums(shown**2)
        log = _log_wealth(score[since], shown, information)

        shifts = divide(running_sums(shown * residuals[since]), information)
        squared = np.einsum("rq,rq->r", shifts, shifts)
        log[0] = min(log[0], 0)  # One run is at most an incident.
        large = squared > SMALLEST_CHANGE**2 * np.sum(information > 0, axis=1)
        parts.append(Wealth(np.full(len(log), start), start + np.arange(len(log)), log, large))
    return Wealth.join(parts)


def _log_wealth(score: Floats, shown: Floats, information: Floats) -> Floats:
    """The log Bayes factor after each run, where `shown` of a shift shows in each score."""
    squared = running_sums(shown * score) ** 2
    logs = []
    for share, variance in PRIORS:
        spread = 1 + variance * information
        moved = np.exp(np.minimum(variance * squared / spread / 2, 30)) / np.sqrt(spread)
        logs.append(np.log(1 - share + share * moved).sum(axis=1, dtype=float))
    log_wealth: Floats = np.logaddexp.reduce(logs) - np.log(len(PRIORS))
    return log_wealth
