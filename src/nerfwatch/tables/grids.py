"""Files of rows and columns: CSV and its kin, workbooks and Parquet."""

import csv
import io
import re
import zipfile
import zlib
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

import polars as pl

from nerfwatch.errors import NerfwatchError
from nerfwatch.tables import source
from nerfwatch.tables.table import HeaderTest, Table

# Rarest in prose first, which settles a tie.
SEPARATORS = ("\t", ";", ",", "|")
HEAD_ROWS = 50
HEAD_CHARACTERS = 1_000_000
EXCEL_HINT = re.compile(r'\A"?sep=."?(?=[\r\n])')


def read_delimited(path: Path, is_header: HeaderTest) -> Table:
    text = EXCEL_HINT.sub("", source.read_data(path), count=1)
    csv.field_size_limit(source.MAX_FILE_BYTES)
    heads = {
        separator: list(islice(_rows(text[:HEAD_CHARACTERS], separator), HEAD_ROWS))
        for separator in SEPARATORS
    }
    separator = max(SEPARATORS, key=lambda each: _fit(heads[each], is_header))
    # One column to spare, so that a row with too many cells is seen and not cut short.
    width = max(map(len, heads[separator]), default=0) + 1
    source.check_shape(path, text.count("\n"), width)
    cell = cell_pattern(separator)
    if not matches(text, rf"\A(?:{cell}(?:[{separator}]|\r?\n))*{cell}\z"):
        text = _standardised(path, text, separator)
    numbers = separator.join(str(number + 1) for number in range(width))
    data = f"{numbers}\n{text}".encode()
    del text  # The file may be a gigabyte.
    grid = pl.read_csv(data, separator=separator, infer_schema=False, truncate_ragged_lines=True)

    def line(row: int) -> str:
        breaks = grid.head(row).select(pl.all().str.count_matches("\n").sum()).sum_horizontal()
        return f"line {row + 1 + breaks.item()}"

    return _table(path, grid, line, is_header, may_overflow=True)


def _rows(
    text: str, separator: str, *, strict: bool = False, quoted: bool = True
) -> Iterator[list[str]]:
    return csv.reader(
        io.StringIO(text, newline=""),
        delimiter=separator,
        skipinitialspace=True,
        strict=strict,
        quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
    )


def _fit(rows: list[list[str]], is_header: HeaderTest) -> tuple[bool, int]:
    """How well a separator split `rows`: into a header, or else into rows of one width."""
    split = [row for row in rows if len(row) > 1]
    return any(map(is_header, split)), max(Counter(map(len, split)).values(), default=0)


def cell_pattern(separator: str) -> str:
    """A cell with RFC 4180's quoting. Polars is fast, but misreads any other."""
    return rf'(?:"(?:[^"]|"")*"|[^"\r\n {separator}][^"\r\n{separator}]*)?'


def matches(text: str | bytes, pattern: str) -> bool:
    """Through polars, whose regular expressions take linear time."""
    return bool(pl.Series([text]).cast(pl.String).str.contains(pattern).item())


def _standardised(path: Path, text: str, separator: str, *, quoted: bool = True) -> str:
    standard = io.StringIO()
    writer = csv.writer(standard, delimiter=separator)
    try:
        for row in _rows(text, separator, strict=True, quoted=quoted):
            writer.writerow(row)
    except csv.Error:
        if separator == "\t" and quoted:
            # Many tab-separated files have no quoting: a quotation mark there is just text.
            return _standardised(path, text, separator, quoted=False)
        line = standard.getvalue().count("\n") + 1
        raise NerfwatchError(
            f"{path}, line {line}: a quoted cell does not end where it should. "
            'Close the quotes, and write "" for a quotation mark inside them.'
        ) from None
    return standard.getvalue()


def read_workbook(path: Path, is_header: HeaderTest) -> Table:
    """The first visible sheet with a header, or else the first with any rows."""
    import fastexcel

    source.check_archive(path)
    grids = {}
    try:
        _check_sheet_sizes(path)
        book = fastexcel.read_excel(path.read_bytes())
        for name in book.sheet_names:
            sheet = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")
            if sheet.visible != "visible" or not sheet.width:
                continue
            numbers = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="float")
            cells = zip(sheet.to_polars(), numbers.to_polars(), strict=True)
            grid = pl.DataFrame({str(n): _cell_text(*pair) for n, pair in enumerate(cells, 1)})
            grids[name] = grid
    except (fastexcel.FastExcelError, zipfile.BadZipFile, zlib.error, RuntimeError):
        raise source.damaged(path) from None
    if not grids:
        raise NerfwatchError(f"{path}: the workbook is empty. Check the path, or save it again.")
    headers = {name: _header(grid, is_header)[1] for name, grid in grids.items()}
    chosen = next((name for name in grids if headers[name]), next(iter(grids)))
    columns = set(filter(None, headers[chosen]))
    for name in grids:
        if columns and name != chosen and set(filter(None, headers[name])) == columns:
            raise NerfwatchError(
                f'{path}: the sheets "{chosen}" and "{name}" have the same columns, and only one '
                "can be read. Join them, or hide the one that you do not mean."
            )
    return _table(path, grids[chosen], _row_namer(f'sheet "{chosen}", '), is_header)


