"""The marks that come from outside our graders: a judge's, the user's function's, a program's."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import asdict
from typing import NamedTuple

from nerfwatch.errors import NerfwatchError
from nerfwatch.grading import (
    REPORTED,
    Check,
    Judge,
    Marks,
    OwnGraders,
    as_marks,
    as_written,
    grader_named,
    is_own,
)
from nerfwatch.providers import Arm, provider_of
from nerfwatch.questions import Question, chat_of, graders_of
from nerfwatch.questions.cells import structure
from nerfwatch.records import Chat, Reply

Marked = list[tuple[Check, Marks]]


class Hearing(NamedTuple):
    """One call to the judge."""

    check: Check
    judge: Judge
    chat: Chat


def hearings(question: Question, reply: str) -> Iterator[Hearing]:
    for check in question.all_checks:
        if task := grader_named(check.grader).judge:
            judge = task(check.target)
            yield Hearing(check, judge, [("user", judge.prompt(chat_of(question), reply))])


def own_marks(graders: OwnGraders, question: Question, reply: Reply) -> Marked:
    """Those of the user's functions and of their program. A fault in either is an error."""
    marked = []
    for check in question.all_checks:
        if is_own(check.grader):
            said = {
                "text": as_written(reply.text),
                "tool_calls": list(map(asdict, reply.tool_calls)),
                "scores": reply.scores or {},
            }
            asked = {
                "id": question.id,
                "prompt": question.prompt,
                "target": check.target,
                "choices": question.choices,
                "tools": question.tools,
                "variables": {name: structure(text) for name, text in question.variables.items()},
            }
            result = graders.call(check.grader, said, asked)
            who = f'On question "{question.id}", the grader {check.grader}'
            marked.append((check, as_marks(result, who)))
        elif check.grader == REPORTED:
            who = f'On question "{question.id}", the program'
            marked.append((check, as_marks(dict(reply.scores or {}), who)))
    return marked


def check_graders(questions: Sequence[Question], arms: Collection[Arm], own: OwnGraders) -> None:
    """Refuse, before anything is spent, what could never be graded."""
    names = graders_of(questions)
    for arm in arms:
        if REPORTED in names and not provider_of(arm).is_program:
            raise NerfwatchError(
                f"The grader {REPORTED} takes the scores that your own program returns, and "
                f"{arm.model} is a model. Choose another grader."
            )
    for name in sorted(filter(is_own, names)):
        own.load(name)
