"""What a provider gave back for one call."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

from nerfwatch.records.chat import ToolCall
from nerfwatch.records.outcome import Failure

_MOST_TOKENS = 2**31 - 1  # Larger counts are a server's way of saying -1.


class Slot(NamedTuple):
    """What names a sample within its run."""

    arm: str
    item: str
    round: int
    repeat: int

    @classmethod
    def of(cls, line: Mapping[str, Any]) -> Self:
        """The one that a line of the ledger is about."""
        return cls(*(line[name] for name in cls._fields))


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
    meters: Mapping[str, Meter] | None = None
    first_token: float | None = None  # Seconds, where the reply was streamed.
    request_id: str | None = None  # What the host's support would ask for.
    reply_id: str | None = None  # The response's own id, which a cached reply repeats.
    system_fingerprint: str | None = None
    host: str | None = None  # As a router names it.
    billed: float | None = None  # Dollars, where the host itself reports them.
    logprobs: Mapping[str, float] | None = None  # Of the likeliest first tokens.
    tool_calls: tuple[ToolCall, ...] = ()
    scores: Mapping[str, float] | None = None  # Those that a program gave its own work.

    @property
    def shown(self) -> str:
        """The text and the tool calls, for a person or a judge to read."""
        calls = (
            f"{c.name}({json.dumps(c.arguments, ensure_ascii=False)})" for c in self.tool_calls
        )
        return "\n".join(filter(None, [self.text, *(f"Tool call: {call}" for call in calls)]))


@dataclass(frozen=True)
class Kept:
    """A line of a run's private file: a reply as it was bought, with its question."""

    arm: str
    item: str
    round: int
    repeat: int
    prompt: str
    result: Reply
    cost: float  # Of every attempt.
    latency: float
    attempts: int
    failures: tuple[Failure, ...] = ()
    by_judge: bool = False  # The judge's words on that arm's reply.
    protected: bool = False
    asked: str | None = None  # A hash of the messages that were sent.
    time: str | None = None

    @property
    def slot(self) -> Slot:
        return Slot(self.arm, self.item, self.round, self.repeat)
