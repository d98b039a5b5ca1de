"""`run`: ask one day's panel. Each model has its own run, so that none can hold up another."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import date, datetime

from nerfwatch.errors import Cause, NerfwatchError, RunStopped
from nerfwatch.jobs.watch.lock import Cap, Lock, locked_panel
from nerfwatch.jobs.watch.plan import CONFIRMING, SLOTS, calls_on, confirming_calls, job_of
from nerfwatch.jobs.watch.roster import clock_problem, model_of
from nerfwatch.jobs.watch.stored import record_verdict
from nerfwatch.ledger import Run, seal_run, standing, watch_runs
from nerfwatch.providers import scrubber
from nerfwatch.questions import Question
from nerfwatch.records import Plan, StoredVerdict
from nerfwatch.sampling import (
    Call,
    Clock,
    Job,
    Runner,
    open_run,
    regrade_if_outdated,
    say,
    utc_now,
)
from nerfwatch.study import Study, record_deviation
from nerfwatch.verdicts.severity import severity
from nerfwatch.verdicts.watch import RULE_VERSION, Status


class DayPlan(Plan):
    day: str
    panel: str


@dataclass(frozen=True)
class ModelDay:
    """How one model's day stands."""

    arm: str
    planned: int
    samples: int  # Not counting failed calls.
    spend: float
    bought: bool = False  # Whether any call was due and still to be made.
    short: bool = False  # Whether any still is.
    why_short: str = ""
    stopped: Cause | None = None
    error: NerfwatchError | None = None
    status: Status | None = None  # If its run was judged just now.

    @property
    def finding(self) -> Status | None:
        """Its status, if that is a change or an incident."""
        is_news = self.status and severity(self.status.verdict) > severity("inconclusive")
        return self.status if is_news else None


@dataclass(frozen=True)
class DayRun:
    day: date
    models: list[ModelDay]

    @property
    def complete(self) -> bool:
        return all(model.samples >= model.planned for model in self.models)

    @property
    def short(self) -> list[ModelDay]:
        return [model for model in self.models if model.short]


def is_done(runs: Sequence[Run], arm: str, day: date) -> bool:
    """Whether the day needs no more calls: its run is sealed, or belongs to an older baseline."""
    counted = {run.id for run in watch_runs(runs, arm)}
    return any(run.sealed or run.id not in counted for run in _runs_on(runs, arm, day))


def anything_due(study: Study, day: date, slots: int = SLOTS) -> bool:
    runs = study.ledger.runs()
    if all(is_done(runs, arm, day) for arm in study.watch.everyone):
        return False
    return _Day(study, *locked_panel(study, runs), day, slots, utc_now).anything_due(runs)


def run_day(
    study: Study,
    clock: Clock = utc_now,
    override: str | None = None,
    today: date | None = None,
    slots: int = SLOTS,
) -> DayRun:
    """Buy whatever the first `slots` of today (UTC) lack. A run belongs to the day that it starts.

    `override` is a reason to go on although a subscription's meters are over their limits. An
    error is raised only if every watched model had one.
    """
    watch, ledger = study.watch, study.ledger
    with ledger.exclusive("watch"):
        today, runs = today or clock().date(), ledger.runs()
        lock, panel = locked_panel(study, runs)
        if problem := clock_problem(runs, today):
            raise NerfwatchError(problem, Cause.CLOCK)
        for run in standing(runs, "watch"):
            if not run.sealed and run.header.day != str(today):
                seal_run(ledger, run)
        day = _Day(study, lock, panel, today, slots, clock)
        if day.anything_due(runs):
            if override is not None:
                what = "Overrode the subscription's meter limits for a run."
                record_deviation(study, what, override, clock())
                day = replace(day, study=_without_meters(study))
            _move_to_todays_rule(study, lock, runs, clock())
            regrade_if_outdated(ledger, watch_runs(runs), panel, clock())
        models = [day.run(arm) for arm in watch.everyone]
    errors = [model.error for model in models if model.error and model.arm != watch.control]
    if len(errors) == len(watch.models):
        raise errors[0]
    return DayRun(today, models)


