"""How `score`, `correct`, `metric` and `outcome` are made to agree."""

import math
from collections.abc import Sequence

import polars as pl

from nerfwatch.errors import NerfwatchError
from nerfwatch.interchange.values import refuse
from nerfwatch.records import IN_COMPARE, Counts, Outcome, counted_as

Scale = tuple[float, float]
SHARE: Scale = (0, 1)
SAMPLE = ["item", "arm", "run", "unnamed", "nth"]
_SCORE, _CORRECT, _METRIC, _OUTCOME = map(pl.col, ("score", "correct", "metric", "outcome"))


def check_scale(scale: Scale | None) -> None:
    if scale is not None and not (len(scale) == 2 and -math.inf < scale[0] < scale[1] < math.inf):
        raise NerfwatchError("--scale needs the lowest score and then the highest, such as 1,10.")


def check_scores(samples: pl.DataFrame, scale: Scale | None) -> None:
    low, high = scale or SHARE
    may_be_share = _METRIC.is_not_null() & _SCORE.is_between(*SHARE)
    outside = samples.select(~_SCORE.is_between(low, high) & ~may_be_share).to_series()
    if outside.any():
        metric = samples["metric"][outside.arg_true()[0]]
        advice = f"It is outside {low:g} to {high:g}. Give its range with --scale LOW,HIGH."
        refuse(
            samples["score"], outside, f'The metric is "{metric}". {advice}' if metric else advice
        )


def shares_among(frames: Sequence[pl.DataFrame], scale: Scale | None) -> list[str]:
    """The metrics that `scale` is not meant for: they stay within 0 to 1, beside one that does not.

    All files decide together, since one model may score 1 of 10 throughout.
    """
    if scale is None:
        return []
    scores = pl.concat(frame.select("metric", "score") for frame in frames).drop_nulls("score")
    metrics = scores.group_by("metric").agg(share=_SCORE.is_between(*SHARE).all())
    shares = metrics.filter(pl.col("share") & ~pl.col("share").all())["metric"].drop_nulls()
    scaled = scores.filter(_METRIC.is_null() | ~_METRIC.is_in(list(shares)))
    for metric, score in scaled.filter(~_SCORE.is_between(*scale)).head(1).iter_rows():
        raise NerfwatchError(f'"{metric}" has the score {score:g}, outside --scale. Correct it.')
    return list(shares)


def settled(
    samples: pl.DataFrame, scale: Scale | None = None, shares: Sequence[str] = ()
) -> pl.DataFrame:
    """With scores from 0 to 1, where a failed call is never a wrong answer."""
    texts = samples.select("metric", "outcome").schema  # Texts or categories, as they came.
    if scale is not None:
        low, high = scale
        is_share = _METRIC.is_in(list(shares)).fill_null(False)
        scaled = (_SCORE - low) / (high - low)
        samples = samples.with_columns(score=pl.when(is_share).then(_SCORE).otherwise(scaled))
    samples = _with_one_score(samples)
    if samples["outcome"].has_nulls():
        samples = samples.with_columns(outcome=_evident_outcome(samples))
    fails = _OUTCOME.is_in(counted_as(IN_COMPARE, Counts.ZERO))
    score = pl.when(Outcome.OK.value == _OUTCOME).then(_SCORE).when(fails).then(0.0)
    return samples.with_columns(score=score).with_columns(correct=_SCORE == 1).cast(texts)


def _with_one_score(samples: pl.DataFrame) -> pl.DataFrame:
    """Where `correct` says something that a graded `score` does not, each is a metric."""
    mark = _CORRECT.cast(pl.Float64)
    is_graded = ((_SCORE > 0) & (_SCORE < 1)).any()
    if not samples.select(is_graded).item():
        return samples.with_columns(score=pl.coalesce(mark, _SCORE))
    disagrees = ((_SCORE == 1) != _CORRECT).any()
    if not samples.select(disagrees).item():
        return samples.with_columns(score=pl.coalesce(_SCORE, mark))
    both = (disagrees.over("metric") & (_SCORE.is_not_null() | mark.is_not_null())).alias("both")
    samples = samples.with_columns(both, _METRIC.cast(pl.String))
    marks = samples.filter("both").with_columns(
        score=mark, metric=(_METRIC + " passed").fill_null("correct")
    )
    scores = samples.with_columns(
        score=pl.when("both").then(_SCORE).otherwise(pl.coalesce(_SCORE, mark)),
        metric=pl.when("both").then(_METRIC.fill_null("score")).otherwise(_METRIC),
    )
    return pl.concat([scores, marks]).drop("both")


def _evident_outcome(samples: pl.DataFrame) -> pl.Expr:
    """An empty score is a failed call, unless it has a reply to a question that has no key."""
    if not samples["score"].has_nulls():
        return _OUTCOME.fill_null(Outcome.OK.value)
    replied = pl.any_horizontal(pl.col("answer", "output_tokens", "logprobs").is_not_null())
    keyed = samples["item"].filter(samples["score"].is_not_null()).unique()
    is_ok = _SCORE.is_not_null() | (replied & ~pl.col("item").is_in(keyed.implode()))
    ok, error = pl.lit(Outcome.OK.value), pl.lit(Outcome.ERROR.value)
    return _OUTCOME.fill_null(pl.when(is_ok).then(ok).otherwise(error))


def numbered(samples: pl.DataFrame) -> pl.DataFrame:
    """With the columns of SAMPLE, which the rows of one sample share."""
    nth = pl.int_range(pl.len()).over("item", "arm", "run", "metric")
    return samples.with_columns(nth=nth, unnamed=_METRIC.is_null())


def one_row_a_sample(samples: pl.DataFrame) -> pl.DataFrame:
    """Tidy samples with their metrics folded: `score` is the mean, and `correct` needs them all."""
    if not samples["metric"].count():
        return samples
    row, failed = pl.col("row"), _SCORE.is_null()
    rows = numbered(samples.select("item", "arm", "run", "metric", "score")).with_row_index("row")
    # A sample that one of its scorers failed on is an error as a whole, and is told by that row.
    folded = (
        rows.with_columns(failed_row=pl.when(failed).then(row))
        .group_by(SAMPLE)
        .agg(row.min(), pl.col("failed_row").min(), _SCORE.mean())
        .select(
            pl.coalesce("failed_row", row).alias("row"),
            score=pl.when(pl.col("failed_row").is_null()).then(_SCORE),
        )
        .sort("row")
    )
    no_metric = pl.lit(None, samples.schema["metric"])
    kept = samples[folded["row"]].with_columns(folded["score"], metric=no_metric)
    return kept.with_columns(correct=_SCORE == 1)
