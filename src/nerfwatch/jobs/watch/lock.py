"""`panel.lock`: what a watch has promised to ask, and the check that it still does."""

import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Literal

from pydantic import Field

from nerfwatch.errors import Cause, NerfwatchError
from nerfwatch.files import content_hash, text_hash
from nerfwatch.ledger import Run
from nerfwatch.providers import Arm, Effort
from nerfwatch.questions import (
    Question,
    public_families,
    questions_hash,
    read_questions,
    reading_note,
)
from nerfwatch.records import Plan, Settings
from nerfwatch.study import Study, require_private, validated
from nerfwatch.tables import public_id
from nerfwatch.tables.source import read_text

LOCK, REGISTRATION = "panel.lock", "PREREGISTRATION.md"
_RELOCK = 'Undo the change, or put it on record with: nerfwatch lock --reason "..."'


class Goal(Settings):
    """What a design is to meet: a week's cost, or the smallest drop to see. At most one is set."""

    weekly_dollars: float | None = Field(default=None, gt=0)
    weekly_tokens: int | None = Field(default=None, gt=0)
    weekly_points: float | None = Field(default=None, gt=0)
    mde: float | None = Field(default=None, gt=0, le=100)

    def given(self) -> dict[str, float]:
        return self.model_dump(exclude_none=True)


class Cap(Settings):
    """The most that a day may use: dollars, and on a subscription output tokens."""

    max_spend: float
    plan_tokens: int

    def less(self, runs: Sequence[Run]) -> "Cap":
        tokens = sum(run.last.get("plan_tokens") or 0 for run in runs)
        return Cap(
            max_spend=max(0.0, self.max_spend - sum(run.spend for run in runs)),
            plan_tokens=max(0, self.plan_tokens - tokens),
        )


class Lock(Settings):
    format: Literal[1] = 1
    time: str
    panel: str  # The SHA-256 of the panel's content.
    terms: dict[str, str]  # A hash of each part of the configuration that a result depends on.
    max_spend: float  # A day, for all models together.
    plan_tokens: int  # A day, on a subscription.
    rates: dict[str, float]  # Samples a day, by question id.
    weights: dict[str, float]  # Each question's weight in an average.
    control_questions: list[str]
    goal: Goal
    mde: float | None  # None where no question has a key.
    drawn_from: str  # The SHA-256 of the questions that the goal chose among.
    registration: str  # The SHA-256 of the pre-registration's text.
    pins: dict[str, dict[str, str]]  # What was filled in for each arm: a full model id, a version.
    rule_version: int = 1  # Of the rule that was registered.
    caps: dict[str, Cap] = Field(default_factory=dict)  # Each model's part of the day's.
    probe_efforts: dict[str, Effort | None] = Field(default_factory=dict)
    pilot: str | None = None  # Names the model and effort that the difficulty was set for.

    @property
    def is_of_first_release(self) -> bool:
        return self.rule_version == 1

    def cap_of(self, arm: str) -> Cap:
        return self.caps.get(arm) or Cap(max_spend=self.max_spend, plan_tokens=self.plan_tokens)


class LockNote(Plan):
    """What the ledger records of a lock."""

    lock: str  # Its digest.
    terms: dict[str, str]
    registration: str
    watched: list[str] = Field(default_factory=list)  # The first release had one, named first.

    @property
    def arms(self) -> list[str]:
        return [name.removeprefix("arm ") for name in self.terms if name.startswith("arm ")]


def lock_digest(text: str) -> str:
    """Of the file as it was stored, and not of `Lock`, which may have gained a field since."""
    return content_hash(json.loads(text))


def panel_path(study: Study) -> Path:
    return study.ledger.private / "panel.jsonl"


def questions_here(study: Study) -> list[Question]:
    """The study's own questions and then the panel, as far as this machine has them."""
    questions = []
    with suppress(NerfwatchError):
        questions += study.questions(keyless=True)
    if panel_path(study).exists():
        questions += read_questions(panel_path(study), keyless=True)
    return questions


def watched_arms(study: Study, lock: Lock | None = None) -> dict[str, Arm]:
    """The watched arms and their control, as configured or as `lock` pinned them."""
    names, pins = study.watch.everyone, lock.pins if lock else {}
    return {name: study.arm(name).model_copy(update=pins.get(name)) for name in names}


