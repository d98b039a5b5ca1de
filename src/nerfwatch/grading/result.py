"""What every grader returns."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Grade:
    """`answer` is canonical: equal answers give equal strings. It is None when none was found."""

    correct: bool
    answer: str | None


UNPARSABLE = Grade(correct=False, answer=None)
