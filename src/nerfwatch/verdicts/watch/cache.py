"""Replies that came from a cache, and so say nothing of the model as it is now."""

import math
from dataclasses import replace

import numpy as np
import polars as pl

from nerfwatch.stats.detector.odd import scan
from nerfwatch.stats.detector.signals import sources
from nerfwatch.verdicts.watch.series import PROBES, Series

# A run repeats itself when it has under this share of the usual new replies, by this many SDs.
FEW_NEW, REPEAT_SDS = 0.6, 5.0
# A reply that once took a second or more is too quick in a fifth of the time, if it also
# beats what a model can do.
QUICK_SHARE, INSTANT_SECONDS, MOST_TOKENS_A_SECOND = 0.2, 0.2, 1000
# With no slow reply to go by, it takes a long one at a pace that no host comes near.
LONG_REPLY, IMPOSSIBLE_TOKENS_A_SECOND, FEWEST_LENGTHS = 200, 5000, 3

_DAY, _LENGTH, _LATENCY, _AGAIN = map(pl.col, ("day", "length", "latency", "again"))
_SAID = ("answer_code", "length", "sketch")


def with_cached(series: Series) -> Series:
    """`series` with its column `cached` filled in, and without those that only this reads."""
    frame = _with_repeats(series.frame)
    cached = _DAY.is_in(_repeated_days(series, frame))
    ids = frame["reply_id"].drop_nulls()
    if ids.n_unique() < len(ids):
        cached |= _has_old_id()
    if frame["latency"].count():
        cached |= _DAY.is_in(_quickened_days(frame) + _instant_days(frame))
    flags = frame.select(cached & pl.col("scored")).to_series()
    return replace(
        series, frame=series.frame.drop("latency", "reply_id").with_columns(cached=flags)
    )


def _with_repeats(frame: pl.DataFrame) -> pl.DataFrame:
    """Adds `nth`, which counts a question's runs, and `again`: whether its run before had the
    same reply."""
    nth, key = pl.col("nth"), pl.col("key")
    known = pl.any_horizontal(pl.col(*_SAID).is_not_null())
    frame = frame.with_columns(
        nth=_DAY.rle_id().over("question") + 1, reply=pl.struct("question", *_SAID).hash()
    )
    # Among hashes this wide, only the same reply on the run before has a key that is one less.
    keys = frame.select(key=pl.col("reply") // 2 + nth)
    again = keys.select((key - 1).is_in(key.implode())).to_series()
    return frame.with_columns(again=pl.when(known & (nth > 1)).then(again))


def _has_old_id() -> pl.Expr:
    # Some servers give every reply one id, which then says nothing.
    own_id = pl.col("question").n_unique().over("reply_id") == 1
    reused = ~pl.struct("reply_id", "reply").is_first_distinct()
    return pl.col("reply_id").is_not_null() & own_id & reused


def _quickened_days(frame: pl.DataFrame) -> list[int]:
    """The days on which most replies were repeats that came far quicker than at first."""
    first = pl.when(pl.col("nth") == 1).then(_LATENCY).min().over("question")
    unreal = (_LATENCY < INSTANT_SECONDS) | (_LENGTH > MOST_TOKENS_A_SECOND * _LATENCY)
    quick = _AGAIN & (first >= 1) & (QUICK_SHARE * first > _LATENCY) & unreal
    # A one-word probe is quick from a model too, and would outvote the questions.
    probe = pl.col("family").eq_missing(PROBES)
    return _days_mostly(frame, quick, among=~probe | probe.all())


def _instant_days(frame: pl.DataFrame) -> list[int]:
    """The days on which most long replies were repeats that no model could have written so fast.

    This finds a cache that was already full on the first day, as after a calibration.
    """
    long = (_LENGTH >= LONG_REPLY) & _LATENCY.is_not_null()
    instant = _LENGTH > IMPOSSIBLE_TOKENS_A_SECOND * _LATENCY
    days = _days_mostly(frame, _AGAIN & instant, among=long)
    if not days:
        return []
    # Pace says nothing of a server that reports one length for all, or writes new replies as fast.
    replies = frame.filter(long)
    is_new = pl.col("reply").is_first_distinct() & (pl.col("nth") > 1)
    if replies["length"].n_unique() < FEWEST_LENGTHS:
        return []
    return [] if replies.filter(is_new).select(instant.mean() > 0.5).item() else days


def _days_mostly(frame: pl.DataFrame, condition: pl.Expr, among: pl.Expr) -> list[int]:
    days = frame.select("day", met=pl.when(among).then(condition.fill_null(False))).group_by("day")
    return days.agg(pl.col("met").mean()).filter(pl.col("met") > 0.5)["day"].to_list()


def _repeated_days(series: Series, frame: pl.DataFrame) -> list[int]:
    """The days on which replies that used to vary were those of the run before."""
    counts = frame.group_by("day").agg(asked=_AGAIN.count(), new=(~_AGAIN).sum()).sort("day")
    repeats, all_asked, all_new = [], 1, 0
    for run, (_, asked, new) in enumerate(counts.iter_rows()):
        usual = all_new / all_asked
        deviation = math.sqrt(asked * usual * (1 - usual) * (1 + asked / all_asked))
        if new < min(FEW_NEW * usual * asked, usual * asked - REPEAT_SDS * max(deviation, 1)):
            repeats.append(run)
        else:
            all_asked, all_new = all_asked + asked, all_new + new
    if not repeats:
        return []
    # A model that changes into one that always says the same has not been cached.
    changed = set(scan(sources(series.measures), np.ones(len(series.days), dtype=bool)).odd)
    for run in repeats:
        if run - 1 in changed:
            changed.add(run)
        else:
            changed.discard(run)
    return [int(series.days[run]) for run in repeats if run not in changed]
