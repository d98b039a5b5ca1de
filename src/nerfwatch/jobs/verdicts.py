"""What the jobs share in storing a verdict, finding it again and checking it."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any, TypeVar

from nerfwatch.ledger import Run, portable, standing
from nerfwatch.records import Record, StoredVerdict

V = TypeVar("V", bound=StoredVerdict)


def verdict_of(run: Run, kind: type[V]) -> V:
    """Of a run that is known to have one."""
    stored = run.verdict(kind)
    assert stored is not None
    return stored


def latest_judged(runs: Sequence[Run], kind: str) -> Run | None:
    return next((run for run in reversed(standing(runs, kind)) if run.verdict(StoredVerdict)), None)


def as_stored(results: Sequence[Any]) -> list[Record]:
    return [portable(asdict(result)) for result in results]


def come_out(stored: Sequence[Record], results: Sequence[Any]) -> bool:
    """Whether `results` have all that was `stored`. A later release may report more."""
    pairs = zip(stored, as_stored(results), strict=True)
    return all(then.items() <= now.items() for then, now in pairs)
