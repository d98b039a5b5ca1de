"""What the end-to-end tests have in common."""

import json
import shlex
import subprocess
import sys
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

KEY = "sk-made-up-0123456789abcdef"
GOOD, OTHER, BAD = (f"openai-api/mock/{name}" for name in ("good", "other", "bad"))
# One model for each wire protocol.
PROTOCOLS = [GOOD, "openai/gpt-5", "anthropic/claude-sonnet-4-6", "google/gemini-2.5-flash"]
TERMS = "--questions questions.csv --grader number --price 1,2 --max-tokens 100"


@dataclass
class Result:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    def refused(self, *words):
        """Whether this is status 2 with one line that has all of `words`."""
        assert self.code == 2, self
        assert len(self.err.strip().splitlines()) == 1, self.err
        return all(word in self.err for word in words)


def write_questions(n, path="questions.csv"):
    rows = [f"q{i},What is {i} + {i}?,{2 * i}" for i in range(1, n + 1)]
    Path(path).write_text("\n".join(["id,question,answer", *rows, ""]), encoding="utf-8")


def spawn(command, **options):
    arguments = [sys.executable, "-m", "nerfwatch", *shlex.split(command)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "stdin": subprocess.DEVNULL}
    return subprocess.Popen(arguments, encoding="utf-8", **pipes | options)


def run_files():
    return sorted(Path().glob("**/ledger/*.jsonl"))


def records(kind="sample"):
    lines = (line for path in run_files() for line in path.read_bytes().splitlines())
    return [record for record in map(json.loads, lines) if record["type"] == kind]


def everything_written(folder=Path(), *, private=True):
    files = [p for p in folder.rglob("*") if p.is_file() and (private or "private" not in p.parts)]
    return "\n".join(path.read_text("utf-8", errors="replace") for path in files)


def days_ago(days):
    """A clock that stands at noon, that many days before today."""
    noon = datetime.now(UTC).replace(hour=12, minute=0, second=0, microsecond=0)
    return lambda: noon - timedelta(days=days)
