"""Which questions of a pool to sample next, to find those that a model sometimes misses."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from nerfwatch.stats.arrays import Flags, Floats, Ints

PLAIN_SCREEN, PLAIN_CONFIRM = 4, 8
CONFIRM = 3
# Lengths fingerprint a model whatever its pass rates, so a panel is topped up to this many.
FEWEST_QUESTIONS = 30
_MOST_SCREEN = 6
_MOST_UNSCORED = 2
_SHARE_OF_PLAIN = 0.5
# The chance of a first flip after k agreeing samples, over that after one, for uniform pass rates.
_FADING = np.array([0] + [6 / ((k + 1) * (k + 2)) for k in range(1, _MOST_SCREEN + 1)])
_FLIPS_FOR_A_MISS = 0.3
_BANDWIDTH = 1.5  # In half-octaves of length.
_FIRST_BATCH, _BATCH = 48, 16


@dataclass(frozen=True)
class Tally:
    """For each question of a pool, its samples in one stage and their total output tokens.

    A score of 0.7 counts as 0.7 right and 0.3 wrong.
    """

    right: Floats
    wrong: Floats
    unscored: Ints
    tokens: Floats

    @classmethod
    def empty(cls, questions: int) -> Self:
        right, wrong, tokens = np.zeros((3, questions))
        return cls(right, wrong, np.zeros(questions, dtype=np.int64), tokens)

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(*(mine + getattr(other, name) for name, mine in vars(self).items()))

    def at(self, places: Ints) -> "Tally":
        return Tally(*(column[places] for column in vars(self).values()))

    @property
    def scored(self) -> Ints:
        return np.rint(self.right + self.wrong).astype(np.int64)

    @property
    def taken(self) -> Ints:
        return self.scored + self.unscored

    @property
    def mixed(self) -> Flags:
        return (self.right > 0) & (self.wrong > 0)

    @property
    def length(self) -> Floats:
        """Mean output tokens, and 1 where that is unknown."""
        return np.maximum(self.tokens / np.maximum(self.taken, 1), 1.0)


def plain_batch(screen: Tally, fresh: Tally, size: int, able: Flags) -> tuple[Ints, Ints]:
    """livenerf's design: how many more screening and fresh samples of each question to take."""
    more = np.maximum(PLAIN_SCREEN - screen.taken, 0) * able
    if more.any():
        return more, np.zeros_like(more)
    return more, np.maximum(PLAIN_CONFIRM - fresh.taken, 0) * (screen.mixed & able)


