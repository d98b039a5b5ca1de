"""One arm's tidy samples as arrays, on a grid of days."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date, timedelta
from functools import cached_property

import numpy as np
import polars as pl

from nerfwatch.errors import NerfwatchError
from nerfwatch.interchange import LEAN, check_picked, one_row_a_sample, tidy
from nerfwatch.records import IN_WATCH, Counts, Failure, Outcome, counted_as
from nerfwatch.stats.arrays import Floats, Ints, divide
from nerfwatch.stats.detector.tables import Measure, Measures
from nerfwatch.stats.identity import sketch_vectors
from nerfwatch.stats.window import WINDOW_DAYS
from nerfwatch.text import listed

RunLabel = str | int  # An ISO date, or a number that counts days.
_KEPT = ("item", "family", "cost", "latency", "outcome", "served_model", "harness", "context")
_ORDER = ("passed", "length", "answer_code", "hour")
METRIC = "metric:"
PROBES = "probe"
ARMS_LISTED = 30
MOST_DAYS = 36_500
MOST_CELLS = 10_000_000
# In a shorter run, the hour of a reply says more about how long it took than about the day.
SHORTEST_SPREAD = timedelta(hours=2)
# A judge that fails is no sign of what the model wrote.
_TELLING = [f.value for f in Failure if f.may_depend_on_reply and f != Failure.NO_JUDGEMENT]
_EPOCH = date(1970, 1, 1)


@dataclass(frozen=True)
class Grid:
    """Days counted from the watched arm's first run, which is day 0."""

    origin: int
    dated: bool

    def run(self, day: int) -> RunLabel:
        number = self.origin + int(day)
        return (_EPOCH + timedelta(number)).isoformat() if self.dated else number


@dataclass(frozen=True)
class Series:
    """Samples in order of day. `frame` is tidy, plus the columns that `series_of` derives."""

    grid: Grid
    frame: pl.DataFrame
    items: list[str]
    weight: Floats

    def ints(self, column: str) -> Ints:
        return self.frame[column].cast(pl.Int64).to_numpy()

    def where(self, condition: pl.Expr) -> "Series":
        return replace(self, frame=self.frame.filter(condition))

    @cached_property
    def days(self) -> Ints:
        """The day of each run."""
        return self.frame["day"].unique().sort().cast(pl.Int64).to_numpy()

    @cached_property
    def _cells(self) -> tuple[Ints, Ints]:
        """Each sample's run and question."""
        return np.searchsorted(self.days, self.ints("day")), self.ints("question")

    @cached_property
    def measures(self) -> Measures:
        metrics = sorted(name for name in self.frame.columns if name.startswith(METRIC))
        sketches = self.frame["sketch"].drop_nulls().to_list()
        numbered = pl.when(pl.col("sketch").is_not_null()).then(pl.col("sketch").cum_count() - 1)
        vectors = sketch_vectors(sketches).astype(np.float32) if sketches else None
        return Measures(
            passed=self.measure(pl.col("passed")),
            log_length=self.measure(pl.col("log_length")),
            answer=self.measure(pl.col("answer_code")),
            wording=replace(self.measure(numbered), vectors=vectors),
            rejected=self.measure(pl.col("rejection")),
            failed=self.measure(pl.col("failed")),
            hour=self.measure(pl.col("hour")),
            metrics={
                name.removeprefix(METRIC): self.measure(pl.nth(self.frame.columns.index(name)))
                for name in metrics
            },
        )

    def measure(self, value: pl.Expr) -> Measure:
        """Of the samples that did not come from a cache."""
        if self.frame["cached"].any():
            value = pl.when(~pl.col("cached")).then(value)
        known = self.frame.select(value.cast(pl.Float64)).to_series()
        values = known.to_numpy() if known.count() else np.broadcast_to(np.nan, len(known))
        return Measure(*self._cells, values, (len(self.days), len(self.items)))

    def usual_answers(self, days: Sequence[int]) -> Measure:
        """Whether each sample gave the answer that its question had most often on `days`."""
        code = pl.col("answer_code")
        counted = code.filter(pl.col("day").is_in(days)).drop_nulls()
        return self.measure(code == counted.mode().min().over("question"))

    def days_of(self, condition: pl.Expr) -> list[int]:
        """The days on which some sample meets `condition`."""
        return self.frame.select(pl.col("day").filter(condition).unique().sort())["day"].to_list()

    def run_of(self, day: int) -> int:
        """The number of the first run on or after `day`."""
        return int(np.searchsorted(self.days, day))

    def days_with_new(self, column: str) -> list[int]:
        """The days on which `column` holds a value that it did not hold on the run before."""
        seen = self.frame.select(pl.struct("day", column).rle().struct["value"].struct.unnest())
        seen = seen.drop_nulls().unique()
        seen = seen.with_columns(run=pl.col("day").rank("dense").cast(pl.Int64))
        new = seen.join(seen.with_columns(pl.col("run") + 1), on=["run", column], how="anti")
        return new.filter(pl.col("run") > 1)["day"].unique().sort().to_list()


