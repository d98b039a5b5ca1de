"""How the working tree's test differs from a commit's."""

import logging
from collections.abc import Sequence
from contextlib import chdir, suppress
from dataclasses import replace
from pathlib import Path

from nerfwatch.errors import NerfwatchError
from nerfwatch.providers import Arm
from nerfwatch.questions import Question, questions_hash, render
from nerfwatch.questions.promptfoo import _prompts as listed_prompts
from nerfwatch.study import Study
from nerfwatch.tables import read_document


def changes_to_gate(
    now: Study, then: Study, there: Path, baseline: Arm, candidates: Sequence[Arm]
) -> list[str]:
    """A note on the working tree's edits to the test, which are not used. `then` is in `there`."""
    ours = _gate(now, baseline)
    with chdir(there):
        theirs = _gate(then, baseline)
    changed = [part for part in ours if ours[part] != theirs[part]]
    if any(arm.model == baseline.model and arm.price != baseline.price for arm in candidates):
        changed.append("the price")
    if not changed:
        return []
    return [f"This change also edits {' and '.join(changed)}. Those edits apply once it is merged."]


def with_own_prompts(
    now: Study, then: Study, there: Path, arms: Sequence[Arm], at: str
) -> list[Arm]:
    """A promptfoo config holds the prompt. If that changed, each side must be sent its own."""
    ours, new = _prompts(now)
    with chdir(there):
        theirs, old = _prompts(then)
    if ours == theirs or ours is None or theirs is None:
        return list(arms)
    if not (old and new) or any(arm.prompt for arm in arms):
        raise NerfwatchError(
            f"The prompts in {now.config.questions} differ from {at}, and both sides would be sent "
            "the same ones. Keep one prompt of plain text there, or move it to a prompt_file."
        )
    baseline, *candidates = arms
    candidates = [arm.model_copy(update={"prompt": new}) for arm in candidates]
    return [baseline.model_copy(update={"prompt": old}), *candidates]


def _prompts(study: Study) -> tuple[list[object] | None, str | None]:
    """The config's prompts, and one template that sends just what they send, if there is one."""
    path = Path(study.config.questions or "")
    if path.suffix.lower() not in (".yaml", ".yml", ".json"):
        return None, None
    questions = _questions(study, [])
    config = read_document(path) if questions else None
    if not isinstance(config, dict) or "tests" not in config:
        return None, None
    match prompts := list(listed_prompts(path.parent, config.get("prompts") or [])):
        case [str(text)]:
            with suppress(NerfwatchError):
                if all(render(question, text) == render(question) for question in questions):
                    return prompts, text
    return prompts, None


def _gate(study: Study, arm: Arm) -> dict[str, object]:
    config, questions, judge = study.config, _questions(study, [arm]), None
    with suppress(NerfwatchError, OSError):
        judge = study.judge()
    if _prompts(study)[1]:  # The prompt is what is tested, and the variables are the test.
        questions = [replace(question, id="", prompt="") for question in questions]
    return {
        "the questions or their grading": (questions_hash(questions), judge),
        "the comparison's settings": (config.compare, config.limits),
    }


def _questions(study: Study, arms: Sequence[Arm]) -> list[Question]:
    """Empty if they cannot be read. Where they are needed, that is reported."""
    before = logging.root.manager.disable
    logging.disable()  # So is any remark on the file.
    try:
        return study.questions(arms, keyless=True)
    except (NerfwatchError, OSError):
        return []
    finally:
        logging.disable(before)
