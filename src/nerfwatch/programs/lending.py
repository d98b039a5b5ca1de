"""What a commit's program needs beside the commit: the files that git does not track."""

import os
import re
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path

from nerfwatch.errors import NerfwatchError
from nerfwatch.programs.checkout import IGNORED, SUBMODULE, Checkout, git_lists

_CODE = re.compile(
    r".*\.(?:tsbuildinfo|py[cdo]?|[cm]?[jt]sx?|sh|rb|php|go|rs|class|jar|wasm"
    r"|node|so|dylib|dll|exe|[oa]|whl|egg)"
)
_PROGRAMS = (b"#!", b"\x7fELF", b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe")
# What remembers the change's replies, or its build, would make the baseline act like the change.
_NEVER_LENT = re.compile(
    r"(?i:(?:.*[._-])?(?:py|lang|disk|llm)?caches?(?:[._-].*)?)|\.langchain\.db|\.git|\.nerfwatch"
    r"|.*\.(?:egg|dist)-info|obj|node_modules|site-packages|__pypackages__"
    r"|\.(?:next|nuxt|output|svelte-kit|turbo|gradle|tox|nox|pixi|terraform)"
)
_MARKS_OF_A_TOOL = ("pyvenv.cfg", "conda-meta", "CACHEDIR.TAG", "CMakeCache.txt")
_BUILD_FOLDERS = {"build", "_build", ".build", "dist", "target"}
_UNTRACKED = (
    "which git neither tracks nor ignores. If it is data or keys for both sides, add it to "
    ".gitignore. If it is part of your change, run git add on it."
)
_BUILT = (
    "which may have been built from your change. Have the command build it afresh, or, if it is "
    "data for both sides, move it elsewhere and leave a link."
)


def lend_files(checkout: Checkout, own: Iterable[Path]) -> dict[Path, str]:
    """Copy them, so that nothing that the baseline writes reaches the working tree.

    Gives the copies that may be part of the change, each with the reason. Our `own` are left out.
    """
    skipped = {checkout.scratch, *(folder.resolve() for folder in own)}
    found = dict(_lendable(checkout.tree, skipped))
    files = [file for file in found if not os.path.lexists(checkout.moved(file))]
    size = sum(file.lstat().st_size for file in files)
    if size > shutil.disk_usage(checkout.scratch).free / 2:
        raise NerfwatchError(
            f"The baseline needs a copy of the {size / 1e9:.1f} GB here that git does not track, "
            "and the temporary folder is too small. Set TMPDIR, or move the data out of the "
            "repository and link to it."
        )
    doubtful = {}
    for file in files:
        moved = checkout.moved(file)
        folder = next(folder for folder in moved.parents if os.path.lexists(folder))
        if not (folder.is_dir() and folder.resolve().is_relative_to(checkout.copy)):
            continue  # The commit has a file or a link where the working tree has a folder.
        moved.parent.mkdir(parents=True, exist_ok=True)
        if file.is_symlink():
            moved.symlink_to(checkout.moved(file.resolve()))
            continue
        # With its own date, so that `make` takes it for older than the commit's sources.
        shutil.copy2(file, moved)
        if doubt := found[file]:
            doubtful[moved] = doubt
    return doubtful


def is_code(file: Path) -> bool:
    if _CODE.fullmatch(file.name):
        return True
    if not (os.access(file, os.X_OK) and file.is_file()):
        return False
    with file.open("rb") as opened:
        return opened.read(4).startswith(_PROGRAMS)


def _lendable(repository: Path, skipped: set[Path]) -> Iterator[tuple[Path, str | None]]:
    """Each file, with the reason if it may be part of the change."""
    for file in _listed(repository, IGNORED, skipped):
        if not is_code(file):
            folders = file.parent.relative_to(repository).parts
            yield file, _BUILT if _BUILD_FOLDERS.intersection(folders) else None
    for file in _listed(repository, ("ls-files", "--others", "--exclude-standard"), skipped):
        yield file, None if file.name.startswith(".env") else _UNTRACKED
    for entry in git_lists("ls-files", "--stage", folder=repository):
        inner = repository / entry.partition("\t")[2]
        if entry.startswith(SUBMODULE) and (inner / ".git").exists():
            yield from _lendable(inner, skipped)


def _listed(repository: Path, command: tuple[str, ...], skipped: set[Path]) -> Iterator[Path]:
    for name in git_lists(*command, folder=repository):
        above = (repository / folder for folder in Path(name).parents[:-1])
        if not any(_is_withheld(folder, skipped) for folder in above):
            yield from _files(repository / name, skipped)


def _files(path: Path, skipped: set[Path]) -> Iterator[Path]:
    if _is_withheld(path, skipped):
        return
    if path.is_symlink() or path.is_file():
        yield path
    elif path.is_dir():
        for inner in path.iterdir():
            yield from _files(inner, skipped)


def _is_withheld(path: Path, skipped: set[Path]) -> bool:
    if path in skipped or _NEVER_LENT.fullmatch(path.name) or not os.access(path, os.R_OK):
        return True
    return path.is_dir() and (
        "cache" in path.name.lower() or any((path / name).exists() for name in _MARKS_OF_A_TOOL)
    )
