"""Which calls a watch makes on a given day, and on what terms."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import date

from nerfwatch.files import content_hash
from nerfwatch.jobs.watch.lock import Cap, Lock, watched_arms
from nerfwatch.providers import Arm, Effort
from nerfwatch.questions import Question
from nerfwatch.sampling import Call, Job, is_probe, shuffled
from nerfwatch.study import Study, WatchTable

SLOTS = 4  # Of a day.
CONFIRMING = 2  # The round that asks again when a run stands out.
_FEWEST_CONFIRMING = 20
# Room for a model that cannot stop thinking, at a small part of a question's reserve.
_PROBE_TOKENS = 1024


def calls_on(
    day: date,
    arm: str,
    watch: WatchTable,
    lock: Lock,
    panel: Sequence[Question],
    slots: int = SLOTS,
) -> list[Call]:
    """A model's calls in the day's first `slots`.

    They are shuffled anew each day, so that a run cut short favours no question. Each sample of a
    question falls in the slot after its last one's, so that no hour has questions of its own.
    """
    rates = dict.fromkeys(lock.control_questions, 1.0) if arm == watch.control else lock.rates
    asked = [question for question in panel if question.id in rates]
    asked = sorted(shuffled(asked, lock.panel, key=lambda question: question.id), key=is_probe)
    calls = []
    for place, question in enumerate(asked):
        for repeat, number in enumerate(_samples_on(day, rates[question.id], question.id), 1):
            if (place + number) % SLOTS < slots:
                calls.append(Call(arm, question, repeat=repeat))
    return shuffled(calls, f"{lock.panel}/{day}", key=lambda call: call.slot)


def confirming_calls(calls: Sequence[Call], day: date) -> list[Call]:
    """A third of the day's calls again, chosen without a look at their results."""
    drawn = shuffled(calls, f"again/{day}", key=lambda call: call.slot)
    size = max(_FEWEST_CONFIRMING, len(calls) // 3)
    return [replace(call, round=CONFIRMING) for call in drawn[:size]]


def _samples_on(day: date, rate: float, item: str) -> range:
    """The serial numbers of a question's samples on that day.

    A rate of 0.25 is every fourth day. Each question has its own phase, to level the load.
    """
    phase = int(content_hash(item)[:8], 16) / 16**8
    number = day.toordinal()
    return range(math.floor(rate * number + phase), math.floor(rate * (number + 1) + phase))


def job_of(
    study: Study, lock: Lock, panel: Sequence[Question], names: Sequence[str], cap: Cap
) -> Job:
    """The job of asking these models, as they were locked."""
    arms = {name: arm for name, arm in watched_arms(study, lock).items() if name in names}
    limits = study.config.limits.model_copy(update={"plan_tokens": cap.plan_tokens})
    return Job(
        arms, panel, cap.max_spend, limits, study.judge(), probing=probing(arms, lock.probe_efforts)
    )


def probing(arms: Mapping[str, Arm], efforts: Mapping[str, Effort | None]) -> dict[str, Arm]:
    """How each model is asked its probes: bare, and at the least effort."""
    return {
        name: arm.model_copy(
            update={
                "effort": efforts[name],
                "max_tokens": min(arm.max_tokens, _PROBE_TOKENS),
                "prompt": None,
                "system": None,
                "response_format": None,
            }
        )
        for name, arm in arms.items()
        if name in efforts
    }
