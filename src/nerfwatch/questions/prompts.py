"""How a question is put to a model."""

import re
from string import ascii_uppercase

from nerfwatch import grading
from nerfwatch.errors import NerfwatchError
from nerfwatch.questions.cells import structure
from nerfwatch.questions.question import Message, Question
from nerfwatch.records import Chat
from nerfwatch.records.chat import TOOLS
from nerfwatch.tables import as_text

QUESTION_NAMES = ("question", "prompt", "input")
# Single braces count only around the question, so that a template can hold an example in JSON.
PLACEHOLDER = re.compile(r"\{\{\s*([^\W\d][^{}\n]*)\}\}|\{(question|prompt|input)\}")


def render(
    question: Question, template: str | None = None, system: str | None = None
) -> tuple[Message, ...]:
    """The messages that are sent. `system` comes before a system message of the question's own."""
    options = zip(ascii_uppercase, question.choices, strict=False)
    appendix = (
        "\n".join(f"{letter}) {choice}" for letter, choice in options),
        *dict.fromkeys(grading.instruction(check.grader) for check in question.all_checks),
    )
    used = variables_in(template)
    unplaced = [name for name in question.passages if name.strip().lower() not in used]
    passage = _paragraphs(*(_passage(question.variables[name]) for name in unplaced))
    asked = _paragraphs(passage, question.prompt, *appendix)
    if template:
        text = _fill(template, question, asked)
        if used.intersection(QUESTION_NAMES):
            asked = text
        elif used:  # With variables the template is the question. Without, it only introduces it.
            asked = _paragraphs(passage, text.rstrip(), *appendix)
        else:
            asked = _paragraphs(text.rstrip(), asked)
    opening = [Message("system", system)] if system else []
    tools = [Message(TOOLS, as_text(list(question.tools)))] if question.tools else []
    return (*tools, *opening, *question.history, Message("user", asked), *question.follow)


def chat_of(question: Question, template: str | None = None, system: str | None = None) -> Chat:
    return [(turn.role, turn.content) for turn in render(question, template, system)]


def variables_in(template: str | None) -> set[str]:
    return {_name(match).lower() for match in PLACEHOLDER.finditer(template or "")}


def _passage(text: str) -> str:
    parts = structure(text)
    is_several = isinstance(parts, list) and all(isinstance(part, str) for part in parts)
    return _paragraphs(*parts) if is_several else text.strip()


def _name(placeholder: re.Match[str]) -> str:
    return (placeholder[1] or placeholder[2]).strip()


def _fill(template: str, question: Question, asked: str) -> str:
    values = {name.strip().lower(): text for name, text in question.variables.items()}
    values |= dict.fromkeys(QUESTION_NAMES, asked)

    def value(placeholder: re.Match[str]) -> str:
        name = _name(placeholder)
        if name.lower() not in values:
            known = ", ".join(("question", *question.variables))
            raise NerfwatchError(
                f'The prompt has "{{{{{name}}}}}", which question "{question.id}" cannot fill. '
                f"Use one of: {known}."
            )
        return values[name.lower()]

    return PLACEHOLDER.sub(value, template)


def _paragraphs(*parts: str) -> str:
    return "\n\n".join(part for part in parts if part)
