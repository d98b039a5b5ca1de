"""Inspect's logs, read through Inspect, since their format changes with its version."""

import re
from pathlib import Path
from typing import TYPE_CHECKING

from nerfwatch.errors import NerfwatchError
from nerfwatch.interchange.peers.rows import (
    NOT_JUDGED,
    PRIVATE,
    WORDS,
    Row,
    as_score,
    is_object_with,
    item_id,
    name_left_out,
    scored,
    short_answer,
    told_apart,
)
from nerfwatch.records import Outcome
from nerfwatch.tables import as_text, check_archive, public_id

if TYPE_CHECKING:
    from inspect_ai.log import EvalLog, EvalSample
    from inspect_ai.scorer import Score

OWN_METADATA = OWN_SCORER = "nerfwatch"
# Inspect numbers samples that have no id, after any shuffle, so a number does not name a question.
NAME = re.compile(r"(?=.*\D)[\w./:#@+-]{1,100}", re.ASCII)
FAILURES = {
    "max_tokens": Outcome.CUT_OFF,
    "model_length": Outcome.CUT_OFF,
    "content_filter": Outcome.REFUSED,
    "refusal": Outcome.REFUSED,
    "invalid_response_format": Outcome.UNPARSABLE,
    "no_response": Outcome.UNPARSABLE,
}
JUDGE_FAILURES = ("grader_failed", "scoring_failed")
# Older versions mark the reply as incorrect, and say why only in these words.
NO_GRADE = "Grade not found in model output"


def is_log(path: Path) -> bool:
    if path.suffix.lower() == ".eval":
        return True
    return is_object_with(path, rb'"eval"\s*:\s*\{', rb'"dataset"\s*:\s*\{')


def read(path: Path) -> list[Row]:
    log = _load(path)
    samples = log.samples or []
    items = told_apart([_item(sample) for sample in samples], [sample.id for sample in samples])
    values = [(name, value) for each in samples for name, (value, _) in _scores(each).items()]
    left_out = {name for name, value in values if value is None}
    kept = {name for name, value in values if value is not None}
    name_left_out(path, left_out - kept, any_kept=bool(kept))
    rows = []
    for sample, item in zip(samples, items, strict=True):
        if OWN_METADATA in sample.metadata:
            rows += _exported(sample)
        else:
            shared = _shared_cells(log, sample) | {"item": item}
            rows += [shared | cells for cells in _score_cells(sample, kept)]
    return rows


def _load(path: Path) -> "EvalLog":
    packed = path.suffix.lower() == ".eval"
    if packed:
        check_archive(path)
    from inspect_ai.log import read_eval_log

    try:
        # An open file, since Inspect would take some names for addresses to fetch.
        with path.open("rb") as file:
            return read_eval_log(file, format="eval" if packed else "json")
    except Exception:  # Inspect passes on whatever its unpacking and validation raise.
        raise NerfwatchError(
            f"{path}: Inspect cannot read this log. It may be cut short, edited, or from a newer "
            "Inspect. Give the log as Inspect wrote it, or a table of its scores."
        ) from None


def _item(sample: "EvalSample") -> str:
    name = sample.id
    is_name = isinstance(name, str) and NAME.fullmatch(name) and public_id(name) == name
    if is_name and name != sample.input:
        return str(name)
    # Neither a system prompt nor the order of the choices makes it another question.
    if isinstance(sample.input, str):
        asked = [sample.input]
    else:
        asked = [message.text for message in sample.input if message.role == "user"][-1:]
    return item_id([asked, sorted(sample.choices) if sample.choices else sample.target])


def _scores(sample: "EvalSample") -> dict[str, tuple[float | None, "Score"]]:
    scores: dict[str, tuple[float | None, Score]] = {}
    for name, score in (sample.scores or {}).items():
        if isinstance(score.value, dict):
            scores |= {f"{name}.{k}": (as_score(v), score) for k, v in score.value.items()}
        else:
            scores[name] = as_score(score.value), score
    return scores


def _exported(sample: "EvalSample") -> list[Row]:
    """The rows that nerfwatch wrote, under the scores that the log has now."""
    written, scores = sample.metadata[OWN_METADATA], _scores(sample)
    return [
        row | {"correct": None, "score": scores.get(row.get("metric", OWN_SCORER), [None])[0]}
        for row in (written if isinstance(written, list) else [written])
    ]


def _score_cells(sample: "EvalSample", metrics: set[str]) -> list[Row]:
    if sample.invalidation and not sample.error:
        return [{"outcome": Outcome.REJECTED}]
    if sample.error or sample.output.error or not sample.scores:
        return [{"outcome": Outcome.ERROR, WORDS: sample.error.message if sample.error else None}]
    rows = []
    for name, (value, score) in _scores(sample).items():
        causes = [score.reason, sample.output.stop_reason if sample.output.choices else None]
        plain = Outcome.CUT_OFF if sample.limit else Outcome.OK
        failing = next((FAILURES[cause] for cause in FAILURES if cause in causes), plain)
        row = scored(name, value, failing)
        if score.reason in JUDGE_FAILURES or (score.explanation or "").startswith(NO_GRADE):
            row |= NOT_JUDGED
        if name in metrics:
            rows.append(row | {"answer": short_answer(score.answer), WORDS: score.explanation})
    return rows or [NOT_JUDGED]


def _shared_cells(log: "EvalLog", sample: "EvalSample") -> Row:
    usage = sample.output.usage
    spent = sample.model_usage.get(log.eval.model)
    asked = [sample.input] if isinstance(sample.input, str) else [m.text for m in sample.input]
    return {
        "arm": log.eval.model,
        "run": sample.epoch - 1,
        "output_tokens": usage.output_tokens if usage else None,
        "reasoning_tokens": usage.reasoning_tokens if usage else None,
        "cost": spent.total_cost if spent else None,
        "latency": sample.output.time,
        "family": log.eval.task,
        "time": log.eval.created,
        "served_model": sample.output.model,
        PRIVATE: {
            "id": str(sample.id),
            "question": "\n\n".join([*asked, *(sample.choices or [])]),
            "expected": as_text(sample.target),
            "reply": sample.output.completion,
        },
    }
