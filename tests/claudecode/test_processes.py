"""What is left of a call, and what others on the machine can see of it."""

import asyncio
import os
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
from claudecode.fixtures import KEY, TOKEN, arm, ask, write_script
from claudecode.messages_api import Answer

from nerfwatch.errors import RunStopped
from nerfwatch.providers.claudecode import ClaudeCode
from nerfwatch.providers.claudecode.isolation import own_folder
from nerfwatch.providers.provider import CallFailed

HANG = Answer(fault_after=3, fault="hang")


def running(processes):
    alive = []
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            if process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                alive.append(process)
    return alive


def eventually(condition):
    for _ in range(600):
        if condition():
            return True
        time.sleep(0.05)
    return False


def scratch_of(processes):
    (prompt,) = {word for p in processes for word in p.cmdline() if word.endswith("system.txt")}
    return Path(prompt).parent


def wrap(binary, folder, monkeypatch, before=""):
    """Put a script in front of the CLI. Calling this again changes it under a running provider."""
    script = write_script(folder / "claude", f'{before}\nexec "{binary.path}" "$@"')
    monkeypatch.setenv("NERFWATCH_CLAUDE", str(script))


def test_a_timed_out_call_leaves_nothing_behind(each_cli, messages_api, tmp_path, monkeypatch):
    wrap(each_cli, tmp_path, monkeypatch)
    provider = ClaudeCode(arm(system="private system prompt"))
    wrap(each_cli, tmp_path, monkeypatch, f"sleep 99 & (sleep 99 & echo $! > {tmp_path}/orphan)")
    messages_api.script = [HANG]
    before = set(psutil.Process().children(recursive=True))

    async def time_out():
        call = asyncio.create_task(provider.ask([("user", "private question")]))
        assert await asyncio.to_thread(messages_api.hanging.wait, 60)
        started = set(psutil.Process().children(recursive=True)) - before
        started.add(psutil.Process(int((tmp_path / "orphan").read_text("utf-8"))))
        seen = scratch_of(running(started)), str([p.cmdline() for p in running(started)])
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(call, 0.01)
        return started, *seen

    started, scratch, command_lines = asyncio.run(time_out())
    assert len(started) >= 4  # The CLI, its guard, a child and an orphan.
    assert eventually(lambda: not running(started))
    assert not scratch.exists()
    assert not list(own_folder("token").glob("sessions/*"))
    assert not any(secret in command_lines for secret in ("private ", TOKEN))


def test_a_killed_runner_leaves_nothing_behind(each_cli, messages_api):
    messages_api.script = [HANG]
    program = (
        "import asyncio; from nerfwatch.providers.arm import Arm;"
        "from nerfwatch.providers.claudecode import ClaudeCode;"
        "asyncio.run(ClaudeCode(Arm(model='claudecode/opus')).ask([('user', 'Why?')]))"
    )
    with subprocess.Popen([sys.executable, "-c", program], env=os.environ) as runner:
        try:
            assert messages_api.hanging.wait(60)
            started = running(psutil.Process(runner.pid).children(recursive=True))
            scratch = scratch_of(started)
        finally:
            runner.kill()
    assert eventually(lambda: not running(started))
    assert not scratch.exists()


def test_a_key_that_takes_over_during_a_run_stops_it(each_cli, tmp_path, monkeypatch):
    wrap(each_cli, tmp_path, monkeypatch)
    provider = ClaudeCode(arm())
    wrap(each_cli, tmp_path, monkeypatch, f"export ANTHROPIC_API_KEY={KEY}")
    with pytest.raises(RunStopped, match="another way to pay"):
        ask(provider)


def test_a_cli_that_updates_or_breaks_during_a_run_gives_no_sample(
    cli_copies, claude_home, tmp_path, monkeypatch
):
    wrap(cli_copies["oldest"], tmp_path, monkeypatch)
    provider = ClaudeCode(arm())
    wrap(cli_copies["newest"], tmp_path, monkeypatch)
    with pytest.raises(RunStopped, match=r"nerfwatch claude install 2\.1\.280"):
        ask(provider)
    wrap(cli_copies["oldest"], tmp_path, monkeypatch, "echo nonsense; exit 1")
    with pytest.raises(CallFailed, match="CLI crashed"):
        ask(provider)
    (tmp_path / "claude").unlink()
    with pytest.raises(RunStopped, match="could not be started"):
        ask(provider)
