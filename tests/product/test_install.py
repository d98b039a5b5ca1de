"""The package as a stranger gets it: outside the checkout, with no extras and no UTF-8 locale."""

import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from harness import BAD, GOOD, TERMS, write_questions

ROOT = Path(__file__).parents[2]
# Taken before any test gets its own home, so that uv finds its cache and settings.
INSTALLING = dict(os.environ)
UV = os.environ.get("UV") or shutil.which("uv")
pytestmark = pytest.mark.skipif(not UV, reason="Installs with uv.")


def uv(*words):
    subprocess.run([UV, "--quiet", *words], env=INSTALLING, cwd=ROOT, check=True)


def test_both_jobs_run_from_a_wheel_and_from_a_git_url(server, tmp_path):
    """One environment serves both, so that the libraries are compiled once."""
    environment, pins = tmp_path / "environment", tmp_path / "pins.txt"
    uv("venv", "--python", sys.executable, environment)
    uv("export", "--frozen", "--no-emit-project", "--no-hashes", "-o", pins)
    uv("build", "--out-dir", tmp_path)
    sources = {"wheel": next(tmp_path.glob("*.whl"))}
    if (ROOT / ".git").exists():
        sources["git"] = f"git+{ROOT.as_uri()}"
    for name, source in sources.items():
        only_this = ("--exact", "--reinstall-package", "nerfwatch")
        uv("pip", "install", "--python", environment, "-c", pins, *only_this, source)
        use_both_jobs(environment, tmp_path / f"büro-{name}", server)


def use_both_jobs(environment, work, server):
    program = shutil.which(
        "nerfwatch", path=environment / ("Scripts" if os.name == "nt" else "bin")
    )
    plain = {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0", "PYTHONPATH": ""}

    def run(command, folder=work):
        words, settings = [program, *shlex.split(command)], os.environ | plain
        done = subprocess.run(words, cwd=folder, env=settings, capture_output=True, input=b"")
        return done.returncode, (done.stdout + done.stderr).decode("ascii")

    work.mkdir()
    server.asked.clear()
    write_questions(12, work / "questions.csv")
    with (work / "questions.csv").open("a", encoding="utf-8") as file:
        file.write("größe,What is 13 + 13? 答えは？,26\n")
    assert run(f"compare {GOOD} {BAD} {TERMS} --rule fixed --markdown summary.md")[0] == 1
    assert any("答えは" in asked.prompt for asked in server.asked)
    assert run("report --private --out private.html")[0] == 0
    assert run(f"init study --watch {GOOD} {TERMS}")[0] == 0
    steps = {"lock": 0, "run": 0, "status": 3, "report": 0, "reproduce": 0}
    assert {step: run(step, work / "study")[0] for step in steps} == steps
    code, said = run("demo")
    assert code == 2
    assert "--extra demo" in said
