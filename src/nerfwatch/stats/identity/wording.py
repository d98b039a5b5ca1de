"""A short sketch of a reply's wording, which shows how alike two replies are and nothing else.

It is Charikar's SimHash (2002) of the reply's words, marks and their pairs, under a keyed hash.
Without the key, no guess at a word or a reply can be tested against it.
"""

import hashlib
import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np
import regex

from nerfwatch.stats.arrays import Floats

BITS = 256
_FEWEST_WORDS = 4
_MOST_CHARACTERS = 8_000
_STEPS_A_DOUBLING = 8
# Scripts that have no spaces are read a character at a time.
_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]"
_TOKEN = regex.compile(rf"{_UNSPACED}|[\w--{_UNSPACED}]+|\n|\S", regex.V1)
_WORD = regex.compile(rf"{_UNSPACED}|[\w--{_UNSPACED}]+", regex.V1)
_SKETCH = regex.compile(rf"[0-9a-f]{{{2 + BITS // 4}}}")


def wording_sketch(text: str, key: bytes) -> str | None:
    """66 hex digits: a byte for the length, then the bits. None for a reply of a word or three."""
    words = len(_WORD.findall(text))
    if words < _FEWEST_WORDS:
        return None
    if len(text) > _MOST_CHARACTERS:
        text = f"{text[: _MOST_CHARACTERS // 2]} {text[-_MOST_CHARACTERS // 2 :]}"
    # The ends are marked, since how a reply opens and closes is much of a model's manner.
    tokens = ["", *_TOKEN.findall(text.strip().casefold()), ""]
    features = Counter([*tokens[1:-1], *map(" ".join, pairwise(tokens))])
    keyed = hashlib.blake2b(key=hashlib.sha256(key).digest(), digest_size=BITS // 8)
    digests = bytearray()
    for feature in features:
        digest = keyed.copy()
        digest.update(feature.encode(errors="replace"))
        digests += digest.digest()
    weights = np.sqrt(list(features.values()))
    bits = np.packbits(weights @ _signs(bytes(digests)) > 0)
    length = min(255, round(_STEPS_A_DOUBLING * math.log2(words)))
    return f"{length:02x}{bits.tobytes().hex()}"


def sketch_vectors(sketches: Sequence[str]) -> Floats:
    """A unit row for each sketch. Two rows' product is 1 for one text and 0 for strangers."""
    return _signs(bytes.fromhex("".join(sketch[2:] for sketch in sketches))) / math.sqrt(BITS)


@dataclass(frozen=True)
class Sketch:
    """A sketch, parsed."""

    text: str
    doublings: float  # The base-2 logarithm of the number of words.
    bits: int

    @classmethod
    def parse(cls, text: str) -> Self | None:
        if not _SKETCH.fullmatch(text):
            return None
        return cls(text, int(text[:2], 16) / _STEPS_A_DOUBLING, int(text[2:], 16))

    def likeness(self, other: Self) -> float:
        return 1 - 2 * (self.bits ^ other.bits).bit_count() / BITS


def _signs(digests: bytes) -> Floats:
    return np.unpackbits(np.frombuffer(digests, np.uint8)).reshape(-1, BITS) * 2.0 - 1
