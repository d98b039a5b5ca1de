"""The simulated model in the tidy form, and what a panel could detect of it."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date

import numpy as np
import polars as pl

from nerfwatch.errors import NerfwatchError
from nerfwatch.interchange import tidy
from nerfwatch.stats import simulate
from nerfwatch.stats.design import MOST_SAMPLES
from nerfwatch.stats.detector.changes import first_alarm
from nerfwatch.stats.simulate import CHANGES, DEFAULT_QUESTIONS, Model, Samples
from nerfwatch.verdicts.watch.series import choose_arm, series_of

POWER_START = 11
POWER_DAYS = 40
_DAYS_TO_CONFIRM = 2


@dataclass(frozen=True)
class Catch:
    """Of simulated `series`, the share that raised the alarm once `change` had begun.

    `median_days` is over those that did, and counts the change's first day as 1.
    """

    change: str
    series: int
    caught: float
    median_days: float | None

    @classmethod
    def of(cls, change: str, alarm_days: list[int | None], start: int) -> "Catch":
        waits = [day - start + 1 for day in alarm_days if day is not None and day >= start]
        median = float(np.median(waits)) if waits else None
        return cls(change, len(alarm_days), len(waits) / len(alarm_days), median)


def tidy_samples(
    samples: Samples, arm: str = "simulated", first_run: date | None = None
) -> pl.DataFrame:
    """`samples` as a tidy frame. Runs count days from 1, or are dates from `first_run`."""
    run = pl.col("day") if first_run is None else first_run + pl.duration(days=pl.col("day") - 1)
    first = pl.lit(first_run or date(2026, 1, 1)).cast(pl.Datetime)
    midnight = first + pl.duration(days=pl.col("day") - 1)
    return tidy(
        pl.DataFrame(vars(samples), nan_to_null=True).select(
            "answer",
            item="q" + (pl.col("question") + 1).cast(pl.String).str.zfill(3),
            arm=pl.lit(arm),
            run=run,
            correct=pl.col("answer") == 0,
            output_tokens="tokens",
            time=(midnight + pl.duration(hours=pl.col("hour"))).dt.to_string("%FT%TZ"),
            simulated=True,
        )
    )


def model_of(
    samples: pl.DataFrame, arm: str | None = None, rates: Mapping[str, float] | None = None
) -> Model:
    """A simulated model like `arm`. Given `rates` (samples a day), only those questions."""
    samples = tidy(samples)
    frame = series_of(samples, choose_arm(samples, arm, None)).frame.drop_nulls("passed")
    if rates is not None:
        frame = frame.filter(pl.col("item").is_in([item for item in rates if rates[item] > 0]))
    if frame.is_empty():
        raise NerfwatchError("No question of the panel has a scored sample. Calibrate it first.")
    passed, length = pl.col("passed"), pl.col("log_length")
    own = frame.group_by("item").agg(
        passes=passed.sum(),
        scored=passed.count(),
        level=length.mean(),
        variance=length.var(),
        lengths=length.count(),
    )
    items, *columns = own.sort("item")
    rate = np.array([1.0 if rates is None else rates[item] for item in items])
    return simulate.fitted_model(rate, *(each.cast(pl.Float64).to_numpy() for each in columns))


def watch_power(
    panel: int | Model = DEFAULT_QUESTIONS, *, series: int = 20, seed: int = 0
) -> list[Catch]:
    """How often and how soon each named change, from day 11, is caught by day 40. Simulated.

    `panel` is a number of typical questions, or a user's own panel from `model_of`.
    """
    daily = panel if isinstance(panel, int) else panel.rate.sum()
    if not 0 < daily <= MOST_SAMPLES:
        raise NerfwatchError(f"A watch needs from 1 to {MOST_SAMPLES:,} samples a day.")
    # A large panel takes longer to simulate, and its results vary less.
    series = min(series, max(3, int(series * 100 / daily)))
    found = []
    for name, change in CHANGES.items():
        # An alarm long after a change has ended would not be that change's.
        end = POWER_START + change.days + _DAYS_TO_CONFIRM if change.days else POWER_DAYS
        alarms: list[int | None] = []
        for rng in np.random.default_rng(seed).spawn(series):
            model = simulate.default_model(panel, rng) if isinstance(panel, int) else panel
            samples = simulate.simulate(model, POWER_DAYS, rng, change, POWER_START)
            # A later day never moves an alarm, so first try as many as the series so far needed.
            enough = max((day or end for day in alarms), default=POWER_START + 1)
            day = _alarm_day(samples, enough)
            if day is None and enough < end:
                day = _alarm_day(samples, end)
            alarms.append(day)
        found.append(Catch.of(name, alarms, POWER_START))
    return found


def _alarm_day(samples: Samples, last: int) -> int | None:
    early = Samples(*(column[samples.day <= last] for column in vars(samples).values()))
    alarm = first_alarm(early.measures()) if len(early.day) else None
    return None if alarm is None else int(np.unique(early.day)[alarm.run])
