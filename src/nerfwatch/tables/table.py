"""A table as it was read, which can say where each row came from."""

import json
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import polars as pl

HeaderTest = Callable[[Sequence[str]], bool]


class SpelledFloat(float):
    """A number that prints as its file spelled it, so that the answer 1.10 is not 1.1."""

    spelling: str

    def __new__(cls, spelling: str | float) -> Self:
        number = super().__new__(cls, spelling)
        number.spelling = str(spelling)
        return number

    def __str__(self) -> str:
        return self.spelling


@dataclass(frozen=True)
class Table:
    """Rows under named columns. With no header, the columns are named "1", "2" and so on."""

    path: Path
    rows: pl.DataFrame | list[dict[str, Any]]
    place: Callable[[int], str]  # "line 14". A function, since only errors need it.
    has_header: bool = True
    only_text: bool = False  # The format has no lists or objects, so a cell may spell one.
    document: dict[str, Any] | None = None  # The whole file, if it is an object around its rows.

    @cached_property
    def columns(self) -> list[str]:
        if isinstance(self.rows, pl.DataFrame):
            return self.rows.columns
        return list(dict.fromkeys(name for record in self.rows for name in record))

    def where(self, index: int) -> str:
        """The file and true line of the row at `index`, to open a message with."""
        return f"{self.path}, {self.place(index)}"

    def records(self) -> list[dict[str, Any]]:
        return self.rows.to_dicts() if isinstance(self.rows, pl.DataFrame) else self.rows

    def frame(self) -> pl.DataFrame:
        if isinstance(self.rows, pl.DataFrame):
            return self.rows
        records = self.rows
        return pl.DataFrame(
            pl.Series(_storable(name), [_storable(row.get(name)) for row in records], pl.String)
            for name in self.columns
        )


def as_text(value: object) -> str:
    """A value as a cell would spell it."""
    if value is None:
        return ""
    if isinstance(value, (bool, list, dict)):
        return json.dumps(value, ensure_ascii=False, default=str)
    return str(value)


def boolean_spellings(*, true: str, false: str) -> dict[str, bool]:
    """The words that every kind of file may use for yes and no, with those of one kind."""
    yes = dict.fromkeys(f"true yes 1 {true}".split(), True)
    return yes | dict.fromkeys(f"false no n 0 {false}".split(), False)


def plain_name(name: str) -> str:
    """A column's name in snake case: `Question ID` and `questionId` are `question_id`."""
    words = re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", name.strip())
    return re.sub(r"[\s-]+", "_", words).lower()


def _storable(value: object) -> str:
    # JSON can spell half of a surrogate pair, which polars cannot hold.
    text = value if type(value) is str else as_text(value)
    return text if text.isascii() else text.encode(errors="replace").decode()
