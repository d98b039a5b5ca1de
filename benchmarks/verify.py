"""How often, and how soon, `verify` is right.

    uv run python benchmarks/verify.py answers     # real answers of hosted models, from ../shared
    uv run python benchmarks/verify.py logprobs    # recorded log probabilities, from ../shared
    uv run python benchmarks/verify.py live        # llama.cpp here, against quantised copies
    uv run python benchmarks/verify.py itself      # and against a second server of the same model

Every verdict comes from the product's own rule. Recorded answers are dealt out as a live run asks.
"""

import argparse
import contextlib
import csv
import io
import json
import math
import random
import sys
import tempfile
from collections import Counter, defaultdict
from itertools import cycle, islice
from pathlib import Path
from statistics import fmean, median, quantiles

from nerfwatch.cli import main as nerfwatch
from nerfwatch.stats.identity import Answer, usable_logprobs
from nerfwatch.text import aligned
from nerfwatch.verdicts.verify import Heard, Trial, replay

ROOT = Path(__file__).resolve().parent.parent
DATA = ROOT.parent / "shared" / "data"
ALIASES = [
    ("gpt-4o", "gpt-4o-2024-08-06"),
    ("gpt-4o-mini", "gpt-4o-mini-2024-07-18"),
    ("mistral-large", "mistral-large-2407"),
    ("mistral-large", "mistral-large-2512"),
    ("mistral-large-2407", "mistral-large-2512"),
]
FEWEST_ANSWERS = 1_200  # Five models have too few to split.
STORED_ANSWERS = 12
DIVERGENCE_DESIGNS = [(5, 3), (40, 6)]  # Probes and answers to each: 30 calls, and 480.
VERDICTS = ["same", "altered", "different", "inconclusive"]


def hosted_answers():
    models = defaultdict(lambda: defaultdict(list))
    for path in sorted(DATA.glob("one-word-*.csv")):
        with path.open(encoding="utf-8", newline="") as file:
            for row in csv.DictReader(file):
                models[row["arm"]][row["item"]].append(Heard(Answer(row["answer"])))
    return {m: own for m, own in models.items() if sum(map(len, own.values())) >= FEWEST_ANSWERS}


def dealt(draws, *arms):
    """The probes that all the arms answered, shuffled, and renamed so that their order varies."""
    tag = draws.random()
    items = [item for item in arms[0] if all(len(arm.get(item, ())) >= 4 for arm in arms)]
    return [{f"{tag}{i}": draws.sample(arm[i], len(arm[i])) for i in items} for arm in arms]


