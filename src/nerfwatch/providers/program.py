"""The user's own program as an arm: `command/COMMAND LINE` or `python/FILE.py:FUNCTION`."""

import asyncio
import json
import os
import re
import shlex
import shutil
import sys
from collections.abc import Mapping
from contextlib import suppress
from glob import glob
from pathlib import Path
from subprocess import PIPE
from typing import Any

import psutil

from nerfwatch.errors import NerfwatchError
from nerfwatch.files import content_hash, text_hash
from nerfwatch.providers import function_worker
from nerfwatch.providers.arm import Arm
from nerfwatch.providers.guard import end_tree
from nerfwatch.providers.provider import CallFailed, Chat, Reply, Usage

_LONGEST_REPLY = 2**26
_USAGE_LINE = re.compile(rb"^nerfwatch-usage (\d+) (\d+)\s*$", re.MULTILINE)


class Command:
    """A new process for each question, which it reads from standard input."""

    machine_context: Mapping[str, str] = {}

    def __init__(self, arm: Arm) -> None:
        try:
            self._words = [w.strip('"') for w in shlex.split(arm.model_id, posix=os.name != "nt")]
        except ValueError as error:
            raise NerfwatchError(f"{arm.model}: {error}. Correct the command.") from None
        if not self._words or shutil.which(self._words[0]) is None:
            raise NerfwatchError(f"{arm.model}: that program was not found. Check its path.")
        # An interpreter elsewhere on the machine is not the program under test.
        own = self._words[1:] if Path(self._words[0]).is_absolute() else self._words
        self._arm, self.harness = arm, _harness(arm, own)

    async def ask(self, chat: Chat) -> Reply:
        question = _question(chat)
        text = question if isinstance(question, str) else json.dumps(question)
        process = await _start(self._arm, self._words, stderr=PIPE)
        try:
            assert process.stdin
            process.stdin.write(text.encode(errors="replace"))
            process.stdin.close()
            streams = (process.stdout, process.stderr)
            out, err = await asyncio.gather(*(_output(process, stream) for stream in streams))
            await process.wait()
        finally:
            await _end(process)
        if out is None or err is None:
            raise CallFailed("too much output", retry=False, billed=True)
        if process.returncode:
            # Its standard error may quote the question, and CI logs are often public.
            raise CallFailed(f"exit status {process.returncode}", retry=False, billed=True)
        counts = _USAGE_LINE.search(err)
        usage = Usage(int(counts[1]), int(counts[2])) if counts else None
        return Reply(out.decode(errors="replace"), "stop", usage=usage)

    async def close(self) -> None:
        """Nothing outlives a call."""


class Function:
    """Calls a function in worker processes.

    Two versions of one program then cannot share a module, and a call that hangs can be ended.
    """

    machine_context: Mapping[str, str] = {}

    def __init__(self, arm: Arm) -> None:
        file, _, name = arm.model_id.rpartition(":")
        if not Path(file).is_file():
            raise NerfwatchError(f"{arm.model} names no file. Write python/FILE.py:FUNCTION.")
        self._arm, self.harness = arm, _harness(arm, [file])
        self._words = [sys.executable, "-P", function_worker.__file__, file, name]
        self._idle: list[asyncio.subprocess.Process] = []

    async def check(self) -> None:
        self._idle.append(await self._worker())

    async def ask(self, chat: Chat) -> Reply:
        worker = self._idle.pop() if self._idle else await self._worker()
        try:
            assert worker.stdin
            worker.stdin.write(json.dumps(_question(chat)).encode() + b"\n")
            answer = await _answer(worker)
        except BaseException:
            await _end(worker)
            raise
        self._idle.append(worker)
        if "error" in answer:
            raise CallFailed(answer["error"], retry=False, billed=True, detail=answer["where"])
        return Reply(answer["text"], "stop", usage=answer["usage"] and Usage(*answer["usage"]))

    async def close(self) -> None:
        for worker in self._idle:
            await _end(worker)

    async def _worker(self) -> asyncio.subprocess.Process:
        worker = await _start(self._arm, self._words, stderr=None)
        try:
            if problem := (await _answer(worker)).get("error"):
                raise NerfwatchError(f"{self._arm.model} cannot be loaded: {problem}. Correct it.")
        except BaseException:
            await _end(worker)
            raise
        return worker


def _question(chat: Chat) -> str | list[dict[str, str]]:
    return chat[0][1] if len(chat) == 1 else [{"role": r, "content": text} for r, text in chat]


def _harness(arm: Arm, named: list[str]) -> Mapping[str, object]:
    """A hash of the declared sources and of any file that the command line names."""
    for name in ("effort", "temperature", "top_p", "base_url"):
        if getattr(arm, name) is not None:
            raise NerfwatchError(f"{arm.model} is a program, and is sent no {name}. Remove it.")
    files = {Path(word) for word in named}
    for pattern in arm.sources:
        found = [Path(match) for match in glob(pattern, recursive=True)]  # noqa: PTH207
        if not found:
            raise NerfwatchError(
                f'{arm.model}: the source "{pattern}" matches no file. Correct it.'
            )
        files |= {file for match in found for file in (match, *match.rglob("*"))}
    contents = {
        file.as_posix(): text_hash(file.read_bytes())
        for file in files
        if os.path.isfile(file) and "__pycache__" not in file.parts  # noqa: PTH113
    }
    return {"program": content_hash(contents)[:16]}


async def _start(arm: Arm, words: list[str], stderr: int | None) -> asyncio.subprocess.Process:
    try:
        return await asyncio.create_subprocess_exec(
            *words,
            stdin=PIPE,
            stdout=PIPE,
            stderr=stderr,
            env=os.environ | {"NERFWATCH_MAX_TOKENS": str(arm.max_tokens), "PYTHONUTF8": "1"},
            limit=_LONGEST_REPLY,
            start_new_session=True,
        )
    except OSError as error:
        raise NerfwatchError(f"{arm.model} cannot start: {error.strerror}. Correct it.") from None


async def _output(process: asyncio.subprocess.Process, stream: Any) -> bytes | None:
    """All that a stream holds, or None if the program had to be killed for printing on and on."""
    try:
        await stream.readexactly(_LONGEST_REPLY)
    except asyncio.IncompleteReadError as ended:
        return ended.partial
    _kill(process)
    await stream.read()
    return None


async def _answer(worker: asyncio.subprocess.Process) -> Any:
    assert worker.stdout
    try:
        return json.loads(await worker.stdout.readline())
    except ValueError:
        raise CallFailed("the program ended", retry=False, billed=True) from None


def _kill(process: asyncio.subprocess.Process) -> None:
    if process.returncode is None:
        with suppress(psutil.Error):
            end_tree(psutil.Process(process.pid))


async def _end(process: asyncio.subprocess.Process) -> None:
    if process.returncode is None:
        _kill(process)
        await process.communicate()