def choose_arm(samples: pl.DataFrame, arm: str | None, control: str | None) -> str:
    """The arm to watch, once both names are known to be in the samples."""
    arms: list[str] = samples["arm"].unique().sort().to_list()
    if not arms:
        raise NerfwatchError("There are no samples to analyse. Run the panel first.")
    check_picked(arms, *filter(None, (arm, control)))
    candidates = [name for name in arms if name != control and arm in (None, name)]
    if not candidates:
        raise NerfwatchError(f'"{control}" cannot be its own control. Name another model.')
    if len(candidates) > 1:
        choices = listed([f'"{name}"' for name in arms], ARMS_LISTED)
        raise NerfwatchError(
            f"The samples are of several models. Name the one to watch: {choices}."
        )
    return candidates[0]


def series_of(
    samples: pl.DataFrame,
    arm: str,
    weights: Mapping[str, float] | None = None,
    grid: Grid | None = None,
) -> Series:
    """The tidy samples of `arm`, on `grid` or else on a grid from its own first run."""
    frame = tidy(samples.filter(pl.col("arm") == arm), form=LEAN)
    runs = frame["run"].cast(pl.Int64).unique().to_numpy()
    grid = grid or Grid(int(runs.min()), frame.schema["run"] == pl.Date)
    if int(runs.max()) - grid.origin > MOST_DAYS:
        raise NerfwatchError(
            f'The runs of "{arm}" span over {MOST_DAYS:,} days. '
            "Give each run as a date, or as a number that counts days."
        )
    if grid.dated and runs.max() > (date.max - _EPOCH).days - WINDOW_DAYS:
        raise NerfwatchError(f'"{arm}" has a run at the end of the year 9999. Give its real date.')
    day = pl.col("run").cast(pl.Int64) - grid.origin
    frame = frame.filter(day >= 0).with_columns(day=day.cast(pl.Int32))
    items = _in_order(frame["item"]).to_list()
    if len(items) * frame["day"].n_unique() > MOST_CELLS:
        raise NerfwatchError(
            f'"{arm}" has over {MOST_CELLS:,} pairs of question and run. Analyse fewer runs.'
        )
    return Series(grid, _sorted(_scored(frame)), items, _weights(items, weights))


def _in_order(texts: pl.Series) -> pl.Series:
    return texts.unique().drop_nulls().cast(pl.String).sort()


def _numbered(texts: pl.Series) -> pl.Series:
    """Each text's place among them all in alphabetical order, from 0."""
    return texts.cast(pl.Enum(_in_order(texts))).to_physical().cast(pl.Int32)


def _sorted(frame: pl.DataFrame) -> pl.DataFrame:
    """In an order that does not depend on that of the rows."""
    cell = pl.col("day").cast(pl.Int64) * MOST_CELLS + pl.col("question")
    order = frame.select(pl.arg_sort_by(cell, *_ORDER)).to_series()
    # A column at a time, so that the frame is never held twice.
    for name in frame.columns:
        if frame.get_column(name).count():
            frame = frame.with_columns(frame.get_column(name).gather(order))
    return frame


