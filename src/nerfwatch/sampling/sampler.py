"""Taking one sample, in stages: buy the reply, grade it, and write the ledger's line."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from nerfwatch.errors import Cause, RunStopped
from nerfwatch.files import content_hash
from nerfwatch.grading import REPORTED, OwnGraders, grader_named, is_own
from nerfwatch.ledger import Run, RunWriter, read_run, timestamp
from nerfwatch.providers import CallFailed, Chat
from nerfwatch.questions import graders_of
from nerfwatch.records import JUDGE, Failure, Kept, Meter, Outcome, Reply, Sample, Slot, ToolCall
from nerfwatch.sampling.brake import Brake
from nerfwatch.sampling.budget import Tariff
from nerfwatch.sampling.buyer import Buyer, Purchase
from nerfwatch.sampling.checking import Marked, hearings, own_marks
from nerfwatch.sampling.job import Call, Clock, Job, asked_hash, by_id
from nerfwatch.sampling.progress import say
from nerfwatch.sampling.scoring import Marker, ungraded

_LONG_REPLY = 20_000
# A server's own words, which are published.
_LABELS, _LONGEST_LABEL = ("served_model", "request_id", "system_fingerprint", "host"), 200


class Sampler:
    def __init__(
        self,
        job: Job,
        writer: RunWriter,
        buyer: Buyer,
        brake: Brake,
        marker: Marker,
        own: OwnGraders,
        tariffs: Mapping[str, Tariff],
        clock: Clock,
        scrub: Callable[[str], str],
    ) -> None:
        self.job, self.writer, self.clock, self.scrub = job, writer, clock, scrub
        self._buyer, self._brake, self._tariffs, self._marker = buyer, brake, tariffs, marker
        self._own = own
        self._uses_scores = any(is_own(n) or n == REPORTED for n in graders_of(job.questions))
        run = read_run(writer.path)
        ids = {name: question.id for name, question in by_id(job.questions).items()}
        samples = (one.but(item=ids.get(one.item, one.item)) for one in run.samples())
        self.recorded = {sample.slot: sample for sample in samples if not sample.stored}
        self._unwritten: RunStopped | None = None
        self._failed = earlier_failures(run)
        # Paid for but in no sample yet: the run ended in between, or the judge failed.
        self._bought: dict[tuple[Slot, bool], dict[str | None, Kept]] = defaultdict(dict)
        for kept in writer.ledger.kept(writer.id):
            kept = replace(kept, item=ids.get(kept.item, kept.item))
            if not self.has(kept.slot):
                self._bought[kept.slot, kept.by_judge][kept.asked] = kept

    def heed(self, arm: str, meters: Mapping[str, Meter] | None) -> None:
        provider = self._tariffs[arm].provider
        if why := provider.held_back(meters or {}, self.job.limits, self.clock()):
            self._brake.stop(Cause.METERS, why)

    def has(self, slot: Slot) -> bool:
        """Whether the sample is on record. A failed call bought nothing, so it is not."""
        return slot in self.recorded and self.recorded[slot].answered

    def has_reply(self, slot: Slot) -> bool:
        return self.has(slot) or (slot, False) in self._bought

    async def take(self, call: Call) -> Sample | None:
        """The call's sample, or None if the run stopped before it could be had."""
        purchase = await self._buy(call, self.job.asked_as(call), self.job.chat(call))
        if purchase is None:
            return None
        bought = self._as_bought(call, purchase)
        if isinstance(purchase.result, Reply):
            sample = await self._graded(call, bought, purchase.result)
        else:
            sample = bought
        if sample:
            self.writer.append("sample", sample.line())
            self.recorded[call.slot] = sample
        if self.has(call.slot):
            self._bought.pop((call.slot, False), None)
            self._bought.pop((call.slot, True), None)
        if self._unwritten:
            raise self._unwritten
        return sample

    async def _buy(
        self, call: Call, arm: str, chat: Chat, usable: Callable[[str], object] = lambda text: True
    ) -> Purchase | None:
        """What `arm` replies, be it the call's own arm or the judge. It is on disk at once."""
        asked = asked_hash(chat)
        bought = self._bought.get((call.slot, arm == JUDGE), {})
        old = bought.get(asked) or bought.get(None)
        if old and usable(old.result.text) is not None:
            return Purchase(old.result, old.cost, old.latency, old.attempts, old.failures, old.time)
        purchase = await self._buyer.buy(arm, call.slot, chat)
        if purchase is None:
            return None
        if arm != JUDGE:
            # Asking again must not hide a failure that may have depended on the reply.
            purchase = replace(purchase, failures=(*self._failed[call.slot], *purchase.failures))
            self._failed[call.slot] = list(filter(_outlasts_a_resume, purchase.failures))
        if isinstance(reply := purchase.result, CallFailed):
            return purchase
        labels: dict[str, Any] = {}
        for name in _LABELS:
            if text := getattr(reply, name):
                labels[name] = self.scrub(text)[:_LONGEST_LABEL]
        reply = replace(reply, **labels)
        purchase = replace(purchase, result=reply, time=timestamp(self.clock()))
        # Only the stored text is scrubbed: a stand-in key may also be a word of a right answer.
        stored = replace(purchase, result=self._scrubbed(reply))
        kept = Kept(*call.slot, call.question.prompt, **vars(stored), asked=asked)
        kept = replace(kept, by_judge=arm == JUDGE, protected=call.question.protected)
        self._bought[call.slot, arm == JUDGE][asked] = kept
        try:
            self.writer.keep(kept)
        except RunStopped as error:  # It is paid for, and its sample may still fit in the ledger.
            self._unwritten = error
        self.heed(arm, reply.meters)
        return purchase

    def _scrubbed(self, reply: Reply) -> Reply:
        def hidden(value: Any) -> Any:
            if isinstance(value, dict):
                return {self.scrub(name): hidden(member) for name, member in value.items()}
            if isinstance(value, list):
                return list(map(hidden, value))
            return self.scrub(value) if isinstance(value, str) else value

        calls = tuple(ToolCall(hidden(c.name), hidden(c.arguments)) for c in reply.tool_calls)
        return replace(
            reply, text=hidden(reply.text), tool_calls=calls, scores=hidden(reply.scores)
        )

    def _as_bought(self, call: Call, purchase: Purchase) -> Sample:
        tariff, reply = self._tariffs[self.job.asked_as(call)], purchase.result
        sample = Sample(
            **call.slot._asdict(),
            position=call.position,
            family=call.question.family,
            cluster=call.question.cluster,
            outcome=Outcome.OK,
            failures=purchase.failures,
            attempts=purchase.attempts,
            time=purchase.time or timestamp(self.clock()),
            cost=purchase.cost,
            route=tariff.provider.route,
        )
        if isinstance(reply, CallFailed):
            return sample.but(outcome=Outcome.ERROR, reason=reply.reason)
        price, usage = tariff.price, reply.usage
        return sample.but(
            **{name: getattr(reply, name) for name in _LABELS},
            reply_id=content_hash(reply.reply_id)[:12] if reply.reply_id else None,
            first_token=None if reply.first_token is None else round(reply.first_token, 4),
            stop_reason=reply.stop_reason,
            usage=usage,
            # Without usage the cap counts a worst case, which is no measurement for the cost rule.
            cost=None if purchase.cost and not tariff.bill(reply) else purchase.cost,
            uncached_cost=price.uncached_cost(usage) if price and usage else None,
            latency=round(purchase.latency, 4),
            context=reply.context,
            meters=reply.meters,
        )

    async def _graded(self, call: Call, sample: Sample, reply: Reply) -> Sample | None:
        question = call.question
        marks: Marked = []
        if reply.scores and not self._uses_scores:
            self._uses_scores = True
            say(f"{call.arm} returns scores, which count only with --grader {REPORTED}.")
        if found := ungraded(sample, reply, question, self.job.limits):
            return found
        shown = self._scrubbed(reply)
        for check, judge, chat in hearings(question, shown.shown):
            if (judged := await self._buy(call, JUDGE, chat, judge.read)) is None:
                return None
            if sample.cost is not None:
                sample = sample.but(cost=sample.cost + judged.cost)
            ruling = judged.result
            if isinstance(ruling, CallFailed) or (mark := judge.read(ruling.text)) is None:
                failures = (*sample.failures, Failure.NO_JUDGEMENT)
                return sample.but(outcome=Outcome.ERROR, reason="no judgement", failures=failures)
            marks.append((check, {None: mark}))
            # So that an alarm can say when it was the judge that changed.
            context = content_hash([reply.context, ruling.served_model])[:12]
            sample = sample.but(context=context, judge_model=ruling.served_model)

        def marked() -> Sample:
            others = marks + own_marks(self._own, question, shown)
            return self._marker.marked(sample, question, reply, others)

        slow = any(grader_named(check.grader).slow for check in question.all_checks)
        if slow or len(reply.text) > _LONG_REPLY:  # It would hold up every call in flight.
            return await asyncio.to_thread(marked)
        return marked()


def earlier_failures(run: Run) -> dict[Slot, list[Failure]]:
    """Each call's failed attempts that still count when it is asked again."""
    failed: dict[Slot, list[Failure]] = defaultdict(list)
    for line in run.lines("failure"):
        if "code" in line and line["arm"] != JUDGE and _outlasts_a_resume(Failure(line["code"])):
            failed[Slot.of(line)].append(Failure(line["code"]))
    return failed


def _outlasts_a_resume(failure: Failure) -> bool:
    # A request that was turned down and is now taken was turned down by the server's settings.
    return failure.may_depend_on_reply and failure is not Failure.BAD_REQUEST
