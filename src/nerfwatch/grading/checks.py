"""Several checks of one reply, and the scores that they come to."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from nerfwatch.errors import NerfwatchError
from nerfwatch.grading.graders import grader_named

Marks = Mapping[str | None, float]  # By metric. An only score has no name.
WHOLE = "pass"
_KINDS: dict[type, str] = {str: "text", list: "a list", dict: "a dict"}
_LONGEST_NAME, _MOST_METRICS = 80, 100


@dataclass(frozen=True)
class Check:
    grader: str
    target: Any = None
    metric: str | None = None
    weight: float = 1.0  # At 0, it counts only under its own metric.


def as_marks(result: object, who: str) -> Marks:
    """What a grader or a program returned, as marks. Anything else is no grade."""
    marks: dict[Any, Any] = result if isinstance(result, dict) else {None: result}
    if not 0 < len(marks) <= _MOST_METRICS:
        raise NerfwatchError(f"{who} gave {len(marks)} scores. Give from 1 to {_MOST_METRICS}.")
    for name, mark in marks.items():
        if name is not None and not (0 < len(name) <= _LONGEST_NAME and name.isprintable()):
            raise NerfwatchError(f"{who} gave a score whose name is not a short label. Rename it.")
        if not (isinstance(mark, int | float) and 0 <= mark <= 1):
            kind = _KINDS.get(type(mark), mark)
            given = f"{kind} for {name}" if name else kind
            raise NerfwatchError(
                f"{who} gave {given}, which is no score. Return "
                "True, False, a number from 0 to 1, or a dict of those by metric."
            )
    return {name: float(mark) for name, mark in marks.items()}


def combined(marked: Sequence[tuple[Check, Marks]], threshold: float | None) -> Marks:
    """Whether the reply passed, the weighted mean of its checks, and the mean under each name.

    It passes if that mean reaches `threshold`, or else if all checks that pass or fail passed.
    An unnamed check is no metric of its own: one that few questions have could never be decided.
    """
    from nerfwatch.records import ONLY_METRIC

    total = sum(fmean(marks.values()) * check.weight for check, marks in marked)
    mean = min(total / (sum(check.weight for check, _ in marked) or 1), 1)
    binary = [
        marks[None] for check, marks in marked if check.weight and grader_named(check.grader).binary
    ]
    whole: dict[str | None, float] = {}
    if threshold is not None:
        whole[WHOLE] = float(mean >= threshold)
    elif binary:
        whole[WHOLE] = float(all(binary))
    named = defaultdict(list)
    for check, marks in marked:
        for metric, mark in marks.items():
            if name := metric or check.metric:
                named[f"{name} (metric)" if name in (WHOLE, ONLY_METRIC) else name].append(mark)
    return whole | {ONLY_METRIC: mean} | {name: fmean(marks) for name, marks in named.items()}
