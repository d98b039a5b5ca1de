"""The arrays that statistics take and give. NaN stands for no sample."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.int64]
Flags = NDArray[np.bool]


def divide(numerator: Floats, denominator: Floats) -> Floats:
    """The quotient, and 0 where there is nothing to divide by."""
    return numerator / np.where(denominator > 0, denominator, np.inf)


def cell_means(row: Ints, column: Ints, value: Floats, shape: tuple[int, int]) -> Floats:
    """The mean value in each cell of a table, skipping NaN. An empty cell is NaN."""
    known = ~np.isnan(value)
    cell = (row * shape[1] + column)[known]
    count = np.bincount(cell, minlength=shape[0] * shape[1])
    total = np.bincount(cell, value[known], minlength=len(count))
    means: Floats = total / np.where(count > 0, count, np.nan)
    return means.reshape(shape)
