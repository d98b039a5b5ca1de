"""Which samples a user means by A and B, among the result files that they named."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import polars as pl

from nerfwatch.errors import NerfwatchError
from nerfwatch.interchange.names import check_picked
from nerfwatch.interchange.peers.promptfoo import PROMPT_MARK
from nerfwatch.interchange.results import Part, file_arm, joined, renamed


def pick_pair(
    parts: Sequence[Part], baseline: str, candidate: str
) -> tuple[pl.DataFrame, str, str]:
    """The samples of two arms, and their names in those samples.

    Each is given as an arm, a file or a folder. One arm twice means its first and second file.
    """
    sides = [parts_named(parts, baseline), parts_named(parts, candidate)]
    names = [baseline, candidate]
    if baseline == candidate:
        if len(sides[0]) != 2:
            raise NerfwatchError(
                f'To compare "{baseline}" with itself, it must be in exactly two files, and it is '
                f"in {len(sides[0])}. Name two of: {_listed(parts)}."
            )
        sides = [[part] for part in sides[0]]
        names = [file_arm(part, parts) for [part] in sides]
    elif {_origin(part) for part in sides[0]} & {_origin(part) for part in sides[1]}:
        raise NerfwatchError(
            f'"{baseline}" and "{candidate}" share samples. Name two of: {_listed(parts)}.'
        )
    check_picked(
        {part.arm for part in [*parts, *sides[0], *sides[1]]}, *(side[0].arm for side in sides)
    )
    picked = [
        renamed(part, name)
        for side, name in zip(sides, names, strict=True)
        for part in _in_turn(side)
    ]
    return joined(picked), names[0], names[1]


def _origin(part: Part) -> tuple[Path, str]:
    return part.path, part.arm


def parts_named(parts: Sequence[Part], name: str) -> list[Part]:
    found = [part for part in parts if part.arm == name]
    if not found:
        found = [part for part in parts if _names_file(name, part, parts)]
    if len({part.arm for part in found}) == 1:
        return found
    if found:
        raise NerfwatchError(f'"{name}" holds several models. Name one of: {_listed(parts)}.')
    arm, _, number = name.rpartition(PROMPT_MARK)
    prompts = [_one_prompt(part, number) for part in parts_named(parts, arm)] if arm else []
    if prompts and all(part.samples.height for part in prompts):
        return prompts
    if os.path.isfile(name):  # noqa: PTH113 (Path's own raises on a name that is too long)
        raise NerfwatchError(
            f"{name} is a file, but not one given with --from. Give --from once for each file."
        )
    raise NerfwatchError(f'There is no model "{name}" in the files. Name one of: {_listed(parts)}.')


def _names_file(name: str, part: Part, parts: Sequence[Part]) -> bool:
    path = part.path.resolve()
    short = (part.path.name, part.path.stem, path.parent.name, file_arm(part, parts))
    return name in short or Path(name).resolve() in (path, path.parent)


def _one_prompt(part: Part, number: str) -> Part:
    """The samples of one of promptfoo's prompts, as an arm of its own."""
    mark = f"{PROMPT_MARK}{number}"
    samples = part.samples.filter(pl.col("item").str.ends_with(mark)).with_columns(
        pl.col("item").str.strip_suffix(mark), cluster=pl.lit(None, pl.String)
    )
    return replace(part, arm=part.arm + mark, samples=samples)


def _in_turn(parts: Sequence[Part]) -> list[Part]:
    """Logs all start at run 0, so a log that asks questions again continues the runs so far."""
    next_run: dict[str, int] = {}
    result = []
    for part in parts:
        samples = part.samples
        if part.from_log and samples.schema["run"] == pl.Int64:
            start = max(next_run.get(item, 0) for item in samples["item"])
            samples = samples.with_columns(pl.col("run") + start)
            next_run |= dict(samples.group_by("item").agg(pl.col("run").max() + 1).iter_rows())
        result.append(replace(part, samples=samples))
    return result


def _listed(parts: Sequence[Part]) -> str:
    files: dict[str, list[Part]] = {}
    for part in parts:
        files.setdefault(part.arm, []).append(part)
    return ", ".join(
        f"{arm} (in {' and '.join(file_arm(part, parts) for part in own)})"
        if 1 < len(own) < 5
        else arm
        for arm, own in files.items()
    )
