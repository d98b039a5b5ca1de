import os
import plistlib
import re
import shlex
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
from automation.fixtures import QUESTIONS, write_program
from harness import KEY, TERMS, everything_written
from watching import small_study

from nerfwatch.automation.environment import save_variables, saved_variables


def bare_environment():
    """What a scheduler gives a job: no key, and hardly a PATH."""
    kept = {name: os.environ[name] for name in ("HOME", "PYTHONPATH") if name in os.environ}
    return kept | {"PATH": "/usr/bin:/bin"}


def as_cron(table):
    command = table.decode().split(" ", 5)[5]
    return ["/bin/sh", "-c", re.split(r"(?<!\\)%", command)[0].replace("\\%", "%")], Path.home()


def as_launchd(table):
    agent = plistlib.loads(table)
    return agent["ProgramArguments"], agent["WorkingDirectory"]


def as_windows(table):
    program, arguments, folder = (e.text for e in ElementTree.fromstring(table).find(".//{*}Exec"))
    return shlex.split(f"{program} {arguments}"), folder


READERS = {"cron": as_cron, "launchd": as_launchd, "windows": as_windows}


@pytest.mark.parametrize("name", READERS)
def test_the_installed_job_makes_the_run_and_can_be_removed(cli, server, watched, schedulers, name):
    shown = cli(f"schedule --with {name} --yes")
    table = (schedulers / "table").read_bytes()
    assert cli(f"schedule --with {name} --yes").code == 0
    assert (schedulers / "table").read_bytes() == table
    assert KEY not in shown.out + everything_written(private=False) + str(READERS[name](table))

    command, folder = READERS[name](table)
    done = subprocess.run(command, cwd=folder, env=bare_environment(), capture_output=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, b"", b"")
    assert len(server.asked) == QUESTIONS
    assert f"{QUESTIONS} of {QUESTIONS} samples" in Path("private/run.log").read_text("utf-8")

    assert cli(f"schedule --with {name} --remove --yes").code == 0
    assert f"no {name} job" in cli(f"schedule --with {name} --remove --yes").out
    assert not list(Path.home().rglob("*.plist"))


def test_without_a_terminal_it_only_shows(cli, watched, schedulers):
    result = cli("schedule --with cron")
    assert (result.code, "* * * *" in result.out, "--yes" in result.out) == (0, True, True)
    assert not (schedulers / "table").exists() and not Path("private/env").exists()


@pytest.mark.parametrize(("answer", "installed"), [(b"y\n", True), (b"\n", False)])
def test_on_a_terminal_it_asks(watched, schedulers, answer, installed):
    keyboard, terminal = os.openpty()
    os.write(keyboard, answer)
    command = [sys.executable, "-m", "nerfwatch", "schedule", "--with", "cron"]
    subprocess.run(command, stdin=terminal, stdout=terminal, check=True, timeout=60)
    os.close(keyboard), os.close(terminal)
    assert (schedulers / "table").exists() == installed


def test_the_users_other_entries_stay_byte_for_byte(cli, watched, schedulers):
    others = b"MAILTO=me\r\n\n# caf\xe9\n5 * * * * nerfwatch run # nerfwatch-0123456789\n"
    (schedulers / "table").write_bytes(others)
    cli("schedule --with cron --yes")
    assert (schedulers / "table").read_bytes().removeprefix(others).count(b"\n") == 1
    cli("schedule --with cron --remove --yes")
    assert (schedulers / "table").read_bytes() == others


def test_a_crontab_that_cannot_be_read_is_not_replaced(cli, watched, schedulers):
    (schedulers / "broken").touch()
    assert cli("schedule --with cron --yes").refused("permission denied", "Nothing was changed")


def test_scheduling_again_does_not_end_a_running_agent(cli, watched, schedulers):
    cli("schedule --with launchd --yes"), cli("schedule --with launchd --yes")
    assert "bootout" not in (schedulers / "calls").read_text("utf-8")


def test_only_the_studys_own_key_is_saved_and_only_its_owner_can_read_it(cli, watched):
    assert "MOCK_API_KEY" in cli("schedule --with cron --yes").out
    saved = saved_variables(watched.ledger)
    assert saved["MOCK_API_KEY"] == KEY and "OPENAI_API_KEY" not in saved
    assert Path("private/env").stat().st_mode & 0o777 == 0o600


def test_saved_values_come_back_as_they_were(watched):
    values = {"A": "C:\\new\\", "B": 'it\'s "$HOME" ${PATH} # é', "C": "one\ntwo \\' \\\\"}
    save_variables(watched.ledger, values)
    assert saved_variables(watched.ledger) == values


def test_a_missing_key_is_pointed_out(cli, server, monkeypatch):
    small_study(cli, monkeypatch, 4, f"--watch anthropic/claude-sonnet-4-6 {TERMS}")
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    assert "ANTHROPIC_API_KEY is not set" in cli("schedule").out


@pytest.mark.parametrize(
    ("options", "folder", "words"),
    [
        ("--with systemd", "a", "launchd"),
        ("--with cron --commit", "a", "git repository"),
        ("--with cron --env KEY=value", "a", "name alone"),
        ("--with cron", "a\n* * * * * b", "control character"),
        ("--with cron", "a\\%b", "backslash"),
        ("--with windows", "a%path%b", "%PATH%"),
    ],
)
def test_what_could_not_work_is_refused(cli, watched, schedulers, options, folder, words):
    Path.cwd().rename(Path.cwd().with_name(folder))
    assert cli(f"schedule {options} --yes").refused(words)
    assert not (schedulers / "table").exists()


@pytest.mark.parametrize("name", ["Documents", "Desktop", "Downloads"])
def test_a_folder_that_macos_keeps_from_agents_is_refused_first(cli, watched, schedulers, name):
    (Path.home() / name).mkdir()
    Path.cwd().rename(Path.home() / name / "study")
    assert cli("schedule --with launchd --yes").refused(f"~/{name}", "Move the study")
    assert not (schedulers / "table").exists() and not Path("private/env").exists()


def test_a_nerfwatch_that_runs_from_a_cache_is_not_scheduled(cli, watched, monkeypatch):
    (Path.home() / "CACHEDIR.TAG").touch()
    monkeypatch.setattr(sys, "prefix", str(Path.home() / "archive/made-up"))
    assert cli("schedule --with cron --yes").refused("from a cache")


def test_schtasks_may_answer_in_any_language(cli, watched, schedulers):
    write_program(schedulers / "schtasks", r"printf 'ERFOLGREICH: ausgef\201hrt'")
    assert cli("schedule --with windows --yes").code == 0
    write_program(schedulers / "schtasks", r"printf 'FEHLER: ung\201ltig' >&2; exit 1")
    assert cli("schedule --with windows --yes").refused("FEHLER")


def test_an_unlocked_study_is_not_scheduled(cli, watched):
    Path("panel.lock").unlink()
    assert cli("schedule --yes").refused("nerfwatch lock")


def test_a_finished_day_loads_no_provider(cli, watched, inbox):
    cli("run")
    script = "import sys; from nerfwatch.cli import main; main(['run']); print(*sys.modules)"
    out = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout
    assert "already done" in out
    assert not {"inspect_ai", "openai", "anthropic", "apprise"} & set(out.split())
    assert not {"cryptography", "nerfwatch.automation.schedule"} & set(out.split())
