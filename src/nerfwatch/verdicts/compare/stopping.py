"""Where a first pass may end early. A live run and a later reading of it both ask here."""

from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np

from nerfwatch.stats.arrays import Flags, Floats
from nerfwatch.stats.betting import running_wealth
from nerfwatch.stats.interval import Interval
from nerfwatch.stats.paired import cost_ratio, geometric_ratio
from nerfwatch.stats.window import MOST_FAILED
from nerfwatch.verdicts.compare.grid import Grid, State, View, known
from nerfwatch.verdicts.compare.result import Stop
from nerfwatch.verdicts.compare.terms import FEWEST_UNITS, Terms

_Z = 1.645  # For "nothing passes", which can only cost a verdict, never give a wrong one.


class Stopped(NamedTuple):
    why: Stop
    units: int
    """How many had been asked, in planned order."""


def first_stop(grids: Sequence[Grid], terms: Terms) -> Stopped | None:
    """The earliest stop that the metrics allow. Later questions never change it."""
    if not terms.sequential or not len(grids[0].unit):
        return None
    risks = terms.early(len(grids))
    worse, within, hollow = [], [], []
    for grid in grids:
        drops = {view: unit_drops(grid, view) for view in grid.views}
        enough = np.cumsum(~np.isnan(drops[View.COUNTED])) >= FEWEST_UNITS
        # Stopping amid an outage would end in `inconclusive`, and its share may yet fall.
        sound = enough & _few(grid, State.DOWN, State.UNSCORED)
        worse.append(sound & (running_wealth(drops[View.COUNTED], 0) > -np.log(risks.low)))
        hollow.append(sound & _nothing_passes(grid, terms))
        if terms.pass_early and terms.max_latency_increase is None:
            within.append(enough & _few(grid, State.LOST, State.DOWN, State.UNSCORED))
            # A call that never came back may have been the slow and wrong one.
            within.append(np.bincount(grid.unit, grid.missing).cumsum() == 0)
            wealths = (running_wealth(-each, -terms.margin) for each in drops.values())
            within += [wealth > -np.log(risks.high) for wealth in wealths]
    places: dict[Stop, list[int]] = {
        "regression": np.flatnonzero(np.any(worse, axis=0))[:1].tolist(),
        "nothing-passes": np.flatnonzero(np.all(hollow, axis=0))[:1].tolist(),
        "within-margin": _cheap_enough(grids, np.all(within, axis=0), terms) if within else [],
    }
    stops = [Stopped(why, found[0] + 1) for why, found in places.items() if found]
    return min(stops, key=lambda stop: stop.units, default=None)


def unit_drops(grid: Grid, view: View) -> Floats:
    """Each unit's drop in the first pass, over the questions that were put to both arms."""
    baseline, candidate = grid.first_means(view)
    return grid.by_unit(np.where(grid.asked, baseline - candidate, np.nan))


def cost_of(grids: Sequence[Grid], terms: Terms, units: int | None = None) -> Interval | None:
    baseline = _under_any([grid.baseline.cost for grid in grids])
    candidate = _under_any([grid.candidate.cost for grid in grids])
    unpaired = np.isnan(baseline + candidate)
    baseline, candidate = (
        grids[0].by_unit(np.where(unpaired, np.nan, costs))[:units]
        for costs in (baseline, candidate)
    )
    return cost_ratio(baseline, candidate, terms.alpha)


def latency_of(grids: Sequence[Grid], terms: Terms) -> Interval | None:
    log_ratios = [
        grid.candidate.log_latency - grid.baseline.log_latency
        for grid in grids
        if grid.baseline.log_latency is not None and grid.candidate.log_latency is not None
    ]
    if not log_ratios:
        return None
    return geometric_ratio(known(grids[0].by_unit(_under_any(log_ratios))), terms.alpha)


def _under_any(metrics: Sequence[Floats]) -> Floats:
    """Each question's figure under the first metric that has one: a metric may cover only a few."""
    return reduce(lambda found, more: np.where(np.isnan(found), more, found), metrics)


def _few(grid: Grid, *states: State) -> Flags:
    """After each unit, whether at most 5% of each arm's calls are in these states."""
    few = [
        np.bincount(grid.unit, side.first.among(*states).sum(axis=1)).cumsum()
        <= MOST_FAILED * np.bincount(grid.unit, side.first.counts).cumsum()
        for side in grid.sides
    ]
    return np.asarray(few[0] & few[1])


def _nothing_passes(grid: Grid, terms: Terms) -> Flags:
    """After each unit, whether a score test puts even the better arm under the floor."""
    best = grid.by_unit(np.maximum(*grid.first_means(View.ANSWERED)))
    expected = terms.floor * np.cumsum(~np.isnan(best))
    return np.asarray(expected - np.nancumsum(best) > _Z * np.sqrt(expected * (1 - terms.floor)))


def _cheap_enough(grids: Sequence[Grid], within: Flags, terms: Terms) -> list[int]:
    """The first of these places at which the cost is shown to be within its limit, if any."""
    due = 0.0
    for place in np.flatnonzero(within).tolist():
        if place >= due:
            ratio = cost_of(grids, terms, place + 1)
            if ratio is None or ratio.high <= terms.highest_cost_ratio:
                return [place]
            due = 1.05 * place  # Each check reads every cost so far, so they thin out.
    return []
