"""Which unfinished run a job takes up, if any."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

from nerfwatch.ledger import Ledger, Run, RunWriter, regradings, standing
from nerfwatch.records import ArmRecord, Plan, Record
from nerfwatch.sampling.job import Job
from nerfwatch.sampling.progress import say


def unfinished(
    runs: Sequence[Run], kind: str, job: Job, plan: Plan, header: Record, now: datetime
) -> Run | None:
    """The latest open run that made the same calls, if its replies are recent enough to count."""
    for run in reversed(standing(runs, kind)):
        if not run.sealed and _asks_the_same(run, runs, plan, header):
            if abs(now - datetime.fromisoformat(run.header.time)) <= job.resumes_within:
                return run
            say(f"Run {run.id} was never finished, but is too old to resume. Starting a new run.")
            break
    return None


def _asks_the_same(run: Run, runs: Sequence[Run], plan: Plan, header: Record) -> bool:
    """Field by field and not by `identity`, so that a run resumes under a release that adds one."""
    then, arms = run.header, header["arms"]
    keys = [each.header.questions for each in (run, *regradings(run, runs))]
    return (
        run.plan(type(plan)) == plan
        and (header["questions"] in keys or then.asked == header.get("asked", ""))
        and (then.max_cost, then.max_latency) == (header["max_cost"], header["max_latency"])
        and then.arms.keys() == arms.keys()
        and all(then.arms[name].same_as(ArmRecord(**arm)) for name, arm in arms.items())
    )


def grades_stand(run: Run, runs: Sequence[Run], header: Record) -> bool:
    """Whether more samples can be added to the run without mixing two ways of grading."""
    if run.header.asked and run.header.questions != header["questions"]:
        return False
    if run.header.day:  # A watch grades all its days again itself, and discloses a new grader.
        return True
    return run.header.grader_version == header["grader_version"] and not regradings(run, runs)


def take_over(ledger: Ledger, run: Run, now: datetime, header: Record) -> RunWriter:
    """A new run with the replies, failures and spend of `run`. It grades them all afresh."""
    totals = {name: run.last.get(name) for name in ("spend", "plan_tokens")}
    writer = RunWriter.start(ledger, run.kind, now, header | totals | {"continues": run.id})
    same_keys = run.header.questions == header["questions"]
    for kept in ledger.kept(run.id):
        # A judge's ruling that does not say what it was asked may be on a rubric since mended.
        if kept.asked or same_keys or not kept.by_judge:
            writer.keep(replace(kept, time=kept.time or run.header.time))
    for kind in ("failure", "overrun"):
        for line in run.lines(kind):
            writer.append(kind, {name: line[name] for name in line if name != "chain"})
    say(f"The grading has changed since run {run.id}, so its replies are graded again, at no cost.")
    return writer
