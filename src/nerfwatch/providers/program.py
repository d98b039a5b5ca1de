"""The user's own program as an arm.

It is `command/COMMAND LINE`, `python/FILE.py:FUNCTION`, or a function that was passed from Python.
"""

import asyncio
import json
import os
import re
import shlex
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from glob import glob
from pathlib import Path
from subprocess import PIPE
from typing import Any

from nerfwatch.errors import NerfwatchError
from nerfwatch.files import content_hash, text_hash
from nerfwatch.grading import as_marks
from nerfwatch.programs import NO_WINDOW
from nerfwatch.programs.functions import GivenFunction
from nerfwatch.programs.guard import kill
from nerfwatch.programs.place import Place
from nerfwatch.programs.worker import LONGEST_OUTPUT, Ended, Raised, Worker
from nerfwatch.providers.arm import Arm
from nerfwatch.providers.provider import CallFailed, Chat, Connection, Provider
from nerfwatch.records import ONLY_METRIC, Failure, Reply, ToolCall, Usage, messages_in, tools_in

_SIGNATURE = (
    "Take the question, and its tools if it has any. Return text, or a dict of text, tool_calls, "
    "scores from 0 to 1, input_tokens and output_tokens."
)
_RESULT_LINE = re.compile(rb"^nerfwatch-result (.*)$", re.MULTILINE)
_USAGE_LINE = re.compile(rb"^nerfwatch-usage (\d+) (\d+)\s*$", re.MULTILINE)

FUNCTION = "function/"
GIVEN_ARMS: dict[str, GivenFunction] = {}  # By model name, while their comparison runs.


class ProgramProvider(Provider):
    own_settings = ("sources",)
    is_program = True

    async def connect(self, chats: Iterable[Chat]) -> Connection:
        if self.arm.provider == "command":
            return Command(self.arm)
        function = Function(self.arm)
        await function.check()
        return function


class Command(Connection):
    """A new process for each question, which it reads from standard input."""

    def __init__(self, arm: Arm) -> None:
        try:
            self._words = [w.strip('"') for w in shlex.split(arm.model_id, posix=os.name != "nt")]
        except ValueError as error:
            raise NerfwatchError(f"{arm.model}: {error}. Correct the command.") from None
        # Windows starts npm.cmd only by its full name.
        self._program = _place(arm).which(self._words[0]) if self._words else None
        if self._program is None:
            raise NerfwatchError(f"{arm.model}: that program was not found. Check its path.")
        # An interpreter elsewhere on the machine is not the program under test.
        own = self._words[1:] if Path(self._words[0]).is_absolute() else self._words
        self._arm, self.harness = arm, _harness_of(arm, own)

    async def ask(self, chat: Chat) -> Reply:
        question: object = _question(chat)
        if tools := tools_in(chat):
            question = {"messages": messages_in(chat), "tools": tools}
        text = question if isinstance(question, str) else json.dumps(question)
        try:
            process = await asyncio.create_subprocess_exec(
                str(self._program),
                *self._words[1:],
                stdin=PIPE,
                stdout=PIPE,
                stderr=PIPE,
                env=_environment(self._arm),
                cwd=_place(self._arm).folder,
                limit=LONGEST_OUTPUT,
                start_new_session=True,
                creationflags=NO_WINDOW,
            )
        except OSError as error:
            raise _not_started(self._arm, error) from None
        try:
            assert process.stdin
            process.stdin.write(text.encode(errors="replace"))
            process.stdin.close()
            streams = (process.stdout, process.stderr)
            out, err = await asyncio.gather(*(_output(process, stream) for stream in streams))
            await process.wait()
        finally:
            if process.returncode is None:
                kill(process)
                await process.communicate()
        if out is None or err is None:
            raise CallFailed(Failure.PROGRAM_FAILED, "too much output", billed=True)
        if process.returncode:
            # Its standard error may quote the question, and CI logs are often public.
            reason, advice = f"exit status {process.returncode}", "Run it by hand to see why."
            raise CallFailed(Failure.PROGRAM_FAILED, reason, billed=True, detail=advice)
        _place(self._arm).check()
        result: dict[str, object] = {"text": out.decode(errors="replace")}
        if counts := _USAGE_LINE.search(err):
            result |= {"input_tokens": int(counts[1]), "output_tokens": int(counts[2])}
        more = _RESULT_LINE.search(err)
        return _reply(result, more[1] if more else b"{}")


class Function(Connection):
    """Calls a function in worker processes.

    Two versions of one program then cannot share a module, and a call that hangs can be ended.
    """

    def __init__(self, arm: Arm) -> None:
        self._file, _, self._name = arm.model_id.rpartition(":")
        if not (_place(arm).folder / self._file).is_file():
            raise NerfwatchError(f"{arm.model} names no file. Write python/FILE.py:FUNCTION.")
        self._arm, self.harness = arm, _harness_of(arm, [self._file])
        self._idle: list[Worker] = []
        # A thread for each call in flight: asyncio's own few would hold back the run's concurrency.
        self._threads = ThreadPoolExecutor(max_workers=2**16)

    async def check(self) -> None:
        self._idle.append(await self._worker())

    async def ask(self, chat: Chat) -> Reply:
        worker = self._idle.pop() if self._idle else await self._worker()
        try:
            result = await self._wait(worker, worker.call, *_arguments_of(chat))
            _place(self._arm).check()
            return _reply_of(result)
        except Raised as error:
            raise _failure_of(error) from None
        finally:
            if worker.process.returncode is None:
                self._idle.append(worker)

    async def close(self) -> None:
        for worker in self._idle:
            worker.end()
        self._threads.shutdown()

    async def _worker(self) -> Worker:
        try:
            folder = _place(self._arm).folder
            worker = Worker(_environment(self._arm), folder=folder)
            await self._wait(worker, worker.load, folder / self._file, self._name)
        except OSError as error:
            raise _not_started(self._arm, error) from None
        except Raised as error:
            worker.end()
            raise NerfwatchError(
                f"{self._arm.model} cannot be loaded: {error}. Correct it."
            ) from None
        return worker

    async def _wait(self, worker: Worker, request: Callable[..., Any], *arguments: object) -> Any:
        try:
            return await asyncio.wrap_future(self._threads.submit(request, *arguments))
        except asyncio.CancelledError:
            worker.end()
            raise
        except Ended as error:
            raise CallFailed(Failure.PROGRAM_FAILED, str(error), billed=True) from None


