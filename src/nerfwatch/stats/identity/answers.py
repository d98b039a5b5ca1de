"""An answer, and how alike two answers are."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import islice

from nerfwatch.stats.identity.wording import Sketch

LogProbs = Mapping[str, float]

_LEADING_TOKENS = 5
_LEAST_LOGPROB = -50.0  # Below this is a host's way of saying nothing, such as -9999.
_WIDEST_GAP = 2.0  # So that one wild value cannot outweigh the rest.
_RESPELLED = 0.1  # Two hosts' own tokens with values this near are taken for one token.


@dataclass(frozen=True)
class Answer:
    text: str  # Or a hash of it.
    sketch: Sketch | None = None
    logprobs: LogProbs | None = None  # As `usable_logprobs` gives them.


def likeness(one: Answer, other: Answer) -> float:
    """1 for one answer, and otherwise 0 unless both are long enough to have a wording."""
    if one.text == other.text:
        return 1.0
    return one.sketch.likeness(other.sketch) if one.sketch and other.sketch else 0.0


def usable_logprobs(sent: Mapping[str, object]) -> LogProbs | None:
    """The real values, likeliest first. A lone token is no use: it is only the one sampled."""
    real = {
        token: float(value)
        for token, value in sent.items()
        if isinstance(value, int | float) and math.isfinite(value) and value > _LEAST_LOGPROB
    }
    # A host that pads its list with one number has measured nothing.
    if len(set(real.values())) < 2:
        return None
    return dict(sorted(real.items(), key=lambda entry: -entry[1]))


def logprob_gap(one: LogProbs, other: LogProbs) -> float:
    """The mean absolute difference over the likeliest tokens of both."""
    if one == other:
        return 0.0
    leading = min(len(one), len(other), _LEADING_TOKENS)
    return (_gap(one, other, leading) + _gap(other, one, leading)) / 2


def _gap(one: LogProbs, other: LogProbs, leading: int) -> float:
    total = 0.0
    for token, value in islice(one.items(), leading):
        gap = abs(value - other[token]) if token in other else _unlisted_gap(value, one, other)
        total += min(gap, _WIDEST_GAP)
    return total / leading


def _unlisted_gap(value: float, one: LogProbs, other: LogProbs) -> float:
    """For a token of `one` that `other` does not list: it is below all there, or spelled anew."""
    below = max(value - min(other.values()), 0.0)
    gaps = (abs(value - theirs) for token, theirs in other.items() if token not in one)
    nearest = min(gaps, default=math.inf)
    return min(nearest, below) if nearest < _RESPELLED else below
