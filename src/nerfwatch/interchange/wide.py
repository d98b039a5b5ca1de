"""A table with a row for each question and a column for each model."""

import logging
from dataclasses import replace

import polars as pl

from nerfwatch.errors import NerfwatchError
from nerfwatch.interchange import values
from nerfwatch.interchange.scores import SHARE, Scale
from nerfwatch.interchange.tidy import find_columns
from nerfwatch.tables import Table, as_text

_OF_THE_QUESTION = ("item", "run", "family", "cluster", "metric", "simulated")
_SUMMARIES = ("average", "avg", "mean", "overall", "total", "accuracy")


def long_table(table: Table, scale: Scale | None) -> Table:
    """`table` with a row for each sample, which it may have already."""
    found = find_columns(table.columns)
    if not len(table.rows) or "item" not in found or found.keys() & {"arm", "correct", "score"}:
        return table
    frame = table.frame()
    others = [name for name in frame.columns if name not in found.values()]
    scores = [column for name in others if (column := _scores(table, frame[name])) is not None]
    within = [column for column in scores if column.is_between(*scale or SHARE).all()]
    # With too few in range, the others are scores on a scale, and will be refused as such.
    arms = within if len(within) > 1 else scores
    if len(arms) < 2:
        return table
    if left_out := {column.name for column in scores} - {column.name for column in arms}:
        logging.getLogger(__name__).warning(
            "%s: these columns were left out, since their values are outside --scale: %s.",
            table.path,
            ", ".join(sorted(left_out)),
        )
    last = as_text(frame[found["item"]][-1]).strip()
    if last.lower().rstrip(":") in _SUMMARIES:
        raise NerfwatchError(
            f'{table.where(frame.height - 1)}: "{last}" looks like a summary, and would count as '
            "a question. Remove the row, or give it another id."
        )
    shared = frame.select(**{name: found[name] for name in _OF_THE_QUESTION if name in found})
    rows = pl.concat(shared.with_columns(arm=pl.lit(each.name), score=each) for each in arms)
    return replace(table, rows=rows, place=lambda row: table.place(row % frame.height))


def _scores(table: Table, cells: pl.Series) -> pl.Series | None:
    """The column's scores, or None if most of it is some other text."""
    text = values.texts(cells).drop_nulls().str.strip_chars().str.to_lowercase()
    is_score = text.is_in([*values.BOOLEANS, *values.MISSING]) | text.str.contains(
        r"^-?[\d.,]+(e[-+]?\d+)?$"
    )
    if 2 * is_score.sum() <= len(text):
        return None
    try:
        return values.scores(cells).alias(cells.name)
    except values.BadValue as bad:
        raise NerfwatchError(f"{table.where(bad.row)}: {cells.name} {bad}") from None