class GivenProvider(Provider):
    own_settings = ("sources",)
    is_program = True

    def is_free(self) -> bool:
        return True

    async def connect(self, chats: Iterable[Chat]) -> Connection:
        if self.arm.model not in GIVEN_ARMS:
            raise NerfwatchError(f"{self.arm.model} names no file. Write python/FILE.py:FUNCTION.")
        return _Given(self.arm)


class _Given(Connection):
    """A function in the caller's own process."""

    def __init__(self, arm: Arm) -> None:
        self._function = GIVEN_ARMS[arm.model]
        self.harness = {**_harness_of(arm, []), "function": self._function.hash}

    async def ask(self, chat: Chat) -> Reply:
        try:
            return _reply_of(await asyncio.wrap_future(self._function.start(*_arguments_of(chat))))
        except Raised as error:
            raise _failure_of(error) from None


def _arguments_of(chat: Chat) -> list[Any]:
    """What a function is called with."""
    tools = tools_in(chat)
    return [_question(chat), tools] if tools else [_question(chat)]


def _reply_of(result: Any) -> Reply:
    return Reply(result, "stop") if isinstance(result, str) else _reply(result)


def _failure_of(error: Raised) -> CallFailed:
    detail = error.where or _SIGNATURE
    return CallFailed(Failure.PROGRAM_FAILED, str(error), billed=True, detail=detail)


def _question(chat: Chat) -> Any:
    messages = messages_in(chat)
    return messages[0]["content"] if len(messages) == 1 else messages


def _reply(result: Any, more: bytes = b"{}") -> Reply:
    """From what a program returned, and `more` of it in JSON."""
    try:
        result = result | json.loads(more)
        usage, scores = None, result.get("scores")
        if result.keys() & {"input_tokens", "output_tokens"}:
            usage = Usage(int(result["input_tokens"]), int(result["output_tokens"]))
        calls = tuple(map(ToolCall.of, result.get("tool_calls") or ()))
        if scores is not None:
            named = scores if isinstance(scores, dict) else {ONLY_METRIC: scores}
            scores = dict(as_marks(named, "It"))
        text = result.get("text") if calls or scores else result["text"]
        text = "" if text is None else str(text)
        return Reply(text, "stop", usage=usage, tool_calls=calls, scores=scores)
    except (TypeError, KeyError, ValueError, OverflowError, NerfwatchError) as error:
        reason = "bad scores" if isinstance(error, NerfwatchError) else type(error).__name__
        raise CallFailed(Failure.PROGRAM_FAILED, reason, billed=True, detail=_SIGNATURE) from None


def _harness_of(arm: Arm, named: list[str]) -> Mapping[str, object]:
    """A hash of the declared sources and of any file that the command line names."""
    for name in ("effort", "temperature", "top_p", "base_url"):
        if getattr(arm, name) is not None:
            raise NerfwatchError(
                f"{arm.model} is a program, so {name} would have no effect. Remove it."
            )
    folder, files = _place(arm).folder, {Path(word) for word in named}
    for pattern in arm.sources:
        found = [Path(match) for match in glob(pattern, root_dir=folder, recursive=True)]  # noqa: PTH207
        if not found:
            raise NerfwatchError(
                f'{arm.model}: the source "{pattern}" matches no file. Correct it.'
            )
        for match in found:
            inside = (file.relative_to(folder / match) for file in (folder / match).rglob("*"))
            files |= {match, *(match / file for file in inside)}
    contents = {
        file.as_posix(): text_hash(_place(arm).read(folder / file))
        for file in files
        if os.path.isfile(folder / file) and "__pycache__" not in file.parts  # noqa: PTH113
    }
    return {"program": content_hash(contents)[:16], **_place(arm).version}


def _place(arm: Arm) -> Place:
    return arm.place or Place()


def _environment(arm: Arm) -> dict[str, str]:
    return {
        **_place(arm).environment,
        "NERFWATCH_MAX_TOKENS": str(arm.max_tokens),
        "PYTHONUTF8": "1",
    }


def _not_started(arm: Arm, error: OSError) -> NerfwatchError:
    return NerfwatchError(f"{arm.model} cannot start: {error.strerror}. Correct it.")


async def _output(process: asyncio.subprocess.Process, stream: Any) -> bytes | None:
    """All that a stream holds, or None if the program had to be killed for printing on and on."""
    try:
        await stream.readexactly(LONGEST_OUTPUT)
    except asyncio.IncompleteReadError as ended:
        return ended.partial
    kill(process)
    await stream.read()
    return None
