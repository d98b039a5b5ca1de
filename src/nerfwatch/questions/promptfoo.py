"""promptfoo's configs and tests. Whatever one holds is used, or is refused by name."""

import logging
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import product
from math import prod
from pathlib import Path
from typing import Any

from nerfwatch.errors import NerfwatchError
from nerfwatch.grading import CHECKS
from nerfwatch.questions import assertions
from nerfwatch.questions.assertions import from_cell, only, unsupported
from nerfwatch.questions.cells import structure
from nerfwatch.tables import Table, as_text, check_file, read_document, read_table, read_text

Test = dict[str, Any]
_EXPECTED = re.compile(r"__expected\d*", re.I)
_USED = {"tests", "prompts", "defaultTest", "providers"}
_NOT_IN_A_TEST = re.compile(
    r"providers?|providerOutput|prompts|assertScoringFunction|\$ref|__config:.*"
)
_TEXT_FILES = ("", ".txt", ".md", ".j2", ".html", ".xml", ".sql", ".csv")
_DATA_FILES = (".json", ".yaml", ".yml")
_PLACEHOLDER = re.compile(r"\{\{\s*(.*?)\s*\}\}|\{[%#].*?[%#]\}", re.S)
_LABELS = ("id", "family", "category", "cluster", "protected")
_FILE = "file://"
_MOST_VARIANTS = 10_000


def is_promptfoo(table: Table) -> bool:
    config = table.document or {}
    is_config = "tests" in config and len(config.keys() & _USED) > 1
    columns = table.columns
    has_options = "vars" in columns and any(
        isinstance(test.get("options"), dict) and "transform" in test["options"]
        for test in table.records()
    )
    return is_config or has_options or "assert" in columns or any(map(_EXPECTED.fullmatch, columns))


def expanded(table: Table) -> Table:
    """A row for each question that promptfoo would ask, with its prompt and its checks."""
    folder, config = table.path.parent, table.document or {}
    try:
        _check_config(table.path, config)
        prompts = list(_prompts(folder, config.get("prompts") or []))
        default = _mapping(_resolved(folder, config.get("defaultTest")), "defaultTest")
        sources = _sources(table, config.get("tests"))
    except NerfwatchError as error:
        raise NerfwatchError(f"{table.path}: {error}") from None
    rows, places = [], []
    tests = [(source, *each) for source in sources for each in enumerate(source.records())]
    for number, (source, index, test) in enumerate(tests, 1):
        try:
            test = _from_sheet(test) if prompts and source.only_text else test
            variants = [
                assertions.as_columns(variant, exactly=bool(prompts))
                for variant in _variants(folder, _merged(default, test), prompts)
            ]
        except NerfwatchError as error:
            raise NerfwatchError(f"{source.where(index)}: {error}") from None
        for nth, variant in enumerate(variants, 1):
            if len(variants) > 1 and "id" in variant:
                variant["id"] = f"{as_text(variant['id'])}-{nth}"
            if len(prompts) > 1:
                variant.setdefault("cluster", f"test-{number}")
            rows.append(variant)
            places.append((source, index))

    if any(row.get("grader") == CHECKS for row in rows):
        rows = list(map(assertions.under_pass, rows))

    def place(row: int) -> str:
        source, index = places[row]
        return source.place(index) if source.path == table.path else source.where(index)

    only_text = all(source.only_text for source in sources)
    return replace(table, rows=rows, place=place, only_text=only_text, document=None)


def _mapping(value: Any, name: str) -> dict[str, Any]:
    if value and not isinstance(value, dict):
        raise NerfwatchError(f'"{name}" should be a mapping of names to values. Correct it.')
    return value or {}


def _listed(value: Any) -> list[Any]:
    if isinstance(value, list):
        return value
    return [value] if value else []


def _check_config(path: Path, config: Mapping[str, Any]) -> None:
    if "tests" not in config:
        return
    only(config, {*_USED, "evaluateOptions"})
    only(_mapping(config.get("evaluateOptions"), "evaluateOptions"), set(), " of evaluateOptions")
    for provider in _listed(config.get("providers")):
        if isinstance(provider, dict):
            only(provider, {"id"}, " of a provider")
    if config.get("providers"):
        logging.getLogger(__name__).warning(
            '%s: "providers" is not used. The models asked are those that you name.', path
        )


def _inside(folder: Path, reference: str) -> Path:
    path = folder / reference.removeprefix(_FILE)
    if "\0" in reference or not path.resolve().is_relative_to(folder.resolve()):
        raise NerfwatchError(f"{reference} is outside the config's folder. Move it inside.")
    if re.search(r"\.(?:[cm]?[jt]s|py|rb)(?::[\w.]+)?$", reference):
        raise unsupported(f"the code in {reference}")
    check_file(path)
    return path


def _resolved(folder: Path, value: Any) -> Any:
    """`value`, or what the file that it refers to holds."""
    if not (isinstance(value, str) and value.startswith(_FILE)):
        return value
    path = _inside(folder, value)
    if path.suffix.lower() in _DATA_FILES:
        return read_document(path)
    if path.suffix.lower() not in _TEXT_FILES:
        raise unsupported(f"{value}, which is not text")
    return read_text(path).replace("\r\n", "\n").strip()


