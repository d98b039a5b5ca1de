"""A chart as data, and where its values fall on the page."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from nerfwatch.stats.interval import Interval

_MOST_TICKS = 5


@dataclass(frozen=True)
class Label:
    """A tick, or a line across the chart. `style` names a class in chart.css."""

    at: float
    text: str
    style: str = "guide"


@dataclass(frozen=True)
class Axis:
    low: float
    high: float
    ticks: Sequence[Label] = ()
    title: str = ""

    def place(self, value: float) -> float:
        """In percent of the axis."""
        return round(min(max(100 * (value - self.low) / (self.high - self.low), 0), 100), 2)


@dataclass(frozen=True)
class Line:
    """Each stretch is a run of (x, value) with no gap. An interval is drawn as a band."""

    label: str
    style: str
    stretches: Sequence[Sequence[tuple[float, Interval]]]
    dots: bool = True


@dataclass(frozen=True)
class Box:
    left: float
    right: float
    bottom: float
    top: float


@dataclass(frozen=True)
class Boxes:
    """Bars, shaded spans, or the cells of one colour in a heat map."""

    label: str
    style: str
    boxes: Sequence[Box]


@dataclass(frozen=True)
class Range:
    """An interval along the x axis, with its label above it."""

    at: float
    label: str
    style: str
    interval: Interval


@dataclass(frozen=True)
class Chart:
    name: str
    title: str
    caption: str
    x: Axis
    y: Axis
    lines: Sequence[Line] = ()
    boxes: Sequence[Boxes] = ()
    ranges: Sequence[Range] = ()
    levels: Sequence[Label] = ()
    """Horizontal lines."""
    marks: Sequence[Label] = ()
    """Vertical lines."""
    height: int = 190

    @property
    def legend(self) -> list[tuple[str, str, str]]:
        """The shape, style and label of everything that has a label."""
        found = [("line", each.style, each.label) for each in self.lines]
        found += [("line", each.style, each.text) for each in (*self.levels, *self.marks)]
        found += [("box", each.style, each.label) for each in self.boxes]
        return [entry for entry in found if entry[2]]


def round_axis(values: Iterable[float], words: Callable[[float], str], title: str = "") -> Axis:
    """An axis that holds `values`, from one round number to another."""
    finite = [value for value in values if math.isfinite(value)] or [0]
    low, high = min(finite), max(finite)
    if math.isclose(low, high):
        high = low + max(abs(low) / 10, 1)
    power = 10.0 ** math.floor(math.log10((high - low) / _MOST_TICKS))
    step = next(power * m for m in (1, 2, 5, 10) if power * m * _MOST_TICKS >= high - low)
    ticks = [i * step for i in range(math.floor(low / step), math.ceil(high / step) + 1)]
    return Axis(ticks[0], ticks[-1], [Label(at, words(at)) for at in ticks], title)


def point(value: float) -> Interval:
    return Interval(value, value, value)
