"""A stored reference: one endpoint's answers, bought once and kept in a file that stands alone."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ValidationError

from nerfwatch.errors import NerfwatchError, RunStopped
from nerfwatch.files import content_hash, write_file
from nerfwatch.jobs.verify.plan import (
    PROBES_KEY,
    Settings,
    asked_with,
    call_of,
    own_questions,
    probes_for,
    settings_for,
)
from nerfwatch.jobs.verify.samples import labels_of, latest, row_of
from nerfwatch.ledger import Run
from nerfwatch.providers import Arm
from nerfwatch.questions import Question, keys_hash, questions_hash
from nerfwatch.records import Plan, Sample
from nerfwatch.sampling import Clock, Job, Runner, open_run, utc_now
from nerfwatch.study import Study
from nerfwatch.verdicts.verify import MOST_LOST, Heard

_AGAIN = "Record it again with: nerfwatch verify MODEL --stored NEW_FILE"
_ANSWERS_A_PROBE = 12
_FEWEST_REPLIES, _FEWEST_A_QUESTION = 200, 5


class ReferencePlan(Plan):
    repeats: int
    key_from_questions: bool = False


class Reference(BaseModel):
    nerfwatch_reference: Literal[1]
    model: str
    time: str
    settings: Settings
    # Of the samples' hashes. The user's own questions and replies stay out of the file, and so does
    # their key, except in files from before it was derived from the questions.
    key: str | None = None
    questions: str | None
    probes: dict[str, str]
    labels: dict[str, str]
    samples: list[Sample]

    def asked(self, own: Sequence[Question] | None) -> list[Question]:
        return list(own or ()) or [
            Question(item, prompt, None, family="probe", grader="none")
            for item, prompt in self.probes.items()
        ]

    def answer_key(self, own: Sequence[Question] | None) -> str:
        return self.key or _key_of(own or ())


def record_reference(
    study: Study, named: Mapping[str, Arm], path: Path, cap: float, clock: Clock = utc_now
) -> Run:
    arms, probing = list(named.values()), study.config.questions is None
    if probing:
        questions, key = probes_for(study.ledger, "reference"), PROBES_KEY
        repeats = _ANSWERS_A_PROBE
    else:
        questions = own_questions(study, arms)
        key = _key_of(questions)
        repeats = max(_FEWEST_A_QUESTION, math.ceil(_FEWEST_REPLIES / max(len(questions), 4)))
    path.parent.mkdir(parents=True, exist_ok=True)
    (name,) = named
    settings = settings_for(arms, probing)
    plan = ReferencePlan(repeats=repeats, key_from_questions=not probing)
    job = Job(asked_with(named, settings), questions, cap, study.config.limits, answer_key=key)
    calls = [call_of(name, question, turn) for turn in range(repeats) for question in questions]
    with open_run(study.ledger, "reference", job, plan, clock) as runner:
        # A round at a time, so that an endpoint that cannot serve as a reference costs little.
        for done in range(len(questions), len(calls) + 1, len(questions)):
            samples = runner.ask(calls[:done])
            if runner.stopped:
                raise RunStopped(
                    f"The reference is not complete. {runner.why} The same command resumes, with "
                    "a higher --max-spend if need be."
                )
            _check_answered(runner, samples, MOST_LOST if done == len(calls) else 0.5)
        run = runner.run()
        reference = Reference(
            nerfwatch_reference=1,
            model=name,
            time=run.header.time,
            settings=settings,
            key=key if probing else None,
            questions=None if probing else _hash_under(key, questions),
            probes={question.id: question.prompt for question in questions if probing},
            labels=labels_of(study.ledger, run) if probing else {},
            samples=[_as_stored(sample) for sample in latest(run.samples())],
        )
        write_file(path, reference.model_dump_json(exclude_defaults=True) + "\n")
        runner.writer.seal()
    return run


def read_reference(path: Path, own: Sequence[Question] | None) -> Reference:
    try:
        reference = Reference.model_validate_json(path.read_bytes())
    except ValidationError:
        raise NerfwatchError(f"{path} is not a whole stored reference. {_AGAIN}") from None
    if reference.questions and not own:
        raise NerfwatchError(f"{path} holds replies to your own questions. Add --questions FILE.")
    if own and not reference.questions:
        raise NerfwatchError(f"{path} holds answers to probes. Leave out --questions.")
    if own and reference.questions != _hash_under(reference.answer_key(own), own):
        raise NerfwatchError(f"The questions differ from those of {path}. {_AGAIN}")
    if not reference.asked(own):
        raise NerfwatchError(f"{path} holds no probes. {_AGAIN}")
    return reference


def _check_answered(runner: Runner, samples: Sequence[Sample], most_lost: float) -> None:
    lost = sum(not Heard.of(row_of(sample)).whole for sample in samples)
    if lost > most_lost * len(samples):
        # Resuming asks again only where a call failed, and could mend nothing else.
        if all(sample.answered for sample in samples):
            runner.writer.seal()
        raise RunStopped(
            f"No reference was stored: {lost} of {len(samples)} replies failed, or were "
            "empty, refused or cut off. If the model thinks at length, raise --max-tokens."
        )


def _as_stored(sample: Sample) -> Sample:
    kept = {"arm", "item", "round", "repeat", "position", "family", "outcome", "failures"}
    kept |= {"stop_reason", "usage", "reply_id", "answer", "logprobs", "wording"}
    return Sample(**{name: getattr(sample, name) for name in kept})


def _key_of(questions: Sequence[Question]) -> str:
    """Whoever lacks the questions cannot test a guess at a reply, and no secret has to be kept."""
    return content_hash(["reference", sorted(map(keys_hash, questions))])


def _hash_under(key: str, questions: Sequence[Question]) -> str:
    return content_hash([key, questions_hash(sorted(questions, key=lambda q: q.id))])
