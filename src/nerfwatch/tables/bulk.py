"""Large, regular files, read a batch at a time into the columns and types that are wanted."""

import csv
import re
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import BinaryIO

import polars as pl

from nerfwatch.tables import source
from nerfwatch.tables.formats import read_table
from nerfwatch.tables.grids import SEPARATORS, as_meant, blank_rows, cell_pattern, matches
from nerfwatch.tables.table import Table

Schema = Mapping[str, type[pl.DataType]]
Kinds = Callable[[list[str]], Schema]  # From a file's column names, those wanted and their types.

_TEXT = r'"(?:[^"\\\n]|\\.)*"'
_BETWEEN_RECORDS = re.compile(rb"\}\s*,?\s*\{")


class _Irregular(Exception):
    """The file needs the care of `read_table`."""


def read_large(path: Path, kinds: Kinds) -> Table | None:
    """The wanted columns, or None if the file is small or irregular, and so is for `read_table`.

    If any cell is not plainly of its type, numbers and booleans come as text. Parquet keeps its own
    types. Polars respells JSON's numbers, which results can bear and answer keys cannot.
    """
    read = _READERS.get(path.suffix.lower())
    if read is None or (read is not _parquet and path.stat().st_size < source.BATCH_BYTES):
        return None

    try:
        try:
            rows = read(path, kinds)
        except pl.exceptions.ComputeError:
            rows = read(path, _as_texts(kinds))
    except (_Irregular, pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError):
        return None

    def place(row: int) -> str:
        return read_table(path, lambda _: True).place(row)

    return Table(path, rows, place, only_text=read is _delimited)


def _as_texts(kinds: Kinds) -> Kinds:
    def texts(names: list[str]) -> Schema:
        wanted = kinds(names).items()
        return {name: kind if kind == pl.Categorical else pl.String for name, kind in wanted}

    return texts


def _wanted(kinds: Kinds, names: list[str]) -> Schema:
    schema = kinds(names)
    if not schema or len(names) > source.MAX_COLUMNS:
        raise _Irregular
    return schema


def _parsed_as(schema: Schema) -> Schema:
    # Polars would refuse a number as a category.
    return {name: pl.String if kind == pl.Categorical else kind for name, kind in schema.items()}


def _compact(batch: pl.DataFrame, schema: Schema) -> pl.DataFrame:
    """Without the empty columns, which would take as much memory as full ones."""
    filled = [cells for cells in batch if cells.count()]
    return pl.DataFrame([cells.cast(schema[cells.name]) for cells in filled], height=batch.height)


def _joined(path: Path, batches: list[pl.DataFrame], schema: Schema) -> pl.DataFrame:
    if not batches or not all(batch.width for batch in batches):
        raise _Irregular
    source.check_shape(path, sum(map(len, batches)), len(schema))
    rows = pl.concat(batches, how="diagonal")
    empty = {name: pl.lit(None, kind) for name, kind in schema.items() if name not in rows}
    return rows.with_columns(**empty).select(pl.selectors.by_name(list(schema)))


def _delimited(path: Path, kinds: Kinds) -> pl.DataFrame:
    with path.open("rb") as file:
        separator, names = _header(file.readline())
        schema = _wanted(kinds, names)
        types = dict.fromkeys(names, pl.String) | dict(_parsed_as(schema))
        wanted = [number for number, name in enumerate(names) if name in schema]
        cell = cell_pattern(separator)
        whole_rows = rf"\A(?:{cell}(?:[{separator}]{cell}){{{len(names) - 1}}}(?:\r?\n|\z))+\z"
        batches = []
        for data in _whole_rows(file):
            if b"\0" in data or not matches(data, whole_rows):
                raise _Irregular
            batch = pl.read_csv(
                data, has_header=False, separator=separator, schema=types, columns=wanted
            )
            if blank_rows(batch).any():
                raise _Irregular  # It may be a blank row, which is no sample.
            batches.append(_compact(batch, schema))
    return _joined(path, batches, schema)


