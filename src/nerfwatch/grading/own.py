"""A grader of the user's own: `python/FILE.py:FUNCTION`. Its workers are no sandbox."""

import ast
import os
import re
import threading
import warnings
from collections.abc import Iterator, Mapping
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from nerfwatch.errors import NerfwatchError
from nerfwatch.files import content_hash, text_hash
from nerfwatch.programs.worker import Ended, Raised, Worker

if TYPE_CHECKING:
    from nerfwatch.programs.functions import GivenFunction

PYTHON = "python/"
SECONDS = 30.0
# A list of what may pass, since a key can be in a variable of any name.
_PASSED_ON = re.compile(
    r"PATH|PATHEXT|HOME|USER|USERNAME|USERPROFILE|LANG|LC_[A-Z]+|TZ|TMPDIR|TE?MP|SYSTEMROOT"
    r"|COMSPEC|(?:LOCAL)?APPDATA|PYTHON(?:PATH|HOME)|VIRTUAL_ENV|CONDA_PREFIX|NERFWATCH_PYTHON"
    r"|(?:DY)?LD_LIBRARY_PATH|[A-Z]+_NUM_THREADS|GRADER_\w+"
)
_KEPT = "Correct it and run this again: the replies are kept, and are not bought twice."
# Those that were passed from Python, by name, while their comparison runs. They need no worker.
GIVEN_GRADERS: dict[str, "GivenFunction"] = {}


def is_own(name: str | None) -> bool:
    return (name or "").startswith(PYTHON)


def _parts(name: str) -> tuple[str, str]:
    file, _, function = name.removeprefix(PYTHON).rpartition(":")
    return file, function


def file_of(name: str) -> Path:
    file, function = _parts(name)
    if not (function.isidentifier() and os.path.isfile(file)):  # noqa: PTH113
        raise NerfwatchError(
            f"the grader {name} names no file and function here. Write python/FILE.py:FUNCTION, "
            "with the path from the current folder."
        )
    return Path(file)


def source_hash(name: str) -> str:
    """Of the grader's file, and of the user's own modules that it imports, however indirectly."""
    if name in GIVEN_GRADERS:
        return GIVEN_GRADERS[name].hash
    return content_hash(sorted(text_hash(file.read_bytes()) for file in sources_of(name)))[:16]


def sources_of(name: str) -> set[Path]:
    first = file_of(name).resolve()
    roots, left, found = (first.parent, Path.cwd()), [first], set()
    while left:
        if (file := left.pop()) not in found:
            found.add(file)
            left += _imported(file, file.read_bytes(), roots)
    return found


def _imported(file: Path, source: bytes, roots: tuple[Path, ...]) -> Iterator[Path]:
    for level, dotted in _imports(source):
        for root in file.parents[level - 1 : level] if level else roots:
            module = root
            for part in dotted.split("."):
                module /= part
                yield from filter(Path.is_file, (Path(f"{module}.py"), module / "__init__.py"))


@lru_cache(maxsize=1024)
def _imports(source: bytes) -> list[tuple[int, str]]:
    """Each name that may be a module, after the number of its leading dots."""
    try:
        with warnings.catch_warnings(action="ignore"):
            nodes = list(ast.walk(ast.parse(source)))
    except (SyntaxError, ValueError):  # Loading it says where.
        return []
    found = []
    for node in nodes:
        if isinstance(node, ast.Import):
            found += [(0, each.name) for each in node.names]
        elif isinstance(node, ast.ImportFrom):
            names = (f"{node.module or ''}.{each.name}".strip(".*") for each in node.names)
            found += [(node.level, name) for name in names]
    return found


class OwnGraders:
    """The workers of one run. Any thread may grade, and each call has a worker to itself."""

    def __init__(self) -> None:
        self._idle: dict[str, list[Worker]] = {}
        self._sources: dict[str, str] = {}
        # More would only slow each other past the time limit.
        self._room = threading.Semaphore(os.cpu_count() or 1)

    def load(self, name: str) -> None:
        """Refuse a grader that does not load, before anything is spent."""
        if name not in self._idle and name not in GIVEN_GRADERS:
            self._idle[name] = [self._worker(name)]

    def call(self, name: str, reply: Mapping[str, Any], question: Mapping[str, Any]) -> Any:
        if name in GIVEN_GRADERS:
            return _call_given(name, reply, question)
        with self._room:
            idle = self._idle.setdefault(name, [])
            try:
                worker = idle.pop()
            except IndexError:
                worker = self._worker(name)
            try:
                return worker.call_with_fields(reply, question)
            except (Raised, Ended) as error:
                what = f'{_fault(*_parts(name), error)} on question "{question["id"]}"'
                raise NerfwatchError(f"{what}. {_KEPT}") from None
            finally:
                if worker.process.returncode is None:
                    idle.append(worker)

    def close(self) -> None:
        for idle in self._idle.values():
            while idle:
                idle.pop().end()

    def _worker(self, name: str) -> Worker:
        now = source_hash(name)
        if self._sources.setdefault(name, now) != now:
            raise NerfwatchError(f"The grader {name} was edited during the run. Run this again.")
        env = {key: value for key, value in os.environ.items() if _PASSED_ON.fullmatch(key)}
        # A fixed seed, so that the order of a set cannot change a grade.
        env |= {"PYTHONUTF8": "1", "PYTHONHASHSEED": "0", "PYTHONDONTWRITEBYTECODE": "1"}
        worker = Worker(env, SECONDS)
        try:
            worker.load(file_of(name), _parts(name)[1])
        except (Raised, Ended) as error:
            worker.end()
            raise NerfwatchError(
                f"{_fault(*_parts(name), error)} while loading. Correct it."
            ) from None
        return worker


def _call_given(name: str, reply: Mapping[str, Any], question: Mapping[str, Any]) -> Any:
    from nerfwatch.programs.serve import fields, plain

    try:
        return GIVEN_GRADERS[name].start(fields(plain(reply)), fields(plain(question))).result()
    except Raised as error:
        what = _fault("In Python", "grader", error)
        raise NerfwatchError(f'{what} on question "{question["id"]}". {_KEPT}') from None


def _fault(file: str, function: str, error: Raised | Ended) -> str:
    if isinstance(error, Raised):
        said = " ".join(str(error).split())
        if not error.where and said == "TypeError":
            return f"{file}: the grader cannot be called as {function}(reply, question)"
        return f"{error.where.rstrip('.') or file}: the grader raised {said}"
    where = f"{Path(file).name}, line {error.line}" if error.line else file
    if error.timed_out:
        return f"{where}: the grader ran out of time (set TIMEOUT_SECONDS in its file for more)"
    return f"{where}: the grader's process died"
