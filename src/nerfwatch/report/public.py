"""Making a page safe to publish: no secret, local path, command line or question as an id."""

import re
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import fields, is_dataclass, replace
from typing import Any

from nerfwatch.files import content_hash
from nerfwatch.providers import scrubber
from nerfwatch.report.chart import Box
from nerfwatch.report.page import Page
from nerfwatch.tables import public_id

_ROOT = r"(?:file://|(?<![\w:/\\<.…])(?:[A-Za-z]:|~|\\|\.\.?)?|(?<=\w/)|(?<=\w:)(?!//))[/\\]"
# The folders of a path. One with spaces in its name is told from prose by the slash after it.
_WORD = r"""[^\s/\\<>"'`|;]+"""
_FOLDERS = re.compile(rf"{_ROOT}{_WORD}[/\\](?:{_WORD}(?: {_WORD}){{0,2}}[/\\])*")
_URL = re.compile(r"\b(https?://)(?:[^\s/@]*@)?([^\s?]*)(?:\?\S*)?")
_PROGRAM = re.compile(r"(command/|exec:\s*)(.*)", re.DOTALL)
_SCRIPT = re.compile(r"[\w.-]+\.(?:py|[cm]?js|ts|sh|rb|jar|exe)(?![\w.])")
# Fields that are looked up and never shown, or that hold only a chart's thousands of numbers.
_NOT_TEXT = ("job", "tone", "style", "name", "move", "stretches")


def published(page: Page, arms: Iterable[str]) -> Page:
    """`page` as it may be shown. A private one keeps everything but its secrets."""
    return _rewritten(page, scrubber() if page.private else hider(arms))  # type: ignore[no-any-return]


def hider(arms: Iterable[str]) -> Callable[[str], str]:
    """A function that makes a text about these arms safe to publish."""
    scrub, labels = scrubber(), _labels(arms)
    # Names that stay as they are match too, so that a shorter name is never found inside one.
    names = re.compile("|".join(map(re.escape, sorted(labels, key=len, reverse=True))) or "(?!)")
    return lambda text: _without_paths(scrub(names.sub(lambda found: labels[found[0]], text)))


def question_label(item: str) -> str:
    """A question's id, or a hash of it where an older ledger has the question itself for an id."""
    name = public_id(item)
    # Ids that are paths may differ only in the folders that are left out.
    short = _without_paths(name)
    return name if short == name else f"{short}#{content_hash(name)[:6]}"


def _labels(arms: Iterable[str]) -> dict[str, str]:
    short = {arm: _arm_label(arm) for arm in arms}
    shared = Counter(short.values())
    return {
        arm: label if shared[label] == 1 else f"{label} ({place})"
        for place, (arm, label) in enumerate(short.items(), 1)
    }


def _arm_label(arm: str) -> str:
    if program := _PROGRAM.match(arm):
        # Any argument may be a credential, so only the program's name is kept.
        script = _SCRIPT.search(program[2])
        name = script[0] if script else re.split(r"[/\\]", program[2].partition(" ")[0])[-1]
        return program[1] + name
    if path := re.search(rf"{_ROOT}\S", arm):
        return arm[: path.start()] + "…/" + re.split(r"[/\\]", arm.rstrip("/\\"))[-1]
    return _without_paths(arm)


def _without_paths(text: str) -> str:
    return _FOLDERS.sub("…/", _URL.sub(r"\1\2", text))


def _rewritten(value: Any, rewrite: Callable[[str], str]) -> Any:
    """`value` with every text in it rewritten, so that no new field can be overlooked."""
    if isinstance(value, str):
        return rewrite(value)
    if isinstance(value, list | tuple):
        return [_rewritten(each, rewrite) for each in value]
    if not is_dataclass(value) or isinstance(value, (Box, type)):
        return value
    names = [field.name for field in fields(value) if field.name not in _NOT_TEXT]
    return replace(value, **{name: _rewritten(getattr(value, name), rewrite) for name in names})
