"""The bet on the fingerprint: that questions moved, each by its own amount."""

import numpy as np

from nerfwatch.stats.detector.scores import centred
from nerfwatch.stats.detector.starts import FIRST_START, Wealth, lifetime
from nerfwatch.stats.detector.tables import divide
from nerfwatch.stats.window import Floats

# Each prior is the share of questions that move, and the variance of their shifts.
PRIORS = ((1.0, 0.15), (1.0, 1.2), (0.15, 2.0))
SHORTEST_LIFETIME = 8
ONE_QUESTION_LOG_WEALTH = 6.0
SMALLEST_SHIFT = 0.07


def shift_wealth(scores: Floats) -> Wealth:
    """The guarded wealth of every start, from rank scores of runs by questions."""
    asked = (~np.isnan(scores)).astype(np.float32)
    score = np.nan_to_num(centred(scores)).astype(np.float32)
    earlier = np.cumsum(asked, axis=0) - asked
    fading = divide(asked, np.sqrt(earlier * (earlier + 1))).astype(np.float32)
    starts = np.arange(FIRST_START, len(scores))
    parts = []
    for start, life in zip(starts, lifetime(starts, SHORTEST_LIFETIME), strict=True):
        since = slice(start, start + life)
        log = _log_wealth(score[since], earlier[start] * fading[since])
        parts.append(Wealth(np.full(len(log), start), start + np.arange(len(log)), log))
    return Wealth.join(parts)


def _log_wealth(score: Floats, shown: Floats) -> Floats:
    """The log Bayes factor after each run, where `shown` of a shift shows in each score."""
    information = np.cumsum(shown**2, axis=0)
    explained = divide(np.cumsum(shown * score, axis=0) ** 2, information)

    # Scores that are wild but do not repeat, as after one bad day, are noise and not shifts.
    used = shown > 0
    unexplained = np.cumsum(np.sum(used * score**2, axis=1)) - explained.sum(axis=1)
    freedom = np.cumsum(used.sum(axis=1)) - np.sum(information > 0, axis=1)
    noise = np.maximum(divide(unexplained, freedom), 1).astype(np.float32)
    explained /= noise[:, None] + SMALLEST_SHIFT**2 * information

    logs = []
    for share, variance in PRIORS:
        spread = 1 + variance * information
        moved = np.exp(np.minimum(explained * (1 - 1 / spread) / 2, 30)) / np.sqrt(spread)
        log = np.minimum(np.log(1 - share + share * moved), ONE_QUESTION_LOG_WEALTH)
        # The question that moved most is left out: it may simply be broken.
        logs.append(log.sum(axis=1, dtype=float) - np.maximum(log.max(axis=1), 0))
    log_wealth: Floats = np.logaddexp.reduce(logs) - np.log(len(PRIORS))
    return np.where(freedom > 0, log_wealth, np.minimum(log_wealth, 0))
