"""Questions and answers that a file wraps in objects, as ARC, LangSmith and Braintrust do."""

from collections.abc import Mapping
from dataclasses import replace

from nerfwatch.errors import NerfwatchError
from nerfwatch.questions.cells import structure
from nerfwatch.questions.columns import role_of
from nerfwatch.records import Record
from nerfwatch.tables import Table, plain_name

_WRAPPERS = {"inputs": "prompt", "outputs": "target", "reference_outputs": "target"}


def unwrapped(table: Table, columns: Mapping[str, str]) -> Table:
    """With the fields of those objects as columns. `columns` may name a field as `input.text`."""
    records, names = table.records(), table.columns
    named = {name.strip() for text in columns.values() for name in text.split("+")}
    given = set(map(role_of, columns))
    for path in named.difference(names):
        column, _, field = path.partition(".")
        if column in names and _fields(records, column):
            records = [row | {path: _object(row, column).get(field)} for row in records]
    roles = {name: _role(name) for name in names if name not in named and _role(name) not in given}
    was_wrapped = False
    for role in ("prompt", "target"):
        for name in (name for name in roles if roles[name] == role):
            is_wrapper = role == "prompt" or was_wrapped or plain_name(name) in _WRAPPERS
            if is_wrapper and (main := _main_field(table, records, name, role)):
                records = [_lifted(row, name, main, role) for row in records]
                was_wrapped = True
    return replace(table, rows=records)


def _role(name: str) -> str | None:
    name = plain_name(name)
    return "prompt" if name == "stem" else _WRAPPERS.get(name) or role_of(name)


def _object(record: Record, column: str) -> Record:
    value = structure(record.get(column))
    return value if isinstance(value, dict) else {}


def _fields(records: list[Record], column: str) -> list[str]:
    return list(dict.fromkeys(field for row in records for field in _object(row, column)))


def _main_field(table: Table, records: list[Record], column: str, role: str) -> str | None:
    """The field of `column`'s objects that holds the question or the answer, if they wrap one."""
    is_wrapper = plain_name(column) in _WRAPPERS
    # A text that spells JSON is a question in its own right, unless the format has only text.
    is_spelled = not any(isinstance(row.get(column), dict) for row in records)
    if is_spelled and not (table.only_text and _object(records[0], column)):
        return None
    fields = _fields(records, column)
    known = [field for field in fields if _role(field) == role]
    wraps = known or is_wrapper or (role == "prompt" and not is_spelled)
    if not (fields and wraps):
        return None
    if role == "prompt" and len(known) == 1:
        return known[0]
    if len(fields) == 1:
        return fields[0]
    raise NerfwatchError(
        f'{table.path}: "{column}" holds the fields {", ".join(fields[:20])}. Choose with '
        f"--columns {role}={column}.{(known or fields)[0]}, or take it as JSON with "
        f"{role}={column}."
    )


def _lifted(record: Record, column: str, main: str, role: str) -> Record:
    rest = {name: value for name, value in record.items() if name != column}
    fields = _object(record, column) or {main: record.get(column)}
    for name, value in fields.items():
        if name != main:
            rest[f"{column}.{name}" if name in record else name] = value
    return rest | {role if plain_name(column) in _WRAPPERS else column: fields.get(main)}
