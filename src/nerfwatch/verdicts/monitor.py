"""The watch verdict: tidy samples in, a status out."""

from collections.abc import Mapping
from dataclasses import dataclass

import polars as pl

from nerfwatch.ledger.tidy import tidy
from nerfwatch.verdicts.monitor_series import Run, choose_arm, series_of
from nerfwatch.verdicts.monitor_windows import Window, window_rule, windows_of


@dataclass(frozen=True)
class Status:
    """What the samples say of one arm. `dataclasses.asdict` makes it ready for JSON."""

    verdict: str
    alarm_run: Run | None
    arm: str
    first_run: Run
    last_run: Run
    runs: int
    questions: int
    samples: int
    rejected: int
    errors: int
    windows: list[Window]


def monitor(
    samples: pl.DataFrame,
    arm: str | None = None,
    control: str | None = None,
    *,
    weights: Mapping[str, float] | None = None,
) -> Status:
    """Has `arm` changed since its first runs?

    `arm` may be left out when it is the only one besides `control`. `weights` are the
    questions' weights in the averages shown; a question that is not named has weight 1.
    """
    samples = tidy(samples)
    arm = choose_arm(samples, arm, control)
    series = series_of(samples, arm, weights)
    windows = windows_of(series)
    beside = windows_of(series_of(samples, control, grid=series.grid)) if control else []
    rule = window_rule(series, windows, beside)
    return Status(
        verdict=rule.verdict,
        alarm_run=rule.alarm_run,
        arm=arm,
        first_run=series.grid.run(0),
        last_run=series.grid.run(series.ints("day")[-1]),
        runs=series.frame["day"].n_unique(),
        questions=len(series.items),
        samples=series.frame.height,
        rejected=int(series.ints("rejected").sum()),
        errors=int(series.ints("error").sum()),
        windows=windows,
    )
