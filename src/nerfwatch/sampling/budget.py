"""The hard cap. A call's worst case is reserved before the call is sent."""

import asyncio
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Self

from nerfwatch.providers.arm import Arm
from nerfwatch.providers.connect import most_tokens
from nerfwatch.providers.prices import Price, list_price, price_of
from nerfwatch.providers.provider import Chat, Usage


@dataclass(frozen=True)
class Amount:
    """What calls use up: dollars, or on a subscription the plan's output tokens."""

    dollars: float = 0.0
    tokens: int = 0

    def __add__(self, other: "Amount") -> "Amount":
        return Amount(self.dollars + other.dollars, self.tokens + other.tokens)

    def __sub__(self, other: "Amount") -> "Amount":
        return Amount(max(0.0, self.dollars - other.dollars), self.tokens - other.tokens)

    def at_least(self, other: "Amount") -> "Amount":
        return Amount(max(self.dollars, other.dollars), max(self.tokens, other.tokens))

    def fits(self, cap: "Amount") -> bool:
        return self.dollars <= cap.dollars and self.tokens <= cap.tokens


@dataclass(frozen=True)
class Tariff:
    """How one arm's calls are charged. A subscription needs a price only to compare costs."""

    arm: Arm
    price: Price | None

    @classmethod
    def of(cls, arm: Arm, now: datetime) -> Self:
        optional = arm.on_subscription and arm.price is None
        return cls(arm, list_price(arm, now) if optional else price_of(arm, now))

    def charge(self, usage: Usage) -> Amount:
        if self.arm.on_subscription or self.price is None:
            return Amount(tokens=usage.output_tokens)
        return Amount(self.price.cost(usage))

    def worst_case(self, chat: Chat) -> Amount:
        most = most_tokens(self.arm, chat)
        # Writing to a cache can cost more than plain input.
        cached = replace(most, cache_write_tokens=most.input_tokens)
        return self.charge(most).at_least(self.charge(cached))


class Budget:
    def __init__(self, cap: Amount, spent: Amount) -> None:
        self.cap, self.spent = cap, spent
        self._reserved, self._in_flight = Amount(), 0
        self._queue, self._settled = asyncio.Lock(), asyncio.Event()

    @property
    def committed(self) -> Amount:
        return self.spent + self._reserved

    async def reserve(self, amount: Amount) -> bool:
        """Wait, in turn, until `amount` fits. False if it never will."""
        async with self._queue:
            while not (self.committed + amount).fits(self.cap):
                if not self._in_flight:
                    return False
                self._settled.clear()
                await self._settled.wait()
            self._reserved += amount
            self._in_flight += 1
            return True

    def settle(self, reserved: Amount, billed: Amount) -> None:
        self._in_flight -= 1
        self._reserved = self._reserved - reserved if self._in_flight else Amount()
        self.spent += billed
        self._settled.set()
