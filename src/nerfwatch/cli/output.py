"""Standard output and the exit status."""

import json
import os
import shutil
import sys
from collections.abc import Iterable
from typing import TYPE_CHECKING

from nerfwatch.text import aligned, printable

if TYPE_CHECKING:
    from nerfwatch.report.page import Table

FINE, FOUND, USAGE, UNDECIDED, INTERRUPTED = 0, 1, 2, 3, 130
_IN_ASCII = str.maketrans({"−": "-", "–": "-", "…": "...", "×": "x", "·": "|", "±": "+/-"})
_USUAL_COLUMNS = 80
_COLOURS = {"fine": "green", "found": "red", "undecided": "yellow"}


def exit_status(tone: str) -> int:
    return {"fine": FINE, "found": FOUND, "undecided": UNDECIDED}[tone]


def show(*lines: str) -> None:
    for line in lines:
        _print(_plain(line))


def show_prose(*lines: str, tone: str | None = None) -> None:
    """On a terminal, wrapped at words and in the colour of `tone`. Piped, as `show`."""
    if not sys.stdout.isatty():
        show(*lines)
        return
    from rich.console import Console
    from rich.text import Text

    for line in lines:
        Console().print(Text(_plain(line), f"bold {_COLOURS[tone]}" if tone else ""))


def can_draw(text: str) -> bool:
    """Whether standard output is a terminal of the usual width that has these characters."""
    wide = shutil.get_terminal_size().columns >= _USUAL_COLUMNS
    return sys.stdout.isatty() and wide and _can_encode(text)


def _print(text: str) -> None:
    """A reader that has left, such as `head`, costs neither the files to come nor the status."""
    try:
        print(text, flush=True)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _can_encode(text: str) -> bool:
    encoding = sys.stdout.encoding or "utf-8"
    return text.encode(encoding, "ignore").decode(encoding) == text


def _plain(text: str) -> str:
    line = printable(text)
    return line if _can_encode(line) else line.translate(_IN_ASCII)


def show_json(value: object) -> None:
    _print(json.dumps(value, indent=2, allow_nan=False))


def show_table(header: Iterable[str], rows: Iterable[Iterable[object]]) -> None:
    for line in aligned([_plain(str(cell)) for cell in row] for row in (header, *rows)):
        _print(line)


def show_parts(*parts: "str | Table", tone: str | None = None) -> None:
    for part in parts:
        if isinstance(part, str):
            show_prose(part, tone=tone)
        else:
            show_table(part.header, part.rows)
