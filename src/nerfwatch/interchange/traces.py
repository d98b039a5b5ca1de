"""From an item back to its question and replies, for private eyes. None of this is published."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path

import polars as pl

from nerfwatch.interchange import values
from nerfwatch.interchange.export import unescaped
from nerfwatch.interchange.names import plain_names, with_plain_names
from nerfwatch.interchange.peers.rows import PRIVATE, WORDS, Row
from nerfwatch.interchange.results import Source
from nerfwatch.interchange.tidy import find_columns, typed
from nerfwatch.tables import Table, as_text, plain_name, public_id

_TEXT_COLUMNS = {
    "question": ("question", "prompt", "input"),
    "expected": ("expected", "expected_answer", "expected_output", "target", "reference"),
    "reply": ("reply", "response", "output", "actual_output", "completion"),
}


@dataclass(frozen=True)
class TracedReply:
    path: Path
    arm: str  # As the file names it.
    run: int | date  # Within that file.
    text: str
    scores: dict[str | None, float | None] = field(default_factory=dict)  # By metric, unscaled.
    words: dict[str | None, str] = field(default_factory=dict)  # The judge's or scorer's.
    question: str = ""  # As it was put for this reply, since a prompt may be what changed.


@dataclass(frozen=True)
class Trace:
    id: str  # The file's own name for the question.
    question: str
    expected: str = ""
    replies: list[TracedReply] = field(default_factory=list)


def traces(sources: Mapping[Path, Source]) -> dict[str, Trace]:
    """What the files hold on each item, under the name that it has when they are read together."""
    found: dict[str, Trace] = {}
    for path, source in sources.items():
        if isinstance(source, list):
            _add_log(found, path, source)
        elif isinstance(source, Table):
            frame = source.frame()
            _add_table(found, path, unescaped(frame) if source.only_text else frame)
    return found


def _add_table(found: dict[str, Trace], path: Path, frame: pl.DataFrame) -> None:
    columns = find_columns(frame.columns)
    if "item" not in columns:
        return
    spelled = {plain_name(name): name for name in frame.columns}
    texts = {
        role: next((frame[spelled[name]] for name in names if name in spelled), None)
        for role, names in _TEXT_COLUMNS.items()
    }

    def text(role: str, row: int) -> str:
        return "" if (cells := texts[role]) is None else as_text(cells[row])

    names = plain_names(values.texts(frame[columns["item"]]), ids=True)
    for row in names.arg_unique():
        if (name := names[row]) is not None:
            question = text("question", row) or (name if public_id(name) != name else "")
            found.setdefault(public_id(name), Trace(name, question, text("expected", row)))
    if texts["reply"] is None or "arm" not in columns:
        return
    keys = {key: frame[columns[key]] for key in ("item", "arm", "run", "metric") if key in columns}
    rows = with_plain_names(typed(pl.DataFrame(keys).with_columns(answer=None), None, None))
    # A sample with several scores repeats its reply in a row for each.
    metric = pl.col("metric")
    rows = rows.with_row_index().filter(
        metric.eq_missing(metric.first().over("item", "arm", "run"))
    )
    for row, item, arm, run in rows.select("index", "item", "arm", "run").iter_rows():
        found[public_id(item)].replies.append(TracedReply(path, arm, run, text("reply", row)))


def _add_log(found: dict[str, Trace], path: Path, rows: list[Row]) -> None:
    replies: dict[tuple[str, str, int], TracedReply] = {}
    for row in (row for row in rows if PRIVATE in row):
        text = {name: as_text(value) for name, value in row[PRIVATE].items()}
        trace = found.setdefault(row["item"], Trace(text["id"], text["question"], text["expected"]))
        key = row["item"], row["arm"], row["run"]
        if key not in replies:
            replies[key] = TracedReply(
                path, row["arm"], row["run"], text["reply"], question=text["question"]
            )
            trace.replies.append(replies[key])
        replies[key].scores[row.get("metric")] = row.get("score")
        if words := as_text(row.get(WORDS)).strip():
            replies[key].words[row.get("metric")] = words
