"""What every scheduler is asked to run, and a change that is shown before it is made."""

import os
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from nerfwatch.errors import NerfwatchError
from nerfwatch.files import content_hash

_PROTECTED = (
    "Documents",
    "Desktop",
    "Downloads",
    "Library/Mobile Documents",
    "Library/CloudStorage",
)


@dataclass(frozen=True)
class Change:
    what: str
    apply: Callable[[], object]
    content: str = ""


@dataclass(frozen=True)
class HourlyJob:
    folder: Path  # Absolute.
    options: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        return f"nerfwatch-{content_hash(os.path.normcase(self.folder))[:10]}"

    @property
    def command(self) -> list[str]:
        # -P: no file in the study's folder can take the place of a module.
        command = [sys.executable, "-P", "-m", "nerfwatch", "run", "--scheduled", *self.options]
        for path in (str(self.folder), sys.executable):
            if any(character < " " for character in path):
                raise NerfwatchError(f"{path!r} has a control character in it. Rename it.")
        # `uvx` and `pipx run` work from a cache, and a job whose Python is gone cannot even alert.
        if any((folder / "CACHEDIR.TAG").exists() for folder in Path(sys.prefix).parents):
            raise NerfwatchError(
                "This nerfwatch runs from a cache, which may be emptied before the study ends. "
                "Install it, as with `uv tool install`, and schedule again."
            )
        return command

    def check_macos_allows(self) -> None:
        """macOS keeps these folders from background jobs, which then fail with no word in a log."""
        for name in _PROTECTED:
            protected = (Path.home() / name).resolve()
            for what, path in (("the study", self.folder), ("nerfwatch", Path(sys.prefix))):
                if path.resolve().is_relative_to(protected):
                    raise NerfwatchError(
                        f"macOS does not let a scheduled job read ~/{name}, where {what} is. "
                        f"Move {what} to another folder, such as one in {Path.home()}."
                    )


def minute_of(name: str) -> int:
    """Clear of the full hour, when schedulers and providers are busiest."""
    return 5 + int(content_hash(name), 16) % 50
