"""A watch's charts. All share one axis of days, on which a missed day is a gap."""

import math
from collections.abc import Callable
from dataclasses import replace
from datetime import date
from itertools import groupby

import numpy as np

from nerfwatch.report.chart import Axis, Box, Boxes, Chart, Label, Line, point, round_axis
from nerfwatch.report.watch.summary import MOST_EVIDENCE
from nerfwatch.stats.arrays import Flags
from nerfwatch.stats.interval import Interval
from nerfwatch.text import money
from nerfwatch.verdicts.watch import LEAST_WEALTH, Day, HeatMap, Status, day_number

_MOST_DOTS = 70
_MOST_TICKS, _MOST_WIDE_TICKS = 4, 3  # As many as fit on a phone.
_MOST_ROWS, _MOST_CELLS = 300, 150_000
_SHADE_EDGES = (-3, -1.5, 1.5, 3)
_SHADES = ("far-below", "below", "usual", "above", "far-above")
_WAYS = {
    "length": ("shorter", "longer"),
    "accuracy": ("worse", "better"),
    "answer": ("rarer", "commoner"),
}
_ADJUSTED = (
    " Adjusted: where a run lacks a question, that is filled in from its own average and "
    "from how the others moved."
)
_EVIDENCE_TICKS = {LEAST_WEALTH: "0.01", 1: "1", 100: "100", 10_000: "10⁴", MOST_EVIDENCE: "10⁶"}


def level_charts(status: Status, watched: Status | None = None) -> list[Chart]:
    """Accuracy and length by day. For a control arm, on the days of the `watched` arm."""
    prefix, style = ("control ", "second") if watched else ("", "first")
    watched, baseline = watched or status, status.baseline
    measures = [
        ("accuracy", baseline.accuracy, "%", "The share of questions passed"),
        (
            "length",
            baseline.length,
            "",
            "The typical length of a reply, in output tokens (a geometric mean)",
        ),
    ]
    charts = []
    for name, level, unit, meaning in measures:
        if level is None:
            continue
        line = _line(status, style, lambda day, name=name: getattr(day, name))  # type: ignore[misc]
        reach = [end for part in line.stretches for _, at in part for end in (at.low, at.high)]
        top = 100 if unit else math.inf
        chart = Chart(
            f"{prefix}{name}".replace(" ", "-"),
            f"{prefix}{name} by day".capitalize(),
            f"{meaning}, with 95% intervals.{_ADJUSTED if status.adjusted else ''}",
            _days(watched),
            round_axis([min(max(end, 0), top) for end in (level, *reach)], _with(unit)),
            lines=[line],
            levels=[Label(level, "baseline")],
            marks=_marks(watched),
        )
        charts.append(chart)
    return charts


def evidence_chart(status: Status) -> Chart:
    ticks = [Label(math.log(wealth), text) for wealth, text in _EVIDENCE_TICKS.items()]
    return Chart(
        "evidence",
        "Evidence of a change",
        f"An unchanged model has at most a {status.false_alarm_budget:.0%} chance of ever "
        "reaching the alarm line. The scale ends at 10⁶.",
        _days(status),
        Axis(ticks[0].at, ticks[-1].at, ticks),
        lines=[_line(status, "first", lambda day: point(day.log_evidence))],
        levels=[Label(status.alarm_line, "alarm line", "alarm")],
        marks=[mark for mark in _marks(status) if mark.style != "alarm"],
    )


