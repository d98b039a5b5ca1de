"""The table of graders."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING, Any

from nerfwatch.errors import NerfwatchError
from nerfwatch.grading import assertions, calls, own, rubric, structured, text
from nerfwatch.grading.pairwise import PAIRWISE
from nerfwatch.grading.reply import MAX_REPLY_CHARACTERS
from nerfwatch.grading.result import UNPARSABLE, Grade
from nerfwatch.grading.thinking import as_written, final_text

if TYPE_CHECKING:
    from nerfwatch.records import ToolCall

# No placeholders: models copy them, and "$LETTER" comes back as "$B$".
_LAST_LINE = 'End your reply with a line that starts with "ANSWER:" and then gives only'
CHECKS, REPORTED = "checks", "reported"


@dataclass(frozen=True)
class Grader:
    # Takes a key, refuses it if it is unusable, and gives the function that grades a reply.
    # None means that a run gets the marks elsewhere: from a judge, or from the user's own code.
    build: Callable[..., Callable[[Any], Grade]] | None
    # Raise it with any change that can alter a grade, so that stored replies are graded again.
    version: int = 1
    instruction: str = ""  # Tells the model how to give its answer.
    perfect_reply: str = ""  # With the key filled in, this has to pass.
    takes_choices: bool = False
    slow: bool = False  # It can take seconds on a hostile reply.
    scored: bool = True  # If not, there is no key, and only a grade's `answer` means anything.
    keyed: bool = True  # Whether it needs a key.
    binary: bool = True  # Whether it only passes or fails.
    takes_json: bool = False  # A key that spells JSON is that value.
    verbatim: bool = False  # It sees a reply's outer spaces, and grades an empty one.
    reads_calls: bool = False  # It grades the tool calls, and not the text.
    judge: Callable[[object], rubric.Judge] | None = None

    def for_key(self, target: object, choices: Sequence[str] | None) -> Callable[[Any], Grade]:
        if self.build is None:
            needed = "a judge model" if self.judge else "more than a reply and its answer"
            raise NerfwatchError(f"this grader needs {needed}. Use it in compare or a watch.")
        return self.build(target, choices or ()) if self.takes_choices else self.build(target)


def _on_first_use(module: str, builder: str) -> Callable[..., Callable[[Any], Grade]]:
    """For a grader with so many patterns that compiling them would slow every command."""
    return lambda *key: getattr(import_module(f"nerfwatch.grading.{module}"), builder)(*key)


GRADERS = {
    "exact": Grader(text.exact_grader, version=2, perfect_reply="{}"),
    "contains": Grader(text.contains_grader, version=2, perfect_reply="{}"),
    "regex": Grader(text.regex_grader, version=2, slow=True),
    "number": Grader(
        _on_first_use("number", "number_grader"), version=3, instruction=f"{_LAST_LINE} the number."
    ),
    "choice": Grader(
        _on_first_use("choice", "choice_grader"),
        version=2,
        instruction=f"{_LAST_LINE} the letter of your choice.",
        takes_choices=True,
    ),
    "math": Grader(
        _on_first_use("maths", "math_grader"),
        version=3,
        instruction=f"{_LAST_LINE} the exact final answer.",
        perfect_reply="\\boxed{{{}}}",
        slow=True,
    ),
    "json": Grader(structured.json_grader, version=2, takes_json=True),
    "json-strict": Grader(structured.strict_json_grader, takes_json=True),
    "json-schema": Grader(structured.schema_grader, version=2, slow=True, takes_json=True),
    "tool-call": Grader(calls.calls_grader, takes_json=True, reads_calls=True),
    "rubric": Grader(None, version=2, judge=rubric.PassOrFail),
    "rubric-score": Grader(None, judge=rubric.OnAScale, binary=False, takes_json=True),
    REPORTED: Grader(None, keyed=False, binary=False),
    "none": Grader(text.keyless_grader, scored=False),
}
_OWN = Grader(None, slow=True, keyed=False, binary=False)
# Only a question's checks lead to these.
_UNLISTED = {CHECKS: Grader(None)} | {
    assertions.PROMPTFOO + kind: Grader(
        partial(assertions.assertion_grader, kind),
        slow=kind.endswith(("json", "regex")),
        verbatim=True,
    )
    for plain in assertions.KINDS
    for kind in (plain, f"not-{plain}")
}


def spelled(name: str | None) -> str | None:
    """A grader's name as we spell it. Only a file's and a function's letter case count."""
    name = (name or "").strip()
    if own.is_own(name.lower()):
        return own.PYTHON + name[len(own.PYTHON) :]
    return name.lower() or None


def grader_named(name: str | None) -> Grader:
    name = name or "exact"
    if grader := GRADERS.get(name) or _UNLISTED.get(name):
        return grader
    if own.is_own(name):
        return _OWN
    if name == PAIRWISE:
        raise NerfwatchError("pairwise works only in compare, as --grader pairwise.")
    raise NerfwatchError(
        f'unknown grader "{name}". Use one of: {", ".join(GRADERS)}, {PAIRWISE}, '
        "python/FILE.py:FUNCTION."
    )


def needs_key(name: str | None) -> bool:
    """True of an unknown grader too."""
    name = spelled(name)
    return not own.is_own(name) and (name not in GRADERS or GRADERS[name].keyed)


def grade(
    reply: str,
    target: object,
    grader: str = "exact",
    choices: Sequence[str] | None = None,
    tool_calls: Sequence["ToolCall"] = (),
) -> Grade:
    """Grade the final part of `reply`, without its thinking, against the key `target`."""
    chosen = grader_named(grader)
    grade_text = chosen.for_key(target, choices)
    if chosen.reads_calls:
        # Silence is not a decision to call nothing.
        return grade_text(tool_calls) if tool_calls or final_text(reply) else UNPARSABLE
    if chosen.verbatim and len(reply) <= MAX_REPLY_CHARACTERS:
        return grade_text(as_written(reply))
    final = final_text(reply, str(target), boxes=bool(chosen.instruction))
    return grade_text(final) if 0 < len(final) <= MAX_REPLY_CHARACTERS else UNPARSABLE


def check_key(target: object, name: str, choices: Sequence[str] | None = None) -> None:
    """Refuse an unknown grader, or a key that its own grader cannot accept."""
    grader = grader_named(name)
    if name == CHECKS:
        raise NerfwatchError("it has no checks. List them in a column named checks.")
    if grader.build is None:
        if grader.judge:
            grader.judge(target)
        return
    grader.for_key(target, choices)
    if not grader.perfect_reply:
        return
    for key in text.accepted_texts(target):
        if not grade(grader.perfect_reply.format(key), key, name).correct:
            text.refuse_key(key, f"would be marked wrong by the {name} grader itself. Simplify it.")


def instruction(name: str | None) -> str:
    return GRADERS[name].instruction if name in GRADERS else ""


def version_of(names: Iterable[str | None]) -> int:
    """One number for a set of graders: 1 at first, and higher whenever one of theirs is."""
    return 1 + sum(grader_named(name).version - 1 for name in set(names))
