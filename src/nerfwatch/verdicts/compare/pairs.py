"""Two arms' tidy samples, lined up question by question."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from nerfwatch.errors import NerfwatchError
from nerfwatch.records import ONLY_METRIC, Outcome
from nerfwatch.stats.arrays import Floats, Ints, group_means
from nerfwatch.verdicts.compare.grid import Cells, Grid, Side, State, View, row_means
from nerfwatch.verdicts.compare.rows import (
    CANDIDATE,
    CHECK,
    COUNTS,
    HAS_NO_KEY,
    RECHECK,
    RUN,
    lean_rows,
    questions_of,
    two_arms,
    under,
    unknown_metric,
    with_copies,
    with_roles,
)
from nerfwatch.verdicts.compare.terms import Terms

_INSTANT = 0.01  # Seconds. Less than this is mostly our own overhead.


@dataclass(frozen=True)
class Metric:
    name: str
    rows: pl.DataFrame
    """One for each sample."""
    grid: Grid


@dataclass(frozen=True)
class Paired:
    rows: pl.DataFrame
    items: pl.Series
    """In planned order, as the rows of every grid are."""
    families: list[str]
    metrics: list[Metric]


def paired(
    samples: pl.DataFrame, baseline: str, candidate: str, terms: Terms, live: bool
) -> Paired:
    """`live` samples are all of one run's, with those that check a stored baseline."""
    samples = two_arms(samples, baseline, candidate)
    names = _metric_names(samples, terms.metrics)
    in_order = live or not samples["position"].has_nulls()
    rows, ids = lean_rows(samples)
    questions = questions_of(rows, ids, may_stop=bool(terms.planned or terms.capped))
    rows = rows.with_columns(row=questions["item"].arg_sort().gather(rows["item"]))
    rows = with_roles(rows.drop("family", "cluster", "position"), live, in_order)
    unit = questions["unit"].to_numpy().astype(np.int64)
    family = questions["family"].rank("dense").fill_null(0).to_numpy().astype(np.int64) - 1
    metrics = []
    for name in names:
        own = with_copies(rows.filter(under(name)))
        metrics.append(Metric(name, own, _grid(own, unit, family, live, in_order)))
    families = questions["family"].drop_nulls().unique().sort().to_list()
    return Paired(rows, questions["id"], families, metrics)


def _metric_names(samples: pl.DataFrame, wanted: Sequence[str]) -> list[str]:
    has_reply = Outcome.OK in samples["outcome"]
    if has_reply and not samples["score"].count():
        raise NerfwatchError(
            "These samples have no scores. Give a correct or score column, or compare how the "
            "models answer with: nerfwatch verify"
        )
    names = samples["metric"].drop_nulls().unique().sort().to_list()
    # Calls that all failed name no metric, and are inconclusive under any.
    if not names:
        names = list(wanted) if wanted and not has_reply else [ONLY_METRIC]
    for name in wanted:
        if name not in names:
            raise unknown_metric(name, names)
    return [name for name in names if name in wanted or not wanted]


class _Stage:
    """One arm's samples in one role, as tables with a row for each question.

    Samples come sorted by result, which would pair the arms' worst repeats with each other, so each
    run's repeats are shuffled. A run's shuffle stays the same when later runs are added.
    """

    def __init__(self, rows: pl.DataFrame, role: str, is_candidate: bool, questions: int) -> None:
        own = rows.select("row", "run", "role", "is_candidate").with_row_index()
        own = own.filter(role=role, is_candidate=is_candidate)
        self._rows, self._questions = rows, questions
        self._order = own.select(pl.col("index").sort_by("row", "run", _lots(own))).to_series()
        self._row = self.column("row").astype(np.int64)
        self._place = np.arange(len(own)) - np.searchsorted(self._row, self._row)

    def column(self, name: str) -> NDArray[Any]:
        return self._rows[name].gather(self._order).to_numpy()

    def table(self, values: NDArray[Any], empty: float) -> NDArray[Any]:
        table = np.full((self._questions, self._place.max(initial=-1) + 1), empty, values.dtype)
        table[self._row, self._place] = values
        return table

    def cells(self) -> Cells:
        score, state = self.column("score"), self.column("state")
        return Cells(self.table(score, np.nan), self.table(state, State.ABSENT))

    def means(self, values: Floats) -> Floats:
        """Each question's mean over the samples that have a score."""
        scored = np.where(np.isnan(self.column("score")), np.nan, values)
        return group_means(self._row, scored, self._questions)


def _grid(own: pl.DataFrame, unit: Ints, family: Ints, live: bool, in_order: bool) -> Grid:
    questions = len(unit)
    rows = own.filter(~pl.col("is_copy"), ~HAS_NO_KEY)

    def side(first: _Stage, is_candidate: bool) -> Side:
        later = _Stage(rows, "later", is_candidate, questions)
        log_latency = np.log(np.maximum(first.column("latency"), _INSTANT))
        cost = first.means(first.column("price"))
        return Side(first.cells(), later.cells(), cost, first.means(log_latency))

    baseline, candidate = (_Stage(rows, "first", flag, questions) for flag in (False, True))
    turn = baseline.column("turn")
    # The ledger numbers a stored baseline's two rounds −1 and 0.
    stored = in_order and own.filter(~CANDIDATE, COUNTS)["run"].to_physical().min() == -1
    before = _Stage(rows, "before", False, questions).cells()
    return Grid(
        side(baseline, is_candidate=False),
        side(candidate, is_candidate=True),
        unit,
        family,
        is_repeat=baseline.table(turn % 2 == 0, False),
        in_order=in_order,
        spare_runs=bool(turn.max(initial=0) > 2),
        stored=stored,
        check=_checks(rows, questions) if stored and live else None,
        before=row_means(before.seen(View.COUNTED)) if before.counts.any() else None,
    )


def _checks(rows: pl.DataFrame, questions: int) -> Floats:
    """A check that failed cannot vouch for the stored samples, so it counts as a rise."""
    score = pl.col("score").fill_null((pl.col("state") != State.LOST).cast(pl.Float64))
    means = []
    for run in (CHECK, RECHECK):
        row, scores = rows.filter(run=run).select(pl.col("row").cast(pl.Int64), score)
        means.append(group_means(row.to_numpy(), scores.to_numpy(), questions))
    return np.array(means)


def _lots(rows: pl.DataFrame) -> pl.Series:
    """A hash of each sample's place in its run, its run and its arm, that no release changes."""
    counted = rows.select(pl.int_range(pl.len()).over(RUN), RUN.to_physical(), CANDIDATE)
    lots = np.zeros(len(rows), np.uint64)
    for column in counted:
        lots = (lots + column.to_numpy().astype(np.uint64) + 1) * np.uint64(0x9E3779B97F4A7C15)
        lots = (lots ^ (lots >> 29)) * np.uint64(0xBF58476D1CE4E5B9)
        lots ^= lots >> 32
    return pl.Series(lots)
