"""Grading stored replies again, for free. The old grades stay in the ledger."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from datetime import datetime

from nerfwatch.errors import NerfwatchError
from nerfwatch.grading import OwnGraders, version_of
from nerfwatch.ledger import Ledger, Run, RunWriter, grader_version, standing
from nerfwatch.questions import Question, graders_of, questions_hash
from nerfwatch.records import Outcome, Record, Sample, Score, Slot
from nerfwatch.sampling.checking import hearings, own_marks
from nerfwatch.sampling.job import asked_hash, by_id
from nerfwatch.sampling.scoring import FirstReleaseMarker, Marker

_GRADE = (*Slot._fields, "outcome", "correct", "scores", "answer")


def regrade(
    ledger: Ledger, runs: Sequence[Run], questions: Sequence[Question], now: datetime, reason: str
) -> int:
    """Grade the replies of `runs` by `questions`. Gives how many grades differ from the first."""
    named = by_id(questions)
    keyed = first = Marker.of(questions)
    if not all(run.header.answer_key for run in runs):
        first = FirstReleaseMarker(questions, ledger.runs())
    grades, changed = [], 0
    with closing(OwnGraders()) as own:
        for run in runs:
            marker = keyed if run.header.answer_key else first
            for sample, again in _graded_again(ledger, run, named, marker, own):
                if _marks(again) != _marks(sample):
                    changed += 1
                line = again.line()
                grades.append({"of": run.id} | {name: line.get(name) for name in _GRADE})
    version = version_of(graders_of(questions))
    header: Record = {
        "runs": [run.id for run in runs],
        "grader_version": version,
        "questions": questions_hash(questions),
        "what": f"Graded {len(grades)} replies again; {changed} changed.",
        "reason": reason,
    }
    with RunWriter.start(ledger, "regrade", now, header) as writer:
        for grade in grades:
            writer.append("grade", grade)
        writer.seal()
    return changed


def _graded_again(
    ledger: Ledger, run: Run, named: Mapping[str, Question], marker: Marker, own: OwnGraders
) -> Iterator[tuple[Sample, Sample]]:
    bought = ledger.kept(run.id)
    replies = {kept.slot: kept for kept in bought if not kept.by_judge}
    rulings = {(kept.slot, kept.asked): kept.result.text for kept in bought if kept.by_judge}
    for sample in filter(_is_graded, run.samples()):
        kept, question = replies.get(sample.slot), named.get(sample.item)
        if kept is None:
            raise NerfwatchError(
                f"Some replies of run {run.id} are missing from {ledger.private}, and grading only "
                "the rest would bias the result. Run this on the machine that made the run."
            )
        if question is None or question.prompt != kept.prompt:
            raise NerfwatchError(
                f'Question "{sample.item}" is missing, or has changed since run {run.id} asked it. '
                "Restore it: only answers and graders may change."
            )
        if question.grader == "rubric":  # Its judgement stands.
            continue
        marks = own_marks(own, question, kept.result)
        for check, judge, chat in hearings(question, kept.result.shown):
            mark = judge.read(rulings.get((sample.slot, asked_hash(chat)), ""))
            if mark is None:
                raise NerfwatchError(
                    f'Question "{sample.item}" has a rubric that no judge saw in run {run.id}, '
                    "and regrade calls no judge. Run a new comparison."
                )
            marks.append((check, {None: mark}))
        yield sample, marker.marked(sample, question, kept.result, marks)


def _marks(sample: Sample) -> set[Score]:
    return set(sample.scores) or {Score(0)}


def regrade_if_outdated(
    ledger: Ledger, runs: Sequence[Run], questions: Sequence[Question], now: datetime
) -> None:
    """Bring runs up to this release's grader, so that an upgrade costs no baseline."""
    regradings, version = standing(ledger.runs(), "regrade"), version_of(graders_of(questions))
    outdated = [
        run
        for run in runs
        if grader_version(run, regradings) < version and _has_all_replies(ledger, run)
    ]
    if outdated:
        regrade(ledger, outdated, questions, now, f"The grader is now version {version}.")


def _has_all_replies(ledger: Ledger, run: Run) -> bool:
    kept = {reply.slot for reply in ledger.kept(run.id)}
    return bool(kept) and all(sample.slot in kept for sample in run.samples() if _is_graded(sample))


def _is_graded(sample: Sample) -> bool:
    return not sample.stored and sample.outcome in (Outcome.OK, Outcome.UNPARSABLE)
