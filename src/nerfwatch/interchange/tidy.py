"""The tidy form: one row a sample, behind every verdict and report."""

import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import polars as pl

from nerfwatch.errors import NerfwatchError
from nerfwatch.interchange import values
from nerfwatch.interchange.scores import Scale, check_scale, check_scores, settled, shares_among
from nerfwatch.records import Failure, Outcome
from nerfwatch.tables import plain_name

REQUIRED = ("item", "arm")
MEASURES = ("correct", "score", "answer", "output_tokens")
NEEDS = "item and arm, with at least one of correct, score, answer and output_tokens"
Form = Mapping[str, type[pl.DataType]]
COLUMNS: Form = {
    "item": pl.String,
    "arm": pl.String,
    "run": pl.Int64,  # Or pl.Date.
    "correct": pl.Boolean,
    "output_tokens": pl.Int64,
    "answer": pl.String,
    "cost": pl.Float64,
    "uncached_cost": pl.Float64,
    "latency": pl.Float64,
    "outcome": pl.String,
    "reason": pl.String,
    "family": pl.String,
    "cluster": pl.String,
    "time": pl.String,
    "served_model": pl.String,
    "harness": pl.String,
    "context": pl.String,
    "position": pl.Int64,
    "score": pl.Float64,  # From 0 to 1.
    "metric": pl.String,  # A row with none stands for every metric.
    "failure": pl.String,
    "input_tokens": pl.Int64,
    "reasoning_tokens": pl.Int64,
    "first_token": pl.Float64,
    "host": pl.String,
    "system_fingerprint": pl.String,
    "reply_id": pl.String,
    "wording": pl.String,
    "logprobs": pl.String,  # JSON.
    "stop_reason": pl.String,
    "baseline_number": pl.Int64,  # In a watch's export: 1, and one more with each new baseline.
    "simulated": pl.Boolean,
}
# The same form in a third of the memory, for a watch: a text that repeats is a category, and a
# column that no watch reads is empty.
LEAN: Form = {
    **dict.fromkeys(COLUMNS, pl.Null),
    **dict.fromkeys(("item", "arm", "answer", "outcome", "family", "metric"), pl.Categorical),
    **dict.fromkeys(("served_model", "harness", "context", "failure"), pl.Categorical),
    **dict.fromkeys(("run", "output_tokens", "baseline_number"), pl.Int64),
    **dict.fromkeys(("score", "cost", "latency"), pl.Float64),
    **dict.fromkeys(("reply_id", "wording", "logprobs"), pl.String),
    **dict.fromkeys(("correct", "simulated"), pl.Boolean),
    "time": pl.Datetime,
}
OTHER_NAMES = {
    "item": (
        "question_id",
        "item_id",
        "sample_id",
        "id",
        "task_id",
        "doc_id",
        "question",
        "prompt",
    ),
    "arm": ("model",),
    "run": ("date", "day", "epoch"),
    "correct": ("is_correct", "passed", "pass"),
    "output_tokens": ("completion_tokens",),
    "input_tokens": ("prompt_tokens",),
    "metric": ("scorer",),
}
OUTCOME_WORDS = {
    Outcome.OK: "success completed done scored pass passed fail correct incorrect wrong stop",
    Outcome.UNPARSABLE: "unparseable unparsed parse-error format-error no-answer",
    Outcome.CUT_OFF: "cutoff truncated length max-tokens",
    Outcome.OVER_LIMIT: "too-slow too-costly",
    Outcome.REFUSED: "refusal content-filter",
    Outcome.REJECTED: "reject",
    Outcome.ERROR: "errored exception timeout time-out timed-out api-error rate-limit rate-limited "
    "cancelled canceled skipped",
}
OUTCOMES = {
    word: outcome.value
    for outcome, words in OUTCOME_WORDS.items()
    for word in (outcome.value, *words.split())
}


def tidy(samples: Any, *, scale: Scale | None = None, form: Form = COLUMNS) -> pl.DataFrame:
    """`samples`, as any DataFrame or list of rows, with every column of the tidy form in its type.

    `scale` is the range of `score`, which comes out from 0 to 1: give it only once.
    """
    frame = typed(samples, None, scale, form)
    return settled(frame, scale, shares_among([frame], scale))


