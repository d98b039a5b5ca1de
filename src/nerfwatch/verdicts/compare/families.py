"""A part of the suite can collapse while the total stays level."""

from dataclasses import dataclass

import numpy as np

from nerfwatch.stats.arrays import Flags, Ints
from nerfwatch.stats.rates import Tally, log_evidence
from nerfwatch.verdicts.compare.grid import Grid, View, row_means

# A family looks collapsed if it lost this share of its questions and this many, or else if the
# evidence of a drop over the margin has reached this.
_COLLAPSED_SHARE, _COLLAPSED_QUESTIONS, _SOME_EVIDENCE = 0.5, 2, np.log(2)
_ROUNDING = 1e-9


@dataclass(frozen=True)
class Parts:
    """Some disjoint sets of questions, with an entry for each."""

    member: Ints
    """Each question's part, or −1."""
    questions: Ints
    baseline: Tally
    candidate: Tally
    fell: Flags
    """The drop is shown to be over the margin."""
    in_doubt: Flags
    """It is not, but the part looks collapsed."""

    def questions_in_doubt(self) -> Flags:
        return np.isin(self.member, np.flatnonzero(self.in_doubt))


def partitions(grid: Grid) -> dict[str, Ints]:
    """The parts to guard. Questions in no family are one, after the last named family.

    A cluster counts once in the total, whatever its size, so where sizes differ the whole suite is
    also guarded, question by question.
    """
    found = {}
    if grid.family.min() < grid.family.max():
        found["families"] = np.where(grid.family < 0, grid.family.max() + 1, grid.family)
    if grid.clustered and np.ptp(np.bincount(grid.unit)):
        found["whole"] = np.zeros_like(grid.unit)
    return found


def judge_parts(grid: Grid, member: Ints, margin: float, alpha: float, kind: str) -> Parts:
    """The `whole` suite is in doubt from the margin on. A rare `metric` may have one question."""
    whole, fewest = kind == "whole", 0 if kind == "metric" else _COLLAPSED_QUESTIONS
    member = np.where(grid.baseline.first.counts > 0, member, -1)
    parts = int(member.max(initial=-1)) + 1
    in_doubt = np.zeros(parts, bool)
    for view in reversed(grid.views):
        questions, before, after = _tallies(grid, view, member, parts)
        drop = before.mean - after.mean
        over = (questions > 0) & (drop > margin - _ROUNDING)
        evidence = log_evidence(before, after, margin) if over.any() else np.zeros(parts)
        lost = np.maximum(_COLLAPSED_SHARE * questions, fewest) - _ROUNDING
        in_doubt |= over & (whole | (drop * questions >= lost) | (evidence > _SOME_EVIDENCE))
    # The loop ends on the counted view, which alone can fail the gate.
    fell = over & (evidence > -np.log(alpha))
    return Parts(member, questions, before, after, fell, in_doubt & ~fell)


def _tallies(grid: Grid, view: View, member: Ints, parts: int) -> tuple[Ints, Tally, Tally]:
    """Each part's questions, and each arm's scores in as many rounds as all of them have had."""
    rows = (member >= 0) & ~np.isnan(np.add(*grid.first_means(view)))
    part = member[rows]
    questions = np.bincount(part, minlength=parts)

    def fewest(counts: Ints) -> Ints:
        least = np.full(parts, counts.max(initial=0))
        np.minimum.at(least, part, counts[rows])
        return least

    tallies = []
    for side in grid.sides:
        first, later = np.maximum(fewest(side.first.counts), 1), fewest(side.later.counts)
        columns = np.arange(side.later.score.shape[1])
        whole = np.where(columns < later[part, None], side.later.seen(view)[rows], np.nan)
        means = np.nan_to_num(row_means(np.hstack([side.first.seen(view)[rows], whole])))
        total = np.bincount(part, means, minlength=parts) * (first + later)
        tallies.append(Tally(total, np.maximum(questions, 1.0) * (first + later)))
    return questions, tallies[0], tallies[1]
