"""A child process for work that a reply could make endless: algebra, and checking a schema.

A thread cannot be stopped, and signals work only on the main thread of a POSIX process.
"""

import atexit
import faulthandler
import importlib
import json
import os
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from typing import Any

from nerfwatch.errors import NerfwatchError

WORKER_SECONDS = 5.0

_lock = threading.Lock()
_children: dict[int, subprocess.Popen[bytes]] = {}  # By parent, so that a fork starts its own.


def call(module: str, function: str, *arguments: object) -> Any:
    """The result of a function in this package, or None if it fails or runs out of time."""
    request = json.dumps([module, function, arguments]).encode() + b"\n"
    with _lock:
        result = b""
        try:
            child = _child()
            assert child.stdin and child.stdout
            child.stdin.write(request)
            child.stdin.flush()
            if not child.stdout.readline():
                raise OSError(f"nerfwatch.grading.{module} did not load")
            result = child.stdout.readline()
        except OSError as error:  # Not the reply's fault, so it must not become a grade.
            raise NerfwatchError(
                f"the grader's process did not start: {error}. Reinstall nerfwatch."
            ) from error
        finally:
            if not result:
                _stop()
    return json.loads(result) if result else None


def _child() -> subprocess.Popen[bytes]:
    child = _children.get(os.getpid())
    if child is None or child.poll() is not None:
        _stop()
        child = _children[os.getpid()] = subprocess.Popen(
            [sys.executable, "-P", "-c", f"from {__name__} import serve; serve()"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
        )
    return child


@atexit.register
def _stop() -> None:
    if child := _children.pop(os.getpid(), None):
        with suppress(OSError), child:
            child.kill()


def serve() -> None:
    """Answer requests until the parent goes away."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C must not look like a time-out.
    results, sys.stdout = sys.stdout, sys.stderr
    for request in sys.stdin.buffer:
        module, function, arguments = json.loads(request)
        run = getattr(importlib.import_module(f"nerfwatch.grading.{module}"), function)
        print("loaded", file=results, flush=True)
        # This watchdog needs no interpreter lock, so it also ends one huge multiplication.
        faulthandler.dump_traceback_later(WORKER_SECONDS, exit=True)
        try:
            result = run(*arguments)
        except Exception:
            result = None
        faulthandler.cancel_dump_traceback_later()
        print(json.dumps(result), file=results, flush=True)
