"""What every grader returns."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Grade:
    """`answer` is canonical: equal answers give equal strings. It is None when none was found."""

    correct: bool
    answer: str | None

    def __post_init__(self) -> None:
        # Half of a surrogate pair, which JSON allows, could be neither hashed nor stored.
        if self.answer and not self.answer.isascii():
            object.__setattr__(self, "answer", self.answer.encode(errors="replace").decode())


UNPARSABLE = Grade(correct=False, answer=None)
