"""Watches on probes, and on prompts with no answers."""

import json
import random
from pathlib import Path

import pytest
from harness import GOOD, OTHER, days_ago, everything_written, records
from mock_server import Answer
from watching import dice, edit, live_through, start

from nerfwatch.jobs.watch import run_day
from nerfwatch.study import Study

THINKER = "openai/gpt-5"


def habits(model, alike=1):
    """A model that mostly gives its own favourite answer to each prompt."""
    roll = dice(model, alike)

    def script(asked):
        favourite = random.Random(f"{model}{asked.prompt}").randrange(1000)
        is_usual = roll(model, asked.prompt).random() < 0.85
        return Answer(f"word{favourite if is_usual else 0}", output_tokens=2)

    return script


def small(cli, monkeypatch, options, size):
    assert cli(f"init study {options}").code == 0
    monkeypatch.chdir("study")
    edit("nerfwatch.toml", "[watch]", f"[watch]\ndifficulty = 1\npanel_size = {size}")
    return Study.open()


def test_the_default_watch_thinks_on_its_questions_and_not_on_its_probes(cli, server, monkeypatch):
    study = small(cli, monkeypatch, f"--watch {THINKER}", 4)
    effort = study.config.arms[THINKER].effort
    server.script = lambda asked: Answer("ANSWER: 1")
    assert cli("lock").code == cli("run").code == 0
    efforts = sorted(asked.body["reasoning"]["effort"] for asked in server.asked)
    assert efforts == sorted([effort, "minimal"] * 4) and effort != "minimal"
    assert {sample["arm"] for sample in records()} == {THINKER}
    assert cli("status --json").json["questions"] == 8


@pytest.mark.parametrize("option", ["--temperature 1", "--max-tokens 500", "--pool probes"])
def test_thinking_is_not_asked_for_where_it_would_not_work(cli, monkeypatch, option):
    study = small(cli, monkeypatch, f"--watch anthropic/claude-sonnet-4-6 {option}", 4)
    assert [arm.effort for arm in study.config.arms.values()] == [None]


def test_probes_alone_need_no_pilot_and_say_what_they_cannot_see(cli, server, monkeypatch):
    study = small(cli, monkeypatch, f"--watch {GOOD} --price 1,2 --pool probes", 25)
    assert cli("design --mde 5").refused("probes")
    for command in ("calibrate", "audit", "design", "power", "lock"):
        assert cli(command).code == 0, command
    assert not server.asked
    assert json.loads(Path("panel.lock").read_bytes())["max_spend"] < 0.1
    # The watched model is asked twice over, and must not differ from itself by chance.
    models = {"good": habits("good", alike=2), "other": habits("other")}
    server.script = lambda asked: models[asked.model](asked)
    found = cli(f"validate --sibling {OTHER} --price 1,2 --repeats 2 --json").json
    assert [check["detected_by"] for check in found["checks"]] == [[], ["the fingerprint"]]
    server.script = habits("good")
    for day in range(3, 0, -1):
        run_day(study, days_ago(day))
    assert "effort" in (out := cli("status").out) and "accuracy  " not in out
    server.script = habits("second")
    cli("run")
    assert cli("status").code == 1
    assert cli("report --publish").code == cli("reproduce").code == 0
    assert server.asked[0].prompt not in everything_written(private=False)


def test_a_watch_on_prompts_with_no_answers_sees_lengths_and_shows_no_accuracy(
    cli, server, monkeypatch
):
    rows = [f"p{n},What is {n} good for?" for n in range(12)]
    Path("prompts.csv").write_text("\n".join(["id,prompt", *rows]), encoding="utf-8")
    study = start(cli, monkeypatch, "--questions prompts.csv --price 1,2 --max-tokens 900")
    roll, scale = dice(0, alike=2), {"good": 1.0, "other": 0.3}

    def script(asked):
        draw = roll(asked.model, asked.question)
        length = scale[asked.model] * (200 + 30 * asked.question) * draw.uniform(0.9, 1.1)
        return Answer(f"Much, and {draw.random()}.", output_tokens=round(length))

    server.script = script
    assert cli("design --mde 5").refused("key")
    found = cli(f"validate --sibling {OTHER} --price 1,2 --repeats 2 --json").json
    assert [(c["accuracy_change"], "tokens" in c["detected_by"]) for c in found["checks"]] == [
        (None, False),
        (None, True),
    ]
    roll = dice(1)
    for command in ("calibrate", "audit", "design --weekly-dollars 0.1", "lock"):
        assert cli(command).code == 0, command
    assert "answered" in cli("preflight").out
    live_through(server, study, [script] * 11, until=1)
    found = cli("status --json").json
    assert (found["verdict"], found["baseline"]["accuracy"]) == ("not-detected", None)
    scale["good"] = 0.3
    cli("run")
    assert cli("status --json").json["verdict"] == "incident"
    assert cli("report --private").code == 0
