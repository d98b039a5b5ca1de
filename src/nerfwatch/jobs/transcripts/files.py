"""Transcripts of result files and other tools' logs."""

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from nerfwatch.interchange.replies import TracedSample, traced_parts
from nerfwatch.interchange.results import Part, Source
from nerfwatch.jobs.transcripts.transcript import Answer, Transcript, Transcripts
from nerfwatch.records import Outcome
from nerfwatch.tables import public_id


def file_transcripts(
    sources: Mapping[Path, Source],
    parts: Sequence[Part],
    arms: Sequence[str],
    runs: Collection[str | int] | None = None,
) -> Transcripts:
    """With the replies of `runs` alone, if they are given."""
    found: dict[str, Transcript] = {}
    for side, samples in enumerate(traced_parts(sources, parts, arms)):
        for sample in samples:
            item, trace = public_id(sample.rows[0]["item"]), sample.trace
            if item not in found:
                found[item] = Transcript(item, [[] for _ in arms], sample.rows[0]["family"])
            transcript, answer = found[item], _answer(sample)
            if trace and not transcript.prompt:
                transcript.prompt, transcript.expected = trace.question, trace.expected
                transcript.own_id = trace.id
            if runs is None or answer.run in runs:
                transcript.sides[side].append(answer)
    answers = (each for one in found.values() for side in one.sides for each in side)
    has_text = any(answer.text is not None for answer in answers)
    notes = [] if has_text else ["These files hold no replies, only their grades."]
    return Transcripts(arms, list(found.values()), notes=notes)


def _answer(sample: TracedSample) -> Answer:
    first, trace, reply = sample.rows[0], sample.trace, sample.reply
    run = first["run"]
    outcomes = {Outcome(row["outcome"]) for row in sample.rows}
    said = reply.words.items() if reply else []
    is_read = reply and first["answer"] and first["answer"] != reply.text.strip()
    return Answer(
        run=run if isinstance(run, int) else run.isoformat(),
        when=f"run {run}" if isinstance(run, int) else run.isoformat(),
        # One scorer may have read an answer where another found none.
        outcome=Outcome.OK if Outcome.OK in outcomes else Outcome(first["outcome"]),
        scores={row["metric"]: row["score"] for row in sample.rows if row["score"] is not None},
        text=reply.text if reply else first["answer"],
        read=first["answer"] if is_read and not first["answer"].startswith("#") else None,
        reason=first["reason"] or first["failure"],
        words=[f"{metric}: {words}" if metric else words for metric, words in said],
        prompt=reply.question if reply and trace and reply.question != trace.question else "",
        tokens=first["output_tokens"],
    )
