"""A pool of reasoning problems made from a seed, so that no model has seen them."""

from nerfwatch.errors import NerfwatchError
from nerfwatch.questions.generated.draws import Draws
from nerfwatch.questions.generated.families import FAMILIES
from nerfwatch.questions.question import Question

DIFFICULTIES = range(1, 13)
# Well within the number of different questions that each family has at difficulty 1.
MAX_QUESTIONS = 5_000


def generate_pool(n: int, seed: str | int, difficulty: int) -> list[Question]:
    """`n` different questions, the families in turn. A larger `n` begins with the same ones."""
    if difficulty not in DIFFICULTIES:
        raise NerfwatchError(
            f"There is no difficulty {difficulty}. Choose {DIFFICULTIES[0]} to {DIFFICULTIES[-1]}."
        )
    if not 0 < n <= MAX_QUESTIONS:
        raise NerfwatchError(f"Cannot generate {n} questions. Ask for 1 to {MAX_QUESTIONS:,}.")
    families = list(FAMILIES.items())
    questions: dict[str, Question] = {}
    for index in range(n):
        family, make = families[index % len(families)]
        # Ids are published, so nothing in one depends on the seed.
        name = f"{family}-d{difficulty}-{index // len(families) + 1:03}"
        draws = Draws(f"{seed} {name}")
        prompt, answer = make(draws, difficulty)
        while prompt in questions:
            prompt, answer = make(draws, difficulty)
        questions[prompt] = Question(name, prompt, str(answer), family=family, grader="number")
    return list(questions.values())
