"""The bet on the fingerprint: that questions moved, each by its own amount."""

import numpy as np

from nerfwatch.stats.arrays import Floats, divide
from nerfwatch.stats.detector.scores import centred
from nerfwatch.stats.detector.starts import FIRST_START, Wealth, lifetime

# Each prior is the share of questions that move, and the variance of their shifts.
PRIORS = ((1.0, 0.15), (1.0, 1.2), (0.15, 2.0))
SHORTEST_LIFETIME = 8
ECHO_MARGIN = 1.5
ONE_QUESTION_LOG_WEALTH = 6.0
# In SDs: questions may wander this much for dull reasons.
WANDER = 0.07
# In log length or in pass rate, as a root mean square over the panel.
SMALLEST_CHANGE = 0.05


def shift_wealth(scores: Floats, residuals: Floats) -> Wealth:
    """The guarded wealth of every start, from tables of rank scores and of plain residuals."""
    # Single precision halves the time of what is most of the detector's work.
    asked = (~np.isnan(scores)).astype(np.float32)
    score = np.nan_to_num(centred(scores)).astype(np.float32)
    earlier = np.cumsum(asked, axis=0) - asked
    fading = divide(asked, np.sqrt(earlier * (earlier + 1)))
    # Scaled so that, with no change, each has the variance of its question (Helmert).
    residuals = (residuals * np.sqrt(divide(earlier + 1, earlier))).astype(np.float32)
    squares = np.cumsum(residuals**2, axis=0)
    starts = np.arange(FIRST_START, len(scores))
    parts = []
    for start, life in zip(starts, lifetime(starts, SHORTEST_LIFETIME), strict=True):
        since, before = slice(start, start + life), earlier[start]
        shown = before * fading[since]
        information = np.cumsum(shown**2, axis=0)
        log = _log_wealth(score[since], shown, information)

        shifts = divide(np.cumsum(shown * residuals[since], axis=0), information)
        squared = np.einsum("rq,rq->r", shifts, shifts)
        # One odd run in the baseline shifts its mean by about its standard error, and no more.
        echo = (information > 0) @ divide(squares[start - 1], before * (before - 1))
        log = np.where(squared > (1 + ECHO_MARGIN / start) * echo, log, np.minimum(log, 0))
        large = squared > SMALLEST_CHANGE**2 * np.sum(information > 0, axis=1)
        parts.append(Wealth(np.full(len(log), start), start + np.arange(len(log)), log, large))
    return Wealth.join(parts)


def _log_wealth(score: Floats, shown: Floats, information: Floats) -> Floats:
    """The log Bayes factor after each run, where `shown` of a shift shows in each score."""
    explained = divide(np.cumsum(shown * score, axis=0) ** 2, information)

    # Scores that are wild but do not repeat, as after one bad day, are noise and not shifts.
    used = shown > 0
    unexplained = np.cumsum(np.sum(used * score**2, axis=1)) - explained.sum(axis=1)
    freedom = np.cumsum(used.sum(axis=1)) - np.sum(information > 0, axis=1)
    noise = np.maximum(divide(unexplained, freedom + 2 * np.sqrt(freedom)), 1).astype(np.float32)
    explained /= noise[:, None] + WANDER**2 * information

    logs = []
    for share, variance in PRIORS:
        spread = 1 + variance * information
        moved = np.exp(np.minimum(explained * (1 - 1 / spread) / 2, 30)) / np.sqrt(spread)
        log = np.minimum(np.log(1 - share + share * moved), ONE_QUESTION_LOG_WEALTH)
        logs.append(_sum_but_for_one(log))
    log_wealth: Floats = np.logaddexp.reduce(logs) - np.log(len(PRIORS))
    return np.where(freedom > 0, log_wealth, np.minimum(log_wealth, 0))


def _sum_but_for_one(log: Floats) -> Floats:
    """Row sums. The largest term may be a broken question's, so it counts as the second."""
    total, top = log.sum(axis=1, dtype=float), (np.arange(len(log)), log.argmax(axis=1))
    largest, log[top] = log[top], 0
    sums: Floats = total - np.maximum(largest - log.max(axis=1), 0)
    return sums
