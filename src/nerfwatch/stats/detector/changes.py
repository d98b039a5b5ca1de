"""A watch's changes: when each began, whether it comes and goes, and when it ended."""

import math
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from nerfwatch.stats.arrays import Flags, Floats
from nerfwatch.stats.detector import hours
from nerfwatch.stats.detector.evidence import FALSE_ALARM_BUDGET, Crossing, Detection, detect
from nerfwatch.stats.detector.odd import Baseline, Readings, Scan, scan
from nerfwatch.stats.detector.signals import signal_of, sources
from nerfwatch.stats.detector.tables import Measures

# This many plainly odd runs within this many runs are a change, and so are two in a row.
# Other odd runs count half.
RECURRENCES, RECURRENCE_RUNS = 3, 30
# The usual runs that end a change. One that comes and goes needs twice as many, and GAPS times
# its longest gap.
QUIET_RUNS, GAPS = 7, 3
RECOVERY_SDS = 3.0


@dataclass(frozen=True)
class Change:
    """Runs are numbered from 0. It showed on the `affected` runs, and in `hours` if it has any.

    `ended` is the first run that was usual again, which was known by the run `recovered`.
    `fading` is whether the latest runs look usual, but are too few to tell.
    """

    alarm: Crossing
    affected: list[int]
    signals: list[str]
    intermittent: bool
    hours: list[int]
    ended: int | None = None
    recovered: int | None = None
    fading: bool = False


@dataclass(frozen=True)
class Look:
    """All the tests, on the runs that no earlier change has claimed."""

    scan: Scan
    detection: Detection
    contrasts: list[hours.Contrasts]

    @classmethod
    def of(cls, measures: Measures, runs: Flags) -> "Look":
        signals = sources(measures)
        found = scan(signals, runs)
        return cls(found, detect(signals, found, len(runs)), hours.contrasts(found, measures.hour))

    def alarm(self) -> tuple[Crossing, hours.Stretch | None] | None:
        """The first alarm of any test, with its hours if it came from the time of day."""
        crossings = [*self._odd_alarms(), self.detection.alarm]
        alarms: list[tuple[Crossing, hours.Stretch | None]]
        alarms = [(each, None) for each in crossings if each]
        if difference := hours.first_difference(self.contrasts):
            run, began, stretch = difference
            alarms.append((Crossing(run, began, stretch.signal), stretch))
        return min(alarms, key=lambda alarm: alarm[0].run, default=None)

    def _odd_alarms(self) -> list[Crossing]:
        order, odd, plain = list(self.scan.readings), self.scan.odd, self.scan.plain
        found = [Crossing(b, a, odd[b][0]) for a, b in pairwise(order) if {a, b} <= plain]
        for nth, run in enumerate(order):
            if run in odd:
                recent = [r for r in order[: nth + 1][-RECURRENCE_RUNS:] if r in odd]
                if sum(1 if each in plain else 0.5 for each in recent) >= RECURRENCES:
                    found.append(Crossing(run, recent[0], odd[run][0]))
        if self.scan.launch:
            run, signal = self.scan.launch
            found.append(Crossing(run, order[1], signal))
        return found


@dataclass(frozen=True)
class History:
    """`looks` has the look that found each change, and one more if all of them have ended."""

    changes: list[Change]
    looks: list[Look]

    def look_at(self, run: int) -> Look:
        """The look that was current on `run`."""
        ended = [each for each in self.changes if each.recovered and each.recovered < run]
        return self.looks[len(ended)]

    def odd(self) -> dict[int, list[str]]:
        """The odd runs with their signals, but for those that are part of a lasting change."""
        found = {}
        for nth, look in enumerate(self.looks):
            since = (self.changes[nth - 1].ended or 0) if nth else 0
            change = self.changes[nth] if nth < len(self.changes) else None
            for run, signals in look.scan.odd.items():
                episode = change and change.intermittent and run in change.affected
                if run >= since and (not change or run < change.alarm.began or episode):
                    found[run] = signals
        return found

    def wealth(self) -> Floats:
        """On each run, the wealth of the look then current. An alarm holds it at the line."""
        wealth = np.zeros(len(self.looks[0].detection.known))
        since = 0
        for nth, look in enumerate(self.looks):
            wealth[since:] = look.detection.wealth.sum(axis=0)[since:]
            if nth < len(self.changes):
                change = self.changes[nth]
                standing = wealth[change.alarm.run :]
                np.maximum(standing, 1 / FALSE_ALARM_BUDGET, out=standing)
                since = change.recovered or 0
        return wealth


def first_alarm(measures: Measures) -> Crossing | None:
    alarm = Look.of(measures, np.ones(measures.runs, dtype=bool)).alarm()
    return alarm[0] if alarm else None


def history(measures: Measures) -> History:
    """Find a change, follow it to its end, set its runs aside, and look again."""
    runs = np.ones(measures.runs, dtype=bool)
    changes: list[Change] = []
    looks = [Look.of(measures, runs)]
    while alarm := looks[-1].alarm():
        gap = alarm[0].began - (changes[-1].ended or 0) if changes else RECURRENCE_RUNS
        course, after = Course(looks[-1], *alarm, gap), alarm[0].run
        while (change := course.change(after)).recovered is not None:
            rest = runs.copy()
            rest[change.alarm.began : change.ended] = False
            look = Look.of(measures, rest)
            again = look.alarm()
            if again is None or again[0].run > change.recovered:
                break
            # What came after the change is not the baseline either.
            after = change.recovered
        changes.append(change)
        if change.recovered is None:
            break
        runs = rest
        looks.append(look)
    return History(changes, looks)