@dataclass(frozen=True)
class _Day:
    study: Study
    lock: Lock
    panel: Sequence[Question]
    today: date
    slots: int
    clock: Clock
    _planned: dict[tuple[str, int], list[Call]] = field(default_factory=dict)

    def anything_due(self, runs: Sequence[Run]) -> bool:
        return any(
            _lacking(_runs_on(runs, arm, self.today), self._calls(arm, self.slots))
            for arm in self.study.watch.everyone
            if not is_done(runs, arm, self.today)
        )

    def run(self, arm: str) -> ModelDay:
        runs, due = self.study.ledger.runs(), self._calls(arm, self.slots)
        before = self._standing(arm, runs)
        if is_done(runs, arm, self.today):
            return replace(before, samples=before.planned)
        lacking = _lacking(_runs_on(runs, arm, self.today), due)
        if not lacking and self.slots < SLOTS:
            return before
        try:
            return self._ask(arm, runs, lacking) or replace(before, samples=before.planned)
        except NerfwatchError as error:
            after = replace(self._standing(arm, self.study.ledger.runs()), bought=True, short=True)
            return replace(
                after, why_short=scrubber()(str(error)), stopped=error.cause, error=error
            )

    def _ask(self, arm: str, runs: Sequence[Run], calls: Sequence[Call]) -> ModelDay | None:
        """None if today's run was begun under other settings. The new ones start tomorrow."""
        study, begun = self.study, _runs_on(runs, arm, self.today)
        # A run that the first release began holds the control's samples too.
        everyone = study.watch.everyone
        names = [n for n in everyone if n == arm or any(n in run.header.arms for run in begun)]
        job = job_of(study, self.lock, self.panel, names, self._cap(arm, runs))
        plan = DayPlan(day=str(self.today), panel=self.lock.panel)
        with open_run(study.ledger, "watch", job, plan, self.clock) as runner:
            if begun and runner.writer.id not in (run.id for run in begun):
                return None
            runner.ask(calls)
            run, why, stopped, status = runner.run(), runner.why, runner.stopped, None
            left = _lacking([*begun, run], [call for name in names for call in self._calls(name)])
            # An hourly catch-up that bought nothing has nothing to add.
            if any(s.answered for s in run.samples()) and run.verdict(StoredVerdict) is None:
                status = record_verdict(study, runner.writer, names[0])
            stands_out = status and _stands_out(status) and not stopped
            if stands_out and (again := self._confirmation(runner, job, arm, len(left))):
                say(f"Today's replies from {arm} stand out, so some questions are asked again.")
                with suppress(RunStopped):  # The day's own calls are in, and the incident stands.
                    runner.ask(again)
                status = record_verdict(study, runner.writer, names[0])
            if not left:
                runner.writer.seal()
        return replace(
            self._standing(arm, study.ledger.runs()),
            bought=True,
            short=bool(_lacking([*begun, run], calls)),
            why_short=why,
            stopped=stopped,
            status=status,
        )

    def _confirmation(self, runner: Runner, job: Job, arm: str, left: int) -> list[Call]:
        """A day's one second round, of as many calls as leave room for the `left` still to come."""
        samples = runner.run().samples()
        if any(sample.round == CONFIRMING for sample in samples):
            return []
        calls = confirming_calls(self._calls(arm), self.today)
        most = len(calls)
        for spent, cap in (
            (runner.writer.spend, job.max_spend),
            (runner.writer.plan_tokens, job.limits.plan_tokens),
        ):
            if spent and left:
                affordable = len(samples) * (cap / spent - 1)
                # The rest of the day gets twice the room that it should need: it matters more.
                most = min(most, int(affordable - 2 * left))
        return calls[: max(0, most)]

    def _calls(self, arm: str, slots: int = SLOTS) -> list[Call]:
        if (arm, slots) not in self._planned:
            calls = calls_on(self.today, arm, self.study.watch, self.lock, self.panel, slots)
            self._planned[arm, slots] = calls
        return self._planned[arm, slots]

    def _standing(self, arm: str, runs: Sequence[Run]) -> ModelDay:
        begun, calls = _runs_on(runs, arm, self.today), self._calls(arm)
        spend = sum(run.spend for run in begun if model_of(run) == arm)
        return ModelDay(arm, len(calls), len(calls) - len(_lacking(begun, calls)), spend)

    def _cap(self, arm: str, runs: Sequence[Run]) -> Cap:
        """The model's cap for the day, less what other runs have used of it."""
        resumed = _runs_on(runs, arm, self.today)[:1]
        others = [
            run
            for run in standing(runs, "watch")
            if run.header.day == str(self.today) and run not in resumed
        ]
        # A lock of the first release has one cap for the model and its control together.
        sharing = [run for run in others if arm in run.header.arms or not self.lock.caps]
        return self.lock.cap_of(arm).less(sharing)


def _stands_out(status: Status) -> bool:
    """Failed calls alone need no second round: the catch-up asks them again."""
    return any(each.ongoing and not each.is_outage for each in status.incidents)


def _lacking(begun: Sequence[Run], calls: Sequence[Call]) -> list[Call]:
    taken = {sample.slot for run in begun for sample in run.samples() if sample.answered}
    return [call for call in calls if call.slot not in taken]


def _without_meters(study: Study) -> Study:
    meters = {"weekly_meter": math.inf, "five_hour_meter": math.inf}
    return study.but(limits=study.config.limits.model_copy(update=meters))


def _move_to_todays_rule(study: Study, lock: Lock, runs: Sequence[Run], now: datetime) -> None:
    moves = [run.header.rule_version for run in runs if run.header.rule_version]
    if (before := max([lock.rule_version, *moves])) < RULE_VERSION:
        what = f"Moved from rule {before} to rule {RULE_VERSION}. The baseline and any alarm stand."
        record_deviation(study, what, "nerfwatch was upgraded.", now, rule_version=RULE_VERSION)


def _runs_on(runs: Sequence[Run], arm: str, day: date) -> list[Run]:
    """One run, unless two clones each made the day and were merged."""
    days = standing(runs, "watch")
    return [run for run in days if run.header.day == str(day) and arm in run.header.arms]