def _scored(frame: pl.DataFrame) -> pl.DataFrame:
    """One row a sample, with what counts of it. A rejected or failed call is no wrong answer."""
    frame, metrics = _by_metric(frame)
    outcome, served, scored = pl.col("outcome"), pl.col("served_model"), pl.col("scored")
    rejected = outcome.is_in(counted_as(IN_WATCH, Counts.REJECTION))
    error = outcome.is_in(counted_as(IN_WATCH, Counts.NOTHING))
    frame = frame.with_columns(scored=~rejected & ~error)
    # Ledgers may hold samples that were rejected only for a served id that is scored elsewhere.
    first_day = pl.col("day") == pl.col("day").min()
    for_its_id = (
        (outcome == Outcome.REJECTED.value)
        & served.is_in(served.filter(scored).unique().implode())
        & ~served.is_in(served.filter(scored & first_day).unique().implode())
    ).fill_null(False)
    probe = pl.col("family").eq_missing(PROBES)
    keyed = scored & ~probe & ((outcome == Outcome.OK.value) & pl.col("score").is_not_null()).any()
    # A length of 0 is a failed generation or an unknown count, not a short reply.
    measured = scored & (pl.col("output_tokens") > 0) & (~probe | probe.all())
    failed = pl.col("failure").is_in(_TELLING).fill_null(False)
    sketched = scored & pl.col("wording").str.contains("^[0-9a-f]{66}$")
    reply_id = pl.col("reply_id")
    return frame.select(
        *_KEPT,
        *(pl.when(keyed).then(pl.nth(frame.columns.index(name))) for name in metrics),
        "day",
        "scored",
        question=_numbered(frame["item"]),
        reply_id=pl.when(reply_id.is_not_null()).then(reply_id.hash()),
        other_model=~served.is_in(own_models(frame)),
        rejected=rejected,
        error=error,
        unexplained=error & pl.col("failure").is_null(),
        cached=False,
        rejection=pl.when(~error & ~for_its_id).then(rejected),
        failed=pl.when(~error | failed).then(failed),
        passed=pl.when(keyed).then("score"),
        length=pl.when(measured).then("output_tokens"),
        answer_code=pl.when(scored).then(_numbered(frame["answer"]) + 1),
        sketch=pl.when(sketched).then("wording"),
        hour=_hour(),
    ).with_columns(log_length=pl.col("length").log())


def _by_metric(frame: pl.DataFrame) -> tuple[pl.DataFrame, list[str]]:
    """One row a sample, with a column for each metric if there are several."""
    metric, score = pl.col("metric"), pl.col("score")
    names = frame["metric"].drop_nulls().unique().to_list()
    if len(names) < 2:
        return one_row_a_sample(frame), []
    frame = frame.with_columns(repeat=pl.int_range(pl.len()).over("item", "run", "metric"))
    sample = ("item", "run", metric.is_null(), "repeat")
    own = {
        METRIC + name: pl.when(metric.is_null() | (metric == name)).then(score).max().over(*sample)
        for name in names
    }
    return one_row_a_sample(frame.with_columns(**own)), list(own)


def _hour() -> pl.Expr:
    """Each sample's hour in UTC, on the runs that were spread over the day."""
    time = pl.col("time")
    spread = (time.max() - time.min()).over("day") >= SHORTEST_SPREAD
    return pl.when(spread).then(time.dt.hour())


def own_models(frame: pl.DataFrame) -> list[str]:
    """The served ids of the first run that recorded any."""
    served, day = pl.col("served_model"), pl.col("day")
    known = served.is_not_null() & (pl.col("outcome") != Outcome.ERROR.value)
    first = frame.select(served.filter(known & (day == day.filter(known).min())))
    return _in_order(first.to_series()).to_list()


def _weights(items: list[str], weights: Mapping[str, float] | None) -> Floats:
    weight = np.array([(weights or {}).get(item, 1.0) for item in items], dtype=float)
    if not np.all(np.isfinite(weight) & (weight >= 0)):
        raise NerfwatchError("A question's weight is negative or not a number. Give 0 or more.")
    return divide(weight, weight.max(initial=0))
