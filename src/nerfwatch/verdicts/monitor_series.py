"""One arm's tidy samples as arrays, on a grid of days."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date, timedelta

import numpy as np
import polars as pl

from nerfwatch.errors import NerfwatchError
from nerfwatch.ledger.tidy import Outcome
from nerfwatch.stats.window import Floats, Ints

Run = str | int
MOST_DAYS = 36_500


@dataclass(frozen=True)
class Grid:
    """Days counted from the watched arm's first run, which is day 0."""

    origin: int
    dated: bool

    def run(self, day: int) -> Run:
        number = self.origin + int(day)
        return (date(1970, 1, 1) + timedelta(number)).isoformat() if self.dated else number


@dataclass(frozen=True)
class Series:
    """Samples in order of day. `frame` is tidy, plus the columns that `series_of` derives."""

    grid: Grid
    frame: pl.DataFrame
    items: list[str]
    weight: Floats

    def ints(self, column: str) -> Ints:
        return self.frame[column].cast(pl.Int64).to_numpy()

    def floats(self, column: str) -> Floats:
        """A column with NaN where it is null."""
        return self.frame[column].cast(pl.Float64).to_numpy()


def choose_arm(samples: pl.DataFrame, arm: str | None, control: str | None) -> str:
    """The arm to watch, once both names are known to be in the samples."""
    arms: list[str] = samples["arm"].drop_nulls().unique().sort().to_list()
    if not arms:
        raise NerfwatchError("There are no samples to analyse. Run the panel first.")
    listed = ", ".join(arms)
    for name in (arm, control):
        if name is not None and name not in arms:
            raise NerfwatchError(f'The samples have no arm "{name}". Choose from: {listed}.')
    candidates = [name for name in arms if name != control and arm in (None, name)]
    if not candidates:
        raise NerfwatchError(f'"{control}" cannot be its own control. Name another arm.')
    if len(candidates) > 1:
        raise NerfwatchError(f"The samples have several arms. Name the one to watch: {listed}.")
    return candidates[0]


def series_of(
    samples: pl.DataFrame,
    arm: str,
    weights: Mapping[str, float] | None = None,
    grid: Grid | None = None,
) -> Series:
    """The samples of `arm`, on `grid` or else on a grid from its own first run."""
    frame = samples.filter(pl.col("arm") == arm)
    for column in ("item", "run"):
        if frame[column].has_nulls():
            raise NerfwatchError(f'A sample of "{arm}" has no {column}. Fill it in or remove it.')
    runs = frame["run"].cast(pl.Int64).to_numpy()
    grid = grid or Grid(int(runs.min()), frame.schema["run"] == pl.Date)
    if int(runs.max()) - grid.origin > MOST_DAYS:
        raise NerfwatchError(
            f'The runs of "{arm}" span over {MOST_DAYS:,} days. '
            "Give each run as a date, or as a number that counts days."
        )
    outcome = pl.col("outcome")
    rejected = outcome.is_in([Outcome.REFUSED.value, Outcome.REJECTED.value])
    failed = outcome.is_in([Outcome.UNPARSABLE.value, Outcome.CUT_OFF.value, Outcome.OVER_LIMIT])
    passed = pl.when(failed).then(False).otherwise("correct")
    error = ~rejected & ((outcome == Outcome.ERROR.value) | passed.is_null())
    scored = ~rejected & ~error
    frame = (
        frame.with_columns(day=pl.col("run").cast(pl.Int64) - grid.origin)
        .filter(pl.col("day") >= 0)
        .with_columns(
            question=pl.col("item").rank("dense").cast(pl.Int64) - 1,
            rejected=rejected,
            error=error,
            passed=pl.when(scored).then(passed),
            # A length of 0 is a failed generation or an unknown count, not a short reply.
            length=pl.when(scored & (pl.col("output_tokens") > 0)).then("output_tokens"),
            answer=pl.when(scored).then("answer"),
        )
        .with_columns(log_length=pl.col("length").log())
        .sort("day", "question", "passed", "length")
    )
    items = frame["item"].unique().sort().to_list()
    return Series(grid, frame, items, _weights(items, weights))


def _weights(items: list[str], weights: Mapping[str, float] | None) -> Floats:
    weight = np.array([(weights or {}).get(item, 1.0) for item in items], dtype=float)
    if not np.all(np.isfinite(weight) & (weight >= 0)):
        raise NerfwatchError("A question's weight is negative or not a number. Put it right.")
    return weight
