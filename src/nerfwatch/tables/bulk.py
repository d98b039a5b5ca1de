"""Large JSON files of flat records, read several times faster than record by record."""

import re
from collections.abc import Iterator
from pathlib import Path

import polars as pl

from nerfwatch.tables.documents import read_json
from nerfwatch.tables.source import BATCH_BYTES
from nerfwatch.tables.table import Table

RECORD = r'\{(?:"(?:[^"\\\n]|\\.)*"|[^"{}\[\]])*\}'
RECORDS = rf"\A(?:{RECORD}[\s,]*)+\z"
BETWEEN_RECORDS = re.compile(rb"\}\s*,?\s*\{")


def read_flat_json(path: Path) -> Table | None:
    """The table, or None if the file is of any other kind and needs `read_table`.

    Polars respells numbers, which results can bear and answer keys cannot.
    """
    is_json = path.suffix.lower() in (".json", ".jsonl", ".ndjson")
    if not is_json or path.stat().st_size < BATCH_BYTES:
        return None
    data = path.read_bytes().strip()
    is_array = data.startswith(b"[") and data.endswith(b"]")
    data = data[1:-1].strip() if is_array else data
    frames = []
    try:
        for batch in _batches(data):
            # Also keeps deep nesting, and a batch that was cut inside a text, from polars.
            if not pl.Series([batch]).cast(pl.String).str.contains(RECORDS).item():
                return None
            if is_array:
                frames.append(pl.read_json(b"[%b]" % batch, infer_schema_length=None))
            else:
                frames.append(pl.read_ndjson(batch, infer_schema_length=None))
        rows = pl.concat(frames, how="diagonal_relaxed")
    except pl.exceptions.PolarsError:
        return None
    return Table(path, rows, lambda row: read_json(path, lambda _: False).place(row))


def _batches(data: bytes) -> Iterator[bytes]:
    start = 0
    while gap := BETWEEN_RECORDS.search(data, start + BATCH_BYTES):
        yield data[start : gap.start() + 1]
        start = gap.end() - 1
    yield data[start:]
