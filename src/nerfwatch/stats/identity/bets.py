"""The tests. Each bets on which answer of a pair is the suspect's, and all share one error rate.

If both arms are one model, a pair (x, y) is two independent draws from one distribution, whatever
came before. Each bet is fixed by earlier pairs alone, and multiplies its account by one of:

- at most 1 + g(x, y), where g is antisymmetric and from -1 to 1, so that its mean is 0;
- (1 − t(x))(1 + t(y)), where t is from -1 to 1, whose mean is 1 − (mean of t)².

So each account is a nonnegative supermartingale. Their weights sum to 1, and by Ville's inequality
their total ever reaches 100 with a chance of at most 1%.
"""

import math
from typing import NamedTuple

import numpy as np

from nerfwatch.stats.identity.agreement import Resemblance
from nerfwatch.stats.identity.answers import Answer
from nerfwatch.stats.identity.wording import BITS, sketch_vectors

ERROR_RATE = 0.01
# Each account's weight, and whose bet it copies on a pair that lacks its own signal.
_ACCOUNTS = {
    "habits": (0.30, "habits"),
    "slight-habits": (0.05, "slight-habits"),
    "strays": (0.20, "strays"),
    "logprobs": (0.20, "habits"),
    "logprob-strays": (0.05, "strays"),
    "wording": (0.10, "habits"),
    "length": (0.10, "habits"),
}
_PRIOR = 0.3  # Added to the count of an answer.
_TRUST = 0.9  # How far the bold bet goes by earlier answers.
_SLIGHT = 0.45  # The stake of the bet on a slight difference.
_BOLD = 0.95  # The most of its wealth that an account stakes.
# Another batch size or attention kernel moves log probabilities by less than this.
_SERVING_NOISE = 0.02
_STRAY_GAP = 0.2
_LARGEST = 1e12  # An account that has proved its point need not overflow.


class Sides(NamedTuple):
    """What the two answers of a pair resemble, among `earlier` pairs for the same question."""

    reference: Resemblance
    suspect: Resemblance
    earlier: int
    steadiness: float = 0  # How often the reference's earlier answers agreed.


class Evidence:
    def __init__(self, error_rate: float) -> None:
        self._enough = 1 / error_rate
        self._wealth = {name: weight for name, (weight, _) in _ACCOUNTS.items()}
        self._manner, self._wording, self._length = np.zeros(BITS), _Scale(), _Scale()
        self._longer = 0.0
        self.fired = False  # It stays so: the bound is on ever reaching the threshold.
        self.in_answers = False  # Whether the answers would show it without log probabilities.
        self._answers = dict(self._wealth)  # The same accounts, blind to log probabilities.

    @property
    def wealth(self) -> float:
        return sum(self._wealth.values())

    def add(self, reference: Answer, suspect: Answer, said: Sides, odds: Sides | None) -> None:
        """Bet on a pair, given the resemblance of what was `said` and of its log probabilities."""
        stakes = _on_answers(said) | self._on_wording(reference, suspect, said)
        _settle(self._answers, stakes)
        _settle(self._wealth, stakes | (_on_logprobs(odds) if odds else {}))
        self.fired |= self.wealth >= self._enough
        self.in_answers |= sum(self._answers.values()) >= self._enough

    def _on_wording(self, reference: Answer, suspect: Answer, said: Sides) -> dict[str, float]:
        """Manner and length carry over from one question to the next, so these need no repeats."""
        x, y = reference.sketch, suspect.sketch
        if not x and not y:
            return {}
        longer = (y.doublings if y else 1) - (x.doublings if x else 1)
        stakes = {"length": self._length.stake(longer * self._longer)}
        self._longer += longer
        if x and y:
            step = np.diff(sketch_vectors([x.text, y.text]), axis=0)[0]
            own = said.suspect.lean - said.reference.lean
            stakes["wording"] = self._wording.stake(float(step @ self._manner) + 2 * own)
            self._manner += step
        return stakes


class _Scale:
    """Turns a signal of unknown size into a stake, and stakes more as it proves right."""

    def __init__(self) -> None:
        self._size, self._won, self._staked = 0.0, 1.0, 2.0

    def stake(self, signal: float) -> float:
        unit = signal / math.hypot(signal, self._size / 2) if signal else 0.0
        share = min(max(self._won / self._staked, 0.1), _BOLD)
        self._size += (abs(signal) - self._size) / 4
        self._won, self._staked = self._won + unit, self._staked + unit**2
        return share * unit


def _settle(wealth: dict[str, float], stakes: dict[str, float]) -> None:
    for name, (_, copied) in _ACCOUNTS.items():
        grown = wealth[name] * (1 + stakes[name if name in stakes else copied])
        wealth[name] = grown if grown < _LARGEST else _LARGEST


def _on_answers(said: Sides) -> dict[str, float]:
    x, y = _lean(said.reference), _lean(said.suspect)
    habits = (1 - x) * (1 + y) - 1
    slight = _SLIGHT * (y - x) / (1 - x * y)
    # Had the suspect mixed another model in, it would give answers that the reference does not.
    x, y = _stray_odds(said.reference, said), _stray_odds(said.suspect, said)
    return {"habits": habits, "slight-habits": slight, "strays": (y - x) / (y + x)}


def _lean(answer: Resemblance) -> float:
    """From -1 for an answer that is surely the reference's to 1 for one that is the suspect's."""
    reference, suspect = max(answer.reference, 0), max(answer.suspect, 0)
    return _TRUST * (suspect - reference) / (suspect + reference + _PRIOR)


def _stray_odds(answer: Resemblance, said: Sides) -> float:
    known = max(answer.reference, 0)
    surprise = 0.3 * said.earlier * said.steadiness**2 + 0.5 * max(answer.suspect - known, 0)
    return 1 + surprise / (1 + 2 * known)


def _on_logprobs(odds: Sides) -> dict[str, float]:
    if not odds.earlier:
        return {"logprobs": 0.0, "logprob-strays": 0.0}
    gap = (odds.suspect.lean - odds.reference.lean) / (2 * odds.earlier)
    # A gap within the noise of honest serving loses, so that it never adds up to an alarm.
    beyond = min(max((gap - _SERVING_NOISE) / _SERVING_NOISE / 2, -1), 1)
    farther = (odds.reference.reference - odds.suspect.reference) / odds.earlier
    stray = math.copysign(0.7, farther) if abs(farther) > _STRAY_GAP else 0.0
    return {"logprobs": _BOLD * beyond, "logprob-strays": stray}
