"""A gate on the HTTP requests beneath Inspect: one attempt sends at most one.

Inspect and the vendors' SDKs retry, probe and continue replies on their own. Each such request
would be paid for outside the spend cap, so the gate stops it before it leaves.
"""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

import httpx2

from nerfwatch.providers import bodies

_CONNECT_SECONDS = 30


@dataclass
class Attempt:
    allowed: int
    requests: list[httpx2.Request] = field(default_factory=list)
    response: httpx2.Response | None = None
    error: dict[str, Any] | None = None  # What the response's body says went wrong.

    @property
    def blocked(self) -> bool:
        return len(self.requests) > self.allowed


_attempt: ContextVar[Attempt] = ContextVar("attempt")


@contextmanager
def attempt(allowed: int) -> Iterator[Attempt]:
    """Record the requests made in this block, and let only the first `allowed` out."""
    token = _attempt.set(current := Attempt(allowed))
    try:
        yield current
    finally:
        _attempt.reset(token)


async def _admit(request: httpx2.Request) -> None:
    if request.url.path.endswith("/count_tokens"):
        raise ConnectionAbortedError("side request")
    current = _attempt.get()
    current.requests.append(request)
    if current.blocked:
        raise ConnectionAbortedError("extra request")


async def _receive(response: httpx2.Response) -> None:
    current = _attempt.get()
    if response.is_success and "event-stream" in response.headers.get("content-type", ""):
        current.response = response
        return
    await response.aread()
    current.response = response
    # A body in no known shape is left for the SDK to fail on.
    with suppress(ValueError, LookupError, TypeError, AttributeError, RecursionError):
        body = json.loads(response.content)
        if response.is_success:
            current.error = bodies.error_in(body)
            bodies.mend(body)
            response._content = json.dumps(body).encode()
        elif isinstance(body["error"], dict):
            current.error = body["error"]


def install_gate(api: Any) -> httpx2.AsyncClient | None:
    """Put the gate on an Inspect `ModelAPI`. Gives its HTTP client, or None if it has none."""
    # The runner keeps the time, so that a time-out is always counted as billed.
    timeout = httpx2.Timeout(None, connect=_CONNECT_SECONDS)
    sdk = getattr(api, "client", None)
    if sdk is not None and hasattr(sdk, "max_retries"):
        sdk.max_retries, sdk.timeout = 0, timeout
        own: httpx2.AsyncClient = sdk._client
        own.event_hooks["request"].append(_admit)
        own.event_hooks["response"].append(_receive)
        return own
    if not hasattr(api, "model_client"):
        return None

    # Google's provider builds an SDK client for each call, and adds its hooks each time.
    shared, build = httpx2.AsyncClient(timeout=timeout), api.model_client

    def build_gated(http_options: Any) -> Any:
        shared.event_hooks = {"request": [_admit], "response": [_receive]}
        http_options.httpx_async_client = shared
        return build(http_options)

    api.model_client = build_gated
    return shared
