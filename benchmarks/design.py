"""What adaptive calibration and unequal sampling rates save, simulated and on real repeats.

Run it with: python benchmarks/design.py [--pools N] [--seed N]
"""

import argparse
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import polars as pl

from nerfwatch import read_samples
from nerfwatch.stats import design, screening, simulate
from nerfwatch.stats.arrays import Flags, Floats, Ints
from nerfwatch.stats.detector.changes import first_alarm
from nerfwatch.stats.detector.sensitivity import planned_fall
from nerfwatch.stats.screening import Tally

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
PANEL = 78
# As livenerf publishes them: questions, flaky, always wrong, and median output tokens.
FAMILIES = [(198, 12, 11, 426), (2000, 59, 120, 88), (78, 6, 2, 1061), (60, 3, 0, 806)]
# Of pass rates from Beta(1, 0.7), four samples show this share as flaky, and this as always wrong.
SHOWN_FLAKY, SHOWN_WRONG = 0.55, 0.15
REAL = {
    "boinf-gpqa.csv": ["Qwen3-30B-A3B-Thinking-2507", "gpt-oss-20b_b", "Phi-4-reasoning"],
    "boinf-aime.csv": ["Qwen3-30B-A3B-Thinking-2507", "gpt-oss-20b_b", "Phi-4-reasoning"],
    "julia-quant-magicoder.csv": ["fp16"],
    "cruxeval-output.csv": ["gpt-4-0613_temp0.8"],
}


@dataclass(frozen=True)
class Pool:
    """True pass rates and mean lengths, and a way to take one sample each of some questions."""

    pass_rate: Floats
    length: Floats
    noise: Floats
    sample: Callable[[Ints], tuple[Flags, Floats]]

    @property
    def information(self) -> Floats:
        return self.pass_rate * (1 - self.pass_rate)


def simulated_pool(rng: np.random.Generator) -> Pool:
    rates, levels = [], []
    for n, shown, always_wrong, median in FAMILIES:
        flaky = simulate.default_model(round(shown / SHOWN_FLAKY), rng)
        lost = max(0, round(always_wrong - SHOWN_WRONG * len(flaky.level)))
        won = n - len(flaky.level) - lost
        rates += [flaky.pass_rate, np.zeros(lost), np.ones(won)]
        # The length of an always-wrong question is not published, and is put half-way. The
        # spread is the one that gives livenerf's 2.84M tokens of screening.
        centres = np.log([np.sqrt(median * 620), 0.9 * median])
        levels += [flaky.level, rng.normal(np.repeat(centres, [lost, won]), 0.92)]
    order = rng.permutation(sum(family[0] for family in FAMILIES))
    rate, level = np.concatenate(rates)[order], np.concatenate(levels)[order]
    noise = simulate.DEFAULT_NOISE * rng.lognormal(0, 0.3, len(rate))

    def sample(asked: Ints) -> tuple[Flags, Floats]:
        return rng.random(len(asked)) < rate[asked], rng.lognormal(level[asked], noise[asked])

    return Pool(rate, np.exp(level + noise**2 / 2), noise, sample)


def real_pool(samples: pl.DataFrame, rng: np.random.Generator) -> Pool:
    """Each sample is drawn from the question's recorded ones, whose means are the truth."""
    tokens = pl.col("output_tokens").fill_null(1)
    # A length of 0 is a failed generation.
    own = samples.filter(tokens > 0).drop_nulls("correct").group_by("item").agg("correct", tokens)
    own = own.sort("item")[rng.permutation(len(own))]
    sizes = own["correct"].list.len().cast(pl.Int64).to_numpy()
    starts = np.cumsum(sizes) - sizes
    correct, length = (np.concatenate(own[name].to_list()) for name in own.columns[1:])

    def sample(asked: Ints) -> tuple[Flags, Floats]:
        drawn = starts[asked] + rng.integers(sizes[asked])
        return correct[drawn], length[drawn]

    def mean(values: Floats) -> Floats:
        return np.add.reduceat(values.astype(float), starts) / sizes

    spread = np.sqrt(np.maximum(mean(np.log(length) ** 2) - mean(np.log(length)) ** 2, 0))
    return Pool(mean(correct), mean(length), spread, sample)


def calibrated(pool: Pool, next_batch: Callable[..., tuple[Ints, Ints]]) -> tuple[Tally, Tally]:
    n = len(pool.length)
    screen = fresh = Tally.empty(n)

    def taken(more: Ints) -> Tally:
        asked = np.repeat(np.arange(n), more)
        correct, tokens = pool.sample(asked)
        right = np.bincount(asked[correct], minlength=n)
        return Tally(1.0 * right, 1.0 * more - right, 0 * more, np.bincount(asked, tokens, n))

    while np.any(batch := next_batch(screen, fresh, PANEL, np.ones(n, dtype=bool))):
        screen, fresh = screen + taken(batch[0]), fresh + taken(batch[1])
    return screen, fresh


def days_to_catch(pool: Pool, panel: Ints, rates: Floats, seed: int) -> float:
    """Simulated on the panel's own pass rates and lengths. Infinite if not caught in 15 days."""
    noise = pool.noise[panel]
    model = simulate.Model(pool.pass_rate[panel], np.log(pool.length[panel]), noise, rates)
    samples = simulate.simulate(model, 25, np.random.default_rng(seed), simulate.CHANGES["swap"])
    alarm = first_alarm(samples.measures())
    return alarm.run - 9 if alarm and alarm.run >= 10 else np.inf


