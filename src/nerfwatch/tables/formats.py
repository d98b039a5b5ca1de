"""The reader for each kind of file."""

from pathlib import Path

from nerfwatch.errors import NerfwatchError
from nerfwatch.tables.documents import read_json, read_yaml
from nerfwatch.tables.grids import read_delimited, read_parquet, read_workbook
from nerfwatch.tables.source import check_file
from nerfwatch.tables.table import HeaderTest, Table

READERS = {
    ".csv": read_delimited,
    ".tsv": read_delimited,
    ".txt": read_delimited,
    ".json": read_json,
    ".jsonl": read_json,
    ".ndjson": read_json,
    ".yaml": read_yaml,
    ".yml": read_yaml,
    ".xlsx": read_workbook,
    ".xlsm": read_workbook,
    ".parquet": read_parquet,
}


def read_table(path: Path, is_header: HeaderTest) -> Table:
    """The table in `path`. `is_header` tells column names from a title or a row of data."""
    check_file(path)
    reader = READERS.get(path.suffix.lower())
    if reader is None:
        raise NerfwatchError(
            f"{path}: the name does not end in a known format. "
            "Save it as .csv, .tsv, .json, .jsonl, .yaml, .xlsx or .parquet."
        )
    return reader(path, is_header)
