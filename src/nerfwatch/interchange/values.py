"""Columns of results as people spell them, in the types of the tidy form."""

import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import UTC, date, datetime

import polars as pl

from nerfwatch.tables import as_text, boolean_spellings

MISSING = ["", "na", "n/a", "#n/a", "<na>", "nan", "null", "none", "-", "#div/0!", "#value!"]
# With the words that spreadsheets write in other languages, and Inspect's C and I.
BOOLEANS = boolean_spellings(
    true="t y pass passed correct right c wahr vrai verdadero verdadeiro vero waar истина",
    false="f fail failed incorrect wrong i falsch faux falso onwaar ложь",
)
GROUPED = r"^[1-9]\d{0,2}(?:,\d{3})+(?:\.\d+)?$"
DAY_AND_MONTH = re.compile(r"(\d\d?)([/.-])(\d\d?)\2(?:\d\d|\d{4})\b")
LARGEST = 2**53
# The years 2020 to 2049 in each count, and 1970-01-01 as a spreadsheet counts it.
SPREADSHEET_DAYS = (43_831, 54_788)
UNIX_SECONDS = (1_577_836_800, 2_524_607_999)
SPREADSHEET_EPOCH = 25_569


class BadValue(Exception):
    """What is wrong with the cell in `row`. The caller knows the file and the column."""

    def __init__(self, row: int, problem: str) -> None:
        super().__init__(problem)
        self.row = row


def refuse(cells: pl.Series, bad: pl.Series, advice: str) -> None:
    if bad.any():
        row = bad.arg_true()[0]
        raise BadValue(row, f"is {as_text(cells[row])[:60]!r}. {advice}")


def respelled(cells: pl.Series, convert: Callable[[pl.Series], pl.Series]) -> pl.Series:
    """`convert` of a column of texts or categories, worked out once for each spelling."""
    first_rows = cells.arg_unique()
    spellings = cells.gather(first_rows).cast(pl.String)
    try:
        meant = convert(spellings)
    except BadValue as bad:
        raise BadValue(first_rows[bad.row], str(bad)) from None
    if meant.equals(spellings, check_dtypes=True):
        return cells
    if meant.dtype == pl.String:
        meant = meant.cast(cells.dtype)
    return cells.replace_strict(spellings, meant, return_dtype=meant.dtype)


def texts(cells: pl.Series) -> pl.Series:
    if cells.dtype.is_float():
        # Pandas makes a column of whole numbers into floats as soon as one is missing.
        cells = cells.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    elif cells.dtype.is_nested() or cells.dtype in (pl.Object, pl.Binary, pl.Duration):
        cells = pl.Series([as_text(cell) for cell in cells.to_list()], dtype=pl.String)
    text = cells.cast(pl.String)
    return text.replace("", None) if (text == "").any() else text


def _trimmed(cells: pl.Series) -> pl.Series:
    text = texts(cells).str.strip_chars()
    return text.set(text.str.to_lowercase().is_in(MISSING).fill_null(False), None)


def words(cells: pl.Series, meanings: Mapping[str, str | bool], advice: str) -> pl.Series:
    """The meaning of each cell, whatever its letter case."""

    def meaning_of(spellings: pl.Series) -> pl.Series:
        plain = _trimmed(spellings).str.to_lowercase().str.replace_all("[ _]", "-")
        plain = plain.str.replace(r"^([01])[.,]0+$", "${1}")
        refuse(spellings, ~plain.is_in(list(meanings)), advice)
        meant = pl.Series(list(meanings.values()))
        return plain.replace_strict(list(meanings), meant, default=None, return_dtype=meant.dtype)

    return respelled(texts(cells), meaning_of)


def booleans(cells: pl.Series) -> pl.Series:
    if cells.dtype == pl.Boolean:
        return cells
    return words(cells, BOOLEANS, "Write true or false, or 1 or 0.")


def scores(cells: pl.Series) -> pl.Series:
    """Numbers, or the words for a pass and a fail."""
    if cells.dtype == pl.String:
        spellings = _trimmed(cells.unique()).drop_nulls().str.to_lowercase()
        if spellings.is_in(list(BOOLEANS)).all():
            cells = booleans(cells)
    if cells.dtype == pl.Boolean:
        return cells.cast(pl.Float64)
    return numbers(cells, whole=False, signed=True)


def numbers(cells: pl.Series, *, whole: bool, signed: bool = False) -> pl.Series:
    """Counts or amounts, not negative unless `signed`. NaN and infinity are unknown."""
    is_typed = cells.dtype == (pl.Int64 if whole else pl.Float64)
    if is_typed and cells.is_between(-LARGEST if signed else 0, LARGEST).all():
        return cells
    if cells.dtype.is_numeric():
        number = cells.cast(pl.Float64)
    else:
        number = _spelled_numbers(texts(cells), whole)
    number = pl.select(pl.when(number.is_finite()).then(number)).to_series()
    refuse(cells, number.abs() > LARGEST, "Write a smaller number, or leave it empty.")
    if not signed:
        refuse(cells, number < 0, "Write a number from 0 up, or leave it empty.")
    if not whole:
        return number
    refuse(cells, number != number.floor(), "Write a whole number, with no separators.")
    return number.cast(pl.Int64)


