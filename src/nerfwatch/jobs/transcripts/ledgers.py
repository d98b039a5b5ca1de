"""Transcripts of our own runs: the ledger's grades, beside the private folder's text."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from nerfwatch.errors import NerfwatchError
from nerfwatch.grading import grade, grader_named
from nerfwatch.interchange import ASIDE
from nerfwatch.jobs.asked import Asked, Paper, kept_paper
from nerfwatch.jobs.compare import PAIRWISE_JUDGE, ComparePlan, duels_of
from nerfwatch.jobs.transcripts.transcript import Answer, Transcript, Transcripts
from nerfwatch.jobs.watch import questions_here
from nerfwatch.ledger import Run, regradings, watch_runs
from nerfwatch.questions import Question
from nerfwatch.records import IN_COMPARE, IN_WATCH, Kept, Outcome, Reply, Sample, Slot
from nerfwatch.study import Study
from nerfwatch.tables import public_id
from nerfwatch.text import count
from nerfwatch.verdicts.compare import DIAGNOSIS, Duel


@dataclass(frozen=True)
class _Taken:
    sample: Sample
    day: str | None
    kept: Sequence[Kept]  # Its reply, and what was said of that.


def comparison_transcripts(study: Study, run: Run, runs: Sequence[Run]) -> Transcripts:
    plan, paper = run.plan(ComparePlan), kept_paper(study.ledger, run.id)
    # The comparison has copies of a stored baseline's samples, but not of its replies.
    stored = study.ledger.kept(plan.stored.id) if plan.stored else []
    stored = [replace(kept, arm=plan.compared[0]) for kept in stored]
    taken = list(_taken(study, run, runs, stored))
    own = [each for each in taken if each.sample.arm in plan.compared]
    found = _transcripts(study, plan.compared, own, paper)
    _add_rulings(found, duels_of(run), taken)
    notes = list(found.notes)
    if not (paper.questions or paper.protected):
        notes.append(
            "This comparison did not keep its expected answers. Those shown here are from the "
            "question file that nerfwatch.toml names, as it is today."
        )
    return replace(found, prompts=paper.prompts, notes=notes)


def watch_transcripts(
    study: Study, runs: Sequence[Run], arm: str, days: Collection[str | int]
) -> Transcripts:
    chosen = [run for run in watch_runs(runs, arm) if run.header.day in days]
    taken = [each for run in chosen for each in _taken(study, run, runs) if each.sample.arm == arm]
    return _transcripts(study, [arm], taken, Paper())


def _taken(
    study: Study, run: Run, runs: Sequence[Run], stored: Sequence[Kept] = ()
) -> Iterator[_Taken]:
    kept = defaultdict(list)
    for is_stored, lines in ((False, study.ledger.kept(run.id)), (True, stored)):
        for line in lines:
            kept[is_stored, _public(line.slot)].append(line)
    for sample in _newest(run, runs):
        yield _Taken(sample, run.header.day, kept[sample.stored, _public(sample.slot)])


def _public(slot: Slot) -> Slot:
    """The first release stored an id that is a question's text as it was."""
    return slot._replace(item=public_id(slot.item))


def _newest(run: Run, runs: Sequence[Run]) -> list[Sample]:
    """Each call's last sample, under its newest grade."""
    lines = {Slot.of(line): line for line in run.lines("sample")}
    for later in regradings(run, runs):
        for again in later.lines("grade"):
            slot = Slot.of(again)
            if again["of"] == run.id and slot in lines:
                lines[slot].pop("scores", None)
                lines[slot] |= again
    return [Sample.from_line(lines[slot]) for slot in sorted(lines)]


