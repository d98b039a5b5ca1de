"""The samples of a ledger, in the tidy form."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from nerfwatch.errors import NerfwatchError
from nerfwatch.files import content_hash
from nerfwatch.interchange import values
from nerfwatch.interchange.tidy import COLUMNS, Form, tidy
from nerfwatch.ledger import (
    Ledger,
    Run,
    grader_version,
    is_run_file,
    judge_eras,
    read_run,
    standing,
    watch_runs,
)
from nerfwatch.questions import public_families
from nerfwatch.records import ONLY_METRIC, Failure, Outcome, Slot

ASIDE = 1000  # From this round on, samples are asked beside a comparison, and are not its own.
_BATCH_BYTES = 2**22
_GRADE = ["correct", "outcome", "answer", "scores"]
_DERIVED = ("run", "harness", "score", "metric", "failure", "baseline_number", "simulated")
_OF_THE_LEDGER: dict[str, Any] = {
    "scores": pl.List(pl.Struct({"value": pl.Float64, "metric": pl.String})),
    "failures": pl.List(pl.String),
    "round": pl.Int32,
    "repeat": pl.Int32,
}


def ledger_at(folder: Path) -> Ledger | None:
    """The ledger of a study, or of any folder that `compare` ran in, or the folder itself."""
    for ledger in map(Ledger, [folder, folder / ".nerfwatch", folder.resolve().parent]):
        is_own = ledger.folder.resolve().is_relative_to(folder.resolve())
        if is_own and ledger.run_ids():
            return ledger
    return None


def own_samples(path: Path, form: Form) -> pl.DataFrame | None:
    """The samples at `path` if it is a run's file or a study's folder, and otherwise None.

    A folder gives its watch since the latest baseline, or else its latest comparison.
    """
    if path.is_dir() and (ledger := ledger_at(path)):
        runs = ledger.runs()
        chosen = watch_runs(runs) or standing(runs, "compare")[-1:]
        if not chosen:
            raise NerfwatchError(f"{path} holds no samples. Name a study or a result file.")
        return samples_of(chosen, runs, form=form)
    if not is_run_file(path):
        return None
    run = read_run(path, Ledger(path.parent.parent).seal_of(path.stem))
    if not run.header.arms:
        raise NerfwatchError(f"{path} records a decision, not samples. Name the study's folder.")
    return samples_of([run], form=form)


def samples_of(
    runs: Sequence[Run], later: Sequence[Run] = (), *, whole: bool = False, form: Form = COLUMNS
) -> pl.DataFrame:
    """The samples of `runs`, under the newest of the re-gradings among `later`.

    `run` is the day in a watch and otherwise the round, so that A-repeat is the baseline's second.
    `whole` keeps what was asked beside a comparison, and stored samples that fresh ones replace.
    """
    if not runs:
        return tidy(pl.DataFrame(schema=COLUMNS), form=form)
    notes = [run for run in later if run.header.reason]
    samples = _counted(_records(runs, form), whole)
    if regradings := standing(notes, "regrade"):
        samples = _regraded(samples, regradings, form)
    arms = _arms(runs, notes).cast(
        {"of": pl.Categorical, "arm": form["arm"], "harness": form["harness"]}
    )
    # Joined apart from the other columns, which a join would copy.
    keys = samples.select("of", "arm")
    samples = samples.with_columns(keys.join(arms, keys.columns, "left", maintain_order="left"))
    samples = samples.with_columns(run="day" if runs[0].header.day else "round").drop("day")
    if "graders" in samples.columns:
        # Not in the harness: a watch that cannot be graded again would lose its baseline.
        context = pl.concat_str(pl.col("^(context|graders)$"), separator="-", ignore_nulls=True)
        samples = samples.with_columns(context=context)
    if "family" in samples.columns and _may_name_subjects(runs[0], later):
        own = samples.filter(pl.col("family") != "probe").select("item", "family").unique()
        names = public_families(own["family"].to_list())
        samples = samples.with_columns(pl.col("family").replace(names))
    return tidy(_a_row_a_score(samples), form=form)


def _may_name_subjects(run: Run, everything: Sequence[Run]) -> bool:
    """The first release, whose locks list no watched models, took any `subject` for a family."""
    locks = [each for each in everything if each.kind == "lock" and each.id < run.id]
    return run.kind == "watch" and bool(locks) and not getattr(locks[-1].header, "watched", None)


def _a_row_a_score(samples: pl.DataFrame) -> pl.DataFrame:
    scores = pl.col("scores")
    if "scores" not in samples.columns or not samples["scores"].count():
        return samples
    is_scored = (pl.col("outcome") == Outcome.OK) & (scores.list.len() > 0)
    rows = samples.with_columns(scores=pl.when(is_scored).then(scores)).explode("scores")
    rows = rows.with_columns(
        score=scores.struct["value"],
        metric=scores.struct["metric"],
        correct=pl.when(scores.is_null()).then("correct"),
    )
    return _under_own_metrics(rows) if rows["metric"].count() else rows


def _under_own_metrics(rows: pl.DataFrame) -> pl.DataFrame:
    """A row with no metric stands for all, which is too many where questions have their own."""
    metric = pl.col("metric")
    is_scored = (pl.col("outcome") == Outcome.OK) & (
        pl.col("score").is_not_null() | pl.col("correct").is_not_null()
    )
    only = pl.when(is_scored.any() & metric.is_null().all()).then(pl.lit(ONLY_METRIC)).over("item")
    rows = rows.with_columns(metric.fill_null(only))
    own = rows.select("item", own=metric).drop_nulls().unique(maintain_order=True)
    fewer = own.filter(pl.len().over("item") < pl.col("own").n_unique())
    fewer = fewer.with_columns(unnamed=True)
    rows = rows.with_columns(unnamed=metric.is_null())
    rows = rows.join(fewer, on=["item", "unnamed"], how="left", maintain_order="left_right")
    return rows.with_columns(metric.fill_null(pl.col("own"))).drop("own", "unnamed")


def _failure() -> pl.Expr:
    """One of a sample's failed attempts: one that may depend on the reply, or else the last."""
    telling = [failure.value for failure in Failure if failure.may_depend_on_reply]
    failures = pl.col("failures").list
    return pl.coalesce(failures.filter(pl.element().is_in(telling)).list.last(), failures.last())


