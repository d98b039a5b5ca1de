"""From tidy samples to each arm's replies, question by question, in an order that is fair."""

import json
import random
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import polars as pl

from nerfwatch.files import content_hash
from nerfwatch.records import Failure, Outcome
from nerfwatch.stats.identity import Answer, Sketch, usable_logprobs, wording_sketch

_FIELDS = ("outcome", "answer", "wording", "logprobs", "stop_reason", "failure", "reply_id")
_FAIR_FAILURES = {None, *(each.value for each in Failure if not each.may_depend_on_reply)}


@dataclass(frozen=True)
class Heard:
    """What came of one call."""

    answer: Answer | None
    # False if it was cut off, or took the place of an attempt that its own content may have lost.
    whole: bool = True
    reply_id: str | None = None

    @classmethod
    def of(cls, row: Mapping[str, Any]) -> "Heard":
        """From a row of the tidy form."""
        text = (row["answer"] or "").strip()
        if row["outcome"] != Outcome.OK or not text:
            return cls(None, whole=False)
        wording = row["wording"] or wording_sketch(text, b"")  # A file may hold the reply itself.
        answer = Answer(
            text, Sketch.parse(wording or ""), usable_logprobs(_parsed(row["logprobs"]))
        )
        whole = row["stop_reason"] != "max_tokens" and row["failure"] in _FAIR_FAILURES
        return cls(answer, whole, row["reply_id"])


Replies = Mapping[str, list[Heard]]  # By question.


def replies_of(samples: pl.DataFrame, side: str) -> Replies:
    """One arm's replies. `side` seeds their order, so that two arms are shuffled apart."""
    # Short answers repeat, so each distinct one is read once.
    heard = cache(lambda cells: Heard.of(dict(zip(_FIELDS, cells, strict=True))))
    replies: dict[str, list[Heard]] = defaultdict(list)
    positions: dict[str, list[int | None]] = defaultdict(list)
    for row in samples.select("item", "position", *_FIELDS).iter_rows():
        replies[row[0]].append(heard(row[2:]))
        positions[row[0]].append(row[1])
    return {item: _ordered(own, positions[item], f"{side}/{item}") for item, own in replies.items()}


def _ordered(replies: list[Heard], positions: Sequence[Any], seed: str) -> list[Heard]:
    # Only our own runs have a planned order. A file may be sorted by answer, which would pass for
    # a difference.
    if len(set(positions) - {None}) < len(replies):
        draws = random.Random(seed)
        positions = [draws.random() for _ in replies]
    return [replies[n] for n in sorted(range(len(replies)), key=positions.__getitem__)]


def in_fair_order(items: Iterable[str]) -> list[str]:
    """A file's first questions are often alike, and the first few are all that a swap needs."""
    return sorted(set(items), key=content_hash)


def _parsed(logprobs: str | Mapping[str, float] | None) -> Mapping[str, object]:
    try:
        found = json.loads(logprobs) if isinstance(logprobs, str) else logprobs
    except ValueError:
        return {}
    return found if isinstance(found, Mapping) else {}
