"""Files that CI takes beside a verdict."""

import sys
from collections.abc import Callable
from pathlib import Path

from nerfwatch.text import printable


def write_beside(path: str | Path, rendered: Callable[[], str]) -> None:
    """The verdict was paid for, so no fault in writing a file may undo it."""
    try:
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        # In place: the path may be a pipe, or a file that the CI service holds open.
        Path(path).write_bytes(rendered().encode())
    except Exception as error:
        why = getattr(error, "strerror", None) or error
        message = f"{path} was not written: {why}. That does not change the verdict."
        print(printable(message), file=sys.stderr)
