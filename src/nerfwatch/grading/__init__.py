"""Decide whether a reply is right. Safe on any thread, and no reply can hang or crash it."""

from collections.abc import Callable, Sequence

from nerfwatch.errors import NerfwatchError
from nerfwatch.grading import choice, maths, number, structured, text
from nerfwatch.grading.reply import MAX_REPLY_CHARACTERS, final_text
from nerfwatch.grading.result import UNPARSABLE, Grade
from nerfwatch.grading.rubric import judge_prompt, read_judgement

__all__ = [
    "GRADERS",
    "GRADER_VERSION",
    "Grade",
    "check_key",
    "grade",
    "instruction",
    "judge_prompt",
    "read_judgement",
]

# Raise this with any change that can alter a grade, so that stored replies are graded again.
GRADER_VERSION = 1

GRADERS = (
    "exact",
    "contains",
    "regex",
    "number",
    "choice",
    "math",
    "json",
    "json-schema",
    "rubric",
)

# Each takes a key, refuses it if it is unusable, and returns the function that grades a reply.
_BUILDERS: dict[str, Callable[[object], Callable[[str], Grade]]] = {
    "exact": text.exact_grader,
    "contains": text.contains_grader,
    "regex": text.regex_grader,
    "number": number.number_grader,
    "math": maths.math_grader,
    "json": structured.json_grader,
    "json-schema": structured.schema_grader,
}

_PERFECT_REPLY = {"exact": "{}", "contains": "{}", "math": "\\boxed{{{}}}"}

# No placeholders: models copy them, and "$LETTER" comes back as "$B$".
_LAST_LINE = 'End your reply with a line that starts with "ANSWER:" and then gives only'
_INSTRUCTIONS = {
    "number": f"{_LAST_LINE} the number.",
    "choice": f"{_LAST_LINE} the letter of your choice.",
    "math": f"{_LAST_LINE} the exact final answer.",
}


def grade(
    reply: str, target: object, grader: str = "exact", choices: Sequence[str] | None = None
) -> Grade:
    """Grade the final part of `reply`, without its thinking, against the key `target`."""
    grade_text = _build(target, grader, choices)
    final = final_text(reply)
    return grade_text(final) if 0 < len(final) <= MAX_REPLY_CHARACTERS else UNPARSABLE


def check_key(target: object, grader: str, choices: Sequence[str] | None = None) -> None:
    """Refuse an unknown grader, or a key that its own grader cannot accept."""
    if grader == "rubric":
        text.accepted_texts(target)
        return
    _build(target, grader, choices)
    if grader in _PERFECT_REPLY:
        for key in text.accepted_texts(target):
            if not grade(_PERFECT_REPLY[grader].format(key), key, grader).correct:
                text.refuse_key(key, f"fails the {grader} grader even as a reply. Simplify it.")


def instruction(grader: str) -> str:
    """The line that tells a model how to give its answer, or "" where none is needed."""
    return _INSTRUCTIONS.get(grader, "")


def _build(target: object, grader: str, choices: Sequence[str] | None) -> Callable[[str], Grade]:
    if grader not in GRADERS:
        raise NerfwatchError(f'unknown grader "{grader}". Use one of: {", ".join(GRADERS)}.')
    if grader == "rubric":
        raise NerfwatchError("the rubric grader needs a judge model. Use it in a run.")
    if grader == "choice":
        return choice.choice_grader(target, choices or ())
    return _BUILDERS[grader](target)
