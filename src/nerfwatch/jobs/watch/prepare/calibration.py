"""`calibrate`: screen the pool for flaky questions, and confirm them on fresh samples."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import count, islice
from statistics import fmean

import numpy as np

from nerfwatch.jobs.watch.prepare.pilot import set_dial
from nerfwatch.jobs.watch.prepare.pool import pool_of
from nerfwatch.jobs.watch.prepare.steps import (
    UNHURRIED,
    Terms,
    answered,
    cap_in_words,
    finished,
    subject_of,
)
from nerfwatch.ledger import Run, standing
from nerfwatch.questions import Question, has_key, questions_hash
from nerfwatch.records import IN_WATCH, Plan, Sample, Slot
from nerfwatch.sampling import Call, Job, Runner, estimate, open_run, say, shuffled
from nerfwatch.stats import screening
from nerfwatch.stats.arrays import Flags, Ints
from nerfwatch.stats.screening import Tally
from nerfwatch.study import Study

SCREEN, FRESH = 1, 2  # The first round screens the pool, and the second confirms.
_MOST_FAILURES = 2  # Of one question, in one sitting.


class CalibrationPlan(Plan):
    subject: str
    plain: bool
    panel_size: int


@dataclass(frozen=True)
class Calibration:
    """A run's samples, tallied over the pool as it is now."""

    run: Run
    pool: list[Question]
    screen: Tally
    fresh: Tally

    def memorised(self) -> Flags:
        _, family = np.unique([each.family or "" for each in self.pool], return_inverse=True)
        return screening.memorised(self.screen + self.fresh, family)

    def panel(self, size: int) -> Ints:
        return screening.panel_of(self.screen, size, self.memorised())


@dataclass(frozen=True)
class Findings:
    """What calibration found of `arm`, by question id.

    Pass rates are the flaky questions', in percent.
    """

    arm: str
    finished: bool
    why_short: str
    samples: int
    spend: float
    output_tokens: int
    flaky: list[str]
    always_right: list[str]
    always_wrong: list[str]
    likely_memorised: list[str]
    not_screened: list[str]
    panel: list[str]
    screening_pass_rate: float | None
    fresh_pass_rate: float | None


def calibration_of(pool: Sequence[Question], runs: Sequence[Run]) -> Calibration | None:
    """The latest calibration that scored any of these questions, finished or not."""
    for run in reversed(standing(runs, "calibrate")):
        found = _tallied(run, pool)
        if found.screen.scored.any():
            return found
    return None


def calibrate(study: Study, terms: Terms, plain: bool = False) -> Findings:
    """Calibrate, or go on from where the last try stopped. The cap covers the pilot too.

    It goes by the first watched model, and by the questions that have a key.
    """
    watch, dial = study.watch, set_dial(study, terms)
    pool, arm = list(filter(has_key, pool_of(study, dial.levels))), watch.models[0]
    if not pool:
        return Findings(arm, True, "", 0, 0, 0, [], [], [], [], [], [], None, None)
    arms = {arm: study.arm(arm)}
    job = Job(arms, pool, terms.less(dial.spend).max_spend, study.config.limits, study.judge())
    job = replace(job, resumes_within=UNHURRIED)
    plan = CalibrationPlan(
        subject=subject_of(study).subject, plain=plain, panel_size=watch.panel_size
    )
    done = finished(standing(study.ledger.runs(), "calibrate")[-1:], "calibrate", plan)
    if done and done[0].header.questions == questions_hash(pool):
        say(f"Run {done[0].id} has already calibrated these questions. Nothing was bought.")
        return _findings(_tallied(done[0], pool), arm, watch.panel_size, "")
    with open_run(study.ledger, "calibrate", job, plan, terms.clock) as runner:
        _announce(runner, job, terms, plain)
        why = _sample(runner, arm, _in_order(pool), watch.panel_size, plain)
        if not why:
            runner.writer.seal()
        return _findings(_tallied(runner.run(), pool), arm, watch.panel_size, why)


