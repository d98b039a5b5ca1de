"""A judge's preferences as scores, and whether that judge can be believed.

A reply scores the share of the two rulings that it won, so a drop is losses minus wins, as it is
with keys.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import polars as pl

from nerfwatch.records import Failure, Outcome
from nerfwatch.stats.betting import Risks, score_interval
from nerfwatch.stats.paired import ALPHA
from nerfwatch.verdicts.compare.decision import PASSES, Decision
from nerfwatch.verdicts.compare.describe import points
from nerfwatch.verdicts.compare.result import JudgeSummary, Why
from nerfwatch.verdicts.compare.terms import FEWEST_UNITS, too_many_failed

# A judge that guesses spots five decoys of six in both orders once in 200 times.
_FEWEST_SPOTTED, _SHARE_SPOTTED = 5, 0.8
_MOST_BY_ORDER = 0.75


@dataclass(frozen=True)
class Duel:
    """A reply of the baseline's against a rival, as the ledger holds it."""

    rival: Literal["candidate", "repeat", "decoy"]
    arm: str
    item: str
    round: int
    """The rival's."""
    votes: Sequence[float | None] = ()
    """For the rival, shown first and then second. There are none if either gave no reply."""
    longer: int = 0
    """1 if the rival is the longer, and −1 if the shorter."""
    same: bool = False

    @property
    def share(self) -> float | None:
        read = [vote for vote in self.votes if vote is not None]
        return sum(read) / 2 if len(read) == 2 else None


def baseline_round(round_: int) -> int:
    """The one that meets a candidate's. The baseline's second is its own repeat."""
    return round_ if round_ == 1 else round_ + 1


def scored(
    samples: pl.DataFrame, duels: Sequence[Duel], baseline: str, candidate: str
) -> pl.DataFrame:
    """The two models' samples that have met, with their scores. A lone reply wins."""
    points_won: list[tuple[str, str, int, float | None, bool]] = []
    is_ok = pl.col("outcome") == Outcome.OK
    no_reply = set(samples.filter(~is_ok).select("arm", "item", "run").iter_rows())
    for duel in duels:
        ours = baseline, duel.item, baseline_round(duel.round)
        theirs = candidate, duel.item, duel.round
        # A failed call that a resumed run has mended waits for its ruling.
        is_settled = duel.votes or {ours, theirs} & no_reply
        if (duel.rival, duel.arm) == ("candidate", candidate) and is_settled:
            share, unread = duel.share, None in duel.votes
            points_won.append((*ours, 1 - (share or 0.0), False))
            points_won.append((*theirs, share if duel.votes else 1.0, unread))
    keys = {"arm": pl.String, "item": pl.String, "run": pl.Int64}
    won = pl.DataFrame(points_won, keys | {"won": pl.Float64, "unread": pl.Boolean}, orient="row")
    won = won.cast({name: samples.schema[name] for name in keys})

    def if_unread(name: str, value: str) -> pl.Expr:
        marked = pl.when("unread").then(pl.lit(value)).otherwise(pl.col(name).cast(pl.String))
        return marked.cast(samples.schema[name]).alias(name)

    met = samples.join(won, on=list(keys), maintain_order="left").with_columns(
        if_unread("outcome", Outcome.ERROR.value),
        if_unread("failure", Failure.NO_JUDGEMENT.value),
        score=pl.when(is_ok).then("won").otherwise("score"),
    )
    met = met.select(samples.columns).with_columns(correct=pl.col("score") == 1)
    if not met["score"].count():
        return met
    # With no score, the baseline's repeat only keeps the later rounds in their places.
    repeat = samples.filter(arm=baseline, run=2).with_columns(
        outcome=pl.lit(Outcome.OK.value, samples.schema["outcome"]),
        score=pl.lit(None, pl.Float64),
        correct=pl.lit(None, pl.Boolean),
    )
    return pl.concat([met, repeat])


