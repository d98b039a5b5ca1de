"""Finding the CLI, and installing private copies that never update."""

import os
import re
import shutil
from dataclasses import dataclass
from pathlib import Path
from subprocess import TimeoutExpired
from tempfile import TemporaryDirectory

from filelock import FileLock

from nerfwatch.errors import Cause, NerfwatchError
from nerfwatch.programs import run
from nerfwatch.providers.claudecode.isolation import environment, own_folder, scratch_folder

OLDEST = "2.1.280"
START_SECONDS = 60  # For a command that calls no model.
_PACKAGE = "@anthropic-ai/claude-code"
_PROGRAM = "claude.exe" if os.name == "nt" else "claude"
_VERSION = re.compile(r"[0-9]{1,9}\.[0-9]{1,9}\.[0-9]{1,9}")


@dataclass(frozen=True)
class Binary:
    path: Path
    version: str


def find(version: str | None) -> Binary:
    """The CLI of that version. With none given, the newest that is installed."""
    remedy = "Run `nerfwatch claude install`"
    if version is not None:
        _check_version(version)
        remedy = f"Run `nerfwatch claude install {version}`"
    if named := os.environ.get("NERFWATCH_CLAUDE"):
        remedy += " and unset NERFWATCH_CLAUDE"
        candidates = [shutil.which(named)]
    else:
        private = sorted(own_folder("versions").glob(f"{version or '*'}/{_PROGRAM}"))
        candidates = [str(path) for path in private]
        if not (version and private):
            candidates.append(shutil.which("claude"))
    found = [binary for path in candidates if path and (binary := _identify(Path(path)))]
    if not found:
        raise NerfwatchError(f"No working Claude Code was found. {remedy}.", Cause.INSTALL)
    newest = max(found, key=lambda binary: _order(binary.version))
    if version and newest.version != version:
        raise NerfwatchError(
            f"Claude Code is at {newest.version}, but the model is pinned to {version}. "
            f"{remedy}: it adds a private copy and leaves your own as it is.",
            Cause.INSTALL,
        )
    _check_version(newest.version)
    return newest


def install(version: str | None = None) -> Path:
    """Fetch a private copy from npm, the latest by default, unless it is already here."""
    version = version or _npm("view", _PACKAGE, "version").strip()
    _check_version(version)
    folder = own_folder("versions")
    target = folder / version / _PROGRAM
    with FileLock(folder / "install.lock"):
        if _identify(target):
            return target
        with TemporaryDirectory(dir=folder) as staging:
            # The program is one file in a package for this platform, and needs no install script.
            options = ("--ignore-scripts", "--include=optional", "--no-audit", "--no-fund")
            package = f"{_PACKAGE}@{version}"
            _npm("install", "--global=false", "--prefix", staging, *options, package)
            for path in sorted(Path(staging).glob(f"node_modules/{_PACKAGE}-*/{_PROGRAM}")):
                if _identify(path):
                    target.parent.mkdir(exist_ok=True)
                    return path.replace(target)
    raise NerfwatchError(
        f"npm has no build of Claude Code {version} that runs here. Install it another way, and "
        "give its path in NERFWATCH_CLAUDE."
    )


def output_of(path: Path, *arguments: str, variables: dict[str, str]) -> str:
    """What a short command of the CLI prints: nothing, if it cannot be run."""
    with scratch_folder() as scratch:
        env = environment(scratch) | variables
        try:
            done = run([path, *arguments], cwd=scratch, env=env, timeout=START_SECONDS)
        except (OSError, TimeoutExpired):
            return ""
    return done.stdout.decode(errors="replace")


def _identify(path: Path) -> Binary | None:
    version = _VERSION.match(output_of(path.absolute(), "--version", variables={}))
    return Binary(path.absolute(), version[0]) if version else None


def _check_version(version: str) -> None:
    if not _VERSION.fullmatch(version):
        raise NerfwatchError(f"{version!r} is not a version of Claude Code. Write it as {OLDEST}.")
    if _order(version) < _order(OLDEST):
        raise NerfwatchError(
            f"Claude Code {version} is too old to be kept apart from your files and settings. "
            f"Use {OLDEST} or later: `nerfwatch claude install` fetches the latest.",
            Cause.INSTALL,
        )


def _order(version: str) -> list[int]:
    return [int(part) for part in version.split(".")]


def _npm(*arguments: str) -> str:
    npm = shutil.which("npm")
    if npm is None:
        raise NerfwatchError("Installing Claude Code takes npm. Install Node.js, then try again.")
    done = run([npm, *arguments])
    if done.returncode:
        # Only the code: npm's own words may quote a registry address with its password.
        code = re.search(r"code (\w+)", done.stderr.decode(errors="replace"))
        raise NerfwatchError(
            f"npm could not fetch Claude Code ({code[1] if code else 'no reason given'}). Check "
            f"the version and the connection with `npm view {_PACKAGE} versions`."
        )
    return done.stdout.decode(errors="replace")
