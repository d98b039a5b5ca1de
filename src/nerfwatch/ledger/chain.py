"""Hash-chained JSON Lines: each line ends in a hash of itself and of every line before it."""

import hashlib
import json
from collections.abc import Iterator, Mapping
from itertools import chain
from pathlib import Path
from typing import Any

from nerfwatch.errors import Cause, NerfwatchError

_TAIL = len(b',"chain":"0123456789abcdef"}\n')
_BLOCK_BYTES = 2**20


class Tampered(NerfwatchError):
    def __init__(self, where: object, what: str) -> None:
        super().__init__(
            f"{where}: {what}. The ledger is not as it was written. Restore it from git.",
            Cause.LEDGER,
        )


def portable(result: Any) -> Any:
    """A result as it is stored: to 8 digits, since processors differ in the last few."""
    return json.loads(json.dumps(result), parse_float=lambda text: float(f"{float(text):.8g}"))


def link(record: Mapping[str, Any], previous: bytes) -> bytes:
    """The line for `record`, given the line before it (empty for the first)."""
    present = {key: value for key, value in record.items() if value is not None}
    body = json.dumps(present, separators=(",", ":"), allow_nan=False).encode()[:-1]
    return body + _tail(body, previous)


def _tail(body: bytes, previous: bytes) -> bytes:
    digest = hashlib.sha256(previous[-_TAIL:] + body).hexdigest()[:16]
    return b',"chain":"%s"}\n' % digest.encode()


def whole_blocks(path: Path) -> Iterator[list[bytes]]:
    """A file's lines, a megabyte at a time, less a last one that a crash tore."""
    with path.open("rb", buffering=_BLOCK_BYTES) as file:
        while block := file.readlines(_BLOCK_BYTES):
            if not block[-1].endswith(b"\n"):
                yield block[:-1]
                return
            yield block


def whole_lines(path: Path) -> Iterator[bytes]:
    return chain.from_iterable(whole_blocks(path))


def checked_lines(path: Path) -> Iterator[bytes]:
    previous = b""
    for number, line in enumerate(whole_lines(path), 1):
        line = line.replace(b"\r\n", b"\n")  # As git may check out a stored baseline.
        if line[-_TAIL:] != _tail(line[:-_TAIL], previous):
            raise Tampered(f"{path}, line {number}", "a line was edited, moved or removed")
        previous = line
        yield line
