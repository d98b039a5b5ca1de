"""A whole watch on the demo's real model: `python benchmarks/whole_watch.py`.

The 30 days pass on an injected clock. From day 16 a quantised copy answers under the same name.
It needs the `demo` extra and git, and no key.
"""

import argparse
import contextlib
import shlex
import subprocess
import tempfile
from datetime import timedelta
from pathlib import Path
from unittest.mock import patch

from nerfwatch import cli
from nerfwatch.cli.status import show_status
from nerfwatch.demo import local_model
from nerfwatch.jobs.watch import run_day, study_status
from nerfwatch.sampling import utc_now
from nerfwatch.study import Study

DAYS, SWAP_DAY, PANEL = 30, 16, 18


def nerfwatch(command: str) -> None:
    print(f"\n$ nerfwatch {command}", flush=True)
    if cli.main(shlex.split(command)) == 2:
        raise SystemExit(2)


def commit(message: str) -> None:
    who = ["-c", "user.name=nerfwatch", "-c", "user.email=nerfwatch@example.org"]
    for command in (["init"], ["add", "."], [*who, "commit", "-m", message]):
        subprocess.run(["git", *command], check=True, capture_output=True)


def prepare() -> None:
    config = Path("nerfwatch.toml")
    settings = config.read_text("utf-8").replace("[watch]", f"[watch]\npanel_size = {PANEL}")
    config.write_text(settings + "\n[limits]\nconcurrency = 32\n", encoding="utf-8")
    nerfwatch("calibrate")
    nerfwatch(f"validate --sibling {local_model.CANDIDATE} --repeats 2")
    nerfwatch("audit")
    nerfwatch("design")
    nerfwatch("lock")
    commit("Register the study")
    nerfwatch("preflight")
    nerfwatch("power")


def watch(bits: int) -> None:
    study, start = Study.open(), utc_now()
    copy = local_model._engine(f"smollm2-135m-{bits}bit")
    with contextlib.ExitStack() as swap:
        for day in range(1, DAYS + 1):
            if day == SWAP_DAY:
                swap.enter_context(patch.object(local_model, "_engine", return_value=copy))
                print(f"The {bits}-bit copy is swapped in.")
            now = start + timedelta(days=day)
            run_day(study, lambda now=now: now)
            print(
                f"Day {day}, {now:%Y-%m-%d}: {study_status(study, now.date()).verdict}", flush=True
            )
    commit("Record the runs")
    show_status(study_status(study, now.date()))
    nerfwatch("reproduce")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bits", type=int, choices=(3, 4), default=4)
    bits = parser.parse_args().bits
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        settings = "--pool generated --price 0,0 --max-tokens 48 --temperature 0.3"
        nerfwatch(f"init study --watch {local_model.BASELINE} {settings}")
        with contextlib.chdir("study"):
            prepare()
            watch(bits)


if __name__ == "__main__":
    main()
