"""Opening a user's file, within limits that no honest file comes near."""

import json
import logging
import re
import zipfile
from itertools import chain
from pathlib import Path
from typing import Any

from nerfwatch.errors import NerfwatchError

MEGABYTE = 2**20
BATCH_BYTES = 4 * MEGABYTE
MAX_FILE_BYTES = 1024 * MEGABYTE
MAX_UNPACKED_BYTES = 2048 * MEGABYTE
MAX_CELLS = 200_000_000
MAX_COLUMNS = 2_000
MAX_NESTING = 100


def check_file(path: Path) -> None:
    """Refuse what is missing, unreadable or too large, before any of it is read."""
    try:
        if not path.is_file():
            problem = "this is not a file" if path.exists() else "there is no such file"
            raise NerfwatchError(f"{path}: {problem}. Check the path.")
        size = path.stat().st_size
        path.open("rb").close()
    except OSError as error:
        raise NerfwatchError(
            f"{path}: {error.strerror}. Check the path and its permissions."
        ) from None
    if size > MAX_FILE_BYTES:
        raise NerfwatchError(
            f"{path}: the file is over the limit of {MAX_FILE_BYTES // MEGABYTE} MB. Split it."
        )


def check_archive(path: Path) -> None:
    """Refuse a zip file that is damaged or that unpacks to more than the limit."""
    try:
        with zipfile.ZipFile(path) as archive:
            size = sum(member.file_size for member in archive.infolist())
    except (zipfile.BadZipFile, NotImplementedError, ValueError):
        raise damaged(path) from None
    if size > MAX_UNPACKED_BYTES:
        raise NerfwatchError(
            f"{path}: the file unpacks to over the limit of "
            f"{MAX_UNPACKED_BYTES // MEGABYTE} MB. Split it."
        )


def check_shape(path: Path, rows: int, columns: int) -> None:
    if columns > MAX_COLUMNS or rows * columns > MAX_CELLS:
        raise NerfwatchError(
            f"{path}: {rows:,} rows of {columns:,} columns are over the limit of {MAX_COLUMNS:,} "
            f"columns and {MAX_CELLS:,} cells. Remove stray cells, or split the file."
        )


def damaged(path: Path) -> NerfwatchError:
    return NerfwatchError(
        f"{path}: the file is damaged, locked by a password, or not really {path.suffix}. "
        "Save it again."
    )


def check_nesting(value: Any, where: object) -> None:
    level = [value]
    for _ in range(MAX_NESTING + 1):
        level = [each for each in level if isinstance(each, list | dict)]
        if not level:
            return
        children = (each.values() if isinstance(each, dict) else each for each in level)
        level = list(chain.from_iterable(children))
    raise too_deep(where)


def too_deep(where: object) -> NerfwatchError:
    return NerfwatchError(f"{where}: values are nested over {MAX_NESTING} deep. Flatten them.")


def read_data(path: Path) -> str:
    """A data file's text, less any code fence from being copied out of a chat or a README."""
    text = read_text(path)
    fence = re.match(r"```\w*", text)
    return text[fence.end() :].rstrip().removesuffix("```") if fence else text


def read_text(path: Path) -> str:
    data = path.read_bytes()
    advice = "this is not UTF-8 text. Save it as UTF-8 (in Excel, as CSV UTF-8)."
    try:
        text = data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        from nerfwatch.tables.western import is_western

        if b"\0" in data or not is_western(data):
            line = data.count(b"\n", 0, error.start) + 1
            raise NerfwatchError(f"{path}, line {line}: {advice}") from None
        text = data.decode("cp1252")
        logging.getLogger(__name__).warning(
            "%s is not UTF-8, and was read as Western European text (Windows-1252).", path
        )
    if "\0" in text:
        raise NerfwatchError(f"{path}: {advice}")
    if not text or text.isspace():
        raise NerfwatchError(f"{path}: the file is empty. Check the path, or save it again.")
    return text
