"""A promptfoo test's assertions, as the columns of a question."""

import csv
import re
from collections.abc import Mapping
from typing import Any

from nerfwatch.errors import NerfwatchError
from nerfwatch.grading import CHECKS, KINDS, PROMPTFOO
from nerfwatch.questions.cells import limit, structure
from nerfwatch.tables import as_text

Row = dict[str, Any]
_JUDGED = ("llm-rubric", "grade")
# Our nearest grader. It names a lone assertion in the questions' hash, and grades it in a bare list
# of tests, which promptfoo could not run.
_NEAREST = {"equals": "exact", "regex": "regex"} | dict.fromkeys(_JUDGED, "rubric")
_NEAREST |= dict.fromkeys(("contains", "icontains", "contains-any", "icontains-any"), "contains")
# The column for each limit, and how many of promptfoo's units make one of ours.
_LIMITS = {"cost": ("max_cost", 1), "latency": ("max_latency", 1000)}
_IN_A_CELL = re.compile(
    r"((?:not-)?(?:(?:is|i?contains|starts|llm|model|context|answer)-[a-z-]+|i?contains|equals"
    r"|regex|grade|javascript|python|fn|eval|similar|levenshtein|rouge-n|bleu|cost"
    r"|latency|factuality|perplexity(?:-score)?|classifier|g-eval|word-count|finish-reason"
    r"|(?:ruby|gleu|meteor|moderation|webhook)(?=[:(])))(?:\((.*?)\))?\s*(?::(.*))?",
    re.S,
)
# These change neither what is sent nor how it is graded.
_HARMLESS = {
    *("description", "metadata", "tags", "$schema", "outputPath", "sharing", "writeLatestResults"),
    *("maxConcurrency", "showProgressBar", "cache", "delay", "metric", "label", "runSerially"),
}


def unsupported(what: str) -> NerfwatchError:
    return NerfwatchError(
        f"nerfwatch cannot apply {what}. Remove it, or give promptfoo's results to --from."
    )


def only(settings: Mapping[str, Any], known: set[str], inside: str = "") -> None:
    for name, value in settings.items():
        if name not in known | _HARMLESS and value not in (None, {}, []):
            kind = "the JavaScript " if name.startswith(("transform", "postprocess")) else ""
            raise unsupported(f'{kind}"{name}"{inside}')


def from_cell(cell: Any) -> Row:
    if found := _IN_A_CELL.fullmatch(as_text(cell).strip()):
        return {"type": found[1], "threshold": found[2], "value": (found[3] or "").strip()}
    return {"type": "equals", "value": cell.strip() if isinstance(cell, str) else cell}


def check_kind(assertion: Row) -> None:
    kind = as_text(assertion.get("type"))
    if kind.removeprefix("not-") not in KINDS and kind not in (*_JUDGED, *_LIMITS):
        raise NerfwatchError(
            f'nerfwatch cannot apply the assertion "{kind}". Use {", ".join(KINDS)}, their not- '
            "forms or llm-rubric, or give promptfoo's results to --from."
        )
    known = {"type", "threshold"} if kind in _LIMITS else {"type", "value", "weight"}
    only(assertion, known, f' in the assertion "{kind}"')


def as_columns(test: Row, exactly: bool) -> Row:
    """The test with columns for its assertions. `exactly` grades a lone one as promptfoo would."""
    row = dict(test)
    asserted = row.pop("assert")
    given = row.pop("threshold", None) or row.pop("__threshold", None)
    threshold = None if as_text(given) in ("", "0") else given
    for each in (each for each in asserted if each["type"] in _LIMITS):
        column, units = _LIMITS[each["type"]]
        most = limit(as_text(each.get("threshold")), "threshold")
        if threshold or not most:
            raise unsupported(
                f'"{each["type"]}" without its own threshold, or in a test that has a threshold'
            )
        row[column] = min(most / units, row.get(column) or most)
    checks = [_check(each) for each in asserted if each["type"] not in _LIMITS]
    if not checks:
        return row
    (first, *others), kinds = checks, [each["type"] for each in asserted]
    nearest = next(filter(None, map(_NEAREST.get, kinds)), None)
    is_plain = not (others or threshold or (exactly and first["metric"])) and first["weight"]
    if not is_plain:
        return row | {"grader": CHECKS, "__checks": checks, "__threshold": threshold}
    is_json = exactly and nearest == "exact" and isinstance(first["target"], dict | list)
    if not nearest or is_json:
        return row | {"grader": first["grader"], "__checks": checks}
    key = {"__expected": first["target"], "grader": row.get("grader") or nearest}
    if row.get("grader"):
        return row | key
    return row | key | {"__checks" if exactly and nearest != "rubric" else "__lone": checks}


def under_pass(row: Row) -> Row:
    """Beside tests with several assertions, one with a lone assertion counts under `pass` too."""
    checks = row.get("__checks") or row.get("__lone")
    return row | {"grader": CHECKS, "__checks": checks} if checks else row


def _check(assertion: Row) -> Row:
    kind, value = assertion["type"], assertion.get("value")
    if kind.endswith(("-any", "-all")) and isinstance(value, str):
        parts = csv.reader([" ".join(value.splitlines())], skipinitialspace=True, escapechar=None)
        value = [part.strip() for row in parts for part in row]
    elif kind.endswith("-json") and value:
        if kind.startswith("not-"):
            raise unsupported(f'a schema under "{kind}"')
        if isinstance(value := structure(value), str):
            raise unsupported(f'a schema of "{kind}" that is a text and not JSON')
    return {
        "grader": "rubric" if kind in _JUDGED else PROMPTFOO + kind,
        "target": value,
        "metric": as_text(assertion.get("metric")) or None,
        "weight": assertion.get("weight", 1),
    }
