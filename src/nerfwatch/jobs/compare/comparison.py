"""A comparison from start to verdict: a first pass, and then whatever the verdict still needs."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from itertools import accumulate
from pathlib import Path
from threading import Event

import numpy as np
import polars as pl

from nerfwatch.errors import Cause, NerfwatchError
from nerfwatch.grading import PAIRWISE_VERSION
from nerfwatch.interchange import samples_of
from nerfwatch.interchange.results import read_parts
from nerfwatch.jobs.asked import keep_questions
from nerfwatch.jobs.compare.early_stop import EarlyStop
from nerfwatch.jobs.compare.judging import PAIRWISE_JUDGE, judge, with_rulings
from nerfwatch.jobs.compare.options import Given, require_candidate, study_under
from nerfwatch.jobs.compare.plan import (
    ComparePlan,
    Stored,
    calls_of,
    has_parts,
    is_pairwise,
    job_of,
    rule_of,
    units_of,
)
from nerfwatch.jobs.compare.ref import at_ref
from nerfwatch.jobs.compare.result import (
    Compared,
    CompareVerdict,
    analyses_of,
    compared_of_parts,
    results_of,
    scale_of,
    with_notes,
    worst_of,
)
from nerfwatch.jobs.compare.spelling import MetricSpelling
from nerfwatch.jobs.compare.stored import adopt, read_baseline, refuse_pairwise
from nerfwatch.jobs.verdicts import as_stored
from nerfwatch.ledger import Run
from nerfwatch.providers import Arm
from nerfwatch.records import Outcome, Sample
from nerfwatch.sampling import (
    Call,
    Clock,
    Estimate,
    Job,
    Runner,
    Tariff,
    estimate,
    open_run,
    say,
    utc_now,
)
from nerfwatch.study import Study
from nerfwatch.text import count
from nerfwatch.verdicts.compare import (
    CHECK,
    DIAGNOSIS,
    FORM,
    RECHECK,
    RULE_VERSION,
    Analysis,
    State,
    Step,
    Terms,
    is_hopeless,
    to_diagnose,
)

_FIRST_BLOCK = 10


def compare_as_given(
    names: Sequence[str], given: Given, interrupted: Event | None = None
) -> Compared:
    """Compare the first of `names` with the others, from result files or by asking them."""
    require_candidate(names)
    if given.get("from_") and not (given.get("stored") or given.get("baseline_ref")):
        return _compare_files(names, given)
    stored = Path(given["stored"]) if given.get("stored") else None
    with at_ref(names, given) as (study, arms, notes):
        compared = run_comparison(study, arms, stored, interrupted=interrupted)
    return replace(compared, notes=[*notes, *compared.notes])


def _compare_files(names: Sequence[str], given: Given) -> Compared:
    """A limit that cannot be checked is refused, since a pass would seem to vouch for it."""
    for what in ("cost", "latency"):
        if given.get(f"max_{what}") is not None:
            raise NerfwatchError(
                f"--max-{what} applies while replies are graded, so not to --from files. "
                f"Use --max-{what}-increase."
            )
    files = list(map(Path, given["from_"]))
    table = study_under(names, given).config.compare
    compared = compared_of_parts(table, read_parts(files, scale=scale_of(table), form=FORM), names)
    arms = [arm for each in compared.results for arm in (each.baseline_arm, each.candidate_arm)]
    unpriced = [arm.name for arm in arms if arm.scored and arm.mean_cost is None]
    if unpriced and given.get("max_cost_increase") is not None:
        raise NerfwatchError(
            f"The files have no costs for {unpriced[0]}, so --max-cost-increase cannot be checked. "
            "Add a cost column, or leave the option out."
        )
    return compared


def estimate_comparison(
    study: Study, arms: Mapping[str, Arm], now: datetime
) -> tuple[Estimate, Estimate, int]:
    """The first pass, one further round, and how many rounds there can be in all."""
    job, runs = job_of(study, arms), study.ledger.runs()
    first = _priced(job, calls_of(study, job), runs, now)
    further = _priced(job, calls_of(study, job, dict.fromkeys(arms, 3)), runs, now)
    rounds = Terms(**rule_of(study.config.compare).model_dump()).rounds
    return estimate(job, first, runs, now), estimate(job, further, runs, now), rounds


def _priced(job: Job, calls: list[Call], runs: Sequence[Run], now: datetime) -> list[Call]:
    """`calls`, and those that a pairwise judge will add."""
    if PAIRWISE_JUDGE not in job.arms:
        return calls
    return with_rulings(job, calls, estimate(job, calls, runs, now))


def run_comparison(
    study: Study,
    arms: Mapping[str, Arm],
    stored: Path | None = None,
    clock: Clock = utc_now,
    interrupted: Event | None = None,
) -> Compared:
    """Compare the first of `arms` with each of the others. An unfinished comparison is resumed.

    With a `stored` baseline, the baseline is asked only as far as a doubt requires.
    """
    if stored:
        refuse_pairwise(study)
    table = study.config.compare
    job = replace(job_of(study, arms), interrupted=interrupted or Event())
    kept = read_baseline(stored) if stored else None
    plan = ComparePlan(
        compared=list(arms),
        planned=len(job.questions),
        rule=rule_of(table),
        seed=table.seed,
        repeats=table.repeats,
        stored=Stored(id=kept.header.id, time=kept.header.time) if kept else None,
        pairwise=PAIRWISE_VERSION if is_pairwise(study) else None,
    )
    with open_run(study.ledger, "compare", job, plan, clock) as runner:
        keep_questions(study.ledger, runner.writer.id, job.questions, arms)
        live = _Live(study, job, plan, runner)
        if kept:
            tariff = Tariff.of(arms[live.baseline], clock())
            live.use_stored(adopt(kept, runner, tariff, live.first_pass(afresh=False)))
        else:
            calls = live.first_pass(afresh=True)
            runner.announce(_priced(job, calls, study.ledger.runs(), clock()))
        return live.conclude()


class _Live:
    """Makes the calls that the decision asks for. It decides nothing itself."""

    def __init__(self, study: Study, job: Job, plan: ComparePlan, runner: Runner) -> None:
        self._study, self._job, self._plan, self._runner = study, job, plan, runner
        self.baseline = plan.compared[0]
        self._has_parts = has_parts(job.questions)
        self._terms = plan.terms(self._has_parts)
        self._stored: Sequence[Sample] = ()
        self._afresh, self._capped = True, False
        self._samples = pl.DataFrame()

    def use_stored(self, samples: Sequence[Sample]) -> None:
        self._stored = samples
        # A run that is resumed may have set them aside already.
        self._afresh = any(
            sample.arm == self.baseline and not sample.stored and sample.round < CHECK
            for sample in self._runner.run().samples()
        )

    def first_pass(self, afresh: bool) -> list[Call]:
        calls = calls_of(self._study, self._job)
        return [call for call in calls if afresh or call.arm != self.baseline]

    def conclude(self) -> Compared:
        runner = self._runner
        analyses = self._settle()
        why_short = self._why_short(analyses)
        if calls := self._diagnosing(analyses):
            say(f"Found a regression. {count(len(calls), 'more call')} will show what broke.")
            # The verdict is paid for, so no fault in these calls may undo it.
            with suppress(NerfwatchError):
                runner.ask(calls, expect_failures=True)
            self._samples = samples_of([runner.run()], whole=True)
        results = results_of(runner.run(), self._samples, analyses)
        verdict = CompareVerdict(
            verdict=worst_of(results).verdict,
            rule_version=RULE_VERSION,
            capped=self._capped,
            has_parts=self._has_parts,
            why_short=why_short,
            results=as_stored(results),
        )
        runner.writer.append("verdict", verdict.model_dump())
        if why_short is None:
            runner.writer.seal()
        runs = self._study.ledger.runs()
        (own,) = (run for run in runs if run.id == runner.writer.id)
        return with_notes(results, own, self._samples, runs)

    def _settle(self) -> list[Analysis]:
        analyses, round_, checked = self._ask_first_pass(), 1, set[tuple[int, str]]()
        last_round = self._terms.rounds
        while not self._runner.stopped:
            if not self._afresh and self._wanted(analyses, Step.FRESH):
                say("The stored baseline cannot settle this, so the baseline is asked again now.")
                self._afresh = True
                analyses, round_ = self._ask_first_pass(), 1
            elif round_ < last_round and (wanted := self._wanted(analyses, Step.ROUND)):
                round_ += 1
                say(f"Not decided yet, so asking again: round {round_} of at most {last_round}.")
                analyses = self._ask(self._round(round_, wanted))
            elif slots := self._checks(analyses) - checked:
                checked |= slots
                analyses = self._ask(self._baseline_calls(slots))
            else:
                break
        return analyses

    def _ask_first_pass(self) -> list[Analysis]:
        plan, calls = self._plan, self.first_pass(self._afresh)
        units = units_of(self._job.questions, plan.seed)
        if plan.pairwise:
            return self._ask_in_blocks(calls, list(accumulate(map(len, units))))
        early = EarlyStop(
            self._terms, plan.compared, units, plan.repeats, self._stored, self._afresh
        )
        analyses = self._ask(calls, early)
        # The ledger has the last word on a stop: it also knows which replies were copies.
        unfinished = [each.candidate for each in analyses if each.decision.why == "unfinished"]
        if unfinished and not self._runner.stopped:
            return self._ask([call for call in calls if call.arm in (self.baseline, *unfinished)])
        return analyses

    def _ask_in_blocks(self, calls: Sequence[Call], ends: Sequence[int]) -> list[Analysis]:
        """A first pass whose scores come from a judge. `ends` is where each unit's questions do."""
        wanted, start, units = set(self._plan.compared), 0, _FIRST_BLOCK
        while True:
            end = ends[min(units, len(ends)) - 1]
            block = [c for c in calls if c.arm in wanted and start <= (c.position or 0) < end]
            analyses = self._ask(block)
            wanted = {
                each.candidate
                for each in analyses
                if not (each.decision.stopped or (each.judge and is_hopeless(each.judge)))
            }
            if self._runner.stopped or not wanted or end == ends[-1]:
                return analyses
            wanted.add(self.baseline)
            start, units = end, units + units // 2

    def _ask(self, calls: Sequence[Call], early: EarlyStop | None = None) -> list[Analysis]:
        if early:
            spelling = MetricSpelling(self._job.questions, self._terms.metrics)

            def decided(call: Call, sample: Sample) -> bool:
                spelling.check(sample)
                return early.decided(call, sample)

            self._runner.ask(calls, decided, early.wanted)
        elif self._plan.pairwise:
            judge(self._job, self._runner, calls, self._runner.ask(calls))
        else:
            self._runner.ask(calls)
        self._capped = self._runner.stopped is Cause.CAP
        run = self._runner.run()
        self._samples = samples_of([run], whole=True)
        return analyses_of(run, self._samples, replace(self._terms, capped=self._capped))

    @staticmethod
    def _wanted(analyses: Sequence[Analysis], step: Step) -> dict[str, set[str]]:
        """The questions that each candidate needs `step` for."""
        return {
            each.candidate: set(each.ids(ask.questions))
            for each in analyses
            if (ask := each.decision.ask) and ask.step is step
        }

    def _checks(self, analyses: Sequence[Analysis]) -> set[tuple[int, str]]:
        """The round and question of each call that would check the stored baseline."""
        return {
            (round_, item)
            for step, round_ in ((Step.CHECK, CHECK), (Step.RECHECK, RECHECK))
            for items in self._wanted(analyses, step).values()
            for item in items
        }

    def _baseline_calls(self, slots: set[tuple[int, str]]) -> list[Call]:
        return [
            call
            for round_ in (CHECK, RECHECK)
            for call in calls_of(self._study, self._job, {self.baseline: round_})
            if (round_, call.question.id) in slots
        ]

    def _round(self, round_: int, wanted: dict[str, set[str]]) -> list[Call]:
        """The baseline is a round ahead, for its A-repeat. A stored one covers two rounds."""
        rounds = dict.fromkeys(wanted, round_)
        if self._afresh:
            rounds[self.baseline] = round_ + 1
        elif round_ > 2:
            rounds[self.baseline] = CHECK + round_
        items = wanted | {self.baseline: set[str]().union(*wanted.values())}
        calls = calls_of(self._study, self._job, rounds)
        return [call for call in calls if call.question.id in items[call.arm]]

    def _diagnosing(self, analyses: Sequence[Analysis]) -> list[Call]:
        # Among several candidates the question is which to take, and not why one of them fell.
        if (
            self._runner.stopped
            or self._terms.rounds == 1
            or len(analyses) > 1
            or self._plan.pairwise
        ):
            return []
        (found,) = analyses
        if found.decision.verdict != "regression":
            return []
        questions = {question.id: question for question in self._job.questions}
        calls = {}
        arms = (self.baseline, found.candidate)
        for arm, times in zip(arms, to_diagnose(found.finding), strict=True):
            for row in np.flatnonzero(times).tolist():
                question = questions[found.pair.items[row]]
                for repeat in range(1, times[row] + 1):
                    calls[repeat, row, arm] = Call(arm, question, DIAGNOSIS, repeat)
        return [calls[key] for key in sorted(calls)]

    def _why_short(self, analyses: Sequence[Analysis]) -> str | None:
        """Why the run stays open, if asking the rest could settle it. What was bought is kept."""
        doubts = [each for each in analyses if each.decision.verdict == "inconclusive"]
        # A valid early stop stands even if the cap was reached while the last calls came in.
        if self._runner.stopped and doubts:
            return self._runner.why
        # A resumed run asks again after an error, but not after a rejection.
        # Nor does a new reply undo a failure that may have depended on the reply.
        can_mend = any(
            side.count(State.DOWN, State.UNSCORED)
            for each in doubts
            if each.decision.why in ("failed-calls", "judge-unreadable")
            for side in each.finding.grid.sides
        )
        outcomes = self._samples["outcome"]
        if can_mend and Outcome.ERROR in outcomes and Outcome.REJECTED not in outcomes:
            return "The calls that failed can be made again."
        return None