def typed(
    samples: Any, where: Callable[[int], str] | None, scale: Scale | None, form: Form = COLUMNS
) -> pl.DataFrame:
    """Every column in its type, with the scores as they were given.

    `where` names the place of a row, for messages.
    """
    check_scale(scale)
    frame = _frame(samples)
    found = find_columns(frame.columns)
    if missing := missing_columns(frame.columns):
        raise NerfwatchError(f"The samples have no column {missing}. They need {NEEDS}.")
    columns: dict[str, pl.Series | pl.Expr] = {}
    try:
        for name, kind in form.items():
            if name in found and kind != pl.Null:
                columns[name] = _column(name, kind, frame.get_column(found[name]))
            else:
                columns[name] = pl.lit(0 if name == "run" else None, kind)
        if "outcome" in found and "failure" not in found:
            columns["failure"] = _failures(frame.get_column(found["outcome"])).cast(form["failure"])
        name = "score"
        frame = frame.select(**columns)
        if "score" in found:
            check_scores(frame, scale)
    except values.BadValue as bad:
        place = where(bad.row) if where else f"The samples, row {bad.row + 1}"
        raise NerfwatchError(f"{place}: {name} {bad}") from None
    return frame


def _failures(outcomes: pl.Series) -> pl.Series | pl.Expr:
    """What a file's own words for an error say of its cause."""
    spellings = values.texts(outcomes.unique()).drop_nulls()
    late = [word for word in spellings if re.search(r"(?i)timed?.?out", word)]
    if not late:
        return pl.lit(None)
    return values.texts(outcomes).replace_strict(
        dict.fromkeys(late, Failure.TIMED_OUT.value), default=None
    )


def missing_columns(names: Iterable[str]) -> str:
    found = find_columns(names)
    missing = [name for name in REQUIRED if name not in found]
    return ", ".join(missing if found.keys() & MEASURES else [*missing, "correct or score"])


def find_columns(names: Iterable[str]) -> dict[str, str]:
    """For each tidy column that is among `names`, the name that it has there."""
    spelled = {plain_name(name): name for name in names}
    return {
        column: spelled[known[0]]
        for column in COLUMNS
        if (known := [name for name in (column, *OTHER_NAMES.get(column, ())) if name in spelled])
    }


def _frame(samples: Any) -> pl.DataFrame:
    if isinstance(samples, pl.DataFrame | pl.LazyFrame):
        return samples.lazy().collect()
    try:
        if hasattr(samples, "iloc"):  # From pandas, without the pyarrow that polars would need.
            samples = samples.astype(object).where(samples.notna(), None).to_dict("list")
        return pl.DataFrame(samples, strict=False, infer_schema_length=None)
    except (TypeError, ValueError, pl.exceptions.PolarsError):
        raise NerfwatchError(
            "The samples are not a table. Give a DataFrame, such as read_samples(path) returns."
        ) from None


def _column(name: str, kind: type[pl.DataType], cells: pl.Series) -> pl.Series | pl.Expr:
    is_required = name in ("item", "arm", "run")
    if not is_required and not cells.count():
        return pl.lit(None, kind)  # Takes no memory.
    if cells.dtype == pl.Categorical:
        column = values.respelled(cells, lambda spellings: _read(name, kind, spellings))
    else:
        column = _read(name, kind, cells)
    if is_required and column.has_nulls():
        row = column.is_null().arg_true()[0]
        raise values.BadValue(row, "is empty. Fill it in or remove the row.")
    return column.cast(kind) if kind in (pl.String, pl.Categorical) else column


def _read(name: str, kind: type[pl.DataType], cells: pl.Series) -> pl.Series:
    if name == "run":
        return values.runs(cells)
    if name == "score":
        return values.scores(cells)
    if name == "outcome":
        return values.words(cells, OUTCOMES, f"Use one of: {', '.join(Outcome)}.")
    if kind == pl.Boolean:
        return values.booleans(cells)
    if kind == pl.Datetime:
        return values.moments(cells)
    if kind in (pl.Int64, pl.Float64):
        return values.numbers(cells, whole=kind == pl.Int64)
    return values.texts(cells)
