"""Writing questions, and the hash of their content."""

import csv
import io
import tempfile
import unicodedata
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from nerfwatch.errors import NerfwatchError
from nerfwatch.files import content_hash, write_file
from nerfwatch.grading import CHECKS, PROMPTFOO, is_own, source_hash
from nerfwatch.questions.cells import structure
from nerfwatch.questions.question import Message, Question, graders_of
from nerfwatch.questions.reading import read_questions
from nerfwatch.records import messages_in
from nerfwatch.tables import as_text

# Our `contains` ignores case, so it can stand only for `icontains`.
_MIND_CASE = (f"{PROMPTFOO}contains", f"{PROMPTFOO}contains-any")


def write_questions(
    path: str | Path, questions: Sequence[Question], canary: str | None = None
) -> None:
    """Write JSON Lines, or CSV. Each row carries `canary`, so that any excerpt of the file does."""
    path = Path(path)
    if path.suffix.lower() == ".jsonl":
        text = as_json_lines(questions, canary)
    elif path.suffix.lower() == ".csv":
        text = _csv(_records(questions, canary))
        _check_csv(path, text, questions)
    else:
        raise NerfwatchError(f"{path}: questions are written as .jsonl or .csv. Rename the file.")
    write_file(path, text)


def as_json_lines(questions: Sequence[Question], canary: str | None = None) -> str:
    return "".join(as_text(record) + "\n" for record in _records(questions, canary))


def _records(questions: Sequence[Question], canary: str | None) -> list[dict[str, Any]]:
    marked = {"canary": canary} if canary else {}
    return [_record(question) | marked for question in questions]


def _record(question: Question) -> dict[str, Any]:
    record: dict[str, Any] = vars(question) | {
        "choices": list(question.choices),
        "variables": dict(question.variables),
        "passages": list(question.passages),
        "withheld": dict(question.withheld),
        "tools": list(question.tools),
        "checks": list(map(asdict, question.checks)),
    }
    turns = [*record.pop("history"), Message("user", question.prompt), *record.pop("follow")]
    if len(turns) > 1:
        record["prompt"] = messages_in([(turn.role, turn.content) for turn in turns])
    for name in ("passages", "withheld", "checks", "threshold"):  # Apart from a user's columns.
        record[f"__{name}"] = record.pop(name)
    return {name: value for name, value in record.items() if value or name == "target"}


def _csv(records: list[dict[str, Any]]) -> str:
    names = list(dict.fromkeys(name for record in records for name in record))
    text = io.StringIO()
    writer = csv.writer(text, quoting=csv.QUOTE_ALL, lineterminator="\n")
    writer.writerow(names)
    writer.writerows([as_text(record.get(name)) for name in names] for record in records)
    return text.getvalue()


def _check_csv(path: Path, text: str, questions: Sequence[Question]) -> None:
    # A cell cannot say whether it is a JSON value or a text that looks like one.
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, path.name)
        write_file(copy, text)
        for question, read in zip(questions, read_questions(copy), strict=True):
            if question != read:
                raise NerfwatchError(
                    f'{path}: question "{question.id}" would not read back the same from CSV. '
                    "Write .jsonl."
                )


def questions_hash(questions: Sequence[Question]) -> str:
    """The SHA-256 of the questions in their order, whatever file they came from."""
    content = [_content(question) for question in questions]
    own = sorted(filter(is_own, graders_of(questions)))
    return content_hash(content + list(map(source_hash, own)))


def keys_hash(question: Question) -> str:
    """Of one question and its answer, whatever is done to a grader's source."""
    return content_hash([_content(question)])


def reading_note(questions: Sequence[Question]) -> str:
    """Why the questions may count as changed although nobody edited their file."""
    checks = (check for question in questions for check in question.all_checks)
    if own := next((check.grader for check in checks if is_own(check.grader)), None):
        return (
            f"The source of {own}, with the files that it imports, counts as part of the questions."
        )
    if passage := next((name for question in questions for name in question.passages), None):
        return (
            f'If you changed nothing: nerfwatch now sends "{passage}" with each question, and '
            "earlier versions left it out. To go on without it, set columns to passage=none."
        )
    return "If you changed nothing, see how the file is now read: nerfwatch questions show FILE."


def _content(question: Question) -> Any:
    # Empty fields are left out, so that a field added in a later release changes no hash.
    record = _record(question) | {"target": structure(question.target)}
    record |= record.pop("__withheld", {})
    is_assertion = (question.grader or "").startswith(PROMPTFOO)
    # A lone assertion that one of our graders is named for is hashed as that grader and its key.
    minds_case = any(check.grader in _MIND_CASE for check in question.checks)
    if question.grader != CHECKS and not is_assertion and not minds_case:
        record.pop("__checks", None)
    variables = record.pop("variables", {})
    # An empty variable, or one that repeats another field, depends only on the file's layout.
    repeats = ("", question.prompt, record.get("family"))
    if kept := {name: structure(text) for name, text in variables.items() if text not in repeats}:
        record["variables"] = kept
    return _unformatted(record)


def _unformatted(value: Any) -> Any:
    if isinstance(value, str):
        return unicodedata.normalize("NFC", value.replace("\r\n", "\n").strip())
    if isinstance(value, list):
        return [_unformatted(each) for each in value]
    if isinstance(value, dict):
        return {name: _unformatted(each) for name, each in value.items()}
    return int(value) if isinstance(value, float) and value.is_integer() else value
