"""Do two arms behave as one model? Permutation tests within each question.

If they are one model, a question's samples are exchangeable, whichever arm they came from. Each
statistic is a sum over questions, so its null distribution is the convolution of theirs.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from nerfwatch.stats.arrays import Floats, Ints

LEVEL = 0.01
RELABELLINGS = 120
GRID = 32
# Below this, the convolution's rounding error would show.
SMALLEST_P = 1e-12


@dataclass(frozen=True)
class Fingerprint:
    p_value: float
    signals: dict[str, float]
    """A p-value for each signal that varies, adjusted for all the tests made."""
    differs_in: list[str]
    """The signals with a p-value of at most 1%."""
    repeats: bool
    """Whether any question has a repeat, without which only overall shifts can be seen."""


@dataclass(frozen=True)
class Block:
    """Questions with equally many samples: a row each, with the baseline's samples first."""

    values: Floats
    baseline_samples: int


def fingerprint(signals: Mapping[str, Sequence[Block]], seed: int = 0) -> Fingerprint:
    """Test `length` (as logarithms) and any other signals (as codes, 0 being the commonest).

    Each has two tests: of a *shift* that questions share, and of a *pattern* in which each question
    moves its own way. Bonferroni's correction joins them.
    """
    random = np.random.default_rng(seed)
    tests: dict[str, list[float]] = {}
    for name, blocks in signals.items():
        if not blocks:
            continue
        tables = [_statistics(block, name == "length", random) for block in blocks]
        shift, pattern = (np.concatenate(parts) for parts in zip(*tables, strict=True))
        tests[name] = [min(1.0, 2 * min(tails)) for tails in _tails(shift)]
        tests[name] += [upper for _, upper in _tails(pattern)]
    count = sum(map(len, tests.values()))
    adjusted = {
        name: float(f"{min(1.0, max(SMALLEST_P, count * min(found))):.3g}")
        for name, found in tests.items()
        if found
    }
    return Fingerprint(
        p_value=min(adjusted.values(), default=1.0),
        signals=adjusted,
        differs_in=[name for name, p_value in adjusted.items() if p_value <= LEVEL],
        repeats=any(block.values.shape[1] > 2 for blocks in signals.values() for block in blocks),
    )


def _statistics(block: Block, numeric: bool, random: np.random.Generator) -> tuple[Floats, Floats]:
    """Each question's shift and pattern: as observed in column 0, then relabelled at random."""
    values, first = block.values, block.baseline_samples
    questions, size = values.shape
    gaps = np.abs(values[:, :, None] - values[:, None, :])
    if numeric:
        # Square roots, so that a few wild questions do not drown the rest.
        centred = np.round(values - values.mean(axis=1, keepdims=True), 9)
        levels, gaps = np.sign(centred) * np.sqrt(np.abs(centred)), np.sqrt(gaps)
    else:
        levels, gaps = (values == 0).astype(float), (gaps > 0).astype(float)
    contrast = np.repeat([1 / first, -1 / (size - first)], [first, size - first])
    contrasts = np.tile(contrast, (questions, RELABELLINGS, 1))
    contrasts[:, 1:] = random.permuted(contrasts[:, 1:], axis=2)
    weight = first * (size - first) / size
    shift = (contrasts @ levels[:, :, None])[:, :, 0]
    energy_distance = -((contrasts @ gaps) * contrasts).sum(axis=2)
    return weight * shift, weight * energy_distance


def _tails(table: Floats) -> Iterator[tuple[float, float]]:
    """The chances that a random entry from each row sums to at most, and at least, column 0.

    Yields nothing if no row varies, since there is then no test to correct for.
    """
    table = np.round(table - table.min(axis=1, keepdims=True), 9)
    table = table[table.any(axis=1)]
    if not len(table):
        return
    # The statistic is defined on this grid, so the rounding costs no validity.
    steps: Ints = np.rint(table / table.max() * (GRID - 1) + 1e-6).astype(np.int64)
    chances = np.zeros((len(steps), GRID))
    np.add.at(chances, (np.arange(len(steps))[:, None], steps), 1 / RELABELLINGS)
    while len(chances) > 1:
        width = 2 * chances.shape[1]
        spectra = np.fft.rfft(chances, width)
        if len(spectra) % 2:
            spectra = np.vstack([spectra, np.ones(spectra.shape[1])])
        chances = np.fft.irfft(spectra[::2] * spectra[1::2], width)
    observed = int(steps[:, 0].sum())
    yield float(chances[0, : observed + 1].sum()), float(chances[0, observed:].sum())
