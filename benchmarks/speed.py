"""The tool's own time and memory: python benchmarks/speed.py [--quick] [PART ...]

Every input is generated here, and every reply comes from a loopback mock.
"""

import argparse
import multiprocessing
import os
import random
import re
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
import polars as pl
import psutil

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
from harness import GOOD, KEY, OTHER, TERMS, records, write_questions
from mock_server import Answer, MockServer, right, wrong

from nerfwatch.ledger.store import Ledger
from nerfwatch.ledger.writer import RunWriter, timestamp

BIN = Path(sys.executable).parent
INSPECT_TASK = """
from inspect_ai import Task, task
from inspect_ai.dataset import FieldSpec, csv_dataset
from inspect_ai.scorer import match

@task
def sums():
    fields = FieldSpec(input="question", target="answer", id="id")
    return Task(csv_dataset("questions.csv", fields), scorer=match(numeric=True), epochs=3)
"""


def serve(pipe):
    """Answers each message with the requests, the refused, and the first and last times."""
    server, draw, times = MockServer(), random.Random(0), []

    def script(asked):
        server.asked.clear()
        times.append(time.time())
        if not re.search(r"What is \d", asked.prompt):  # A probe. All models answer it alike.
            return Answer(draw.choices(["red", "blue", "green"], [5, 3, 1])[0])
        reply = right if draw.random() < 0.8 else wrong
        more = {"output_tokens": length_of(asked.question)} if "uneven" in asked.model else {}
        return reply(asked, delay=0.2 if "slow" in asked.model else 0, **more)

    server.script = script
    pipe.send(server.environment(KEY))
    while (limits := pipe.recv()) is not None:
        pipe.send((len(times), server.refused, times[:1], times[-1:]))
        times.clear()
        server.answers.clear()
        server.limit(**limits)


def length_of(question):
    return min(round(random.Random(question).lognormvariate(5, 0.7)), 1000)


def tally(server, **limits):
    """What the server has seen since it was last asked. It goes on under `limits`."""
    server.send(limits)
    return server.recv()


def measure(*words):
    """Seconds and peak megabytes of a command."""
    started, peak = time.perf_counter(), 0
    with tempfile.TemporaryFile() as log:
        process = psutil.Popen(words, stdout=log, stderr=log, stdin=subprocess.DEVNULL)
        while process.poll() is None:
            try:
                peak = max(peak, process.memory_info().rss)
            except psutil.Error:
                break
            time.sleep(0.005)
        if process.wait() not in (0, 1, 3):
            log.seek(0)
            raise SystemExit(f"{words} failed:\n{log.read().decode()[-2000:]}")
    return time.perf_counter() - started, peak / 2**20


def cli(command):
    return measure(BIN / "nerfwatch", *shlex.split(command))


def best(command):
    return min(cli(command) for _ in range(3))


def api(code):
    """Like `measure`, for code that runs after `import nerfwatch as n`."""
    return measure(sys.executable, "-c", f"import nerfwatch as n, os; {code}")


def row(name, *measures):
    print(f"| {name} | " + " | ".join(f"{s:.2f} s, {mb:.0f} MB" for s, mb in measures) + " |")


def fresh_folder():
    os.chdir(tempfile.mkdtemp(dir=os.environ["HOME"]))


