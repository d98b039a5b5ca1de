"""The way to one model, and what a run learns of its bills and its speed."""

import asyncio
import math
import random
import sys
import time
from dataclasses import replace

from nerfwatch.providers import CallFailed, Chat, Connection
from nerfwatch.providers.arm import DEFAULT_MAX_TOKENS
from nerfwatch.records import Failure, Reply, Usage
from nerfwatch.sampling.budget import Amount, Claim, Tariff
from nerfwatch.sampling.pace import Pace

# A server's error is slow once it has taken as long as a reply does, within these seconds.
_NEVER_SLOW, _ALWAYS_SLOW = 1.0, 5.0
# The dearest tier that a host is known to bill. A short reply with a flat fee can seem dearer.
_MOST_MARKUP = 6
_WHOLE_PLAN = Amount(tokens=sys.maxsize)


class Endpoint:
    """The queue of calls to one server, which all its models share."""

    def __init__(self, most_at_once: int | None) -> None:
        self.pace, self.queue = Pace(random.Random()), asyncio.Lock()
        # A server that queued the rest itself would spend their time-outs on waiting.
        self.places = asyncio.Semaphore(most_at_once or sys.maxsize)


class Line:
    def __init__(self, connection: Connection, tariff: Tariff, endpoint: Endpoint) -> None:
        self._connection, self.tariff, self.endpoint = connection, tariff, endpoint
        self.replies = 0
        self.least_reserve = Amount()  # Raised by a call that was billed past its reserve.
        self._markup = 1.0  # How much dearer than their price and size its calls have been.
        self._latency = _ALWAYS_SLOW  # Of the latest reply.

    def claim(self, chat: Chat) -> Claim:
        reserve = (self.tariff.worst_case(chat) * self._markup).at_least(self.least_reserve)
        if self.replies:
            return Claim(reserve, reserve)
        if self.tariff.provider.on_subscription:  # Only a reply shows whether the plan is used up.
            return Claim(reserve, _WHOLE_PLAN)
        # No bill has shown yet that the host keeps to its price and to a low token limit.
        long_reply = self.tariff.charge(Usage(0, DEFAULT_MAX_TOKENS))
        return Claim(reserve, (reserve * _MOST_MARKUP).at_least(long_reply))

    async def ask(self, chat: Chat, timeout: float) -> tuple[Reply | CallFailed, float]:
        """What one attempt came to, and its seconds."""
        started = time.monotonic()
        try:
            async with asyncio.timeout(timeout):
                reply = _believable(await self._connection.ask(chat))
        except TimeoutError:
            return CallFailed(Failure.TIMED_OUT, billed=True), time.monotonic() - started
        except CallFailed as failure:
            latency = time.monotonic() - started
            slow = latency > min(max(self._latency, _NEVER_SLOW), _ALWAYS_SLOW)
            if failure.code is Failure.SERVER_ERROR and slow:  # The model may have been writing.
                failure.code = Failure.BROKEN_REPLY
            return failure, latency
        self.replies += 1
        self._latency = time.monotonic() - started
        self._learn_markup(chat, reply)
        return reply, self._latency

    def _learn_markup(self, chat: Chat, reply: Reply) -> None:
        """A short reply stays within its reserve, and still shows that a long one would not."""
        price, usage = self.tariff.price, reply.usage
        if not price or not usage or not price.uncached_cost(usage):
            return
        dearer = (reply.billed or 0) / price.uncached_cost(usage)
        most = self.tariff.provider.most_tokens(chat)
        # A gateway or a program may add to the question.
        padded = replace(most, input_tokens=max(most.input_tokens, usage.input_tokens))
        markup = max(dearer, 1) * (price.cost(padded) / price.cost(most))
        self._markup = max(self._markup, min(markup, _MOST_MARKUP))


def _believable(reply: Reply) -> Reply:
    """A figure below 0 would refund the cap, and leave a ledger that cannot be read."""
    if reply.usage and not reply.usage.is_possible:
        reply = replace(reply, usage=None)
    if reply.billed is not None and not 0 <= reply.billed < math.inf:
        reply = replace(reply, billed=None)
    return reply
