"""Standard output and the exit status."""

import json
from collections.abc import Iterable

FINE, FOUND, USAGE, UNDECIDED, INTERRUPTED = 0, 1, 2, 3, 130


def exit_status(verdict: str) -> int:
    if verdict in ("not-detected", "improvement"):
        return FINE
    return UNDECIDED if verdict in ("inconclusive", "collecting") else FOUND


def printable(text: str) -> str:
    """One line, with nothing in it that a terminal would act on."""
    return "".join(c if c.isprintable() else " " for c in text)


def show(*lines: str) -> None:
    for line in lines:
        print(printable(line))


def show_json(value: object) -> None:
    print(json.dumps(value, indent=2, allow_nan=False))


def show_table(header: Iterable[str], rows: Iterable[Iterable[object]]) -> None:
    cells = [[printable(str(cell)) for cell in row] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        print("  ".join(map(str.ljust, row, widths)).rstrip())
