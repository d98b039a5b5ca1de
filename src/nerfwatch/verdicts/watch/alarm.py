"""Whether and when one arm changed: the detector, the harness and the served id together."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from nerfwatch.stats.arrays import Floats
from nerfwatch.stats.detector import changes
from nerfwatch.stats.detector.changes import QUIET_RUNS, Change, History
from nerfwatch.stats.detector.evidence import Crossing, Detection
from nerfwatch.stats.detector.starts import FIRST_START
from nerfwatch.verdicts.watch.series import RunLabel, Series

# Two changes that begin within this many days of each other are one event.
TOGETHER_DAYS = 3
CONTROL_RUNS = 10
CONTROL_WEALTH = 20.0
# The served id has changed once other ids answer this share of a run's calls.
RENAMED_SHARE = 0.9


@dataclass(frozen=True)
class Watched:
    """The detector's result on some of an arm's samples."""

    series: Series
    history: History

    @classmethod
    def of(cls, series: Series) -> "Watched":
        return cls(series, changes.history(series.measures))

    @property
    def detection(self) -> Detection:
        return self.history.looks[-1].detection

    @property
    def alarms(self) -> "list[Alarm]":
        return [Alarm(self, change) for change in self.history.changes]

    def odd_days(self) -> dict[int, list[str]]:
        """The days that stood out, with their signals, but for those of a lasting change."""
        return {int(self.series.days[run]): names for run, names in self.history.odd().items()}


@dataclass(frozen=True)
class Alarm:
    """A change, in days of the grid. `served_model` is the new id, if that is what changed."""

    watched: Watched
    change: Change
    served_model: str | None = None

    @property
    def day(self) -> int:
        return int(self.watched.series.days[self.change.alarm.run])

    @property
    def began(self) -> int:
        return int(self.watched.series.days[self.change.alarm.began])

    @property
    def ended(self) -> int | None:
        return self._day(self.change.ended)

    @property
    def recovered(self) -> int | None:
        return self._day(self.change.recovered)

    @property
    def until(self) -> float:
        """The day on which it stopped standing, if it has."""
        return self.recovered or np.inf

    @property
    def pattern(self) -> str:
        return "intermittent" if self.change.intermittent else "lasting"

    def _day(self, run: int | None) -> int | None:
        return None if run is None else int(self.watched.series.days[run])


@dataclass(frozen=True)
class Findings:
    """`whole` ignores the harness, and `parts` are one for each harness.

    `alarms` are in order, and only the last can still stand.
    """

    whole: Watched
    parts: list[Watched]
    alarms: list[Alarm]

    @property
    def alarm(self) -> Alarm | None:
        return self.alarms[-1] if self.alarms else None

    def odd_days(self) -> dict[int, list[str]]:
        return {day: names for part in self.parts for day, names in part.odd_days().items()}

    def ordinary_days(self) -> list[int]:
        """The days that were neither odd nor part of a change."""
        days = self.whole.series.days
        ordinary = ~np.isin(days, list(self.odd_days()))
        for alarm in self.alarms:
            ordinary &= (days < alarm.began) | (days >= (alarm.ended or np.inf))
        found: list[int] = days[ordinary].tolist()
        return found

    def wealth(self) -> Floats:
        """On each run, the wealth that could raise the alarm."""
        days = self.whole.series.days
        wealth = np.zeros(len(days))
        for part in self.parts:
            np.maximum.at(wealth, np.searchsorted(days, part.series.days), part.history.wealth())
        return wealth


def find(series: Series, earlier_alarm: Sequence[RunLabel] | None = None) -> Findings:
    """Only samples on one harness are compared, so that no change of ours raises the alarm."""
    whole = Watched.of(series)
    harnesses = _by_harness(series)
    parts = [whole] if harnesses is None else [Watched.of(each) for each in harnesses]
    alarms = [*_served_model_alarms(whole), *(alarm for part in parts for alarm in part.alarms)]
    alarms.sort(key=lambda alarm: alarm.day)
    old = _carried(whole, earlier_alarm)
    # An alarm on record keeps its date, even if today's rule would have raised it sooner.
    if old and not any(each.day == old.day for each in alarms):
        alarms = [*(each for each in alarms if each.until < old.day), old, *alarms]
    return Findings(whole, parts, _distinct(alarms))


def _distinct(alarms: Iterable[Alarm]) -> list[Alarm]:
    """Of alarms that stand at once, the first, unless another outlasts it."""
    kept: list[Alarm] = []
    for alarm in alarms:
        if not kept or alarm.day > kept[-1].until:
            kept.append(alarm)
        elif alarm.until > kept[-1].until:
            kept[-1] = alarm
    return kept


def _carried(whole: Watched, runs: Sequence[RunLabel] | None) -> Alarm | None:
    """The alarm that came on the first of `runs` and began on the second, unless withdrawn."""
    numbers = {whole.series.grid.run(day): nth for nth, day in enumerate(whole.series.days)}
    if not runs or any(run not in numbers for run in runs):
        return None
    course = changes.Course(whole.history.looks[0], Crossing(numbers[runs[0]], numbers[runs[1]]))
    return Alarm(whole, course.change(course.alarm.run))


def _by_harness(series: Series) -> list[Series] | None:
    """The samples of each harness that ran long enough to show anything, if there are several."""
    if series.frame["harness"].drop_nulls().n_unique() <= 1:
        return None
    # A call that failed may not say which harness made it. It is taken for that of its run.
    harness = pl.col("harness").fill_null(pl.col("harness").max().over("day")).forward_fill()
    frame = series.frame.with_columns(harness)
    runs, questions = (pl.col(name).n_unique().over("harness") for name in ("day", "question"))
    frame = frame.filter(runs > 1, questions > 1)
    return [
        Series(series.grid, part, series.items, series.weight)
        for part in frame.partition_by("harness")
    ]


def _served_model_alarms(whole: Watched) -> list[Alarm]:
    """From the second of two runs in a row that other served ids answered, until they stop."""
    series = whole.series
    served = series.frame.select("day", "served_model", "other_model").drop_nulls("other_model")
    shares = served.group_by("day").agg(pl.col("other_model").mean()).sort("day")
    runs = [series.run_of(day) for day in shares["day"]]
    marks = "".join("n" if share >= RENAMED_SHARE else "." for share in shares["other_model"])
    found = []
    for stretch in re.finditer(rf"nn(?:\.{{0,{QUIET_RUNS - 1}}}n)*", marks):
        first, end = stretch.span()
        change = Change(Crossing(runs[first + 1], runs[first]), runs[first:end], [], False, [])
        if end + QUIET_RUNS <= len(runs):
            change = replace(change, ended=runs[end], recovered=runs[end + QUIET_RUNS - 1])
        new = served.filter("other_model", day=shares["day"][first + 1])["served_model"]
        found.append(Alarm(whole, change, new.mode().sort()[0]))
    return found


def moved_with(control: Findings, alarm: Alarm) -> bool | None:
    """Whether the control arm changed when the watched arm did, or None if it cannot say.

    The day is already known, so a small control arm need not pay for the search over days.
    """
    own = next((each for each in control.alarms if (each.ended or np.inf) > alarm.began), None)
    if own and own.began < alarm.began - TOGETHER_DAYS:
        since = control.whole.series.where(pl.col("day") >= own.began)
        return None if own.served_model else moved_with(find(since), alarm)
    if own and own.began <= alarm.began + TOGETHER_DAYS:
        return True
    seen = None
    for part in control.parts:
        days = part.series.days
        start = int(np.searchsorted(days, alarm.began))
        end = int(np.searchsorted(days, alarm.day)) + CONTROL_RUNS
        end = min(end, int(np.searchsorted(days, own.began))) if own else end
        scored = part.series.measures.rejected.count.sum(axis=1) > 0
        if scored[:start].sum() >= FIRST_START and scored[start:end].sum() >= 2:
            wealth = part.history.looks[0].detection.wealth_from(start)[:end]
            if wealth.max() >= CONTROL_WEALTH:
                return True
            seen = False
    return seen
