"""A watch in the terminal: the answer, one table and the next step, or else all that is known."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from itertools import chain

from nerfwatch.jobs.watch import Checked, DayRun, StudyStatus
from nerfwatch.report.page import Table
from nerfwatch.report.watch import brief, summary, text
from nerfwatch.report.wording import MOST_LINES, SIMULATED, height, wrapped
from nerfwatch.text import count, money
from nerfwatch.verdicts.watch import Status, changed_together

_LONGEST_NOTE = 4  # In lines.
# The rows of a table for which notes are shortened: of several models, or of one's measures.
_MODELS_FIRST, _LEVELS = 3, 2
_CHANGED = (
    "see what moved with nerfwatch report --private, or keep the change with nerfwatch accept "
    "--reason TEXT"
)
_STEPS = {
    "incident": "nerfwatch check, to see if it is still happening",
    "changed": _CHANGED,
    "degraded": _CHANGED,
    "platform-change": "look at what the two models share, such as a gateway",
    "harness": "undo that change, or keep it with nerfwatch accept --reason TEXT",
}
_STEPS_FOR_FILES = dict.fromkeys(
    ("incident", "changed", "degraded", "platform-change"),
    "nerfwatch report --from FILE shows what moved",
)


def in_full(found: StudyStatus, sparklines: bool) -> list[str | Table]:
    status, table, notes = found.status, None, []
    if found.others:
        table = summary.models_table(found)
        notes = [*summary.study_notes(found), f"What follows is about {found.arm}."]
        notes += text.limits(status) if status else []
    elif status:
        table, notes = summary.levels_table(status, sparklines, details=True), text.notes(status)
    notes += chain(*summary.disclosures(found).values())
    notes += [spot for spot in _blind_spots(found) if spot not in notes]
    if found.others:
        notes.append("Next, for one model in full: nerfwatch status --arm MODEL --details")
    between: list[str | Table] = ["", table, ""] if table else []
    return [*_simulated(found), *between, *notes]


def in_brief(found: StudyStatus, sparklines: bool) -> list[str | Table]:
    above, step = _simulated(found), _step(found)
    room = MOST_LINES - height([summary.headline(found), *above, *step])
    notes = [*_limit(found), *_on_record(found), " ".join(_blind_spots(found))]
    rows = min(len(found.arms), _MODELS_FIRST) if found.others else _LEVELS
    notes = _shortened(list(filter(None, notes)), room - rows - 1)
    room -= height(notes)
    table = None
    if found.others:
        table, rest = _models(found, room)
        notes = [*rest, *notes]
    elif found.status and room > _LEVELS:
        table = summary.levels_table(found.status, sparklines, details=False)
    tables = [table] if table and table.rows else []
    return [*above, *tables, *notes, *step]


def _models(found: StudyStatus, room: int) -> tuple[Table, list[str]]:
    """The models that there is room for, without their sizes, and a line for the rest."""
    whole = summary.models_table(found)
    header, *rows = ([*row[:3], row[-1]] for row in (whole.header, *whole.rows))
    if len(rows) < room:
        return Table(header, rows), []
    shown = max(room - 2, 1)
    return Table(header, rows[:shown]), [_the_rest(map(summary.badge_words, found.arms[shown:]))]


def day_lines(day: DayRun, verdict: Callable[[Status], str], details: bool) -> list[str]:
    """What `run` bought and found. Where there is no room for all, what needs attention leads."""
    room = MOST_LINES - 1  # The next step follows.
    lines, noted = [], []
    for model in day.models:
        name = f", {model.arm}" if len(day.models) > 1 else ""
        notes = []
        if model.short:
            notes.append(f"{model.why_short} Run it again today to catch up.".lstrip())
        if model.finding:
            notes.append(verdict(model.finding))
        bought = f"{model.samples} of {model.planned} samples, {money(model.spend)}."
        lines += [f"{day.day}{name}: {bought}", *notes]
        if notes:
            noted.append((model, f"{model.arm}: {' '.join(notes)}"))
    if details or height(lines) <= room:
        return lines
    samples, planned = sum(m.samples for m in day.models), sum(m.planned for m in day.models)
    spend = money(sum(model.spend for model in day.models))
    models = count(len(day.models), "model")
    noted.sort(key=lambda each: each[0].finding is None)
    states = [model.finding.verdict if model.finding else "unfinished" for model, _ in noted]
    return [
        f"{day.day}, {models}: {samples:,} of {planned:,} samples, {spend}.",
        *_leading([line for _, line in noted], states, room - 1),
    ]


def check_lines(found: Sequence[Checked], details: bool) -> list[str]:
    """A line for each model, in order, until there is no more room."""
    lines = []
    for each in found:
        said = f"Cannot tell. {each.why_short}"
        if each.check:
            cost = f"It took {count(each.calls, 'call')} and {money(each.spend)}."
            parts = [text.check_sentence(each.check, details), each.why_short, cost]
            said = " ".join(filter(None, parts))
        lines.append(f"{each.arm}: {said}" if len(found) > 1 else said)
    if details:
        return lines
    return _leading(lines, [each.verdict for each in found], MOST_LINES - 1)


def _leading(lines: list[str], states: Sequence[str], room: int) -> list[str]:
    """The first of the models' `lines` that fit, and then the `states` of the rest."""
    if len(lines) < 2 or height(lines) <= room:
        return lines
    shown = 1
    while height([*lines[: shown + 1], _the_rest(states[shown + 1 :])]) <= room:
        shown += 1
    return [*lines[:shown], _the_rest(states[shown:])]


