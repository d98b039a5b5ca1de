"""`check`: is the model different right now? Its samples are on record, and join no run's."""

import secrets
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import polars as pl

from nerfwatch.errors import NerfwatchError, RunStopped
from nerfwatch.interchange import LEAN, samples_of
from nerfwatch.jobs.verdicts import verdict_of
from nerfwatch.jobs.watch.lock import Cap, Lock, locked_panel
from nerfwatch.jobs.watch.plan import job_of
from nerfwatch.jobs.watch.roster import model_of, roster_of
from nerfwatch.jobs.watch.stored import earlier_alarm
from nerfwatch.ledger import Run, portable, watch_runs
from nerfwatch.providers import scrubber
from nerfwatch.questions import Question
from nerfwatch.records import Outcome, Plan, StoredVerdict
from nerfwatch.sampling import (
    Call,
    Clock,
    Runner,
    is_probe,
    open_run,
    regrade_if_outdated,
    shuffled,
)
from nerfwatch.study import Study
from nerfwatch.verdicts.severity import severity
from nerfwatch.verdicts.watch import RULE_VERSION, Check, Usual

_PASSES = 4  # Over the panel. More would add nothing.
_FEWEST_AT_ONCE, _OPENING = 4, 20
_ANSWERED = pl.col("outcome") != Outcome.ERROR
_STORED = ("verdict", "calls", "signals", "accuracy_change", "token_ratio")


class CheckPlan(Plan):
    day: str
    panel: str
    seed: str  # New each time, so that no check resumes another: it is about now.


class CheckVerdict(StoredVerdict):
    through: str  # The last run before it began.
    open_runs: dict[str, int]  # How many rows each of the model's unfinished runs had.


@dataclass(frozen=True)
class Checked:
    arm: str
    check: Check | None  # None if nothing could be asked.
    calls: int = 0
    spend: float = 0.0
    why_short: str = ""
    error: NerfwatchError | None = None

    @property
    def verdict(self) -> str:
        return self.check.verdict if self.check else "inconclusive"

    def as_json(self) -> dict[str, Any]:
        own = {"verdict": self.verdict, "arm": self.arm, "calls": self.calls, "spend": self.spend}
        return (asdict(self.check) if self.check else {}) | own | {"why_short": self.why_short}


def check_study(
    study: Study, clock: Clock, arm: str | None = None, max_spend: float | None = None
) -> list[Checked]:
    """Check `arm` or else every watched model, and give the worst first.

    Each has a day's cap of its own, or an equal part of `max_spend`.
    """
    ledger, runs = study.ledger, study.ledger.runs()
    lock, panel = locked_panel(study, runs)
    roster = roster_of(study, runs)
    replace(roster, retired=[]).check_has(arm)
    names = [arm] if arm else study.watch.models
    regrade_if_outdated(ledger, watch_runs(runs), panel, clock())
    found = []
    for name in names:
        cap = lock.cap_of(name)
        if max_spend is not None:
            cap = cap.model_copy(update={"max_spend": max_spend / len(names)})
        try:
            found.append(_check(study, lock, panel, name, cap, clock))
        except NerfwatchError as error:
            found.append(Checked(name, None, why_short=scrubber()(str(error)), error=error))
    errors = [each.error for each in found if each.error]
    if len(errors) == len(found):
        raise errors[0]
    return sorted(found, key=lambda each: severity(each.verdict), reverse=True)


def _check(
    study: Study, lock: Lock, panel: Sequence[Question], arm: str, cap: Cap, clock: Clock
) -> Checked:
    runs = study.ledger.runs()
    open_runs = {run.id: len(_replies(run, arm)) for run in watch_runs(runs, arm) if not run.sealed}
    if (baseline := _Baseline.of(runs, arm, open_runs)) is None:
        return Checked(
            arm, None, why_short="There is no run to compare with yet. Next: nerfwatch run"
        )
    job = job_of(study, lock, panel, [arm], cap)
    plan = CheckPlan(day=str(clock().date()), panel=lock.panel, seed=secrets.token_hex(8))
    known = set(baseline.usual.items)
    batches = _batches(arm, [question for question in panel if question.id in known], plan.seed)
    with open_run(study.ledger, "check", job, plan, clock) as runner:
        check, error = None, None
        try:
            check = _ask(runner, batches, baseline)
        except RunStopped as stop:
            error = stop
        run, why = runner.run(), str(error or runner.why)
        calls = len(run.samples())
        if check is None and calls:
            check = baseline.judge(run)
        if check:
            inputs = {"rule_version": RULE_VERSION, "through": runs[-1].id, "open_runs": open_runs}
            runner.writer.append("verdict", _summary(check) | inputs)
            runner.writer.seal()
        if check and check.verdict != "inconclusive":
            why, error = "", None
        return Checked(arm, check, calls, runner.writer.spend, why, error)


