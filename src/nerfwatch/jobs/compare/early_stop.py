"""Showing a live first pass to the sequential rule as its samples arrive."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import chain

import numpy as np

from nerfwatch.questions import Question
from nerfwatch.records import IN_COMPARE, Sample
from nerfwatch.sampling import Call
from nerfwatch.stats.arrays import Floats
from nerfwatch.verdicts.compare import (
    Cells,
    Grid,
    Side,
    State,
    Terms,
    first_stop,
    row_means,
    state_of,
)

# Each look reads every sample so far, so looks thin out as the run grows. None is lost by that.
_GROWTH = 1.02


class _Arm:
    """One arm's first pass so far, with a row for each question in planned order."""

    def __init__(self, questions: int, width: int) -> None:
        shape = (questions, width)
        self.state, self.cost = np.zeros(shape, np.int64), np.full(shape, np.nan)
        self.scores: dict[str | None, Floats] = defaultdict(lambda: np.full(shape, np.nan))

    def keep(self, row: int, column: int, sample: Sample) -> None:
        self.state[row, column] = state_of(sample.outcome, sample.failure)
        scores = sample.marks(IN_COMPARE)
        for metric, value in scores.items():
            self.scores[metric][row, column] = value
        cost = sample.cost if sample.uncached_cost is None else sample.uncached_cost
        if scores and cost is not None:
            self.cost[row, column] = cost

    def side(self, metric: str | None, rows: int) -> Side:
        score = np.fmax(self.scores[metric][:rows], self.scores[None][:rows])
        state = self.state[:rows]
        has_no_key = np.isnan(score) & (state <= State.RETRIED)
        first = Cells(score, np.where(has_no_key, State.ABSENT, state))
        return Side(first, Cells(score[:, :0], state[:, :0]), row_means(self.cost[:rows]))


class EarlyStop:
    """Holds samples back until every earlier question is complete, since short wrong answers
    arrive first and would bias a stop. It only saves calls: the verdict is read from the ledger.

    The `stored` samples stand in for the baseline or, if it is asked `afresh`, are held against it.
    """

    def __init__(
        self,
        terms: Terms,
        arms: Sequence[str],
        units: Sequence[Sequence[Question]],
        repeats: int,
        stored: Iterable[Sample] = (),
        afresh: bool = True,
    ) -> None:
        self._terms, self._repeats = terms, repeats
        self._baseline, *candidates = arms
        self._rows = {question.id: row for row, question in enumerate(chain(*units))}
        sizes = [len(unit) for unit in units]
        self._unit, self._ends = np.repeat(np.arange(len(units)), sizes), np.cumsum(sizes)
        self._arms = {name: _Arm(len(self._rows), repeats) for name in candidates}
        self._arms[self._baseline] = _Arm(len(self._rows), 2 * repeats)
        kept = _Arm(len(self._rows), 2 * repeats)
        for sample in stored:
            self._keep(kept, sample)
        reference = self._arms[self._baseline] if afresh else kept
        self._pairs = {name: (reference, self._arms[name]) for name in candidates}
        if afresh and kept.state.any():
            self._pairs[self._baseline] = (kept, reference)
        self._whole, self._due = dict.fromkeys(self._pairs, 0), dict.fromkeys(self._pairs, 1.0)
        self._open, self._stopped = set(candidates), set[str]()

    def wanted(self, call: Call) -> bool:
        """A candidate that is decided needs no more calls while the others go on."""
        return call.arm == self._baseline or call.arm in self._open

    def decided(self, call: Call, sample: Sample) -> bool:
        if not self._terms.sequential:
            return False
        self._keep(self._arms[call.arm], sample)
        self._stopped |= {name for name in self._pairs.keys() - self._stopped if self._stops(name)}
        self._open -= self._stopped
        return not self._open or self._baseline in self._stopped

    def _keep(self, arm: _Arm, sample: Sample) -> None:
        column = (sample.round - 1) * self._repeats + sample.repeat - 1
        arm.keep(self._rows[sample.item], column, sample)

    def _stops(self, name: str) -> bool:
        pair = self._pairs[name]
        while (units := self._whole[name]) < len(self._ends):
            rows = slice(self._ends[units - 1] if units else 0, self._ends[units])
            if not all(arm.state[rows].all() for arm in pair):
                break
            self._whole[name] += 1
        if units < self._due[name]:
            return False
        self._due[name] = _GROWTH * units
        against_stored = name == self._baseline
        terms = replace(self._terms, pass_early=False) if against_stored else self._terms
        stop = first_stop(self._grids(pair, int(self._ends[units - 1])), terms)
        return stop is not None and (stop.why == "regression" or not against_stored)

    def _grids(self, pair: tuple[_Arm, _Arm], rows: int) -> list[Grid]:
        named = self._terms.metrics or [metric for arm in pair for metric in arm.scores if metric]
        unit, family, no_repeat = self._unit[:rows], np.zeros(rows, int), np.zeros((rows, 0), bool)
        return [
            Grid(pair[0].side(metric, rows), pair[1].side(metric, rows), unit, family, no_repeat)
            for metric in set(named) or [None]
        ]
