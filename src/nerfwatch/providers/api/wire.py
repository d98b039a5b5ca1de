"""What every protocol's adapter does: word a request, gather a stream, and read a reply."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sized
from typing import Any

from nerfwatch.providers.arm import EFFORTS, Arm, Effort
from nerfwatch.providers.provider import CallFailed, Chat
from nerfwatch.records import Failure, Reply, Usage

Json = dict[str, Any]

# For models that take a number of tokens to think in, and no effort.
THINKING_TOKENS = {
    "minimal": 2048,
    "low": 4096,
    "medium": 10_000,
    "high": 16_000,
    "xhigh": 32_000,
    "max": 32_000,
}
_NO_CHANCE = -9000  # Hosts write -9999 for a token whose probability they do not give.


class Wire(ABC):
    """One model's protocol. A setting that the model cannot take is left out of the body."""

    def __init__(self, model: str) -> None:
        self.model = model

    @property
    def efforts(self) -> tuple[Effort, ...] | None:
        """Those that the model takes, least first. None leaves it to the server to refuse one."""
        return None

    @abstractmethod
    def path(self, stream: bool) -> str: ...

    def headers(self, arm: Arm) -> dict[str, str]:
        return {}

    @abstractmethod
    def body(self, arm: Arm, chat: Chat) -> Json: ...

    def streaming(self) -> Json:
        """What the body gains to ask for a stream."""
        return {"stream": True}

    def logprobs(self, arm: Arm, top: int) -> Json:
        """What the body gains to ask for log probabilities."""
        return {}

    @abstractmethod
    def gather(self, whole: Json, event: Json) -> bool:
        """Add an event to the reply as it would be unstreamed. True if the model wrote in it."""

    @abstractmethod
    def read(self, whole: Json) -> Reply: ...


def efforts_between(least: Effort, most: Effort, *, but: str = "") -> tuple[Effort, ...]:
    span = EFFORTS[EFFORTS.index(least) : EFFORTS.index(most) + 1]
    return tuple(effort for effort in span if effort != but)


def given(**fields: Any) -> Json:
    return {name: value for name, value in fields.items() if value is not None}


def merged(body: Json, more: Mapping[str, Any]) -> Json:
    """`body` with the values in `more`. A table that both have is merged in turn."""
    result = dict(body)
    for key, value in more.items():
        both_tables = isinstance(value, dict) and isinstance(body.get(key), dict)
        result[key] = merged(body[key], value) if both_tables else value
    return result


def broken(detail: str) -> CallFailed:
    return CallFailed(Failure.BROKEN_REPLY, billed=True, detail=detail)


def stop_reason(known: Mapping[str, str], said: object, calls: Sized = ()) -> str:
    """Only a reply that ended in a known way is the model's answer."""
    if calls and said in ("tool_calls", "tool_use", "function_call"):
        return "stop"
    if said is None:
        raise broken("The reply ended before the model had finished.")
    if said not in known:
        word = re.sub(r"\W", "", str(said))[:40]
        raise broken(f'The server ended the reply early, with the reason "{word}".')
    return known[str(said)]


def label(value: object) -> str | None:
    return value if isinstance(value, str) and value else None


def number(value: object, below: float = 2**31) -> float | None:
    """A count or an amount. Servers send null, text and -1 for one that they do not know."""
    return value if isinstance(value, int | float) and 0 <= value < below else None


def counted(text: str, **counts: object) -> Usage | None:
    """Usage from `inward`, `outward` and any of `total`, `reasoning`, `cached` and `written`."""
    known = {name: int(n) for name, count in counts.items() if (n := number(count)) is not None}
    if not known.get("inward") or "outward" not in known:
        return None
    # Some servers leave reasoning out of the output count, but not out of the total.
    outward = max(known["outward"], known.get("total", 0) - known["inward"])
    if text and not outward:  # Others send 0 where they did not count.
        return None
    cached, written = known.get("cached", 0), known.get("written", 0)
    return Usage(known["inward"], outward, known.get("reasoning"), cached, written)


def likeliest(rivals: Iterable[Json] | None, key: str) -> dict[str, float] | None:
    """Tokens with a real log probability, likeliest first. Two tokens can be spelt alike."""
    pairs = [(each.get("token"), each.get(key)) for each in rivals or () if isinstance(each, dict)]
    real = [
        (min(float(value), 0.0), token)
        for token, value in pairs
        if isinstance(token, str) and isinstance(value, int | float) and _NO_CHANCE < value < 1e-3
    ]
    found: dict[str, float] = {}
    for value, token in sorted(real, reverse=True):
        found.setdefault(token, value)
    return found or None