def _announce(runner: Runner, job: Job, terms: Terms, plain: bool) -> None:
    if done := len(answered(runner.run().samples())):
        say(f"Resuming run {runner.writer.id}: {done} samples are on record.")
    calls = [Call(arm, question) for arm in job.arms for question in job.questions]
    once = estimate(job, calls, runner.writer.ledger.runs(), terms.clock())
    times = "4 to 12 times that" if plain else "up to about 6 times that"
    say(
        f"Asking each of the {len(calls)} questions once should cost {once.likely()}. "
        f"Calibration takes {times}. The spend cap is {cap_in_words(job, once)}."
    )


def _sample(runner: Runner, arm: str, pool: Sequence[Question], size: int, plain: bool) -> str:
    """Ask batches until the design wants no more. Gives why it stopped short, if it did.

    Each batch follows from the samples on record alone, so a run resumes wherever it was cut.
    """
    next_batch = screening.plain_batch if plain else screening.adaptive_batch
    places = {question.id: place for place, question in enumerate(pool)}
    new = answered(runner.run().samples())
    screen = fresh = Tally.empty(len(pool))
    taken: set[Slot] = set()
    failures: Counter[str] = Counter()
    while True:
        taken.update(sample.slot for sample in new)
        screen, fresh = screen + _tally(new, places, SCREEN), fresh + _tally(new, places, FRESH)
        able = np.array([failures[question.id] < _MOST_FAILURES for question in pool])
        more_screen, more_fresh = next_batch(screen, fresh, size, able)
        calls: list[Call] = []
        for round_, more in ((SCREEN, more_screen), (FRESH, more_fresh)):
            for place in np.flatnonzero(more).tolist():
                calls += islice(_untaken(arm, pool[place], round_, taken), more[place])
        if not calls:
            return "" if screen.scored.any() else "No call gave a reply that could be scored."
        if runner.stopped:
            return runner.why
        samples = runner.ask(calls)
        failures.update(sample.item for sample in samples if not sample.answered)
        new = answered(samples)


def _untaken(arm: str, question: Question, round_: int, taken: set[Slot]) -> Iterator[Call]:
    calls = (Call(arm, question, round_, repeat) for repeat in count(1))
    return (call for call in calls if call.slot not in taken)


def _in_order(pool: Sequence[Question]) -> list[Question]:
    # Screening may stop early, and files often list one family after another.
    return shuffled(pool, "calibrate", key=lambda question: question.id)


def _tallied(run: Run, pool: Sequence[Question]) -> Calibration:
    pool, samples = _in_order(pool), answered(run.samples())
    places = {question.id: place for place, question in enumerate(pool)}
    return Calibration(run, pool, _tally(samples, places, SCREEN), _tally(samples, places, FRESH))


def _tally(samples: Iterable[Sample], places: dict[str, int], round_: int) -> Tally:
    tally = Tally.empty(len(places))
    for sample in samples:
        if sample.round != round_ or sample.item not in places:
            continue
        place = places[sample.item]
        tally.tokens[place] += sample.output_tokens or 1
        if sample.passed(IN_WATCH) is None:
            tally.unscored[place] += 1
        else:
            # As in the watch, a sample's accuracy is the mean of its scores.
            score = fmean(each.value for each in sample.scores) if sample.scores else 0.0
            tally.right[place] += score
            tally.wrong[place] += 1 - score
    return tally


def _findings(found: Calibration, arm: str, size: int, why_short: str) -> Findings:
    screen, both = found.screen, found.screen + found.fresh

    def named(chosen: Flags | Ints) -> list[str]:
        return sorted(found.pool[place].id for place in np.arange(len(found.pool))[chosen])

    def pass_rate(tally: Tally) -> float | None:
        own = screen.mixed & (tally.scored > 0)
        return 100 * float(np.mean(tally.right[own] / tally.scored[own])) if own.any() else None

    return Findings(
        arm=arm,
        finished=not why_short,
        why_short=why_short,
        samples=int(both.taken.sum()),
        spend=found.run.spend,
        output_tokens=int(both.tokens.sum()),
        flaky=named(screen.mixed),
        always_right=named((screen.right > 0) & ~screen.mixed),
        always_wrong=named((screen.wrong > 0) & ~screen.mixed),
        likely_memorised=named(found.memorised()),
        not_screened=named(screen.scored == 0),
        panel=named(found.panel(size)) if screen.scored.any() else [],
        screening_pass_rate=pass_rate(screen),
        fresh_pass_rate=pass_rate(found.fresh),
    )
