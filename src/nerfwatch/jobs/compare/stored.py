"""A stored baseline: A and A-repeat, bought once and kept in a file."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from nerfwatch.errors import NerfwatchError, RunStopped
from nerfwatch.files import write_file
from nerfwatch.jobs.compare.plan import ComparePlan, calls_of, is_pairwise, job_of
from nerfwatch.ledger import Run, is_run_file, read_run
from nerfwatch.providers import Arm
from nerfwatch.questions import reading_note
from nerfwatch.records import IN_COMPARE, Plan, Sample
from nerfwatch.sampling import JUDGE, Call, Clock, Runner, Tariff, open_run, utc_now
from nerfwatch.study import Study
from nerfwatch.verdicts.compare import too_many_failed

_AGAIN = "Record it again with: nerfwatch baseline"


class BaselinePlan(Plan):
    repeats: int


def refuse_pairwise(study: Study) -> None:
    if is_pairwise(study):
        raise NerfwatchError("A stored baseline holds no replies for --grader pairwise to judge.")


def store_baseline(study: Study, arm: Mapping[str, Arm], path: Path, clock: Clock = utc_now) -> Run:
    """Ask one arm everything twice, and copy the sealed run to `path`."""
    refuse_pairwise(study)
    if path.exists() and not is_run_file(path):
        raise NerfwatchError(f"{path} exists and is not a stored baseline. Name another file.")
    path.parent.mkdir(parents=True, exist_ok=True)
    job = job_of(study, arm)
    calls, plan = calls_of(study, job), BaselinePlan(repeats=study.config.compare.repeats)
    with open_run(study.ledger, "baseline", job, plan, clock) as runner:
        runner.announce(calls)
        samples = runner.ask(calls)
        failed = sum(sample.passed(IN_COMPARE) is None for sample in samples)
        if runner.stopped or too_many_failed(failed, len(calls)):
            why = runner.why or f"{failed} of {len(calls)} calls failed."
            raise RunStopped(f"The baseline is not complete. {why} The same command resumes.")
        runner.writer.seal()
        run = runner.run()
    write_file(path, run.path.read_bytes())
    return run


def read_baseline(path: Path) -> Run:
    run = read_run(path) if is_run_file(path) else None
    if run is None or run.kind != "baseline" or not run.sealed:
        raise NerfwatchError(f"{path} is missing, or is not a whole stored baseline. {_AGAIN}")
    return run


def adopt(stored: Run, runner: Runner, tariff: Tariff, calls: Sequence[Call]) -> list[Sample]:
    """Copy the stored samples into the run, so that it reproduces alone.

    `calls` are those that the candidates are about to make.
    """
    run = runner.run()
    name = run.plan(ComparePlan).compared[0]
    if changed := _difference(stored, run, name):
        is_read_anew = stored.header.questions != run.header.questions
        note = f" {reading_note([call.question for call in calls])}" if is_read_anew else ""
        raise NerfwatchError(f"The baseline's {changed} differ from {stored.path}.{note} {_AGAIN}")
    runner.announce(calls)
    # The first release stored an id that is a question's text as it was.
    planned = {call.question.withheld.get("id", ""): call for call in calls}
    planned |= {call.question.id: call for call in calls}
    samples = {}
    for sample in stored.samples():
        question, position = planned[sample.item].question, planned[sample.item].position
        copy = sample.but(arm=name, stored=True, position=position, cost=None, meters=None)
        copy = copy.but(item=question.id, family=question.family, cluster=question.cluster)
        if stored.header.answer_key != run.header.answer_key:
            copy = copy.but(answer=None)
        # At today's price, so that a price change does not pass for a change in the candidate.
        if tariff.price and sample.usage:
            copy = copy.but(uncached_cost=tariff.price.uncached_cost(sample.usage))
        samples[copy.slot] = copy
    copied = {sample.slot for sample in run.samples() if sample.stored}
    for slot, sample in samples.items():
        if slot not in copied:
            runner.writer.append("sample", sample.line())
    return list(samples.values())


def _difference(stored: Run, run: Run, name: str) -> str | None:
    then, now = stored.header, run.header
    (arm,) = then.arms.keys() - {JUDGE}
    if then.questions != now.questions:
        return "questions or graders"
    if not then.arms[arm].same_as(now.arms[name]):
        return "model, prompt or settings"
    same_judge = JUDGE not in now.arms or then.arms[JUDGE].same_as(now.arms[JUDGE])
    if not same_judge or (then.max_cost, then.max_latency) != (now.max_cost, now.max_latency):
        return "grading rules"
    return None if stored.plan(BaselinePlan) == run.plan(BaselinePlan) else "repeats"
