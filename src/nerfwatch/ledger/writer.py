"""Appending to a run, so that a kill at any moment loses nothing that was recorded."""

import json
import os
import secrets
import time
from collections.abc import Mapping
from dataclasses import asdict
from datetime import datetime
from pathlib import Path
from typing import Any, Self

from nerfwatch import __version__
from nerfwatch.errors import RunStopped
from nerfwatch.files import file_hash, write_file
from nerfwatch.ledger.chain import link, whole_lines
from nerfwatch.ledger.store import FORMAT, Ledger, Run, heads
from nerfwatch.records import Kept

# Each line reaches the operating system at once. Only a power cut can lose this much.
_SYNC_SECONDS = 1.0


class _AppendOnly:
    def __init__(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        self._path, self._file = path, path.open("ab", buffering=0)
        self._size, self.last = 0, b""
        for line in whole_lines(path):
            self._size, self.last = self._size + len(line), line
        self._file.truncate(self._size)
        self._synced = time.monotonic()

    def append(self, line: bytes) -> None:
        try:
            written = 0
            while written < len(line):
                written += self._file.write(line[written:])
        except OSError as error:
            self._file.truncate(self._size)
            raise RunStopped(
                f"Cannot write {self._path}: {error.strerror}. Make room, then run this again."
            ) from error
        self._size, self.last = self._size + len(line), line
        if time.monotonic() - self._synced > _SYNC_SECONDS:
            self.sync()

    def sync(self) -> None:
        os.fsync(self._file.fileno())
        self._synced = time.monotonic()

    def close(self) -> None:
        self.sync()
        self._file.close()


class RunWriter:
    def __init__(self, ledger: Ledger, run_id: str) -> None:
        self.ledger, self.id = ledger, run_id
        self.path = ledger.run_path(run_id)
        self._public = _AppendOnly(self.path)
        self._private: _AppendOnly | None = None
        last = json.loads(self._public.last)
        # Running totals, calls in flight included at their worst case. Every line carries them.
        self.spend: float = last.get("spend", 0.0)
        self.plan_tokens: int = last.get("plan_tokens", 0)

    @classmethod
    def start(cls, ledger: Ledger, kind: str, now: datetime, header: Mapping[str, Any]) -> Self:
        # The number keeps runs in order whatever the clock does. The random part keeps two
        # branches of a repository from choosing one name.
        numbers = (int(run_id.partition("-")[0]) for run_id in ledger.run_ids())
        number = max(numbers, default=0) + 1
        run_id = f"{number:06d}-{now:%Y%m%d}-{kind}-{secrets.token_hex(3)}"
        first = {"type": "run", "format": FORMAT, "id": run_id, "kind": kind}
        first |= {"time": timestamp(now), "nerfwatch": __version__, **header}
        ledger.prepare()
        write_file(ledger.run_path(run_id), link(first, b""))
        return cls(ledger, run_id)

    def append(self, kind: str, record: Mapping[str, Any]) -> None:
        totals = {"spend": round(self.spend, 10), "plan_tokens": self.plan_tokens or None}
        if kind == "verdict":
            record = {**record, "saw": self._seen()}
        self._public.append(link({"type": kind, **record, **totals}, self._public.last))

    def _seen(self) -> dict[str, list[str]]:
        """What a verdict can rest on, since a merge may later add runs of the same days."""
        latest = heads(self.ledger.runs())
        return {
            "sealed": [run.id for run in latest if run.sealed],
            "open": [run.id for run in latest if not run.sealed],
        }

    def keep(self, kept: Kept) -> None:
        self._private = self._private or _AppendOnly(self.ledger.replies_path(self.id))
        record = asdict(kept, dict_factory=lambda pairs: {k: v for k, v in pairs if v is not None})
        self._private.append(json.dumps(record, separators=(",", ":")).encode() + b"\n")

    def seal(self) -> None:
        """End the run, and chain it to the sealed runs that nothing follows yet."""
        # Damage elsewhere must not keep a run from being set aside.
        after = {run.id: run.digest for run in heads(self.ledger.survey()[0]) if run.sealed}
        self.append("seal", {"after": after})
        self._public.sync()
        # The seal's own file shows a cut or a removal at the chain's end, where no run follows.
        for run_id, digest in (after | {self.id: file_hash(self.path)}).items():
            if not self.ledger.seal_of(run_id):
                write_file(self.ledger.seal_path(run_id), f"{digest}\n")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._public.close()
        if self._private:
            self._private.close()
        # A run that ended before its first call leaves no trace.
        if self._public.last.startswith(b'{"type":"run"'):
            self.path.unlink()
            self.ledger.replies_path(self.id).unlink(missing_ok=True)


def timestamp(moment: datetime) -> str:
    return moment.isoformat(timespec="seconds").replace("+00:00", "Z")


def write_note(ledger: Ledger, kind: str, now: datetime, note: Mapping[str, Any]) -> None:
    """Put a decision on record, as a sealed run with no samples."""
    with RunWriter.start(ledger, kind, now, note) as writer:
        writer.seal()


def seal_run(ledger: Ledger, run: Run) -> None:
    with RunWriter(ledger, run.id) as writer:
        writer.seal()
