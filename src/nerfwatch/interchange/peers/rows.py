"""What the readers of other tools' logs share: question ids, and a row for each score."""

import logging
import math
import re
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from statistics import fmean
from typing import Any

from nerfwatch.errors import NerfwatchError
from nerfwatch.files import content_hash
from nerfwatch.records import Failure, Outcome
from nerfwatch.tables import boolean_spellings

# A row of the tidy form. Its cell PRIVATE has what stays out of that form: the log's `id` for the
# question, the `question`, what was `expected` and the `reply`. Its cell WORDS has the scorer's.
Row = dict[str, Any]
PRIVATE, WORDS = "private", "words"
WHOLE_TEST = "pass"  # The metric of a test as a whole.
LONGEST_ANSWER = 80
# Inspect's letters are correct, incorrect, partly correct and no answer.
GRADES = {word: float(mark) for word, mark in boolean_spellings(true="c", false="i").items()}
GRADES["p"] = 0.5
NOT_JUDGED: Row = {"score": None, "outcome": Outcome.ERROR, "failure": Failure.NO_JUDGEMENT}


def is_object_with(path: Path, *patterns: bytes) -> bool:
    """Whether the file is JSON that has all of `patterns`. A list, however long, is not read."""
    if path.suffix.lower() != ".json":
        return False
    with path.open("rb") as file:
        start = file.read(100)
        if start.lstrip().startswith(b"["):
            return False
        data = start + file.read()
    return all(re.search(pattern, data) for pattern in patterns)


def item_id(content: object) -> str:
    """An id that is the same for a question in any file, and gives none of its text away."""
    return content_hash(content)[:16]


def told_apart(items: Sequence[str], variants: Sequence[Hashable]) -> list[str]:
    """`items`, with a number added where different questions of one file would share an id."""
    seen: dict[str, dict[Hashable, int]] = defaultdict(dict)
    numbers = [
        seen[item].setdefault(variant, len(seen[item]) + 1)
        for item, variant in zip(items, variants, strict=True)
    ]
    return [item if n == 1 else f"{item}-{n}" for item, n in zip(items, numbers, strict=True)]


def short_answer(answer: object) -> str | None:
    """An extracted answer, or the hash of a whole reply, which may quote the question."""
    if not isinstance(answer, str):
        return None
    text = answer.strip().encode(errors="replace").decode()
    return text if len(text) <= LONGEST_ANSWER else f"#{item_id(text)}"


def as_score(value: object) -> float | None:
    """A number, a grade or the mean of several. NaN if missing, and None if it is no score."""
    if value is None:
        return math.nan
    if isinstance(value, list):
        parts = [score for each in value if (score := as_score(each)) is not None]
        return fmean(parts) if parts and len(parts) == len(value) else None
    with suppress(ValueError):
        text = str(value).strip().lower()
        return GRADES[text] if text in GRADES else float(text)
    return None


def scored(metric: str, score: float | None, failing: Outcome = Outcome.OK) -> Row:
    """The cells for one score. `failing` is the outcome if that score is 0."""
    if score is None or not math.isfinite(score):
        return {"metric": metric} | NOT_JUDGED
    return {"metric": metric, "score": score, "outcome": failing if score == 0 else Outcome.OK}


def name_left_out(path: Path, left_out: Iterable[str], *, any_kept: bool) -> None:
    if not (names := ", ".join(sorted(left_out))):
        return
    problem = f"{path}: {names} cannot be compared. Only scores where higher is better can."
    if not any_kept:
        raise NerfwatchError(f"{problem} Write a table with the columns item, arm and score.")
    logging.getLogger(__name__).warning("%s The other scores decide.", problem)
