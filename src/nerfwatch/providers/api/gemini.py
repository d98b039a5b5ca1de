"""Google's generateContent, from the Gemini API and from Vertex."""

import re

from nerfwatch.providers.api import tools
from nerfwatch.providers.api.wire import (
    THINKING_TOKENS,
    Json,
    Wire,
    counted,
    efforts_between,
    given,
    label,
    likeliest,
    stop_reason,
)
from nerfwatch.providers.arm import EFFORTS, Arm, Effort
from nerfwatch.providers.provider import Chat
from nerfwatch.records import Reply, ToolCall

_FILTERS = ("SAFETY", "RECITATION", "BLOCKLIST", "PROHIBITED_CONTENT", "SPII", "MODEL_ARMOR")
_STOPS = {"STOP": "stop", "MAX_TOKENS": "max_tokens", "CONTINUATION": "max_tokens"}
_STOPS |= dict.fromkeys(_FILTERS, "refusal")
_HARMS = ("CIVIC_INTEGRITY", "DANGEROUS_CONTENT", "HARASSMENT", "HATE_SPEECH", "SEXUALLY_EXPLICIT")
# Gemini 3 refuses a call in the history that has no signature. This stands in for one.
_NOT_ITS_OWN_CALL = "skip_thought_signature_validator"
# The model wrote a call that cannot be made. That is its answer, and no fault to ask again for.
_BAD_CALLS = ("MALFORMED_FUNCTION_CALL", "UNEXPECTED_TOOL_CALL")
_VERSION = re.compile(r"gemini-(\d+)(?:\.(\d+))?")
_MOST_FLASH_THINKING = 24_576


class GeminiWire(Wire):
    def __init__(self, model: str) -> None:
        super().__init__(model)
        found = _VERSION.search(model)
        self._version = (int(found[1]), int(found[2] or 0)) if found else (3, 7)
        self._pro = "-pro" in model

    @property
    def efforts(self) -> tuple[Effort, ...]:
        if self._version < (2, 5) or "gemma" in self.model:
            return ()
        if self._version < (3, 0):
            return EFFORTS[1:] if self._pro else EFFORTS
        most: Effort = "xhigh" if self._version >= (4, 0) else "high"
        if self._pro:
            return efforts_between("low", most)
        if self._version >= (3, 7):
            return efforts_between("none", most, but="minimal")
        return efforts_between("minimal" if "3.5-flash-lite" in self.model else "none", most)

    def path(self, stream: bool) -> str:
        action = "streamGenerateContent?alt=sse" if stream else "generateContent"
        return f"/models/{self.model}:{action}"

    def body(self, arm: Arm, chat: Chat) -> Json:
        system = [{"text": text} for role, text in chat if role == "system"]
        declared = [
            given(
                name=f["name"],
                description=f.get("description"),
                parametersJsonSchema=f["parameters"],
            )
            for f in tools.functions(chat)
        ]
        return given(
            contents=[self._content(turn) for turn in tools.turns(chat) if turn.role != "system"],
            tools=[{"functionDeclarations": declared}] if declared else None,
            systemInstruction={"role": "user", "parts": system} if system else None,
            safetySettings=[
                {"category": f"HARM_CATEGORY_{harm}", "threshold": "BLOCK_NONE"} for harm in _HARMS
            ],
            generationConfig=given(
                maxOutputTokens=arm.max_tokens,
                temperature=arm.temperature,
                topP=arm.top_p,
                thinkingConfig=self._thinking(arm.effort) if self.efforts else None,
                responseMimeType="application/json" if arm.response_format else None,
                responseJsonSchema=arm.schema_wanted,
            ),
        )

    def _content(self, turn: tools.Turn) -> Json:
        parts: list[Json] = []
        for _, call in turn.calls:
            parts.append({"functionCall": {"name": call.name, "args": call.arguments}})
        for _, tool, output in turn.results:
            parts.append({"functionResponse": {"name": tool, "response": {"output": output}}})
        if turn.calls and self._version >= (3, 0):
            parts[0]["thoughtSignature"] = _NOT_ITS_OWN_CALL
        said = [{"text": turn.text}] if turn.text or not parts else []
        return {"role": "user" if turn.role == "user" else "model", "parts": said + parts}

    def _thinking(self, effort: Effort | None) -> Json:
        if effort == "none":
            return {"include_thoughts": False, "thinking_budget": 0}
        if effort is None or self._version >= (3, 0):
            return given(include_thoughts=True, thinking_level=effort.upper() if effort else None)
        tokens = THINKING_TOKENS[effort]
        most = tokens if self._pro else _MOST_FLASH_THINKING
        return {"include_thoughts": True, "thinking_budget": min(tokens, most)}

    def streaming(self) -> Json:
        return {}

    def logprobs(self, arm: Arm, top: int) -> Json:
        return {"generationConfig": {"responseLogprobs": True, "logprobs": top}}

    def gather(self, whole: Json, event: Json) -> bool:
        (candidate,) = whole.setdefault("candidates", [{"content": {"parts": []}}])
        whole |= {key: value for key, value in event.items() if key != "candidates"}
        piece = (event.get("candidates") or [{}])[0]
        candidate["content"]["parts"] += _parts(piece)
        candidate["finishReason"] = piece.get("finishReason") or candidate.get("finishReason")
        candidate["logprobsResult"] = candidate.get("logprobsResult") or piece.get("logprobsResult")
        return bool(_parts(piece))

    def read(self, whole: Json) -> Reply:
        candidate = (whole.get("candidates") or [{}])[0]
        blocked = (whole.get("promptFeedback") or {}).get("blockReason")
        made = (part["functionCall"] for part in _parts(candidate) if "functionCall" in part)
        calls = [ToolCall.of({"name": c["name"], "arguments": c.get("args")}) for c in made]
        if (finish := candidate.get("finishReason")) in _BAD_CALLS:
            finish, calls = "STOP", [*calls, ToolCall("", finish)]
        stop = "refusal" if blocked else stop_reason(_STOPS, finish)
        text = "".join(p.get("text", "") for p in _parts(candidate) if not p.get("thought"))
        usage = whole.get("usageMetadata") or {}
        thought = usage.get("thoughtsTokenCount") or 0  # Google leaves out a count of 0.
        tops = (candidate.get("logprobsResult") or {}).get("topCandidates") or [{}]
        rivals = [{"logProbability": 0} | rival for rival in tops[0].get("candidates") or []]
        return Reply(
            text,
            stop,
            label(whole.get("modelVersion")),
            counted(
                text,
                inward=usage.get("promptTokenCount"),
                outward=(usage.get("candidatesTokenCount") or 0) + thought,
                total=usage.get("totalTokenCount"),
                reasoning=thought,
                cached=usage.get("cachedContentTokenCount"),
            ),
            reply_id=label(whole.get("responseId")),
            logprobs=likeliest(rivals, "logProbability"),
            tool_calls=tuple(calls),
        )


class VertexGeminiWire(GeminiWire):
    def path(self, stream: bool) -> str:
        return f"/publishers/google{super().path(stream)}"


def _parts(candidate: Json) -> list[Json]:
    return (candidate.get("content") or {}).get("parts") or []
