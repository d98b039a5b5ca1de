"""DeepEval's saved test runs: each test case, with the score of each of its metrics."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from nerfwatch.interchange.peers.rows import (
    PRIVATE,
    WHOLE_TEST,
    WORDS,
    Row,
    as_score,
    is_object_with,
    item_id,
    scored,
)
from nerfwatch.records import Record
from nerfwatch.tables import as_text, read_document

_LISTS = ("metricsData", "metricsMetadata")  # The second is the older name.


def is_log(path: Path) -> bool:
    return is_object_with(path, rb'(?<!\\)"(?:t|conversationalT)estCases"\s*:\s*\[')


def read(path: Path) -> list[Row]:
    document = read_document(path)
    run = document.get("testRunData", document)
    cases = run.get("testCases", []) + run.get("conversationalTestCases", [])
    arm = as_text((run.get("hyperparameters") or {}).get("model")) or path.stem
    faults = _fault_metrics([mark for case in cases for mark in _marks(case)])
    rows = []
    repeats: Counter[tuple[str, str]] = Counter()
    for case in cases:
        question = case.get("input") or case.get("scenario") or _turns(case, "user") or case["name"]
        item = item_id([question, case.get("expectedOutput")])
        private = {
            "id": case.get("name"),
            "question": question,
            "expected": case.get("expectedOutput") or case.get("expectedOutcome"),
            "reply": case.get("actualOutput") or _turns(case, "assistant"),
        }
        # `runDuration` and `evaluationCost` are the judge's, and these two are the model's.
        shared = {"cost": case.get("tokenCost"), "latency": case.get("completionTime")}
        shared |= {"item": item, "arm": arm, PRIVATE: private}
        for cells in _score_cells(case, faults):
            rows.append(shared | cells | {"run": repeats[item, cells["metric"]]})
            repeats[item, cells["metric"]] += 1
    return rows


def _turns(case: Record, role: str) -> str:
    turns = case.get("turns") or []
    return "\n\n".join(turn["content"] for turn in turns if turn.get("role") == role)


def _marks(value: Any) -> Iterator[Record]:
    """The metrics of a test case, and those of any turn or span within it."""
    if isinstance(value, dict):
        for name, inner in value.items():
            yield from (inner or []) if name in _LISTS else _marks(inner)
    elif isinstance(value, list):
        for inner in value:
            yield from _marks(inner)


def _name(mark: Record) -> str:
    return str(mark.get("name") or mark["metric"])


def _is_judged(mark: Record) -> bool:
    return mark.get("score") is not None and not mark.get("error")


def _fault_metrics(marks: list[Record]) -> set[str]:
    """Those where lower is better, such as toxicity: they pass below their threshold."""
    return {_name(mark) for mark in marks if _is_judged(mark) and _is_better_when_lower(mark)}


def _is_better_when_lower(mark: Record) -> bool:
    score, threshold, passed = mark["score"], mark.get("threshold"), mark.get("success")
    if passed and score == 0 and mark.get("strictMode"):
        return True
    return threshold not in (None, score) and passed == (score < threshold)


def _score_cells(case: Record, faults: set[str]) -> list[Row]:
    metrics = defaultdict(list)
    for mark in _marks(case):
        metrics[_name(mark)].append(mark)
    rows = []
    for name, marks in metrics.items():
        score = as_score([mark["score"] if _is_judged(mark) else None for mark in marks])
        if score is not None and name in faults:
            score = 1 - score
        words = "\n".join(mark.get("error") or mark.get("reason") or "" for mark in marks)
        rows.append(scored(name, score) | {WORDS: words})
    judged = [mark for marks in metrics.values() for mark in marks if _is_judged(mark)]
    has_failed = any(mark.get("success") is False for mark in judged)
    is_known = has_failed or (rows and all(row["score"] is not None for row in rows))
    return [scored(WHOLE_TEST, float(not has_failed) if is_known else None), *rows]
