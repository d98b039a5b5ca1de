"""Telling the user how a run is going, on standard error."""

import sys
import time
from typing import TYPE_CHECKING

from nerfwatch.text import count, money, printable

if TYPE_CHECKING:
    from rich.progress import Progress

_LOG_SECONDS = 15
_PACE_SAMPLES = 10  # Fewer say little about the time left.


def say(text: str) -> None:
    """Print one line. A server's words may be in it, so control characters are not."""
    print(printable(text), file=sys.stderr, flush=True)


class RunProgress:
    """A bar on a terminal, and now and then a line in a log."""

    def __init__(self, total: int, done: int) -> None:
        self._total, self._done, self._first = total, done, done
        self._started = self._logged = time.monotonic()
        self._bar = _bar(total, done) if sys.stderr.isatty() else None

    def advance(self, spend: float) -> None:
        self._done += 1
        now = time.monotonic()
        if self._bar:
            spent = f"{money(spend)} spent"
            self._bar.update(self._bar.task_ids[0], completed=self._done, description=spent)
        elif now - self._logged > _LOG_SECONDS and self._has_pace():
            self._logged = now
            pace = (now - self._started) / (self._done - self._first)
            left = _duration(pace * (self._total - self._done))
            so_far = f"{self._done:,} of {self._total:,} replies so far, for {money(spend)}."
            say(f"{so_far} About {left} left.")

    def _has_pace(self) -> bool:
        return self._first + _PACE_SAMPLES <= self._done < self._total

    def __enter__(self) -> "RunProgress":
        if self._bar:
            self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar:
            self._bar.stop()


def _duration(seconds: float) -> str:
    if seconds < 90:
        return count(max(1, round(seconds)), "second")
    if seconds < 90 * 60:
        return count(round(seconds / 60), "minute")
    return f"{seconds / 3600:.1f} hours"


def _bar(total: int, done: int) -> "Progress":
    from rich import console, progress

    bar = progress.Progress(
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TextColumn("replies  {task.description}"),
        progress.TimeRemainingColumn(),
        console=console.Console(stderr=True),
        transient=True,
    )
    bar.add_task("", total=total, completed=done)
    return bar
