"""A ledger as it stood at some moment, whatever has been added to it since."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from pydantic import BaseModel

from nerfwatch.ledger.store import Ledger, Run, heads


class Moment(BaseModel, frozen=True):
    sealed: tuple[str, ...]  # The last sealed runs, whose seals name those before them.
    open: tuple[tuple[str, int], ...]  # Each unfinished run, and its size in bytes.

    @classmethod
    def of(cls, runs: Sequence[Run]) -> Self:
        sizes = [(run.id, run.path.read_bytes().rfind(b"\n") + 1) for run in runs if not run.sealed]
        return cls(sealed=tuple(run.id for run in heads(runs) if run.sealed), open=tuple(sizes))


@dataclass(frozen=True)
class PastLedger(Ledger):
    then: Sequence[Run] = ()

    def runs(self, *, every_line: bool = False) -> list[Run]:
        return list(self.then)


def as_it_stood(
    ledger: Ledger, runs: Sequence[Run], moment: Moment, scratch: Path
) -> Ledger | None:
    """None if `runs` lack part of it. Runs that were open are copied into `scratch`."""
    known, then, chain = {run.id: run for run in runs}, {}, list(moment.sealed)
    while chain:
        run_id = chain.pop()
        if run_id in known and run_id not in then:
            then[run_id] = known[run_id]
            chain += known[run_id].last.get("after", {})
    for run_id, size in moment.open:
        content = known[run_id].path.read_bytes()[:size] if run_id in known else b""
        if len(content) != size or not content.endswith(b"\n"):
            return None
        path = scratch / f"{run_id}.jsonl"
        path.write_bytes(content)
        last = json.loads(content.splitlines()[-1])
        then[run_id] = replace(known[run_id], path=path, last=last, digest=None)
    if not set(moment.sealed) <= then.keys():
        return None
    return PastLedger(ledger.home, [then[run.id] for run in runs if run.id in then])
