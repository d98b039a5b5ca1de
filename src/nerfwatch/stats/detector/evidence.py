"""The sequential detector: bets on every signal and every start, summed into one wealth.

If nothing changed the bets are fair, so by Ville's inequality the wealth ever reaches 1/α with
probability at most α. Every guard only lowers it.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from nerfwatch.stats.arrays import Flags, Floats, Ints, divide
from nerfwatch.stats.detector.odd import Scan
from nerfwatch.stats.detector.scores import mean_residuals, rank_scores
from nerfwatch.stats.detector.shifts import shift_wealth
from nerfwatch.stats.detector.signals import Source
from nerfwatch.stats.detector.starts import Wealth, stake
from nerfwatch.stats.detector.step import RunScores, run_scores, step_wealth

FALSE_ALARM_BUDGET = 0.01
ALONGSIDE_SHARE = 0.1
# The run before or after bears out an odd run by moving its way, by this share of its size.
BORNE_OUT = 0.25


@dataclass(frozen=True)
class Bet:
    """One bet's wealth. `runs` places each of the runs that had this signal among all runs."""

    signal: str
    share: float
    wealth: Wealth
    runs: Ints
    staked: Callable[[Ints], Floats] = stake

    def by_run(self, stakes: Floats, runs: int, any_size: bool = False) -> Floats:
        """The wealth on each of all runs. It stands still on a run without the signal."""
        own = np.append(0, self.wealth.by_run(stakes, len(self.runs), any_size))
        return own[np.searchsorted(self.runs, np.arange(runs), side="right")]

    def times(self, other: "Bet", share: float) -> "Bet":
        """The bet that both changed at once, on the starts and runs that both follow."""
        _, own, others = np.intersect1d(self._pairs(), other._pairs(), True, return_indices=True)
        start, run, log, large = (column[own] for column in vars(self.wealth).values())
        wealth = Wealth(start, run, log + other.wealth.log[others], large)
        return Bet(self.signal, share, wealth, self.runs, other.staked)

    def _pairs(self) -> Ints:
        return self.runs[self.wealth.start] << 32 | self.runs[self.wealth.run]

    def likeliest_start(self, run: int) -> int:
        now = self.wealth.run == np.searchsorted(self.runs, run, side="right") - 1
        return int(self.runs[self.wealth.start[now][np.argmax(self.wealth.log[now])]])


@dataclass(frozen=True)
class Crossing:
    """The run that raised an alarm, the likeliest first run of the change, and what showed it."""

    run: int
    began: int
    signal: str | None = None


@dataclass(frozen=True)
class Detection:
    """The bets on runs numbered from 0. `known` is the latest run that counted, as of each run."""

    known: Ints
    bets: list[Bet]
    scores: dict[str, RunScores]

    @cached_property
    def wealth(self) -> Floats:
        """Each bet's part of the wealth, in a row with a column for each run."""
        return self._wealth(any_size=False)

    @cached_property
    def alarm(self) -> Crossing | None:
        return self._crossing(self.wealth)

    def alarm_at_any_size(self) -> Crossing | None:
        """What the alarm would be if no change were too slight for it."""
        return self._crossing(self._wealth(any_size=True))

    def wealth_from(self, began: int) -> Floats:
        """The wealth on each run, had the whole stake been on a change from run `began`."""
        wealth = np.zeros(len(self.known))
        for bet in self.bets:
            stakes = bet.share * (bet.wealth.start == bet.runs.searchsorted(began))
            wealth += bet.by_run(stakes, len(self.known))
        return wealth

    def _wealth(self, any_size: bool) -> Floats:
        wealth = np.zeros((len(self.bets), len(self.known)))
        for row, bet in zip(wealth, self.bets, strict=True):
            stakes = bet.share * bet.staked(bet.wealth.start)
            row[:] = bet.by_run(stakes, len(self.known), any_size)[self.known]
        return wealth

    def _crossing(self, wealth: Floats) -> Crossing | None:
        crossed = np.flatnonzero(wealth.sum(axis=0) >= 1 / FALSE_ALARM_BUDGET)
        if not len(crossed):
            return None
        run = int(crossed[0])
        leader = self.bets[int(wealth[:, run].argmax())]
        return Crossing(run, leader.likeliest_start(run), leader.signal)


def detect(sources: dict[str, Source], scan: Scan, runs: int) -> Detection:
    """Place every bet. What is said of a run never depends on a later one.

    An odd run counts only once the run before or after it bears it out.
    """
    order = list(scan.readings)
    counted, at_once = np.zeros(runs, dtype=bool), np.zeros(runs, dtype=bool)
    for nth, run in enumerate(order):
        at_once[run] = run not in scan.odd or _bears_out(scan, order[nth - 1], run)
        later = any(_bears_out(scan, after, run) for after in order[nth + 1 : nth + 2])
        counted[run] = at_once[run] or later
    bets: list[Bet] = []
    scores = {}
    for name, source in sources.items():
        signal, measure = source.signal, source.measure.only(counted)
        if signal.share:
            own_scores = scores[name] = (
                run_scores(mean_residuals(measure))
                if signal.is_level
                else _day_scores(scan, name, counted)
            )
            steps = step_wealth(own_scores, signal.step)
            own = np.append(0, own_scores.run)
            bets.append(Bet(name, signal.share, steps, own, signal.step.staked))
        if signal.shifts:
            own = np.flatnonzero(measure.count.sum(axis=1))
            ranks = rank_scores(measure, seed=int(signal.measure == "passed"))
            shifts = shift_wealth(ranks[own], mean_residuals(measure).value[own])
            shifted = Bet(name, signal.shifts, shifts, own)
            # A run's mean and the departures from it are independent, so their bets multiply.
            level = [bet for bet in bets if bet.signal == signal.alongside]
            bets += [shifted, *(shifted.times(bet, ALONGSIDE_SHARE) for bet in level)]
    return Detection(np.maximum.accumulate(np.arange(runs) * at_once), bets, scores)


def _bears_out(scan: Scan, neighbour: int, run: int) -> bool:
    own, other = scan.readings[run], scan.readings[neighbour]
    return any(
        other[name].size * own[name].size >= BORNE_OUT * own[name].size ** 2
        for name in scan.odd.get(run, [])
        if name in other and name in own
    )


def _day_scores(scan: Scan, name: str, counted: Flags) -> RunScores:
    """From each run's own reading."""
    runs = [run for run, readings in scan.readings.items() if counted[run] and name in readings]
    readings = [scan.readings[run][name] for run in runs]
    size, error = np.array([(each.size, each.error) for each in readings]).reshape(-1, 2).T
    # Against one run there is no telling how much of a distance is usual.
    size[:1] = 0
    # As in `run_scores`, a third of the variance is the run's own.
    own = error**2 + size**2 / [each.questions for each in readings]
    unit = np.sqrt((2 * np.cumsum(own) / np.arange(1, len(own) + 1) + own) / 3)
    return RunScores(np.array(runs, dtype=np.int64), divide(size, unit), size, unit)
