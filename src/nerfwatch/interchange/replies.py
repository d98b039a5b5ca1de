"""The samples of the arms that were picked, with what their logs hold of each. For private eyes."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import polars as pl

from nerfwatch.interchange.peers.promptfoo import PROMPT_MARK
from nerfwatch.interchange.picking import parts_named
from nerfwatch.interchange.results import Part, Source
from nerfwatch.interchange.scores import SAMPLE, numbered
from nerfwatch.interchange.traces import Trace, TracedReply, traces

_ANSWER, _HASH = pl.col("answer"), "^[0-9a-f]{12}$"
_SHOWN = ("metric", "score", "outcome", "reason", "failure", "answer", "family", "output_tokens")


@dataclass(frozen=True)
class TracedSample:
    rows: Sequence[Mapping[str, Any]]  # In the tidy form: one for each metric.
    trace: Trace | None
    reply: TracedReply | None


def traced_parts(
    sources: Mapping[Path, Source], parts: Sequence[Part], arms: Sequence[str]
) -> list[Iterator[TracedSample]]:
    """Each arm's samples among `parts`, which came from `sources`. Arms are as for `pick_pair`."""
    found = traces(sources)
    sides = [parts_named(parts, arm) for arm in arms]
    if len(arms) == 2 and arms[0] == arms[1]:
        sides = [[part] for part in sides[0]]
    return [_traced(side, found) for side in sides]


def _traced(parts: Sequence[Part], found: Mapping[str, Trace]) -> Iterator[TracedSample]:
    for part in parts:
        # One of promptfoo's prompts was picked as an arm, and its mark moved from item to arm.
        arm, mark = part.samples["arm"][0], ""
        if part.arm != arm:
            mark = PROMPT_MARK + part.arm.rpartition(PROMPT_MARK)[2]
        samples = defaultdict(list)
        # Our own records, and exports of them, have only a keyed hash of each answer.
        answer = pl.when(pl.col("harness").is_null() | ~_ANSWER.str.contains(_HASH)).then(_ANSWER)
        shown = numbered(part.samples.with_columns(answer)).select(*SAMPLE, *_SHOWN)
        for row in shown.iter_rows(named=True):
            samples[tuple(row[name] for name in SAMPLE)].append(row)
        for (item, _, run, _, nth), rows in samples.items():
            trace = found.get(item + mark)
            replies = trace.replies if trace else []
            own = (one for one in replies if (one.path, one.arm, one.run) == (part.path, arm, run))
            yield TracedSample(rows, trace, next(islice(own, nth, None), None))
