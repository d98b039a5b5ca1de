"""Answer keys that point at a choice: by its label, by its number, or by being one."""

import re
from collections.abc import Sequence
from dataclasses import replace
from string import ascii_uppercase
from typing import Any

from nerfwatch.errors import NerfwatchError
from nerfwatch.files import content_hash
from nerfwatch.questions.columns import Roles
from nerfwatch.questions.question import Question
from nerfwatch.tables import Table, as_text, plain_name

_LETTERED = re.compile(
    r"(?:\(([A-Za-z])\)|\[([A-Za-z])\]|([A-Za-z])(?:[)．、]|[.:]\s)|([A-Z])\.)\s*(?=\S)"
)


def with_one_label(choices: list[str], labels: list[str], key: Any) -> tuple[list[str], Any]:
    """Choices without letters of their own, since they are lettered when they are sent."""
    marks = [mark for choice in choices if (mark := _LETTERED.match(choice))]
    letters = "".join(mark[mark.lastindex or 0].upper() for mark in marks)
    if choices and letters == ascii_uppercase[: len(choices)]:
        labels, choices = labels or choices, [mark.string[mark.end() :] for mark in marks]
    letter = dict(zip(labels[: len(choices)], ascii_uppercase, strict=False))
    if isinstance(key, list):
        return choices, [letter.get(as_text(each), each) for each in key]
    return choices, letter.get(key, key) if isinstance(key, str) else key


def among_distractors(key: Any, distractors: Sequence[str], prompt: str) -> tuple[list[str], str]:
    """The choices and the right one's letter. Its place is the same whenever the file is read."""
    choices = sorted({as_text(key), *distractors}, key=lambda each: content_hash([prompt, each]))
    return choices, ascii_uppercase[choices.index(as_text(key))]


def with_lettered_keys(table: Table, roles: Roles, questions: list[Question]) -> list[Question]:
    """Keys that count the choices, as letters. Only the whole file shows where it counts from."""
    multiple = [question for question in questions if question.choices]
    keys = [key for question in multiple for key in _keys(question)]
    if not all(key in map(str, range(27)) for key in keys):
        return questions
    if all(set(_keys(question)) <= set(question.choices) for question in multiple):
        return questions
    column, choices = roles["target"][0], roles["choices"]
    numeric = sum(all(re.match(r"\W?\d", each) for each in q.choices) for q in multiple)
    if 2 * numeric > len(multiple) and (len(choices) > 1 or plain_name(column) == "correct_answer"):
        raise NerfwatchError(
            f'{table.path}: "{column}" could hold the answer itself, or the number of a choice. '
            f"If the choices are the wrong answers, add --columns distractors={'+'.join(choices)}. "
            f"Otherwise write letters, or, if it counts from 0, --columns answer_index={column}."
        )
    possible = (0,) if choices == ["endings"] else (0, 1)  # HellaSwag counts from 0.
    starts = [start for start in possible if all(_fits(each, start) for each in multiple)]
    if len(starts) != 1:
        raise NerfwatchError(
            f"{table.path}: the answers number the choices, but it is not clear whether from 0 or "
            f"from 1. Write letters, or, if they count from 0, add --columns answer_index={column}."
        )
    return [_lettered(each, starts[0]) if each.choices else each for each in questions]


def _keys(question: Question) -> list[str]:
    target = question.target
    return [as_text(each) for each in (target if isinstance(target, list) else [target])]


def _fits(question: Question, start: int) -> bool:
    return all(0 <= int(key) - start < len(question.choices) for key in _keys(question))


def _lettered(question: Question, start: int) -> Question:
    letters = [ascii_uppercase[int(key) - start] for key in _keys(question)]
    return replace(question, target=letters if isinstance(question.target, list) else letters[0])