def adaptive_batch(screen: Tally, fresh: Tally, size: int, able: Flags) -> tuple[Ints, Ints]:
    """As `plain_batch`, but each sample goes where a flaky question is likeliest for its tokens.

    A question is confirmed as soon as it is found, so that a run cut short leaves a panel. The
    number of fresh samples never depends on their results, which keeps their rates unbiased.
    """
    confirm = np.maximum(CONFIRM - fresh.taken, 0) * (screen.mixed & able)
    more = np.zeros_like(confirm)
    unseen = able & (screen.taken == 0)
    if screen.taken.sum() < _FIRST_BATCH and unseen.any():
        more[np.flatnonzero(unseen)[: _FIRST_BATCH - screen.taken.sum()]] = 1
        return more, confirm
    missing = size - int(screen.mixed.sum())
    if missing <= 0 or not screen.scored.any():
        return more, confirm

    seen = screen.scored > 0
    typical = screen.length[seen].mean()
    length = np.where(seen, screen.length, typical)
    worth = _chance_of_flip(screen) / length
    # A new question takes a sample before it can flip, which also shows whether to go on.
    first = _chance_of_flip(screen, samples=1)[seen].mean()
    worth = np.where(seen, worth, first / typical)
    open_ = able & ~screen.mixed & (screen.taken < _MOST_SCREEN)
    open_ &= screen.unscored < _MOST_UNSCORED
    best = np.flatnonzero(open_)[np.argsort(-worth[open_], kind="stable")]
    best = best[: max(_BATCH, len(more) // 50)]
    left = _allowance(screen) - (screen.tokens + fresh.tokens + confirm * length).sum()
    more[best[np.cumsum(length[best]) <= left]] = 1
    return more, confirm


def _allowance(screen: Tally) -> float:
    """Output tokens for the whole calibration: half of what the plain design would take."""
    seen = screen.scored > 0
    each = PLAIN_SCREEN + PLAIN_CONFIRM * _chance_flaky(screen)
    return float(_SHARE_OF_PLAIN * (each * screen.length)[seen].mean() * len(seen))


def _chance_of_flip(screen: Tally, samples: Ints | int | None = None) -> Floats:
    """The chance that a question's next sample disagrees with its earlier ones, which agree.

    It is learnt from the questions of about the same length that began the same way, and until
    they have been asked twice, from how often such questions are missed.
    """
    band = np.round(2 * np.log2(screen.length)).astype(np.int64)
    bands = np.arange(band.max() + 1)
    kernel = np.exp(-0.5 * ((bands[:, None] - bands) / _BANDWIDTH) ** 2)

    def near(values: Floats | Flags) -> Floats:
        total: Floats = (kernel @ np.bincount(band, values))[band]
        return total

    seen, missed = screen.scored > 0, screen.wrong / np.maximum(screen.scored, 1)
    overall = (missed.sum() + 0.5) / (seen.sum() + 1)
    miss_rate = (near(missed) + 2 * overall) / (near(seen) + 2)
    # One of each may have come in either order.
    began_wrong = (1 + np.sign(screen.wrong - screen.right)) / 2
    tries = np.cumsum(_FADING)[np.clip(screen.scored - 1, 0, len(_FADING) - 1)]
    chances = []
    for side, other in ((1 - began_wrong, miss_rate), (began_wrong, 1 - miss_rate)):
        prior = _FLIPS_FOR_A_MISS * other
        chances.append((near(side * screen.mixed) + 1) / (near(side * tries) + 1 / prior))
    agreeing = screen.scored if samples is None else samples
    chance: Floats = np.choose(screen.wrong > 0, chances) * np.take(_FADING, agreeing, mode="clip")
    return chance


def _chance_flaky(screen: Tally) -> Floats:
    """The chance that the plain design would take the question for flaky."""
    steady = np.ones(len(screen.right))
    for samples in range(1, PLAIN_SCREEN):
        steady *= 1 - (screen.scored <= samples) * _chance_of_flip(screen, samples)
    return np.where(screen.mixed, 1.0, 1 - steady)


def panel_of(screen: Tally, size: int, avoid: Flags) -> Ints:
    """The flaky questions, topped up with the likeliest others. No fresh sample has a say."""
    seen = screen.scored > 0
    if not seen.any():
        return np.arange(min(size, len(seen)))
    rate = (screen.right + 1) / (screen.scored + 2)
    promise = np.where(seen, _chance_of_flip(screen) * ~avoid, -1.0 - screen.unscored)
    promise = np.where(screen.mixed, 1 + rate * (1 - rate), promise)
    flaky = round(float(_chance_flaky(screen)[seen].sum()))
    return np.sort(np.argsort(-promise, kind="stable")[: min(size, max(flaky, FEWEST_QUESTIONS))])


def memorised(tally: Tally, family: Ints) -> Flags:
    """Always right in a few tokens, in a family whose other questions take real work."""
    found = np.zeros(len(family), dtype=np.bool_)
    seen = (tally.scored > 0) & (tally.tokens > 0)
    for one in np.unique(family[seen]):
        own = seen & (family == one)
        if np.quantile(tally.length[own], 0.75) >= 400:
            found |= own & (tally.wrong == 0) & (tally.length <= 40)
    return found
