"""How near the mended estimate comes to the bill: python benchmarks/estimate.py

Real reply lengths from ../shared/data, in simulated runs of up to 40 questions. Only output is
billed, which is the hard case: the input is known beforehand.
"""

import random
from pathlib import Path
from statistics import fmean

import polars as pl

from nerfwatch.records import Outcome, Sample
from nerfwatch.sampling.forecast import Forecast

DATA = Path(__file__).resolve().parent.parent.parent / "shared" / "data"
FILES = ["boinf-aime", "boinf-gpqa", "julia-api-versions", "llmdrift-prime", "lrm-token-economy"]
RUNS, QUESTIONS, SEEN = 600, 40, (10, 20, 40)
# A comparison asks each question three times before the next.
TURNS = (("baseline", 1), ("candidate", 1), ("baseline", 2))


def models(name):
    """For each model, each question's lengths."""
    rows = pl.read_csv(DATA / f"{name}.csv", columns=["arm", "item", "output_tokens"])
    rows = rows.filter(pl.col("output_tokens") > 0)
    lengths = rows.group_by("arm", "item", maintain_order=True).agg("output_tokens")
    return [each["output_tokens"].to_list() for each in lengths.partition_by("arm")]


def errors(questions, draw):
    """The estimate's share of the bill, less one, after each number of samples in `SEEN`."""
    samples = [
        Sample(arm=arm, item=str(n), round=turn, repeat=1, outcome=Outcome.OK, cost=draw.choice(of))
        for n, of in enumerate(draw.sample(questions, min(QUESTIONS, len(questions))))
        for arm, turn in draw.sample(TURNS, len(TURNS))
    ]
    forecast, bill = Forecast([each.slot for each in samples]), sum(each.cost for each in samples)
    for seen in SEEN:
        forecast.mended({each.slot: each for each in samples[:seen]})
        yield forecast.total().dollars / bill - 1


def best_case(questions, draw):
    """The same error if the ten samples were of ten different questions."""
    asked = draw.sample(questions, min(QUESTIONS, len(questions)))
    lengths = [draw.choices(each, k=len(TURNS)) for each in asked]
    return fmean(each[0] for each in lengths[:10]) / fmean(map(fmean, lengths)) - 1


def main():
    if not DATA.exists():
        raise SystemExit(f"Skipped: there is no {DATA}.")
    draw, table = random.Random(0), {}
    for name in FILES:
        chosen = draw.choices(models(name), k=RUNS)
        runs = [[*errors(model, draw), best_case(model, draw)] for model in chosen]
        near = [fmean(abs(error) <= 0.3 for error in column) for column in zip(*runs, strict=True)]
        table[name] = [*near, fmean(-0.5 <= run[0] <= 1 for run in runs)]
    table["mean"] = list(map(fmean, zip(*table.values(), strict=True)))
    columns = [f"within 30% after {n} samples" for n in SEEN]
    columns += ["after 10 different questions", "within half or twice after 10 samples"]
    print(f"| lengths | {' | '.join(columns)} |\n|{' -- |' * (len(columns) + 1)}")
    for name, shares in table.items():
        print(f"| {name} | {' | '.join(f'{share:.0%}' for share in shares)} |")


if __name__ == "__main__":
    main()
