"""A watch day by day: the series, the gaps, the incidents and the heat map."""

import math
from dataclasses import dataclass

import numpy as np
import polars as pl

from nerfwatch.stats import contrast
from nerfwatch.stats.arrays import Floats
from nerfwatch.stats.contrast import Moments, as_percent, as_points, as_ratio
from nerfwatch.stats.detector.signals import signal_of
from nerfwatch.stats.detector.tables import Measure
from nerfwatch.stats.interval import Interval
from nerfwatch.stats.paired import wilson
from nerfwatch.stats.window import WINDOW_DAYS, paired_difference, t_interval
from nerfwatch.verdicts.watch.cache import with_cached
from nerfwatch.verdicts.watch.series import RunLabel, Series, series_of
from nerfwatch.verdicts.watch.status import Baseline, Coverage, Day, Incident, Status

LEAST_WEALTH = 0.01
# A run is of no use once more than this share of its calls went unscored.
MOST_UNSCORED = 0.5


@dataclass(frozen=True)
class HeatMap:
    """`scores` has a row for each item and a column for each run, with NaN for no sample.

    A score is the distance of that day's `signal` (such as `length`) from the question's
    baseline, in SDs. Rows run from the question that fell most to the one that rose most.
    """

    signal: str
    items: list[str]
    runs: list[RunLabel]
    scores: Floats


def log_evidence(wealth: float) -> float:
    return round(math.log(max(wealth, LEAST_WEALTH)), 3)


def totals(series: Series) -> pl.DataFrame:
    """One row a run."""
    cost = pl.col("cost").filter(pl.col("cost").is_finite())
    return series.frame.group_by("day", maintain_order=True).agg(
        samples=pl.len(),
        rejected=pl.col("rejected").sum(),
        errors=pl.col("error").sum(),
        spend=pl.when(cost.len() > 0).then(cost.sum().round(9)),
    )


def days_of(series: Series, wealth: Floats) -> list[Day]:
    accuracy = contrast.run_levels(series.measures.passed.mean, series.weight)
    length = contrast.run_levels(series.measures.log_length.mean, series.weight)
    return [
        Day(
            run=series.grid.run(row.pop("day")),
            accuracy=as_percent(_level(accuracy[run], row["samples"])),
            length=as_ratio(length[run]),
            log_evidence=log_evidence(wealth[run]),
            **row,
        )
        for run, row in enumerate(totals(series).iter_rows(named=True))
    ]


def _level(rate: Interval | None, samples: int) -> Interval | None:
    """Samples that have all agreed so far show no variance, but that does not prove it is 0."""
    if rate is None or rate.low < rate.high:
        return rate
    return wilson(min(max(rate.estimate, 0), 1) * samples, samples)


def coverage_of(series: Series) -> Coverage:
    answered = series.days_of(~pl.col("error"))
    days = int(series.days[-1]) + 1
    missing = np.setdiff1d(np.arange(days), answered)
    return Coverage(days, len(answered), [series.grid.run(day) for day in missing])


def baseline_of(days: list[Day], ordinary: list[int]) -> Baseline:
    """The mean of the first `ordinary` runs' levels, so that it is on the scale of the series."""
    early = [days[run] for run in ordinary[:WINDOW_DAYS] or [0]]
    accuracy = [day.accuracy.estimate for day in early if day.accuracy]
    length = [math.log(day.length.estimate) for day in early if day.length]
    return Baseline(
        last_run=early[-1].run,
        accuracy=round(float(np.mean(accuracy)), 6) if accuracy else None,
        length=round(math.exp(np.mean(length)), 6) if length else None,
    )


def incidents_of(
    series: Series, odd_days: dict[int, list[str]], ordinary: list[int]
) -> list[Incident]:
    """The odd runs, and those on which most calls failed, against the `ordinary` runs."""
    odd = {series.run_of(day): names for day, names in odd_days.items()}
    failed = totals(series).select(pl.col("errors") > MOST_UNSCORED * pl.col("samples"))
    for run in np.flatnonzero(failed.to_series()).tolist():
        odd[run] = [*odd.get(run, []), "errors"]
    last = len(series.days) - 1
    return [
        Incident(
            series.grid.run(series.days[run]), names, *sizes_of(series, ordinary, run), run == last
        )
        for run, names in sorted(odd.items())
    ]


def sizes_of(
    series: Series, ordinary: list[int], run: int
) -> tuple[Interval | None, Interval | None]:
    """One run against the `ordinary` ones: the change in accuracy, and the ratio of lengths."""

    def change(measure: Measure) -> Interval | None:
        usual = Moments.of(measure.mean[ordinary]).mean
        return t_interval(paired_difference(usual, measure.mean[run], series.weight))

    passed = series.measures.passed
    accuracy = contrast.never_exact(change(passed), passed.count[run].sum())
    return as_points(accuracy), as_ratio(change(series.measures.log_length))


def heat_map(samples: pl.DataFrame, status: Status) -> HeatMap:
    """The scores behind `status`: of what moved, or else of the first thing that it has."""
    series = with_cached(series_of(samples, status.arm))
    runs, measures = [series.grid.run(day) for day in series.days], series.measures
    shown = {
        "log_length": ("length", measures.log_length),
        "passed": ("accuracy", measures.passed),
        "answer": ("answer", series.usual_answers(series.days.tolist())),
        "rejected": ("rejection rate", measures.rejected),
        "failed": ("failure rate", measures.failed),
    }
    moved = [each.name for each in status.signals if each.moved]
    moved += [name for each in status.incidents[::-1] for name in each.signals if name != "errors"]
    choices = [
        shown[key] for key in (*(signal_of(name).measure for name in moved), *shown) if key in shown
    ]
    signal, measure = next((each for each in choices if each[1].count.any()), choices[0])
    baseline = runs.index(status.baseline.last_run) + 1
    # A question that joined the panel later has its own first runs for a baseline.
    asked = measure.count > 0
    joined_later = ~asked[:baseline].any(axis=0) & (np.cumsum(asked, axis=0) <= baseline)
    early = (np.arange(len(runs)) < baseline)[:, None] | joined_later
    early &= ~np.isin(runs, [each.run for each in status.incidents])[:, None]
    scores = contrast.standard_scores(measure.mean, np.where(early, measure.mean, np.nan))
    since = runs.index(status.compared_from) if status.compared_from in runs else 0
    order = np.argsort(np.nan_to_num(Moments.of(scores[since:]).mean).round(9), kind="stable")
    return HeatMap(signal, [series.items[i] for i in order], runs, scores.T[order])
