"""What one cell of a question file means. Errors here leave it to the caller to say where."""

import ast
import math
import re
import warnings
from typing import Any, Literal

from nerfwatch.errors import NerfwatchError
from nerfwatch.grading import Check, spelled
from nerfwatch.questions import tools
from nerfwatch.questions.question import Message
from nerfwatch.tables import as_text, boolean_spellings, load_json

SPEAKERS: dict[str, Literal["system", "user", "assistant"]] = {
    "system": "system",
    "developer": "system",
    "user": "user",
    "human": "user",
    "example_user": "user",
    "assistant": "assistant",
    "example_assistant": "assistant",
}
QUOTED = re.compile(r"""'(?:[^'\\\n]|\\.)*'|"(?:[^"\\\n]|\\.)*\"""")
# As pandas writes a list, or an array, which has no commas.
PYTHON_LIST = re.compile(rf"\[\s*(?:(?:{QUOTED.pattern})\s*(?:,\s*)?)+\]")
WORKED_ANSWER = re.compile(r"(?:\A|\n)#### *(-?[\d.,/]+)\s*\Z")
_MEANT_AS_OBJECTS = re.compile(r"""\s*\[\s*\{\s*["'](?:grader|type|name|function)["']""")
_CHECKS = 'has checks that cannot be read. Write them in JSON: [{"grader": ..., "target": ...}].'
FLAGS = boolean_spellings(true="y x", false="") | {"": False}


def structure(value: Any) -> Any:
    """The list or object that a text spells in JSON, or else the value as it is."""
    if isinstance(value, str) and value.lstrip().startswith(("[", "{")):
        parsed = load_json(value, "a cell")
        return value if parsed is None else parsed
    return value


def chat(value: Any) -> list[Message]:
    """The messages that a prompt holds: one, unless it is a list of roles and contents."""
    turns = structure(value)
    if isinstance(turns, list) and len(turns) == 1 and isinstance(turns[0], list):
        turns = turns[0]
    if not (isinstance(turns, list) and any(isinstance(t, dict) and "role" in t for t in turns)):
        return [Message("user", as_text(value))]
    messages = [_message(turn) for turn in turns]
    if messages[-1].role == "assistant":
        raise NerfwatchError("ends with an assistant message. End it with a user message.")
    tools.check_results(messages)
    return messages


def around_the_prompt(messages: list[Message]) -> tuple[list[Message], Message, list[Message]]:
    """What precedes the user's last message, that message, and the tools' work after it."""
    place = len(messages) - 1
    if messages[place].role == "tool":
        place = max((n for n, each in enumerate(messages) if each.role == "user"), default=-1)
    if place < 0:
        raise NerfwatchError("has no user message. Add one.")
    return messages[:place], messages[place], messages[place + 1 :]


def checks(value: Any, key: Any) -> tuple[Check, ...]:
    """Those that a cell lists. One with no target of its own has the question's `key`."""
    value = structure(value) or []
    if not isinstance(value, list):
        raise NerfwatchError(_CHECKS)
    return tuple(_check(each, key) for each in value)


def refuse_unread(variables: dict[str, str]) -> None:
    """Checks or tools in the wrong form would pass for a variable, and so never be applied."""
    if _MEANT_AS_OBJECTS.match(variables.get("checks", "")):
        raise NerfwatchError(_CHECKS)
    if _MEANT_AS_OBJECTS.match(variables.get("tools", "")):
        raise NerfwatchError("has tools that are not valid JSON. Correct them.")


def _check(given: Any, key: Any) -> Check:
    if not isinstance(given, dict):
        raise NerfwatchError(_CHECKS)
    match {"target": key, "metric": None, "weight": 1} | given:
        case {
            "grader": str(grader),
            "target": target,
            "metric": str() | None as metric,
            "weight": int() | float() as weight,
            **others,
        } if not others and 0 <= weight < math.inf:
            name = spelled(grader) or ""
            is_number = isinstance(target, int | float) and not name.startswith("json")
            return Check(name, as_text(target) if is_number else target, metric, float(weight))
    raise NerfwatchError(_CHECKS)


