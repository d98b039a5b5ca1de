"""A ledger on disk: one chained file a run, and a seal for each finished run."""

import json
import mmap
import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TypeVar

from pydantic import TypeAdapter

from nerfwatch.errors import Cause, NerfwatchError, RunStopped
from nerfwatch.files import file_hash, write_file
from nerfwatch.ledger.chain import Tampered, checked_lines, whole_blocks, whole_lines
from nerfwatch.records import JUDGE, Header, Kept, Plan, Record, Sample, StoredVerdict

FORMAT = 1
# File managers and sync tools leave other files beside them, such as "._NAME" and "NAME copy".
_RUN_ID = re.compile(r"\d+-\d{8}-[a-z-]+-[0-9a-f]{6}")
P = TypeVar("P", bound=Plan)
V = TypeVar("V", bound=StoredVerdict)


@dataclass(frozen=True)
class Run:
    path: Path
    header: Header
    last: Record
    digest: str | None  # Of the whole file, once it is sealed.

    @cached_property
    def id(self) -> str:
        return self.path.stem

    @property
    def kind(self) -> str:
        return self.header.kind

    @property
    def sealed(self) -> bool:
        return self.digest is not None

    @property
    def spend(self) -> float:
        """Dollars billed, with any call whose bill never came at its worst case."""
        return float(self.last.get("spend", 0.0))

    def plan(self, kind: type[P]) -> P:
        return kind.model_validate(self.header.model_dump())

    def blocks(self, kind: str) -> Iterator[list[bytes]]:
        """The lines of one kind, unparsed, a block at a time, since one run may be huge."""
        start = b'{"type":"%s"' % kind.encode()
        for block in whole_blocks(self.path):
            yield [line for line in block if line.startswith(start)]

    def lines(self, kind: str) -> Iterator[Record]:
        return (json.loads(line) for block in self.blocks(kind) for line in block)

    def samples(self) -> list[Sample]:
        return list(map(Sample.from_line, self.lines("sample")))

    def judges(self) -> Counter[str]:
        """How many samples were judged under each served id."""
        lines = self.lines("sample") if JUDGE in self.header.arms else ()
        return Counter(line["judge_model"] for line in lines if "judge_model" in line)

    def verdict(self, kind: type[V]) -> V | None:
        """The stored verdict, unless the run went on after it."""
        before_last, last = _last_lines(self.path)
        line = before_last if last.startswith(b'{"type":"seal"') else last
        return (
            kind.model_validate(json.loads(line)) if line.startswith(b'{"type":"verdict"') else None
        )


@dataclass(frozen=True)
class Ledger:
    home: Path
    # Sealed runs that were checked, by their file's state, so that a command hashes each once.
    _checked: dict[object, Run] = field(default_factory=dict, init=False, repr=False, compare=False)

    @property
    def folder(self) -> Path:
        return self.home / "ledger"

    @property
    def private(self) -> Path:
        return self.home / "private"

    def replies_path(self, run_id: str) -> Path:
        return self.private / "replies" / f"{run_id}.jsonl"

    def kept(self, run_id: str) -> list[Kept]:
        """A run's replies, as far as the private folder came along and can be read."""
        path, adapter, replies = self.replies_path(run_id), TypeAdapter(Kept), []
        for line in whole_lines(path) if path.exists() else []:
            with suppress(ValueError):
                replies.append(adapter.validate_python(json.loads(line)))
        return replies

    def run_path(self, run_id: str) -> Path:
        return self.folder / f"{run_id}.jsonl"

    def run_ids(self) -> list[str]:
        return list(_of_runs(self.folder, ".jsonl"))

    def seal_path(self, run_id: str) -> Path:
        return self.folder / "seals" / f"{run_id}.sha256"

    def seal_of(self, run_id: str) -> Path | None:
        path = self.seal_path(run_id)
        return path if path.exists() else None

    def prepare(self) -> None:
        """Make the folders. The private one ignores itself, whatever repository it is in."""
        self.private.mkdir(mode=0o700, parents=True, exist_ok=True)
        attributes = "# Hashes cover the bytes: no line-end changes.\n* -text\n"
        guards = {self.private / ".gitignore": "*\n", self.folder / ".gitattributes": attributes}
        for path, content in guards.items():
            if not path.exists():
                write_file(path, content)

    @contextmanager
    def exclusive(self, name: str) -> Iterator[None]:
        """Hold a lock that ends with the process, so that two runs cannot buy the same samples."""
        from filelock import FileLock, Timeout

        self.prepare()
        lock = FileLock(self.private / "locks" / name, blocking=False)
        try:
            lock.acquire()
        except Timeout:
            raise RunStopped(
                "Another nerfwatch process is already making this run. Wait for it to end."
            ) from None
        try:
            yield
        finally:
            lock.release()

    def runs(self, *, every_line: bool = False) -> list[Run]:
        """All runs, oldest first, checked against their seals and each other.

        A seal vouches for a whole file at once. `every_line` follows each chain as well.
        """
        runs, damaged = self.survey(every_line=every_line)
        for run_id, error in damaged.items():
            raise NerfwatchError(
                f"{error} If there is no copy, set the run aside on record with: nerfwatch "
                f'withdraw {run_id} --reason "..."',
                Cause.LEDGER,
            )
        return runs

    def survey(self, *, every_line: bool = False) -> tuple[list[Run], dict[str, NerfwatchError]]:
        """The sound runs, and what is wrong with each other one that has not been set aside."""
        # Seals first: a run that another process seals meanwhile is then simply read as it stands.
        seals = _of_runs(self.folder / "seals", ".sha256")
        runs: dict[str, Run] = {}
        damaged: dict[str, NerfwatchError] = {}
        for run_id, file in _of_runs(self.folder, ".jsonl").items():
            try:
                runs[run_id] = self._read(file, seals.get(run_id), every_line)
            except Tampered as error:
                damaged[run_id] = error
        for lost in seals.keys() - runs.keys():
            damaged.setdefault(lost, Tampered(self.folder, f"sealed run {lost} is missing"))
        for run in runs.values():
            for parent, digest in run.last.get("after", {}).items():
                if parent not in runs or runs[parent].digest != digest:
                    what = f"the earlier run {parent} is missing or was altered"
                    damaged.setdefault(parent, Tampered(run.path, what))
        sound = [run for run in runs.values() if run.id not in damaged]
        aside = {run.header.withdraws for run in sound if run.header.damaged}
        left = {run_id: error for run_id, error in damaged.items() if run_id not in aside}
        return [run for run in sound if run.id not in aside], left

    def _read(self, file: os.DirEntry[str], seal: os.DirEntry[str] | None, every_line: bool) -> Run:
        if seal is None:
            return read_run(Path(file), None, every_line)
        stat = file.stat()
        state = file.name, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns
        if every_line or state not in self._checked:
            self._checked[state] = read_run(Path(file), Path(seal), every_line)
        return self._checked[state]


