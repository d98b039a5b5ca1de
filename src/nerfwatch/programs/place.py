"""Where a program runs, if that is not simply here."""

import os
import shutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from nerfwatch.errors import NerfwatchError


class WrongVersion(NerfwatchError):
    """A reply was bought, and it may not be from the version of the program that was meant."""


@dataclass(frozen=True)
class Place:
    folder: Path = Path()
    environment: Mapping[str, str] = field(default_factory=lambda: os.environ, repr=False)
    version: Mapping[str, str] = field(default_factory=dict)  # Joins the harness, so it is public.
    tools: Path | None = None  # The folder whose virtual environments stand in for its own.
    read: Callable[[Path], bytes] = Path.read_bytes  # A file, as its author wrote it.
    check: Callable[[], None] = lambda: None  # Called after each reply. May raise `WrongVersion`.

    def which(self, program: str) -> str | None:
        if not os.path.dirname(program):  # noqa: PTH120
            return shutil.which(program, path=self.environment.get("PATH"))
        folder = self.folder
        if self.tools and (self.tools / Path(program).parent.parent / "pyvenv.cfg").exists():
            folder = self.tools
        return shutil.which(folder.absolute() / program)
