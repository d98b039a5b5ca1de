"""What the paid steps before a watch have in common."""

from collections.abc import Sequence
from datetime import timedelta

from nerfwatch.errors import NerfwatchError
from nerfwatch.files import content_hash
from nerfwatch.jobs.watch.lock import read_lock, unchanged_arms
from nerfwatch.ledger import Run, standing
from nerfwatch.providers import Dollars
from nerfwatch.records import Plan, Sample, Settings
from nerfwatch.sampling import Clock, Estimate, Job, Runner, utc_now
from nerfwatch.study import Study
from nerfwatch.text import money

UNHURRIED = timedelta(days=60)  # How long a step that is cut short can wait to go on.


class Terms(Settings):
    """One command's cap in dollars, its clock, and a price for any model that it brings in."""

    max_spend: Dollars = 5.0
    clock: Clock = utc_now
    price: tuple[Dollars, Dollars] | None = None

    def less(self, spent: float) -> "Terms":
        return self.model_copy(update={"max_spend": max(0.0, self.max_spend - spent)})


class Subject(Plan):
    subject: str


def subject_of(study: Study, name: str | None = None) -> Subject:
    """Names what a pilot or a calibration measures: the first watched model, at its effort."""
    arm = study.arm(name or study.watch.models[0])
    return Subject(subject=content_hash([arm.model, arm.effort])[:16])


def pilot_subject(study: Study) -> Subject:
    """While any locked model goes on, so does the difficulty: a new one would end its baseline."""
    lock = read_lock(study)
    kept = [arm for arm in unchanged_arms(study, lock) if arm in study.watch.models]
    if lock and lock.pilot and kept:
        return Subject(subject=lock.pilot)
    return subject_of(study, next(iter(kept), None))


def cap_in_words(job: Job, likely: Estimate) -> str:
    """The cap that binds: tokens on a subscription, and otherwise dollars."""
    return f"{job.limits.plan_tokens:,} tokens" if likely.expected.tokens else money(job.max_spend)


def finished(runs: Sequence[Run], kind: str, plan: Plan) -> list[Run]:
    """The sealed runs of this kind that had this plan."""
    return [run for run in standing(runs, kind) if run.sealed and run.plan(type(plan)) == plan]


def answered(samples: Sequence[Sample]) -> list[Sample]:
    return [sample for sample in samples if sample.answered]


def unfinished(step: str, runner: Runner) -> NerfwatchError:
    why = runner.why or "Too many calls failed."
    return NerfwatchError(
        f"The {step} is not finished. {why} Run the command again, with a higher --max-spend if "
        "the cap stopped it. It buys only what is missing."
    )
