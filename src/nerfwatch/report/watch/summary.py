"""A watch in brief, for the terminal and for the page. A stopped one never looks healthy."""

import math
from collections.abc import Sequence
from typing import Any

from nerfwatch.jobs.watch import StudyStatus
from nerfwatch.report.page import Table
from nerfwatch.report.watch import brief, text
from nerfwatch.report.wording import (
    Tone,
    from_ratio,
    number,
    run_words,
    tone_of,
    verdict_words,
    with_ends,
)
from nerfwatch.stats.interval import Interval
from nerfwatch.text import count
from nerfwatch.verdicts.watch import Status

BLOCKS = "▁▂▃▄▅▆▇█"
MOST_EVIDENCE = 1_000_000
SIZES = ("accuracy, in points", "length")
_SPARKLINE_RUNS = 30
_WAITING: dict[object, str] = {
    "cache": "cached",
    "replies": "calls failing",
    "harness": "no verdict",
}


def headline(found: StudyStatus) -> str:
    """Of the worst model, which it names where there are several."""
    return f"{found.arm}: {_sentence(found)}" if found.others else _sentence(found)


def _sentence(found: StudyStatus) -> str:
    days, step = found.days_since_run, f"Next: nerfwatch {'run' if found.locked else 'lock'}"
    if found.clock_problem:
        return f"Stopped: the watch cannot run. {found.clock_problem}"
    if found.status is None and found.stale:
        return f"Stopped: there are no samples, {days} days after the watch was set up. {step}"
    if found.status is None:
        return f"Collecting: there are no samples yet. {step}"
    stopped = f"Stopped: no usable run for {days} days. Before that: "
    return (stopped if found.stale else "") + text.sentence(found.status)


def tone(found: StudyStatus) -> Tone:
    own = tone_of(found.verdict)
    return "undecided" if (found.stale or found.role == "retired") and own == "fine" else own


def badge_words(found: StudyStatus) -> str:
    words = "no change detected" if found.verdict == "not-detected" else found.verdict
    words = verdict_words(_WAITING.get(brief.waiting_for(found), words))
    if found.role != "retired" and not found.stale:
        return words
    ended = "retired" if found.role == "retired" else "stopped"
    return f"{words}, then {ended}" if tone(found) == "found" else ended


def simulated(found: StudyStatus) -> bool:
    frames = [each.samples for each in found.arms]
    frames += [period.samples for each in found.arms for period in each.earlier]
    return any(samples["simulated"].any() for samples in frames)


def disclosures(found: StudyStatus) -> dict[str, list[str]]:
    """What the study has put on record about itself."""
    return {
        "Validation": found.validation,
        "Registration": found.registration,
        "Audit": found.audit,
        "Deviations": [f"On record, {deviation}" for deviation in found.deviations],
    }


def models_table(found: StudyStatus) -> Table:
    rows = []
    for each in found.arms:
        row = [each.arm, badge_words(each), "", "", "", "none yet"]
        if status := each.status:
            since = status.episodes[-1].ended if status.verdict == "recovered" else status.began
            changed = since is not None and status.verdict != "incident"
            began = run_words(since) if changed else ""
            row[2:] = [began, *sizes(brief.sized(status)), run_words(status.last_run)]
        rows.append(row)
    return Table(["model", "state", "since", *SIZES, "last run"], rows)


def study_notes(found: StudyStatus) -> list[str]:
    """What only a study of several models has to say."""
    retired = [f"Retired: {', '.join(found.retired)}."] if found.retired else []
    return [*text.study_notes(found.statuses), *retired]


def hours_table(status: Status) -> Table:
    rows = [
        [text.hours_words(each), f"{each.samples:,}", *sizes(each)] for each in status.times_of_day
    ]
    return Table(["hours (UTC)", "samples", *SIZES], rows)


def sizes(of: Any) -> tuple[str, str]:
    """The cells under SIZES, for any part of a status that has both."""
    return with_ends(of.accuracy_change, "+z.1f"), with_ends(from_ratio(of.token_ratio), "+z.0%")


def levels_table(status: Status, sparklines: bool, details: bool) -> Table:
    days, baseline = status.days[-_SPARKLINE_RUNS:], status.baseline
    measures = [
        ("accuracy", baseline.accuracy, [day.accuracy for day in days], ".1f", "%"),
        ("reply tokens", baseline.length, [day.length for day in days], ",.0f", ""),
    ]
    rows = [
        [
            name,
            number(level, form, unit),
            with_ends(series[-1], form, unit),
            _trend(series),
        ]
        for name, level, series, form, unit in measures
        if level is not None
    ]
    if details:
        # Scaled to the alarm line, so that a wobble far below it looks like none.
        trend = _sparkline([day.log_evidence for day in days], 0, status.alarm_line)
        now, line = evidence_words(status.log_evidence), evidence_words(status.alarm_line)
        rows.append(["evidence", "", f"{now} (alarm at {line})", trend])
    header = ["", "baseline", run_words(status.last_run), f"last {count(len(days), 'run')}"]
    width = len(header) if sparklines else -1
    return Table(header[:width], [row[:width] for row in rows])


def _trend(series: Sequence[Interval | None]) -> str:
    """Scaled to the intervals, so that noise does not fill the whole height."""
    reach = [end for each in series if each for end in (each.low, each.high)] or [0]
    return _sparkline([each.estimate if each else None for each in series], min(reach), max(reach))


def _sparkline(values: Sequence[float | None], low: float, high: float) -> str:
    def block(value: float) -> str:
        height = (min(max(value, low), high) - low) / (high - low) if high > low else 0.5
        return BLOCKS[round(height * (len(BLOCKS) - 1))]

    return "".join(" " if value is None else block(value) for value in values)


def evidence_words(log_evidence: float) -> str:
    if log_evidence > math.log(MOST_EVIDENCE):
        return f"{MOST_EVIDENCE:,}+"
    rounded = float(f"{math.exp(log_evidence):.2g}")
    return f"{rounded:,.7g}"
