"""Anthropic's Messages, from Anthropic and from the clouds that resell it."""

import re
from urllib.parse import quote

from nerfwatch.errors import NerfwatchError
from nerfwatch.providers.api import tools
from nerfwatch.providers.api.wire import (
    THINKING_TOKENS,
    Json,
    Wire,
    counted,
    efforts_between,
    given,
    label,
    number,
    stop_reason,
)
from nerfwatch.providers.arm import EFFORTS, Arm, Effort
from nerfwatch.providers.provider import Chat
from nerfwatch.records import Reply, ToolCall

_VERSION = "2026-10-21"  # This one takes no temperature or top_p.
_STOPS = {
    "end_turn": "stop",
    "stop_sequence": "stop",
    "max_tokens": "max_tokens",
    "model_context_window_exceeded": "max_tokens",
    "refusal": "refusal",
}
_NAME = re.compile(r"claude-(?:([a-z]+)-)?(\d)(?:[-.](\d\d?)(?!\d))?")
_UNKNOWN = (4, 8)  # A name that we cannot read is treated as a recent model.
_LONG_OUTPUT = 8192


class MessagesWire(Wire):
    def __init__(self, model: str) -> None:
        super().__init__(model)
        found = _NAME.search(model.lower())
        self._line = found[1] if found else None
        self._version = (int(found[2]), int(found[3] or 0)) if found else _UNKNOWN

    @property
    def efforts(self) -> tuple[Effort, ...]:
        if self._version < (4, 6):
            return EFFORTS if self._version >= (3, 7) else ()
        some = efforts_between("low", "max", but="xhigh" if self._version == (4, 6) else "")
        return ("none", *some) if self._off() else some

    def _off(self) -> str | None:
        """The word that turns thinking off, where it can be."""
        if (self._line, self._version) == ("sonnet", (5, 5)):
            return "between_tools"
        always_from = {"opus": (5, 5), "sonnet": (5, 6), "haiku": (6, 0)}.get(self._line or "")
        return "disabled" if self._version < (always_from or (5, 0)) else None

    def _binds_thinking(self) -> bool:
        """Whether it ties earlier thinking to the exact conversation, and refuses a mismatch."""
        if self._line is None and re.search(r"claude-[a-z]", self.model):
            return True
        return self._version >= ((5, 1) if self._line in ("fable", "mythos") else (5, 5))

    def path(self, stream: bool) -> str:
        return "/v1/messages"

    def headers(self, arm: Arm) -> dict[str, str]:
        betas = ",".join(self._betas(arm)) or None
        return given(**{"anthropic-version": _VERSION, "anthropic-beta": betas})

    def _betas(self, arm: Arm) -> list[str]:
        thinking = arm.effort not in (None, "none")
        wanted = {
            "output-128k-2025-02-19": thinking and arm.max_tokens > _LONG_OUTPUT,
            "interleaved-thinking-2025-05-14": thinking and self._version >= (4, 0),
            "thinking-binding-controls-2026-08-01": self._binds_thinking(),
        }
        return [beta for beta, is_wanted in wanted.items() if is_wanted]

    def body(self, arm: Arm, chat: Chat) -> Json:
        thinking = self._thinking(arm)
        adaptive = thinking.get("type") == "adaptive"
        if adaptive and self._binds_thinking():
            thinking["block_binding"] = {"prefix_mismatch_behavior": "drop_block"}
        output = given(
            effort=arm.effort if adaptive else None,
            format=arm.schema_wanted and {"type": "json_schema", "schema": arm.schema_wanted},
        )
        return given(
            model=self.model,
            max_tokens=arm.max_tokens,
            system=[_block(text) for role, text in chat if role == "system"] or None,
            messages=[_message(turn) for turn in tools.turns(chat) if turn.role != "system"],
            tools=list(map(_tool, tools.functions(chat))),
            thinking=thinking or None,
            output_config=output or None,
            stream=False,
        )

    def _thinking(self, arm: Arm) -> Json:
        if arm.effort is None:
            return {"type": "adaptive"} if self._binds_thinking() else {}
        if arm.effort == "none":
            return {"type": self._off()}
        if self._version >= (4, 6):
            return {"type": "adaptive", "display": "summarized"}
        tokens = THINKING_TOKENS[arm.effort]
        if tokens > arm.max_tokens:
            raise NerfwatchError(
                f"{arm.model} thinks for up to {tokens:,} tokens at effort {arm.effort}, which "
                f"max_tokens = {arm.max_tokens} has no room for. Raise it, or lower the effort."
            )
        if tokens == arm.max_tokens:  # The answer needs room too.
            tokens = tokens * 3 // 4
        return {"type": "enabled", "budget_tokens": tokens, "display": "summarized"}

    def gather(self, whole: Json, event: Json) -> bool:
        match event.get("type"):
            case "message_start":
                whole |= event["message"] | {"content": [], "stop_reason": None}
                # Its count of output is only that of the first few tokens.
                whole["usage"] = (whole.get("usage") or {}) | {"output_tokens": None}
            case "content_block_start":
                whole["content"].append(event["content_block"])
            case "content_block_delta":
                if event["delta"]["type"] == "text_delta":
                    whole["content"][-1]["text"] += event["delta"]["text"]
                elif event["delta"]["type"] == "input_json_delta":
                    block = whole["content"][-1]
                    block["spelled"] = block.get("spelled", "") + event["delta"]["partial_json"]
                return True
            case "message_delta":
                whole |= given(**event["delta"])
                whole["usage"] |= given(**event.get("usage") or {})
        return False

    def read(self, whole: Json) -> Reply:
        calls = tuple(
            ToolCall.of(
                {"name": block["name"], "arguments": block.get("spelled") or block["input"]}
            )
            for block in whole["content"]
            if block["type"] == "tool_use"
        )
        stop = stop_reason(_STOPS, whole.get("stop_reason"), calls)
        text = "\n".join(block["text"] for block in whole["content"] if block["type"] == "text")
        usage = whole.get("usage") or {}
        cached = number(usage.get("cache_read_input_tokens")) or 0
        written = number(usage.get("cache_creation_input_tokens")) or 0
        fresh = number(usage.get("input_tokens"))
        counts = counted(
            text,
            inward=None if fresh is None else fresh + cached + written,
            outward=usage.get("output_tokens"),
            reasoning=(usage.get("output_tokens_details") or {}).get("thinking_tokens"),
            cached=cached,
            written=written,
        )
        model, reply_id = label(whole.get("model")), label(whole.get("id"))
        return Reply(text, stop, model, counts, reply_id=reply_id, tool_calls=calls)


