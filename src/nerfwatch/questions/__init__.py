"""Questions: where they come from, and how they are put to a model."""

from importlib import import_module
from typing import TYPE_CHECKING

from nerfwatch.questions.question import Message, Question

# The readers need polars, which whoever only wants the types should not wait for.
_MODULES = {
    "generate_receipts": "receipts",
    "parse_columns": "columns",
    "questions_hash": "files",
    "read_questions": "reading",
    "render": "prompts",
    "with_graders": "graders",
    "write_questions": "files",
}

if TYPE_CHECKING:
    from nerfwatch.questions.columns import parse_columns
    from nerfwatch.questions.files import questions_hash, write_questions
    from nerfwatch.questions.graders import with_graders
    from nerfwatch.questions.prompts import render
    from nerfwatch.questions.reading import read_questions
    from nerfwatch.questions.receipts import generate_receipts
else:

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)


__all__ = [
    "Message",
    "Question",
    "generate_receipts",
    "parse_columns",
    "questions_hash",
    "read_questions",
    "render",
    "with_graders",
    "write_questions",
]
