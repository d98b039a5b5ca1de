"""The families of problem. Each gives a prompt and its one integer answer.

A tuple in capitals holds a size for each difficulty, from 1 up. Any change to a size, a wording or
the order of the draws changes the questions of every seed.
"""

from collections.abc import Callable
from itertools import product

import numpy as np

from nerfwatch.questions.generated.draws import Draws

Problem = tuple[str, int]

_PEOPLE = ("Ana", "Ben", "Cleo", "Dev", "Emma", "Finn", "Gita", "Hugo", "Iris", "Jon", "Kim", "Leo")
_THINGS = ("coins", "marbles", "stamps", "cards", "shells", "beads")
_STEMS = ("Ash", "Bel", "Cor", "Dun", "Elm", "Fen", "Glen", "Hal", "Kel", "Mar", "Nor", "Oak")
_ENDINGS = ("by", "ton", "ford", "wick", "dale", "ham", "mere", "port", "stead", "well")
_TOWNS = tuple(stem + ending for stem, ending in product(_STEMS, _ENDINGS))
_UNKNOWNS = "abcdfghkmnpqrstuvwxyz"

_FACTOR_DIGITS = (0, 0, 1, 2, 3, 4, 6, 9, 13, 19, 28, 40)
_TRADES = (0, 1, 2, 4, 7, 12, 20, 32, 50, 75, 110, 160)
_TOWN_COUNTS = (2, 3, 4, 6, 9, 13, 19, 28, 40, 58, 84, 120)
_STEPS = (1, 2, 2, 3, 5, 8, 12, 18, 27, 40, 60, 90)
_MODULUS_DIGITS = (0, 0, 2, 2, 3, 3, 4, 4, 5, 6, 7, 8)
_UNKNOWN_COUNTS = (1, 1, 2, 2, 3, 4, 5, 6, 8, 10, 13, 16)
_CRATES = (1, 2, 3, 5, 7, 9, 12, 16, 21, 28, 37, 50)


def arithmetic(draws: Draws, difficulty: int) -> Problem:
    """Exact sums, and then products of ever longer numbers."""
    length = _FACTOR_DIGITS[difficulty - 1]
    if not length:
        left, right = draws.integer(10, 99), draws.digits(difficulty)
        sign, answer = draws.pick((("+", left + right), ("-", left - right)))
        return f"What is {left} {sign} {right}?", answer
    a, b, c, d = (draws.digits(length) for _ in range(4))
    return f"What is the exact value of {a} * {b} + {c} * {d}?", a * b + c * d