def _ask(runner: Runner, batches: Iterator[list[Call]], baseline: "_Baseline") -> Check | None:
    """Ask until it is decided. None if the run was stopped first.

    Whole batches are judged, since the replies that arrive first are the short ones.
    """
    check = None
    for batch in batches:
        runner.ask(batch)
        if runner.stopped:
            return None
        check = baseline.judge(runner.run())
        if check.verdict != "inconclusive" or check.waiting_for in ("cache", "harness"):
            break
    return check


def _batches(arm: str, questions: Sequence[Question], seed: str) -> Iterator[list[Call]]:
    calls = [
        Call(arm, question, repeat=repeat)
        for repeat in range(1, _PASSES + 1)
        for question in shuffled(questions, f"{seed}/{repeat}", key=lambda question: question.id)
    ]
    # A long reply shows more than a probe does, so a plain change is found before any is asked.
    opening = [call for call in calls[: len(questions)] if not is_probe(call.question)][:_OPENING]
    slots = {call.slot for call in opening}
    calls = opening + [call for call in calls if call.slot not in slots]
    asked = 0
    while batch := calls[asked : asked + max(_FEWEST_AT_ONCE, asked // 4)]:
        yield batch
        asked += len(batch)


@dataclass(frozen=True)
class _Baseline:
    usual: Usual
    latest: Run
    harness: str  # The latest run's name for it.
    runs: Sequence[Run]

    @classmethod
    def of(cls, runs: Sequence[Run], arm: str, open_runs: dict[str, int]) -> "_Baseline | None":
        days = [run for run in watch_runs(runs, arm) if open_runs.get(run.id) != 0]
        days.sort(key=lambda run: run.id in open_runs)
        # All are read together, since the name of a run's harness depends on the others.
        samples, parts = samples_of(days, runs, form=LEAN).filter(arm=arm), list[pl.DataFrame]()
        for run in reversed(days):
            if run.id in open_runs:
                rows = len(samples_of([run]).filter(arm=arm))
                samples, own = samples.head(-rows), samples.tail(rows)
                parts.insert(0, own.filter(_ANSWERED).head(open_runs[run.id]))
        samples = pl.concat([samples, *parts])
        if samples.filter(_ANSWERED).is_empty():
            return None
        usual = Usual.of(samples, arm, earlier_alarm=earlier_alarm(runs, arm))
        return cls(usual, days[-1], samples["harness"][-1], runs)

    def judge(self, run: Run) -> Check:
        harness = samples_of([self.latest, run], self.runs).filter(arm=model_of(run))["harness"]
        named = self.harness if harness.n_unique() == 1 else harness[-1]
        return self.usual.check(samples_of([run]).with_columns(harness=pl.lit(named)))


def _replies(run: Run, arm: str) -> pl.DataFrame:
    return samples_of([run]).filter(_ANSWERED, arm=arm)


def rederive(runs: Sequence[Run], run: Run) -> tuple[str, bool]:
    stored = verdict_of(run, CheckVerdict)
    runs = [earlier for earlier in runs if earlier.id <= stored.through]
    if (baseline := _Baseline.of(runs, model_of(run), stored.open_runs)) is None:
        return "inconclusive", False
    check, then = baseline.judge(run), dict(stored)
    return check.verdict, all(value == then.get(name) for name, value in _summary(check).items())


def _summary(check: Check) -> dict[str, Any]:
    return {name: portable(value) for name, value in asdict(check).items() if name in _STORED}
