"""The site for programs: status.json and the CSV files."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from dataclasses import asdict
from typing import Any

from nerfwatch.interchange.export import FORMULA
from nerfwatch.report.site.model import Model
from nerfwatch.report.watch import brief, history
from nerfwatch.report.wording import one_line
from nerfwatch.stats.interval import Interval
from nerfwatch.verdicts.watch import Day, day_number

_FIGURES = (
    *("run", "samples", "accuracy", "accuracy_low", "accuracy_high"),
    *("length", "length_low", "length_high", "log_evidence", "rejected", "errors", "spend"),
)


def daily_rows(model: Model, simulated: bool) -> list[list[object]]:
    """A row for each run, withdrawn or not. Its last cell is the run's state."""
    name = re.sub(f"^{FORMULA}", r"'\1", one_line(model.name))
    rows = []
    for day, baseline, state in sorted(_days(model), key=lambda each: day_number(each[0].run)):
        row: list[object] = [day.run, day.samples, *_ends(day.accuracy), *_ends(day.length)]
        row += [day.log_evidence, day.rejected, day.errors, day.spend]
        if simulated:
            row.append("simulated")
        rows.append([*row, name, baseline, state])
    return rows


def daily_csv(rows: Iterable[Iterable[object]], simulated: bool) -> str:
    out = io.StringIO()
    source = ["source"] if simulated else []
    header = [*_FIGURES, *source, "model", "baseline", "state"]
    csv.writer(out, lineterminator="\n").writerows([header, *rows])
    return out.getvalue()


def _days(model: Model) -> Iterator[tuple[Day, int | None, str]]:
    for each in model.found.withdrawn:
        yield each.day, None, "withdrawn"
    for number, status in enumerate(history.periods(model.found), 1):
        for day, state in history.day_states(status):
            yield day, number, state


def _ends(interval: Interval | None) -> list[str]:
    if interval is None:
        return ["", "", ""]
    return [f"{end:z.2f}" for end in (interval.estimate, interval.low, interval.high)]


def model_json(model: Model) -> dict[str, Any]:
    """The keys that `status --json` has too mean the same here."""
    found, status = model.found, model.found.status
    sized = brief.sized(status) if status else None
    return {
        "arm": model.name,
        "role": found.role,
        "verdict": found.verdict,
        "stale": found.stale,
        "ok": model.page.tone == "fine",
        "state": model.page.badge,
        "summary": model.page.headline,
        "last_run": model.last_run,
        "days_since_run": found.days_since_run,
        **{name: getattr(status, name, None) for name in ("began", "alarm_run", "pattern")},
        "accuracy_change": _rounded(sized.accuracy_change if sized else None),
        "token_ratio": _rounded(sized.token_ratio if sized else None),
        "events": [{"run": e.run, "kind": e.kind, "text": e.text} for e in model.events],
        "page": f"{model.path}.html",
        "badge": f"{model.path}.svg",
        "csv": f"{model.path}.csv",
    }


def _rounded(interval: Interval | None) -> dict[str, float] | None:
    if interval is None:
        return None
    # Adding 0.0 turns -0.0 into 0.0.
    return {name: round(end, 3) + 0.0 for name, end in asdict(interval).items()}
