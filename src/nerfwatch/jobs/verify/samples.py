"""A verification's samples, as the rule reads them."""

import json
from collections.abc import Iterable
from typing import Any

import polars as pl

from nerfwatch.grading import grade
from nerfwatch.interchange import tidy
from nerfwatch.ledger import Ledger, Run
from nerfwatch.records import Record, Sample, Slot

_SHARED = "item arm outcome answer wording stop_reason reply_id position family cost"
_LONGEST_LABEL = 40


def row_of(sample: Sample) -> Record:
    """In the tidy form."""
    row: Record = sample.model_dump(mode="json", include=set(_SHARED.split()))
    for tokens in ("input_tokens", "output_tokens", "reasoning_tokens"):
        row[tokens] = getattr(sample.usage, tokens) if sample.usage else None
    return row | {
        "logprobs": json.dumps(sample.logprobs) if sample.logprobs else None,
        "failure": sample.failure.value if sample.failure else None,
    }


def latest(samples: Iterable[Sample]) -> list[Sample]:
    """A call that was made again on resuming stands once, and keeps its failures."""
    found: dict[Slot, Sample] = {}
    for sample in samples:
        earlier = found[sample.slot].failures if sample.slot in found else ()
        found[sample.slot] = sample.but(failures=(*earlier, *sample.failures))
    return list(found.values())


def frame_of(samples: Iterable[Sample]) -> pl.DataFrame:
    rows: Any = list(map(row_of, samples))
    return tidy(rows or pl.DataFrame(schema=dict.fromkeys(("item", "arm", "answer"), pl.String)))


def labels_of(ledger: Ledger, run: Run) -> dict[str, str]:
    """The start of each answer, by its hash, from the replies that are kept in private."""
    hashes = {sample.slot: sample.answer for sample in run.samples()}
    return {
        answer: str(grade(kept.result.text, None, "none").answer)[:_LONGEST_LABEL]
        for kept in ledger.kept(run.id)
        if (answer := hashes.get(kept.slot))
    }
