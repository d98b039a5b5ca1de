"""The grader of tool calls."""

import json
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from nerfwatch.grading.result import Grade
from nerfwatch.grading.structured import canonical
from nerfwatch.grading.text import refuse_key

if TYPE_CHECKING:
    from nerfwatch.records import ToolCall

_FORM = 'is not a tool call. Write {"name": ..., "arguments": {...}}, a list of those, or [].'
_MEMBERS = {"name", "arguments", "id", "type"}


def expected_calls(target: object) -> list[tuple[str, str | None]]:
    """Each call's name, and its arguments unless the key leaves them open."""
    from nerfwatch.records import ToolCall  # It brings pydantic, which no other grader needs.

    expected = []
    calls: list[Any] = target if isinstance(target, list) else [target]
    for each in calls:
        try:
            call = ToolCall.of(each)
        except ValueError:
            refuse_key(target, _FORM)
        named = each.get("function", each)
        # Arguments under another name, such as "args", would otherwise go unchecked.
        if not isinstance(call.arguments, dict) or named.keys() - _MEMBERS:
            refuse_key(target, _FORM)
        expected.append((call.name, _spelled(call) if "arguments" in named else None))
    return expected


def calls_grader(target: object) -> Callable[[Sequence["ToolCall"]], Grade]:
    """The reply makes the key's calls and no other, in any order."""
    # Those with arguments choose first, since the others can take any call of their name.
    expected = sorted(expected_calls(target), key=lambda call: call[1] is None)

    def grade(calls: Sequence["ToolCall"]) -> Grade:
        made = sorted((call.name, _spelled(call)) for call in calls)
        left = list(made)
        for name, arguments in expected:
            fitting = [call for call in left if call[0] == name and arguments in (None, call[1])]
            if fitting:
                left.remove(fitting[0])
        return Grade(len(made) == len(expected) and not left, json.dumps(made))

    return grade


def _spelled(call: "ToolCall") -> str:
    text = json.dumps(call.arguments, default=str)
    return canonical(text) or text
