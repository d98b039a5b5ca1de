"""The sequential detector: bets on every signal and every start, summed into one wealth.

If nothing changed the bets are fair, so by Ville's inequality the wealth ever reaches 1/α with
probability at most α. Every guard only lowers it.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from nerfwatch.stats.arrays import Floats, Ints
from nerfwatch.stats.detector import scores
from nerfwatch.stats.detector.shifts import shift_wealth
from nerfwatch.stats.detector.starts import Wealth, late_stake, stake
from nerfwatch.stats.detector.step import RunScores, Step, odd_runs, run_scores, step_wealth
from nerfwatch.stats.detector.tables import Measure, Measures

FALSE_ALARM_BUDGET = 0.01

SHARES = {
    "accuracy": 0.68,
    "length": 0.03,
    "far-out-lengths": 0.04,
    "new-lengths": 0.01,
    "answers": 0.02,
    "repeated-answers": 0.01,
    "flips": 0.01,
    "rejections": 0.01,
    "length-fingerprint": 0.12,
    "pass-fingerprint": 0.02,
    "length-and-fingerprint": 0.05,
}
STEPS = {
    "accuracy": Step(rise=0.03, smallest=0.03),
    "length": Step(rise=0.5, smallest=0.08, allowance=1.0, persistence=10.0, drift=0.014),
    # One wild run makes every later run look tame, so these four bet only on a rise.
    "far-out-lengths": Step(rise=1.0, smallest=0.05),
    "answers": Step(rise=1.0, smallest=0.01),
    "flips": Step(rise=1.0, smallest=0.01),
    # A change in how a deterministic model is served can nudge a few of its lengths.
    "new-lengths": Step(rise=1.0, smallest=0.25),
    "repeated-answers": Step(rise=1.0, smallest=0.05),
    "rejections": Step(rise=0.9, smallest=0.02),
}


@dataclass(frozen=True)
class Bet:
    """One signal's wealth. `runs` places each of the runs that had this signal among all runs."""

    wealth: Wealth
    runs: Ints

    def by_run(self, stakes: Floats, runs: int, any_size: bool = False) -> Floats:
        """The wealth on each of all runs. It stands still on a run without the signal."""
        own = np.append(0, self.wealth.by_run(stakes, len(self.runs), any_size))
        return own[np.searchsorted(self.runs, np.arange(runs), side="right")]

    def times(self, other: "Bet") -> "Bet":
        """The bet that both changed at once, on the starts and runs that both follow."""
        _, own, others = np.intersect1d(self._pairs(), other._pairs(), True, return_indices=True)
        start, run, log, large = (column[own] for column in vars(self.wealth).values())
        return Bet(Wealth(start, run, log + other.wealth.log[others], large), self.runs)

    def _pairs(self) -> Ints:
        return self.runs[self.wealth.start] << 32 | self.runs[self.wealth.run]

    def likeliest_start(self, run: int) -> int:
        now = self.wealth.run == np.searchsorted(self.runs, run, side="right") - 1
        return int(self.runs[self.wealth.start[now][np.argmax(self.wealth.log[now])]])


@dataclass(frozen=True)
class Crossing:
    """The run on which the wealth first reached 1/α, and the likeliest first run of the change."""

    run: int
    began: int


@dataclass(frozen=True)
class Detection:
    """The bets on `runs` runs, numbered from 0."""

    runs: int
    bets: dict[str, Bet]
    scores: dict[str, RunScores]

    @cached_property
    def wealth(self) -> dict[str, Floats]:
        """Each signal's part of the wealth, run by run."""
        return self._wealth(any_size=False)

    @cached_property
    def alarm(self) -> Crossing | None:
        return self._crossing(self.wealth)

    def alarm_at_any_size(self) -> Crossing | None:
        """What the alarm would be if no change were too slight for it."""
        return self._crossing(self._wealth(any_size=True))

    def wealth_from(self, began: int) -> Floats:
        """The wealth on each run, had the whole stake been on a change from run `began`."""
        return total(
            bet.by_run(SHARES[name] * (bet.wealth.start == bet.runs.searchsorted(began)), self.runs)
            for name, bet in self.bets.items()
        )

    def odd_runs(self) -> dict[int, list[str]]:
        """The runs that stand far out from the others, with the signals on which they do."""
        found: dict[int, list[str]] = {}
        for name, each in self.scores.items():
            for run in odd_runs(each, STEPS[name]).tolist():
                found.setdefault(run, []).append(name)
        return found

    def _wealth(self, any_size: bool) -> dict[str, Floats]:
        return {
            name: bet.by_run(staked(name, bet.wealth.start), self.runs, any_size)
            for name, bet in self.bets.items()
        }

    def _crossing(self, wealth: dict[str, Floats]) -> Crossing | None:
        crossed = np.flatnonzero(total(wealth.values()) >= 1 / FALSE_ALARM_BUDGET)
        if not len(crossed):
            return None
        run = int(crossed[0])
        leader = max(wealth, key=lambda name: wealth[name][run])
        return Crossing(run, self.bets[leader].likeliest_start(run))


def detect(measures: Measures) -> Detection:
    """Place every bet. What is said of a run never depends on a later one."""
    by_run = {
        "accuracy": run_scores(scores.mean_residuals(measures.passed)),
        "length": run_scores(scores.mean_residuals(measures.log_length)),
        "far-out-lengths": run_scores(scores.spread_residuals(measures.log_length)),
        "new-lengths": run_scores(scores.surprise_residuals(measures.log_length)),
        "answers": run_scores(scores.surprise_residuals(measures.answer)),
        "repeated-answers": run_scores(scores.mean_residuals(scores.agreement(measures.answer))),
        "flips": run_scores(scores.surprise_residuals(measures.passed)),
        "rejections": run_scores(scores.mean_residuals(measures.rejected)),
    }
    bets = {
        name: Bet(step_wealth(each, STEPS[name]), np.append(0, each.run))
        for name, each in by_run.items()
    }
    bets["length-fingerprint"] = _shift_bet(measures.log_length, seed=0)
    bets["pass-fingerprint"] = _shift_bet(measures.passed, seed=1)
    # A run's mean and the departures from it are independent, so their bets may be multiplied.
    bets["length-and-fingerprint"] = bets["length-fingerprint"].times(bets["length"])
    return Detection(measures.passed.shape[0], bets, by_run)


def staked(signal: str, start: Ints) -> Floats:
    """The part of the whole stake that is on this signal and start."""
    return SHARES[signal] * (late_stake(start) if signal == "accuracy" else stake(start))


def total(parts: Iterable[Floats]) -> Floats:
    wealth: Floats = np.sum(list(parts), axis=0)
    return wealth


def _shift_bet(measure: Measure, seed: int) -> Bet:
    runs = np.flatnonzero(measure.count.sum(axis=1))
    ranks, residuals = scores.rank_scores(measure, seed), scores.mean_residuals(measure).value
    return Bet(shift_wealth(ranks[runs], residuals[runs]), runs)
