"""Result files that users bring, in the tidy form."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import polars as pl

from nerfwatch.errors import NerfwatchError
from nerfwatch.ledger.tidy import REQUIRED, find_columns, tidy
from nerfwatch.tables import Table, read_table


def read_results(path: str | Path) -> pl.DataFrame:
    """The samples in a table of results."""
    table = read_table(Path(path), _is_header)
    return _tidy_table(table)


def _is_header(cells: Sequence[str]) -> bool:
    return len(find_columns(cells).keys() & REQUIRED) > 1


def _tidy_table(table: Table) -> pl.DataFrame:
    if not len(table.rows):
        raise NerfwatchError(f"{table.path}: there are no samples. Check the path.")
    found = find_columns(table.columns)
    if missing := [name for name in REQUIRED if name not in found]:
        raise NerfwatchError(
            f"{table.path}: there is no column {', '.join(missing)}. "
            f"Results need a header with {', '.join(REQUIRED)}."
        )
    samples = tidy(table.frame(), table.where)
    return samples.with_columns(pl.col("item", "arm").str.strip_chars().str.normalize("NFC"))


def read_many(paths: Iterable[str | Path]) -> pl.DataFrame:
    """The samples in several files."""
    return join_results({path: read_results(path) for path in _distinct(paths)})


def _distinct(paths: Iterable[str | Path]) -> list[Path]:
    # A file that was named twice must not count as twice the evidence.
    return list({Path(path).resolve(): Path(path) for path in paths}.values())


def join_results(results: dict[Path, pl.DataFrame]) -> pl.DataFrame:
    if not results:
        raise NerfwatchError("No result file was given. Name one with --from.")
    kinds = {samples.schema["run"]: path for path, samples in results.items()}
    if len(kinds) > 1:
        raise NerfwatchError(
            f"{kinds[pl.Date()]} has dates as runs, and {kinds[pl.Int64()]} has numbers. "
            "Use one kind in all files."
        )
    return pl.concat(results.values())
