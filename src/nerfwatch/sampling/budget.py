"""The hard cap. A call's worst case is reserved before the call is sent."""

import asyncio
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import NamedTuple, Self

from nerfwatch.ledger import Run
from nerfwatch.providers import Arm, Chat, Price, Provider, list_price, price_of, provider_of
from nerfwatch.records import Meter, Reply, Sample, Usage


@dataclass(frozen=True)
class Amount:
    """What calls use up: dollars, or on a subscription the plan's output tokens."""

    dollars: float = 0.0
    tokens: int = 0

    def __add__(self, other: "Amount") -> "Amount":
        return Amount(self.dollars + other.dollars, self.tokens + other.tokens)

    def __sub__(self, other: "Amount") -> "Amount":
        return Amount(max(0.0, self.dollars - other.dollars), self.tokens - other.tokens)

    def __mul__(self, times: float) -> "Amount":
        return Amount(self.dollars * times, round(self.tokens * times))

    def at_least(self, other: "Amount") -> "Amount":
        return Amount(max(self.dollars, other.dollars), max(self.tokens, other.tokens))

    def fits(self, cap: "Amount") -> bool:
        return self.dollars <= cap.dollars and self.tokens <= cap.tokens


@dataclass(frozen=True)
class Tariff:
    """How one arm's calls are charged. A subscription needs a price only to compare costs."""

    provider: Provider
    price: Price | None

    @classmethod
    def of(cls, arm: Arm, now: datetime) -> Self:
        provider = provider_of(arm)
        optional = provider.on_subscription and arm.price is None
        return cls(provider, list_price(arm, now) if optional else price_of(arm, now))

    def charge(self, usage: Usage) -> Amount:
        if self.provider.on_subscription or self.price is None:
            return Amount(tokens=usage.output_tokens)
        return Amount(self.price.cost(usage))

    def bill(self, reply: Reply) -> Amount | None:
        """The host's own word, or else the price of its tokens. None if it gave neither."""
        if reply.billed is not None and not self.provider.on_subscription:
            return Amount(reply.billed)
        return self.charge(reply.usage) if reply.usage else None

    def worst_case(self, chat: Chat) -> Amount:
        most = self.provider.most_tokens(chat)
        # Writing to a cache can cost more than plain input.
        cached = replace(most, cache_write_tokens=most.input_tokens)
        return self.charge(most).at_least(self.charge(cached))


def metered(runs: Sequence[Run]) -> Iterator[list[Sample]]:
    """Each run's samples that have a reading of a subscription's meters, newest run first."""
    for run in reversed(runs):
        if any(arm.route for arm in run.header.arms.values()):
            samples = [sample for sample in run.samples() if sample.meters]
            if samples:
                yield samples


def latest_meters(runs: Sequence[Run]) -> Mapping[str, Meter]:
    return next((samples[-1].meters or {} for samples in metered(runs)), {})


class Claim(NamedTuple):
    """What a call takes of the cap until its bill comes."""

    reserve: Amount  # Its worst case, which counts as spent if no bill comes.
    room: Amount  # What it keeps other calls out of: more, while the reserve is in doubt.


class Budget:
    def __init__(self, cap: Amount, spent: Amount) -> None:
        self.cap, self.spent = cap, spent
        self.in_flight, self._taken = 0, Amount()
        self._queue, self._settled = asyncio.Lock(), asyncio.Event()

    async def admit(self, claim_now: Callable[[], Claim]) -> Claim | None:
        """Wait, in turn, until a call fits. None if it never will. Each bill can alter a claim."""
        async with self._queue:
            claim = claim_now()
            while self.in_flight and not (self.spent + self._taken + claim.room).fits(self.cap):
                self._settled.clear()
                await self._settled.wait()
                claim = claim_now()
            if not (self.spent + claim.reserve).fits(self.cap):
                return None
            self._taken += claim.room
            self.in_flight += 1
            return claim

    def settle(self, claim: Claim, billed: Amount) -> None:
        self.in_flight -= 1
        self._taken = self._taken - claim.room if self.in_flight else Amount()
        self.spent += billed
        self._settled.set()