def _message(turn: Any) -> Message:
    turn = turn if isinstance(turn, dict) else {}
    name = as_text(turn.get("name"))
    role = SPEAKERS.get(name if name.startswith("example_") else as_text(turn.get("role")).lower())
    content = turn.get("content")
    if isinstance(content, list):
        texts = [part.get("text") if isinstance(part, dict) else part for part in content]
        content = None if None in texts else "\n".join(map(as_text, texts))
    if role == "assistant" and turn.get("tool_calls"):
        return tools.tool_use(turn, as_text(content))
    if turn.get("role") == "tool" and content is not None:
        return tools.tool_result(turn, as_text(content))
    if role is None or content is None:
        raise NerfwatchError(
            "has a message that cannot be sent. Give each a role (system, user, assistant or tool) "
            "and text as its content."
        )
    return Message(role, as_text(content))


def labelled_choices(values: list[Any]) -> tuple[list[str], list[str]]:
    """The choices in one cell or in one cell each, and their labels if the file gives any."""
    options = _split(values[0]) if len(values) == 1 else values
    labels: Any = []
    if isinstance(options, dict) and isinstance(options.get("text"), list):
        labels, options = options.get("label"), options["text"]
    elif isinstance(options, dict):
        labels, options = list(options), list(options.values())
    elif all(isinstance(option, dict) and "text" in option for option in options):
        labels = [option.get("label") for option in options]
        options = [option["text"] for option in options]
    choices = [as_text(option).strip() for option in options]
    while choices and not choices[-1]:
        choices.pop()
    if "" in choices:
        raise NerfwatchError("has an empty choice. Fill it in.")
    if len(choices) == 1 or len(choices) > 26:
        raise NerfwatchError("needs 2 to 26 choices. List them as A|B|C, or as a JSON array.")
    return choices, list(map(as_text, labels)) if isinstance(labels, list) else []


def _split(value: Any) -> Any:
    value = structure(value)
    if isinstance(value, list | dict):
        return value
    text = as_text(value).strip()
    separator = next((mark for mark in "\n|;" if mark in text), "|")
    return _python_list(text) or text.split(separator)


def _python_list(text: str) -> list[str]:
    if not PYTHON_LIST.fullmatch(text):
        return []
    try:
        with warnings.catch_warnings(action="ignore"):
            return [ast.literal_eval(each) for each in QUOTED.findall(text)]
    except (ValueError, SyntaxError):
        return []


def target(value: Any, grader: str | None, *, only_text: bool) -> Any:
    """An answer key: a text, a list of accepted texts, or a JSON value."""
    wants_json = grader is not None and grader.startswith(("json", "tool-call"))
    if only_text:
        parsed = structure(value)
        if isinstance(parsed, str) and grader != "regex":
            parsed = _python_list(parsed.strip()) or parsed
        is_texts = isinstance(parsed, list) and {type(each) for each in parsed} == {str}
        # The cell [1, 2] may well be an interval, so it stays text unless its grader reads JSON.
        if wants_json or is_texts or (isinstance(parsed, dict) and parsed and grader is None):
            value = parsed
    if isinstance(value, dict) and value.keys() == {"text", "answer_start"}:  # As SQuAD has it.
        return value["text"]
    if isinstance(value, list | dict):
        return value
    text = as_text(value).strip()
    worked = WORKED_ANSWER.search(text)
    return worked[1] if worked else text


def limit(text: str, name: str) -> float | None:
    if not text:
        return None
    try:
        # 1,500 could be either of two numbers.
        number = float(text if re.fullmatch(r"[1-9]\d*,\d{3}", text) else text.replace(",", "."))
    except ValueError:
        number = math.nan
    if not 0 < number < math.inf:
        raise NerfwatchError(f'has the {name} "{text}". Write a number above 0, such as 2.5.')
    return number


def flag(text: str, name: str) -> bool:
    if text.lower() not in FLAGS:
        raise NerfwatchError(f'has "{text}" under {name}. Write true or false.')
    return FLAGS[text.lower()]