def _sources(table: Table, tests: Any) -> list[Table]:
    """The tables that hold the tests: the file itself, or those that it refers to."""
    if not any(isinstance(test, str) for test in _listed(tests)):
        return [table]
    return [
        read_table(_inside(table.path.parent, test), lambda _: True)
        if isinstance(test, str)
        else Table(table.path, [_mapping(test, "tests")], lambda _: "tests")
        for test in _listed(tests)
    ]


def _prompts(folder: Path, prompts: Any) -> Iterator[Any]:
    """Each template: a text, or a list of messages."""
    for prompt in list(prompts) if isinstance(prompts, dict) else _listed(prompts):
        if isinstance(prompt, dict):
            only(prompt, {"id", "raw"}, " of a prompt")
            prompt = prompt.get("raw") or prompt.get("id")
        if isinstance(prompt, str) and re.fullmatch(r"(?:file://)?[^\s{}]+\.[\w:]+", prompt):
            held = _resolved(folder, _FILE + prompt.removeprefix(_FILE))
            is_several = prompt.endswith(".txt")
            yield from re.split(r"\s*\n---\n\s*", held) if is_several else [held]
        else:
            yield structure(_resolved(folder, prompt))


def _from_sheet(row: Test) -> Test:
    """Every column is only a variable, even one named `system` or `options`, but for our labels."""
    variables = {name: cell for name, cell in row.items() if not name.startswith("__")}
    kept = {name: cell for name, cell in row.items() if name not in variables or name in _LABELS}
    return kept | {"vars": variables}


def _merged(default: Test, test: Test) -> Test:
    merged = default | test
    for name in ("vars", "options"):
        if default.get(name) and isinstance(test.get(name) or {}, dict):
            merged[name] = _mapping(default[name], name) | (test.get(name) or {})
    cells = [merged.pop(name) for name in list(merged) if _EXPECTED.fullmatch(name)]
    name = as_text(test.get("__metric"))
    metric = {"metric": name} if name else {}
    own = [from_cell(cell) | metric for cell in cells if as_text(cell).strip()]
    listed = _listed(default.get("assert")) + _listed(structure(test.get("assert")))
    return merged | {
        "assert": [each if isinstance(each, dict) else from_cell(each) for each in listed] + own
    }


def _variants(folder: Path, test: Test, prompts: list[Any]) -> Iterator[Test]:
    for name, value in test.items():
        if _NOT_IN_A_TEST.fullmatch(name) and as_text(value):
            raise unsupported(f'"{name}" in a test')
    options = {} if isinstance(test.get("options"), list | str) else test.pop("options", {})
    options = _mapping(options, "options")
    only(options, {"prefix", "suffix", "disableVarExpansion"}, " in a test's options")
    prefix, suffix = (
        as_text(options.get(name) or test.get(f"__{name}")) for name in ("prefix", "suffix")
    )
    if (prefix or suffix) and not (prompts and all(isinstance(each, str) for each in prompts)):
        raise unsupported('"prefix" or "suffix" without a prompt of plain text')
    asserted = test.pop("assert")
    for assertion in asserted:
        assertions.check_kind(assertion)
    test = {name: _resolved(folder, value) for name, value in test.items()}
    given = _mapping(structure(test.get("vars")), "vars")
    values = [
        value if _expands(value) and not options.get("disableVarExpansion") else [value]
        for value in given.values()
    ]
    if prod(map(len, values)) > _MOST_VARIANTS:
        raise NerfwatchError(f"its lists make over {_MOST_VARIANTS:,} questions. Shorten them.")
    for chosen in product(*values):
        own = {name: _resolved(folder, each) for name, each in zip(given, chosen, strict=True)}
        own = {name: _filled(each, own, strict=False) for name, each in own.items()}
        if prompts:  # As promptfoo does, so that a YAML block adds no line to the prompt.
            own |= {
                name: own[name].removesuffix("\n") for name in own if isinstance(own[name], str)
            }
        filled = [
            each | {"value": _value(folder, each.get("value"), test | own)} for each in asserted
        ]
        row = test | ({"vars": own} if own else {}) | {"assert": filled}
        if not prompts:
            yield row
        for prompt in prompts:
            asked = _filled(prompt, test | own)
            yield row | {"__prompt": prefix + asked + suffix if isinstance(asked, str) else asked}


def _value(folder: Path, value: Any, variables: Test) -> Any:
    if isinstance(value, list):
        return [_value(folder, each, variables) for each in value]
    held = _resolved(folder, value)
    return _filled(held, variables) if isinstance(held, str) else held


def _expands(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and isinstance(value[0], str)


def _filled(template: Any, variables: Test, *, strict: bool = True) -> Any:
    """With each `{{name}}` filled in. Unless `strict`, any other braces are just text."""
    if isinstance(template, list):
        return [_filled(each, variables, strict=strict) for each in template]
    if isinstance(template, dict):
        return {name: _filled(each, variables, strict=strict) for name, each in template.items()}

    def value(placeholder: re.Match[str]) -> str:
        found: Any = variables
        for name in (placeholder[1] or "").split("."):
            if not (isinstance(found, dict) and name in found):
                if strict:
                    raise unsupported(f"{placeholder[0][:60]!r}, which is not a plain variable")
                return placeholder[0]
            found = found[name]
        return as_text(found)

    return _PLACEHOLDER.sub(value, template) if isinstance(template, str) else template
