"""A watch's transcripts: the replies from before a change, beside those since."""

from collections.abc import Collection
from dataclasses import replace

import polars as pl

from nerfwatch.interchange import one_row_a_sample
from nerfwatch.jobs.transcripts.transcript import Answer, Tally, Transcript, Transcripts
from nerfwatch.records import IN_WATCH, Counts, counted_as
from nerfwatch.tables import public_id
from nerfwatch.verdicts.watch import Status

# A year of replies would be more than a browser opens, or a person reads.
_MOST_REPLIES, _RUNS_AT_EACH_POINT = 10_000, 3


def runs_shown(status: Status) -> list[str | int]:
    """Every run or, of a long watch, those at its start, its change, its incidents and its end."""
    runs, few = [day.run for day in status.days], _RUNS_AT_EACH_POINT
    if status.samples <= _MOST_REPLIES:
        return runs
    since = [run for run in runs if not _is_before(run, status)]
    incidents = [incident.run for incident in status.incidents]
    chosen = {*runs[:few], *since[:few], *incidents[-few:], *runs[-few:]}
    return [run for run in runs if run in chosen]


def before_and_since(
    found: Transcripts, status: Status, samples: pl.DataFrame, shown: Collection[str | int]
) -> Transcripts:
    """`found` has one side: the replies of the runs `shown`. The tallies are of every run."""
    known = {transcript.item: transcript for transcript in found.questions}
    questions = []
    for item, family, *figures in _tallies(status, samples).iter_rows():
        transcript = known.get(public_id(item)) or Transcript(public_id(item), [[]], family)
        before: list[Answer] = []
        since: list[Answer] = []
        for answer in sorted(transcript.sides[0], key=lambda answer: answer.run):
            (before if _is_before(answer.run, status) else since).append(answer)
        tallies = [Tally(*figures[:2]), Tally(*figures[2:])]
        questions.append(replace(transcript, sides=[before, since], tallies=tallies))
    notes = list(found.notes)
    if len(shown) < len(status.days):
        notes.append(
            f"The scores are of all {len(status.days):,} runs. The replies are of {len(shown)}: "
            f"{', '.join(map(str, shown))}. The other replies are left out for size."
        )
    turn = _turn(status) if isinstance(_turn(status), str) else f"day {_turn(status)}"
    return Transcripts([f"Before {turn}", f"From {turn}"], questions, found.prompts, notes)


def _turn(status: Status) -> str | int:
    return status.last_run if status.compared_from is None else status.compared_from


def _is_before(run: str | int, status: Status) -> bool:
    return run < _turn(status)  # type: ignore[operator]


def _tallies(status: Status, samples: pl.DataFrame) -> pl.DataFrame:
    """Each question's family, and its points and samples before the turn and since."""
    turn = _turn(status)
    is_before = pl.col("run") < (pl.lit(turn).str.to_date() if isinstance(turn, str) else turn)
    is_scored = pl.col("outcome").is_in(counted_as(IN_WATCH, Counts.SCORE, Counts.ZERO))
    before, since = (pl.col("score").filter(is_scored & side) for side in (is_before, ~is_before))
    rows = one_row_a_sample(samples.filter(arm=status.arm)).group_by("item")
    return rows.agg(
        pl.col("family").min(),
        before.sum().alias("points before"),
        before.count().alias("samples before"),
        since.sum().alias("points since"),
        since.count().alias("samples since"),
    )
