"""What a plan of calls is likely to cost, and the most that it can, before any is made."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import reduce
from statistics import fmean
from typing import NamedTuple

from nerfwatch.errors import NerfwatchError
from nerfwatch.ledger import Run
from nerfwatch.providers import Arm, Chat, provider_of
from nerfwatch.records import JUDGE, Usage
from nerfwatch.sampling.budget import Amount, Tariff, metered
from nerfwatch.sampling.checking import hearings
from nerfwatch.sampling.job import Call, Job, is_probe, needs_judge, owner
from nerfwatch.text import count, money

CHARACTERS_A_TOKEN = 4
# Guesses at a reply's output tokens, for an arm that the ledger has not seen: low, likely, high.
_PLAIN_REPLY, _REASONED_REPLY = (10, 200, 4000), (100, 1000, 16_000)
_PLAIN_PROBE, _REASONED_PROBE = (2, 10, 100), (20, 200, 2000)


class Lengths(NamedTuple):
    shortest: int
    likely: int
    longest: int
    measured: bool


@dataclass(frozen=True)
class ArmEstimate:
    arm: str
    calls: int
    output_tokens: int
    measured: bool  # False while the length of a reply is a guess.
    expected: Amount
    ceiling: Amount  # Every call at its worst case, once.
    reserve: Amount  # The worst case of the dearest call.
    # The range of a guess. Both are `expected` once lengths are measured.
    low: Amount
    high: Amount


@dataclass(frozen=True)
class Estimate:
    arms: tuple[ArmEstimate, ...]
    tokens_per_point: float | None  # Of a subscription's weekly meter, once it has been learnt.

    @property
    def calls(self) -> int:
        return sum(arm.calls for arm in self.arms)

    @property
    def expected(self) -> Amount:
        return sum((arm.expected for arm in self.arms), Amount())

    @property
    def ceiling(self) -> Amount:
        return sum((arm.ceiling for arm in self.arms), Amount())

    @property
    def reserve(self) -> Amount:
        return reduce(Amount.at_least, (arm.reserve for arm in self.arms), Amount())

    @property
    def low(self) -> Amount:
        return sum((arm.low for arm in self.arms), Amount())

    @property
    def high(self) -> Amount:
        return sum((arm.high for arm in self.arms), Amount())

    @property
    def guessed(self) -> bool:
        return self.low != self.high

    def likely(self) -> str:
        """What follows "should cost"."""
        low, high = self.in_words(self.low), self.in_words(self.high)
        if low == high:
            return f"about {low}"
        return f"between {low} and {high} (a guess, as the length of the replies is not yet known)"

    def in_words(self, amount: Amount) -> str:
        """Dollars, and for a subscription output tokens and meter points."""
        if not amount.tokens:
            return money(amount.dollars)
        words = f"{amount.tokens:,} output tokens"
        if self.tokens_per_point:
            words += f" ({amount.tokens / self.tokens_per_point:.2g} points of the weekly meter)"
        return f"{money(amount.dollars)} and {words}" if amount.dollars else words

    def cap(self, headroom: float = 1.0, reserves: int = 1) -> Amount:
        """A cap for `headroom` times the expected use, and for the last calls' reserves."""
        wanted, most = self.expected * headroom + self.reserve * reserves, self.ceiling
        return Amount(min(wanted.dollars, most.dollars), min(wanted.tokens, most.tokens))

    def check_fits(self, cap: Amount, spent: Amount) -> None:
        if shortfall := self.shortfall(cap, spent):
            raise NerfwatchError(f"No call was made. {shortfall}")

    def shortfall(self, cap: Amount, spent: Amount) -> str | None:
        """If the calls and a reserve will not fit under `cap`, a sentence with a cap that would."""
        needed, enough = spent + self.cap(), spent + self.cap(headroom=2, reserves=2)
        if needed.fits(cap):
            return None
        if needed.tokens > cap.tokens:
            return (
                f"{count(self.calls, 'call')} should use about {self.expected.tokens:,} output "
                f"tokens, and one call alone can use {self.reserve.tokens:,}. That does not fit "
                f"the cap of {cap.tokens:,}. "
                f"Set plan_tokens = {enough.tokens} under [limits] in nerfwatch.toml."
            )
        so_far = f", of which {money(spent.dollars)} is spent" if spent.dollars else ""
        return (
            f"{count(self.calls, 'call')} should cost {self.likely()}, "
            f"and one call alone can cost {money(self.reserve.dollars)}. "
            f"That does not fit the spend cap of {money(cap.dollars)}{so_far}. "
            f"{advised_cap(enough.dollars)}"
        )