def _check_sheet_sizes(path: Path) -> None:
    # A sheet is loaded as a full rectangle, so one stray cell far away can exhaust memory.
    # The size that a sheet declares may be wrong, so its cells' own addresses count.
    with zipfile.ZipFile(path) as archive:
        for name in (name for name in archive.namelist() if "sheet" in name.lower()):
            rows, columns, text = 0, 0, b""
            with archive.open(name) as member:
                while batch := member.read(source.BATCH_BYTES):
                    text = text[-100:] + batch
                    numbers = set(re.findall(rb' r="[A-Za-z]*(\d{1,20})', text))
                    letters = set(re.findall(rb' r="([A-Za-z]{1,20})', text))
                    rows = max([rows, *map(int, numbers)])
                    columns = max([columns, *map(_column_number, letters)])
            source.check_shape(path, rows, columns)


def _column_number(letters: bytes) -> int:
    number = 0
    for letter in letters.upper():
        number = 26 * number + letter - ord("A") + 1
    return number


def _cell_text(text: pl.Series, number: pl.Series) -> pl.Series:
    # fastexcel spells numbers with nine decimals at most, which makes 1e-12 into 0.
    rounded = text.cast(pl.Float64, strict=False) != number
    exact = number.round_sig_figs(15).cast(pl.String)
    cell = pl.when(rounded).then(exact).otherwise(text)
    # It also gives a time of day a date, and a date a time of day.
    cell = cell.str.replace(r"^1899-12-31 (\d\d:\d\d:\d\d)$", "${1}")
    return pl.select(cell.str.replace(r"^(\d{4}-\d\d-\d\d) 00:00:00$", "${1}")).to_series()


def read_parquet(path: Path, is_header: HeaderTest) -> Table:
    try:
        rows = pl.scan_parquet(path.resolve(), glob=False)
        source.check_shape(path, rows.select(pl.len()).collect().item(), len(rows.collect_schema()))
        grid = pl.DataFrame(map(as_meant, rows.collect()))
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError):
        raise source.damaged(path) from None
    kept, place = (~blank_rows(grid)).arg_true(), _row_namer("")
    return Table(path, grid[kept], lambda row: place(kept[row]))


def blank_rows(rows: pl.DataFrame) -> pl.Series:
    """Which rows of a typed table hold nothing but spaces."""
    texts = pl.selectors.string(include_categorical=True)
    has_text = texts.cast(pl.String).str.contains(r"\S").fill_null(False)
    return rows.select(~pl.any_horizontal(False, has_text, (~texts).is_not_null())).to_series()


def as_meant(cells: pl.Series) -> pl.Series:
    """A Parquet column without its storage showing: no b'...', "nan" or 0.10000000149."""
    if cells.dtype == pl.Binary:
        with suppress(pl.exceptions.PolarsError):  # It may be a picture.
            return cells.cast(pl.String)
    if cells.dtype == pl.Float32:
        cells = cells.cast(pl.String).cast(pl.Float64)
    return cells.fill_nan(None) if cells.dtype.is_float() else cells


def _row_namer(prefix: str) -> Callable[[int], str]:
    return lambda row: f"{prefix}row {row + 1}"


def _header(grid: pl.DataFrame, is_header: HeaderTest) -> tuple[int | None, list[str]]:
    """The first row that holds column names, and those names."""
    rows = ([(cell or "").strip() for cell in row] for row in grid.iter_rows())
    filled = ((number, cells) for number, cells in enumerate(rows) if any(cells))
    for number, cells in islice(filled, HEAD_ROWS):
        if is_header(cells):
            return number, cells
    return None, []


def _table(
    path: Path,
    grid: pl.DataFrame,
    place: Callable[[int], str],
    is_header: HeaderTest,
    *,
    may_overflow: bool = False,
) -> Table:
    """`grid` without its blank rows, its unused columns and the title above its header."""
    filled = grid.select(pl.all().str.contains(r"\S").fill_null(False))
    counts = filled.sum_horizontal()
    kept = (counts > 0).arg_true()
    header, names = _header(grid, is_header)
    if header is not None:
        if header > 0 and counts[header - 1] >= counts[header]:
            raise NerfwatchError(
                f"{path}, {place(header - 1)}: this row is above the column names. "
                "Move it below them, or remove it."
            )
        kept = kept.filter(kept > header)
        if twice := [name for name, count in Counter(names).items() if name and count > 1]:
            raise NerfwatchError(
                f'{path}, {place(header)}: two columns are named "{twice[0]}". Rename one.'
            )
    filled = filled[kept]
    if header is None:
        names = [name if filled[name].any() else "" for name in grid.columns]
    elif may_overflow:
        last = max(number for number, name in enumerate(names) if name)
        spilled = filled.select(pl.any_horizontal(False, *grid.columns[last + 1 :])).to_series()
        if spilled.any():
            raise NerfwatchError(
                f"{path}, {place(kept[spilled.arg_true()[0]])}: the row has more cells than there "
                "are column names. Put quotes around a cell that holds the separator."
            )
    rows = pl.DataFrame({name: cells for name, cells in zip(names, grid, strict=True) if name})
    unbroken = len(kept) and kept[-1] - kept[0] + 1 == len(kept)
    rows = rows.slice(kept[0], len(kept)) if unbroken else rows[kept]  # A slice copies nothing.
    return Table(path, rows, lambda row: place(kept[row]), header is not None, only_text=True)