def _of_runs(folder: Path, suffix: str) -> dict[str, os.DirEntry[str]]:
    """The runs' files by id, in order. A day's run lists them often, and pathlib is slow at it."""
    if not folder.is_dir():
        return {}
    with os.scandir(folder) as entries:
        files = {
            each.name.removesuffix(suffix): each for each in entries if each.name.endswith(suffix)
        }
    return {run_id: files[run_id] for run_id in sorted(files) if _RUN_ID.fullmatch(run_id)}


def heads(runs: Sequence[Run]) -> list[Run]:
    """The runs that no seal follows yet."""
    followed = {parent for run in runs for parent in run.last.get("after", {})}
    return [run for run in runs if run.id not in followed]


def seen_by(run: Run, runs: Sequence[Run]) -> list[Run]:
    """The runs that were in the ledger at `run`'s verdict, less any that a merge added."""
    *_, verdict = run.lines("verdict")
    if "saw" in verdict:
        seen, chain = set(verdict["saw"]["open"]), list(verdict["saw"]["sealed"])
    else:  # The first release did not say. Two clones give one day's runs one number.
        number = run.id.partition("-")[0]
        earlier = (other for other in runs if other.id < number)
        seen = {other.id for other in earlier if not (other.sealed and run.sealed)}
        chain = [run.id]
    parents = {other.id: other.last.get("after", {}) for other in runs}
    while chain:
        seen.add(latest := chain.pop())
        chain += parents.pop(latest, {})
    return [other for other in runs if other.id in seen]


def is_run_file(path: Path) -> bool:
    start = b'{"type":"run","format":'
    try:
        with path.open("rb") as file:
            return file.read(len(start)) == start
    except OSError:
        return False


def read_run(path: Path, seal: Path | None = None, every_line: bool = True) -> Run:
    header, last = _ends(path)
    if header["format"] != FORMAT:
        if seal is not None and seal.read_bytes().strip() != file_hash(path).encode():
            raise Tampered(path, "this sealed run was altered")
        raise NerfwatchError(
            f"{path} is in ledger format {header['format']}, and this nerfwatch reads format "
            f"{FORMAT}. Upgrade nerfwatch."
        )
    digest = file_hash(path) if last.get("type") == "seal" else None
    vouched = seal is not None and seal.read_bytes().strip() == str(digest).encode()
    if every_line or not vouched:
        for _ in checked_lines(path):
            pass
    if seal is not None and not vouched:
        raise Tampered(path, "this sealed run was altered or cut short")
    return Run(path, Header.model_validate(header), last, digest)


def _ends(path: Path) -> tuple[Record, Record]:
    """The first and the last whole line."""
    try:
        last = json.loads(_last_lines(path)[1])
        with path.open("rb") as file:
            header = json.loads(file.readline())
    except ValueError:
        raise Tampered(path, "this is not a run's file") from None
    if not (isinstance(header, dict) and isinstance(last, dict) and "format" in header):
        raise Tampered(path, "the run's header is missing")
    return header, last


def _last_lines(path: Path) -> tuple[bytes, bytes]:
    """The last two whole lines."""
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        end = data.rfind(b"\n")
        middle = data.rfind(b"\n", 0, end) + 1
        start = data.rfind(b"\n", 0, max(middle - 1, 0)) + 1
        return data[start:middle], data[middle:end]
