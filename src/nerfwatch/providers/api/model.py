"""A connection to an API. `ask` sends one request, and nothing beneath it retries or redirects."""

import asyncio
import json
import re
import sys
import time
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import cache
from typing import Any

import httpx2

from nerfwatch.errors import NerfwatchError
from nerfwatch.files import content_hash
from nerfwatch.providers.api import clouds
from nerfwatch.providers.api.access import Access
from nerfwatch.providers.api.faults import LARGER_CONTEXT, UNREADABLE, Fault, error_in
from nerfwatch.providers.api.provider import ANY_QUESTION, ApiProvider, joined
from nerfwatch.providers.api.tools import with_own_names
from nerfwatch.providers.api.wire import Json, broken, label, merged
from nerfwatch.providers.arm import DEFAULT_MAX_TOKENS
from nerfwatch.providers.prices import list_price
from nerfwatch.providers.provider import CallFailed, Chat, Connection
from nerfwatch.providers.secrets import scrubber
from nerfwatch.records import Failure, Reply

_CONNECT_SECONDS = 30
_IDLE_SECONDS = 4  # Under the 5 after which llama.cpp and uvicorn close a connection.
_LARGEST_EVENT = 2**26  # The last event of a Responses stream repeats the whole reply.
_WORDS_IN_ANY_CONTEXT = 1000
_REQUEST_IDS = ("x-request-id", "request-id", "x-amzn-requestid", "apim-request-id")
_NEVER_SENT = (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.ProxyError)
# What a request can do without, and how a host says that it must.
_REFUSED = {
    "log probabilities": re.compile(r"log.?prob|handle the requested parameters", re.IGNORECASE),
    "streaming": re.compile(r"\bstream|WithResponseStream", re.IGNORECASE),
    "token limit": re.compile(r"^(?=.*context).*(completion|output tokens|max_tokens)", re.DOTALL),
}
# At most this many times the list price. An OpenAI project can make one of them its default.
_DEARER_TIERS = {"priority": 2.5, "fast": 2.5, "ultrafast": 6.0}
# Stored samples hash these services' requests as streamed, above this token limit.
_HASHED_AS_STREAMED = {
    "anthropic": 16_000,
    "fireworks": 16_000,
    "hf-inference-providers": 0,
    "meta": 0,
}


@dataclass
class _Exchange:
    whole: Json = field(default_factory=dict)
    first_token: float | None = None
    started: float = field(default_factory=time.monotonic)


