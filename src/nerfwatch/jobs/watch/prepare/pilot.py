"""The pilot: a few questions that set each generated family's difficulty for the watched arm."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import fmean

from nerfwatch.jobs.watch.prepare.pool import seed_of
from nerfwatch.jobs.watch.prepare.steps import (
    Terms,
    answered,
    cap_in_words,
    finished,
    pilot_subject,
    unfinished,
)
from nerfwatch.ledger import Run
from nerfwatch.questions.generated import DIFFICULTIES, generate_pool
from nerfwatch.questions.generated.families import FAMILIES
from nerfwatch.records import IN_WATCH, Sample
from nerfwatch.sampling import Call, Job, estimate, open_run, say
from nerfwatch.stats.dial import next_level
from nerfwatch.study import GENERATED, Study
from nerfwatch.text import money

ROUNDS = 7
# A reasoning model gets most questions right given enough tokens. A reply longer than this counts
# as too hard, or the dial would rise until every sample of every day ran to the token limit.
LONGEST_REPLY = 4000


@dataclass(frozen=True)
class Dial:
    levels: dict[str, int]  # By family.
    lengths: dict[str, float]  # The mean output tokens near that level, where they are known.
    spend: float = 0.0
    passed_none: bool = False


def dial_of(study: Study, runs: Sequence[Run]) -> Dial | None:
    """None until the pilot that the study needs has finished."""
    watch = study.watch
    if GENERATED not in watch.pools:
        return Dial({}, {})
    if watch.difficulty:
        return Dial(dict.fromkeys(FAMILIES, watch.difficulty), {})
    if not (pilots := finished(runs, "pilot", pilot_subject(study))):
        return None
    samples = answered(pilots[-1].samples())
    levels = {family: _level(samples, family) for family in FAMILIES}
    lengths = {}
    for family, level in levels.items():
        own = [sample for sample in samples if sample.family == family and sample.usage]
        if near := sorted(own, key=lambda sample: abs(_difficulty(sample) - level))[:3]:
            lengths[family] = fmean(sample.output_tokens or 0 for sample in near)
    passed_none = not any(sample.passed(IN_WATCH) for sample in samples)
    return Dial(levels, lengths, pilots[-1].spend, passed_none)


def set_dial(study: Study, terms: Terms) -> Dial:
    """The study's dial, from a pilot that is run or resumed now if there has been none."""
    if dial := dial_of(study, study.ledger.runs()):
        return dial
    arm, seed = study.watch.models[0], f"{seed_of(study)} pilot"
    calls: dict[tuple[str | None, int, int], Call] = {}  # By family, level and round.
    for level in DIFFICULTIES:
        for index, question in enumerate(generate_pool(ROUNDS * len(FAMILIES), seed, level)):
            call = Call(arm, replace(question, id=f"pilot-{question.id}"))
            calls[question.family, level, index // len(FAMILIES)] = call
    typical = [call for (_, level, _), call in calls.items() if level == 6]
    questions = [call.question for call in calls.values()]
    job = Job({arm: study.arm(arm)}, questions, terms.max_spend, study.config.limits)
    with open_run(study.ledger, "pilot", job, pilot_subject(study), terms.clock) as runner:
        samples = answered(runner.run().samples())
        _announce(job, typical[len(samples) :], terms)
        while batch := [calls[each] for each in _next_round(samples)]:
            bought = answered(runner.ask(batch))
            samples += bought
            if len(bought) < len(batch) and (runner.stopped or not bought):
                raise unfinished("pilot", runner)
        runner.writer.seal()
    dial = dial_of(study, study.ledger.runs())
    assert dial
    say(f"The pilot cost {money(dial.spend)}.")
    return dial


def _next_round(samples: Sequence[Sample]) -> list[tuple[str, int, int]]:
    """The family, level and round of each question to ask next."""
    done = Counter(sample.family for sample in samples)
    return [(each, _level(samples, each), done[each]) for each in FAMILIES if done[each] < ROUNDS]


def _announce(job: Job, calls: Sequence[Call], terms: Terms) -> None:
    longest = replace(job, lengths=dict.fromkeys(job.arms, LONGEST_REPLY))
    low, high = (estimate(each, calls, [], terms.clock()) for each in (job, longest))
    cap = cap_in_words(job, low)
    cost = " to ".join(dict.fromkeys(each.in_words(each.expected) for each in (low, high)))
    (arm,) = job.arms
    say(
        f"A pilot fits the questions' difficulty to {arm}. Its {len(calls)} calls should cost "
        f"{cost}. The spend cap is {cap}."
    )


def _level(samples: Sequence[Sample], family: str) -> int:
    results = [
        (_difficulty(sample), passed and (sample.output_tokens or 0) <= LONGEST_REPLY)
        for sample in samples
        if sample.family == family and (passed := sample.passed(IN_WATCH)) is not None
    ]
    return next_level(results, DIFFICULTIES)


def _difficulty(sample: Sample) -> int:
    """A generated question's id ends in -dLEVEL-NUMBER."""
    return int(sample.item.split("-")[-2].removeprefix("d"))