def heat_chart(status: Status, heat: HeatMap) -> Chart:
    total = len(heat.items)
    height = min(total, _MOST_ROWS, max(_MOST_CELLS // len(heat.runs), 1))
    scores = heat.scores[np.linspace(0, total - 1, height).round().astype(int)]
    days = [day_number(run) for run in heat.runs]
    shades = np.full((height, days[-1] - days[0] + 1), -1)
    shades[:, np.subtract(days, days[0])] = np.where(
        np.isnan(scores), -1, np.digitize(scores, _SHADE_EDGES)
    )
    # The usual shade goes under all the others, which halves the boxes.
    layers = {"usual": shades >= 0} | {
        name: shades == place for place, name in enumerate(_SHADES) if name != "usual"
    }
    less, more = _WAYS.get(heat.signal, ("lower", "higher"))
    words = (f"much {less}", less, "as usual", more, f"much {more}")
    labels = dict(zip(_SHADES, words, strict=True))
    some = f" {height:,} of the {total:,} are shown, evenly spaced." if height < total else ""
    return Chart(
        "heat-map",
        f"Each question's {heat.signal} against its own baseline",
        f"A row is a question, sorted by how it moved.{some} Colours begin at 1.5 and 3 standard "
        "deviations, and a blank is no sample. Streaks that begin together are a change.",
        _days(status),
        Axis(0, height),
        boxes=[Boxes(labels[name], name, _cells(layers[name], days[0])) for name in layers],
        marks=_marks(status),
        height=min(max(4 * height, 120), 300),
    )


def _cells(filled: Flags, first_day: int) -> list[Box]:
    """A box for each stretch of a row that is filled."""
    rows, columns = np.nonzero(np.diff(filled, prepend=False, append=False))
    edges = columns + first_day - 0.5
    stretches = zip(edges[::2].tolist(), edges[1::2].tolist(), rows[::2].tolist(), strict=True)
    return [Box(left, right, row, row + 1) for left, right, row in stretches]


def call_charts(status: Status) -> list[Chart]:
    """Spend, and the calls that were not scored, if there is any of either."""
    days, charts = _days(status), []
    rejected = [_bar(status, day, 0, day.rejected) for day in status.days if day.rejected]
    failed = [_bar(status, day, day.rejected, day.errors) for day in status.days if day.errors]
    if rejected or failed:
        y = round_axis([0, 4, *(box.top for box in rejected + failed)], _with(""))
        bars = [Boxes("refused or rejected", "second", rejected), Boxes("failed", "third", failed)]
        caption = "These calls do not count as wrong answers."
        charts.append(Chart("unscored", "Calls not scored", caption, days, y, boxes=bars))
    if spend := [_bar(status, day, 0, day.spend) for day in status.days if day.spend]:
        y = round_axis([0, *(box.top for box in spend)], money)
        bars = [Boxes("", "first", spend)]
        charts.append(Chart("spend", "Spend by day", "For this model alone.", days, y, boxes=bars))
    return [replace(chart, height=120) for chart in charts]


def _bar(status: Status, day: Day, bottom: float, height: float) -> Box:
    # Gaps thinner than a pixel would show as stripes.
    half = 0.4 if status.coverage.days <= _MOST_DOTS else 0.5
    return Box(day_number(day.run) - half, day_number(day.run) + half, bottom, bottom + height)


def _with(unit: str) -> Callable[[float], str]:
    return lambda at: f"{at:,.7g}{unit}"


def _line(status: Status, style: str, value: Callable[[Day], Interval | None]) -> Line:
    points = [(day_number(day.run), at) for day in status.days if (at := value(day))]
    stretches = groupby(enumerate(points), key=lambda each: each[1][0] - each[0])
    parts = [[each for _, each in stretch] for _, stretch in stretches]
    is_long = status.coverage.days > _MOST_DOTS
    return Line("", f"{style} thin" if is_long else style, parts, dots=not is_long)


def _marks(status: Status) -> list[Label]:
    marks = [
        Label(day_number(run) - 0.5, "" if i else "set-up changed", "harness")
        for i, run in enumerate(status.harness_changes)
    ]
    # Only the latest change is named, so that the words do not run into each other.
    for each in status.episodes:
        latest = each is status.episodes[-1]
        marks.append(Label(day_number(each.began) - 0.5, "likely start" if latest else "", "began"))
        marks.append(Label(day_number(each.alarm_run), "alarm" if latest else "", "alarm"))
        if each.ended is not None:
            marks.append(
                Label(day_number(each.ended) - 0.5, "usual again" if latest else "", "began")
            )
    return marks


def _days(status: Status) -> Axis:
    first, last = day_number(status.first_run), day_number(status.last_run)
    if isinstance(status.first_run, int):
        ticks = round_axis([first, last], lambda at: f"day {at:.0f}").ticks
        ticks = [tick for tick in ticks if first <= tick.at <= last and tick.at % 1 == 0]
        most = _MOST_TICKS if last < 100 else _MOST_WIDE_TICKS
        return Axis(first - 0.5, last + 0.5, ticks[:: math.ceil(len(ticks) / most) or 1])
    dates = [date.fromordinal(day) for day in range(first, last + 1)]
    form, most = "{0.day} {0:%b}", _MOST_TICKS
    if len(dates) > 100:
        dates, form, most = [each for each in dates if each.day == 1], "{0:%b %Y}", _MOST_WIDE_TICKS
    spaced = dates[:: math.ceil(len(dates) / most)]
    return Axis(first - 0.5, last + 0.5, [Label(d.toordinal(), form.format(d)) for d in spaced])
