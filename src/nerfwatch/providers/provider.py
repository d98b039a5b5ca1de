"""What the rest of nerfwatch asks of a provider."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime

from nerfwatch.errors import NerfwatchError
from nerfwatch.files import content_hash
from nerfwatch.providers.arm import Arm, Effort
from nerfwatch.records import Chat as Chat
from nerfwatch.records import Failure, Limits, Meter, Reply, Sample, Usage, tools_in

_CODES = {409: Failure.SERVER_ERROR, 425: Failure.SERVER_ERROR, 429: Failure.RATE_LIMITED}
# A gateway gave up waiting, and the model may well have finished behind it.
_CODES |= dict.fromkeys((408, 504, 524), Failure.TIMED_OUT)
_TOKENS_A_MESSAGE = 10
_TOKENS_FOR_TOOLS = 1000  # A host adds its own instructions on how to call them.


class CallFailed(Exception):
    """One attempt got no reply. A failure that would hit every call is a `RunStopped` instead."""

    def __init__(
        self,
        code: Failure,
        reason: str = "",
        *,
        billed: bool,
        retry_after: float | None = None,
        detail: str = "",
    ) -> None:
        self.code = code
        # Published: a short label such as "HTTP 429", never server text.
        self.reason = reason or code.replace("-", " ")
        self.retry = code not in (
            Failure.BAD_REQUEST,
            Failure.PROMPT_TOO_LONG,
            Failure.PROGRAM_FAILED,
        )
        self.billed = billed  # True unless the provider surely charged nothing.
        self.retry_after = retry_after
        self.detail = detail  # For the terminal only.
        super().__init__(self.reason)


def http_failure(status: int, retry_after: float | None = None, detail: str = "") -> CallFailed:
    code = _CODES.get(status, Failure.SERVER_ERROR if status >= 500 else Failure.BAD_REQUEST)
    billed = code is Failure.TIMED_OUT
    return CallFailed(code, f"HTTP {status}", billed=billed, retry_after=retry_after, detail=detail)


def endpoint_hash(url: str) -> str:
    """A name for an endpoint that a new key in its URL, or a last slash, does not change."""
    bare = re.sub(r"(?<=//)[^/]*@", "", url.partition("?")[0])
    return content_hash(bare.rstrip("/").lower())[:16]


class Connection(ABC):
    """An open way to one model."""

    # What shapes the request besides the arm's settings. Published: no path or secret.
    harness: Mapping[str, object] = {}
    # What the provider tells the model about this machine. Published too.
    machine_context: Mapping[str, str] = {}

    @abstractmethod
    async def ask(self, chat: Chat) -> Reply:
        """Make one attempt. The runner retries, and cancels a call that takes too long."""

    async def close(self) -> None:  # noqa: B027
        """Release whatever outlives a call."""


class Provider(ABC):
    """How an arm is reached, paid for and pinned."""

    own_settings: tuple[str, ...] = ()  # Those of `Arm` that no other provider takes.
    added_tokens = 500  # The most that a chat template or a server's system prompt adds.
    default_effort: Effort = "none"
    is_program = False
    route: str | None = None  # The way of paying, where there is a choice.
    on_subscription = False

    def __init__(self, arm: Arm) -> None:
        self.arm = arm

    def check_name(self) -> None:
        if not self.arm.model_id:
            raise NerfwatchError(
                f'"{self.arm.model}" is not a model, nor a name from nerfwatch.toml. Write a model '
                "as PROVIDER/MODEL, such as anthropic/claude-opus-5-5 or openai-api/SERVICE/MODEL."
            )

    @abstractmethod
    async def connect(self, chats: Iterable[Chat]) -> Connection:
        """Checked as far as it can be without spending."""

    def conditions(self) -> dict[str, str]:
        """Parts of the harness that older records lack. Published: no path or secret."""
        return {}

    def efforts(self) -> tuple[Effort, ...] | None:
        """Those that the model accepts, least first. None if we do not know them."""
        return ()

    def least_effort(self) -> Effort | None:
        return next(iter(self.efforts() or ()), None)

    def thinking_effort(self) -> Effort | None:
        """An effort that turns thinking on, where the model is known to have one."""
        efforts = self.efforts() or ()
        if "medium" in efforts:
            return "medium"
        return "high" if "high" in efforts else None

    def takes_temperature(self) -> bool:
        """Whether a temperature would have effect, with the arm's other settings."""
        return False

    def most_at_once(self) -> int | None:
        """The calls that the server answers together, where it queues the rest."""
        return None

    def is_free(self) -> bool:
        """Whether it runs on the user's own machines, and so needs no price."""
        return False

    def vendor_and_model(self) -> tuple[str, str]:
        """Whose price list applies, and the model's name there."""
        return self.arm.provider, self.arm.model_id

    def key_variable(self) -> str | None:
        """Where the key is expected, if there has to be one."""
        return self.arm.api_key_env

    def variables(self) -> list[str]:
        """All that a scheduled job may need. No other provider's key is among them."""
        key = self.key_variable()
        return [key] if key else []

    def most_tokens(self, chat: Chat) -> Usage:
        """The most that one call can be billed for. No tokeniser gives more than a token a byte."""
        size = sum(len(text.encode(errors="replace")) + _TOKENS_A_MESSAGE for _, text in chat)
        size += _TOKENS_FOR_TOOLS if tools_in(chat) else 0
        return Usage(size + self.added_tokens, self.longest_reply(chat))

    def longest_reply(self, chat: Chat = ()) -> int:
        """The most output tokens that one request can be billed for."""
        return self.arm.max_tokens

    def pinned(self) -> Arm:
        """The arm with whatever could drift fixed as it is today: an alias, a CLI's version."""
        return self.arm

    def pin_in_words(self) -> str:
        return f"{self.arm.model} must keep its settings, and the model id of its first replies."

    def held_back(self, meters: Mapping[str, Meter], limits: Limits, now: datetime) -> str | None:
        """Why no call should be made on these readings of a subscription's meters."""
        return None

    def tokens_per_point(self, metered: Iterable[Sequence[Sample]]) -> float | None:
        """The output tokens in a point of a subscription, going by runs, newest first."""
        return None
