"""The tools that a question offers, and their use in its chat, all in OpenAI's form."""

import json
from collections.abc import Sequence
from typing import Any

from nerfwatch.errors import NerfwatchError
from nerfwatch.questions.question import Message
from nerfwatch.records.chat import TOOL_RESULT, TOOL_USE, ToolCall, portable_name
from nerfwatch.tables import as_text

Json = dict[str, Any]
# BFCL names types as Python does.
_TYPES = {"dict": "object", "float": "number", "tuple": "array", "list": "array"}
_OF_A_TOOL = {"name", "description", "parameters", "strict"}


def offered(value: Any) -> tuple[Json, ...]:
    if not value:
        return ()
    tools = tuple(map(_tool, value if isinstance(value, list) else [value]))
    names = [portable_name(tool["function"]["name"]) for tool in tools]
    if len(set(names)) < len(names):
        raise NerfwatchError("has two tools whose names an API cannot tell apart. Rename one.")
    return tools


def _tool(given: Any) -> Json:
    match given:
        case {"function": {"name": str(name)} as tool} | ({"name": str(name)} as tool) if (
            name and given.get("type", "function") == "function"
        ):
            parameters = tool.get("parameters") or tool.get("input_schema") or {"type": "object"}
        case _:
            parameters = None
    if not isinstance(parameters, dict):
        raise NerfwatchError(
            'has a tool that cannot be sent. Write each as {"type": "function", "function": '
            '{"name": ..., "parameters": {...}}}.'
        )
    function = {key: value for key, value in tool.items() if key in _OF_A_TOOL}
    return {"type": "function", "function": function | {"parameters": _schema(parameters)}}


def _schema(schema: Any) -> Any:
    if not isinstance(schema, dict):
        return schema
    schema, kind = dict(schema), schema.get("type")
    if kind == "any":
        del schema["type"]
    elif isinstance(kind, str):
        schema["type"] = _TYPES.get(kind, kind)
    if isinstance(members := schema.get("properties"), dict):
        schema["properties"] = {name: _schema(member) for name, member in members.items()}
    if "items" in schema:
        schema["items"] = _schema(schema["items"])
    return schema


def tool_use(turn: Json, text: str) -> Message:
    """An assistant's message that calls tools."""
    try:
        calls = [(each["id"], ToolCall.of(each)) for each in turn["tool_calls"]]
    except (ValueError, TypeError, KeyError):
        calls = []
    if not calls or not all(isinstance(call.arguments, dict) for _, call in calls):
        raise NerfwatchError(
            "has a tool call that cannot be sent. Give each an id, and a function with a name "
            "and arguments in JSON."
        )
    spelled = [
        {
            "id": as_text(name),
            "type": "function",
            "function": {"name": call.name, "arguments": as_text(call.arguments)},
        }
        for name, call in calls
    ]
    return Message(
        TOOL_USE, as_text({"role": "assistant", "content": text or None, "tool_calls": spelled})
    )


def tool_result(turn: Json, text: str) -> Message:
    call = as_text(turn.get("tool_call_id"))
    return Message(TOOL_RESULT, as_text({"role": "tool", "tool_call_id": call, "content": text}))


def check_results(messages: Sequence[Message]) -> None:
    """Every API refuses a call without its result, and a result without its call."""
    waiting: list[str] = []
    for message in (*messages, Message("user", "")):
        if message.role == TOOL_RESULT:
            if (call := json.loads(message.content)["tool_call_id"]) not in waiting:
                raise NerfwatchError("has a tool's result for no call. Correct its tool_call_id.")
            waiting.remove(call)
        elif waiting:
            raise NerfwatchError("has a tool call with no result. Add the tool's message after it.")
        elif message.role == TOOL_USE:
            waiting = [call["id"] for call in json.loads(message.content)["tool_calls"]]
