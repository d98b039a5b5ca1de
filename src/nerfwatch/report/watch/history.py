"""A model's whole history: every baseline on one chart, and what each day was like."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from statistics import median

from nerfwatch.jobs.watch import StudyStatus
from nerfwatch.report.chart import Chart, Label, Line, point
from nerfwatch.report.watch.charts import level_charts
from nerfwatch.stats.window import WINDOW_DAYS
from nerfwatch.verdicts.watch import MOST_UNSCORED, Day, Status, day_number
from nerfwatch.verdicts.watch.verdict import MOST_LOST

DAY_STATES = {
    "usual": "as usual",
    "incident": "incident",
    "changed": "changed",
    "learning": "learning the baseline",
    "unusable": "incomplete, failed or cached",
    "withdrawn": "withdrawn",
    "none": "no run",
}


def periods(found: StudyStatus) -> list[Status]:
    """Each baseline that has samples, oldest first."""
    return [*(each.status for each in found.earlier), *filter(None, [found.status])]


def day_states(status: Status) -> Iterator[tuple[Day, str]]:
    """A day is `usual` only if it was looked at, and nothing was found."""
    incidents = {each.run for each in status.incidents if not each.is_outage}
    changes = [
        (day_number(each.began), None if each.ended is None else day_number(each.ended))
        for each in status.episodes
    ]
    unclear = status.compared_from if status.waiting_for == "harness" else None
    size, looked_at = median(day.samples for day in status.days), 0
    for day in status.days:
        at = day_number(day.run)
        is_usable = not (
            day.run in status.cached
            or day.errors > MOST_LOST * day.samples
            or day.errors + day.rejected > MOST_UNSCORED * day.samples
            or (unclear is not None and at >= day_number(unclear))
        )
        if is_usable:
            looked_at += 1
        if any(began <= at and (ended is None or at < ended) for began, ended in changes):
            yield day, "changed"
        elif day.run in incidents:
            yield day, "incident"
        elif not is_usable or (day.samples < size / 2 and looked_at > WINDOW_DAYS):
            yield day, "unusable"
        elif looked_at <= WINDOW_DAYS or status.waiting_for in ("runs", "questions"):
            yield day, "learning"
        else:
            yield day, "usual"


def whole(found: StudyStatus) -> Status | None:
    """The days and changes of every baseline as one status, for charts. It judges nothing."""
    if not (all_periods := periods(found)):
        return None
    latest = all_periods[-1]
    days = [day for each in all_periods for day in each.days]
    runs = sorted((day.run for day in (*days, *_withdrawn(found))), key=day_number)
    return replace(
        latest,
        first_run=runs[0],
        last_run=runs[-1],
        days=days,
        episodes=[episode for each in all_periods for episode in each.episodes],
        harness_changes=[run for each in all_periods for run in each.harness_changes],
        adjusted=any(each.adjusted for each in all_periods),
        coverage=replace(latest.coverage, days=day_number(runs[-1]) - day_number(runs[0]) + 1),
    )


def history_charts(found: StudyStatus) -> list[Chart]:
    """Accuracy and length by day, with each baseline's level and each withdrawn run."""
    if (status := whole(found)) is None:
        return []
    if not (found.earlier or found.withdrawn):
        return level_charts(status)
    # For the scale alone: a withdrawn run is no part of the line.
    scaled = level_charts(replace(status, days=[*status.days, *_withdrawn(found)]))
    marks = _marks(
        "new baseline", "accepted", [each.status.days[-1] for each in found.earlier], 0.5
    )
    marks += _marks("withdrawn run", "withdrawn", _withdrawn(found), 0)
    return [
        replace(
            chart,
            y=wide.y,
            lines=[*chart.lines, *_past_lines(found, chart.name)],
            levels=[],
            marks=[*chart.marks, *marks],
        )
        for chart, wide in zip(level_charts(status), scaled, strict=True)
    ]


def _withdrawn(found: StudyStatus) -> list[Day]:
    return [each.day for each in found.withdrawn]


def _marks(label: str, style: str, days: Sequence[Day], shift: float) -> list[Label]:
    return [
        Label(day_number(day.run) + shift, "" if i else label, style) for i, day in enumerate(days)
    ]


def _past_lines(found: StudyStatus, measure: str) -> list[Line]:
    baselines = [
        [
            (day_number(each.first_run) - 0.5, point(at)),
            (day_number(each.last_run) + 0.5, point(at)),
        ]
        for each in periods(found)
        if (at := getattr(each.baseline, measure)) is not None
    ]
    withdrawn = [
        [(day_number(day.run), at)] for day in _withdrawn(found) if (at := getattr(day, measure))
    ]
    return [Line("baseline", "guide", baselines, dots=False), Line("", "second", withdrawn)]
