"""Tidy samples in, a verification out."""

import math
from collections import Counter
from collections.abc import Iterator
from typing import Any

import polars as pl

from nerfwatch.errors import NerfwatchError
from nerfwatch.interchange import check_picked, one_row_a_sample, tidy
from nerfwatch.stats.identity import Probe
from nerfwatch.stats.interval import Interval
from nerfwatch.text import count
from nerfwatch.verdicts.verify.heard import Replies, replies_of
from nerfwatch.verdicts.verify.result import Difference, Tell, Verification
from nerfwatch.verdicts.verify.tells import token_tells
from nerfwatch.verdicts.verify.trial import SAME_BELOW, Trial, replay

NO_LOGPROBS = "Quantisation cannot be ruled out without log probabilities from both models."
_MOST_DIFFERENCES = 10


def verify(samples: Any, reference: str, suspect: str, *, suspects: int = 1) -> Verification:
    """Whether `suspect` answers as `reference` does. `samples` need `item`, `arm` and `answer`.

    Up to 200 answers to each question are compared. `calls` is the number that a live run would
    have needed. With several `suspects` to judge, give their number, so that they share the error
    rate.
    """
    samples = one_row_a_sample(tidy(samples))
    if reference == suspect:
        raise NerfwatchError(
            f'"{reference}" is both the reference and the suspect. Name two models.'
        )
    check_picked(samples["arm"].unique().to_list(), reference, suspect)
    both = samples.filter(pl.col("arm").is_in([reference, suspect]))
    if not both["answer"].count():
        raise NerfwatchError('The results have no answers. Put each reply in a column "answer".')
    # A question with one answer from the reference has no habit to show.
    asked = both.filter(arm=reference)["item"].value_counts().filter(pl.col("count") > 1)
    return judged(both, reference, suspect, Trial(asked["item"].to_list(), suspects))


def judged(samples: pl.DataFrame, reference: str, suspect: str, trial: Trial) -> Verification:
    """The verification that comes of feeding a new `trial` all that the two arms said."""
    ours, theirs = samples.filter(arm=reference), samples.filter(arm=suspect)
    replies = replies_of(ours, "reference"), replies_of(theirs, "suspect")
    needed = _play_out(trial, *replies)
    duel, verdict = trial.duel, trial.verdict or "inconclusive"
    found = duel.evidence.fired
    missed = math.ceil(100 * duel.missed_share()) / 100 if verdict == "same" else None
    costs = pl.concat([ours["cost"], theirs["cost"]])
    questions = replies[0].keys() | replies[1].keys() | duel.probes.keys()
    unseen = len(questions) - sum(len(probe.said) > 1 for probe in duel.probes.values())
    return Verification(
        verdict=verdict,
        reference=reference,
        suspect=suspect,
        distance=_within(duel.size(), 1),
        logprob_shift=_within(duel.logprob_shift(), math.inf),
        found_in=("answers" if duel.evidence.in_answers else "logprobs") if found else None,
        logprobs=trial.has_logprobs(),
        missed_share=missed,
        why_inconclusive=(trial.doubt() or "too-few") if verdict == "inconclusive" else None,
        lost={reference: trial.reference.lost, suspect: trial.suspect.lost},
        differences=_differences(duel.probes) if found else [],
        tells=[*_repeat_tells(trial, reference, suspect), *token_tells(ours, theirs)],
        unchecked=list(_unchecked(trial, missed, unseen)),
        questions=sum(bool(probe.said) for probe in duel.probes.values()),
        calls=2 * needed,
        spend=float(costs.sum()) if costs.count() else None,
        simulated=bool(ours["simulated"].any() or theirs["simulated"].any()),
    )


def _play_out(trial: Trial, reference: Replies, suspect: Replies) -> int:
    """Feed the trial everything, and return the pairs after which its last verdict first came.

    A live run stops there. What is on record beyond that may still overturn it.
    """
    first: dict[str | None, int] = {}
    for _ in replay(trial, reference, suspect):
        # Until a test fires, there is only `same` to wait for.
        if trial.duel.evidence.fired or "same" not in first:
            first.setdefault(trial.settle(), trial.duel.asked)
    trial.take_unpaired(reference, suspect)
    verdict, size = trial.settle(ended=True), trial.duel.size()
    # The limits that showed `same` wobble as answers are added. That alone does not undo it.
    stands = "same" in first and not trial.doubt() and size and size.high < SAME_BELOW
    if verdict == "inconclusive" and stands:
        verdict = trial.verdict = "same"
    if verdict == "inconclusive":
        return trial.duel.asked
    return first.get(verdict, trial.duel.asked)


def _within(found: Interval | None, most: float) -> Interval | None:
    if found is None:
        return None
    ends = (found.estimate, found.low, found.high)
    return Interval(*(round(min(max(end, 0.0), most), 4) for end in ends))


def _differences(probes: dict[str, Probe]) -> list[Difference]:
    ranked = []
    for item, probe in probes.items():
        said = probe.said
        apart = said.means().within - said.means().across if len(said) > 1 else 0
        if apart <= 0:
            continue
        ours, theirs = (Counter(a.text for a in arm) for arm in (said.reference, said.suspect))
        if ours == theirs:
            continue
        one, other = (ours - theirs).most_common()[0][0], (theirs - ours).most_common()[0][0]
        difference = Difference(item, len(said), one, ours[one], other, theirs[other])
        ranked.append((apart * (len(said) - 1) / (len(said) + 1), difference))
    return [each for _, each in sorted(ranked, key=lambda pair: -pair[0])[:_MOST_DIFFERENCES]]


def _repeat_tells(trial: Trial, *names: str) -> Iterator[Tell]:
    sides = (trial.reference, trial.suspect)
    for name, side, steady in zip(names, sides, trial.steady(), strict=True):
        if side.cached:
            yield Tell("cache", name, side.cached)
        elif steady and trial.was_surveyed():
            yield Tell("never-varies", name, side.calls)


def _unchecked(trial: Trial, missed: float | None, unseen: int) -> Iterator[str]:
    if trial.verdict == "different":
        return
    if not trial.has_logprobs():
        yield NO_LOGPROBS
    if missed is not None:
        yield f"Another model could be answering up to {missed:.0%} of the calls unnoticed."
        if unseen:
            yield f"{count(unseen, 'question')} had too few answers to be checked."
