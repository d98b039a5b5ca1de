"""Samples in the formats that other tools open."""

import re
from collections import defaultdict
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from nerfwatch.errors import NerfwatchError
from nerfwatch.files import replacing
from nerfwatch.interchange.names import with_public_ids
from nerfwatch.interchange.peers.inspect_logs import OWN_METADATA, OWN_SCORER
from nerfwatch.interchange.scores import SAMPLE, numbered
from nerfwatch.interchange.tidy import tidy
from nerfwatch.records import Outcome

if TYPE_CHECKING:
    from inspect_ai.log import EvalLog, EvalSample

# What a spreadsheet would run. Apostrophes before it are escaped too, so that reading is exact.
FORMULA = r"('*[=+\-@\t\r])"


def export(samples: pl.DataFrame, path: str | Path) -> list[Path]:
    """Write CSV, Parquet or one Inspect log an arm, by the suffix. Returns the files written."""
    samples, path = with_public_ids(tidy(samples)), Path(path)
    suffix = path.suffix.lower()
    if suffix not in (".csv", ".parquet", ".eval"):
        raise NerfwatchError(f"{path}: end the name in .csv, .parquet or .eval.")
    if samples.is_empty():
        raise NerfwatchError("There are no samples to export. Finish a run first.")
    try:
        if suffix == ".eval":
            return _write_logs(samples, path)
        with replacing(path) as partial, partial.open("wb") as file:
            if suffix == ".csv":
                escaped = pl.col(pl.String).str.replace(f"^{FORMULA}", "'${1}")
                samples.lazy().with_columns(escaped).sink_csv(file, quote_style="non_numeric")
            else:
                samples.lazy().sink_parquet(file)
    except OSError as error:
        raise NerfwatchError(
            f"{path}: {error.strerror or error}. Export to another place."
        ) from None
    return [path]


def unescaped(samples: pl.DataFrame) -> pl.DataFrame:
    """Without the apostrophes that keep a spreadsheet from running text as a formula."""
    escaped = samples.select(
        pl.col(pl.String).str.starts_with("'").any(),
        pl.col(pl.Categorical).cat.starts_with("'").any(),
    )
    texts = pl.selectors.by_name([column.name for column in escaped if column.item()])
    return samples.with_columns(texts.cast(pl.String).str.replace(f"^'{FORMULA}", "${1}"))


def _write_logs(samples: pl.DataFrame, path: Path) -> list[Path]:
    from inspect_ai.log import write_eval_log

    path.parent.mkdir(parents=True, exist_ok=True)
    arms = samples.partition_by("arm")
    paths = []
    for number, rows in enumerate(arms, 1):
        # The number keeps apart names that differ only in letter case or punctuation.
        name = re.sub(r"[^\w.]+", "-", rows["arm"][0], flags=re.ASCII)[:80]
        stem = path.stem if len(arms) == 1 else f"{path.stem}-{number}-{name}"
        paths.append(path.with_name(f"{stem}.eval"))
        write_eval_log(_log(rows), paths[-1].resolve(), format="eval")
    return paths


def _log(rows: pl.DataFrame) -> "EvalLog":
    from inspect_ai import log

    by_sample = numbered(rows.sort("run", maintain_order=True)).with_columns(
        pl.col("run").cast(pl.String), epoch=pl.struct(SAMPLE).rank("dense").over("item")
    )
    grouped = defaultdict(list)
    for row in by_sample.select(*rows.columns, "epoch").iter_rows(named=True):
        grouped[row["item"], row.pop("epoch")].append(row)
    samples = [_sample(epoch, own) for (_, epoch), own in grouped.items()]
    items = rows["item"].unique(maintain_order=True).to_list()
    metric = pl.col("metric").fill_null(OWN_SCORER)
    means = rows.drop_nulls("score").group_by(metric, maintain_order=True).agg(pl.mean("score"))
    scores = [
        log.EvalScore(
            name=name,
            scorer=name,
            metrics={"accuracy": log.EvalMetric(name="accuracy", value=mean)},
        )
        for name, mean in means.iter_rows()
    ]
    completed = sum(not sample.error for sample in samples)
    return log.EvalLog(
        status="success",
        eval=log.EvalSpec(
            created=datetime.now(UTC).isoformat(timespec="seconds"),
            task="nerfwatch",
            dataset=log.EvalDataset(samples=len(items), sample_ids=items),
            model=rows["arm"][0],
            config=log.EvalConfig(epochs=max(sample.epoch for sample in samples)),
        ),
        results=log.EvalResults(
            total_samples=len(samples), completed_samples=completed, scores=scores
        ),
        samples=samples,
    )


def _sample(epoch: int, rows: list[dict[str, Any]]) -> "EvalSample":
    from inspect_ai.log import EvalError, EvalSample
    from inspect_ai.model import ModelOutput
    from inspect_ai.scorer import CORRECT, INCORRECT, Score

    marks = {1: CORRECT, 0: INCORRECT}
    scores = {
        row["metric"] or OWN_SCORER: Score(
            value=marks.get(row["score"], row["score"]), answer=row["answer"]
        )
        for row in rows
        if row["score"] is not None
    }
    filled = [{name: cell for name, cell in row.items() if cell is not None} for row in rows]
    row = rows[0]
    failed = not scores and row["outcome"] != Outcome.OK
    error = EvalError(message=row["reason"] or row["outcome"], traceback="", traceback_ansi="")
    return EvalSample(
        id=row["item"],
        epoch=epoch,
        input=row["item"],  # Samples hold no question text.
        target="",
        output=ModelOutput.from_content(row["served_model"] or row["arm"], row["answer"] or ""),
        scores=scores or None,
        error=error if failed else None,
        total_time=row["latency"],
        metadata={OWN_METADATA: filled},
    )
