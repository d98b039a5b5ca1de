"""The samples of a ledger, in the tidy form."""

from collections.abc import Sequence
from datetime import date
from pathlib import Path

import polars as pl

from nerfwatch.errors import NerfwatchError
from nerfwatch.ledger.chain import whole_lines
from nerfwatch.ledger.notes import grader_version, standing, watch_runs
from nerfwatch.ledger.store import Ledger, Run, is_run_file, read_run
from nerfwatch.ledger.tidy import COLUMNS, tidy

SLOT = ["arm", "item", "round", "repeat"]  # What names a sample within its run.
_GRADE = ["correct", "outcome", "answer"]
_FIELDS = {name: kind for name, kind in COLUMNS.items() if name not in ("run", "harness")} | {
    "type": pl.String,
    "round": pl.Int32,
    "repeat": pl.Int32,
}


def own_samples(path: Path) -> pl.DataFrame | None:
    """The samples at `path` if it is a run's file or a folder, and otherwise None.

    A folder gives its watch since the latest baseline, or else its latest comparison.
    """
    if path.is_dir():
        homes = [path, path / ".nerfwatch", path.resolve().parent]
        runs = next((runs for home in homes if (runs := Ledger(home).runs())), [])
        chosen = watch_runs(runs) or standing(runs, "compare")[-1:]
        if not chosen:
            raise NerfwatchError(f"{path} holds no samples. Name a study or a result file.")
        return samples_of(chosen, runs)
    if not is_run_file(path):
        return None
    run = read_run(path, Ledger(path.parent.parent).seal_of(path.stem))
    if "arms" not in run.header:
        raise NerfwatchError(f"{path} records a decision, not samples. Name the study's folder.")
    return samples_of([run])


def samples_of(runs: Sequence[Run], later: Sequence[Run] = ()) -> pl.DataFrame:
    """The samples of `runs`, under the newest of the re-gradings among `later`.

    `run` is the day in a watch and otherwise the round, so that A-repeat is the baseline's second.
    """
    if not runs:
        return tidy(pl.DataFrame(schema=COLUMNS))
    notes = [run for run in later if "reason" in run.header]
    samples = pl.concat(_samples(run, grader_version(run, notes)) for run in runs)
    if regradings := standing(notes, "regrade"):
        grades = pl.concat(_scan(run, "grade", {"of": pl.String}) for run in regradings)
        keys = ["of", *SLOT]
        newest = grades.unique(keys, keep="last").select(*keys, *_GRADE)
        samples = samples.update(newest, on=keys, include_nulls=True)
    return tidy(samples.select(*COLUMNS).collect())


def _samples(run: Run, grader: int) -> pl.LazyFrame:
    day = run.header.get("day")
    harness = {name: f"{arm['harness']}-{grader}" for name, arm in run.header["arms"].items()}
    samples = _scan(run, "sample", {})
    # A failed call is asked again when its run resumes, and the newer sample replaces it.
    replaced = (pl.col("outcome") == "error") & ~pl.struct(SLOT).is_last_distinct()
    # Rounds below 1 are copies from a stored baseline, which fresh samples replace.
    replaced |= (pl.col("round") < 1) & (pl.col("round").max().over("arm") >= 1)
    return samples.filter(~replaced).with_columns(
        of=pl.lit(run.id),
        run=pl.lit(date.fromisoformat(day)) if day else pl.col("round").cast(pl.Int64),
        harness=pl.col("arm").replace_strict(harness, return_dtype=pl.String),
    )


def _scan(run: Run, kind: str, more: dict[str, type[pl.DataType]]) -> pl.LazyFrame:
    source = run.path if run.sealed else b"".join(whole_lines(run.path))
    return pl.scan_ndjson(source, schema=_FIELDS | more).filter(pl.col("type") == kind)
