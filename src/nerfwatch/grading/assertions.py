"""promptfoo's assertions, decided as it decides them: letter case and outer spaces count."""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any

from nerfwatch.grading import structured, worker
from nerfwatch.grading.result import UNPARSABLE, Grade
from nerfwatch.grading.text import REGEX_SECONDS, accepted_texts, compiled, refuse_key

PROMPTFOO = "promptfoo/"
# None if a reply passes neither the assertion nor its opposite.
Test = Callable[[str], bool | None]
_PATTERN_PART = re.compile(r"\\.|\[(?:\\.|[^\]\\])*\]|\$", re.S)
# Where JavaScript reads a pattern otherwise.
_IN_PYTHON = {"$": r"\Z", r"\s": r"(?u:\s)", r"\S": r"(?u:\S)", "[^]": "(?s:.)"}
_OBJECTS_READ, _LONGEST_OBJECT = 50, 100_000


def _text(value: object) -> str:
    if not isinstance(value, str) or not value:
        refuse_key(value or "", "is not a text. Correct the assertion's value.")
    return value


def _equals(value: object) -> Test:
    if isinstance(value, str):
        return lambda text: text == value
    key = structured.canonical(json.dumps(value, default=str))
    return lambda text: None if (found := structured.canonical(text)) is None else found == key


def _contains(value: object, among: Any = None, fold: Callable[[str], str] = str) -> Test:
    keys = [fold(key) for key in (accepted_texts(value) if among else [_text(value)])]

    def test(text: str) -> bool:
        text = fold(text)
        return bool((among or all)(key in text for key in keys))

    return test


def _starts_with(value: object) -> Test:
    start = _text(value)
    return lambda text: text.startswith(start)


def _regex(value: object) -> Test:
    source = _PATTERN_PART.sub(lambda part: _IN_PYTHON.get(part[0], part[0]), _text(value))
    pattern = compiled(source, value, only_ascii=True)

    def test(text: str) -> bool | None:
        with suppress(TimeoutError, MemoryError):
            return bool(pattern.search(text, timeout=REGEX_SECONDS))
        return None

    return test


def _whole(text: str) -> Iterator[str]:
    if found := structured.canonical(text):
        yield found


def _objects(text: str) -> Iterator[str]:
    """Each outermost `{...}`. promptfoo closes one that is left open, and reads it as YAML."""
    import yaml

    end = 0
    for _ in range(_OBJECTS_READ):
        start = text.find("{", end)
        if start < 0:
            return
        rest, depth = text[start : start + _LONGEST_OBJECT], 0
        for brace in re.finditer(r"[{}]", rest):
            depth += 1 if brace[0] == "{" else -1
            if not depth:
                rest = rest[: brace.end()]
                break
        rest += "}" * depth
        found = structured.canonical(rest)
        if found is None and not ("&" in rest and "*" in rest):  # An alias can grow without end.
            with suppress(yaml.YAMLError, ValueError, TypeError, RecursionError):
                found = json.dumps(yaml.safe_load(rest), default=str)
        end = start + len(rest) if found else start + 1
        if found:
            yield found


def _json(values_in: Callable[[str], Iterator[str]], schema: object) -> Test:
    if not schema:
        return lambda text: any(values_in(text))
    structured.schema_grader(schema)
    spelled = json.dumps(schema, default=str)
    return lambda text: any(worker.call("schema", "is_valid", v, spelled) for v in values_in(text))


_TESTS: dict[str, Callable[[Any], Test]] = {
    "equals": _equals,
    "contains": _contains,
    "contains-any": partial(_contains, among=any),
    "contains-all": partial(_contains, among=all),
    "icontains": partial(_contains, fold=str.lower),
    "icontains-any": partial(_contains, among=any, fold=str.lower),
    "icontains-all": partial(_contains, among=all, fold=str.lower),
    "starts-with": _starts_with,
    "regex": _regex,
    "is-json": partial(_json, _whole),
    "contains-json": partial(_json, _objects),
}
KINDS = tuple(_TESTS)


def assertion_grader(kind: str, value: object) -> Callable[[str], Grade]:
    """`kind` is one of KINDS, with or without `not-`."""
    test, wanted = _TESTS[kind.removeprefix("not-")](value), not kind.startswith("not-")

    def grade(text: str) -> Grade:
        holds = test(text)
        return UNPARSABLE if holds is None else Grade(holds == wanted, text.strip())

    return grade
