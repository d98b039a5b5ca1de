"""A question with its answer key, and the messages that ask it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from nerfwatch.grading import Check, grader_named


@dataclass(frozen=True)
class Message:
    """One turn of a chat. One that calls tools, or is a tool's, holds itself as JSON."""

    role: Literal["system", "user", "assistant", "tools", "tool-use", "tool"]
    content: str


@dataclass(frozen=True)
class Question:
    """One question. In a chat, `prompt` is the last user message and `history` precedes it.

    `target` is a text, a list of accepted texts, or a JSON value for the JSON graders.
    It is None for a question with no key.
    `variables` are the file's other columns, for `{{name}}` in a template.
    `passages` names those that are sent before the prompt, unless a template places them.
    `withheld` has the file's own id, family or cluster, where that is not fit to publish.
    `tools` are in OpenAI's form. `follow` has any calls and results that come after the prompt.
    With `checks`, those grade it. `threshold` is then the weighted mean at which it passes.
    """

    id: str
    prompt: str
    target: Any
    choices: tuple[str, ...] = ()
    family: str | None = None
    cluster: str | None = None
    grader: str | None = None
    history: tuple[Message, ...] = ()
    variables: Mapping[str, str] = field(default_factory=dict)
    max_cost: float | None = None
    max_latency: float | None = None
    protected: bool = False
    passages: tuple[str, ...] = ()
    withheld: Mapping[str, str] = field(default_factory=dict)
    tools: tuple[Mapping[str, Any], ...] = ()
    follow: tuple[Message, ...] = ()
    checks: tuple[Check, ...] = ()
    threshold: float | None = None

    @property
    def all_checks(self) -> tuple[Check, ...]:
        return self.checks or (Check(self.grader or "exact", self.target),)


def has_key(question: Question) -> bool:
    """Whether its replies get a score."""
    return grader_named(question.grader).scored


def graders_of(questions: Iterable[Question]) -> set[str]:
    return {check.grader for question in questions for check in question.all_checks}