def _arms(runs: Sequence[Run], notes: Sequence[Run]) -> pl.DataFrame:
    """A row for each arm of each run, with its day and one name for its whole harness."""
    rows, judges = [], judge_eras(runs)
    # A condition that a run did not record is unknown, and so is taken to be that of the next.
    conditions: dict[str, dict[str, str]] = defaultdict(dict)
    for run in reversed(runs):
        for name, arm in run.header.arms.items():
            conditions[name] |= arm.conditions
            harness = f"{arm.harness}-1"  # As exports have always spelled it.
            if conditions[name]:
                harness += f"-{content_hash(conditions[name])[:8]}"
            harness += judges.get(run.id, "")
            # By the header's id, since a stored baseline's file has a name of its own.
            rows.append(
                {"of": run.header.id, "arm": name, "day": run.header.day, "harness": harness}
            )
    day = pl.col("day").cast(pl.String).str.to_date("%F")
    versions = {run.header.id: f"graders-{grader_version(run, notes)}" for run in runs}
    if len(set(versions.values())) == 1:
        return pl.DataFrame(rows).with_columns(day)
    return pl.DataFrame(rows).with_columns(day, graders=pl.col("of").replace_strict(versions))


def _records(runs: Sequence[Run], form: Form) -> pl.DataFrame:
    """Every sample line, with the id of its run in `of`."""
    fields = _fields(form)
    # One thread picks out the next lines while the other parses.
    with ThreadPoolExecutor(1) as parser:
        parsed: list[Future[pl.DataFrame]] = []
        for lines, counts in _batches(runs):
            wait(parsed[-2:-1])
            parsed.append(parser.submit(_parsed, lines, counts, fields))
    return pl.concat([each.result() for each in parsed], how="diagonal")


def _fields(form: Form) -> dict[str, Any]:
    kept = {name: kind for name, kind in form.items() if kind != pl.Null and name not in _DERIVED}
    return kept | _OF_THE_LEDGER


def _batches(runs: Sequence[Run]) -> Iterator[tuple[bytes, Counter[str]]]:
    """Sample lines, and how many are of each run: enough to parse quickly, and no more."""
    batch, counts = bytearray(), Counter[str]()
    for run in runs:
        for lines in run.blocks("sample"):
            batch += b"".join(lines)
            counts[run.header.id] += len(lines)
            if len(batch) > _BATCH_BYTES:
                yield bytes(batch), counts
                batch, counts = bytearray(), Counter()
    yield bytes(batch), counts


def _parsed(lines: bytes, counts: Counter[str], fields: dict[str, Any]) -> pl.DataFrame:
    records = pl.read_ndjson(lines, schema=fields | {"time": pl.String})
    if fields["time"] == pl.Datetime:
        records = records.with_columns(time=values.moments(records["time"]))
    ids = pl.Series(list(counts), dtype=pl.Categorical)
    of = ids.gather(np.repeat(np.arange(len(ids)), list(counts.values())))
    records = records.with_columns(of=of, failure=_failure()).drop("failures")
    # An empty column would take as much memory as a full one.
    needed = {"of", "correct", "outcome", "answer", *Slot._fields}
    return records.select(each.name for each in records if each.count() or each.name in needed)


def _counted(samples: pl.DataFrame, whole: bool) -> pl.DataFrame:
    """Without the samples that others replace."""
    keep = pl.lit(True)
    if (samples["outcome"] == Outcome.ERROR.value).any():
        # A failed call is asked again when its run resumes.
        is_last = pl.struct("of", *Slot._fields).is_last_distinct()
        keep = is_last | (pl.col("outcome") != Outcome.ERROR.value)
    if not whole and not samples["round"].is_between(1, ASIDE - 1).all():
        # Rounds below 1 are copies from a stored baseline, which fresh samples replace.
        own = pl.col("round") < ASIDE
        is_only_stored = pl.col("round").filter(own).max().over("of", "arm") < 1
        keep &= own & ((pl.col("round") > 0) | is_only_stored)
    return samples.filter(keep)


def _regraded(samples: pl.DataFrame, regradings: Sequence[Run], form: Form) -> pl.DataFrame:
    keys, fields = ["of", *Slot._fields], _fields(form) | {"of": pl.Categorical}
    blocks = (b"".join(lines) for run in regradings for lines in run.blocks("grade"))
    grades = pl.read_ndjson(b"".join(blocks), schema={name: fields[name] for name in keys + _GRADE})
    if "scores" not in samples.columns:
        samples = samples.with_columns(scores=pl.lit(None, fields["scores"]))
    return samples.update(grades.unique(keys, keep="last"), on=keys, include_nulls=True)
