"""Results by time of day."""

from collections.abc import Sequence

import numpy as np

from nerfwatch.stats.arrays import Flags, group_means
from nerfwatch.stats.contrast import Moments, as_points, as_ratio, never_exact
from nerfwatch.stats.detector.tables import Measure
from nerfwatch.stats.interval import Interval
from nerfwatch.stats.window import paired_difference, t_interval
from nerfwatch.verdicts.watch.series import Series
from nerfwatch.verdicts.watch.status import Hours

BLOCK_HOURS = 6


def times_of_day(series: Series, since: int) -> list[Hours]:
    """Each quarter of the day that has samples, on the runs from number `since`."""
    blocks = [range(first, first + BLOCK_HOURS) for first in range(0, 24, BLOCK_HOURS)]
    found = [hours_of(series, block, since, len(series.days)) for block in blocks]
    found = [each for each in found if each.samples]
    return found if len(found) > 1 else []


def hours_of(series: Series, hours: Sequence[int], since: int, end: int) -> Hours:
    """The `hours` against the rest of the same day, on the runs from number `since` up to `end`."""
    measures, hour = series.measures, series.measures.hour
    timed = ~np.isnan(hour.value) & (hour.run >= since) & (hour.run < end)
    inside = timed & np.isin(hour.value, hours)
    accuracy, length = (
        _difference(each, inside, timed & ~inside) if inside.any() else None
        for each in (measures.passed, measures.log_length)
    )
    samples = int(inside.sum())
    accuracy = as_points(never_exact(accuracy, samples))
    return Hours(hours[0], hours[-1], samples, accuracy, as_ratio(length))


def _difference(measure: Measure, inside: Flags, outside: Flags) -> Interval | None:
    """Each run gives one difference, so that a day's own level drops out."""
    residual = measure.value - Moments.of(measure.mean).mean[measure.question]
    runs = measure.shape[0]
    rest, own = (group_means(measure.run[at], residual[at], runs) for at in (outside, inside))
    return t_interval(paired_difference(rest, own, np.ones(runs)))