class ApiModel(Connection):
    def __init__(self, provider: ApiProvider) -> None:
        arm = provider.arm
        self._provider, self._arm, self._wire = provider, arm, provider.wire
        self._access, self._scrub = Access(provider), scrubber([arm])
        wanted = {
            "log probabilities": arm.logprobs,
            "streaming": arm.extra_body.get("stream", provider.service.streams),
            # On the user's own server, a context smaller than our default is limit enough.
            "token limit": provider.is_free() and arm.max_tokens == DEFAULT_MAX_TOKENS,
        }
        self._optional = {name for name, is_wanted in wanted.items() if is_wanted}
        self._dropped: set[str] = set()
        self._answered = self._counted = self._told_of_context = False
        self._context = self._hash_request()
        self._http = _client(arm.model)

    def _hash_request(self) -> str:
        """So that an alarm can say if the host, or the way that a request is worded, changed."""
        body = self._provider.body(ANY_QUESTION)
        if self._arm.max_tokens > _HASHED_AS_STREAMED.get(self._arm.provider, float("inf")):
            body |= self._wire.streaming()
        return content_hash([httpx2.URL(self._access.url).host, body])[:12]

    async def ask(self, chat: Chat) -> Reply:
        using = self._optional - self._dropped
        request, exchange = self._request(chat, using), _Exchange()
        await self._access.sign(request)
        try:
            async with aclosing(await self._http.send(request, stream=True)) as response:
                fault = await self._receive(response, exchange)
            reply = self._meaning(fault, using, chat) if fault else self._read(exchange, chat)
        except _NEVER_SENT as error:
            detail = f"Check the server's address, and that it is running ({error})."
            raise CallFailed(Failure.NO_CONNECTION, billed=False, detail=detail) from None
        except httpx2.HTTPError as error:  # Its own words may quote what the server sent.
            raise broken(f"The connection failed ({type(error).__name__}).") from None
        except UNREADABLE:
            raise broken("The server sent something that is not a reply.") from None
        ids = (response.headers[name] for name in _REQUEST_IDS if response.headers.get(name))
        return replace(reply, context=self._context, request_id=next(ids, None))

    async def close(self) -> None:
        await self._http.aclose()

    def _request(self, chat: Chat, using: set[str]) -> httpx2.Request:
        body, wire = self._provider.body(chat), self._wire
        if "stream" not in wire.streaming() or "streaming" in self._dropped:
            body.pop("stream", None)  # It may have come from extra_body.
        if "streaming" in using:
            body = merged(body, wire.streaming())
        if "log probabilities" in using:
            body = merged(body, wire.logprobs(self._arm, self._provider.service.top_logprobs))
        if "token limit" in self._dropped:
            body.pop("max_tokens", None)
        url = joined(self._access.url, wire.path("streaming" in using))
        content = json.dumps(body).encode()
        return self._http.build_request("POST", url, headers=self._access.headers, content=content)

    async def _receive(self, response: httpx2.Response, exchange: _Exchange) -> Fault | None:
        kind = response.headers.get("content-type", "").lower()
        if response.is_success and ("event-stream" in kind or "eventstream" in kind):
            events = clouds.bedrock_events(response) if "amazon" in kind else _events(response)
            async with aclosing(events):
                async for event in events:
                    if error := error_in(event):
                        return Fault(response, error, begun=exchange.first_token is not None)
                    if self._wire.gather(exchange.whole, event) and exchange.first_token is None:
                        exchange.first_token = time.monotonic() - exchange.started
            return None
        content = await response.aread()
        if not response.is_success:
            return Fault.of(response)
        exchange.whole = json.loads(content)
        failure = error_in(exchange.whole)
        return Fault(response, failure) if failure else None

    def _meaning(self, fault: Fault, using: set[str], chat: Chat) -> Reply:
        """A refusal is a reply. Any other fault is raised."""
        for name, refusal in _REFUSED.items():
            has_worked = self._answered and name not in self._dropped
            if name not in using or has_worked:
                continue
            if fault.is_about_request and refusal.search(fault.words):
                self._dropped.add(name)
                raise CallFailed(
                    Failure.SERVER_ERROR,
                    f"{name} refused",
                    billed=False,
                    retry_after=0,
                    detail=f"The calls go on with no {name}.",
                )
        return fault.meaning(self._arm, chat, self._scrub)

    def _read(self, exchange: _Exchange, chat: Chat) -> Reply:
        reply = with_own_names(self._wire.read(exchange.whole), chat)
        self._answered = True
        self._counted |= reply.usage is not None
        if not self._counted and reply.stop_reason != "refusal":
            self._dropped.add("streaming")  # Some servers count tokens only in a whole reply.
        self._check_context(reply, chat)
        return replace(
            reply,
            # A stream can split a pair of surrogates, and a lone one cannot be stored.
            text=reply.text.encode("utf-16", "surrogatepass").decode("utf-16", "replace"),
            first_token=exchange.first_token,
            billed=self._dearer(reply, label(exchange.whole.get("service_tier"))) or reply.billed,
        )

    def _dearer(self, reply: Reply, tier: str | None) -> float | None:
        if tier not in _DEARER_TIERS or not reply.usage or reply.billed or self._arm.price:
            return None
        price = list_price(self._arm, datetime.now(UTC))
        return price.cost(reply.usage) * _DEARER_TIERS[tier] if price else None

    def _check_context(self, reply: Reply, chat: Chat) -> None:
        if not (usage := reply.usage):
            return
        if self._provider.service.vendor == "ollama" and _was_shortened(chat, usage.input_tokens):
            detail = f"Ollama read only {usage.input_tokens:,} of its tokens. {LARGER_CONTEXT}"
            raise CallFailed(Failure.PROMPT_TOO_LONG, billed=True, detail=detail)
        early = reply.stop_reason == "max_tokens" and usage.output_tokens < self._arm.max_tokens
        if early and self._provider.is_local and not self._told_of_context:
            self._told_of_context = True
            print(
                f"{self._arm.model} filled its context of about "
                f"{usage.input_tokens + usage.output_tokens:,} tokens, so a reply was cut off and "
                f"counts as wrong. {LARGER_CONTEXT}",
                file=sys.stderr,
            )


_certificates = cache(httpx2.create_ssl_context)  # Slow to load.


def _client(model: str) -> httpx2.AsyncClient:
    try:
        return httpx2.AsyncClient(
            # The runner keeps the time, so that a time-out is always counted as billed.
            timeout=httpx2.Timeout(None, connect=_CONNECT_SECONDS),
            verify=_certificates(),
            limits=httpx2.Limits(keepalive_expiry=_IDLE_SECONDS),
        )
    except (ValueError, ImportError, OSError, httpx2.InvalidURL) as error:
        raise NerfwatchError(
            f"{model}: this machine's proxy or certificate settings cannot be used "
            f"({type(error).__name__}). Check HTTPS_PROXY, ALL_PROXY and SSL_CERT_FILE."
        ) from None


async def _events(response: httpx2.Response) -> AsyncGenerator[Any, None]:
    """Read to the end, so that the connection can be used again, but not long past the last."""
    events = aiter(httpx2.EventSource(response, _LARGEST_EVENT))
    async for event in events:
        if event.data == "[DONE]":
            break
        if event.data:
            yield json.loads(event.data)
        if event.event in ("message_stop", "response.completed", "response.incomplete"):
            break
    # llama.cpp offers to keep the connection, and closes it just after a stream. A call that was
    # sent on it in between would be lost. Left unread, it is closed on our side too.
    if response.headers.get("server") == "llama.cpp":
        return
    with suppress(TimeoutError, httpx2.HTTPError):
        async with asyncio.timeout(1):
            async for _ in events:
                pass


def _was_shortened(chat: Chat, tokens: int) -> bool:
    """Ollama cuts a prompt to its context or half of it, and only the count shows that."""
    fills_context = any(abs(tokens - 2**power) <= 4 for power in range(11, 21))
    words = sum(len(text.split()) for _, text in chat)  # A word is at least one token.
    if any(role == "assistant" for role, _ in chat):  # It drops whole turns, and few may be left.
        return fills_context or words > max(tokens, _WORDS_IN_ANY_CONTEXT)
    return fills_context or words > tokens > _WORDS_IN_ANY_CONTEXT
