"""Having a judge choose between replies. Its calls are calls of the run, like any other."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, fields, replace

import numpy as np

from nerfwatch.errors import NerfwatchError
from nerfwatch.grading import decoy, final_text, pairwise_prompt, read_preference
from nerfwatch.ledger import Run
from nerfwatch.questions import Question, chat_of
from nerfwatch.records import Outcome, Sample, Slot
from nerfwatch.sampling import CHARACTERS_A_TOKEN, Call, Estimate, Job, Runner
from nerfwatch.verdicts.compare import Duel, baseline_round

PAIRWISE_JUDGE = "(pairwise judge)"  # Its name among the arms of a run.
# The first questions of a run also try the judge: against a decoy, and against a second reply.
WITH_DECOY, WITH_REPEAT = 10, 50


@dataclass(frozen=True)
class _Match:
    duel: Duel
    number: int  # Among those of its question and round.
    baseline: Call
    rival: Call | None  # None for a decoy.

    def rulings(self, job: Job, ours: str, theirs: str) -> list[Call]:
        """With the rival first, and then second."""
        question, chat = self.baseline.question, job.chat(self.baseline)
        # One model's own prompt would favour it, and give it away.
        if any(job.chat(replace(self.baseline, arm=arm)) != chat for arm in _models(job)):
            chat = chat_of(question)
        return [
            Call(
                PAIRWISE_JUDGE,
                Question(question.id, pairwise_prompt(chat, *shown), None, grader="none"),
                self.duel.round,
                2 * self.number + place,
                self.baseline.position,
            )
            for place, shown in enumerate([(theirs, ours), (ours, theirs)], 1)
        ]


def duels_of(run: Run) -> list[Duel]:
    """A ruling that failed is asked again when its run resumes, so a later line replaces one."""
    names = [field.name for field in fields(Duel)]
    duels = (Duel(**{name: line[name] for name in names}) for line in run.lines("duel"))
    return list({_meeting(duel): duel for duel in duels}.values())


def _meeting(duel: Duel) -> tuple[str, str, str, int]:
    return duel.rival, duel.arm, duel.item, duel.round


def with_rulings(job: Job, calls: Sequence[Call], likely: Estimate) -> list[Call]:
    """`calls`, and for an estimate the judge's calls on replies of their `likely` length."""
    text = {
        arm.arm: "." * (CHARACTERS_A_TOKEN * arm.output_tokens // max(arm.calls, 1))
        for arm in likely.arms
    }
    ours = text[_models(job)[0]]
    everything = list(calls)
    for match in _matches(job, calls):
        everything += match.rulings(job, ours, text[match.duel.arm])
    return everything


def judge(job: Job, runner: Runner, calls: Sequence[Call], samples: Sequence[Sample]) -> None:
    """Buy the rulings on the `samples` that `calls` gave, and put them on record."""
    outcomes = {sample.slot: sample.outcome for sample in samples}
    replies = _Replies(runner)
    asked: list[tuple[Duel, list[Call]]] = []
    for match in _matches(job, calls):
        slots = [call.slot for call in (match.baseline, match.rival) if call]
        if not all(slot in outcomes for slot in slots):
            continue
        if any(outcomes[slot] is not Outcome.OK for slot in slots):
            asked.append((match.duel, []))
            continue
        ours = replies.shown(slots[0])
        is_long = bool((match.baseline.position or 0) % 2)
        theirs = replies.shown(slots[1]) if match.rival else decoy(ours, is_long)
        longer = int(np.sign(len(theirs) - len(ours)))
        duel = replace(match.duel, longer=longer, same=ours == theirs)
        asked.append((duel, match.rulings(job, ours, theirs)))

    bought = runner.ask([call for _, pair in asked for call in pair])
    rulings = {sample.slot: sample for sample in bought}
    replies = _Replies(runner)
    on_record = {_meeting(duel): duel for duel in duels_of(runner.run())}
    for duel, pair in asked:
        if all(call.slot in rulings for call in pair):
            votes = [replies.preference(rulings[call.slot]) for call in pair]
            # A preference is for the reply shown first, which the second time is the baseline's.
            if pair and votes[1] is not None:
                votes[1] = 1 - votes[1]
            ruled = replace(duel, votes=votes)
            if on_record.get(_meeting(duel)) != ruled:
                runner.writer.append("duel", asdict(ruled))


class _Replies:
    """Those of a run so far, from its private file."""

    def __init__(self, runner: Runner) -> None:
        self._ledger, self._run = runner.writer.ledger, runner.writer.id
        self._kept = {kept.slot: kept.result for kept in self._ledger.kept(self._run)}

    def shown(self, slot: Slot) -> str:
        if slot not in self._kept:
            raise NerfwatchError(
                f"The replies of run {self._run} are not all in {self._ledger.private}, so they "
                "cannot be judged. Resume it where it began, or set it aside: nerfwatch withdraw"
            )
        reply = self._kept[slot]
        return replace(reply, text=final_text(reply.text)).shown

    def preference(self, ruling: Sample) -> float | None:
        is_whole = ruling.outcome is Outcome.OK and ruling.stop_reason != "max_tokens"
        return read_preference(self.shown(ruling.slot)) if is_whole else None


def _models(job: Job) -> list[str]:
    return [name for name in job.arms if name != PAIRWISE_JUDGE]


def _matches(job: Job, calls: Sequence[Call]) -> Iterator[_Match]:
    baseline, *candidates = _models(job)
    for call in calls:
        item = call.question.id
        if call.arm != baseline:
            met = replace(call, arm=baseline, round=baseline_round(call.round))
            number = 2 + candidates.index(call.arm)
            yield _Match(Duel("candidate", call.arm, item, call.round), number, met, call)
        elif call.round == 2:
            yield _Match(Duel("repeat", baseline, item, 1), 1, replace(call, round=1), call)
        elif call.round == 1 and (call.position or 0) < WITH_DECOY:
            yield _Match(Duel("decoy", baseline, item, 1), 0, call, None)
