"""Result files that users bring, in the tidy form."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import polars as pl

from nerfwatch.errors import NerfwatchError
from nerfwatch.interchange.export import unescaped
from nerfwatch.interchange.ledgers import ledger_at, own_samples
from nerfwatch.interchange.names import use_own_ids, with_plain_names, with_public_ids
from nerfwatch.interchange.peers import deepeval, inspect_logs, lm_eval, promptfoo
from nerfwatch.interchange.peers.rows import Row
from nerfwatch.interchange.scores import Scale, settled, shares_among
from nerfwatch.interchange.tidy import (
    COLUMNS,
    MEASURES,
    NEEDS,
    REQUIRED,
    Form,
    find_columns,
    missing_columns,
    typed,
)
from nerfwatch.interchange.wide import long_table
from nerfwatch.tables import Table, as_text, check_file, public_id, read_large, read_table

Source = pl.DataFrame | Table | list[Row]  # Our own samples, a user's table, or another tool's log.


@dataclass(frozen=True)
class Part:
    """The samples of one arm in one file. In another tool's log, runs are only repeats."""

    path: Path
    arm: str
    samples: pl.DataFrame
    from_log: bool


def read_samples(path: str | Path, *, scale: Scale | None = None) -> pl.DataFrame:
    """The samples in a study, a run's file, a table, or another eval tool's logs."""
    return read_many([path], scale=scale)


def files_among(paths: Iterable[str | Path]) -> list[Path]:
    # A file that was named twice must not count as twice the evidence.
    distinct = {file.resolve(): file for path in paths for file in _files(Path(path))}
    if not distinct:
        raise NerfwatchError("No result file was given. Name one with --from.")
    return list(distinct.values())


def _files(path: Path) -> list[Path]:
    """The logs that a tool left in a folder that is no study, or else `path` itself."""
    if not path.is_dir() or ledger_at(path):
        return [path]
    files = (file for file in sorted(path.rglob("*.*")) if file.is_file())
    logs = [
        file
        for file in files
        if not file.name.startswith("._")
        and (file.match("samples_*.jsonl") or inspect_logs.is_log(file) or deepeval.is_log(file))
    ]
    if not logs:
        raise NerfwatchError(f"{path} holds no samples. Name a study or a result file.")
    return logs


def _settled(sources: Mapping[Path, Source], scale: Scale | None, form: Form) -> list[pl.DataFrame]:
    """Each file's samples."""
    frames = {}
    for path, source in sources.items():
        if isinstance(source, list):
            frames[path] = _typed_table(_log_table(path, source), scale, form)
        elif isinstance(source, Table):
            table = replace(source, rows=unescaped(source.frame())) if source.only_text else source
            frame = _typed_table(long_table(table, scale), scale, form)
            frames[path] = with_public_ids(with_plain_names(frame))
    shares = shares_among(list(frames.values()), scale) if frames else []
    return [
        source if isinstance(source, pl.DataFrame) else settled(frames[path], scale, shares)
        for path, source in sources.items()
    ]


def read_sources(paths: Iterable[str | Path], form: Form | None = None) -> dict[Path, Source]:
    """What each file holds. Given a `form`, a large table has only the columns that it needs."""
    sources = {path: _source(path, form) for path in files_among(paths)}
    logs = [source for source in sources.values() if isinstance(source, list)]
    if len(logs) == len(sources):
        use_own_ids(logs)
    return sources


def _source(path: Path, form: Form | None) -> Source:
    if (own := own_samples(path, form or COLUMNS)) is not None:
        return own
    check_file(path)
    try:
        for log in (inspect_logs, deepeval):
            if log.is_log(path):
                return list(log.read(path))
        large = read_large(path, partial(_kinds, form)) if form else None
        table = large or read_table(path, _is_header)
        columns = set(table.columns)
        for tool in (promptfoo, lm_eval):
            if columns >= tool.FIELDS and not columns >= set(REQUIRED):
                return list(tool.read(table))
    except (KeyError, TypeError, AttributeError):
        raise NerfwatchError(
            f"{path}: a record lacks a field that the others have, or has it in another "
            "form. Use the JSON file as its tool wrote it."
        ) from None
    return table


