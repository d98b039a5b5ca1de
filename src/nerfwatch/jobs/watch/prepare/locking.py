"""`lock`: freeze the design, and register it."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

from nerfwatch.errors import NerfwatchError
from nerfwatch.files import text_hash, write_file
from nerfwatch.jobs.watch.baseline import ending
from nerfwatch.jobs.watch.lock import (
    LOCK,
    REGISTRATION,
    Goal,
    Lock,
    LockNote,
    broken_record,
    changed_terms,
    lock_digest,
    locked_panel,
    panel_path,
    read_lock,
    term_hash,
    term_words,
    watched_arms,
)
from nerfwatch.jobs.watch.prepare.costs import most_of
from nerfwatch.jobs.watch.prepare.design import Design, design_study
from nerfwatch.jobs.watch.prepare.pool import keep_private
from nerfwatch.jobs.watch.prepare.registration import registration_text
from nerfwatch.jobs.watch.prepare.steps import Terms
from nerfwatch.jobs.watch.roster import lock_notes, roster_of
from nerfwatch.ledger import Run, watch_runs, write_note
from nerfwatch.providers import Arm
from nerfwatch.questions import Question
from nerfwatch.sampling import Amount
from nerfwatch.study import Study, record_deviation

_NEEDS_REASON = (
    "The watch has already run, so a new lock goes on record. Say why with --reason TEXT."
)


@dataclass(frozen=True)
class Locked:
    lock: Lock
    sentences: list[str]  # The design, unless the lock was left as it was.
    new_baselines: Sequence[str] = ()


def lock_study(
    study: Study, terms: Terms, reason: str | None = None, goal: Goal | None = None
) -> Locked:
    """Lock the study as it stands. Once it has samples, a change needs a reason."""
    with study.ledger.exclusive("watch"):
        old, sampled = read_lock(study), any(run.kind == "watch" for run in study.ledger.runs())
        unexplained = sampled and reason is None
        if unexplained and old and changed_terms(study, old):  # Before a pilot can spend.
            raise NerfwatchError(_NEEDS_REASON)
        design = design_study(study, terms, goal)
        draft, runs, now = design.lock, study.ledger.runs(), terms.clock()
        notes = lock_notes(runs)
        before = notes[-1].terms if notes else {}
        after = draft.terms | {"panel": draft.panel, "rates": term_hash(draft.rates)}
        changed = sorted(name for name in after | before if after.get(name) != before.get(name))
        if broken_record(study, old, runs):
            changed.append(f"file {LOCK} or {REGISTRATION}, now written anew")
        if old and not changed and reason is None and goal in (None, old.goal):
            keep_private(panel_path(study), design.panel)
            return Locked(old, [])
        if unexplained:
            raise NerfwatchError(_NEEDS_REASON)
        _check_caps(design)

        sentences = design.sentences()
        text = registration_text(study, draft, sentences, runs)
        lock = draft.model_copy(update={"registration": text_hash(text.encode())})
        stored = lock.model_dump_json(indent=1) + "\n"
        note = LockNote(
            lock=lock_digest(stored),
            terms=after,
            registration=lock.registration,
            watched=list(study.watch.models),
        )
        anew = _ended_baselines(runs, note)
        if sampled:
            what = _endings(study, runs, anew, now.date())
            what += f"Locked again, with changes to {term_words(changed) or 'nothing'}."
            facts = dict(note, new_baseline_for=anew)
            record_deviation(study, what, reason or "", now, "lock", **facts)
        else:
            write_note(study.ledger, "lock", now, dict(note))
        keep_private(panel_path(study), design.panel)
        write_file(study.root / REGISTRATION, text)
        write_file(study.root / LOCK, stored)
    return Locked(lock, sentences, anew)


def _ended_baselines(runs: Sequence[Run], note: LockNote) -> list[str]:
    """The models with samples that the new lock would ask or grade in another way.

    One that is retired while others go on keeps its baseline, and can come back to it.
    """
    notes = lock_notes(runs)
    last = {name: term for earlier in notes for name, term in earlier.terms.items()}
    changed = {name for name, term in note.terms.items() if term != last.get(name)}
    sampled = dict.fromkeys(arm for earlier in notes for arm in earlier.arms)
    all_are_new = sampled.keys().isdisjoint(note.watched)
    for_all = all_are_new or "panel" in changed or "grading" in changed
    return [
        arm for arm in sampled if (for_all or f"arm {arm}" in changed) and watch_runs(runs, arm)
    ]


def _endings(study: Study, runs: Sequence[Run], anew: Sequence[str], today: date) -> str:
    endings = ""
    for arm in roster_of(study, runs).watched:
        if arm not in study.watch.models:
            endings += f"{arm} is retired, and ends with {ending(study, today, arm)}. "
        elif arm in anew:
            last = ending(study, today, arm)
            endings += f"A new baseline starts for {arm}. The last one ends with {last}. "
    return endings


def _check_caps(design: Design) -> None:
    for arm, days in design.estimates.items():
        cap = design.lock.cap_of(arm)
        for day in days:
            if day.cap().dollars > cap.max_spend:
                need = sum((most_of(each) for each in design.estimates.values()), Amount())
                raise NerfwatchError(
                    f"A day's calls need about {day.in_words(need)}, which is over max_spend in "
                    "[watch]. Raise it, or ask for a smaller watch with --weekly-dollars USD."
                )
            day.check_fits(Amount(cap.max_spend, cap.plan_tokens), Amount())


def panel_to_be(study: Study, terms: Terms) -> tuple[dict[str, Arm], list[Question], float]:
    """The arms and panel as locked, or as `lock` would make them now, and what that cost."""
    before = study.ledger.runs()
    try:
        lock, panel = locked_panel(study, before)
    except NerfwatchError:
        design = design_study(study, terms)
        lock, panel = design.lock, design.panel
    spent = sum(run.spend for run in study.ledger.runs()) - sum(run.spend for run in before)
    return watched_arms(study, lock), panel, spent
