"""What a panel costs for each of a study's models, and the daily caps that follow."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import reduce

import numpy as np

from nerfwatch.jobs.watch.lock import Cap, Goal
from nerfwatch.jobs.watch.prepare.candidates import Candidates
from nerfwatch.ledger import Run
from nerfwatch.questions import Question
from nerfwatch.sampling import Amount, Call, Estimate, Job, estimate, round_up
from nerfwatch.stats.arrays import Floats
from nerfwatch.study import Study, WatchTable

# The daily cap is this many times the estimate. A guessed length can be far too low, and even a
# measured one has to leave room for the change that the watch is there to see.
_HEADROOM_BUDGETED, _HEADROOM_MEASURED, _HEADROOM_GUESSED = 2, 3, 15


@dataclass(frozen=True)
class Costs:
    """By unit: dollars, or tokens."""

    each: Mapping[str, Floats]  # One sample of each question, from every watched model.
    control: Mapping[str, float]  # One sample from the control.
    always: Mapping[str, float]  # A day of the questions that no budget chooses among.
    guesses: dict[str, float]  # Mean lengths of models that have not been asked yet.
    tokens_per_point: float | None

    @classmethod
    def of(
        cls, job: Job, watch: WatchTable, candidates: Candidates, runs: Sequence[Run], now: datetime
    ) -> "Costs":
        (first, *others), questions = watch.models, candidates.questions
        n = len(questions)

        def once(
            arms: Sequence[str], lengths: Mapping[str, float], asked: Sequence[Question] = questions
        ) -> Estimate:
            calls = [Call(arm, question) for arm in arms for question in asked]
            return estimate(replace(job, lengths=lengths), calls, runs, now)

        likely = once(watch.everyone, {})
        own = {each.arm: each for each in likely.arms}
        lengths, guesses = candidates.lengths, {}
        if lengths is None:
            lengths = np.full(n, max(own[first].output_tokens / n, 1))
        else:
            unknown = [arm for arm in watch.everyone[1:] if not own[arm].measured]
            guesses = dict.fromkeys(unknown, float(lengths.mean()))
        # A price is linear in the input and in the output.
        asking, whole = (once([first], {first: length}).expected.dollars for length in (0, 1))
        size = np.array([len(question.prompt) + 1 for question in questions])
        dollars = asking * size / size.sum() + (whole - asking) / n * lengths
        # The other models' costs are taken to differ by question as the first one's lengths do.
        rest, share = _units(once(others, guesses)), lengths / lengths.sum()
        control = _units(once([watch.control] if watch.control else [], guesses))
        return cls(
            {
                "dollars": dollars + rest["dollars"] * share,
                "tokens": lengths + rest["tokens"] * share,
            },
            {unit: cost / n for unit, cost in control.items()},
            _units(once(watch.models, {}, candidates.always)),
            guesses,
            likely.tokens_per_point,
        )


def _units(likely: Estimate) -> dict[str, float]:
    tokens = sum(arm.output_tokens for arm in likely.arms)
    return {"dollars": likely.expected.dollars, "tokens": tokens}


def most_of(days: Sequence[Estimate], headroom: float = 1.0, reserves: int = 1) -> Amount:
    """A cap under which each of the days fits."""
    return reduce(Amount.at_least, (day.cap(headroom, reserves) for day in days))


def caps_of(
    study: Study, goal: Goal, estimates: Mapping[str, Sequence[Estimate]], guessed: Sequence[str]
) -> dict[str, Cap]:
    """Each model's daily cap. A limit for the whole study is shared out by need."""
    roomy = {}
    for arm, days in estimates.items():
        if goal.given() and not goal.mde:
            headroom = _HEADROOM_BUDGETED
        else:
            headroom = _HEADROOM_GUESSED if arm in guessed else _HEADROOM_MEASURED
        roomy[arm] = most_of(days, headroom, reserves=4)
    needs = {arm: most_of(days) for arm, days in estimates.items()}
    need, limit = sum(needs.values(), Amount()), study.watch.max_spend
    caps = {}
    for arm, own in needs.items():
        dollars = round_up(roomy[arm].dollars)
        if limit is not None:
            dollars = limit * (own.dollars / need.dollars if need.dollars else 0)
        tokens = math.floor(study.config.limits.plan_tokens * own.tokens / (need.tokens or 1))
        caps[arm] = Cap(max_spend=dollars, plan_tokens=min(roomy[arm].tokens, tokens))
    return caps
