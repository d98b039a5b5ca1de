"""The script that a `Worker` runs: a JSON line in, a JSON line out.

It may run in the user's own interpreter, so it needs only the standard library of Python 3.8.
"""

from __future__ import annotations

import faulthandler
import importlib.util
import json
import os
import signal
import sys
import traceback
from decimal import Decimal
from fractions import Fraction
from functools import lru_cache
from pathlib import Path
from types import CoroutineType
from typing import Any

_SCALAR = (str, int, float, type(None))
_LOADING_SECONDS = 120


class Fields(dict):  # type: ignore[type-arg]
    """An argument whose members are also its attributes."""

    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(name)
        return self[name]


def fields(argument: Any) -> Fields:
    found = Fields(argument)
    if "tool_calls" in found:
        found["tool_calls"] = [Fields(call) for call in found["tool_calls"]]
    return found


def serve(seconds: float) -> None:
    # Whatever the function prints goes to standard error, and it cannot read the next request.
    answers = os.fdopen(os.dup(1), "w", buffering=1, encoding="utf-8")
    requests = os.fdopen(os.dup(0), encoding="utf-8")
    os.dup2(2, 1)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    if sys.platform != "win32":  # A fork that held the pipe open would hide this process's end.
        os.register_at_fork(after_in_child=answers.close)
    if seconds:  # Ctrl-C must not look like a time-out.
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        faulthandler.enable(answers)
    function, source, limit = None, "", seconds
    for action, arguments in map(json.loads, requests):
        if seconds:  # This needs no interpreter lock, so it also ends one huge multiplication.
            allowed = _LOADING_SECONDS if action == "load" else limit
            faulthandler.dump_traceback_later(allowed, exit=True, file=answers)
        try:
            if action == "load":
                source, name = arguments
                module = _module(source)
                function, result = getattr(module, name), None
                if seconds:
                    limit = float(getattr(module, "TIMEOUT_SECONDS", seconds))
                # Only now: a module that calls asyncio.run leaves no current loop.
                if asyncio := sys.modules.get("asyncio"):
                    asyncio.set_event_loop(_loop())
            else:
                result = _call(function, arguments, as_fields=action == "call-with-fields")
            answer = {"result": plain(result)}
        except (Exception, SystemExit) as error:
            # In a call, not the error's message, which may quote the question.
            said = type(error).__name__ + (f": {error}" if action == "load" else "")
            answer = {"error": [said, _where(error, source)]}
        faulthandler.cancel_dump_traceback_later()
        print(json.dumps(answer), file=answers)


def _module(source: str) -> Any:
    file = Path(source)
    if not file.is_absolute():
        return importlib.import_module(source)
    sys.path[:0] = [str(file.resolve().parent), str(Path.cwd())]
    spec = importlib.util.spec_from_file_location(file.stem, file)
    if spec is None or spec.loader is None:
        raise ImportError("it is not a Python file")
    module = sys.modules[file.stem] = importlib.util.module_from_spec(spec)
    # Not from cached bytecode, which misses an edit of the same length within one second.
    exec(compile(file.read_bytes(), source, "exec", dont_inherit=True), vars(module))
    return module


def _call(function: Any, arguments: list[Any], as_fields: bool) -> Any:
    result = function(*(map(fields, arguments) if as_fields else arguments))
    return _loop().run_until_complete(result) if isinstance(result, CoroutineType) else result


@lru_cache
def _loop() -> Any:
    """One for all calls, since an async client stays bound to the loop that first used it."""
    import asyncio  # Most functions do without it, and it would double the time to start.

    return asyncio.new_event_loop()


def plain(value: Any, other: Any = lambda value: None) -> Any:
    """As JSON can hold it. Inside a list or a mapping, anything else becomes text."""
    if isinstance(value, _SCALAR):
        return value
    if isinstance(value, (Decimal, Fraction)):
        return float(value)
    if hasattr(value, "keys"):
        return {str(name): plain(member, str) for name, member in dict(value).items()}
    if isinstance(value, (list, tuple)):
        return [plain(member, str) for member in value]
    for method in ("tolist", "model_dump"):  # Of numpy and torch, and of the vendors' SDKs.
        if hasattr(value, method):
            return plain(getattr(value, method)(), other)
    return other(value)


def _where(error: BaseException, source: str) -> str:
    """The last line reached in the function's own file, or else anywhere but here."""
    frames = [f for f in traceback.extract_tb(error.__traceback__) if f.filename != __file__]
    frames = [frame for frame in frames if frame.filename == source] or frames
    return f"{Path(frames[-1].filename).name}, line {frames[-1].lineno}." if frames else ""


if __name__ == "__main__":
    # This folder's modules must not stand in for the user's. Before 3.11 there is no -P.
    sys.path[:] = [entry for entry in sys.path if Path(entry) != Path(__file__).resolve().parent]
    serve(float(sys.argv[1]))
