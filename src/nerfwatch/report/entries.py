"""What a private report says of each question, apart from how it is shown."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

Move = Literal["worse", "moved", "better", "unscored", "same"]


@dataclass(frozen=True)
class Change:
    move: Move
    label: str
    scores: str
    drop: float


@dataclass(frozen=True)
class Reply:
    style: str
    grade: str
    when: str
    why: Sequence[str]
    text: str | None
    words: Sequence[str]
    """A judge's or a grader's."""
    prompt: str
    """Where it differs from the entry's."""


@dataclass(frozen=True)
class Entry:
    id: str
    aliases: Sequence[str]
    family: int | None
    """A place in the explorer's families."""
    changes: Sequence[Change]
    """For each candidate in turn, under each metric."""
    gist: str
    prompt: str
    expected: str
    protected: bool
    sides: Sequence[Sequence[Reply]]

    @property
    def failing(self) -> bool:
        return any(
            reply.style in ("fail", "partial", "unscored") for side in self.sides for reply in side
        )

    @property
    def changes_as_json(self) -> str:
        rows = [[each.move, each.label, each.scores, each.drop] for each in self.changes]
        return json.dumps(rows, ensure_ascii=False)


@dataclass(frozen=True)
class Explorer:
    sides: Sequence[str]
    entries: Sequence[Entry]
    families: Sequence[str]
    told: Sequence[tuple[str, str]]
    """Each model that has a prompt of its own, with that prompt."""
    notes: Sequence[str]
    candidates: Sequence[str] = ()
    metrics: Sequence[str] = ()
    unmarked: str = "No change"
    """What to call the questions whose move is `same`."""

    @property
    def family_starts(self) -> dict[int, int]:
        """The place of each family's worst question, where a link leads with scripts off."""
        starts: dict[int, int] = {}
        for place, entry in enumerate(self.entries):
            if entry.family is not None:
                starts.setdefault(entry.family, place)
        return starts

    def link(self, kind: str, name: str) -> str:
        """To the questions of a metric or a family. Empty if there is none of that name."""
        names = {"metric": self.metrics, "family": self.families}.get(kind, ())
        return f"#{kind}-{names.index(name)}" if name in names else ""
