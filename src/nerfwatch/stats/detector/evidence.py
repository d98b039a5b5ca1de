"""The sequential detector: bets on every signal and every start, summed into one wealth.

If nothing changed the bets are fair, so by Ville's inequality the wealth ever reaches 1/α with
probability at most α. Every guard only lowers it.
"""

from dataclasses import dataclass

import numpy as np

from nerfwatch.stats.detector import scores
from nerfwatch.stats.detector.shifts import shift_wealth
from nerfwatch.stats.detector.starts import FIRST_START, Wealth, late_stake, stake
from nerfwatch.stats.detector.step import RunScores, Step, run_scores, step_wealth
from nerfwatch.stats.detector.tables import Measure, Measures
from nerfwatch.stats.window import Floats, Ints

FALSE_ALARM_BUDGET = 0.01
FEWEST_QUESTIONS = 3
ODD_SCORE = 4.0
MEDIAN_NORMAL_SIZE = 0.6745

SHARES = {
    "accuracy": 0.7,
    "length": 0.03,
    "far-out-lengths": 0.04,
    "new-lengths": 0.02,
    "answers": 0.02,
    "flips": 0.02,
    "rejections": 0.02,
    "length-fingerprint": 0.13,
    "pass-fingerprint": 0.02,
}
STEPS = {
    "accuracy": Step(rise=0.03, smallest=0.03),
    "length": Step(rise=0.5, smallest=0.08, allowance=1.0, persistence=10.0, drift=0.014),
    "far-out-lengths": Step(rise=0.9, smallest=0.05),
    "new-lengths": Step(rise=0.9, smallest=0.01),
    "answers": Step(rise=0.9, smallest=0.01),
    "flips": Step(rise=0.9, smallest=0.01),
    "rejections": Step(rise=0.9, smallest=0.02),
}


@dataclass(frozen=True)
class Bet:
    """One signal's wealth. `runs` places each of the runs that had this signal among all runs."""

    wealth: Wealth
    runs: Ints

    def by_run(self, stakes: Floats, runs: int) -> Floats:
        """The wealth on each of all runs. It stands still on a run without the signal."""
        own = np.append(0, self.wealth.by_run(stakes, len(self.runs)))
        return own[np.searchsorted(self.runs, np.arange(runs), side="right")]

    def likeliest_start(self, run: int) -> int:
        now = self.wealth.run == np.searchsorted(self.runs, run, side="right") - 1
        return int(self.runs[self.wealth.start[now][np.argmax(self.wealth.log[now])]])


@dataclass(frozen=True)
class Detection:
    """Runs are numbered from 0. `wealth` is each signal's part of `total`, run by run."""

    alarm: int | None
    began: int | None
    total: Floats
    wealth: dict[str, Floats]
    bets: dict[str, Bet]
    scores: dict[str, RunScores]

    def wealth_from(self, began: int) -> Floats:
        """The wealth on each run, had the whole stake been on a change from run `began`."""
        return sum(
            (
                bet.by_run(
                    SHARES[name] * (bet.wealth.start == np.searchsorted(bet.runs, began)),
                    len(self.total),
                )
                for name, bet in self.bets.items()
            ),
            np.zeros(len(self.total)),
        )

    def odd_runs(self) -> dict[int, list[str]]:
        """The runs that stand far out from the others, with the signals on which they do."""
        found: dict[int, list[str]] = {}
        for name, each in self.scores.items():
            run, size = each.run[FIRST_START:], np.abs(each.score[FIRST_START:])
            usual = max(float(np.median(size)) / MEDIAN_NORMAL_SIZE, 1) if len(run) > 2 else 1
            for odd in run[size > ODD_SCORE * usual]:
                found.setdefault(int(odd), []).append(name)
        return dict(sorted(found.items()))


def detect(measures: Measures) -> Detection:
    """The first run on which the evidence of a lasting change reached 1/α, if any did."""
    runs = measures.passed.shape[0]
    by_run = {
        "accuracy": run_scores(scores.mean_residuals(measures.passed)),
        "length": run_scores(scores.mean_residuals(measures.log_length)),
        "far-out-lengths": run_scores(scores.spread_residuals(measures.log_length)),
        "new-lengths": run_scores(scores.surprise_residuals(measures.log_length)),
        "answers": run_scores(scores.surprise_residuals(measures.answer)),
        "flips": run_scores(scores.surprise_residuals(measures.passed)),
        "rejections": run_scores(scores.mean_residuals(measures.rejected)),
    }
    bets = {
        name: Bet(step_wealth(each, STEPS[name]), np.append(0, each.run))
        for name, each in by_run.items()
    }
    bets["length-fingerprint"] = _shift_bet(scores.rank_scores(measures.log_length, seed=0))
    bets["pass-fingerprint"] = _shift_bet(scores.rank_scores(measures.passed, seed=1))

    wealth = {name: bet.by_run(staked(name, bet.wealth.start), runs) for name, bet in bets.items()}
    # Without this, the draws that break ties could raise an alarm on data that never vary.
    wealth["pass-fingerprint"] *= _varied(measures.passed)
    wealth["length-fingerprint"] *= _varied(measures.log_length)
    total = np.sum(list(wealth.values()), axis=0)
    crossed = np.flatnonzero(total >= 1 / FALSE_ALARM_BUDGET)
    if not len(crossed):
        return Detection(None, None, total, wealth, bets, by_run)
    alarm = int(crossed[0])
    leader = max(wealth, key=lambda name: wealth[name][alarm])
    return Detection(alarm, bets[leader].likeliest_start(alarm), total, wealth, bets, by_run)


def staked(signal: str, start: Ints) -> Floats:
    """The part of the whole stake that is on this signal and start."""
    return SHARES[signal] * (late_stake(start) if signal == "accuracy" else stake(start))


def _shift_bet(ranks: Floats) -> Bet:
    runs = np.flatnonzero(~np.isnan(ranks).all(axis=1))
    return Bet(shift_wealth(ranks[runs]), runs)


def _varied(measure: Measure) -> Floats:
    """1 from the run by which enough questions have given two different values, and 0 before."""
    varied = np.fmax.accumulate(measure.mean) > np.fmin.accumulate(measure.mean)
    enough: Floats = (varied.sum(axis=1) >= FEWEST_QUESTIONS) * 1.0
    return enough
