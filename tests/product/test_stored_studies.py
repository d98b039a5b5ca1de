"""What the first release stored, from a mock provider. The folder is never regenerated."""

import shutil
from pathlib import Path

import pytest
from harness import GOOD, OTHER

import nerfwatch


@pytest.fixture(autouse=True)
def stored_study(cli, monkeypatch):
    shutil.copytree(Path(__file__).with_name("ledger-format-1"), "study")
    monkeypatch.chdir("study")


def test_its_samples_and_verdicts_are_whole(cli):
    samples = nerfwatch.read_samples(".")
    assert (len(samples), samples["correct"].sum(), samples["output_tokens"].sum()) == (18, 13, 640)
    assert cli("status --json").json["deviations"][0]["reason"] == "A pilot."
    assert cli("reproduce").out.count("reproduced bit for bit") == 2
    assert cli("report --private").code == 0


def test_its_watch_goes_on_with_the_same_baseline(cli, server):
    assert cli("run").code == 0
    status = cli("status --json").json
    assert (status["first_run"], status["runs"], status["harness_changes"]) == ("2026-12-02", 4, [])


def test_its_stored_baseline_is_still_accepted(cli, server):
    assert cli(f"compare {GOOD} {OTHER} --stored baseline.jsonl --json").json["calls"] == 6
