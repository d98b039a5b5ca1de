"""Seeded random choices that are the same on every Python, which `random` does not promise."""

import hashlib
from collections.abc import Iterable, Sequence
from itertools import count
from typing import TypeVar

Option = TypeVar("Option")


class Draws:
    """SHA-256 in counter mode, so that seeing some questions tells nothing of the others."""

    def __init__(self, seed: str) -> None:
        self._seed = seed
        self._counter = count()

    def integer(self, low: int, high: int) -> int:
        """From `low` to `high`, both included, in a range far smaller than 2**256."""
        digest = hashlib.sha256(f"{self._seed} {next(self._counter)}".encode()).digest()
        return low + int.from_bytes(digest) % (high - low + 1)

    def digits(self, length: int) -> int:
        """A number of that many digits, and never 1."""
        return self.integer(max(2, 10 ** (length - 1)), 10**length - 1)

    def pick(self, options: Sequence[Option]) -> Option:
        return options[self.integer(0, len(options) - 1)]

    def shuffled(self, options: Iterable[Option]) -> list[Option]:
        return sorted(options, key=lambda _: self.integer(0, 2**64))
