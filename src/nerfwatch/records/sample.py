"""A sample: one arm answered one question in one run."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from pydantic import BaseModel

from nerfwatch.records.outcome import IN_COMPARE, Counts, Failure, Outcome, Policy
from nerfwatch.records.reply import Meter, Slot, Usage

Record = dict[str, Any]  # A JSON object.
ONLY_METRIC = "score"  # What a score with no name is called.
# The ledger numbers the two rounds of a stored baseline −1 and 0, so that they come first.
_STORED_ROUNDS = 2


@dataclass(frozen=True)
class Score:
    value: float
    metric: str | None = None  # A sample's only score needs no name.

    def __post_init__(self) -> None:
        if not 0 <= self.value <= 1:
            raise ValueError(f"the score {self.value} is not from 0 to 1")


class Sample(BaseModel, frozen=True):
    arm: str
    item: str
    round: int  # Which of the arm's passes over the questions, from 1.
    repeat: int  # Which of the question's samples in that round, from 1.
    stored: bool = False  # Copied from a stored baseline, and not bought in this run.
    position: int | None = None
    family: str | None = None
    cluster: str | None = None

    # What happened to the call.
    outcome: Outcome
    reason: str | None = None  # A label to show, such as "HTTP 429".
    failures: tuple[Failure, ...] = ()  # Of each attempt that gave no reply.
    attempts: int = 1
    time: str | None = None
    served_model: str | None = None
    stop_reason: str | None = None
    usage: Usage | None = None
    cost: float | None = None
    uncached_cost: float | None = None
    latency: float | None = None
    context: str | None = None
    route: str | None = None
    meters: Mapping[str, Meter] | None = None
    first_token: float | None = None
    request_id: str | None = None
    reply_id: str | None = None  # A hash.
    system_fingerprint: str | None = None
    host: str | None = None
    judge_model: str | None = None  # The id that its judge answered under.

    # How it scored.
    scores: tuple[Score, ...] = ()

    # What it said, under keyed hashes.
    answer: str | None = None
    logprobs: Mapping[str, float] | None = None
    wording: str | None = None  # A sketch of a free-text reply.

    @property
    def slot(self) -> Slot:
        return Slot(self.arm, self.item, self.round, self.repeat)

    @property
    def answered(self) -> bool:
        return self.outcome is not Outcome.ERROR

    @property
    def output_tokens(self) -> int | None:
        return self.usage.output_tokens if self.usage else None

    @property
    def failure(self) -> Failure | None:
        """One of its failed attempts: one that may depend on the reply, or else the last."""
        telling = [failure for failure in self.failures if failure.may_depend_on_reply]
        return (telling or self.failures)[-1] if self.failures else None

    def but(self, **changes: object) -> Self:
        return self.model_copy(update=changes)

    def marks(self, policy: Policy) -> dict[str | None, float]:
        """The scores that count under `policy`, by metric. One with no name stands for all."""
        if policy[self.outcome] is Counts.SCORE:
            return {score.metric: score.value for score in self.scores}
        return {None: 0} if policy[self.outcome] is Counts.ZERO else {}

    def passed(self, policy: Policy) -> bool | None:
        """Whether it has full marks on every metric. None if it has no score under `policy`."""
        marks = self.marks(policy).values()
        return all(mark == 1 for mark in marks) if marks else None

    def line(self) -> Record:
        """As the ledger holds it. A plain pass or fail is `correct`, with no list of scores."""
        line = self.model_dump(mode="json", exclude={"stored", "usage"})
        line |= vars(self.usage) if self.usage else {}
        line |= {"correct": self.passed(IN_COMPARE), "failures": line["failures"] or None}
        if self.scores in ((), (Score(0),), (Score(1),)):
            del line["scores"]
        if self.stored:
            line["round"] -= _STORED_ROUNDS
        return line

    @classmethod
    def from_line(cls, line: Record) -> Self:
        fields = line | {"usage": line if "output_tokens" in line else None}
        if line["outcome"] == Outcome.OK and "correct" in line:
            fields.setdefault("scores", [Score(float(line["correct"]))])
        if line["round"] < 1:
            fields |= {"stored": True, "round": line["round"] + _STORED_ROUNDS}
        return cls.model_validate(fields)
