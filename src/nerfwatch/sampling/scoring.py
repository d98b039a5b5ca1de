"""From a reply to what the ledger says of it."""

import hashlib
import hmac
import math
from collections.abc import Sequence
from typing import Self

from nerfwatch.files import content_hash
from nerfwatch.grading import CHECKS, Check, Grade, Marks, combined, final_text, grade, grader_named
from nerfwatch.questions import Question, keys_hash
from nerfwatch.records import Limits, Outcome, Reply, Sample, Score
from nerfwatch.sampling.checking import Marked


def ungraded(sample: Sample, reply: Reply, question: Question, limits: Limits) -> Sample | None:
    """The sample with its outcome, if its reply is not one to be graded."""
    if reply.rejection:
        return sample.but(outcome=Outcome.REJECTED, reason=reply.rejection)
    if reply.stop_reason == "refusal":
        return sample.but(outcome=Outcome.REFUSED, reason="refusal")
    if not grader_named(question.grader).scored:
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

    def __init__(self, secret: object, *, named: bool = True) -> None:
        self._key = content_hash(["answers", secret]).encode()
        # Published, so that hashes under different keys are never compared.
        self.name = self._hidden("name") if named else None

    @classmethod
    def of(cls, questions: Sequence[Question]) -> Self:
        """Keyed by all the questions and all their answers.

        Whoever lacks the answers cannot test a guess at one, and any machine that has them gets
        the same hashes, with no secret to carry or lose.
        """
        return cls(["keys", sorted(keys_hash(question) for question in questions)])

    @classmethod
    def of_first_release(cls, questions: Sequence[Question]) -> Self:
        """Keyed by the questions alone. It is for runs that must compare with that release's."""
        return cls(sorted(content_hash([_first_id(q), q.prompt]) for q in questions), named=False)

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
        answer = self._hidden(f"{_first_id(question)}\n{result.answer}")
        if not grader_named(question.grader).scored:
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
        return hmac.digest(self._key, text.encode(errors="replace"), hashlib.sha256).hex()[:12]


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
