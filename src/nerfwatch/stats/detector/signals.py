"""The table of signals: all that the detector looks at, and what each is called."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from nerfwatch.stats.arrays import Floats
from nerfwatch.stats.detector.readings import (
    Distance,
    Kind,
    Level,
    OwnDistance,
    Rarity,
    Reading,
    Strangeness,
)
from nerfwatch.stats.detector.step import Step
from nerfwatch.stats.detector.tables import Measure, Measures


@dataclass(frozen=True)
class Signal:
    """What is scored of which measure, on one run and over many.

    A run is never odd by less than `slight`. Until the study's own days show better, one day may
    differ from another by `swing`. `check` calls nothing usual until it has ruled out `large`.

    Over many runs, `share` of the stake is on a `step` in the panel's score, and `shifts` of it on
    each question's own shift. A little more is on that shift `alongside` another signal's step.
    """

    words: str
    measure: str
    kind: Callable[..., Kind]
    slight: float
    swing: float
    large: float
    step: Step
    share: float
    shifts: float = 0.0
    alongside: str = ""

    @property
    def is_level(self) -> bool:
        return self.kind is Level


_RARER = Step(rise=1.0, smallest=0.01)
_FURTHER = Step(rise=1.0, smallest=0.005)
_RATE = Step(rise=0.9, smallest=0.02)
_ACCURACY = Step(rise=0.03, smallest=0.03, late=True)
_LENGTH = Step(rise=0.5, smallest=0.08, allowance=0.7, persistence=10.0, drift=0.014, late=True)

# Sizes are in shares or in log length, and for a distance in their squares.
SIGNALS = {
    "accuracy": Signal("accuracy", "passed", Level, 0.06, 0.2, 0.25, _ACCURACY, 0.67),
    "length": Signal("mean length", "log_length", Level, 0.12, 0.48, 0.5, _LENGTH, 0.01),
    "length-fingerprint": Signal(
        "lengths by question",
        "log_length",
        OwnDistance,
        slight=0.01,
        swing=0,
        large=0.3,
        step=_FURTHER,
        share=0.04,
        shifts=0.11,
        alongside="length",
    ),
    "pass-fingerprint": Signal(
        "pass rates by question", "passed", Distance, 0.05, 0, 0.3, _RARER, 0, shifts=0.02
    ),
    "answers": Signal("the answers given", "answer", Rarity, 0.03, 0, 0.2, _RARER, 0.02),
    "wording": Signal("the wording of replies", "wording", Strangeness, 0.03, 0, 0.1, _RARER, 0.01),
    "rejections": Signal("the rejection rate", "rejected", Level, 0.05, 0.1, 0.25, _RATE, 0.01),
    "failures": Signal("time-outs and crashes", "failed", Level, 0.05, 0.1, 0.25, _RATE, 0.01),
}


@dataclass(frozen=True)
class Pair:
    """New samples beside old ones, on the questions that they share."""

    kind: Kind
    reading: Reading


@dataclass(frozen=True)
class Source:
    """A signal with the samples that it reads."""

    signal: Signal
    measure: Measure

    def pair(self, old: Floats, new: Floats) -> Pair | None:
        """The `new` samples against the `old`, or None if they share no question."""
        shared = ~(np.isnan(old).all(axis=0) | np.isnan(new).all(axis=0))
        if not shared.any():
            return None
        columns = slice(None) if shared.all() else shared
        vectors = () if self.measure.vectors is None else (self.measure.vectors,)
        kind = self.signal.kind(old[:, columns], new[:, columns], *vectors)
        change = np.full(new.shape, np.nan)
        change[:, columns] = kind.change()
        return Pair(kind, Reading.of(change))


def sources(measures: Measures) -> dict[str, Source]:
    """The signals that the samples have. Each of several metrics has its own, as `name:metric`."""
    found: dict[str, Source] = {}
    for name, signal in SIGNALS.items():
        if signal.measure == "passed" and measures.metrics:
            n = len(measures.metrics)
            part = replace(signal, share=signal.share / n, shifts=signal.shifts / n)
            found |= {f"{name}:{key}": Source(part, own) for key, own in measures.metrics.items()}
        else:
            found[name] = Source(signal, getattr(measures, signal.measure))
    return {name: each for name, each in found.items() if each.measure.count.any()}


def signal_of(name: str) -> Signal:
    return SIGNALS[name.partition(":")[0]]


def signal_words(name: str) -> str:
    metric = name.partition(":")[2]
    return signal_of(name).words + (f" ({metric})" if metric else "")
