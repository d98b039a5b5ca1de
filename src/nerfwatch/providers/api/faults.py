"""What a server's error means: stop the run, try again, count an error, or count a refusal."""

import json
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Self

from httpx2 import Response

from nerfwatch.errors import Cause, RunStopped
from nerfwatch.providers.api.wire import Json, broken
from nerfwatch.providers.arm import Arm
from nerfwatch.providers.provider import CallFailed, Chat, http_failure
from nerfwatch.records import Failure, Reply, Usage

LARGER_CONTEXT = (
    "On a server of your own, raise the context with --ctx-size for llama.cpp, "
    "--max-model-len for vLLM or OLLAMA_CONTEXT_LENGTH for Ollama."
)
# What is raised on reading a body that is not as its protocol says.
UNREADABLE = (ValueError, LookupError, TypeError, AttributeError, RecursionError)
_MOVED = (Cause.NO_SUCH_MODEL, "has moved: the server redirects. Give its new address")
_FATAL = dict.fromkeys(range(300, 400), _MOVED) | {
    401: (Cause.KEY, "did not accept the API key. Check the key"),
    402: (Cause.CREDIT, "has no credit or quota left. Add credit to the account"),
    403: (Cause.ACCESS, "denied access. Check that the key may use this model"),
    404: (Cause.NO_SUCH_MODEL, "was not found. Check the model's name and the endpoint"),
}
_SPENT_FOR_TODAY = (
    Cause.CREDIT,
    "has used up today's quota. Wait for it to reset, or raise it",
)
# The status that these errors mean, whichever one they come with.
_IN_OTHER_WORDS = {
    429: re.compile(r"in_flight_budget_exhausted|openrouter_in_flight_budget"),
    401: re.compile(r"API_KEY_INVALID|API key (?:not valid|expired)"),
    402: re.compile(
        r"insufficient_quota|credit balance is too low|API usage limits|limit: 0\b(?!\.\d)"
        r"|credits are depleted|spend(?:ing)? cap|openrouter_(?:\w+_budget|key_limit)"
    ),
}
_DAILY_QUOTA = re.compile(r'"quotaId": "\w*PerDay|free-models-per-day|Too many tokens per day')
# An error inside a stream has no status of its own.
_TYPES = {
    "overloaded_error": 529,
    "api_error": 500,
    "server_error": 500,
    "rate_limit_error": 429,
    "rate_limit_exceeded": 429,
}
_POLICIES = (
    "invalid_prompt",
    "content_policy_violation",
    "content_filter",
    "bio_policy",
    "cyber_policy",
)
# OpenRouter's moderation and guardrails, and Anthropic's filter. A firewall's 403 is none of them.
_BLOCKED = re.compile(r'"flagged_input"|"patterns"|requires moderation|blocked by content filter')
_TOO_LONG = re.compile(
    r"context.(length|size|window|limit)|(prompt|input) is too long|input token count.*exceeds",
    re.IGNORECASE,
)
_GOOGLE_DELAY = re.compile(r'"retryDelay": "(\d+(?:\.\d+)?)s"')
_DETAIL_CHARACTERS = 300
_ECHO_CHARACTERS = 20  # Shorter runs of a question turn up in any message by chance.
_CREDENTIAL_HEADER = re.compile(r"authorization|key|token")


def error_in(body: Json) -> Json | None:
    """The failure that a body or an event reports, whatever the HTTP status."""
    places = [body, body.get("response") or {}, *(body.get("choices") or [])]
    for place in places:
        if error := place.get("error"):
            return error if isinstance(error, dict) else {"message": error}
    return body if "error" in (body.get("type"), body.get("object")) else None