def throughput(samples):
    fresh_folder()
    write_questions(-(-samples // 3))
    Path("task.py").write_text(INSPECT_TASK, encoding="utf-8")
    ours = cli(f"compare {GOOD} {OTHER} {TERMS} --rule fixed --concurrency 32 --max-spend 100")
    options = ["--max-connections=32", "--max-tokens=100", "--display=none"]
    theirs = measure(BIN / "inspect", "eval", "task.py", f"--model={GOOD}", *options)
    for name, (seconds, memory) in {"nerfwatch compare": ours, "inspect eval": theirs}.items():
        print(f"| {name}, {samples:,} samples | {samples / seconds:.0f}/s, {memory:.0f} MB |")
    rate, share = theirs[0] / ours[0], ours[1] / theirs[1]
    print(f"| ratio | {rate:.1f}x the rate, in {share:.0%} of the memory |")


def first_call(server):
    fresh_folder()
    write_questions(40)
    seconds = []
    for _ in range(5):
        tally(server)
        started = time.time()
        cli(f"compare {GOOD} {OTHER} {TERMS} --rule fixed")
        seconds.append(tally(server)[2][0] - started)
    print(f"| until the first call leaves, median of 5 | {statistics.median(seconds):.2f} s |")


def limited(server, window):
    """Both limits are on, refilled evenly, and each in turn is the tighter one."""
    calls, arm = 120, f"{GOOD}-uneven"
    tokens = 3 * sum(20 + length_of(question) for question in range(1, 41))
    for most_requests, most_tokens in ((30, 40_000), (500, 8000)):
        fresh_folder()
        write_questions(calls // 3)
        tally(server, requests=most_requests, tokens=most_tokens, window=window)
        cli(f"compare {arm} {arm}-too {TERMS} --max-tokens 1000 --rule fixed")
        requests, refused, (first,), (last,) = tally(server)
        allowed = window * (max(calls / most_requests, tokens / most_tokens) - 1)
        lost = calls - sum(sample["outcome"] == "ok" for sample in records())
        print(
            f"| {most_requests} requests and {most_tokens:,} tokens in {window} s | "
            f"{last - first:.1f} s, {(last - first) / allowed - 1:.0%} over the limit's time; "
            f"{refused / requests:.1%} refused; {lost} of {calls} samples lost |"
        )


def overlap(samples):
    fresh_folder()
    write_questions(samples // 3)
    slow = f"{GOOD}-slow"
    seconds, _ = cli(f"compare {slow} {slow} {TERMS} --rule fixed --concurrency 32 --max-spend 100")
    over = seconds / (samples * 0.2 / 32) - 1
    print(f"| {samples:,} calls of 200 ms, 32 in flight | {seconds:.1f} s, {over:.0%} over ideal |")


def write_days(days, questions):
    """Past days of the study in this folder, as copies of its first with fresh draws."""
    ledger, draw = Ledger(Path()), random.Random(days)
    first = ledger.runs()[-1]
    own = ("type", "format", "id", "kind", "time", "chain")
    header = {key: value for key, value in first.header.model_dump().items() if key not in own}
    sample = first.samples()[0].line()
    traits = [(draw.random(), draw.gauss(6, 1)) for _ in range(questions)]
    for ago in range(1, days):
        then = datetime.now(UTC) - timedelta(days=ago)
        with RunWriter.start(ledger, "watch", then, header | {"day": f"{then:%Y-%m-%d}"}) as writer:
            for number, (rate, level) in enumerate(traits, 1):
                correct, tokens = draw.random() < rate, round(draw.lognormvariate(level, 0.4)) + 1
                drawn = {
                    "item": f"q{number}",
                    "position": number,
                    "correct": correct,
                    "answer": f"{number:011d}{0 if correct else draw.randint(1, 5)}",
                    "output_tokens": tokens,
                    "cost": tokens * 15e-6,
                    "latency": round(draw.uniform(0.3, 1) + tokens / 80, 3),
                    "time": timestamp(then + timedelta(seconds=number / 4)),
                    "reply_id": f"{draw.getrandbits(48):012x}",
                }
                writer.append("call", {})
                writer.append("sample", sample | drawn)
            writer.seal()


def study(days, questions):
    """Each command's measure on a study of this size."""
    fresh_folder()
    write_questions(questions)
    found = {"init": cli(f"init . --watch {GOOD} {TERMS}"), "lock": cli("lock"), "run": cli("run")}
    write_days(days, questions)
    found["run, when the day is done"] = cli("run")
    reports = ("report", "report --private", "report --publish", "reproduce")
    for command in ("status", "check", *reports, "runs", "export all.csv", "status --from all.csv"):
        found[command] = cli(command)
    found["read_samples, monitor (Python)"] = api("n.monitor(n.read_samples('.'))")
    return found | {"accept": cli("accept --reason Timing.")}


def preparation(questions):
    fresh_folder()
    write_questions(questions)
    cli(f"init . --watch {GOOD} {TERMS}")
    steps = ("calibrate", f"validate --sibling {OTHER}", "audit", "design --mde 5", "lock")
    steps += ("power", "preflight", "schedule", "deviation Timing. --reason Timing.")
    return {step.split()[0]: cli(step) for step in steps}


def comparison(questions):
    fresh_folder()
    write_questions(questions)
    arms = f"{GOOD} {OTHER}"
    commands = {
        "questions show": "questions show questions.csv --json",
        "questions hash": "questions hash questions.csv",
        "questions generate": f"questions generate receipts --n {questions}",
        "estimate": f"estimate {arms} {TERMS}",
        "compare": f"compare {arms} {TERMS} --max-spend 100",
        "reproduce": "reproduce",
        "regrade": "regrade --questions questions.csv --grader number --reason Timing.",
        "report": "report",
        "report --private": "report --private",
        "export": "export samples.csv",
        "compare --from": f"compare {arms} --from samples.csv",
        "power": f"power --n {questions}",
        "baseline": f"baseline {GOOD} {TERMS} --max-spend 100 --stored base.jsonl",
        "compare --stored": f"compare {arms} {TERMS} --max-spend 100 --stored base.jsonl",
        "withdraw": "withdraw last --reason Timing.",
    }
    found = {name: cli(command) for name, command in commands.items()}
    code = f"n.compare(n.read_samples('samples.csv'), baseline='{GOOD}', candidate='{OTHER}')"
    found["read_samples, compare (Python)"] = api(code)
    terms = "questions='questions.csv', grader='number', price=(1, 2), max_tokens=100"
    code = f"n.run_comparison('{GOOD}', '{OTHER}', {terms}, max_spend=100)"
    found["run_comparison (Python)"] = api(code)
    grades = f"[n.grade(f'ANSWER: {{i}}', '7', grader='number') for i in range({3 * questions})]"
    return found | {"grade (Python)": api(grades)}


def verification(suspects):
    fresh_folder()
    others = " ".join(f"{OTHER}-{number}" for number in range(suspects))
    terms = "--price 1,2 --max-spend 100"
    return {
        "verify": cli(f"verify {GOOD} {others} {terms}"),
        "verify, to record": cli(f"verify {GOOD} --stored good.json {terms}"),
        "verify --stored": cli(f"verify {others} --stored good.json {terms}"),
        "report": cli("report"),
    }


def drawn_samples(arms, questions, runs):
    """Simulated results of models that are all alike, as another tool might save them."""
    rng = np.random.default_rng([questions, runs])
    arm, run, question = np.indices((len(arms), runs, questions)).reshape(3, -1)
    rate, level = rng.beta(2, 1, questions), rng.normal(5.5, 0.8, questions)
    correct = rng.random(len(question)) < rate[question]
    columns = {
        "item": np.char.add("q", question.astype(str)),
        "arm": np.array(arms)[arm],
        "run": run + 1,
        "correct": correct,
        "answer": np.where(correct, 0, rng.integers(1, 4, len(question))),
        "output_tokens": rng.lognormal(level[question], 0.4).astype(int) + 1,
    }
    return pl.DataFrame(columns)


def result_files(rows):
    fresh_folder()
    drawn_samples(["a"], rows // 400, 400).write_csv("days.csv")
    drawn_samples(["a", "b"], rows // 10, 5).write_csv("pairs.csv")
    drawn_samples(["a", "b"], rows // 200, 100).write_csv("answers.csv")
    compare = "n.compare(n.read_samples('pairs.csv'), baseline='a', candidate='b')"
    verify = "n.verify(n.read_samples('answers.csv'), reference='a', suspect='b')"
    return {
        "status --from": cli("status --from days.csv"),
        "monitor (Python)": api("n.monitor(n.read_samples('days.csv'))"),
        "compare --from": cli("compare a b --from pairs.csv"),
        "compare (Python)": api(compare),
        "verify --from": cli("verify a b --from answers.csv"),
        "verify (Python)": api(verify),
    }


def table(heading, results):
    print(f"\n| {' | '.join(heading)} |\n|{'---|' * len(heading)}")
    for name in results[0]:
        row(name, *(result[name] for result in results))


def commands():
    table(["compare", "100 questions", "1,000"], [comparison(100), comparison(1000)])
    table(["before a watch", "a pool of 100", "1,000"], [preparation(100), preparation(1000)])
    table(["verify", "1 suspect", "10"], [verification(1), verification(10)])


def files(scale):
    sizes = [1000 * scale, 10_000 * scale, 100_000 * scale]
    table(["a CSV file", *(f"{rows:,} rows" for rows in sizes)], list(map(result_files, sizes)))


def watches(scale):
    sizes = [(60, 100), (600, 100), (250, 400 * scale)]
    heading = [f"{days} days of {questions:,}" for days, questions in sizes]
    table(["watch", *heading], [study(*size) for size in sizes])


def main():
    ours, theirs = multiprocessing.Pipe()
    parts = {
        "help": lambda: row("--help", best("--help")),
        "start": lambda: first_call(ours),
        "throughput": lambda: throughput(500 * scale),
        "overlap": lambda: overlap(960 * scale),
        "limits": lambda: limited(ours, window=6 * scale),
        "commands": commands,
        "files": lambda: files(scale),
        "watch": lambda: watches(scale),
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="a tenth of the sizes and minutes")
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(parts)}; by default all")
    options = parser.parse_args()
    scale = 1 if options.quick else 10
    chosen = [parts[name] for name in options.parts or parts]
    server = multiprocessing.get_context("spawn").Process(target=serve, args=(theirs,), daemon=True)
    server.start()
    with tempfile.TemporaryDirectory() as home:
        kept = {name: os.environ[name] for name in ("PATH", "SYSTEMROOT") if name in os.environ}
        os.environ.clear()
        os.environ.update(kept | ours.recv() | {"HOME": home, "USERPROFILE": home})
        print("| measure | result |\n|---|---|")
        for part in chosen:
            part()
        os.chdir(Path(home).parent)
    ours.send(None)


if __name__ == "__main__":
    main()
