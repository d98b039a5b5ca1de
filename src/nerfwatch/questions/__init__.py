"""Questions: where they come from, and how they are put to a model."""

from nerfwatch.questions.columns import parse_columns
from nerfwatch.questions.files import keys_hash, questions_hash, reading_note, write_questions
from nerfwatch.questions.graders import with_graders
from nerfwatch.questions.privacy import public_families
from nerfwatch.questions.prompts import chat_of, render
from nerfwatch.questions.question import Message, Question, graders_of, has_key
from nerfwatch.questions.reading import read_questions
from nerfwatch.questions.receipts import generate_receipts
