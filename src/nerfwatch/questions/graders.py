"""Which graders mark each question."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from nerfwatch import grading
from nerfwatch.errors import NerfwatchError
from nerfwatch.grading import CHECKS, Check
from nerfwatch.questions.cells import structure
from nerfwatch.questions.question import Question, has_key
from nerfwatch.tables import as_text


def with_graders(questions: Iterable[Question], default: str | None) -> list[Question]:
    """Each question with its grader, once that grader is known to accept its key."""
    default = grading.spelled(default)
    questions = [_with_grader(question, default) for question in questions]
    named = {check.grader: each for each in questions for check in each.all_checks}
    for name in filter(grading.is_own, named):
        _check_consent(named[name], name, default)
    if any(question.grader == CHECKS for question in questions):
        return list(map(_as_checks, questions))
    return questions


def _as_checks(question: Question) -> Question:
    """So that the metrics of those with several checks cover this question too."""
    if not has_key(question):
        return question
    return replace(question, grader=CHECKS, checks=question.all_checks)


def _check_consent(question: Question, name: str, default: str | None) -> None:
    """A question file may come from anyone, with code beside it. Only the user can ask for code."""
    if name == default and name in grading.GIVEN_GRADERS:
        return
    is_file = grading.is_own(default) and default not in grading.GIVEN_GRADERS
    if default and is_file and grading.file_of(name).samefile(grading.file_of(default)):
        return
    raise NerfwatchError(
        f'Question "{question.id}" names the grader {name}, and a question file cannot run '
        "code by itself. If you trust that code, name its file yourself with --grader."
    )


def _with_grader(question: Question, default: str | None) -> Question:
    grader = question.grader or default
    try:
        if question.checks:
            question = replace(
                question, checks=tuple(_usable(c, question) for c in question.checks)
            )
        if question.checks and grader in (CHECKS, question.checks[0].grader):
            return question
        if question.target is None and (not grader or grading.needs_key(grader)):
            return replace(question, grader="none")
        if grader := grader or _evident_grader(question):
            check = _usable(Check(grader, question.target), question)
            return replace(question, grader=grader, target=check.target)
    except NerfwatchError as error:
        raise NerfwatchError(f'Question "{question.id}": {error}') from None
    raise NerfwatchError(
        f'Question "{question.id}" has no grader. Choose one with --grader, such as exact, '
        "contains or number."
    )


def _usable(check: Check, question: Question) -> Check:
    target, grader = check.target, grading.grader_named(check.grader)
    if grader.takes_json:
        target = structure(target)
    elif grader.keyed and not grader.verbatim and _is_plain_list(target):
        target = [as_text(each) for each in target]
    if question.checks and not grader.scored:
        raise NerfwatchError(f"the grader {check.grader} gives no score. Remove that check.")
    grading.check_key(target, check.grader, question.choices)
    if grader.reads_calls and question.tools:
        offered = [tool["function"]["name"] for tool in question.tools]
        for name, _ in grading.expected_calls(target):
            if name not in offered:
                raise NerfwatchError(f'the answer calls "{name}", which is not among its tools.')
    return replace(check, target=target)


def _is_plain_list(target: Any) -> bool:
    return isinstance(target, list) and not any(isinstance(each, list | dict) for each in target)


def _evident_grader(question: Question) -> str | None:
    target = question.target
    if question.choices:
        return "choice"
    if question.tools and isinstance(target, dict | list):
        return "tool-call"
    # A list of plain values is more likely the accepted answers than a JSON array.
    return "json" if isinstance(target, dict | list) and not _is_plain_list(target) else None
