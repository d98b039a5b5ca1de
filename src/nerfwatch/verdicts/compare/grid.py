"""One metric's samples as arrays, with a row for each question. The rules read nothing else."""

from dataclasses import dataclass
from enum import Enum, IntEnum, auto
from functools import cached_property

import numpy as np

from nerfwatch.records import IN_COMPARE, Counts, Failure, Outcome
from nerfwatch.stats.arrays import Flags, Floats, Ints, group_means


class State(IntEnum):
    """How a sample came about."""

    ABSENT = 0
    CLEAN = auto()
    RETRIED = auto()  # A reply, after a failure that may have depended on an earlier one.
    LOST = auto()  # No reply, by the model's own doing: a time-out, a crash, too long a prompt.
    DOWN = auto()  # A server error at every attempt: this question's doing, unless there are many.
    UNSCORED = auto()  # No reply or no grade, for a reason that is unknown or not the model's.


class View(Enum):
    """The ways to score calls that failed. A regression is judged in the first, a pass in all."""

    COUNTED = (State.LOST, State.DOWN)
    ANSWERED = frozenset[State]()  # Python 3.11.2 loses an enum's value if it is an empty tuple.
    STRICT = (State.RETRIED, State.LOST, State.DOWN, State.UNSCORED)


def state_of(outcome: str, failure: str | None) -> State:
    """`failure` is the most telling of the sample's failed attempts."""
    # A code that this release does not know gets no benefit of the doubt.
    code = next((known for known in Failure if known == failure), None)
    telling = code.may_depend_on_reply if code else bool(failure)
    if IN_COMPARE[Outcome(outcome)] in (Counts.SCORE, Counts.ZERO):
        return State.RETRIED if telling else State.CLEAN
    if outcome != Outcome.ERROR or code in (None, Failure.NO_JUDGEMENT):
        return State.UNSCORED
    if code is Failure.SERVER_ERROR:
        return State.DOWN
    return State.LOST if telling else State.UNSCORED


@dataclass(frozen=True)
class Cells:
    """One arm's samples. Each row is filled from the left, and a score is NaN with no reply."""

    score: Floats
    state: Ints

    def seen(self, view: View) -> Floats:
        """The scores, with 0 for the failures that `view` counts."""
        return np.where(self.among(*view.value), 0.0, self.score)

    def among(self, *states: State) -> Flags:
        wanted = np.zeros(len(State), bool)
        wanted[list(states)] = True
        return wanted[self.state]

    @cached_property
    def counts(self) -> Ints:
        return np.asarray(np.count_nonzero(self.state, axis=1))

    def whole(self, rows: Flags) -> int:
        """How many samples every one of these questions has."""
        return int(self.counts[rows].min()) if rows.any() else 0


@dataclass(frozen=True)
class Side:
    """An arm's first pass and its further rounds. All of a result file is a first pass."""

    first: Cells
    later: Cells
    cost: Floats
    """Each question's mean in the first pass, at uncached prices."""
    log_latency: Floats | None = None
    """The same for the logarithm of its seconds."""

    def seen(self, view: View) -> Floats:
        return np.hstack([self.first.seen(view), self.later.seen(view)])

    def count(self, *states: State) -> int:
        return int(self.first.among(*states).sum() + self.later.among(*states).sum())

    @property
    def calls(self) -> int:
        return int(self.first.counts.sum() + self.later.counts.sum())


@dataclass(frozen=True)
class Grid:
    baseline: Side
    candidate: Side
    unit: Ints
    """Each question's cluster, or a number of its own. Rows are in planned order, so it rises."""
    family: Ints
    """−1 for none."""
    is_repeat: Flags
    """Which of the baseline's first samples are A-repeat."""
    in_order: bool = True
    """Whether a live run asked the questions in this order."""
    spare_runs: bool = False
    """Whether the baseline has over two runs, so that the fixed rule takes all of them for A."""
    stored: bool = False
    """Whether the baseline's first pass is a stored one."""
    check: Floats | None = None
    """Where a stored baseline has to be checked: a row of fresh scores for each of two checks."""
    before: Floats | None = None
    """The stored baseline's mean scores, once fresh samples have taken its place."""

    @property
    def sides(self) -> tuple[Side, Side]:
        return self.baseline, self.candidate

    @cached_property
    def asked(self) -> Flags:
        """The questions that were put to both arms."""
        return (self.baseline.first.counts > 0) & (self.candidate.first.counts > 0)

    @property
    def missing(self) -> Flags:
        """Those that were put to one arm only."""
        return np.logical_xor(self.baseline.first.counts, self.candidate.first.counts)

    @cached_property
    def views(self) -> list[View]:
        """Those that can differ."""
        failed = any(side.count(State.CLEAN) < side.calls for side in self.sides)
        return list(View) if failed or self.missing.any() else [View.COUNTED]

    def first_means(self, view: View) -> tuple[Floats, Floats]:
        """Each question's mean score in each arm's first pass."""
        baseline, candidate = (row_means(side.first.seen(view)) for side in self.sides)
        if view is View.STRICT:
            candidate = np.where(self.candidate.first.counts > 0, candidate, 0.0)
        return baseline, candidate

    def layers(self, view: View) -> tuple[Floats, Floats]:
        """Each arm's scores, with a column for each time that both had every question.

        A column keeps its values as rounds are added, which the bets rely on.
        """
        first = [side.first.seen(view) for side in self.sides]
        later = [side.later.seen(view) for side in self.sides]
        firsts = [side.first.whole(self.asked) for side in self.sides]
        laters = [side.later.whole(self.asked) for side in self.sides]
        # A stored A-repeat is paid for, so it meets the candidate's second round.
        if not self.stored:
            first = [_folded(scores, min(firsts)) for scores in first]
            firsts = [min(firsts)] * 2
        width = min(one + other for one, other in zip(firsts, laters, strict=True))
        baseline, candidate = (
            np.hstack([first[arm][:, : firsts[arm]], later[arm]])[:, :width] for arm in (0, 1)
        )
        if view is View.STRICT:
            candidate[self.candidate.first.counts == 0] = 0
        return baseline, candidate

    @cached_property
    def depth(self) -> int:
        """How many layers there are."""
        return len(self.layers(View.COUNTED)[0].T)

    def by_unit(self, values: Floats) -> Floats:
        """Each unit's mean, column by column if there are columns. NaN is unknown."""
        if not self.clustered:
            return values
        if values.ndim == 1:
            return group_means(self.unit, values)
        return np.stack([group_means(self.unit, column) for column in values.T], axis=1)

    @property
    def clustered(self) -> bool:
        return self.units < len(self.unit)

    @property
    def units(self) -> int:
        return int(self.unit[-1]) + 1 if len(self.unit) else 0


def row_means(scores: Floats) -> Floats:
    counts = np.count_nonzero(~np.isnan(scores), axis=1)
    return np.asarray(np.nansum(scores, axis=1) / np.where(counts, counts, np.nan))


def distinct(numbers: Ints) -> int:
    """How many different ones there are among `numbers`, which start from 0."""
    return int(np.count_nonzero(np.bincount(numbers)))


def known(values: Floats) -> Floats:
    return values[~np.isnan(values)]


def _folded(scores: Floats, width: int) -> Floats:
    """`width` columns, each the mean of every `width`th one."""
    if width in (0, scores.shape[1]):
        return scores[:, :width]
    return np.stack([row_means(scores[:, start::width]) for start in range(width)], axis=1)
