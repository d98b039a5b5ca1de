"""The generated pool. Each key is checked by a solver that sees only the prompt."""

import re
from collections import Counter

import numpy as np
import pytest
from scipy.sparse.csgraph import dijkstra

from nerfwatch.errors import NerfwatchError
from nerfwatch.files import content_hash
from nerfwatch.grading import grade
from nerfwatch.questions import with_graders
from nerfwatch.questions.generated import DIFFICULTIES, MAX_QUESTIONS, generate_pool


def numbers(text):
    return [int(number) for number in re.findall(r"\d+", text)]


def solve_arithmetic(prompt):
    return eval(re.search(r"\d[\d *+-]+", prompt)[0])


def solve_tracking(prompt):
    opening, *trades, question = prompt.split("\n")
    held = {name: int(count) for name, count in re.findall(r"(\w+) has (\d+)", opening)}
    for trade in trades:
        one, other = dict.fromkeys(word for word in re.findall(r"\w+", trade) if word in held)
        if "swap" in trade:
            moved = held[one] - held[other]
        elif "odd" in trade:
            moved = held[one] // 3 if held[one] % 2 == 1 else -(held[other] // 3)
        else:
            moved = held[one] // 2 if "half" in trade else numbers(trade)[0]
        held[one] -= moved
        held[other] += moved
        assert min(held.values()) >= 0
    return held[re.search(r"does (\w+)", question)[1]]


def solve_routes(prompt):
    roads = re.findall(r"from (\w+) to (\w+) is (\d+)", prompt)
    towns = sorted({town for road in roads for town in road[:2]})
    lengths = np.zeros((len(towns), len(towns)))
    for start, end, length in roads:
        lengths[towns.index(start), towns.index(end)] = int(length)
    start, end = map(towns.index, re.search(r"from (\w+) to (\w+)\?", prompt).groups())
    return dijkstra(lengths, indices=start)[end]


def solve_sequence(prompt):
    if prompt.startswith("Start"):
        start, step, times = [*numbers(prompt), 1][:3]
        return start + step * times
    _, value, *_, offset, modulus, steps = numbers(prompt)
    for n in range(1, steps + 1):
        value = (pow(value, 2, modulus) + offset + n) % modulus
    return value


def solve_equations(prompt):
    *lines, question = prompt.split("\n")
    rows = [re.findall(r"([-+]?) ?(\d*)([a-z])", line) for line in lines]
    matrix = [[int(sign + (size or "1")) for sign, size, _ in row] for row in rows]
    assert np.linalg.matrix_rank(matrix) == len(rows)
    solution = np.linalg.solve(matrix, [int(line.partition("=")[2]) for line in lines])
    return round(solution[[name for *_, name in rows[0]].index(question[-2])], 4)


def solve_packing(prompt):
    *crates, capacity = numbers(prompt)
    weights, worths = crates[::2], crates[1::2]
    lightest = np.array([0] + [np.inf] * sum(worths))  # The least weight that has each worth.
    for weight, worth in zip(weights, worths, strict=True):
        lightest[worth:] = np.minimum(lightest[worth:], lightest[:-worth] + weight)
    return np.flatnonzero(lightest <= capacity)[-1]


@pytest.mark.parametrize("difficulty", DIFFICULTIES)
def test_every_key_follows_from_its_prompt(difficulty):
    for question in with_graders(generate_pool(36, "keys", difficulty), None):
        answer = globals()[f"solve_{question.family}"](question.prompt)
        assert grade(f"ANSWER: {answer}", question.target, question.grader).correct, question.id
        assert len(question.prompt) < 20_000


def test_a_seed_gives_the_same_questions_in_every_release():
    pools = [generate_pool(6, 7, difficulty) for difficulty in DIFFICULTIES]
    asked = [[question.prompt, question.target] for pool in pools for question in pool]
    assert content_hash(asked)[:16] == "dae8d81dd7e8d416"


def test_a_larger_pool_begins_with_the_smaller_one_and_keeps_families_even():
    pool = generate_pool(60, "seed", 1)
    assert generate_pool(13, "seed", 1) == pool[:13]
    assert set(Counter(question.family for question in pool[:18]).values()) == {3}


def test_ids_differ_between_difficulties_and_tell_nothing_of_the_seed():
    one, other = generate_pool(12, "one", 5), generate_pool(12, "other", 5)
    assert [question.id for question in one] == [question.id for question in other]
    assert not {question.prompt for question in one} & {question.prompt for question in other}
    assert len({question.id for question in one + generate_pool(12, "one", 6)}) == 24


@pytest.mark.parametrize("difficulty", [1, 2, 3])
def test_even_the_largest_easy_pool_repeats_no_question(difficulty):
    pool = generate_pool(MAX_QUESTIONS, 0, difficulty)
    assert len({question.prompt for question in pool}) == MAX_QUESTIONS


@pytest.mark.parametrize("difficulty", [1, 4, 8])
def test_no_one_answer_is_a_good_guess(difficulty):
    keys = Counter((key.family, key.target) for key in generate_pool(600, 1, difficulty))
    assert max(keys.values()) <= 10


@pytest.mark.parametrize(("n", "difficulty"), [(0, 1), (MAX_QUESTIONS + 1, 1), (6, 0), (6, 13)])
def test_a_size_or_difficulty_off_the_dial_is_refused(n, difficulty):
    with pytest.raises(NerfwatchError, match="1 to"):
        generate_pool(n, 0, difficulty)
