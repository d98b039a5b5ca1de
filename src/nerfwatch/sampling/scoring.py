"""From a reply to what the ledger says of it."""

import hashlib
import hmac
import math
import re
from collections.abc import Sequence
from typing import Self

from nerfwatch.files import content_hash
from nerfwatch.grading import CHECKS, Check, Grade, Marks, combined, final_text, grade, grader_named
from nerfwatch.ledger import Run
from nerfwatch.questions import Question, has_key, keys_hash
from nerfwatch.records import Limits, Outcome, Reply, Sample, Score
from nerfwatch.sampling.checking import Marked

_ANSWER = re.compile(rb'"answer":"(\w+)"')


def ungraded(sample: Sample, reply: Reply, question: Question, limits: Limits) -> Sample | None:
    """The sample with its outcome, if its reply is not one to be graded."""
    if reply.rejection:
        return sample.but(outcome=Outcome.REJECTED, reason=reply.rejection)
    if reply.stop_reason == "refusal":
        return sample.but(outcome=Outcome.REFUSED, reason="refusal")
    if not has_key(question):
        return None
    if reply.stop_reason == "max_tokens":
        return sample.but(outcome=Outcome.CUT_OFF)
    for name, value, limit in (
        ("cost", sample.uncached_cost, question.max_cost or limits.max_cost),
        ("latency", sample.latency, question.max_latency or limits.max_latency),
    ):
        if value and limit and value > limit:
            return sample.but(outcome=Outcome.OVER_LIMIT, reason=name)
    return None


class Marker:
    """Grades replies, and hides them: a right answer in the clear would publish the key."""

    def __init__(self, secret: object) -> None:
        self._key = _key(secret)
        # Published, so that hashes under different keys are never compared.
        self.name: str | None = self._hidden("name")

    @classmethod
    def of(cls, questions: Sequence[Question]) -> Self:
        """Keyed by all the questions and all their answers.

        Whoever lacks the answers cannot test a guess at one, and any machine that has them gets
        the same hashes, with no secret to carry or lose.
        """
        return cls(_secret(questions))

    def marked(
        self, sample: Sample, question: Question, reply: Reply, others: Marked | None = None
    ) -> Sample:
        """`others` has the marks of the checks that our own graders do not make."""
        ours = [check for check in question.all_checks if grader_named(check.grader).build]
        grades = [_grade(check, question, reply) for check in ours]
        marked: Marked = [(c, {None: float(g.correct)}) for c, g in zip(ours, grades, strict=True)]
        marked += others or []
        sample = sample.but(outcome=Outcome.OK, logprobs=self._logprobs(question, reply))
        if question.grader == CHECKS:
            return _scored(sample, combined(marked, question.threshold))
        if not grades:
            ((_, marks),) = marked
            return _scored(sample, marks)
        (result,) = grades
        answer = self._hidden_answer(f"{_first_id(question)}\n{result.answer}")
        if not has_key(question):
            from nerfwatch.stats.identity import wording_sketch

            wording = wording_sketch(final_text(reply.text), self._key)
            return sample.but(scores=(), answer=answer if result.answer else None, wording=wording)
        if result.answer is None and not result.correct:
            return sample.but(outcome=Outcome.UNPARSABLE, scores=(), answer=None)
        return sample.but(scores=(Score(float(result.correct)),), answer=answer)

    def _logprobs(self, question: Question, reply: Reply) -> dict[str, float] | None:
        return {
            self._hidden(f"{question.id}\ntoken\n{token}"): value
            for token, value in (reply.logprobs or {}).items()
            if math.isfinite(value)
        } or None

    def _hidden(self, text: str) -> str:
        return _hashed(self._key, text)

    def _hidden_answer(self, text: str) -> str:
        return self._hidden(text)


class FirstReleaseMarker(Marker):
    """For runs that must compare with that release's, which keyed by the questions alone.

    Whoever has the questions can test a guess under that key. So only an answer whose hash is
    already in the ledger keeps it, and any other is hidden as it is today.
    """

    def __init__(self, questions: Sequence[Question], runs: Sequence[Run]) -> None:
        super().__init__(_secret(questions))
        self.name = None
        self._weak_key = _key(sorted(content_hash([_first_id(q), q.prompt]) for q in questions))
        self._published: set[bytes] = set()
        for run in runs:
            if run.header.answer_key is None:
                self._published.update(_ANSWER.findall(run.path.read_bytes()))

    def _hidden_answer(self, text: str) -> str:
        weak = _hashed(self._weak_key, text)
        return weak if weak.encode() in self._published else self._hidden(text)


def _secret(questions: Sequence[Question]) -> object:
    return ["keys", sorted(keys_hash(question) for question in questions)]


def _key(secret: object) -> bytes:
    return content_hash(["answers", secret]).encode()


def _hashed(key: bytes, text: str) -> str:
    return hmac.digest(key, text.encode(errors="replace"), hashlib.sha256).hex()[:12]


def _scored(sample: Sample, marks: Marks) -> Sample:
    scores = tuple(Score(mark, metric) for metric, mark in marks.items())
    return sample.but(scores=scores, answer=None)


def _grade(check: Check, question: Question, reply: Reply) -> Grade:
    grader = grader_named(check.grader)
    if grader.reads_calls:
        return grade(reply.text, check.target, check.grader, tool_calls=reply.tool_calls)
    # With no key, the calls that it made are a part of what it said.
    text = reply.shown if question.tools and not grader.scored else reply.text
    return grade(text, check.target, check.grader, question.choices)


def _first_id(question: Question) -> str:
    """The id as its file gives it, which is what the first release hashed."""
    return question.withheld.get("id", question.id)
