"""What the tests of a watch have in common."""

import os
import random
import subprocess
from collections import Counter
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

from harness import GOOD, TERMS, days_ago, write_questions
from mock_server import Answer, right, wrong

from nerfwatch.jobs.watch import locked_panel, run_day
from nerfwatch.ledger import RunWriter, timestamp
from nerfwatch.questions.generated import DIFFICULTIES, generate_pool
from nerfwatch.sampling.scoring import Marker
from nerfwatch.study.study import Study


def start(cli, monkeypatch, options=TERMS):
    assert cli(f"init study --watch {GOOD} {options}").code == 0
    monkeypatch.chdir("study")
    return Study.open()


def small_study(cli, monkeypatch, questions, options=TERMS):
    write_questions(questions)
    study = start(cli, monkeypatch, options)
    assert cli("lock").code == 0
    return study


def edit(name, old, new):
    path = Path(name)
    assert old in path.read_text("utf-8")
    path.write_text(path.read_text("utf-8").replace(old, new, 1), encoding="utf-8")


def git(*arguments, at=None):
    who = ["-c", "user.name=Test", "-c", "user.email=test@example.org"]
    when = {"GIT_AUTHOR_DATE": at.isoformat()} if at else {}
    subprocess.run(
        ["git", *who, *arguments], check=True, capture_output=True, env=os.environ | when
    )


def commit(*paths, at=None):
    git("init")
    git("add", *(paths or ["."]))
    git("commit", "-m", "Record", at=at)


def dice(seed, alike=1):
    """A source of chance for each call, which the order of concurrent calls cannot change.

    Each `alike` calls in a row, of one prompt to one model, get the same.
    """
    calls = Counter()

    def roll(model, prompt):
        nth = calls[model, prompt] // alike
        calls[model, prompt] += 1
        return random.Random(f"{seed}/{model}/{prompt}/{nth}")

    return roll


def uneven(seed=0):
    """Every third question is flaky, and every tenth always wrong. Lengths differ by question."""
    roll = dice(seed)

    def script(asked):
        n, draw = asked.question, roll(asked.model, asked.question)
        chance = 0 if n % 10 == 0 else 0.5 if n % 3 == 0 else 1
        length = round((10 + n % 7 * 12) * draw.uniform(0.9, 1.1))
        return (right if draw.random() < chance else wrong)(asked, output_tokens=length)

    return script


def solver(best, tokens=lambda level: 10):
    """Answers this study's pilot up to level `best`."""
    seed = Path("private/seed").read_text("utf-8").strip()
    keys = {}
    for level in DIFFICULTIES[:best]:
        for question in generate_pool(42, f"{seed} pilot", level):
            keys[question.prompt] = question.target, level

    def script(asked):
        key, level = keys.get(asked.prompt.rpartition("\n\n")[0], ("-0.5", best + 1))
        return Answer(f"ANSWER: {key}", output_tokens=tokens(level))

    return script


def lively(seed=0, length=1.0, passing=0.75, **more):
    """A model with its own length for each question, that passes this share of them."""
    roll = dice(seed)

    def script(asked):
        draw = roll(asked.model, asked.question)
        tokens = length * (200 + asked.question % 7 * 60) * draw.lognormvariate(0, 0.12)
        reply = right if draw.random() < passing else wrong
        return reply(asked, output_tokens=round(tokens), **more)

    return script


def live_through(server, study, scripts, until=0):
    """A day for each script, the last of them `until` days ago.

    The first and the last are real runs. Those between are written straight to the ledger.
    """
    first, *between, last = scripts
    server.script = first
    run_day(study, days_ago(until + len(scripts) - 1))
    _, panel = locked_panel(study, study.ledger.runs())
    marker = Marker.of(panel)
    today = study.ledger.runs()[-1].header.day
    models = [run for run in study.ledger.runs() if run.header.day == today]
    for passed, script in enumerate(between, 1):
        now = days_ago(until + len(scripts) - 1 - passed)()
        for run in models:
            header = run.header.model_dump(
                exclude={"type", "id", "time", "hash"}, exclude_unset=True
            )
            header["day"] = str(now.date())
            with RunWriter.start(study.ledger, "watch", now, header) as writer:
                for sample in run.samples():
                    writer.append("sample", _answered(sample, script, now, panel, marker).line())
                writer.seal()
    server.script = last
    run_day(study, days_ago(until))


def _answered(sample, script, now, panel, marker):
    question = next(question for question in panel if question.id == sample.item)
    asked = SimpleNamespace(question=int(sample.item[1:]), model=sample.arm.rpartition("/")[2])
    answer = script(asked)
    return marker.marked(sample, question, SimpleNamespace(text=answer.text, logprobs=None)).but(
        usage=replace(sample.usage, output_tokens=answer.output_tokens),
        served_model=answer.model or asked.model,
        time=timestamp(now),
        reply_id=None,
    )
