"""Words and numbers that every kind of output writes the same way."""

import re
import textwrap
from collections.abc import Iterable
from typing import Literal

from nerfwatch.stats.interval import Interval
from nerfwatch.verdicts.severity import severity

Tone = Literal["fine", "found", "undecided"]
SIMULATED = "Simulated data. No model was called."
# A brief answer is fitted to a terminal of the usual width, even where it is piped.
MOST_LINES, COLUMNS = 12, 80
# What a terminal would act on, XML or UTF-8 cannot hold, or turns the text around.
_CONTROL = re.compile(
    r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)


def tone_of(verdict: str) -> Tone:
    if severity(verdict) < severity("collecting"):
        return "fine"
    return "undecided" if severity(verdict) <= severity("inconclusive") else "found"


def verdict_words(verdict: str) -> str:
    return verdict.replace("-", " ")


def visible(text: str) -> str:
    """`text` with its control characters spelled out."""
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def one_line(text: str) -> str:
    return visible(" ".join(text.split()))


def wrapped(line: str, most: int | None = None) -> list[str]:
    return textwrap.wrap(line, COLUMNS, break_on_hyphens=False, max_lines=most, placeholder=" …")


def height(lines: Iterable[str]) -> int:
    """How many lines of a terminal they take."""
    return sum(max(len(wrapped(line)), 1) for line in lines)


def number(value: float | None, form: str, unit: str = "") -> str:
    """`value` with a true minus sign, or nothing if it is unknown."""
    return "" if value is None else format(value, form).replace("-", "−") + unit


def ends(interval: Interval, form: str) -> str:
    return f"{number(interval.low, form)} to {number(interval.high, form)}"


def with_ends(interval: Interval | None, form: str, unit: str = "") -> str:
    return f"{number(interval.estimate, form, unit)} ({ends(interval, form)})" if interval else ""


def from_ratio(ratio: Interval | None) -> Interval | None:
    """The relative change."""
    return Interval(ratio.estimate - 1, ratio.low - 1, ratio.high - 1) if ratio else None


def run_words(run: str | int | None) -> str:
    return run if isinstance(run, str) else f"day {run}"