class BedrockWire(MessagesWire):
    def path(self, stream: bool) -> str:
        action = "invoke-with-response-stream" if stream else "invoke"
        return f"/model/{quote(self.model, safe=':')}/{action}"

    def headers(self, arm: Arm) -> dict[str, str]:
        return {}

    def body(self, arm: Arm, chat: Chat) -> Json:
        own = {
            "anthropic_version": "bedrock-2023-05-31",
            "anthropic_beta": self._betas(arm) or None,
        }
        return given(**super().body(arm, chat) | own | {"model": None, "stream": None})

    def streaming(self) -> Json:
        return {}


class ResoldWire(MessagesWire):
    """Azure and Vertex do not offer the choice of what to do with mismatched thinking."""

    def _binds_thinking(self) -> bool:
        return False


class VertexWire(ResoldWire):
    def path(self, stream: bool) -> str:
        action = "streamRawPredict" if stream else "rawPredict"
        return f"/publishers/anthropic/models/{self.model}:{action}"

    def body(self, arm: Arm, chat: Chat) -> Json:
        return given(**super().body(arm, chat) | {"model": None, "anthropic_version": _VERSION})


def _block(text: str) -> Json:
    return {"type": "text", "text": text}


def _tool(function: Json) -> Json:
    return given(
        name=function["name"],
        description=function.get("description"),
        input_schema=function["parameters"],
        strict=function.get("strict") or None,
    )


def _message(turn: tools.Turn) -> Json:
    blocks: list[Json] = []
    for call_id, call in turn.calls:
        blocks.append(
            {"type": "tool_use", "id": call_id, "name": call.name, "input": call.arguments}
        )
    for call_id, _, output in turn.results:
        blocks.append({"type": "tool_result", "tool_use_id": call_id, "content": output})
    if not blocks and turn.role == "user":
        return {"role": "user", "content": turn.text}
    said = [_block(turn.text)] if turn.text or not blocks else []
    return {"role": turn.role, "content": said + blocks}
