"""The tidy form: one row a sample, behind every verdict and report."""

from enum import StrEnum

import polars as pl

from nerfwatch.errors import NerfwatchError


class Outcome(StrEnum):
    """What came of a call. `correct` is null for the last two, and false for all but `ok`."""

    OK = "ok"
    UNPARSABLE = "unparsable"
    CUT_OFF = "cut-off"
    OVER_LIMIT = "over-limit"
    REFUSED = "refused"
    REJECTED = "rejected"
    ERROR = "error"


REQUIRED = ("item", "arm", "run", "correct")
COLUMNS: dict[str, type[pl.DataType]] = {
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
}


def tidy(samples: pl.DataFrame) -> pl.DataFrame:
    """`samples` with every column of the tidy form, in its type."""
    if missing := [name for name in REQUIRED if name not in samples.columns]:
        raise NerfwatchError(f"The samples have no column {', '.join(missing)}. Add it.")
    dated = samples.schema["run"] in (pl.Date, pl.String)
    types = COLUMNS | {"run": pl.Date if dated else pl.Int64}
    return samples.select(
        (pl.col(name) if name in samples.columns else pl.lit(None)).cast(kind).alias(name)
        for name, kind in types.items()
    ).with_columns(pl.col("outcome").fill_null(Outcome.OK.value))
