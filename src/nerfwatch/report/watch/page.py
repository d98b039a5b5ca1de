"""A watch's report."""

from collections.abc import Sequence
from dataclasses import replace

from nerfwatch.jobs.watch import StudyStatus
from nerfwatch.report.page import Page, Section, filled, with_content
from nerfwatch.report.public import published, question_label
from nerfwatch.report.watch import brief, history, summary, text
from nerfwatch.report.watch.charts import call_charts, evidence_chart, heat_chart, level_charts
from nerfwatch.report.watch.summary import SIZES, evidence_words, sizes
from nerfwatch.report.wording import run_words, with_ends
from nerfwatch.text import count, listed, money
from nerfwatch.verdicts.watch import Status, heat_map, monitor

_MOST_ROWS = 500
_MOST_MISSING = 30


def watch_page(found: StudyStatus, private: bool = False, guess: str = "") -> Page:
    """Of the worst model, with the state and history of each of the others."""
    page = model_page(found)
    others = [_other_model(each, number) for number, each in enumerate(found.others, 1)]
    first, rest = page.sections[:1], page.sections[1:]
    sections = with_content(_models(found), *first, *others, *rest)
    return published(replace(page, sections=sections, private=private, guess=guess), names(found))


def names(found: StudyStatus) -> list[str]:
    """Every model that the page may mention."""
    controls = (each.control.arm for each in found.statuses if each.control)
    return sorted(filter(None, {*found.mentioned, *controls, *(each.arm for each in found.arms)}))


def model_page(found: StudyStatus) -> Page:
    """Not yet fit to be shown: see `published`."""
    status, whole = found.status, history.whole(found)
    records = [Section(*each, method=True) for each in summary.disclosures(found).items()]
    scope = "no runs yet"
    if whole:
        samples = count(sum(day.samples for day in whole.days), "sample")
        dates = f"{run_words(whole.first_run)} to {run_words(whole.last_run)}"
        scope = f"{dates} · {count(whole.questions, 'question')} · {samples}"
    return Page(
        job="watch",
        subject=found.arm or "Watch",
        scope=scope,
        as_of=run_words(whole.days[-1].run) if whole else "",
        badge=summary.badge_words(found),
        tone=summary.tone(found),
        headline=brief.headline(found),
        sentence=summary.headline(found),
        limits=[*(text.limits(status) if status else ["Nothing yet."]), *found.blind_spots],
        figures=brief.figures(found),
        sections=with_content(
            Section("Day by day", charts=history.history_charts(found)),
            *(_findings(found, status) if status else []),
            *records,
        ),
        simulated=summary.simulated(found),
    )


def _findings(found: StudyStatus, status: Status) -> list[Section]:
    heat = heat_chart(status, heat_map(found.samples, status))
    method = [
        Section("Findings", text.findings(status)),
        Section("Evidence", [_evidence(status)], [evidence_chart(status)]),
        _times_of_day(status),
        _control(found, status),
        _families(status),
        _calls(status),
        _moved(status),
        _windows(status),
    ]
    return [Section("Question by day", charts=[heat]), *(replace(s, method=True) for s in method)]


def _evidence(status: Status) -> str:
    now, line = evidence_words(status.log_evidence), evidence_words(status.alarm_line)
    return f"The evidence of a change stands at {now} to 1, and the alarm is at {line} to 1."


def _other_model(found: StudyStatus, number: int) -> Section:
    charts = [replace(each, name=f"{each.name}-{number}") for each in history.history_charts(found)]
    title = f"{found.arm}: {summary.badge_words(found)}"
    return Section(title, [summary.headline(found)], charts, folded=True)


def _times_of_day(status: Status) -> Section:
    if not status.times_of_day:
        return Section("")
    sentence = "Each block of hours is compared with the rest of the day, on the same questions."
    return Section("Time of day", [sentence], tables=[summary.hours_table(status)])


def _control(found: StudyStatus, status: Status) -> Section:
    if (control := status.control) is None:
        return Section("")
    own = monitor(found.samples, control.arm)
    alarm = "no alarm" if control.alarm_run is None else f"alarm on {run_words(control.alarm_run)}"
    row = [control.arm, alarm, *sizes(control), _spend(own)]
    tables = filled(["model", "on its own", *SIZES, "spend"], [row])
    return Section("Control model", charts=level_charts(own, status), tables=tables)


def _families(status: Status) -> Section:
    rows = [
        [f"{each.family} ({each.questions:,})", *sizes(each), "yes" if each.moved else "no"]
        for each in status.families[:_MOST_ROWS]
    ]
    header = ["family (questions)", *SIZES, "accuracy moved"]
    return Section("Families", _left_out(status.families), tables=filled(header, rows))


def _calls(status: Status) -> Section:
    missing, rate = status.coverage.missing, status.rejection_rate
    share = f", or {with_ends(rate, '.2f', '%')}"
    facts = {
        "Missing days": listed(list(map(run_words, missing)), _MOST_MISSING) or "0",
        "Refused or rejected": f"{status.rejected:,}{share if status.rejected else ''}",
        "Failed calls": f"{status.errors:,}",
        "Spend on this model": _spend(status) or "not recorded",
        "Served as": ", ".join(status.served_models),
    }
    sentences = [f"{name}: {fact}." for name, fact in facts.items() if fact]
    return Section("Calls, gaps and spend", sentences, call_charts(status))


def _spend(status: Status) -> str:
    days = [day.spend for day in status.days if day.spend is not None]
    return money(sum(days)) if days else ""


def _moved(status: Status) -> Section:
    moved = status.moved_questions
    rows = [
        [question_label(each.item), ", ".join(each.signals), *sizes(each)]
        for each in moved[:_MOST_ROWS]
    ]
    tables = filled(["question", "moved in", *SIZES], rows)
    title = f"Questions that moved ({len(moved):,})"
    return Section(title, _left_out(moved), tables=tables, folded=True)


def _windows(status: Status) -> Section:
    rows = [
        [
            f"{run_words(each.first_run)} to {run_words(each.last_run)}",
            *sizes(each),
            "yes" if each.counts else "no",
        ]
        for each in status.windows
    ]
    tables = filled(["ten days, with 99% intervals", *SIZES, "counts"], rows)
    return Section("The window rule", tables=tables, folded=True)


def _models(found: StudyStatus) -> Section:
    tables = [summary.models_table(found)] if found.others else []
    return Section("All models", summary.study_notes(found), tables=tables)


def _left_out(rows: Sequence[object]) -> list[str]:
    return [f"The first {_MOST_ROWS} are shown."] if len(rows) > _MOST_ROWS else []
