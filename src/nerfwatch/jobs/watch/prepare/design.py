"""`design`: what a week's spend buys, or what it costs to see a drop of a given size (the MDE)."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import cached_property

import numpy as np

from nerfwatch.errors import NerfwatchError
from nerfwatch.jobs.watch.disclosures import PROBES_ONLY, weighting
from nerfwatch.jobs.watch.lock import Goal, Lock, read_lock, terms_of, unchanged_arms, watched_arms
from nerfwatch.jobs.watch.plan import calls_on, probing
from nerfwatch.jobs.watch.prepare.candidates import Candidates, candidates_of
from nerfwatch.jobs.watch.prepare.costs import Costs, caps_of
from nerfwatch.jobs.watch.prepare.pilot import set_dial
from nerfwatch.jobs.watch.prepare.steps import Terms, pilot_subject
from nerfwatch.ledger import timestamp
from nerfwatch.providers import Arm, Effort, provider_of
from nerfwatch.questions import Question, has_key, questions_hash
from nerfwatch.sampling import Amount, Estimate, Job, estimate, is_probe, round_up, shuffled
from nerfwatch.stats import design as planning
from nerfwatch.stats.arrays import Floats
from nerfwatch.stats.detector.sensitivity import planned_fall
from nerfwatch.stats.window import WINDOW_DAYS
from nerfwatch.study import Study, WatchTable
from nerfwatch.text import count, money
from nerfwatch.verdicts.watch import FEWEST_QUESTIONS, RULE_VERSION

# The estimate that is shown rounds lengths, and should not come out over the budget.
_MARGIN = 0.99
_PROBES_ALONE = 3.0  # Samples a day of each.


@dataclass(frozen=True)
class Design:
    """`lock` lacks only its registration. `estimates` has each model's days of one turn of it."""

    lock: Lock
    panel: list[Question]
    candidates: Candidates
    estimates: dict[str, list[Estimate]]
    measured: bool
    watch: WatchTable

    @cached_property
    def days(self) -> list[Estimate]:
        """Of all the models together."""
        return [
            replace(day[0], arms=tuple(arm for own in day for arm in own.arms))
            for day in zip(*self.estimates.values(), strict=True)
        ]

    @property
    def weekly(self) -> Amount:
        total = sum((day.expected for day in self.days), Amount())
        return Amount(7 * total.dollars / len(self.days), 7 * total.tokens // len(self.days))

    def as_json(self) -> dict[str, object]:
        tokens = sum(arm.output_tokens for day in self.days for arm in day.arms)
        per_point, window_mde = self.days[0].tokens_per_point, None
        if self.lock.mde:
            rates = np.array([self.lock.rates.get(q.id, 0) for q in self.candidates.questions])
            keyed = _keyed(rates, self.candidates)
            window_mde = round(planning.mde(keyed, self.candidates.variance), 2)
        shown = {"rates", "weights", "control_questions", "mde", "max_spend", "plan_tokens", "caps"}
        return self.lock.model_dump(include=shown) | {
            "weekly_dollars": self.weekly.dollars,
            "weekly_tokens": 7 * tokens // len(self.days),
            "weekly_points": self.weekly.tokens / per_point if per_point else None,
            "measured": self.measured,
            "window_mde": window_mde,
        }

    def sentences(self) -> list[str]:
        weights = {q.id: self.lock.weights[q.id] for q in self.panel if not is_probe(q)}
        return [
            self._size(),
            self._cost(),
            self._reach(),
            self.candidates.origin,
            *weighting(weights),
        ]

    def _size(self) -> str:
        rates, models = self.lock.rates.values(), len(self.watch.models)
        said = f"The watch asks {count(len(self.panel), 'question')}, in {sum(rates):g} calls a day"
        said += f" to each of {models} models." if models > 1 else "."
        if min(rates) < max(rates):
            said += f" A question is asked from {min(rates):g} to {max(rates):g} times a day."
        if probes := sum(map(is_probe, self.panel)):
            said += f" {probes} are probes: cheap prompts with a one-word answer."
        if control := len(self.lock.control_questions):
            said += f" The control model is asked {control} of the questions once a day."
        if len(self.panel) < FEWEST_QUESTIONS:
            said += f" With under {FEWEST_QUESTIONS} questions, a watch can never clear a model."
            said += " Add some."
        return said

    def _cost(self) -> str:
        lock, words = self.lock, self.days[0].in_words
        said = f"A week should cost about {words(self.weekly)}"
        if not self.measured:
            said += ", on a guess at how long replies are"
        said += f". The daily spend cap is {words(Amount(lock.max_spend, lock.plan_tokens))}"
        if len(lock.caps) == 1:
            return f"{said}."
        parts = (
            f"{words(Amount(cap.max_spend, cap.plan_tokens))} for {arm}"
            for arm, cap in lock.caps.items()
        )
        return f"{said}: {', '.join(parts)}."

    def _reach(self) -> str:
        if all(map(is_probe, self.panel)):
            return PROBES_ONLY
        if self.lock.mde is None:
            return "No question has an answer key, so the watch cannot see accuracy."
        said = (
            f"If accuracy falls by {self.lock.mde:.1f} points, the watch should find that within "
            f"{WINDOW_DAYS} days, four times in five."
        )
        fresh = self.candidates.fresh
        if fresh is None or not self.candidates.measures_all:
            return f"{said} That assumes the worst case: each question passes half the time."
        measured = int(np.count_nonzero(fresh.scored))
        if not measured:
            return f"{said} That is a guess, since the model's results never varied in calibration."
        rest = "" if fresh.scored.all() else ", and on a guess for the rest"
        return (
            f"{said} That rests on the measured pass rates of {count(measured, 'question')}{rest}."
        )


def design_study(study: Study, terms: Terms, goal: Goal | None = None) -> Design:
    """The design for `goal`, or else for the last lock's goal. It spends only on a pilot."""
    watch, old, now = study.watch, read_lock(study), terms.clock()
    pins = _pins(study, old)
    dial = set_dial(study, terms)
    runs = study.ledger.runs()
    candidates = candidates_of(study, dial, runs)
    questions, always = candidates.questions, candidates.always
    source = questions_hash([*questions, *always])
    arms = {name: study.arm(name).model_copy(update=pins[name]) for name in pins}
    efforts = _probe_efforts(study, arms, old) if any(map(is_probe, always)) else {}
    limits, judge = study.config.limits, study.judge()
    job = Job(arms, [*questions, *always], 0, limits, judge, probing=probing(arms, efforts))
    aim = goal or (old.goal if old else Goal())
    by_id = {question.id: 1.0 for question in always}
    mde, lengths = None, {}
    if questions:
        costs = Costs.of(job, watch, candidates, runs, now)
        if old and goal is None and old.drawn_from == source and old.goal.given():
            # Lengths measured since would move the panel, and with it the baseline.
            rates = np.array([old.rates.get(question.id, 0.0) for question in questions])
        else:
            rates = _rates(aim, costs, candidates, study)
        by_id |= {q.id: float(rate) for q, rate in zip(questions, rates, strict=True) if rate}
        mde = _mde(rates, candidates)
        if candidates.lengths is not None:
            mean = float(np.average(candidates.lengths, weights=rates))
            lengths = costs.guesses | {watch.models[0]: mean}
    elif goal:
        raise NerfwatchError(
            "A watch on probes alone has a fixed size. Leave out --mde and the --weekly options."
        )
    else:
        by_id = dict.fromkeys(by_id, _PROBES_ALONE)
    panel = [question for question in job.questions if question.id in by_id]
    digest = questions_hash(panel)
    asked = [question.id for question in questions if question.id in by_id] or list(by_id)
    controls = shuffled(asked, digest)[: watch.control_questions if watch.control else 0]
    draft = Lock(
        time=timestamp(now),
        panel=digest,
        terms=terms_of(study),
        max_spend=0,
        plan_tokens=0,
        rates=dict(sorted(by_id.items())),
        weights=dict(sorted(by_id.items())),
        control_questions=sorted(controls),
        goal=aim,
        mde=None if mde is None else round(mde, 2),
        drawn_from=source,
        registration="",
        pins=pins,
        rule_version=RULE_VERSION,
        probe_efforts=efforts,
        pilot=pilot_subject(study).subject,
    )
    return _priced(study, draft, panel, candidates, replace(job, lengths=lengths), now)


def _priced(
    study: Study,
    draft: Lock,
    panel: list[Question],
    candidates: Candidates,
    job: Job,
    now: datetime,
) -> Design:
    watch, runs = study.watch, study.ledger.runs()
    days_differ = any(rate % 1 for rate in draft.rates.values())
    turn = [now.date() + timedelta(day) for day in range(planning.PERIOD if days_differ else 1)]
    estimates, guessed = {}, []
    for arm in watch.everyone:
        days = [calls_on(day, arm, watch, draft, panel) for day in turn]
        estimates[arm] = [estimate(job, calls, runs, now) for calls in days]
        # What the pilot measured of the first model is no more than a guess for another.
        known = estimates[arm][0]
        if arm != watch.models[0]:
            known = estimate(replace(job, lengths={}), days[0], runs, now)
        main = max(known.arms, key=lambda each: each.output_tokens)
        if not main.measured:
            guessed.append(arm)
    caps = caps_of(study, draft.goal, estimates, guessed)
    total = round(sum(cap.max_spend for cap in caps.values()), 2)
    totals = {
        "caps": caps,
        "max_spend": total if watch.max_spend is None else watch.max_spend,
        "plan_tokens": sum(cap.plan_tokens for cap in caps.values()),
    }
    return Design(draft.model_copy(update=totals), panel, candidates, estimates, not guessed, watch)


def _keyed(rates: Floats, candidates: Candidates) -> Floats:
    """`rates`, with 0 for each question that cannot show accuracy."""
    return np.where(list(map(has_key, candidates.questions)), rates, 0)


def _mde(rates: Floats, candidates: Candidates) -> float | None:
    keyed = _keyed(rates, candidates)
    return planned_fall(keyed, candidates.variance) if keyed.any() else None


def _rates(goal: Goal, costs: Costs, candidates: Candidates, study: Study) -> Floats:
    n, watch = len(candidates.questions), study.watch
    paid = bool(costs.each["dollars"].all())
    unit = "dollars" if paid and not (goal.weekly_tokens or goal.weekly_points) else "tokens"
    value = planning.value(candidates.fresh, costs.each[unit])

    def weekly(samples: int) -> float:
        rates = planning.sampling_rates(value, samples)
        control = min(watch.control_questions, int((rates > 0).sum())) * costs.control[unit]
        return float(7 * (rates @ costs.each[unit] + control + costs.always[unit]))

    def mde(samples: int) -> float:
        return _mde(planning.sampling_rates(value, samples), candidates) or math.inf

    if not goal.given():
        return planning.sampling_rates(value, n)
    fewest = min(planning.FEWEST_SAMPLES, n)
    if target := goal.mde:
        if not any(map(has_key, candidates.questions)):
            raise NerfwatchError(
                "--mde is a drop in accuracy, and no question has an answer key. "
                "Use --weekly-dollars instead."
            )
        too_few = planning.most_samples(lambda some: mde(some) > target, n)
        if too_few == planning.MOST_SAMPLES:
            raise NerfwatchError(
                f"Seeing a drop of {target:g} points takes over {too_few:,} samples a day. "
                f"Ask for --mde {mde(too_few) + 0.05:.1f} or more."
            )
        return planning.sampling_rates(value, fewest if too_few is None else too_few + 1)
    budget = _MARGIN * _budget(goal, paid, costs.tokens_per_point)
    samples = planning.most_samples(lambda some: weekly(some) <= budget, n)
    if samples is None:
        least = weekly(fewest) / _MARGIN
        cost = money(round_up(least)) if unit == "dollars" else f"{math.ceil(least):,} tokens"
        raise NerfwatchError(
            f"The smallest watch, of {fewest} calls a day, costs about {cost} a week. "
            "Allow at least that much."
        )
    return planning.sampling_rates(value, samples)


def _budget(goal: Goal, paid: bool, tokens_per_point: float | None) -> float:
    if goal.weekly_dollars and not paid:
        raise NerfwatchError("The watched model costs no dollars. Use --weekly-tokens or --mde.")
    if goal.weekly_points:
        if not tokens_per_point:
            raise NerfwatchError(
                "How many tokens make a point of your subscription's meter is not known until "
                "some calls have been made. Run nerfwatch calibrate first, or use --weekly-tokens."
            )
        return goal.weekly_points * tokens_per_point
    return goal.weekly_dollars or goal.weekly_tokens or 0


def _pins(study: Study, old: Lock | None) -> dict[str, dict[str, str]]:
    """What pinning fills in for each arm. An arm keeps its pins until its settings change."""
    unchanged = unchanged_arms(study, old)
    pins = {}
    for name, arm in watched_arms(study).items():
        if old and name in old.pins and name in unchanged:
            pins[name] = old.pins[name]
        else:
            pins[name] = {
                key: value for key, value in provider_of(arm).pinned() if value != getattr(arm, key)
            }
    return pins


def _probe_efforts(
    study: Study, arms: Mapping[str, Arm], old: Lock | None
) -> dict[str, Effort | None]:
    """Kept from lock to lock, like a pin: a later release may know of a lower one."""
    kept = old.probe_efforts.keys() & unchanged_arms(study, old) if old else set()
    return {
        name: old.probe_efforts[name] if old and name in kept else provider_of(arm).least_effort()
        for name, arm in arms.items()
    }