def _header(line: bytes) -> tuple[str, list[str]]:
    try:
        text = line.decode("utf-8-sig")
        rows = {each: next(csv.reader([text], delimiter=each)) for each in SEPARATORS}
    except (UnicodeDecodeError, csv.Error):
        raise _Irregular from None
    separator = max(rows, key=lambda each: len(rows[each]))
    names = [name.strip() for name in rows[separator]]
    if len(set(names)) < len(names) or any('"' in name for name in names):
        raise _Irregular
    return separator, names


def _whole_rows(file: BinaryIO) -> Iterator[bytes]:
    while data := file.read(source.BATCH_BYTES) + file.readline():
        parts, quotes = [data], data.count(b'"')
        while quotes % 2 and (line := file.readline()):
            parts.append(line)
            quotes += line.count(b'"')
        if data := b"".join(parts).rstrip(b"\r\n"):
            yield data


def _json(path: Path, kinds: Kinds) -> pl.DataFrame:
    names: list[str] = []
    schema: Schema = {}
    batches = []
    with path.open("rb") as file:
        is_array = file.read(100).lstrip().startswith(b"[")
        file.seek(0)
        read = pl.read_json if is_array else pl.read_ndjson
        if is_array:  # There, polars would take 1.5 for the whole number 1.
            kinds = _as_texts(kinds)
        for data in _whole_records(file, is_array):
            # This also keeps deep nesting, and a batch that was cut inside a text, from polars.
            known = "|".join(f'"{pl.escape_regex(name)}"' for name in names)
            has_new_names = not (names and matches(data, _flat_records(known)))
            if has_new_names and not matches(data, _flat_records(_TEXT)):
                raise _Irregular
            data = b"[%b]" % data if is_array else data
            if has_new_names:
                names = list(dict.fromkeys(names + read(data, infer_schema_length=None).columns))
                schema = _wanted(kinds, names)
            batches.append(_compact(read(data, schema=dict(_parsed_as(schema))), schema))
    return _joined(path, batches, schema)


def _flat_records(name: str) -> str:
    field = rf"\s*(?:{name})\s*:\s*(?:{_TEXT}|[-+.0-9A-Za-z]+)\s*"
    return rf"\A\s*(?:\{{{field}(?:,{field})*\}}[\s,]*)+\z"


def _whole_records(file: BinaryIO, is_array: bool) -> Iterator[bytes]:
    data = file.read(100).lstrip().removeprefix(b"[")
    while more := file.read(source.BATCH_BYTES):
        if gap := _BETWEEN_RECORDS.search(more):
            yield data + more[: gap.start() + 1]
            data = more[gap.end() - 1 :]
        else:
            data += more
    data = data.rstrip()
    if is_array != data.endswith(b"]"):
        raise _Irregular
    yield data.removesuffix(b"]")


def _parquet(path: Path, kinds: Kinds) -> pl.DataFrame:
    rows = pl.scan_parquet(path.resolve(), glob=False)
    own = rows.collect_schema()
    height = rows.select(pl.len()).collect().item()
    source.check_shape(path, height, len(own))
    if height * len(own) < source.BATCH_BYTES // 16:
        raise _Irregular
    schema = _wanted(kinds, own.names())
    table = pl.DataFrame(height=height)
    for name, kind in schema.items():  # One at a time, so that only one is ever held in full.
        cells = as_meant(rows.select(pl.selectors.by_name(name)).collect().to_series())
        if not cells.count():
            table = table.with_columns(pl.lit(None, kind).alias(name))
        elif kind == pl.Categorical and cells.dtype == pl.String:
            table = table.with_columns(cells.cast(kind))
        else:
            table = table.with_columns(cells)
    if blank_rows(table).any():
        raise _Irregular
    return table


_READERS = {
    ".csv": _delimited,
    ".tsv": _delimited,
    ".json": _json,
    ".jsonl": _json,
    ".ndjson": _json,
    ".parquet": _parquet,
}
