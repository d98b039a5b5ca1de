"""How much moved from a given day on: in the panel, in each family and in each question."""

from bisect import bisect_left
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
import polars as pl
from numpy.typing import NDArray

from nerfwatch.stats import contrast
from nerfwatch.stats.contrast import as_points, as_ratio
from nerfwatch.stats.detector.tables import Measure
from nerfwatch.stats.interval import Interval
from nerfwatch.verdicts.watch.series import Series
from nerfwatch.verdicts.watch.status import Family, MovedQuestion

FALSE_FINDING_RATE = 0.05
N = TypeVar("N", bound=np.generic)


@dataclass(frozen=True)
class Split:
    """Of the runs of `series` on `days`, those from `day` on against those before."""

    series: Series
    days: list[int]
    day: int

    @property
    def run(self) -> int:
        """The number of runs before `day`."""
        return bisect_left(self.days, self.day)

    def rows(self, table: NDArray[N]) -> NDArray[N]:
        return table[np.searchsorted(self.series.days, self.days)]

    def accuracy_change(self, metric: str | None = None) -> Interval | None:
        measures = self.series.measures
        passed = measures.passed if metric is None else measures.metrics[metric]
        count = self.rows(passed.count)
        fewer = min(count[: self.run].sum(), count[self.run :].sum())
        return as_points(contrast.never_exact(self._change(passed), fewer))

    def token_ratio(self) -> Interval | None:
        return as_ratio(self._change(self.series.measures.log_length))

    def rejection_change(self) -> Interval | None:
        return as_points(self._change(self.series.measures.rejected))

    def failure_change(self) -> Interval | None:
        return as_points(self._change(self.series.measures.failed))

    def _change(self, measure: Measure) -> Interval | None:
        found = contrast.panel_contrast(self.rows(measure.mean), self.run, self.series.weight)
        return found.interval if found else None

    def families(self) -> list[Family]:
        measures, weight = self.series.measures, self.series.weight
        members = (
            self.series.frame.select("day", "family", "question")
            .filter(pl.col("family").is_not_null(), pl.col("day").is_in(self.days))
            .group_by("family")
            .agg(pl.col("question").unique().sort())
            .sort("family")
            .rows()
        )
        accuracy, length = (
            [contrast.panel_contrast(table[:, own], self.run, weight[own]) for _, own in members]
            for table in map(self.rows, (measures.passed.mean, measures.log_length.mean))
        )
        count = self.rows(measures.passed.count)[self.run :]
        adjusted = iter(contrast.holm(np.array([each.p_value for each in accuracy if each])))
        found = []
        for (name, own), passed, tokens in zip(members, accuracy, length, strict=True):
            p_value = round(float(next(adjusted)), 6) if passed else None
            found.append(
                Family(
                    family=name,
                    questions=len(own),
                    accuracy_change=as_points(
                        contrast.never_exact(
                            passed.interval if passed else None,
                            count[:, own].sum(),
                        )
                    ),
                    token_ratio=as_ratio(tokens.interval if tokens else None),
                    p_value=p_value,
                    moved=p_value is not None and p_value < FALSE_FINDING_RATE,
                )
            )
        return found

    def moved_questions(self) -> list[MovedQuestion]:
        """Those that moved most plainly come first. About one finding in twenty is chance."""
        measures = self.series.measures
        usual_answers = self.series.usual_answers(self.days)
        moves = {
            "length": contrast.mean_moves(self.rows(measures.log_length.mean), self.run),
            "accuracy": contrast.share_moves(self.rows(measures.passed.mean), self.run),
            "answer": contrast.share_moves(self.rows(usual_answers.mean), self.run),
        }
        p_values = np.array([each.p_value for each in moves.values()])
        threshold = [contrast.discovery_threshold(row, FALSE_FINDING_RATE) for row in p_values]
        moved = p_values <= np.array(threshold)[:, None]
        return [
            MovedQuestion(
                item=self.series.items[question],
                signals=[name for name, yes in zip(moves, moved[:, question], strict=True) if yes],
                accuracy_change=as_points(moves["accuracy"].interval(question)),
                token_ratio=as_ratio(moves["length"].interval(question)),
            )
            for question in np.argsort(np.fmin.reduce(p_values), kind="stable").tolist()
            if moved[:, question].any()
        ]
