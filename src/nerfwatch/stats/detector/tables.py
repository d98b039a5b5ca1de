"""What the detector reads: one arm's samples as tables of runs by questions."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from nerfwatch.stats.arrays import Floats, Ints, cell_means


@dataclass(frozen=True)
class Measure:
    """One value a sample, in order of run, with NaN where a sample has none."""

    run: Ints
    question: Ints
    value: Floats
    shape: tuple[int, int]

    @cached_property
    def mean(self) -> Floats:
        """Each question's mean on each run. Samples of one day need not be independent."""
        # Rounded so that the order of addition cannot break a tie.
        return cell_means(self.run, self.question, self.value, self.shape).round(9)

    @cached_property
    def count(self) -> Floats:
        return self.total(~np.isnan(self.value) * 1.0)

    def total(self, value: Floats) -> Floats:
        """The sum of one number a sample, in each cell of the table."""
        cell = self.run * self.shape[1] + self.question
        sums = np.bincount(cell, value, minlength=self.shape[0] * self.shape[1])
        return sums.astype(float).reshape(self.shape)


@dataclass(frozen=True)
class Measures:
    """Everything known of each sample. `answer` holds a code for each distinct answer."""

    passed: Measure
    log_length: Measure
    answer: Measure
    rejected: Measure

    @classmethod
    def of(cls, run: Ints, question: Ints, shape: tuple[int, int], *values: Floats) -> "Measures":
        """From runs and questions numbered from 0, and the four values in the order above."""
        return cls(*(Measure(run, question, value, shape) for value in values))
