"""Files of records: JSON, JSON Lines and YAML."""

import json
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from nerfwatch.errors import NerfwatchError
from nerfwatch.tables import source
from nerfwatch.tables.table import HeaderTest, SpelledFloat, Table

LIST_NAMES = ("questions", "examples", "tests", "samples", "items", "data", "rows", "results")
DECODER = json.JSONDecoder(parse_float=SpelledFloat, parse_constant=SpelledFloat)
CONTENT = re.compile(r"\S")
JSON_TOKEN = re.compile(r'"(?:[^"\\]++|\\.)*+"|[\[\]{}]')


def load_json(text: str, where: object) -> Any:
    """The JSON value that a cell spells, or None if it spells none."""
    try:
        value = DECODER.decode(text)
    except ValueError:
        return None
    except RecursionError:
        raise source.too_deep(where) from None
    source.check_nesting(value, where)
    return value


def read_json(path: Path, is_header: HeaderTest) -> Table:
    """One JSON document or one a line, whatever the file's name says."""
    text = source.read_data(path)
    values, lines = [], []
    for value, line in _json_values(path, text):
        values.append(value)
        lines.append(line)
    if len(values) > 1 or (isinstance(values[0], dict) and path.suffix.lower() != ".json"):
        return _table(path, values, lambda index: f"line {lines[index]}")
    records = _records(path, values[0], is_header)
    return _table(path, records, lambda index: _place_in_json(text, index, len(records)), values[0])


def _json_values(path: Path, text: str) -> Iterator[tuple[Any, int]]:
    start, end, line = 0, 0, 1
    while content := CONTENT.search(text, end):
        line += text.count("\n", start, content.start())
        start = content.start()
        try:
            value, end = DECODER.raw_decode(text, start)
        except json.JSONDecodeError as error:
            # A record that was cut short is noticed only at the start of the next one.
            at = line if error.colno == 1 and error.lineno == line + 1 else error.lineno
            raise NerfwatchError(
                f"{path}, line {at}: this is not valid JSON ({error.msg.removesuffix(' at')}). "
                "Correct it or remove it."
            ) from None
        except ValueError:
            raise NerfwatchError(
                f"{path}, line {line}: a number has too many digits. Put quotes around it."
            ) from None
        except RecursionError:
            raise source.too_deep(f"{path}, line {line}") from None
        if text.count("[", start, end) + text.count("{", start, end) > source.MAX_NESTING:
            source.check_nesting(value, f"{path}, line {line}")
        yield value, line


def _place_in_json(text: str, index: int, count: int) -> str:
    """The line of a record, in the outermost list that holds `count` of them."""
    open_brackets: list[list[int]] = []
    lists = []
    for token in JSON_TOKEN.finditer(text):
        if token[0] in "[{":
            if open_brackets:
                open_brackets[-1].append(token.start())
            open_brackets.append([])
        elif token[0] in "]}":
            starts = open_brackets.pop()
            if token[0] == "]" and len(starts) == count and len(open_brackets) < 2:
                lists.append(starts)
    if len(lists) != 1:
        return f"record {index + 1}"
    line = text.count("\n", 0, lists[0][index]) + 1
    return f"line {line}" if "\n" in text.strip() else f"line {line}, record {index + 1}"


def read_document(path: Path) -> Any:
    """The value in a JSON or YAML file, or the list of them if there are several."""
    if path.suffix.lower() == ".json":
        values = [value for value, _ in _json_values(path, source.read_data(path))]
    else:
        from nerfwatch.tables.yaml_values import yaml_documents

        values, _ = yaml_documents(path)
    return values[0] if len(values) == 1 else values


def read_yaml(path: Path, is_header: HeaderTest) -> Table:
    from nerfwatch.tables.yaml_values import yaml_documents

    documents, lines = yaml_documents(path)
    records = _records(path, documents[0], is_header) if len(documents) == 1 else documents

    def place(index: int) -> str:
        line = lines.get(id(records[index]))
        return f"line {line}" if line else f"record {index + 1}"

    return _table(path, records, place, documents[0] if len(documents) == 1 else None)


def _records(path: Path, document: Any, is_header: HeaderTest) -> list[Any]:
    """The records of a document: itself, the list that it wraps, or its columns turned over."""
    if isinstance(document, list):
        return document
    if not isinstance(document, dict) or not document:
        return [document]
    tests = document.get("tests")
    tests = tests if isinstance(tests, list) else [tests]
    if "prompts" in document and any(isinstance(test, str) for test in tests):
        return [document]  # Its tests are in other files.
    values = list(document.values())
    if len(values) > 1 and is_header(list(document)):
        if all(isinstance(value, dict) and value.keys() == values[0].keys() for value in values):
            return [{name: document[name][row] for name in document} for row in values[0]]
        if all(isinstance(value, list) and len(value) == len(values[0]) for value in values):
            return [dict(zip(document, row, strict=True)) for row in zip(*values, strict=True)]
        return [document]
    if isinstance(document.get("results"), dict):
        return _records(path, document["results"], is_header)
    lists = [
        name
        for name, value in document.items()
        if isinstance(value, list) and value and isinstance(value[0], dict)
    ]
    lists = [name for name in lists if name.lower() in LIST_NAMES] or lists
    if len(lists) > 1:
        raise NerfwatchError(f"{path}: it holds several lists ({', '.join(lists)}). Keep only one.")
    return document[lists[0]] if lists else [document]


def _table(
    path: Path, records: list[Any], place: Callable[[int], str], document: Any = None
) -> Table:
    table = Table(path, records, place, document=document if isinstance(document, dict) else None)
    for index, record in enumerate(records):
        if not isinstance(record, dict):
            raise NerfwatchError(
                f"{table.where(index)}: this is not an object with named fields. Make it one."
            )
    source.check_shape(path, len(records), len(table.columns))
    return table