@dataclass(frozen=True)
class Fault:
    response: Response
    error: Json
    begun: bool = False  # Whether the model had started to write.

    @classmethod
    def of(cls, response: Response) -> Self:
        with suppress(*UNREADABLE):
            body = json.loads(response.content)
            body = body[0] if isinstance(body, list) else body
            return cls(response, error_in(body) or body)
        return cls(response, {"message": response.text})

    @property
    def words(self) -> str:
        return json.dumps(self.error, ensure_ascii=False)

    @property
    def status(self) -> int | None:
        if not self.response.is_success:
            return self.response.status_code
        code, kind = str(self.error.get("code")), str(self.error.get("type"))
        return int(code) if re.fullmatch(r"[45]\d\d", code) else _TYPES.get(code, _TYPES.get(kind))

    @property
    def is_about_request(self) -> bool:
        """Whether it was turned down unread, so that the same call might pass with less in it."""
        return not self.response.is_success and self.status in (400, 403, 404, 422, 501)

    def meaning(self, arm: Arm, chat: Chat, scrub: Callable[[str], str]) -> Reply:
        """The reply, if this is the host's refusal of the question. Anything else is raised."""
        words, billed = self.words, self.response.is_success
        labels = (self.error.get("code"), self.error.get("type"))
        flagged = self.status in (400, 403, None) and _BLOCKED.search(words)
        if flagged or any(name in _POLICIES for name in labels):
            return Reply("", "refusal", usage=None if billed or "Output" in words else Usage(0, 0))
        detail = self._detail(chat, scrub)
        meant = (code for code, said in _IN_OTHER_WORDS.items() if said.search(words))
        status = next(meant, self.status)
        if status is None or self.begun:
            raise broken(detail)
        daily = _SPENT_FOR_TODAY if status == 429 and _DAILY_QUOTA.search(words) else None
        if fatal := _FATAL.get(status, daily):
            cause, advice = fatal
            said = f"The server said (HTTP {self.status or status}): {detail}"
            raise RunStopped(f"{arm.model} {advice}, then run this again. {said}", cause)
        if status in (400, 413, 422) and _TOO_LONG.search(words):
            advice = (
                f"The question and max_tokens ({arm.max_tokens:,}) must fit the model's context. "
                f"Lower --max-tokens. {LARGER_CONTEXT}"
            )
            raise CallFailed(Failure.PROMPT_TOO_LONG, billed=False, detail=f"{advice} {detail}")
        failure = http_failure(status, self._retry_after(), detail)
        failure.billed |= billed  # The model may have written part of a reply.
        raise failure

    def _retry_after(self) -> float | None:
        """The seconds that the server asks us to wait, in whichever way it says so."""
        headers = self.response.headers
        with suppress(KeyError, ValueError):
            return max(0.0, float(headers["retry-after-ms"]) / 1000)
        with suppress(KeyError, ValueError):
            return max(0.0, float(headers["retry-after"]))
        with suppress(KeyError, ValueError, TypeError):
            until = parsedate_to_datetime(headers["retry-after"])
            return max(0.0, (until - datetime.now(UTC)).total_seconds())
        delay = _GOOGLE_DELAY.search(self.words)
        return float(delay[1]) if delay else None

    def _detail(self, chat: Chat, scrub: Callable[[str], str]) -> str:
        """The server's own words, less any key or question in them: CI logs are often public."""
        text = scrub(str(self.error.get("message") or self.words))
        for name, value in self.response.request.headers.items():
            token = value.rpartition(" ")[2]  # A cloud's passing token is in no variable.
            if _CREDENTIAL_HEADER.search(name) and len(token) >= _ECHO_CHARACTERS:
                text = text.replace(token, "[hidden]")
        text = " ".join(text.split())
        if len(text) > _DETAIL_CHARACTERS:
            text = text[:_DETAIL_CHARACTERS].rpartition(" ")[0]
        lines = [" ".join(line.split()) for _, content in chat for line in content.splitlines()]
        asked = " ".join(lines)
        echoes = [text.find(line) for line in lines if len(line) > 10 and line in text]
        starts = range(len(text) - _ECHO_CHARACTERS + 1)
        echoes += [start for start in starts if text[start : start + _ECHO_CHARACTERS] in asked]
        return f"{text[: min(echoes)]}[question]" if echoes else text