def _spelled_numbers(cells: pl.Series, whole: bool) -> pl.Series:
    number = cells.cast(pl.Float64, strict=False)
    if number.null_count() > cells.null_count():
        text = _trimmed(cells).str.normalize("NFKC").str.replace_all(r"^\$|[\s'’]", "")
        grouped = text.str.contains(GROUPED)
        commas = text.str.contains(",", literal=True)
        if (commas & ~grouped).any():
            text = text.str.replace_all(r"\.(\d{3})\b", "${1}").zip_with(commas, text)
            text = text.str.replace(",", ".", literal=True)
        elif whole or text.str.contains(".", literal=True).any():
            text = text.str.replace_all(",", "", literal=True)
        else:
            refuse(cells, grouped, "Its comma could mark decimals or thousands: use a point.")
        number = text.cast(pl.Float64, strict=False)
        refuse(cells, number.is_null() & text.is_not_null(), "Write a plain number.")
    if whole and not cells.str.contains(".", literal=True).all():
        thousands = cells.str.contains(r"^\s*[1-9]\d{0,2}\.\d{3}\s*$")
        refuse(cells, thousands, "Write a whole number, with no separators.")
    return number


def runs(cells: pl.Series) -> pl.Series:
    """Runs as UTC dates, or as numbers."""
    if isinstance(cells.dtype, pl.Datetime):
        return cells.dt.convert_time_zone("UTC").dt.date()
    if cells.dtype == pl.Date:
        return cells
    if not cells.dtype.is_numeric():
        cells = texts(cells)
        first = cells.first(ignore_nulls=True)
        if first is not None and not re.fullmatch(r"\s*-?\d+(?:[.,]\d+)?\s*", str(first)):
            return respelled(cells, _dates)
    number = numbers(cells, whole=True, signed=True)
    # As a count of days, 20260301 would come 73 days after 20260228.
    if number.count() and number.is_between(19_000_101, 21_001_231).all():
        return respelled(number.cast(pl.String), _dates)
    # No count of runs starts this high: these are dates that lost their format.
    if number.count() and number.is_between(*SPREADSHEET_DAYS).all():
        return (number - SPREADSHEET_EPOCH).cast(pl.Date)
    if number.count() and number.is_between(*UNIX_SECONDS).all():
        return (number // 86_400).cast(pl.Date)
    return number


def _dates(spellings: pl.Series) -> pl.Series:
    text = spellings.str.strip_chars()
    orders = [match for each in text.drop_nulls() if (match := DAY_AND_MONTH.match(each))]
    day_first = any(int(match[1]) > 12 or match[2] == "." for match in orders)
    month_first = any(int(match[3]) > 12 for match in orders)
    unclear = [match.string for match in orders if int(match[1]) != int(match[3])]
    if day_first == month_first:
        advice = "It is not clear whether the day or the month comes first. Write YYYY-MM-DD."
        refuse(spellings, text.is_in(unclear), advice)
    dates = pl.Series([_date(each, day_first) if each else None for each in text], dtype=pl.Date)
    advice = "Write every run as a date (YYYY-MM-DD), or every run as a number."
    refuse(spellings, dates.is_null() & text.is_not_null(), advice)
    return dates


def _date(text: str, day_first: bool) -> date | None:
    with suppress(ValueError, OverflowError):
        try:
            moment = datetime.fromisoformat(text)
        except ValueError:
            moment = _spelled_moment(text[:100], day_first and bool(DAY_AND_MONTH.match(text)))
        return (moment.astimezone(UTC) if moment.tzinfo else moment).date()
    return None


def _spelled_moment(text: str, day_first: bool) -> datetime:
    from dateutil import parser

    # dateutil takes what is missing from its default, so only a whole date gives one result.
    first, second = (
        parser.parse(text, dayfirst=day_first, default=datetime(2000 + n, n, n, tzinfo=UTC))
        for n in (1, 3)
    )
    if first != second:
        raise ValueError(text)
    return first


def moments(cells: pl.Series) -> pl.Series:
    """ISO 8601 times, taken as UTC unless they name a zone. Anything else is unknown."""
    if isinstance(cells.dtype, pl.Datetime):
        return cells.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
    text = texts(cells)
    # The ledger's own spelling, which polars reads many times faster.
    own = text.str.to_datetime("%FT%TZ", time_unit="us", strict=False, cache=False)
    if own.count() == text.count():
        return own
    return respelled(text, lambda spellings: pl.Series(map(_moment, spellings), dtype=own.dtype))


def _moment(text: str | None) -> datetime | None:
    with suppress(ValueError, OverflowError):
        moment = datetime.fromisoformat(text or "")
        return moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment
    return None