def estimate(job: Job, calls: Sequence[Call], runs: Sequence[Run], now: datetime) -> Estimate:
    """What `calls` should cost, going by the lengths and meter readings in `runs`."""
    arms = job.everyone()
    chats: dict[tuple[str, bool], list[Chat]] = defaultdict(list)  # By arm, and whether probes.
    for call in calls:
        chats[job.asked_as(call), is_probe(call.question)].append(job.chat(call))
    lengths = {key: _lengths(job, *key, runs) for key in chats}
    for call in calls:
        if needs_judge(call.question):
            reply = "." * round(lengths[call.arm, False].likely * CHARACTERS_A_TOKEN)
            chats[JUDGE, False] += [each.chat for each in hearings(call.question, reply)]
    if JUDGE in arms:
        lengths[JUDGE, False] = _lengths(job, JUDGE, False, runs)
    asked: dict[str, list[tuple[Chat, Lengths]]] = defaultdict(list)
    for (name, probes), alike in chats.items():
        asked[name] += [(chat, lengths[name, probes]) for chat in alike]
    each = [_arm(name, Tariff.of(arm, now), asked[name]) for name, arm in arms.items()]
    learnt = (provider_of(arm).tokens_per_point(metered(runs)) for arm in arms.values())
    return Estimate(tuple(each), next(filter(None, learnt), None))


def _arm(name: str, tariff: Tariff, calls: Sequence[tuple[Chat, Lengths]]) -> ArmEstimate:
    low = expected = high = ceiling = reserve = Amount()
    for chat, (shortest, likely, longest, _) in calls:
        size = sum(len(text) for _, text in chat) // CHARACTERS_A_TOKEN
        worst = tariff.worst_case(chat)
        low += tariff.charge(Usage(size, shortest))
        expected += tariff.charge(Usage(size, likely))
        high += tariff.charge(Usage(size, longest))
        ceiling, reserve = ceiling + worst, reserve.at_least(worst)
    tokens = sum(lengths.likely for _, lengths in calls)
    measured = all(lengths.measured for _, lengths in calls)
    return ArmEstimate(name, len(calls), tokens, measured, expected, ceiling, reserve, low, high)


def _lengths(job: Job, name: str, probes: bool, runs: Sequence[Run]) -> Lengths:
    arm = job.everyone()[name]
    limit = provider_of(arm).longest_reply()
    mean = job.lengths[name] if name in job.lengths else _measured(runs, arm, probes)
    if mean is not None:
        length = round(min(mean, limit))
        return Lengths(length, length, length, True)
    if arm.effort in (None, "none", "minimal"):
        guess = _PLAIN_PROBE if probes else _PLAIN_REPLY
    else:
        guess = _REASONED_PROBE if probes else _REASONED_REPLY
    shortest, likely, longest = (min(tokens, limit) for tokens in guess)
    return Lengths(shortest, likely, longest, False)


def _measured(runs: Sequence[Run], arm: Arm, probes: bool) -> float | None:
    """The mean output tokens in the latest run that used the arm's model at its effort."""
    for run in reversed(runs):
        # Preflight's run is a single call.
        if run.kind == "probe":
            continue
        alike = set()
        for name, public in run.header.arms.items():
            same = (public.model, public.effort) == (arm.model, arm.effort)
            if same and (probes or name == owner(name)):
                alike.add(owner(name))
        if not alike:
            continue
        lengths = [
            line["output_tokens"]
            for line in run.lines("sample")
            if line["arm"] in alike
            and "output_tokens" in line
            and (line.get("family") == "probe") == probes
        ]
        if lengths:
            return fmean(lengths)
    return None


def advised_cap(dollars: float) -> str:
    return f"--max-spend {round_up(dollars):.2f} should be enough."


def round_up(dollars: float) -> float:
    return math.ceil(dollars * 100 + 1e-6) / 100 if dollars else 0.0
