"""A verification from start to verdict."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

from nerfwatch.errors import NerfwatchError
from nerfwatch.jobs.verdicts import as_stored
from nerfwatch.jobs.verify.plan import (
    VerifyPlan,
    asked_with,
    call_of,
    key_for,
    own_questions,
    probes_for,
    settings_for,
)
from nerfwatch.jobs.verify.result import Verified, VerifyVerdict, results_of, trials_of, verified_of
from nerfwatch.jobs.verify.samples import row_of
from nerfwatch.jobs.verify.stored import Reference, read_reference
from nerfwatch.ledger import standing
from nerfwatch.providers import Arm
from nerfwatch.questions import Question
from nerfwatch.records import Sample, Slot
from nerfwatch.sampling import Call, Clock, Job, Runner, open_run, say, utc_now
from nerfwatch.study import Study
from nerfwatch.text import count, money
from nerfwatch.verdicts.verify import RULE_VERSION, Heard

_CALLS_A_NOTE = 100


def run_verification(
    study: Study,
    arms: Mapping[str, Arm],
    cap: float,
    stored: Sequence[Path] = (),
    clock: Clock = utc_now,
) -> Verified:
    """Check the others of `arms` against the first, or all of them against `stored` references.

    An unfinished verification is resumed.
    """
    probing = study.config.questions is None
    own = None if probing else own_questions(study, list(arms.values()))
    kept = _read(stored, own)
    if kept:
        asked = {name: reference.asked(own) for name, reference in kept.items()}
        first = next(iter(kept.values()))
        settings, key, suspects = first.settings, first.answer_key(own), list(arms)
    else:
        reference, *suspects = arms
        asked = {reference: own or probes_for(study.ledger, _occasion(study, arms))}
        settings, key = settings_for(list(arms.values()), probing), key_for(study.ledger, probing)
    questions = {question.id: question for some in asked.values() for question in some}
    plan = VerifyPlan(
        references={name: [question.id for question in some] for name, some in asked.items()},
        suspects=suspects,
        stored={name: reference.time for name, reference in kept.items()},
        probes=probing,
    )
    arms, limits = asked_with(arms, settings), study.config.limits
    job = Job(arms, list(questions.values()), cap, limits, answer_key=key)
    with open_run(study.ledger, "verify", job, plan, clock) as runner:
        _ask(_Source(runner, questions, kept), plan, kept)
        _conclude(runner)
        labels = {answer: text for each in kept.values() for answer, text in each.labels.items()}
        return verified_of(study.ledger, runner.run(), labels)


def _read(paths: Sequence[Path], own: Sequence[Question] | None) -> dict[str, Reference]:
    references = [read_reference(path, own) for path in paths]
    if len({reference.answer_key(own) for reference in references}) > 1:
        raise NerfwatchError(
            "One of these references was stored by an older nerfwatch, and cannot be used with the "
            "others. Check against one at a time, or record it again."
        )
    models = Counter(reference.model for reference in references)
    named = {}
    for place, each in enumerate(references, 1):
        label = "stored" if models[each.model] == 1 else f"stored {place}"
        named[f"{each.model} ({label})"] = each
    return named


def _occasion(study: Study, arms: Mapping[str, Arm]) -> object:
    """The same until these arms have their verdict, so that a run resumes with its probes."""
    names = list(arms)
    runs = standing(study.ledger.runs(), "verify")
    return [names, sum(run.sealed and list(run.header.arms) == names for run in runs)]


class _Source:
    """Replies, from a stored reference or bought. Several trials may hear the same one."""

    def __init__(
        self, runner: Runner, questions: Mapping[str, Question], kept: Mapping[str, Reference]
    ) -> None:
        self.runner, self._questions, self._kept = runner, questions, kept.keys()
        self._stored: dict[Slot, Sample] = {}
        for name, reference in kept.items():
            copies = (sample.but(arm=name, stored=True) for sample in reference.samples)
            self._stored |= {copy.slot: copy for copy in copies}
        self._copied = {sample.slot for sample in runner.run().samples() if sample.stored}
        self._heard: dict[Slot, Heard] = {}
        self._bought = 0

    def call(self, arm: str, item: str, turn: int) -> Call:
        return call_of(arm, self._questions[item], turn)

    def fetch(self, calls: Sequence[Call]) -> None:
        new = {call.slot: call for call in calls if call.slot not in self._heard}
        bought = self.runner.ask([call for call in new.values() if call.arm not in self._kept])
        for sample in (*bought, *(self._copy(slot) for slot in new if slot in self._stored)):
            self._heard[sample.slot] = Heard.of(row_of(sample))
        before, self._bought = self._bought, self._bought + len(bought)
        if before // _CALLS_A_NOTE < self._bought // _CALLS_A_NOTE:
            say(f"{count(self._bought, 'call')} so far, {money(self.runner.writer.spend)} spent.")

    def heard(self, arm: str, item: str, turn: int) -> Heard:
        return self._heard.get(self.call(arm, item, turn).slot, Heard(None, whole=False))

    def _copy(self, slot: Slot) -> Sample:
        """Into the run, so that it reproduces without the file."""
        if slot not in self._copied:
            self.runner.writer.append("sample", self._stored[slot].line())
        return self._stored[slot]


def _ask(source: _Source, plan: VerifyPlan, kept: Mapping[str, Reference]) -> None:
    trials, supply = trials_of(plan), {}
    for name, reference in kept.items():
        stored = Counter(sample.item for sample in reference.samples)
        supply[name] = {item: stored[item] for item in plan.references[name]}
    while trials:
        batches = {arms: trial.wanted(supply.get(arms[0], {})) for arms, trial in trials.items()}
        calls = []
        for arms, batch in batches.items():
            calls += [source.call(arm, item, turn) for item, turn in batch for arm in arms]
        source.fetch(calls)
        if source.runner.stopped:
            return
        for arms, batch in batches.items():
            for item, turn in batch:
                trials[arms].take(item, *(source.heard(arm, item, turn) for arm in arms))
            if trials[arms].settle(ended=not batch):
                del trials[arms]


def _conclude(runner: Runner) -> None:
    found = Verified(results_of(runner.run()))
    undecided = any(result.verdict == "inconclusive" for result in found.results)
    verdict = VerifyVerdict(
        verdict=found.worst.verdict,
        rule_version=RULE_VERSION,
        why_short=runner.why if runner.stopped and undecided else None,
        results=as_stored(found.results),
    )
    runner.writer.append("verdict", verdict.model_dump())
    if verdict.why_short is None:
        runner.writer.seal()