def _transcripts(
    study: Study, arms: Sequence[str], taken: Sequence[_Taken], paper: Paper
) -> Transcripts:
    by_item = defaultdict(list)
    for each in taken:
        by_item[public_id(each.sample.item)].append(each)
    # Older records do not say which questions are protected, but their files do.
    here = questions_here(study)
    protected = {question.id for question in here if question.protected}.union(paper.protected)
    today = {} if paper.questions else {question.id: question for question in here}
    replaced = any(
        each.sample.arm == arms[0] and not each.sample.stored and each.sample.round < ASIDE
        for each in taken
    )
    found, lost = [], 0
    for item, own in by_item.items():
        lines = [line for each in own for line in each.kept]
        transcript = Transcript(item, [[] for _ in arms], own[-1].sample.family)
        transcript.protected = item in protected or any(line.protected for line in lines)
        question = paper.questions.get(item) or _as_asked(today.get(item), lines)
        if question and not transcript.protected:
            transcript.prompt, transcript.expected = question.prompt, question.expected
            transcript.own_id, transcript.gist = question.own_id, lines[-1].prompt if lines else ""
        for each in own:
            # A reply may quote its question, and a judge may quote both.
            shown = replace(each, kept=()) if transcript.protected else each
            answer = _answer(shown, question, replaced)
            transcript.sides[arms.index(each.sample.arm)].append(answer)
            if each.sample.answered and not each.kept:
                lost += 1
        found.append(transcript)
    missing = (
        f"The text of {count(lost, 'sample')} is not on this machine. It is in the private folder "
        "of the place where the calls were made."
    )
    return Transcripts(arms, found, notes=[missing] if lost else [])


def _add_rulings(found: Transcripts, duels: Sequence[Duel], taken: Sequence[_Taken]) -> None:
    """Give each candidate's reply what a pairwise judge made of it."""
    said = {each.sample.slot: each.kept[-1].result.text for each in taken if each.kept}
    questions = {transcript.item: transcript for transcript in found.questions}
    for duel in (duel for duel in duels if duel.rival == "candidate"):
        transcript, side = questions[duel.item], found.sides.index(duel.arm)
        # The judge's first four calls on a question are for the decoy and the baseline's repeat.
        slots = (Slot(PAIRWISE_JUDGE, duel.item, duel.round, 2 * side + at) for at in (3, 4))
        words = [
            f"[With this reply as {letter}]\n{said[slot]}"
            for letter, slot in zip("AB", slots, strict=True)
            if slot in said and not transcript.protected
        ]
        answers = transcript.sides[side]
        for place, answer in enumerate(answers):
            if answer.run == duel.round and answer.outcome is Outcome.OK:
                share = duel.share if duel.votes else 1.0  # The baseline gave no reply.
                scores: dict[str | None, float] = {} if share is None else {None: share}
                answers[place] = replace(answer, scores=scores, words=words, is_preference=True)


def _as_asked(question: Question | None, lines: Sequence[Kept]) -> Asked | None:
    """Today's question, unless the run asked another under its id."""
    if not lines:
        return None
    is_same = question and question.prompt == lines[-1].prompt
    return Asked.of(question) if question and is_same else Asked(prompt=lines[-1].prompt)


def _answer(taken: _Taken, question: Asked | None, stored_is_replaced: bool) -> Answer:
    sample = taken.sample
    scores = sample.marks(IN_WATCH if taken.day else IN_COMPARE)
    replies = [line.result for line in taken.kept if not line.by_judge]
    text = replies[-1].shown if replies else None
    is_wrong = sample.outcome is Outcome.OK and scores == {None: 0}
    return Answer(
        run=taken.day or sample.round,
        when=taken.day or _when(sample),
        outcome=sample.outcome,
        scores=scores,
        text=text,
        read=_misread(replies[-1], question) if replies and question and is_wrong else None,
        reason=sample.reason,
        words=[line.result.text for line in taken.kept if line.by_judge],
        tokens=sample.output_tokens,
        counts=sample.round < ASIDE and not (sample.stored and stored_is_replaced),
    )


def _when(sample: Sample) -> str:
    if sample.round >= ASIDE:
        return "asked again" if sample.round >= DIAGNOSIS else "check of the stored baseline"
    return f"stored run {sample.round}" if sample.stored else f"run {sample.round}"


def _misread(reply: Reply, question: Asked) -> str | None:
    """The wrong answer in `reply`. The ledger has only its hash, so it is read again."""
    if reply.tool_calls:  # They are shown as they were read.
        return None
    with suppress(NerfwatchError):
        if question.grader and not grader_named(question.grader).slow:
            found = grade(reply.text, question.target, question.grader, question.choices)
            return None if found.correct else found.answer
    return None
