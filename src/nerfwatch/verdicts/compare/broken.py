"""Which questions broke, and which are only flaky. It has no part in the verdict."""

import numpy as np
import polars as pl

from nerfwatch.stats.arrays import Flags, Ints
from nerfwatch.stats.rates import Tally
from nerfwatch.verdicts.compare.analysis import Analysis
from nerfwatch.verdicts.compare.decision import Finding
from nerfwatch.verdicts.compare.grid import Grid, View, row_means
from nerfwatch.verdicts.compare.rows import DIAGNOSIS, states, under, with_copies

# A question that passes half of the time in both arms looks broken on these once in 128 times.
_SAMPLES_WANTED = (3, 4)
_FEWEST_SAMPLES, _BROKEN_DROP = 3, 0.75
# On this many, it is as rare for such a question to look lost at all.
_MANY_SAMPLES = 10
_FEWEST_ASKED, _MOST_ASKED, _CALLS_A_QUESTION = 5, 20, 4


def to_diagnose(found: Finding) -> tuple[Ints, Ints]:
    """How many more times to ask each question of each arm. Fallen families come first."""
    grid = found.grid
    lacking = [
        np.maximum(wanted - side.first.counts - side.later.counts, 0)
        for wanted, side in zip(_SAMPLES_WANTED, grid.sides, strict=True)
    ]
    rows = np.flatnonzero(_looks_lost(grid) & (lacking[0] + lacking[1] > 0))
    if families := found.parts.get("families"):
        rows = rows[np.argsort(~families.fell[families.member[rows]], kind="stable")]
    most = np.clip(grid.candidate.calls // _CALLS_A_QUESTION, _FEWEST_ASKED, _MOST_ASKED)
    chosen = np.isin(np.arange(len(grid.unit)), rows[:most])
    return lacking[0] * chosen, lacking[1] * chosen


def broken_and_flaky(analysis: Analysis, whole_run: pl.DataFrame | None) -> tuple[Flags, Flags]:
    """Among the questions that looked lost and have enough samples to tell.

    A live run's samples, the `whole_run`, may have more of those questions than were analysed.
    """
    grid, means, counts = analysis.finding.grid, [], []
    for arm, side in zip((analysis.baseline, analysis.candidate), grid.sides, strict=True):
        scores, more = side.seen(View.COUNTED), _asked_again(analysis, whole_run, arm)
        counts.append(np.count_nonzero(~np.isnan(scores), axis=1) + more.samples)
        means.append((np.nansum(scores, axis=1) + more.total) / np.maximum(counts[-1], 1))
    samples = np.minimum(*counts)
    told = _looks_lost(grid) & (samples >= _FEWEST_SAMPLES)
    broke = (means[0] - means[1] >= _BROKEN_DROP) | (samples >= _MANY_SAMPLES)
    return told & broke, told & ~broke


def _asked_again(analysis: Analysis, whole_run: pl.DataFrame | None, arm: str) -> Tally:
    items = analysis.pair.items
    again = Tally(np.zeros(len(items)), np.zeros(len(items)))
    if whole_run is None or DIAGNOSIS not in whole_run["run"]:
        return again
    rows = with_copies(whole_run.filter(under(analysis.metric.name)).sort("run"))
    rows = rows.filter(run=DIAGNOSIS, arm=arm, is_copy=False)
    score = pl.when(states(rows).is_in(View.COUNTED.value)).then(0).otherwise("score")
    for item, value in rows.select("item", score=score).drop_nulls().iter_rows():
        again.total[items.index_of(item)] += value
        again.samples[items.index_of(item)] += 1
    return again


def _looks_lost(grid: Grid) -> Flags:
    baseline, candidate = (row_means(side.seen(View.COUNTED)) for side in grid.sides)
    return baseline - candidate > 0.5
