"""Telling the user what a run should cost, and what its cap means for it."""

from collections.abc import Sequence
from statistics import fmean

from nerfwatch.providers import provider_of
from nerfwatch.sampling.budget import Amount, Budget
from nerfwatch.sampling.estimate import Estimate, advised_cap, estimate, round_up
from nerfwatch.sampling.forecast import Forecast
from nerfwatch.sampling.job import Call
from nerfwatch.sampling.progress import say
from nerfwatch.sampling.sampler import Sampler
from nerfwatch.text import count, money

_WORTH_NAMING = 0.01  # Dollars.
_ENOUGH_SAMPLES = 40  # With real lengths, fewer are often more than 30% out.


class Outlook:
    def __init__(self, sampler: Sampler, budget: Budget) -> None:
        self._sampler, self._budget = sampler, budget
        self._announced: tuple[Estimate, Forecast, Amount] | None = None
        self._takes_option = False

    def announce(self, calls: Sequence[Call]) -> None:
        self._takes_option = True
        left, cap, spent = self._left(calls), self._budget.cap, self._budget.spent
        if len(left) < len(calls):
            bought = len(calls) - len(left)
            say(
                f"Resuming run {self._sampler.writer.id}, which already has {bought:,} of its "
                f"{len(calls):,} replies."
            )
        if not left:
            return
        likely = self._estimate(left)
        if spent == Amount():
            likely.check_fits(cap, spent)
        elif shortfall := likely.shortfall(cap, spent):
            say(f"{self._cut_off()}{shortfall}")
            return
        if likely.ceiling == Amount():
            say(f"Making {count(len(left), 'call')}, at no cost.")
            return
        limit = f"The spend cap is {money(cap.dollars)}."
        if likely.expected.tokens:
            dollars = cap.dollars if likely.expected.dollars else 0
            limit = f"The cap is {likely.in_words(Amount(dollars, cap.tokens))}."
        say(f"{count(len(left), 'call')} should cost {likely.likely()}. {limit}")
        self._explain_narrowing(likely)
        said = None if likely.guessed else likely.expected
        self._announced = likely, Forecast([call.slot for call in left], said), spent

    def mend(self) -> None:
        """Put a measurement in the place of the guess, once there is one."""
        if self._announced is None:
            return
        likely, forecast, spent_before = self._announced
        total = forecast.mended(self._sampler.recorded)
        if total is None:
            return
        cost = likely.in_words(total if likely.expected.tokens else Amount(total.dollars))
        if forecast.seen < _ENOUGH_SAMPLES:
            cost = f"roughly {cost}, though it could be half or twice that"
        else:
            cost = f"about {cost}"
        line = (
            f"Going by the first {forecast.seen} replies, all {count(likely.calls, 'call')} "
            f"should cost {cost}."
        )
        if (spent_before + total).dollars > self._budget.cap.dollars:
            enough = spent_before + (total + likely.reserve) * 2
            line += f" The spend cap will stop the run first. {advised_cap(enough.dollars)}"
        say(line)

    def cap_that_would_do(self, calls: Sequence[Call]) -> str:
        """A sentence to follow the news that the cap stopped `calls`."""
        # A watch's cap is in its lock, and only a job that announces takes the option.
        if not self._takes_option or not (left := self._left(calls)):
            return ""
        # A gateway that adds to each question makes calls dearer than any estimate has them.
        needed = self._estimate(left).cap(headroom=2, reserves=2)
        if costs := [each.cost for each in self._sampler.recorded.values() if each.cost]:
            needed = needed.at_least(Amount(fmean(costs) * len(left) + 4 * max(costs)))
        enough = self._budget.spent + needed
        if enough.dollars <= self._budget.cap.dollars:
            return ""
        return f" {advised_cap(enough.dollars)}"

    def _left(self, calls: Sequence[Call]) -> list[Call]:
        return [call for call in calls if not self._sampler.has_reply(call.slot)]

    def _estimate(self, calls: Sequence[Call]) -> Estimate:
        sampler = self._sampler
        return estimate(sampler.job, calls, sampler.writer.ledger.runs(), sampler.clock())

    def _explain_narrowing(self, likely: Estimate) -> None:
        spent, reserve = self._budget.spent.dollars, likely.reserve.dollars
        room = self._budget.cap.dollars - spent
        wanted = min(self._sampler.job.limits.concurrency, likely.calls)
        if room >= min(reserve * wanted, likely.ceiling.dollars):
            return
        enough = spent + likely.cap(headroom=2, reserves=wanted).dollars
        arms = self._sampler.job.everyone().values()
        limit_helps = all(provider_of(arm).longest_reply() == arm.max_tokens for arm in arms)
        other_way = " or a lower --max-tokens" if limit_helps else ""
        say(
            f"One call can cost up to {money(reserve)}, so the cap allows only "
            f"{count(int(room / reserve), 'call')} at a time, not {wanted}. For full speed, use "
            f"--max-spend {round_up(enough):.2f}{other_way}."
        )

    def _cut_off(self) -> str:
        writer = self._sampler.writer
        unseen = self._budget.spent.dollars - sum(k.cost for k in writer.ledger.kept(writer.id))
        if unseen < _WORTH_NAMING:
            return ""
        return (
            f"Some calls were cut off before their bill came, so they count as the "
            f"{money(unseen)} that they could have cost. "
        )
