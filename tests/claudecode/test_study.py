"""A whole study through the real CLI, against a mock."""

import json
import os
import subprocess
import sys
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from claudecode.fixtures import MODEL, TOKEN
from claudecode.messages_api import Failure, plan_headers, says
from harness import everything_written, records, write_questions

from nerfwatch.jobs.watch.daily import run_day
from nerfwatch.study.study import Study


@pytest.fixture
def study(cli, newest_cli, monkeypatch):
    write_questions(4)
    cli("init study --watch claudecode/opus --questions questions.csv --grader number")
    monkeypatch.chdir("study")
    with Path("nerfwatch.toml").open("a", encoding="utf-8") as file:
        file.write("[limits]\nconcurrency = 1\n")
    assert f"nerfwatch claude install {newest_cli.version}" in cli("lock").out
    return Study.open()


def test_a_study_is_pinned_and_each_sample_says_who_paid(
    cli, study, newest_cli, cli_copies, messages_api, monkeypatch
):
    pins = json.loads(Path("panel.lock").read_text("utf-8"))["pins"]["claudecode/opus"]
    assert pins["model"].startswith("claudecode/claude-opus-")
    with monkeypatch.context() as patch:
        patch.setenv("NERFWATCH_CLAUDE", str(cli_copies["oldest"].path))
        assert cli("run").refused(f"nerfwatch claude install {newest_cli.version}")
    assert not messages_api.requests

    monkeypatch.setenv("ANTHROPIC_API_KEY", "made-up-key-lying-around")
    assert cli("run").code == 0
    assert {(s["route"], s["cost"]) for s in records()} == {("subscription", 0)}
    assert {r.headers["authorization"] for r in messages_api.requests} == {f"Bearer {TOKEN}"}
    header = records("run")[-1]
    assert header["arms"]["claudecode/opus"]["cli_version"] == newest_cli.version
    assert header["arms"]["claudecode/opus"]["machine"]
    assert TOKEN not in everything_written()
    assert str(Path.home()) not in everything_written(private=False)


def test_the_guard_holds_back_and_catches_up_once_the_meter_resets(cli, study, messages_api):
    soon = int(time.time()) + 60
    messages_api.respond = lambda r: says("2", headers=plan_headers(0.7, 0.1, soon))
    for _ in range(2):
        result = cli("run")
        assert (result.code, len(messages_api.requests)) == (3, 1)
        assert "five-hour meter is at 70%" in result.out
    assert run_day(study, lambda: datetime.now(UTC) + timedelta(seconds=90)).complete
    assert len(messages_api.requests) == 4


def test_an_override_goes_on_record_and_meter_points_are_learnt(cli, study, messages_api):
    messages_api.script = [
        says("2", output_tokens=500, headers=plan_headers(0.1, used))
        for used in (0.8, 0.81, 0.82, 0.83)
    ]
    assert "weekly meter" in cli("run").out
    assert cli("run --override-meters 'Launch day.'").code == 0
    assert "Launch day." in Path("DEVIATIONS.md").read_text("utf-8")
    arms = "claudecode/opus claudecode/opus"
    assert cli(f"estimate {arms} --json").json["tokens_per_point"] == pytest.approx(500)
    assert "points of the weekly meter" in cli(f"estimate {arms}").out


def test_with_no_reading_a_token_cap_still_holds(cli, newest_cli, messages_api):
    write_questions(4)
    Path("nerfwatch.toml").write_text("[limits]\nplan_tokens = 5000\n", encoding="utf-8")
    messages_api.respond = lambda request: says("2", output_tokens=1000)
    arm = f"claudecode/{MODEL}"
    result = cli(f"compare {arm} {arm} --questions questions.csv --grader number --max-tokens 1000")
    assert (result.code, len(messages_api.requests)) == (3, 4)
    assert "5,000 output tokens" in result.out


def test_a_plan_that_is_used_up_is_found_out_by_one_call(cli, newest_cli, messages_api):
    headers = plan_headers(1.0, status="rejected", overage_status="allowed")
    messages_api.respond = lambda request: says("2", headers=headers)
    arm = f"claudecode/{MODEL}"
    result = cli(f"compare {arm} {arm} --questions questions.csv --grader number")
    assert (result.code, len(messages_api.requests)) == (3, 1)


def test_an_expired_login_stops_the_run_and_it_resumes(cli, study, messages_api):
    messages_api.script = [says("2")]
    messages_api.respond = lambda request: Failure(401, "authentication_error")
    assert cli("run").refused("claude")
    messages_api.respond = lambda request: says("2")
    assert cli("run").code == 0
    assert [sample["outcome"] for sample in records()] == ["ok"] * 4


def test_a_plain_inspect_eval_finds_the_provider(newest_cli, messages_api, tmp_path):
    (tmp_path / "task.py").write_text(
        "from inspect_ai import Task, task\n"
        "from inspect_ai.dataset import Sample\n"
        "from inspect_ai.scorer import match\n"
        "@task\n"
        "def sums(): return Task([Sample('6 times 7?', target='42')], scorer=match())\n",
        encoding="utf-8",
    )
    inspect = Path(sys.executable).with_name("inspect")
    command = [inspect, "eval", "task.py", "--model", f"claudecode/{MODEL}", "--display", "plain"]
    done = subprocess.run(command, cwd=tmp_path, env=os.environ, capture_output=True, text=True)
    assert "1.000" in done.stdout, done.stdout + done.stderr
    assert len(messages_api.requests) == 1
