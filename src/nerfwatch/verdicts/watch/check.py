"""Is it different right now? Fresh samples against a watch's ordinary runs."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from nerfwatch.errors import NerfwatchError
from nerfwatch.interchange import LEAN, tidy
from nerfwatch.stats.arrays import Floats
from nerfwatch.stats.detector.odd import DEPTH, Baseline, Pairs, Readings, readings_of
from nerfwatch.stats.detector.signals import signal_of, sources
from nerfwatch.stats.interval import Interval
from nerfwatch.verdicts.watch.alarm import find
from nerfwatch.verdicts.watch.cache import with_cached
from nerfwatch.verdicts.watch.days import sizes_of
from nerfwatch.verdicts.watch.series import RunLabel, Series, choose_arm, series_of
from nerfwatch.verdicts.watch.verdict import unusable

FEWEST_CALLS = 20
# A check looks after every few calls, so its bet must win more than a run's.
UNUSUAL_WEALTH = 2000
# One-sided, at 99.5%.
RULED_OUT_SDS = 2.576


@dataclass(frozen=True)
class RuledOut:
    """Changes this large or larger are ruled out. None where the samples cannot show one."""

    accuracy_points: float | None
    length_percent: float | None
    fingerprint_percent: float | None
    answers_points: float | None


@dataclass(frozen=True)
class Check:
    """`verdict` is `usual`, `unusual`, or `inconclusive` while it is `waiting_for` more `calls`.

    It may instead be stopped by too few `replies`, a `cache` or another `harness`.
    """

    verdict: str
    calls: int
    baseline_runs: int
    signals: list[str]
    accuracy_change: Interval | None
    token_ratio: Interval | None
    ruled_out: RuledOut
    waiting_for: str | None


@dataclass(frozen=True)
class Usual:
    """An arm's latest ordinary `samples`, and what all its ordinary runs say of how days vary."""

    arm: str
    samples: pl.DataFrame
    baseline: Baseline

    @classmethod
    def of(
        cls,
        samples: pl.DataFrame,
        arm: str | None = None,
        earlier_alarm: Sequence[RunLabel] | None = None,
    ) -> "Usual":
        samples = tidy(samples, form=LEAN)
        arm = choose_arm(samples, arm, None)
        series = with_cached(series_of(samples, arm))
        findings = find(series, earlier_alarm)
        fresh = series.frame.filter("scored", ~pl.col("cached").any().over("day"))["day"]
        days = np.intersect1d(findings.ordinary_days(), fresh.to_numpy())
        if not len(days):
            raise NerfwatchError(f'"{arm}" has no replies to check against. Next: nerfwatch run')
        day = pl.col("run").cast(pl.Int64) - series.grid.origin
        own = samples.filter(arm=arm).with_columns(run=day)
        run, harness = pl.col("run"), pl.col("harness")
        kept = run.is_in(days.tolist())
        used = own.select("run", "harness").filter(kept).sort("run")["harness"].drop_nulls()
        if len(used):
            kept &= harness.fill_null(used[-1]) == used[-1]
        latest = own.filter(kept & (run >= run.filter(kept).unique().top_k(DEPTH).min()))
        baseline = findings.whole.history.looks[-1].scan.baseline
        return cls(arm, latest, baseline.before(series.run_of(int(days[-1])) + 1))

    @property
    def items(self) -> list[str]:
        """The questions that have replies to compare with."""
        scored = series_of(self.samples, self.arm).frame.filter("scored")
        return sorted(scored["item"].unique())

    def check(self, samples: pl.DataFrame) -> Check:
        """The verdict on all the fresh `samples` so far. It is safe to ask after every one."""
        today = self.samples["run"].to_numpy().max() + 1
        new = tidy(samples, form=LEAN).with_columns(
            arm=pl.lit(self.arm, pl.Categorical), run=pl.lit(today, pl.Int64)
        )
        series = with_cached(series_of(pl.concat([self.samples, new]), self.arm))
        earlier = list(range(self.samples["run"].n_unique()))
        if new.is_empty():
            return Check("inconclusive", 0, len(earlier), [], None, None, _ruled_out({}), "calls")
        fresh = series.frame.filter(day=series.days[-1])
        pairs, unread = _pairs(series, earlier)
        readings = readings_of(pairs)
        signals, bounds = self.baseline.odd_signals(pairs, UNUSUAL_WEALTH), _bounds(readings)
        settled = all(bound < signal_of(name).large for name, bound in bounds.items())
        enough = len(fresh) >= FEWEST_CALLS
        if series.frame["harness"].drop_nulls().n_unique() > 1:
            verdict, waiting_for, signals = "inconclusive", "harness", []
        elif signals:
            verdict, waiting_for = "unusual", None
        elif (lost := unusable(fresh)) and (enough or lost == "cache"):
            verdict, waiting_for = "inconclusive", lost
        elif enough and settled and readings and not unread and not self._leaning(readings):
            verdict, waiting_for = "usual", None
        else:
            verdict, waiting_for = "inconclusive", "calls"
        sizes = sizes_of(series, earlier, len(earlier))
        return Check(
            verdict, len(fresh), len(earlier), signals, *sizes, _ruled_out(bounds), waiting_for
        )

    def _leaning(self, readings: Readings) -> bool:
        """Whether some signal is on its way to standing out."""
        return any(
            abs(each.score) > 2 and self.baseline.beyond_days(name, each)
            for name, each in readings.items()
        )


def _pairs(series: Series, earlier: list[int]) -> tuple[Pairs, bool]:
    """The last run against the `earlier` ones, and whether some signal cannot be read yet."""
    baseline, last = Baseline(sources(series.measures), earlier), len(earlier)
    pairs, unread = {}, False
    for name, source in baseline.sources.items():
        old, new = baseline.samples(source.measure), source.measure.layers[last]
        if not source.signal.is_level and _repeats(old) < 2:
            # A baseline with no repeats cannot show how a question varies, but the check's can.
            old, new = new, old
            if _repeats(old) < 2:
                unread |= bool(_repeats(new))
                continue
        if pair := source.pair(old, new):
            pairs[name] = pair
        else:
            unread |= bool(_repeats(old))
    return pairs, unread


def _repeats(table: Floats) -> int:
    return int(np.sum(~np.isnan(table), axis=0).max(initial=0))


def _bounds(readings: Readings) -> dict[str, float]:
    """The most that each signal may have moved. Samples that all agree still leave a margin."""
    bounds = {}
    for name, each in readings.items():
        size = abs(each.size) if signal_of(name).is_level else max(each.size, 0)
        unvaried = 4 * signal_of(name).large / each.questions
        bounds[name] = size + RULED_OUT_SDS * math.hypot(each.error, unvaried)
    return bounds


def _ruled_out(bounds: dict[str, float]) -> RuledOut:
    def percent(signal: str, convert: Callable[[float], float] = float) -> float | None:
        own = [bound for name, bound in bounds.items() if name.partition(":")[0] == signal]
        return round(100 * convert(max(own)), 1) if own else None

    return RuledOut(
        accuracy_points=percent("accuracy"),
        length_percent=percent("length", lambda log: -math.expm1(-log)),
        fingerprint_percent=percent("length-fingerprint", lambda square: math.expm1(square**0.5)),
        answers_points=percent("answers"),
    )