def trial(pool: Pool, seed: int) -> dict[str, float]:
    found = {}
    for name in ("plain", "adaptive"):
        screen, fresh = calibrated(pool, getattr(screening, f"{name}_batch"))
        panel = screening.panel_of(screen, PANEL, np.zeros(len(pool.length), dtype=bool))
        own, both = fresh.at(panel), screen + fresh
        rates = design.sampling_rates(design.value(own, both.length[panel]), len(panel))
        information, length = pool.information[panel], pool.length[panel]
        even = np.ones(len(panel))
        found |= {
            f"{name} tokens": both.tokens.sum(),
            f"{name} flaky": screen.mixed.sum(),
            f"{name} size": len(panel),
            f"{name} information": information.sum(),
            f"{name} even": information.sum() / length.sum(),
            f"{name} rated": rates @ information / (rates @ length),
            f"{name} daily": rates @ information,
            f"{name} even days": days_to_catch(pool, panel, even, seed),
            f"{name} rated days": days_to_catch(pool, panel, rates, seed),
        }
    return found


def cases() -> Iterator[tuple[str, Callable[[np.random.Generator], Pool]]]:
    yield "livenerf's shape (simulated)", simulated_pool
    for file, arms in REAL.items() if DATA.exists() else ():
        samples = read_samples(DATA / file)
        for arm in arms:
            own = samples.filter(arm=arm)
            yield f"{file.removesuffix('.csv')}, {arm}", lambda rng, own=own: real_pool(own, rng)


def row(*cells: object) -> str:
    return "| " + " | ".join(map(str, cells)) + " |"


def livenerf() -> None:
    """From 78 questions, a standard error of 2.20 points and 803,044 tokens a week."""
    variance = np.full(PANEL, 0.022**2 * PANEL * 10 / 2)
    mde, week = design.mde(np.ones(PANEL), variance), 803_044 / 224_527
    print(f"livenerf's design: MDE {mde:.2f} points (published 7.5), {week:.2f} points a week.")
    for target, published in ((5, 7.2), (2, 44.7)):
        scale = (mde / target) ** 2
        print(
            f"An MDE of {target}: {7 * scale:.0f} samples of each question a week, and "
            f"{week * PANEL / (PANEL + 12) * scale:.1f} meter points (published {published}) if "
            "a control sample is as long as a watched one."
        )


def by_the_detector(seed: int, series: int = 200) -> None:
    """How often a fall of the size that `design` states is found within ten days."""
    print("", row("samples a day", "MDE", "found within 10 days (simulated)"), sep="\n")
    print(row("---", "---", "---"))
    for questions, rate in ((30, 1), (PANEL, 1), (PANEL, 4)):
        falls, found = [], 0
        for rng in np.random.default_rng(seed).spawn(series):
            model = replace(simulate.default_model(questions, rng), rate=np.full(questions, rate))
            falls.append(planned_fall(model.rate, model.pass_rate * (1 - model.pass_rate)))
            samples = simulate.simulate(model, 20, rng, simulate.Change(points=-falls[-1]))
            alarm = first_alarm(samples.measures())
            found += alarm is not None and alarm.run >= 10
        print(row(questions * rate, f"{np.mean(falls):.1f}", f"{found / series:.0%}"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pools", type=int, default=40)
    parser.add_argument("--seed", type=int, default=2027)
    options = parser.parse_args()
    livenerf()
    by_the_detector(options.seed)
    first = ["pool", "plain's tokens", "adaptive's share", "flaky found", "panel size"]
    first += ["panel's information", "a day's information, at its rates"]
    second = ["pool", "information per token, plain panel", "adaptive panel"]
    second += ["adaptive against plain with even rates", "days to catch a swap (simulated)"]
    tables = [[row(*header), row(*["---"] * len(header))] for header in (first, second)]
    for name, make in cases():
        generators = np.random.default_rng(options.seed).spawn(options.pools)
        trials = pl.DataFrame(trial(make(rng), seed) for seed, rng in enumerate(generators))
        mean = trials.mean().row(0, named=True)

        def ratio(top: str, bottom: str, mean: dict[str, float] = mean) -> str:
            return f"{mean[top] / mean[bottom]:.2f}×"

        def days(column: pl.Series) -> str:
            caught = column.filter(column.is_finite())
            return f"{caught.mean() or np.nan:.1f} ({len(caught) / len(column):.0%})"

        tables[0].append(
            row(
                name,
                f"{mean['plain tokens']:,.0f}",
                ratio("adaptive tokens", "plain tokens"),
                *(
                    f"{mean[f'plain {n}']:.0f} → {mean[f'adaptive {n}']:.0f}"
                    for n in ("flaky", "size")
                ),
                ratio("adaptive information", "plain information"),
                ratio("adaptive daily", "plain information"),
            )
        )
        tables[1].append(
            row(
                name,
                ratio("plain rated", "plain even"),
                ratio("adaptive rated", "adaptive even"),
                ratio("adaptive rated", "plain even"),
                f"{days(trials['plain even days'])} → {days(trials['adaptive rated days'])}",
            )
        )
    for table in tables:
        print("", *table, sep="\n")


if __name__ == "__main__":
    main()
