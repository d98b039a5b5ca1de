"""YAML, under JSON's types and within limits."""

import re
from pathlib import Path
from typing import Any

import yaml

from nerfwatch.errors import NerfwatchError
from nerfwatch.tables import source
from nerfwatch.tables.table import SpelledFloat

MAX_YAML_BYTES = 64 * source.MEGABYTE
MAX_ALIAS_GROWTH = 20_000_000  # Characters that YAML aliases may add.
JSON_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]{0,999})(\.[0-9]+)?([eE][-+]?[0-9]+)?")
YAML_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


def yaml_documents(path: Path) -> tuple[list[Any], dict[int, int]]:
    """The documents, and the line of each object in them, by its identity."""
    if path.stat().st_size > MAX_YAML_BYTES:
        raise NerfwatchError(
            f"{path}: the file is over the limit of {MAX_YAML_BYTES // source.MEGABYTE} MB for "
            "YAML. Use JSON Lines."
        )
    text = source.read_data(path)
    lines: dict[int, int] = {}
    try:
        _check_yaml_size(path, text)
        documents = [_from_yaml(path, node, lines) for node in yaml.compose_all(text, YAML_LOADER)]
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        where = f"{path}, line {mark.line + 1}" if mark else path
        problem = getattr(error, "problem", "a character is not allowed")
        raise NerfwatchError(f"{where}: this is not valid YAML ({problem}). Correct it.") from None
    except RecursionError:
        raise source.too_deep(path) from None
    documents = [document for document in documents if document is not None]
    source.check_nesting(documents, path)
    return documents, lines


def _check_yaml_size(path: Path, text: str) -> None:
    """Measure the file with its aliases expanded, without expanding them."""
    size = 0
    sizes: dict[str | None, int] = {}
    opened: list[tuple[str | None, int]] = []
    for event in yaml.parse(text, YAML_LOADER):
        if isinstance(event, yaml.AliasEvent):
            size += sizes.get(event.anchor, 0)
        elif isinstance(event, yaml.ScalarEvent):
            sizes[event.anchor] = len(event.value) + 1
            size += sizes[event.anchor]
        elif isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, size))
            size += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, start = opened.pop()
            sizes[anchor] = size - start
        if len(opened) > source.MAX_NESTING:
            raise source.too_deep(path)
        if size > 2 * len(text) + MAX_ALIAS_GROWTH:
            raise NerfwatchError(
                f"{path}: its aliases add over {MAX_ALIAS_GROWTH:,} characters. Use fewer."
            )


def _from_yaml(path: Path, node: yaml.Node, lines: dict[int, int]) -> Any:
    """A node under JSON's types. YAML's own would make `no` false and `007` seven."""
    if isinstance(node, yaml.SequenceNode):
        return [_from_yaml(path, child, lines) for child in node.value]
    if isinstance(node, yaml.MappingNode):
        record: dict[str, Any] = {}
        merged: dict[str, Any] = {}
        for key, child in node.value:
            if not isinstance(key, yaml.ScalarNode) or key.value in record:
                raise NerfwatchError(
                    f"{path}, line {key.start_mark.line + 1}: this key is repeated or is not "
                    'text. Start each record with "- ", and put quotes around text with braces.'
                )
            value = _from_yaml(path, child, lines)
            if key.tag == "tag:yaml.org,2002:merge":
                for defaults in value if isinstance(value, list) else [value]:
                    merged = (defaults if isinstance(defaults, dict) else {}) | merged
            else:
                record[key.value] = value
        record = merged | record
        lines[id(record)] = node.start_mark.line + 1
        return record
    text = node.value
    if getattr(node, "style", None):
        return text
    if node.tag == "tag:yaml.org,2002:null":
        return None
    if text in ("true", "false"):  # Only these spellings come back the same as text.
        return text == "true"
    if number := JSON_NUMBER.fullmatch(text):
        return SpelledFloat(text) if number.lastindex else int(text)
    return text
