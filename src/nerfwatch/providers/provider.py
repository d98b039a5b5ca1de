"""What the runner asks of a provider, and what comes back."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

Chat = Sequence[tuple[str, str]]  # (role, text), ending with the user's question.
_MOST_TOKENS = 2**31 - 1  # Larger counts are a server's way of saying -1.


@dataclass(frozen=True)
class Usage:
    """Token counts, with one meaning for every provider."""

    input_tokens: int  # All of the input, cached or not.
    output_tokens: int  # Reasoning included.
    reasoning_tokens: int | None = None
    cached_tokens: int = 0
    cache_write_tokens: int = 0

    @property
    def is_possible(self) -> bool:
        fresh = self.input_tokens - self.cached_tokens - self.cache_write_tokens
        counts = (fresh, self.output_tokens, self.cached_tokens, self.cache_write_tokens)
        return all(0 <= count < _MOST_TOKENS for count in (*counts, self.reasoning_tokens or 0))


@dataclass(frozen=True)
class Meter:
    """One usage meter of a subscription plan."""

    used: float  # Points: 0 to 100.
    resets_at: float  # Seconds since the epoch.


@dataclass(frozen=True)
class Reply:
    text: str
    stop_reason: str  # "stop", "max_tokens", "refusal", or the provider's own word.
    served_model: str | None = None
    usage: Usage | None = None
    rejection: str | None = None  # Why this is not one answer from the model that was asked.
    context: str | None = None  # A hash of what the provider added about this machine.
    meters: Mapping[str, Meter] | None = None  # Keys: "five_hour", "seven_day".


class CallFailed(Exception):
    """One attempt got no reply. A failure that would hit every call is a `RunStopped` instead."""

    def __init__(
        self,
        reason: str,
        *,
        retry: bool,
        billed: bool,
        retry_after: float | None = None,
        detail: str = "",
    ) -> None:
        super().__init__(reason)
        self.reason = reason  # Published: a short label such as "HTTP 429", never server text.
        self.retry = retry
        self.billed = billed  # True unless the provider surely charged nothing.
        self.retry_after = retry_after
        self.detail = detail  # For the terminal only.


class Provider(Protocol):
    @property
    def harness(self) -> Mapping[str, object]:
        """What shapes the request besides the arm's settings. Published: no path or secret."""

    @property
    def machine_context(self) -> Mapping[str, str]:
        """What the provider tells the model about this machine. Published too."""

    async def ask(self, chat: Chat) -> Reply:
        """Make one attempt. The runner retries, and cancels a call that takes too long."""

    async def close(self) -> None: ...