def _the_rest(states: Iterable[str]) -> str:
    rest = Counter(states)
    return f"And {rest.total()} more: {', '.join(f'{state} ({n})' for state, n in rest.items())}."


def _shortened(notes: Sequence[str], room: int) -> list[str]:
    """Each note keeps one line at least, and the longest gives way first."""
    heights = [min(height([note]), _LONGEST_NOTE) for note in notes]
    while sum(heights) > max(room, len(notes)):
        heights[heights.index(max(heights))] -= 1
    return [" ".join(wrapped(note, most)) for note, most in zip(notes, heights, strict=True)]


def _simulated(found: StudyStatus) -> list[str]:
    return [SIMULATED] if summary.simulated(found) else []


def _limit(found: StudyStatus) -> list[str]:
    """A change has its interval in the answer, and needs no other limit."""
    if groups := changed_together(found.statuses):
        return [f"{len(groups[0])} models moved together. Look for a cause that they share."]
    if found.status is None or found.verdict != "not-detected":
        return []
    size, where = brief.unseen_size(found.status), f" in {found.arm}" if found.others else ""
    return [f"A small change could be hidden{where}. {size}"] if size else []


def _blind_spots(found: StudyStatus) -> list[str]:
    """Of all the models. One that they do not all have names its model."""
    models: dict[str, list[str]] = {}
    for each in found.arms:
        for spot in (*each.blind_spots, *(text.blind_spots(each.status) if each.status else [])):
            models.setdefault(spot, []).append(each.arm)
    return [
        spot if len(arms) >= len(found.arms) else f"{', '.join(arms)}: {spot}"
        for spot, arms in models.items()
    ]


def _on_record(found: StudyStatus) -> list[str]:
    if found.broken_record:
        return [found.broken_record]
    if not found.deviations:
        return []
    total = len(found.deviations)
    of_all = f" (the latest of {total})" if total > 1 else ""
    return [f"On record{of_all}, {found.deviations[-1]}"]


def _step(found: StudyStatus) -> list[str]:
    if found.status is None and not found.others:
        return []  # The answer has it.
    state = brief.waiting_for(found) or found.verdict
    if not found.registration:  # Every study has one to state, so these are result files.
        step = _STEPS_FOR_FILES.get(state)
    elif found.stale and not found.clock_problem:
        step = "nerfwatch run"
    else:
        step = _STEPS.get(state)
    return [f"Next: {step}. For more, add --details." if step else "For more, add --details."]