def _kinds(form: Form, names: list[str]) -> Form:
    """The types in which to parse a tidy table's columns. Other tables get none."""
    if missing_columns(names):
        return {}
    # People spell these in many ways, and each spelling is then read once.
    spelled = dict.fromkeys(("run", "correct", "outcome", "simulated"), pl.Categorical)
    kinds = {
        name: pl.String if kind == pl.Datetime else kind for name, kind in form.items()
    } | spelled
    return {own: kinds[name] for name, own in find_columns(names).items() if kinds[name] != pl.Null}


def _is_header(cells: Sequence[str]) -> bool:
    found = find_columns(cells).keys()
    could_be_wide = "item" in found and sum(map(bool, cells)) > 2
    return could_be_wide or len(found & {*REQUIRED, "run", *MEASURES}) > 1


def _log_table(path: Path, rows: list[Row]) -> Table:
    public = [{"score": None} | {k: v for k, v in row.items() if k in COLUMNS} for row in rows]
    return Table(path, public, lambda row: f'sample "{public_id(as_text(rows[row].get("item")))}"')


def _typed_table(table: Table, scale: Scale | None, form: Form) -> pl.DataFrame:
    if not len(table.rows):
        raise NerfwatchError(f"{table.path}: there are no samples. Check the path.")
    if missing := missing_columns(table.columns):
        raise NerfwatchError(
            f"{table.path}: there is no column {missing}. Give a table with {NEEDS}, or the "
            "samples that Inspect, promptfoo, DeepEval or lm-eval logged."
        )
    return typed(table.frame(), table.where, scale, form)


def read_many(
    paths: Iterable[str | Path], *, scale: Scale | None = None, form: Form = COLUMNS
) -> pl.DataFrame:
    """The samples in several files.

    Logs in which one model answers the same questions become arms named after their files, and
    so do studies of one model.
    """
    sources = read_sources(paths, form)
    if len(sources) == 1:
        return _settled(sources, scale, form)[0]
    return samples_in(parts_in(sources, scale=scale, form=form))


def read_parts(
    paths: Iterable[str | Path], *, scale: Scale | None = None, form: Form = COLUMNS
) -> list[Part]:
    return parts_in(read_sources(paths, form), scale=scale, form=form)


def parts_in(
    sources: Mapping[Path, Source], *, scale: Scale | None = None, form: Form = COLUMNS
) -> list[Part]:
    parts = []
    for (path, source), samples in zip(
        sources.items(), _settled(sources, scale, form), strict=True
    ):
        for rows in samples.partition_by("arm"):
            parts.append(Part(path, rows["arm"][0], rows, from_log=isinstance(source, list)))
    return parts


def samples_in(parts: Sequence[Part]) -> pl.DataFrame:
    """All the samples together, with a name for each arm that no other has."""
    logs = [part for part in parts if part.from_log]
    asked = Counter((part.arm, item) for part in logs for item in part.samples["item"].unique())
    repeated = {arm for (arm, _), count in asked.items() if count > 1}
    studies = Counter(part.arm for part in parts if part.path.is_dir())

    def clashes(part: Part) -> bool:
        if part.from_log:
            return part.arm in repeated
        return part.path.is_dir() and studies[part.arm] > 1

    return joined([renamed(one, file_arm(one, parts)) if clashes(one) else one for one in parts])


def file_arm(part: Part, parts: Sequence[Part]) -> str:
    """A name for `part` that no other has: as much of its file's path as that takes."""
    others = [other for other in parts if other.path != part.path]
    taken = {other.arm for other in parts} | {other.path.stem for other in others}
    stem = part.path.stem or part.path.resolve().name
    name = stem if stem not in taken else part.path.as_posix()
    return name if len(parts) - len(others) == 1 else f"{name}:{part.arm}"


def renamed(part: Part, arm: str) -> Part:
    name = pl.lit(arm, part.samples.schema["arm"])
    return replace(part, arm=arm, samples=part.samples.with_columns(arm=name))


def joined(parts: Sequence[Part]) -> pl.DataFrame:
    kinds = {part.samples.schema["run"]: part.path for part in parts}
    if len(kinds) > 1:
        raise NerfwatchError(
            f"{kinds[pl.Date()]} has dates as runs, and {kinds[pl.Int64()]} has numbers. "
            "Use one kind in all files."
        )
    return pl.concat(part.samples for part in parts)