class Course:
    """The runs from the start of a change on, each against the baseline as it then stood.

    `gap` is the number of runs since an earlier change ended.
    """

    def __init__(
        self,
        look: Look,
        alarm: Crossing,
        stretch: hours.Stretch | None = None,
        gap: int = RECURRENCE_RUNS,
    ) -> None:
        self.look, self.alarm, self.stretch, self.gap = look, alarm, stretch, gap
        self.baseline: Baseline = look.scan.baseline.before(alarm.began)
        self.later = [run for run in look.scan.readings if run >= alarm.began]
        first = [self._judge(run)[0] for run in self.later if run <= alarm.run]
        self.signal = alarm.signal or max(
            self.baseline.sources,
            key=lambda name: abs(sum(each[name].score for each in first if name in each)),
            default="",
        )
        self.signals = dict.fromkeys([self.signal] if alarm.signal else [])
        # For each run read so far that has the signal: its number, size, error and oddness.
        self.rows: list[tuple[int, float, float, bool]] = []
        self.read = 0

    def change(self, after: int) -> Change:
        """The change, with its first recovery that rests on runs after the run `after` alone."""
        last, ended, fading = self.later[-1] if self.later else self.alarm.run, None, False
        for nth, run in enumerate(self.later):
            if nth == self.read:
                self._read(run)
            if run > after:
                ended, fading = self._end(after, run)
            if ended is not None:
                last = run
                break
        end = last + 1 if ended is None else ended
        runs, sizes, _, odd = self._table(end - 1)
        stretch = hours.plainest(self.look.contrasts, self.alarm.began, end) or self.stretch
        comes_and_goes = self._longest_gap(sizes, odd) > 0
        return Change(
            alarm=self.alarm,
            affected=(runs[odd > 0] if comes_and_goes else runs).astype(int).tolist(),
            signals=list(self.signals),
            intermittent=comes_and_goes or stretch is not None,
            hours=stretch.hours if stretch else [],
            ended=ended,
            recovered=None if ended is None else last,
            fading=fading,
        )

    def _judge(self, run: int) -> tuple[Readings, list[str]]:
        found = self.look.scan
        if run in found.odd and found.baseline.before(run).runs == self.baseline.runs:
            return found.readings[run], found.odd[run]
        return self.baseline.judge(run)

    def _read(self, run: int) -> None:
        self.read += 1
        readings, odd = self._judge(run)
        if run <= self.alarm.run:
            self.signals |= dict.fromkeys(odd)
        if self.stretch and not math.isnan(self.stretch.size[run]):
            self.rows.append((run, self.stretch.size[run], self.stretch.error[run], False))
        elif not self.stretch and (reading := readings.get(self.signal)):
            self.rows.append((run, reading.size, reading.error, bool(odd)))

    def _table(self, last: int) -> Floats:
        """The rows through run `last`, as columns. Sizes are signed to make the change a rise."""
        table = np.array(self.rows, dtype=float).reshape(-1, 4).T
        table = table[:, table[0] <= last]
        table[1] *= np.sign(table[1, table[0] <= self.alarm.run].sum())
        return table

    def _longest_gap(self, sizes: Floats, odd: Floats) -> int:
        """The most usual runs between two odd ones, or 0 if the change does not come and go."""
        places = np.flatnonzero(odd)
        if not len(places) or (
            len(places) >= QUIET_RUNS and odd[: places[-1] + 1][-QUIET_RUNS:].all()
        ):
            return 0
        span = slice(places[0], places[-1] + 1)
        between = sizes[span][odd[span] == 0]
        earlier = self.gap if self.gap < RECURRENCE_RUNS else 0
        # The runs that a steady change leaves short of odd are not usual ones.
        if not len(between) or between.mean() > sizes[places].mean() / 4:
            return earlier
        return max(int(np.diff(places).max()) - 1, earlier)

    def _usual(self, error: float, runs: int) -> float:
        """How far the mean of usual runs may be from the baseline, which has its own error."""
        signal, known = signal_of(self.signal), len(self.baseline.runs)
        if known < 2 and not signal.is_level:
            return math.inf
        return max(RECOVERY_SDS * error * math.sqrt(1 + runs / max(known, 1)), signal.step.smallest)

    def _end(self, after: int, now: int) -> tuple[int | None, bool]:
        """The first of the usual runs that show by `now` that it is over, or else if it may be."""
        runs, sizes, errors, odd = self._table(now)
        earliest = int(max(np.searchsorted(runs, after, "right"), *np.flatnonzero(odd) + 1, 1))
        if earliest >= len(runs):
            return None, False
        gap = self._longest_gap(sizes, odd)
        was = sizes[odd > 0].mean() if gap else sizes[:earliest].mean()
        end = earliest + int(np.argmax(np.cumsum((was / 2 - sizes[earliest:])[::-1])[::-1]))
        since = sizes[end:]
        if not gap:
            was = sizes[:end].mean()
        error = max(since.std(), errors[end:].mean()) / math.sqrt(len(since))
        if (
            since.mean() > min(was / 4, self._usual(error, len(since)))
            or since.mean() + RECOVERY_SDS * error >= was / 2
        ):
            return None, False
        quiet = max(2 * QUIET_RUNS, GAPS * gap) if gap or self.stretch else QUIET_RUNS
        if len(since) < quiet:
            return None, not gap
        return int(runs[end]), False
