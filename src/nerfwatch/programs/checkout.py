"""A commit's files in a temporary folder. The repository, its index and its stash are only read."""

import json
import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from nerfwatch.errors import NerfwatchError
from nerfwatch.programs import ProgramFailed, call, redirect, succeeds

IGNORED = ("ls-files", "--others", "--ignored", "--exclude-standard", "--directory")
LINK, SUBMODULE = "120000", "160000"  # Modes in git's index.
# Were these shared, each side would build over the other.
_BUILDS = ("UV_PROJECT_ENVIRONMENT", "CARGO_TARGET_DIR")


@dataclass(frozen=True)
class Checkout:
    commit: str
    tree: Path  # The top of the working tree.
    scratch: Path
    changed: list[str]  # The tracked files that differ in the working tree, from its top.

    @property
    def copy(self) -> Path:
        return self.scratch / "files" / self.tree.name

    @property
    def redirection(self) -> Path:
        """The file that Python reads if its imports are turned to the copy."""
        return self.scratch / "baseline" / redirect.SETTINGS

    @property
    def strayed(self) -> Path:
        """The list of changed files that Python read in the working tree all the same."""
        return self.redirection.with_name(redirect.STRAYED)

    def files(self) -> Iterator[Path]:
        """Of the copy, but for links."""
        for folder, _, names in os.walk(self.copy):
            yield from (file for name in names if not (file := Path(folder, name)).is_symlink())

    def moved(self, path: Path) -> Path:
        """Where a path in the working tree is in the copy. Any other stays where it is."""
        inside = path.is_relative_to(self.tree)
        return self.copy / path.relative_to(self.tree) if inside else path

    def environment(self, given: Mapping[str, str]) -> dict[str, str]:
        """`given`, for a program that is to find the copy wherever it looks for the project."""
        moved = {
            name: os.pathsep.join(map(self._moved_if_there, value.split(os.pathsep)))
            for name, value in given.items()
            if name not in ("HOME", "USERPROFILE")
        }
        whole = self._redirected({**given, **moved}, "baseline", self.copy, self.changed)
        return {name: value for name, value in whole.items() if name not in _BUILDS}

    def own_environment(self, given: Mapping[str, str]) -> dict[str, str]:
        """`given`, for a program that is to find the working tree, and no older install of it."""
        return self._redirected(given, "candidate", self.tree, [])

    def _redirected(
        self, given: Mapping[str, str], side: str, to: Path, changed: list[str]
    ) -> dict[str, str]:
        folder, settings = self.scratch / side, [str(self.tree), str(to), changed]
        folder.mkdir(exist_ok=True)
        shutil.copyfile(redirect.__file__, folder / "sitecustomize.py")
        (folder / redirect.SETTINGS).write_text(json.dumps(settings), "utf-8")
        paths = filter(None, [str(folder), given.get("PYTHONPATH")])
        return {**given, "PYTHONPATH": os.pathsep.join(paths)}

    def _moved_if_there(self, text: str) -> str:
        path = Path(os.path.realpath(text)) if os.path.isabs(text) else Path()  # noqa: PTH117
        moved = self.moved(path)
        return str(moved) if moved != path and os.path.exists(moved) else text  # noqa: PTH110


def git(*arguments: str, folder: Path | None = None) -> str:
    return call("git", *arguments, folder=folder).removesuffix("\n")


def git_lists(*arguments: str, folder: Path | None = None) -> list[str]:
    return git(arguments[0], "-z", *arguments[1:], folder=folder).split("\0")[:-1]


def has_commit(commit: str, folder: Path | None = None) -> bool:
    return succeeds("git", "cat-file", "-e", f"{commit}^{{commit}}", folder=folder)


def is_shallow() -> bool:
    return git("rev-parse", "--is-shallow-repository") == "true"


@contextmanager
def checked_out(ref: str) -> Iterator[Checkout]:
    try:
        tree = Path(git("rev-parse", "--show-toplevel")).resolve()
    except ProgramFailed as error:
        raise NerfwatchError(f"--baseline-ref needs a git repository here, but {error}") from None
    commit = _commit_named(ref)
    with TemporaryDirectory(prefix="nerfwatch-", ignore_cleanup_errors=True) as name:
        # Unlike --name-only, this leaves out a file that was only touched.
        counted = git_lists("diff-index", "--numstat", commit, "--", folder=tree)
        changed = [entry.split("\t", 2)[2] for entry in counted]
        checkout = Checkout(commit, tree, Path(name).resolve(), changed)
        _write(checkout, tree, commit)
        _lend_ignored(checkout)
        yield checkout


def _commit_named(ref: str) -> str:
    try:
        return git("rev-parse", "--verify", "--quiet", "--end-of-options", f"{ref}^{{commit}}")
    except ProgramFailed:
        if has_commit(f"origin/{ref}"):
            advice = f"Did you mean origin/{ref}?"
        elif is_shallow():
            advice = "This clone is shallow: fetch that commit, or clone with fetch-depth: 0."
        else:
            advice = "Name a branch, a tag or a commit."
        raise NerfwatchError(f'--baseline-ref: git knows no commit "{ref}". {advice}') from None


def _write(checkout: Checkout, repository: Path, commit: str) -> None:
    """Through an index of its own, since `git archive` leaves out what is marked export-ignore."""
    folder = checkout.moved(repository)
    folder.mkdir(parents=True, exist_ok=True)
    own = {
        "GIT_DIR": git("rev-parse", "--absolute-git-dir", folder=repository),
        "GIT_INDEX_FILE": str(checkout.scratch / "index"),
        "GIT_WORK_TREE": str(folder),
    }
    # Each of these would leave files out, or write to the repository.
    off = [f"core.{name}=false" for name in ("sparseCheckout", "splitIndex", "fsmonitor")]
    settings = [word for each in (*off, f"core.hooksPath={os.devnull}") for word in ("-c", each)]
    call("git", *settings, "read-tree", "--no-recurse-submodules", commit, folder=folder, env=own)
    call("git", *settings, "checkout-index", "--all", folder=folder, env=own)
    for entry in git_lists("ls-tree", "-r", commit, folder=repository):
        mode, _, inner, name = entry.replace("\t", " ", 1).split(" ", 3)
        if mode == SUBMODULE and (repository / name / ".git").exists():
            if not has_commit(inner, repository / name):
                raise NerfwatchError(
                    f"The submodule {name} lacks the baseline's commit {inner[:7]}. Fetch it there."
                )
            _write(checkout, repository / name, inner)
        elif mode == LINK and (link := folder / name).is_symlink():
            target = os.path.normpath((repository / name).parent / link.readlink())
            link.unlink()
            link.symlink_to(checkout.moved(Path(target)))


def _lend_ignored(checkout: Checkout) -> None:
    """Keys and installed packages."""
    for path in (checkout.tree / name for name in git_lists(*IGNORED, folder=checkout.tree)):
        moved = checkout.moved(path)
        if os.path.lexists(moved) or not moved.parent.is_dir():
            continue
        if path.name.startswith(".env") and path.is_file():
            shutil.copy(path, moved)
        elif path.name == "node_modules":
            for package in (*path.glob("[!@]*"), *path.glob("@*/*")):
                # A workspace's own package is a link back into the project.
                real, link = package.resolve(), checkout.moved(package)
                link.parent.mkdir(parents=True, exist_ok=True)
                link.symlink_to(real if "node_modules" in real.parts else checkout.moved(real))
