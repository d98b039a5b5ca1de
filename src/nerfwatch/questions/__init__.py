"""Questions: where they come from, and how they are put to a model."""

from nerfwatch.questions.question import Message, Question

__all__ = ["Message", "Question"]
