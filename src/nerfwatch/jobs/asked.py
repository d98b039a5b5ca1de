"""The questions of a comparison as they were asked, since their file may change or move."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel

from nerfwatch.files import write_file
from nerfwatch.ledger import Ledger
from nerfwatch.providers import Arm, scrubber
from nerfwatch.questions import Question, render
from nerfwatch.tables import as_text


class Asked(BaseModel, frozen=True):
    """A question as a person would read it."""

    prompt: str
    expected: str = ""
    own_id: str = ""  # Its file's, where that is not fit to publish.
    grader: str | None = None
    target: Any = None
    choices: tuple[str, ...] = ()

    @classmethod
    def of(cls, question: Question) -> Self:
        turns = render(question)
        chat = "\n\n".join(f"[{turn.role}]\n{turn.content}" for turn in turns)
        return cls(
            prompt=chat if len(turns) > 1 else turns[0].content,
            expected=_expected(question),
            own_id=question.withheld.get("id", ""),
            grader=question.grader,
            target=question.target,
            choices=question.choices,
        )


class Paper(BaseModel):
    questions: dict[str, Asked] = {}
    protected: list[str] = []  # Ids.
    prompts: dict[str, str] = {}  # What each arm was told besides, if anything.


def keep_questions(
    ledger: Ledger,
    run_id: str,
    questions: Sequence[Question],
    arms: Mapping[str, Arm] | None = None,
) -> None:
    """For the private report, which never shows a protected question."""
    prompts = prompts_of(arms) if arms else kept_paper(ledger, run_id).prompts
    asked = {each.id: Asked.of(each) for each in questions if not each.protected}
    protected = [each.id for each in questions if each.protected]
    paper = Paper(questions=asked, protected=protected, prompts=prompts)
    # Half of a surrogate pair, which JSON allows, is more than pydantic's own writer takes.
    write_file(_path(ledger, run_id), json.dumps(paper.model_dump()))


def kept_paper(ledger: Ledger, run_id: str) -> Paper:
    """Empty for a run of the first release, or if the private folder did not come along."""
    with suppress(FileNotFoundError, ValueError):
        return Paper.model_validate(json.loads(_path(ledger, run_id).read_bytes()))
    return Paper()


def prompts_of(arms: Mapping[str, Arm]) -> dict[str, str]:
    scrub, prompts = scrubber(arms.values()), {}
    for name, arm in arms.items():
        parts = {"system": arm.system, "prompt": arm.prompt}
        if told := [f"[{kind}]\n{text}" for kind, text in parts.items() if text]:
            prompts[name] = scrub("\n\n".join(told))
    return prompts


def _expected(question: Question) -> str:
    if not question.checks:
        return as_text(question.target)
    return "\n".join(
        ": ".join(filter(None, [check.metric, check.grader, as_text(check.target)]))
        for check in question.checks
    )


def _path(ledger: Ledger, run_id: str) -> Path:
    return ledger.private / "asked" / f"{run_id}.json"
