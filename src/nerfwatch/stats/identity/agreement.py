"""Agreement within and across two arms on one question, and the size of their difference."""

import math
from collections.abc import Callable, Sequence
from functools import cache
from itertools import repeat
from typing import Generic, NamedTuple, TypeVar

import scipy

from nerfwatch.stats.interval import Interval

T = TypeVar("T")


class Means(NamedTuple):
    """Mean likeness of two answers: both the reference's, both the suspect's, and one of each."""

    reference: float
    suspect: float
    across: float

    @property
    def within(self) -> float:
        return (self.reference + self.suspect) / 2


class Resemblance(NamedTuple):
    """An answer's summed likeness to each arm's earlier answers."""

    reference: float
    suspect: float

    @property
    def lean(self) -> float:
        return self.suspect - self.reference


class Agreement(Generic[T]):
    """One question's pairs of answers."""

    def __init__(self, likeness: Callable[[T, T], float]) -> None:
        self._likeness = likeness
        self.reference: list[T] = []
        self.suspect: list[T] = []
        self._sums = (0.0, 0.0, 0.0)
        self._means: list[Means] = []  # After each pair.

    def __len__(self) -> int:
        return len(self.reference)

    def add(self, reference: T, suspect: T) -> tuple[Resemblance, Resemblance]:
        """Take a pair, and say what each of the two resembles."""
        x, y = self._resemblance(reference), self._resemblance(suspect)
        ours, theirs, across = self._sums
        ours, theirs = ours + x.reference, theirs + y.suspect
        across += x.suspect + y.reference + self._likeness(reference, suspect)
        self._sums = ours, theirs, across
        self.reference.append(reference)
        self.suspect.append(suspect)
        n = len(self.reference)
        if twos := math.comb(n, 2):
            self._means.append(Means(ours / twos, theirs / twos, across / n**2))
        else:  # One pair says nothing of agreement within an arm.
            self._means.append(Means(1, 1, across))
        return x, y

    def means(self, pairs: int | None = None) -> Means:
        """Over the first `pairs`, or all of them."""
        return self._means[pairs - 1 if pairs and pairs < len(self._means) else -1]

    def is_telling(self) -> bool:
        """One pair counts only if it agrees, which is the usual reason for not asking again."""
        return len(self._means) > 1 or self._sums[2] == 1

    def _resemblance(self, answer: T) -> Resemblance:
        return Resemblance(
            sum(map(self._likeness, repeat(answer), self.reference)),
            sum(map(self._likeness, repeat(answer), self.suspect)),
        )


def ratio_of_means(
    above: Sequence[float], below: Sequence[float], level: float, slack: float = 0
) -> Interval | None:
    """With limits that each hold at `level`, by the delta method. None with too little data.

    `slack` is added to the sum of squares.
    """
    n, total = len(above), sum(below)
    if n < 2 or total <= 0:
        return None
    ratio = sum(above) / total
    squares = slack + sum((a - ratio * b) ** 2 for a, b in zip(above, below, strict=True))
    reach = _quantile(n - 1, level) * math.sqrt(squares * n / (n - 1)) / total
    return Interval(ratio, ratio - reach, ratio + reach)


@cache
def _quantile(freedom: int, level: float) -> float:
    return float(scipy.special.stdtrit(freedom, level))