def judge_summary(duels: Sequence[Duel], model: str, candidate: str) -> JudgeSummary:
    own = [duel for duel in duels if (duel.rival, duel.arm) == ("candidate", candidate)]
    repeats = [duel for duel in duels if duel.rival == "repeat"]
    decoys = [duel for duel in duels if duel.rival == "decoy" and duel.votes]
    votes = [vote for duel in (*own, *repeats, *decoys) for vote in duel.votes]
    for_first = [
        vote == 1 - place
        for duel in (*own, *repeats)
        for place, vote in enumerate(duel.votes)
        if vote in (0, 1)
    ]
    judged = [duel for duel in own if duel.share is not None]
    differing = [duel for duel in judged if not duel.same]
    shares, noise = _shares(own), 1 - 2 * np.array(_shares(repeats))
    for_longer = [
        (duel.longer > 0) == (share > 0.5)
        for duel, share in zip(judged, shares, strict=True)
        if duel.longer and share != 0.5
    ]
    return JudgeSummary(
        model=model,
        calls=len(votes),
        unreadable=votes.count(None),
        unjudged=sum(None in duel.votes for duel in own),
        wins=sum(share > 0.5 for share in shares),
        ties=shares.count(0.5),
        losses=sum(share < 0.5 for share in shares),
        noise=points(score_interval(noise, Risks(ALPHA, ALPHA))) if len(noise) else None,
        repeats=len(noise),
        repeats_split=int(np.count_nonzero(noise)),
        first_share=_percent(for_first),
        differing=len(differing),
        by_order=sum(set(duel.votes) == {0, 1} for duel in differing),
        longer_share=_percent(for_longer),
        decoys=len(decoys),
        decoys_spotted=_shares(decoys).count(0),
        decoys_preferred=sum(1 in duel.votes for duel in decoys),
    )


def believed(decision: Decision, judge: JudgeSummary) -> Decision:
    """The decision, unless it would pass a candidate, or buy more, on a judge that is in doubt."""
    why = _doubt(judge, shows_gain=decision.verdict == "improvement")
    could_pass = decision.verdict in (*PASSES, "inconclusive")
    is_cut_short = decision.why in ("capped", "unfinished") and not is_hopeless(judge)
    lacks_replies = decision.why == "failed-calls" and why != "judge-unreadable"
    if why is None or not could_pass or is_cut_short or lacks_replies:
        return decision
    findings = [replace(each, verdict="inconclusive", why=why) for each in decision.findings]
    return replace(decision, verdict="inconclusive", why=why, ask=None, findings=findings)


def is_hopeless(judge: JudgeSummary) -> bool:
    """Whether further rulings would be money wasted."""
    is_unreadable = judge.calls >= 4 * FEWEST_UNITS and judge.unreadable > judge.calls / 2
    is_fooled = judge.decoys >= FEWEST_UNITS and judge.decoys_preferred == judge.decoys
    return is_unreadable or is_fooled


def _doubt(judge: JudgeSummary, shows_gain: bool) -> Why | None:
    if too_many_failed(judge.unreadable, judge.calls):
        return "judge-unreadable"
    if judge.differing >= FEWEST_UNITS and judge.by_order > _MOST_BY_ORDER * judge.differing:
        return "judge-order"
    # A gain itself shows that the judge tells replies apart, but not that it takes the better.
    good = judge.decoys - judge.decoys_preferred if shows_gain else judge.decoys_spotted
    if good >= max(_SHARE_SPOTTED * judge.decoys, _FEWEST_SPOTTED):
        return None
    if judge.first_share in (0, 100) and judge.decoys_preferred == judge.decoys:
        return "judge-order"
    return "judge-blind"


def _shares(duels: Sequence[Duel]) -> list[float]:
    return [duel.share for duel in duels if duel.share is not None]


def _percent(flags: Sequence[bool]) -> float | None:
    return round(100 * sum(flags) / len(flags), 9) if flags else None