def tracking(draws: Draws, difficulty: int) -> Problem:
    """Follow what several people hold through a list of trades."""
    people = draws.shuffled(_PEOPLE)[: 2 + difficulty // 3]
    things = draws.pick(_THINGS)
    held = {person: draws.digits(2 + difficulty // 4) for person in people}
    lines = [" ".join(f"{person} has {held[person]} {things}." for person in people)]
    asked = draws.pick(people)
    for _ in range(_TRADES[difficulty - 1]):
        # Each trade involves someone from the one before, so that none can be skipped.
        other = draws.pick([person for person in people if person != asked])
        lines.append(f"Then {_trade(draws, held, asked, other, difficulty)}.")
        asked = other
    now = " now" if len(lines) > 1 else ""
    lines.append(f"How many {things} does {asked} have{now}?")
    return "\n".join(lines), held[asked]


def _trade(draws: Draws, held: dict[str, int], one: str, other: str, difficulty: int) -> str:
    kind = draws.integer(0, min(3, difficulty - 2))
    if kind == 0:
        amount = draws.integer(min(1, held[one]), held[one] // 2 or held[one])
        giver, taker, told = one, other, f"{one} gives {other} {amount}"
    elif kind == 1:
        held[one], held[other] = held[other], held[one]
        return f"{one} and {other} swap all they have"
    elif kind == 2:
        giver, taker, amount = one, other, held[one] // 2
        told = f"{one} gives {other} half of what {one} has, rounded down"
    else:
        giver, taker = (one, other) if held[one] % 2 else (other, one)
        amount = held[giver] // 3
        told = (
            f"if {one} has an odd number, {one} gives {other} a third of it, and otherwise "
            f"{one} takes a third of what {other} has, rounded down in both cases"
        )
    held[giver] -= amount
    held[taker] += amount
    return told


def routes(draws: Draws, difficulty: int) -> Problem:
    """The shortest way through a network of one-way roads."""
    towns = draws.shuffled(_TOWNS)[: _TOWN_COUNTS[difficulty - 1]]
    roads, shortest = [], [0]
    for end in range(1, len(towns)):
        arrivals = []
        for start in draws.shuffled(range(max(0, end - 5), end))[:3]:
            # A road that skips towns is longer to match, so that many routes are nearly the best.
            length = sum(draws.integer(10, 99) for _ in range(start, end))
            roads.append(f"The road from {towns[start]} to {towns[end]} is {length} km.")
            arrivals.append(shortest[start] + length)
        shortest.append(min(arrivals))
    rule = ["Every road is one-way, and there are no others."] if len(roads) > 1 else []
    question = f"How many km is the shortest route from {towns[0]} to {towns[-1]}?"
    return "\n".join([*rule, *draws.shuffled(roads), question]), shortest[-1]


def sequence(draws: Draws, difficulty: int) -> Problem:
    """Repeat a step. From difficulty 3 on, it has no closed form."""
    steps, length = _STEPS[difficulty - 1], _MODULUS_DIGITS[difficulty - 1]
    if not length:
        start, step = draws.integer(10, 299), draws.integer(1, 5)
        told = f"add {step} to it, {steps} times" if steps > 1 else f"add {step} to it"
        return f"Start with {start} and {told}. What is the result?", start + steps * step
    modulus = draws.integer(3 * 10 ** (length - 1), 10**length - 1)
    start, offset = (draws.integer(2, modulus - 1) for _ in range(2))
    value = start
    for index in range(1, steps + 1):
        # Adding the index keeps the sequence out of a short cycle, which would be a short cut.
        value = (value * value + offset + index) % modulus
    return (
        f"Let x(0) = {start}. For n = 1, 2, 3 and so on, x(n) is the remainder when "
        f"x(n-1)^2 + {offset} + n is divided by {modulus}. What is x({steps})?"
    ), value


def equations(draws: Draws, difficulty: int) -> Problem:
    """Linear equations, built around their one solution."""
    names = sorted(draws.shuffled(_UNKNOWNS)[: _UNKNOWN_COUNTS[difficulty - 1]])
    values = [draws.digits(2 + difficulty // 6) for _ in names]
    largest = min(9, 2 * difficulty - 1)
    signs = (1, -1) if difficulty > 3 else (1,)
    lines = []
    for row in range(len(names)):
        # Odd on the diagonal and even below it makes the determinant odd, and so never zero.
        sizes = [range(2, largest + 1, 2)] * row + [range(1, largest + 1, 2)]
        sizes += [range(1, largest + 1)] * (len(names) - row - 1)
        factors = [draws.pick(signs) * draws.pick(size) for size in sizes]
        terms = (
            f"{'-' if factor < 0 else '+'} {abs(factor) if abs(factor) > 1 else ''}{name}"
            for factor, name in zip(factors, names, strict=True)
        )
        total = sum(factor * value for factor, value in zip(factors, values, strict=True))
        # No space after a leading minus, where it would read as a bullet.
        left = " ".join(terms).replace(" ", "", 1).removeprefix("+")
        lines.append(f"{left} = {total}")
    asked = draws.integer(0, len(names) - 1)
    question = f"What is the value of {names[asked]}?"
    return "\n".join([*draws.shuffled(lines), question]), values[asked]


def packing(draws: Draws, difficulty: int) -> Problem:
    """The knapsack problem."""
    weights = [draws.digits(1 + (difficulty + 1) // 5) for _ in range(_CRATES[difficulty - 1])]
    # With worth nearly in proportion to weight, taking the best-looking crates first rarely works.
    worths = [3 * weight + draws.integer(10, 40) for weight in weights]
    capacity = max(max(weights), sum(weights) // 2) + draws.integer(0, 3)
    best = np.zeros(capacity + 1, int)  # The greatest worth within each load.
    for weight, worth in zip(weights, worths, strict=True):
        best[weight:] = np.maximum(best[weight:], best[:-weight] + worth)
    crates = (
        f"One crate weighs {weight} kg and is worth ${worth}."
        for weight, worth in zip(weights, worths, strict=True)
    )
    question = (
        f"A van carries at most {capacity} kg. There are no other crates, and none can be split. "
        "What is the greatest total worth that the van can carry in one load, in dollars?"
    )
    return "\n".join([*crates, question]), int(best[-1])


FAMILIES: dict[str, Callable[[Draws, int], Problem]] = {
    family.__name__: family
    for family in (arithmetic, tracking, routes, sequence, equations, packing)
}
