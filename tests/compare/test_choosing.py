import re
import textwrap
from collections import Counter
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from compare.suites import calls_to
from harness import BAD, GOOD, OTHER, TERMS, write_questions
from mock_server import right, wrong

import nerfwatch

CHEAP = "openai-api/mock/cheap"
JARGON = re.compile(r"\barms?\b|budget|\bp ?=|p-value|sequential|\brule\b|fingerprint")


def timed(slowdown, noise=0.1, seed=0, n=60):
    draw = np.random.default_rng(seed)
    usual = draw.lognormal(0, 1, n)
    runs = [("old", 1, 1), ("old", 2, 1), ("new", 1, slowdown)]
    return pl.concat(
        pl.DataFrame({"item": range(n), "latency": usual * by * draw.lognormal(0, noise, n)})
        .with_columns(arm=pl.lit(arm), run=run, correct=True)
        for arm, run, by in runs
    )  # fmt: skip


def test_the_cheapest_that_is_no_worse_is_named_and_a_loser_is_dropped(cli, server):
    tokens = {"good": 90, "other": 60, "cheap": 30, "bad": 1}
    server.script = lambda asked: (wrong if asked.model == "bad" else right)(
        asked, output_tokens=tokens[asked.model]
    )
    write_questions(12)
    command = f"compare {GOOD} {BAD} {OTHER} {CHEAP} {TERMS} --concurrency 1 --max-drop 40"
    assert cli(f"{command} --json").json["recommended"] == CHEAP
    assert Counter(asked.model for asked in server.asked)["bad"] <= 10
    lines = cli(command).out.splitlines()
    assert lines[0].startswith(f"{CHEAP} is the cheapest candidate shown to be no worse")
    assert lines[0].endswith("costs 60% less.")
    assert [line.split()[0] for line in lines[4:8]] == [GOOD, CHEAP, OTHER, BAD]


def test_a_candidate_that_is_only_not_shown_to_be_worse_is_not_recommended(cli, server):
    write_questions(12)
    result = cli(f"compare {GOOD} {OTHER} {BAD} {TERMS} --max-drop 1 --max-rounds 1 --json")
    assert result.json["recommended"] is None


@pytest.mark.parametrize(
    ("slowdown", "limit", "verdict"),
    [
        (2, None, "not-detected"),
        (2, 50, "latency-regression"),
        (1.2, 50, "not-detected"),
    ],
)
def test_latency_gates_only_past_its_limit(slowdown, limit, verdict):
    result = nerfwatch.compare(timed(slowdown), "old", "new", max_latency_increase=limit)
    assert result.verdict == verdict


def test_a_slowdown_that_looks_over_the_limit_but_is_not_shown_does_not_pass():
    seen = 100 * nerfwatch.compare(timed(1.2), "old", "new").latency_ratio.estimate - 100
    result = nerfwatch.compare(timed(1.2), "old", "new", max_latency_increase=seen - 1)
    assert result.why_inconclusive == "latency-undecided"


def test_a_latency_limit_does_not_pass_samples_that_have_no_latency():
    result = nerfwatch.compare(timed(1).drop("latency"), "old", "new", max_latency_increase=50)
    assert result.why_inconclusive == "latency-undecided"


@pytest.mark.parametrize("limit", ["--max-cost-increase", "--max-cost", "--max-latency"])
def test_a_limit_that_result_files_cannot_be_held_to_is_refused(cli, limit):
    timed(1).write_csv("no-costs.csv")
    assert cli(f"compare old new --from no-costs.csv {limit} 5").refused(limit)


def test_a_pass_against_a_free_baseline_says_that_cost_was_not_checked(cli):
    timed(1).with_columns(cost=(pl.col("arm") == "new") * 0.5).write_csv("free.csv")
    assert "limit on cost was not checked" in cli("compare old new --from free.csv").out


def test_a_clear_slowdown_is_always_mentioned(cli):
    timed(2).write_csv("slow.csv")
    result = cli("compare old new --from slow.csv")
    assert (result.code, "new is slower: it takes 2.0 times as long." in result.out) == (0, True)
    assert "median  p95" in result.out
    gated = cli("compare old new --from slow.csv --max-latency-increase 20")
    assert (gated.code, gated.out[:29]) == (1, "Latency regression: new takes")
    assert "slower" not in cli("compare new old --from slow.csv").out


@pytest.mark.parametrize("candidates", ["c0", "c1", "c2", " ".join(f"c{i}" for i in range(12))])
def test_the_verdict_is_twelve_plain_lines_at_most(cli, candidates):
    scores = {"old": 60, "c0": 20, "c1": 56} | {f"c{i}": 60 for i in range(2, 12)}
    rows = [
        f"q{i},{arm},{int(i < passes)},f{i % 7},{1 + (arm != 'old')},true\n"
        for arm, passes in scores.items()
        for i in range(60)
    ]
    Path("all.csv").write_text(
        "item,arm,correct,family,latency,simulated\n" + "".join(rows), "utf-8"
    )
    out = cli(f"compare old {candidates} --from all.csv --markdown summary.md").out
    assert sum(len(textwrap.wrap(line, 80)) or 1 for line in out.splitlines()) <= 12
    for text in (out, Path("summary.md").read_text("utf-8")):
        assert not JARGON.search(text)
        assert "Simulated" in text


def test_a_verdict_with_much_to_say_fits_twelve_lines_of_eighty_columns(cli, server):
    write_questions(12)
    cli(f"baseline {GOOD} {TERMS} --stored kept.jsonl")
    cli(f"compare {GOOD} {BAD} {TERMS} --max-rounds 1")
    cli("withdraw last --reason 'A pilot, with the wrong prompt.'")
    out = cli(f"compare {GOOD} {CHEAP} {BAD} {TERMS} --stored kept.jsonl --max-drop 50").out
    assert sum(len(textwrap.wrap(line, 80)) or 1 for line in out.splitlines()) <= 12
    assert all(words in out for words in ("stored baseline", "A pilot", f"Regression: {BAD}"))


def test_result_files_are_read_once_and_each_candidate_is_analysed_once(cli):
    pl.concat([timed(1), timed(1).with_columns(arm=pl.col("arm") + "er")]).write_csv("all.csv")
    with calls_to("read_sources", "analyse") as calls:
        assert cli("compare old new newer older --from all.csv --markdown summary.md").code == 0
    assert calls == {"read_sources": 1, "analyse": 3}