def terms_of(study: Study, lock: Lock | None = None) -> dict[str, str]:
    config, judge = study.config, study.judge()
    limits = config.limits.max_cost, config.limits.max_latency
    terms: dict[str, object] = {
        f"arm {name}": arm.settings() for name, arm in watched_arms(study).items()
    }
    terms["grading"] = [config.grader, judge.settings() if judge else None, *limits]
    terms["watch"] = study.watch.model_dump(exclude_defaults=True)
    # A scheduled run may have the panel alone, without the file that it came from.
    if config.questions and (study.root / config.questions).exists():
        questions = study.questions(keyless=True)
        if lock and lock.is_of_first_release:
            # The panel of such a lock grades a lone assertion with our grader of that name.
            questions = [q if q.grader != "contains" else replace(q, checks=()) for q in questions]
        terms["questions"] = questions_hash(questions)
    return {name: term_hash(term) for name, term in terms.items()}


def term_hash(term: object) -> str:
    return content_hash(term)[:16]


def read_lock(study: Study) -> Lock | None:
    path = study.root / LOCK
    if not path.exists():
        return None
    try:
        return validated(Lock, dict(json.loads(read_text(path))), str(path))
    except (ValueError, TypeError):
        raise NerfwatchError(f"{path} is damaged. Restore it from git or a backup.") from None


def changed_terms(study: Study, lock: Lock) -> list[str]:
    now = terms_of(study, lock)
    return [name for name in now if now[name] != lock.terms.get(name)]


def term_words(names: Sequence[str]) -> str:
    """The names of a lock's terms, as the reader knows them."""
    plain = {"watch": "the [watch] table", "rates": "how often each question is asked"}
    words = []
    for name in names:
        if name.startswith("arm "):
            words.append(f"the settings of {name.removeprefix('arm ')}")
        else:
            words.append(plain.get(name, f"the {name}"))
    return ", ".join(words)


def unchanged_arms(study: Study, lock: Lock | None) -> list[str]:
    """The arms that `lock` has just as they are set up now."""
    if lock is None:
        return []
    return [
        name
        for name, arm in watched_arms(study).items()
        if term_hash(arm.settings()) == lock.terms.get(f"arm {name}")
    ]


def broken_record(study: Study, lock: Lock | None, runs: Sequence[Run]) -> str | None:
    """What is wrong, if the lock or the pre-registration is not as the ledger records it."""
    recorded = [run.plan(LockNote).lock for run in runs if run.kind == "lock"]
    on_disk = [lock_digest(read_text(study.root / LOCK))] if lock else []
    if recorded[-1:] != on_disk:
        return f"{LOCK} is not the lock that the ledger records. {_RELOCK}"
    path = study.root / REGISTRATION
    if lock and not (path.exists() and text_hash(path.read_bytes()) == lock.registration):
        return f"The study differs from its lock: {REGISTRATION} was edited or removed. {_RELOCK}"
    return None


def locked_panel(study: Study, runs: Sequence[Run]) -> tuple[Lock, list[Question]]:
    """The lock and its panel, provided that the study is still the one that was locked."""
    watched, lock = ", ".join(study.watch.models), read_lock(study)
    if lock is None:
        raise NerfwatchError(
            f"The watch on {watched} is not locked yet. Run: nerfwatch lock", Cause.LOCK
        )
    if problem := broken_record(study, lock, runs):
        raise NerfwatchError(problem, Cause.LOCK)
    if changed := changed_terms(study, lock):
        problem = f"The study differs from its lock in {term_words(changed)}."
        if "questions" in changed:
            problem += f" {reading_note(study.questions(keyless=True))}"
        raise NerfwatchError(f"{problem} {_RELOCK}", Cause.LOCK)
    path = require_private(panel_path(study))
    panel = read_questions(path, keyless=True)
    if questions_hash(panel) != lock.panel:
        raise NerfwatchError(
            f"The panel in {path} has changed since it was locked. {_RELOCK}", Cause.LOCK
        )
    return lock, _without_private_groups(panel) if lock.is_of_first_release else panel


def _without_private_groups(panel: Sequence[Question]) -> list[Question]:
    """The first release took any `subject` for a family, and any text for a cluster.

    Withholding them changes no hash. The ids stay, since the public lock lists them all.
    """
    private = public_families([question.family for question in panel if question.family])
    found = []
    for question in panel:
        family, cluster = question.family, question.cluster
        withheld = dict(question.withheld)
        if family in private:
            withheld["family"], family = family, None
        if cluster and public_id(cluster) != cluster:
            withheld["cluster"], cluster = cluster, public_id(cluster)
        found.append(replace(question, family=family, cluster=cluster, withheld=withheld))
    return found
