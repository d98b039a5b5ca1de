"""A simulated model, and the ways in which one might change.

The defaults are fitted to livenerf's published summaries, not to its samples.
"""

from dataclasses import dataclass, replace

import numpy as np
import scipy

from nerfwatch.stats.arrays import Floats, Ints
from nerfwatch.stats.detector.tables import Measure, Measures

DEFAULT_QUESTIONS = 78
DEFAULT_NOISE = 0.38
WRONG_ANSWERS = 3


@dataclass(frozen=True)
class Model:
    """For each question: its pass rate, the mean and SD of its log length, and samples a day.

    `level` is NaN for a question with no lengths.
    """

    pass_rate: Floats
    level: Floats
    noise: Floats
    rate: Floats


@dataclass(frozen=True)
class Change:
    """Each question's log length moves by N(shift, spread), a share of the pass rates is
    `redrawn`, and accuracy moves by `points`. It serves a share of `calls`, for `days` or for good,
    on one day in `every`, in the `hours` from the first up to the second.
    """

    shift: float = 0.0
    spread: float = 0.0
    points: float = 0.0
    redrawn: float = 0.0
    calls: float = 1.0
    days: int | None = None
    every: int = 1
    hours: tuple[int, int] = (0, 24)


@dataclass(frozen=True)
class Conditions:
    """What varies for dull reasons: the SDs of effects common to a day, and samples missing.

    A day's calls are made in `slots` parts, evenly spaced and up to three hours late.
    """

    length_effect: float = 0.0
    accuracy_effect: float = 0.0
    autocorrelation: float = 0.0
    missing: float = 0.0
    slots: int = 1


@dataclass(frozen=True)
class Samples:
    """One entry a sample, in order of day from 1. Answer 0 is the right one."""

    day: Ints
    question: Ints
    answer: Ints
    tokens: Floats
    hour: Floats

    def measures(self) -> Measures:
        days, run = np.unique(self.day, return_inverse=True)
        shape = (len(days), int(self.question.max(initial=0)) + 1)

        def measure(values: Floats) -> Measure:
            return Measure(run, self.question, values, shape)

        unknown = measure(np.full(len(run), np.nan))
        return Measures(
            passed=measure(np.where(self.answer == 0, 1.0, 0.0)),
            log_length=measure(np.log(self.tokens)),
            answer=measure(self.answer.astype(float)),
            wording=unknown,
            rejected=unknown,
            failed=unknown,
            hour=measure(self.hour),
        )


_SWAP = Change(-0.267, 1.14, -3.8, 1.0)
_MEDIUM = Change(-0.298, 0.28, -4.2, 0.2)
NO_CHANGE = Change()
CALM = Conditions()
CHANGES = {
    "swap": _SWAP,
    "swap, same mean length and accuracy": Change(0.0, 0.4, 0.0, 0.5),
    "swap on 20% of calls": replace(_SWAP, calls=0.2),
    "effort low": Change(-0.967, 0.81, -8.3, 0.4),
    "effort medium": _MEDIUM,
    "10% shorter": Change(-0.105, 0.1),
    "accuracy alone, −8 points": Change(points=-8.0),
    "effort medium for one day": replace(_MEDIUM, days=1),
}


def default_model(questions: int, rng: np.random.Generator) -> Model:
    """A panel of questions that a frontier model sometimes misses, each asked once a day."""
    return Model(
        pass_rate=np.clip(rng.beta(1, 0.7, questions), 0.02, 0.98),
        level=rng.normal(np.log(620), 0.95, questions),
        noise=DEFAULT_NOISE * rng.lognormal(0, 0.3, questions),
        rate=np.ones(questions),
    )


def fitted_model(
    rate: Floats, passes: Floats, scored: Floats, level: Floats, variance: Floats, lengths: Floats
) -> Model:
    """A model from each question's counts, and the mean, variance and count of its log lengths.

    A few samples overstate how steady a question is, so each estimate is shrunk a little.
    """
    freedom = np.maximum(lengths - 1, 0)
    squares = np.nan_to_num(variance) * freedom
    typical = squares.sum() / freedom.sum() if freedom.any() else DEFAULT_NOISE**2
    noise = np.sqrt((squares + 2 * typical) / (freedom + 2))
    return Model((passes + 0.25) / (scored + 0.5), level, noise, rate)


def changed(model: Model, change: Change, rng: np.random.Generator) -> Model:
    """`model` after `change`. Pass rates are redrawn from the panel's own."""
    n = len(model.pass_rate)
    rates = np.where(
        rng.random(n) < change.redrawn, rng.choice(model.pass_rate, n), model.pass_rate
    )
    if change.points or change.redrawn:
        logits, tilts = scipy.special.logit(np.clip(rates, 0.001, 0.999)), np.linspace(-10, 10, 401)
        means = scipy.special.expit(logits + tilts[:, None]).mean(axis=1)
        rates = scipy.special.expit(
            logits + np.interp(model.pass_rate.mean() + change.points / 100, means, tilts)
        )
    level = model.level + rng.normal(change.shift, change.spread, n)
    return replace(model, pass_rate=rates, level=level)


def simulate(
    model: Model,
    days: int,
    rng: np.random.Generator,
    change: Change = NO_CHANGE,
    start: int = 11,
    conditions: Conditions = CALM,
) -> Samples:
    """Samples of days 1 to `days`, with `change` from day `start`."""
    n = len(model.rate)
    due = np.floor(np.arange(days + 1)[:, None] * model.rate + rng.random(n))
    cell = np.repeat(np.arange(days * n), np.diff(due, axis=0).astype(int).ravel())
    index, question = np.divmod(cell[rng.random(len(cell)) >= conditions.missing], n)
    day, size = index + 1, len(index)

    other = changed(model, change, rng)
    during = (day >= start) & (day < start + (change.days or days))
    during &= (day - start) % change.every == 0
    hour = np.full(size, np.nan)
    if conditions.slots > 1:
        slot = rng.integers(conditions.slots, size=size)
        hour = slot * (24 // conditions.slots) + rng.integers(4, size=days)[index] * 1.0
        during &= (hour >= change.hours[0]) & (hour < change.hours[1])
    served = during & (rng.random(size) < change.calls)
    pass_rate = np.where(served, other.pass_rate[question], model.pass_rate[question])
    level = np.where(served, other.level[question], model.level[question])

    effects = rng.normal(size=(days, 2))
    kept = conditions.autocorrelation
    for today in range(1, days):
        effects[today] = kept * effects[today - 1] + np.sqrt(1 - kept**2) * effects[today]
    pass_rate = scipy.special.expit(
        scipy.special.logit(pass_rate) + conditions.accuracy_effect * effects[index, 0]
    )
    level += conditions.length_effect * effects[index, 1]

    wrong = rng.random(size) >= pass_rate
    tokens = np.ceil(np.exp(level + model.noise[question] * rng.normal(size=size)))
    return Samples(day, question, wrong * rng.integers(1, WRONG_ANSWERS + 1, size), tokens, hour)
