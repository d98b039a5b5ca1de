"""From samples to "this is the verdict", or "ask this next".

A live run, `reproduce`, result files and the benchmark all decide here.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto

import numpy as np

from nerfwatch.stats.arrays import Flags
from nerfwatch.stats.betting import score_statistic
from nerfwatch.stats.interval import Interval
from nerfwatch.stats.paired import wilson
from nerfwatch.stats.window import MOST_FAILED
from nerfwatch.verdicts.compare.families import Parts, judge_parts, partitions
from nerfwatch.verdicts.compare.grid import Grid, State, View, distinct, known, row_means
from nerfwatch.verdicts.compare.result import Verdict, Why
from nerfwatch.verdicts.compare.rules import Look, early_look, fixed_look, last_look, suite_look
from nerfwatch.verdicts.compare.stopping import Stopped, cost_of, first_stop, latency_of
from nerfwatch.verdicts.compare.stored import (
    has_fallen,
    has_risen,
    looks_worse,
    to_check,
    to_recheck,
)
from nerfwatch.verdicts.compare.terms import FEWEST_UNITS, Shares, Terms, too_many_failed
from nerfwatch.verdicts.severity import severity

PASSES = ("not-detected", "improvement")
_NO_REPLY = (State.LOST, State.DOWN, State.UNSCORED)
_OPEN = ("too-few-questions", "family-undecided", "unconfirmed")
# Where no round can be added, the one look has had every repeat, and keeps most of the error rate.
_FOR_REPEATS = 0.3
_LOPSIDED_Z = 2.33
# With fewer units, the default rounds cannot be relied on to rule out the default margin.
_RARE_UNITS = 20


class Step(Enum):
    FRESH = auto()  # Set the stored samples aside, and ask the baseline afresh.
    ROUND = auto()  # Ask both arms these questions again.
    CHECK = auto()  # Ask the baseline these questions, to check its stored samples.
    RECHECK = auto()  # And these once more.


@dataclass(frozen=True)
class Ask:
    step: Step
    questions: Flags


@dataclass(frozen=True)
class Finding:
    """What one metric says."""

    grid: Grid
    shares: Shares
    look: Look
    parts: dict[str, Parts]
    verdict: Verdict
    why: Why | None = None
    ask: Ask | None = None

    @property
    def is_set_aside(self) -> bool:
        """A rare metric that shows nothing amiss leaves the verdict to the others."""
        return "metric" in self.parts and self.why == "too-few-questions"


@dataclass(frozen=True)
class Decision:
    verdict: Verdict
    why: Why | None
    ask: Ask | None
    """What could settle an inconclusive verdict, if anything."""
    findings: list[Finding]
    worst: int
    cost_ratio: Interval | None
    latency_ratio: Interval | None
    stopped: Stopped | None
    full: bool
    """Whether the first pass reached every question."""


def decide(grids: Sequence[Grid], terms: Terms, cached: bool = False) -> Decision:
    """`grids` has one entry for each metric. `cached` says that replies came from a cache."""
    asked = int(np.any([grid.asked for grid in grids], axis=0).sum())
    full = asked >= terms.planned if terms.planned else not terms.capped
    # Samples with a planned order but no count may be the export of a run that stopped early.
    uncounted = not terms.planned and grids[0].in_order
    stopped = first_stop(grids, terms) if not full or uncounted else None
    full = full and not stopped
    findings = [_finding(grid, terms, grids, full, stopped) for grid in grids]
    ruled = [place for place, found in enumerate(findings) if not found.is_set_aside]
    worst = max(ruled, key=lambda place: _rank(findings[place]))
    verdict, why = findings[worst].verdict, findings[worst].why
    ask = _joined([findings[place].ask for place in ruled]) if findings[worst].ask else None

    worst_first = [grids[worst], *grids]
    cost, latency = cost_of(worst_first, terms), latency_of(worst_first, terms)
    slowest = terms.highest_latency_ratio
    is_open = verdict in PASSES or why in _OPEN
    enough = any(found.look.units >= FEWEST_UNITS for found in findings)
    if is_open and enough and cost and cost.low > terms.highest_cost_ratio:
        verdict, why, ask = "cost-regression", None, None
    elif is_open and enough and slowest and latency and latency.low > slowest:
        verdict, why, ask = "latency-regression", None, None
    elif verdict in PASSES and slowest and not (latency and latency.estimate <= slowest):
        verdict, why, ask = "inconclusive", "latency-undecided", None
    is_over = verdict in ("cost-regression", "latency-regression") or why == "latency-undecided"
    # Stored timings are of another day, and perhaps another machine, so they pass nothing either.
    if grids[worst].stored and (is_over or (slowest and is_open and enough)):
        verdict, why, ask = "inconclusive", "unconfirmed", Ask(Step.FRESH, grids[worst].asked)
    if cached and why in (*_OPEN, "missing-questions"):
        why, ask = "cached-replies", None
    if terms.capped and why not in (None, "nothing-passes", "baseline-fell", "cached-replies"):
        why = "capped"
    return Decision(verdict, why, ask, findings, worst, cost, latency, stopped, full)


def _is_rare(grid: Grid, grids: Sequence[Grid]) -> bool:
    """Whether a metric has few questions, all of which count under a far larger one as well."""
    own = grid.asked
    return 0 < distinct(grid.unit[own]) < _RARE_UNITS and any(
        other.asked[own].all() and other.asked.sum() > 2 * own.sum() for other in grids
    )


def _finding(
    grid: Grid, terms: Terms, grids: Sequence[Grid], full: bool, stopped: Stopped | None
) -> Finding:
    members = partitions(grid)
    # One that was asked for by name has to be ruled on.
    if full and not terms.metrics and _is_rare(grid, grids):
        members["metric"] = np.zeros_like(grid.unit)
    again = _FOR_REPEATS if grid.depth > 1 else 0.0
    if grid.in_order and terms.rounds > 1:
        again = 1.0
    families = sum(map(distinct, members.values()))
    shares = Shares.of(terms, len(grids), grid.units, families, again)
    if full or not terms.sequential:
        looks = _looks(grid, terms, shares, grid.depth if full else 1)
    else:
        stop = stopped.units if stopped else None
        looks = {view: early_look(grid, view, shares.early, stop) for view in grid.views}
    parts = {
        kind: judge_parts(grid, member, terms.margin, shares.family, kind)
        for kind, member in members.items()
    }
    look = looks[View.COUNTED]
    found = Finding(grid, shares, look, parts, look.verdict(terms.margin))
    found = _judged(found, looks, terms, full, stopped)
    return _against_stored(found, terms) if grid.stored else found


def _looks(grid: Grid, terms: Terms, shares: Shares, layers: int) -> dict[View, Look]:
    """The first pass if it decides, since it speaks for more than these questions."""
    rule, risks = (last_look, shares.last) if terms.sequential else (fixed_look, shares.fixed)
    looks = {view: rule(grid, view, risks) for view in grid.views}
    verdicts = [look.verdict(terms.margin) for look in looks.values()]
    if layers < 2 or verdicts[0] == "regression" or set(verdicts) <= set(PASSES):
        return looks
    return {view: suite_look(grid, view, shares.rounds) for view in grid.views}


def _judged(
    found: Finding, looks: dict[View, Look], terms: Terms, full: bool, stopped: Stopped | None
) -> Finding:
    """In order: what voids any verdict, what fails the gate, and then all that bars a pass."""
    grid, parts, is_rare = found.grid, found.parts.values(), "metric" in found.parts

    def undecided(why: Why, again: Flags | None = None) -> Finding:
        can_ask = full and (is_rare or found.look.units >= FEWEST_UNITS)
        ask = Ask(Step.ROUND, again) if can_ask and again is not None else None
        return replace(found, verdict="inconclusive", why=why, ask=ask)

    fell, cut_short = has_fallen(grid, terms), not (full or stopped)
    if cut_short and terms.capped and not fell:
        return undecided("capped")
    # Each arm on its own: a healthy baseline must not dilute a candidate that keeps failing.
    if any(too_many_failed(s.count(State.DOWN, State.UNSCORED), s.calls) for s in grid.sides):
        return undecided("failed-calls")
    collapsed = full and any(part.fell.any() for part in parts)
    if collapsed or (found.verdict == "regression" and not cut_short):
        return replace(found, verdict="regression")
    failing = [wilson(side.count(*_NO_REPLY), side.calls) for side in grid.sides]
    if any(share.low > MOST_FAILED for share in failing):
        return undecided("failed-calls")
    if fell:
        return undecided("baseline-fell")
    if cut_short:
        return undecided("unfinished")
    if full and too_many_failed(int(grid.missing.sum()), int((grid.asked | grid.missing).sum())):
        return undecided("missing-questions")
    if found.verdict != "improvement" and _is_hollow(found, terms):
        return undecided("nothing-passes")
    verdicts = {view: look.verdict(terms.margin) for view, look in looks.items()}
    if verdicts.get(View.STRICT) == "regression" and _fails_alone(grid):
        return undecided("failed-calls")
    doubts = [part.questions_in_doubt() for part in parts if part.in_doubt.any()]
    if found.verdict == "inconclusive":
        why: Why = "family-undecided" if is_rare and doubts else "too-few-questions"
        return undecided(why, grid.asked)
    too_many = any(share.estimate > MOST_FAILED for share in failing)
    if too_many or not set(verdicts.values()) <= set(PASSES):
        has_failures = any(side.count(State.CLEAN) < side.calls for side in grid.sides)
        return undecided("failed-calls" if has_failures else "missing-questions", grid.asked)
    if doubts:
        return undecided("family-undecided", np.any(doubts, axis=0))
    return found


def _against_stored(found: Finding, terms: Terms) -> Finding:
    """Stored samples can pass a candidate once they are checked, and can never fail one."""
    grid, passes = found.grid, found.verdict in PASSES

    def unconfirmed(step: Step, questions: Flags) -> Finding:
        return replace(found, verdict="inconclusive", why="unconfirmed", ask=Ask(step, questions))

    is_open = passes or found.why in _OPEN
    if found.verdict == "regression" or (is_open and looks_worse(grid, found.look, passes, terms)):
        return unconfirmed(Step.FRESH, grid.asked)
    if not passes or grid.check is None:
        return found
    if np.isnan(grid.check[0][to_check(grid)]).any():
        return unconfirmed(Step.CHECK, to_check(grid))
    if np.isnan(grid.check[1][to_recheck(grid, terms)]).any():
        return unconfirmed(Step.RECHECK, to_recheck(grid, terms))
    return unconfirmed(Step.FRESH, grid.asked) if has_risen(grid, terms) else found


def _is_hollow(found: Finding, terms: Terms) -> bool:
    scores = known(found.grid.by_unit(found.look.baseline))
    return len(scores) >= FEWEST_UNITS and bool(scores.mean() < terms.floor - 1e-9)


def _fails_alone(grid: Grid) -> bool:
    """Whether the candidate's calls fail clearly more often, so that no round could pass it."""
    rates = []
    for side in grid.sides:
        states = np.hstack([side.first.state, side.later.state])
        rates.append(row_means(np.where(states == State.ABSENT, np.nan, states != State.CLEAN)))
    return score_statistic(known(rates[1] - rates[0])) > _LOPSIDED_Z


def _rank(found: Finding) -> tuple[int, bool, bool, float]:
    """Of undecided metrics, the worst looks worse than a stored baseline, or cannot be settled."""
    is_suspected = found.ask is not None and found.ask.step is Step.FRESH
    return severity(found.verdict), is_suspected, found.ask is None, found.look.drop.estimate


def _joined(asks: Sequence[Ask | None]) -> Ask:
    """The step that comes first, for every question that a metric needs it for."""
    wanted = [ask for ask in asks if ask]
    step = min((ask.step for ask in wanted), key=list(Step).index)
    return Ask(step, np.any([ask.questions for ask in wanted if ask.step is step], axis=0))
