"""OpenAI's Responses."""

import json
from collections.abc import Iterator

from nerfwatch.providers.api import openai_models, tools
from nerfwatch.providers.api.wire import Json, Wire, counted, given, label, likeliest, stop_reason
from nerfwatch.providers.arm import Arm, Effort
from nerfwatch.providers.provider import Chat
from nerfwatch.records import Reply, ToolCall

_STOPS = {"completed": "stop", "max_output_tokens": "max_tokens", "content_filter": "refusal"}
_ENDINGS = ("response.completed", "response.incomplete", "response.failed")


class ResponsesWire(Wire):
    @property
    def efforts(self) -> tuple[Effort, ...] | None:
        return openai_models.efforts(self.model)

    def path(self, stream: bool) -> str:
        return "/responses"

    def body(self, arm: Arm, chat: Chat) -> Json:
        thinking = openai_models.is_thinking(self.model, arm.effort)
        # Unlike chat completions, this protocol is strict unless it is told otherwise.
        offered = [{"type": "function", "strict": False} | each for each in tools.functions(chat)]
        return given(
            model=self.model,
            input=[item for turn in tools.turns(chat) for item in _items(turn)],
            tools=offered or None,
            max_output_tokens=arm.max_tokens,
            store=False,
            include=self._included(),
            reasoning={"effort": arm.effort} if arm.effort else None,
            text={"format": _format(arm.response_format)} if arm.response_format else None,
            **({} if thinking else {"temperature": arm.temperature, "top_p": arm.top_p}),
        )

    def _included(self) -> list[str]:
        return [] if self.efforts == () else ["reasoning.encrypted_content"]

    def logprobs(self, arm: Arm, top: int) -> Json:
        if openai_models.is_thinking(self.model, arm.effort):
            return {}
        return {"include": [*self._included(), "message.output_text.logprobs"], "top_logprobs": top}

    def gather(self, whole: Json, event: Json) -> bool:
        if event.get("type") in _ENDINGS:
            whole |= event["response"]
        return bool(event.get("delta"))

    def read(self, whole: Json) -> Reply:
        cut = (whole.get("incomplete_details") or {}).get("reason")
        stop = stop_reason(_STOPS, cut or whole.get("status"))
        messages = [item for item in whole["output"] if item["type"] == "message"]
        parts = [part for message in messages for part in message["content"]]
        text = "\n".join(part.get("text") or part.get("refusal") or "" for part in parts)
        tokens = [token for part in parts for token in part.get("logprobs") or []]
        usage = whole.get("usage") or {}
        details = usage.get("input_tokens_details") or {}
        return Reply(
            text,
            "refusal" if any(part["type"] == "refusal" for part in parts) else stop,
            label(whole.get("model")),
            counted(
                text,
                inward=usage.get("input_tokens"),
                outward=usage.get("output_tokens"),
                total=usage.get("total_tokens"),
                reasoning=(usage.get("output_tokens_details") or {}).get("reasoning_tokens"),
                cached=details.get("cached_tokens"),
                written=details.get("cache_write_tokens"),
            ),
            reply_id=label(whole.get("id")),
            logprobs=likeliest(tokens[0].get("top_logprobs"), "logprob") if tokens else None,
            tool_calls=tuple(
                ToolCall.of(i) for i in whole["output"] if i["type"] == "function_call"
            ),
        )


def _items(turn: tools.Turn) -> Iterator[Json]:
    if turn.text or not (turn.calls or turn.results):
        yield _message(turn.role, turn.text)
    for name, call in turn.calls:
        arguments = json.dumps(call.arguments, ensure_ascii=False)
        yield {"type": "function_call", "call_id": name, "name": call.name, "arguments": arguments}
    for name, _, output in turn.results:
        yield {"type": "function_call_output", "call_id": name, "output": output}


def _message(role: str, text: str) -> Json:
    if role == "assistant":
        part = {"type": "output_text", "text": text, "annotations": [], "logprobs": []}
        return {"type": "message", "role": role, "content": [part], "status": "completed"}
    role = "developer" if role == "system" else role
    return {"type": "message", "role": role, "content": [{"type": "input_text", "text": text}]}


def _format(wanted: Json) -> Json:
    return {"type": wanted["type"], **wanted.get("json_schema", {})}
