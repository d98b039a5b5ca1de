"""The signals of two arms' samples, arranged for the fingerprint test."""

import numpy as np
import polars as pl

from nerfwatch.stats.fingerprint import Block, Fingerprint, fingerprint

# Past these sizes, further samples add time and next to no power.
MOST_QUESTIONS = 2000
MOST_SAMPLES = 12


def fingerprint_of(rows: pl.DataFrame) -> Fingerprint:
    """The fingerprint test on one metric's rows."""
    scored = rows.select("item", "is_candidate", "score", "output_tokens", "answer")
    scored = scored.drop_nulls("score")
    shared = scored.filter(pl.col("is_candidate").n_unique().over("item") == 2)
    items = shared["item"].unique(maintain_order=True)
    chosen = items.gather_every(len(items) // MOST_QUESTIONS + 1)
    shared = shared.filter(pl.col("item").is_in(chosen.implode()))
    length, answer = pl.col("output_tokens"), pl.col("answer")
    answers = shared["answer"].drop_nulls().value_counts()
    commonest_first = answers.sort("count", "answer", descending=[True, False])["answer"]
    by_frequency = answer.replace_strict(commonest_first, range(len(answers)), default=None)
    # A length of 0 is a count that went missing.
    log_length = pl.when(length > 0).then(length.log())
    signals = {"length": log_length, "answers": by_frequency, "correctness": pl.col("score")}
    return fingerprint({name: _blocks(shared, value) for name, value in signals.items()})


def _blocks(rows: pl.DataFrame, value: pl.Expr) -> list[Block]:
    samples = rows.select("item", "is_candidate", value=value).drop_nulls("value")
    # Rows are sorted by result within a run, so the first few would not be a fair choice.
    lots = np.random.default_rng(0).random(len(samples))
    place = pl.col("lot").rank("ordinal").over("item", "is_candidate")
    questions = (
        samples.with_columns(lot=lots)
        .filter(place <= MOST_SAMPLES)
        .group_by("item", maintain_order=True)
        .agg(pl.col("value").cast(pl.Float64), size=pl.len(), first=(~pl.col("is_candidate")).sum())
        .filter(pl.col("first").is_between(1, pl.col("size") - 1))
    )
    shapes = questions.partition_by("size", "first", as_dict=True)
    return [
        Block(group["value"].list.to_array(size).to_numpy(), first)
        for (size, first), group in shapes.items()
    ]