def halves(arm):
    first = {item: own[: len(own) // 2] for item, own in arm.items()}
    return first, {item: own[len(own) // 2 :] for item, own in arm.items()}


def mixed(draws, model, other, share):
    model, other = dealt(draws, model, other)
    reference, suspect = halves(model)
    return reference, {
        item: [
            other[item].pop() if other[item] and draws.random() < share else each for each in own
        ]
        for item, own in suspect.items()
    }


def tried(reference, suspect):
    trial = Trial(list(reference))
    for _ in replay(trial, reference, suspect):
        if trial.settle():
            return trial
    trial.settle(ended=True)
    return trial


def divergence(draws, reference, suspect, probes, answers):
    """Bruckner's statistic: the mean Jensen–Shannon divergence of the answers to a probe."""

    def entropy(counts):
        return -sum(n / counts.total() * math.log2(n / counts.total()) for n in counts.values())

    found = []
    for item in draws.sample(list(reference), min(probes, len(reference))):
        most = min(answers, len(reference[item]), len(suspect[item]))
        a, b = (Counter(h.answer.text for h in arm[item][:most]) for arm in (reference, suspect))
        found.append(entropy(a + b) - (entropy(a) + entropy(b)) / 2)
    return fmean(found)


def row(name, outcomes):
    """`outcomes` are each a verdict and its calls."""
    verdicts = Counter(verdict for verdict, _ in outcomes)
    shares = [f"{verdicts[verdict] / len(outcomes):.1%}" for verdict in VERDICTS]
    return [name, str(len(outcomes)), *shares, f"{median(calls for _, calls in outcomes):g}"]


def show(rows, more=()):
    print(*aligned([["case", "trials", *VERDICTS, "median calls", *more], *rows]), sep="\n")


def answers(draws, trials):
    models = hosted_answers()
    names = sorted(models)

    def two():
        while tuple(sorted(pair := draws.sample(names, 2))) in ALIASES:
            pass
        return [models[name] for name in pair]

    def stored():
        reference, suspect = dealt(draws, *two())
        return {item: own[:STORED_ANSWERS] for item, own in reference.items()}, suspect

    def each(things, number):
        return islice(cycle(things), number)

    cases = {
        "one model, split": (halves(*dealt(draws, models[m])) for m in each(names, trials)),
        "aliases": (dealt(draws, models[a], models[b]) for a, b in each(ALIASES, trials // 4)),
        "two models": (dealt(draws, *two()) for _ in range(trials)),
        "two models, stored": (stored() for _ in range(trials)),
        "another on half": (mixed(draws, *two(), 1 / 2) for _ in range(trials // 2)),
        "another on a quarter": (mixed(draws, *two(), 1 / 4) for _ in range(trials // 2)),
    }
    rows, thresholds, notes = [], None, []
    for name, pairs in cases.items():
        outcomes, divergences, missed, sizes, doubts = [], [], [], [], Counter()
        for pair in pairs:
            trial = tried(*pair)
            outcomes.append((trial.verdict, trial.duel.asked * (1 if "stored" in name else 2)))
            divergences.append([divergence(draws, *pair, *each) for each in DIVERGENCE_DESIGNS])
            sizes += [size.estimate] if (size := trial.duel.size()) else []
            missed += [trial.duel.missed_share()] if trial.verdict == "same" else []
            doubts.update([trial.doubt() or "too-few"] * (trial.verdict == "inconclusive"))
        by_design = list(zip(*divergences, strict=True))
        # Set on the first case, for 1% false alarms: knowledge that a user would not have.
        thresholds = thresholds or [quantiles(found, n=100)[-1] for found in by_design]
        beyond = zip(by_design, thresholds, strict=True)
        flagged = [f"{fmean(d > limit for d in found):.1%}" for found, limit in beyond]
        rows.append([*row(name, outcomes), *flagged])
        note = f"{name}: median distance {median(sizes):.2f}; inconclusive for {dict(doubts)}"
        notes.append(note + (f"; `same` could miss {median(missed):.0%}" if missed else ""))
    show(rows, [f"divergence, {2 * probes * n} calls" for probes, n in DIVERGENCE_DESIGNS])
    print(f"\n{len(names)} models.", *notes, sep="\n")


def sampled(draws, item, top):
    """A reply whose answer is drawn from its own recorded log probabilities."""
    (token,) = draws.choices(list(top), [math.exp(value) for value in top.values()])
    return Heard(Answer(f"{item} {token}", None, usable_logprobs(top)))


def logprobs(draws, trials):
    builds = defaultdict(lambda: defaultdict(list))
    for line in (DATA / "logprobs-smollm2-135m.jsonl").read_text("utf-8").splitlines():
        found = json.loads(line)
        builds[found["build"], found["serving"]][str(found["probe"])].append(found["top"])
    hosted = defaultdict(lambda: defaultdict(dict))
    with (DATA / "logprobs-hosted.csv").open(encoding="utf-8", newline="") as file:
        for found in csv.DictReader(file):
            hosted[found["arm"]][found["run"]][found["token"]] = float(found["logprob"])

    def outcome(*arms):
        heard = [{i: [sampled(draws, i, t) for t in own] for i, own in a.items()} for a in arms]
        trial = tried(*dealt(draws, *heard))
        return trial.verdict, 2 * trial.duel.asked

    def noisy(vectors):
        return {str(item): draws.choices(vectors, k=14) for item in range(60)}

    rows = []
    for build in [("Q4_K_M", "a"), ("Q8_0", "a"), ("f16", "b"), ("f16", "kv8")]:
        outcomes = [outcome(builds["f16", "a"], builds[build]) for _ in range(trials)]
        rows.append(row(f"f16 against {'/'.join(build)}", outcomes))
    for arm, runs in hosted.items():
        vectors = list(runs.values())
        outcomes = [outcome(noisy(vectors), noisy(vectors)) for _ in range(trials)]
        rows.append(row(f"noise of {arm}", outcomes))
    show(rows)


def verified_live(reference, suspect, *options, settings=""):
    """The verdict, the calls and the shift in log probabilities, from the whole command."""
    urls, printed = ["--reference-url", reference, "--suspect-url", suspect], io.StringIO()
    with (
        tempfile.TemporaryDirectory() as folder,
        contextlib.chdir(folder),
        contextlib.redirect_stdout(printed),
    ):
        arm = f'[arms.local]\nmodel = "openai-api/local/smollm2"\n{settings}'
        Path("nerfwatch.toml").write_text(arm, encoding="utf-8")
        nerfwatch(["verify", "local", "local", *urls, *options, "--json"])
    found = json.loads(printed.getvalue())
    shown = ("verdict", "why_inconclusive", "calls", "logprob_shift", "missed_share", "lost")
    print({key: found[key] for key in shown}, file=sys.stderr, flush=True)
    return found["verdict"], found["calls"]


def live(draws, trials):
    from llama_cpp import llama_server

    rows = []
    for precision in ("Q8_0", "Q4_K_M"):
        with llama_server("f16") as reference, llama_server(precision) as suspect:
            # One token, to spare the CPU. So every reply is cut off, and none can give `same`.
            found = [verified_live(reference, suspect, "--max-tokens", "1") for _ in range(trials)]
        rows.append(row(f"f16 against {precision}", found))
    show(rows)


def itself(draws, trials):
    from llama_cpp import llama_server

    # The small model rambles, so its grammar allows one word, after which the reply is whole.
    one_word = "max_tokens = 16\nextra_body = {grammar = 'root ::= [A-Za-z0-9]{1,6}'}"
    with llama_server("f16") as reference, llama_server("f16") as suspect:
        found = [verified_live(reference, suspect, settings=one_word) for _ in range(trials)]
    show([row("f16 against itself", found)])


if __name__ == "__main__":
    sys.path.append(str(ROOT / "tests"))
    parts = {"answers": (answers, 770), "logprobs": (logprobs, 100)}
    parts |= {"live": (live, 10), "itself": (itself, 2)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--trials", type=int)
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    if given.part in ("answers", "logprobs") and not DATA.is_dir():
        sys.exit("Skipped: this part needs ../shared/data.")
    part, usual = parts[given.part]
    part(random.Random(given.seed), given.trials or usual)
