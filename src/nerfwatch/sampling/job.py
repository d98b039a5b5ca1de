"""What the runner is asked to do: the calls, and the terms on which it may buy them."""

import hashlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from threading import Event
from typing import TypeVar

from nerfwatch.errors import NerfwatchError
from nerfwatch.files import content_hash
from nerfwatch.grading import grader_named
from nerfwatch.providers import Arm, Chat
from nerfwatch.questions import Question, chat_of
from nerfwatch.records import JUDGE, Limits, Slot

Clock = Callable[[], datetime]
_PROBES = " (probes)"
T = TypeVar("T")


def utc_now() -> datetime:
    return datetime.now(UTC)


@dataclass(frozen=True)
class Call:
    arm: str
    question: Question
    round: int = 1
    repeat: int = 1
    position: int | None = None

    @property
    def slot(self) -> Slot:
        return Slot(self.arm, self.question.id, self.round, self.repeat)


@dataclass(frozen=True)
class Job:
    arms: Mapping[str, Arm]
    questions: Sequence[Question]
    max_spend: float
    limits: Limits = field(default_factory=Limits)
    judge: Arm | None = None
    # An arm's mean output tokens, where the caller knows better than its latest run.
    lengths: Mapping[str, float] = field(default_factory=dict)
    answer_key: str | None = None  # Fixes the key under which replies are hashed.
    # An arm's settings for its probes, where those differ.
    probing: Mapping[str, Arm] = field(default_factory=dict)
    # Replies that are older say too little of the model as it is now.
    resumes_within: timedelta = timedelta(days=7)
    # Set from another thread, it ends the run as Ctrl-C does.
    interrupted: Event = field(default_factory=Event)

    def everyone(self) -> dict[str, Arm]:
        """The arms, then their settings for probes, and the judge if any question needs one."""
        arms = {**self.arms, **{name + _PROBES: arm for name, arm in self.probing.items()}}
        judged = next((q for q in self.questions if needs_judge(q)), None)
        if judged is None:
            return arms
        if self.judge is None:
            raise NerfwatchError(
                f'Question "{judged.id}" is graded by a rubric. Name the model that judges it, '
                'with --judge MODEL, or judge = "MODEL" in nerfwatch.toml.'
            )
        return {**arms, JUDGE: self.judge}

    def asked_as(self, call: Call) -> str:
        """Which of `everyone` the call goes to."""
        return call.arm + _PROBES if self._probes(call) else call.arm

    def chat(self, call: Call) -> Chat:
        arm = (self.probing if self._probes(call) else self.arms)[call.arm]
        return chat_of(call.question, arm.prompt, arm.system)

    def _probes(self, call: Call) -> bool:
        return call.arm in self.probing and is_probe(call.question)


def is_probe(question: Question) -> bool:
    return (question.family, question.grader) == ("probe", "none")


def owner(name: str) -> str:
    """The arm whose samples one of `everyone` gives."""
    return name.removesuffix(_PROBES)


def asked_hash(chat: Chat) -> str:
    return content_hash(chat)[:16]


def needs_judge(question: Question) -> bool:
    return any(grader_named(check.grader).judge for check in question.all_checks)


def by_id(questions: Iterable[Question]) -> dict[str, Question]:
    """Also by any id that is now hidden, which a run of the first release has in the clear."""
    return {name: q for q in questions for name in (q.id, q.withheld.get("id", q.id))}


def shuffled(things: Iterable[T], seed: object, key: Callable[[T], object] = str) -> list[T]:
    """A seeded order that is the same on every platform and Python version."""
    return sorted(things, key=lambda one: hashlib.sha256(f"{seed}/{key(one)}".encode()).digest())
