"""`lock`: freeze the panel and its daily cap."""

import uuid
from dataclasses import dataclass
from datetime import datetime

from nerfwatch.errors import NerfwatchError
from nerfwatch.files import write_file
from nerfwatch.ledger.writer import timestamp, write_note
from nerfwatch.providers.connect import pinned
from nerfwatch.questions import questions_hash, write_questions
from nerfwatch.sampling.budget import Amount
from nerfwatch.sampling.estimate import Estimate, estimate, round_up
from nerfwatch.sampling.job import Job, shuffled
from nerfwatch.study.deviations import record_deviation
from nerfwatch.study.lock import (
    LOCK,
    Lock,
    changed_terms,
    panel_path,
    read_lock,
    terms_of,
    watched_arms,
)
from nerfwatch.study.study import Study
from nerfwatch.watch.plan import calls_on

# The daily cap is this many times the estimate. A guessed length can be far too low, and even a
# measured one has to leave room for the change that the watch is there to see.
_HEADROOM_MEASURED, _HEADROOM_GUESSED = 3, 15


@dataclass(frozen=True)
class Locked:
    lock: Lock
    daily: Estimate
    new_baseline: bool


def lock_study(study: Study, now: datetime, reason: str | None = None) -> Locked:
    """Lock the study as it stands. Once it has samples, a change needs a reason."""
    watch, panel = study.watch, study.questions()
    with study.ledger.exclusive("watch"):
        runs, old = study.ledger.runs(), read_lock(study)
        digest = questions_hash(panel)
        controls = shuffled([q.id for q in panel], digest)[: watch.control_questions]
        draft = Lock(
            time=timestamp(now),
            panel=digest,
            terms=terms_of(study),
            max_spend=0,
            plan_tokens=0,
            rates={question.id: 1.0 for question in panel},
            control_questions=sorted(controls) if watch.control else [],
            pins=_pins(study, old),
        )
        job = Job(watched_arms(study, draft), panel, 0, study.config.limits, study.judge())
        daily = estimate(job, calls_on(now.date(), watch, draft, panel), runs, now)
        lock = draft.model_copy(update=_caps(study, daily))

        recorded = [run.header for run in runs if run.kind == "lock"]
        before = recorded[-1]["terms"] if recorded else {}
        terms = lock.terms | {"panel": lock.panel}
        changed = sorted(name for name in terms | before if terms.get(name) != before.get(name))
        intact = old is not None and [old.digest()] == [note["lock"] for note in recorded[-1:]]
        new_baseline = False
        if old and intact and not changed and reason is None:
            lock = old
        elif not any(run.kind == "watch" for run in runs):
            write_note(study.ledger, "lock", now, {"lock": lock.digest(), "terms": terms})
        elif reason is None:
            raise NerfwatchError(
                "This study has samples, so a new lock is a deviation. Say why with --reason TEXT."
            )
        else:
            new_baseline = bool({"panel", "grading", f"arm {watch.arm}"} & set(changed))
            what = f"Locked again, with changes to: {', '.join(changed) or 'nothing'}."
            what += " A new baseline starts." if new_baseline else ""
            facts = {"lock": lock.digest(), "terms": terms, "new_baseline": new_baseline}
            record_deviation(study, what, reason, now, "lock", **facts)
        write_questions(panel_path(study), panel, canary=f"nerfwatch:{uuid.uuid4()}")
        write_file(study.root / LOCK, lock.model_dump_json(indent=1) + "\n")
    return Locked(lock, daily, new_baseline)


def _pins(study: Study, old: Lock | None) -> dict[str, dict[str, str]]:
    """What pinning fills in for each arm. An arm keeps its pins until its settings change."""
    changed = changed_terms(study, old) if old else []
    pins = {}
    for name, arm in watched_arms(study).items():
        if old and name in old.pins and f"arm {name}" not in changed:
            pins[name] = old.pins[name]
        else:
            pins[name] = {key: value for key, value in pinned(arm) if value != getattr(arm, key)}
    return pins


def _caps(study: Study, daily: Estimate) -> dict[str, float]:
    measured = all(arm.measured for arm in daily.arms)
    roomy = daily.cap(_HEADROOM_MEASURED if measured else _HEADROOM_GUESSED, reserves=4)
    dollars = round_up(roomy.dollars) if study.watch.max_spend is None else study.watch.max_spend
    tokens = min(roomy.tokens, study.config.limits.plan_tokens)
    daily.check_fits(Amount(dollars, tokens), Amount())
    return {"max_spend": dollars, "plan_tokens": tokens}
