"""OpenAI's chat completions, which most other services and local servers speak too."""

import json
import math
import re
from dataclasses import replace

from nerfwatch.providers.api import openai_models, tools
from nerfwatch.providers.api.wire import (
    Json,
    Wire,
    counted,
    given,
    label,
    likeliest,
    number,
    stop_reason,
)
from nerfwatch.providers.arm import Arm, Effort
from nerfwatch.providers.provider import Chat
from nerfwatch.records import Reply, ToolCall

_STOPS = (
    dict.fromkeys(("stop", "eos", "eos_token", "end_turn", "stop_sequence"), "stop")
    | dict.fromkeys(("length", "max_tokens", "model_length"), "max_tokens")
    | dict.fromkeys(("content_filter", "refusal"), "refusal")
)
_THOUGHT = re.compile(r"<think[^>]*>.*?</think>", re.DOTALL)
_NO_REAL_ID = re.compile(r"chatcmpl-\d{1,3}")  # Ollama draws one of 999, so they repeat.
_TICKS_A_DOLLAR = 1e10  # xAI's unit of cost.


class ChatWire(Wire):
    def path(self, stream: bool) -> str:
        return "/chat/completions"

    def body(self, arm: Arm, chat: Chat) -> Json:
        offered = [{"type": "function", "function": each} for each in tools.functions(chat)]
        return given(
            model=self.model,
            messages=tools.messages(chat),
            tools=offered or None,
            temperature=arm.temperature,
            top_p=arm.top_p,
            response_format=arm.response_format,
            **{self._limit(): arm.max_tokens},
            **(self._effort(arm.effort) if arm.effort else {}),
        )

    def _limit(self) -> str:
        return "max_completion_tokens" if openai_models.is_reasoning(self.model) else "max_tokens"

    def _effort(self, effort: Effort) -> Json:
        return {"reasoning_effort": effort}

    def streaming(self) -> Json:
        return {"stream": True, "stream_options": {"include_usage": True}}

    def logprobs(self, arm: Arm, top: int) -> Json:
        return {"logprobs": True, "top_logprobs": top}

    def gather(self, whole: Json, event: Json) -> bool:
        # A stream has no stop reason until it gives one, while a whole body may lack the field.
        empty = {"message": {"content": "", "refusal": ""}, "streamed": True}
        (choice,) = whole.setdefault("choices", [empty])
        whole |= {key: value for key, value in event.items() if value and key != "choices"}
        piece = (event.get("choices") or [{}])[0]
        delta = piece.get("delta") or {}
        for key in ("content", "refusal"):
            choice["message"][key] += _text(delta.get(key))
        for part in delta.get("tool_calls") or ():
            _gather_call(choice["message"].setdefault("tool_calls", []), part)
        choice["finish_reason"] = piece.get("finish_reason") or choice.get("finish_reason")
        if not _first_token(choice):
            choice["logprobs"] = piece.get("logprobs")
        return any(value for key, value in delta.items() if key != "role")

    def read(self, whole: Json) -> Reply:
        choice, usage = whole["choices"][0], whole.get("usage") or {}
        message, finish = choice["message"], choice.get("finish_reason")
        text = _text(message.get("content"))
        calls = tuple(map(ToolCall.of, message.get("tool_calls") or ()))
        if (text or calls) and not finish and not choice.get("streamed"):
            finish = "stop"
        stop = stop_reason(_STOPS, finish, calls)
        details = usage.get("prompt_tokens_details") or {}
        ticks = number(usage.get("cost_in_usd_ticks"), below=math.inf)
        reply_id = label(whole.get("id"))
        return Reply(
            _text(message.get("refusal")) or _without_thought(text),
            "refusal" if message.get("refusal") else stop,
            label(whole.get("model")),
            counted(
                text,
                inward=usage.get("prompt_tokens"),
                outward=usage.get("completion_tokens"),
                total=usage.get("total_tokens"),
                reasoning=(usage.get("completion_tokens_details") or {}).get("reasoning_tokens"),
                cached=details.get("cached_tokens") or usage.get("prompt_cache_hit_tokens"),
                written=details.get("cache_write_tokens"),
            ),
            reply_id=None if _NO_REAL_ID.fullmatch(reply_id or "") else reply_id,
            system_fingerprint=label(whole.get("system_fingerprint")),
            host=label(whole.get("provider")),
            billed=None if ticks is None else ticks / _TICKS_A_DOLLAR,
            logprobs=likeliest(_first_token(choice).get("top_logprobs"), "logprob"),
            tool_calls=calls,
        )


class OpenAIChatWire(ChatWire):
    @property
    def efforts(self) -> tuple[Effort, ...] | None:
        return openai_models.efforts(self.model)


class OllamaWire(ChatWire):
    def _limit(self) -> str:
        return "max_tokens"

    def _effort(self, effort: Effort) -> Json:
        return {"reasoning": {"effort": effort}}


class OpenRouterWire(OllamaWire):
    def body(self, arm: Arm, chat: Chat) -> Json:
        # Left alone, it draws a host for each call, among them ones that drop settings or train.
        routing = {
            "sort": "price",
            "allow_fallbacks": False,
            "require_parameters": True,
            "data_collection": "deny",
        }
        return super().body(arm, chat) | {"provider": routing}

    def read(self, whole: Json) -> Reply:
        usage = whole.get("usage") or {}
        cost = number(usage.get("cost"))
        if cost is not None and usage.get("is_byok"):  # The host bills the user's own key too.
            cost += number((usage.get("cost_details") or {}).get("upstream_inference_cost")) or 0
        return replace(super().read(whole), billed=cost)


class DeepSeekWire(ChatWire):
    @property
    def efforts(self) -> tuple[Effort, ...]:
        return ("none", "low", "high", "max")

    def _effort(self, effort: Effort) -> Json:
        return {"thinking": {"type": "disabled"}} if effort == "none" else super()._effort(effort)


def _gather_call(calls: list[Json], part: Json) -> None:
    """Some servers give every call the index 0, or none, and only a new id tells them apart."""
    same = [
        call
        for call in calls
        if call["index"] == part.get("index") and (part.get("id") or call["id"]) == call["id"]
    ]
    function = part.get("function") or {}
    if not same or (part.get("index") is None and not part.get("id") and function.get("name")):
        same = [{"index": part.get("index"), "id": part.get("id"), "name": "", "arguments": ""}]
        calls += same
    arguments = function.get("arguments") or ""
    same[-1]["name"] = same[-1]["name"] or function.get("name") or ""
    same[-1]["arguments"] += arguments if isinstance(arguments, str) else json.dumps(arguments)


def _text(content: str | list[Json] | None) -> str:
    if isinstance(content, list):
        return "".join(part["text"] for part in content if part.get("type") == "text")
    return "" if content is None else content + ""  # Any other type makes the reply unreadable.


def _without_thought(text: str) -> str:
    answer, found = _THOUGHT.subn("", text, count=1)
    return answer.strip() if found else text


def _first_token(choice: Json) -> Json:
    match choice.get("logprobs"):
        case {"content": [dict() as first, *_]}:
            return first
    return {}
