"""`preflight`: is the study ready to run by itself?"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from nerfwatch.errors import NerfwatchError
from nerfwatch.jobs.watch.disclosures import validates, validations
from nerfwatch.jobs.watch.history import git
from nerfwatch.jobs.watch.lock import LOCK, REGISTRATION, Lock, locked_panel, watched_arms
from nerfwatch.jobs.watch.plan import calls_on, job_of
from nerfwatch.ledger import Run
from nerfwatch.providers import provider_of
from nerfwatch.questions import Question
from nerfwatch.records import Outcome, Plan
from nerfwatch.sampling import Amount, Call, Clock, Job, estimate, is_probe, latest_meters, open_run
from nerfwatch.study import CONFIG, Study
from nerfwatch.text import money


@dataclass(frozen=True)
class Check:
    name: str
    passed: bool
    detail: str


def preflight(study: Study, clock: Clock) -> list[Check]:
    """Every check, in order. The last make one call to each watched model, which is no sample."""
    watch, runs, now = study.watch, study.ledger.runs(), clock()
    try:
        lock, panel = locked_panel(study, runs)
    except NerfwatchError as error:
        return [Check("lock", False, str(error))]
    arms = watched_arms(study, lock)
    jobs = {arm: job_of(study, lock, panel, [arm], lock.cap_of(arm)) for arm in arms}
    # A probe is asked under other settings than the questions are.
    question = min(panel, key=lambda question: (is_probe(question), len(question.prompt)))
    budgets = {
        arm: _budget(job, calls_on(now.date(), arm, watch, lock, panel), runs, now)
        for arm, job in jobs.items()
    }
    return [
        Check("lock", True, f"The study is as it was locked on {lock.time[:10]}."),
        Check("pin", True, " ".join(provider_of(arm).pin_in_words() for arm in arms.values())),
        *_named({arm: _validation(study, runs, lock, arm) for arm in watch.models}),
        *_named(budgets),
        _tree(study),
        *_named({arm: _probe(study, jobs[arm], question, clock) for arm in watch.models}),
    ]


def _named(checks: Mapping[str, Check]) -> list[Check]:
    """Where there are several models, each check says which it is of."""
    if len(checks) == 1:
        return list(checks.values())
    return [replace(check, detail=f"{arm}: {check.detail}") for arm, check in checks.items()]


def _validation(study: Study, runs: Sequence[Run], lock: Lock, arm: str) -> Check:
    verdicts = [stored.verdict for run, stored in validations(runs, arm) if validates(run, lock)]
    step = "Run: nerfwatch validate" + (f" --arm {arm}" if len(study.watch.models) > 1 else "")
    details = {
        None: f"The study as locked has not been validated. {step}",
        "failed": f"The model differed from itself, as up to 3 in 100 do by chance. {step}",
        "limited": "The model matched itself. Every report lists what the watch may miss.",
        "passed": "The model matched itself, and each known change was detected.",
    }
    latest = verdicts[-1] if verdicts else None
    return Check("validation", latest in ("passed", "limited"), details[latest])


def _budget(job: Job, calls: list[Call], runs: Sequence[Run], now: datetime) -> Check:
    day, cap = estimate(job, calls, runs, now), Amount(job.max_spend, job.limits.plan_tokens)
    detail = f"A day should cost about {day.in_words(day.expected)}, "
    detail += f"and the spend cap is {day.in_words(cap)}."
    if not day.cap().fits(cap):
        detail += " That is too tight. To set a new cap, run: nerfwatch lock --reason TEXT"
        return Check("budget", False, detail)
    meters = latest_meters(runs)
    reasons = (provider_of(arm).held_back(meters, job.limits, now) for arm in job.arms.values())
    held = next(filter(None, reasons), None)
    return Check("budget", not held, held or detail)


def _tree(study: Study) -> Check:
    problem = next(_tree_problems(study), None)
    return Check("git", not problem, problem or "Everything public is committed.")


def _tree_problems(study: Study) -> Iterator[str]:
    changes = git(study.root, "status", "--porcelain", "--untracked-files=all", "--", ".")
    if changes is None:
        yield "The study is not in git, so nobody can check when it was registered. Run: git init"
    if git(study.root, "ls-files", "--", study.ledger.private.name):
        yield "Git tracks files in private/. Before any push, take them out of its history."
    # The record of an earlier test call must not keep the study from ever being ready.
    if any("-probe-" not in line for line in (changes or "").splitlines()):
        yield "There are uncommitted changes. Run: git add . && git commit"
    prompts = [file for arm in study.config.arms.values() for file in arm.files]
    for file in (CONFIG, LOCK, REGISTRATION, *prompts):
        if not git(study.root, "ls-files", "--", file):
            yield f"Git does not carry {file}, so a fresh clone could not run. Commit it."


def _probe(study: Study, job: Job, question: Question, clock: Clock) -> Check:
    call = Call(next(iter(job.arms)), question)
    try:
        with open_run(study.ledger, "probe", job, Plan(), clock) as runner:
            runner.announce([call])
            samples = runner.ask([call])
            if not samples:
                return Check("probe", False, runner.why)
            runner.writer.seal()
    except NerfwatchError as error:
        return Check("probe", False, str(error))
    (sample,) = samples
    if sample.outcome in (Outcome.ERROR, Outcome.REJECTED):
        return Check("probe", False, f"The test call failed: {sample.reason}.")
    served = f", as {sample.served_model}" if sample.served_model else ""
    return Check("probe", True, f"The model answered{served}. It cost {money(sample.cost or 0)}.")
