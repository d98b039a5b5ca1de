"""What the detector reads: one arm's samples as tables of runs by questions."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nerfwatch.stats.arrays import Flags, Floats, Ints

_BLOCK_CELLS = 2**17


@dataclass(frozen=True)
class Measure:
    """One value a sample, in order of run and then of question, with NaN where there is none.

    Where there are `vectors`, a value is the number of a row of them.
    """

    run: Ints
    question: Ints
    value: Floats
    shape: tuple[int, int]
    vectors: Floats | None = None

    @cached_property
    def mean(self) -> Floats:
        """Each question's mean on each run."""
        total = self._total(self.value)
        # Rounded so that the order of addition cannot break a tie.
        return (total / np.where(self.count > 0, self.count, np.nan)).round(9)

    @cached_property
    def count(self) -> NDArray[np.int32]:
        return self._total(None).astype(np.int32)

    @cached_property
    def layers(self) -> list[Floats]:
        """For each run, a table with a column for each question and a row for each repeat."""
        cell = self.run * self.shape[1] + self.question
        firsts = np.flatnonzero(np.diff(cell, prepend=-1))
        repeat = np.arange(len(cell)) - np.repeat(firsts, np.diff(firsts, append=len(cell)))
        depth = np.zeros(self.shape[0], dtype=np.int64)
        np.maximum.at(depth, self.run, repeat + 1)
        ends = np.cumsum(depth)
        table = np.full((depth.sum(), self.shape[1]), np.nan)
        table[(ends - depth)[self.run] + repeat, self.question] = self.value
        return np.split(table, ends[:-1])

    def only(self, runs: Flags) -> "Measure":
        if runs.all():
            return self
        return replace(self, value=np.where(runs[self.run], self.value, np.nan))

    def _total(self, weights: Floats | None) -> Floats:
        known = ~np.isnan(self.value)
        cell = (self.run * self.shape[1] + self.question)[known]
        weights = None if weights is None else weights[known]
        sums = np.bincount(cell, weights, self.shape[0] * self.shape[1])
        return sums.astype(float, copy=False).reshape(self.shape)


@dataclass(frozen=True)
class Measures:
    """Everything known of each sample.

    `answer` holds a code for each distinct answer, and `hour` the hour of the day. Where a sample
    has several scores, `metrics` holds each and `passed` their mean.
    """

    passed: Measure
    log_length: Measure
    answer: Measure
    wording: Measure
    rejected: Measure
    failed: Measure
    hour: Measure
    metrics: dict[str, Measure] = field(default_factory=dict)

    @property
    def runs(self) -> int:
        return self.passed.shape[0]


def running_sums(table: Floats) -> Floats:
    """`np.cumsum` over runs, which goes a column at a time and so is slow on a wide table."""
    if table.shape[1] < 200:
        return np.cumsum(table, axis=0)
    sums = table.copy()
    for before, row in pairwise(sums):
        row += before
    return sums


def in_blocks(compute: Callable[..., Floats], *tables: NDArray[Any]) -> Floats:
    """`compute` of `tables`, a few questions at a time, so that its working tables stay small."""
    runs, questions = tables[0].shape
    width = 1 + _BLOCK_CELLS // max(runs, 1)
    blocks = [slice(first, first + width) for first in range(0, max(questions, 1), width)]
    parts = [compute(*(table[:, block] for table in tables)) for block in blocks]
    return np.concatenate(parts, axis=-1)
