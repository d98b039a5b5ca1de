"""Telling the user how a run is going, on standard error."""

import sys
import time
from datetime import timedelta

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

from nerfwatch.text import money, printable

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
        self._bar = Progress(
            BarColumn(),
            MofNCompleteColumn(),
            TextColumn("samples  {task.description}"),
            TimeRemainingColumn(),
            console=Console(stderr=True),
            transient=True,
            disable=not sys.stderr.isatty(),
        )
        self._task = self._bar.add_task("", total=total, completed=done)

    def advance(self, spend: float) -> None:
        self._done += 1
        now = time.monotonic()
        if not self._bar.disable:
            self._bar.update(self._task, completed=self._done, description=money(spend))
        elif now - self._logged > _LOG_SECONDS and self._done - self._first >= _PACE_SAMPLES:
            self._logged = now
            pace = (now - self._started) / (self._done - self._first)
            left = timedelta(seconds=round(pace * (self._total - self._done)))
            say(f"{self._done} of {self._total} samples, {money(spend)} spent, {left} left.")

    def __enter__(self) -> "RunProgress":
        self._bar.__enter__()
        return self

    def __exit__(self, *_: object) -> None:
        if not self._bar.disable:
            self._bar.stop()
