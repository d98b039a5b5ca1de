"""Checking that a baseline's replies come from its commit, and not from the working tree.

A program in any language leaves one trace: the access times of the files that it reads. Where the
file system keeps none, every file counts as read.
"""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from nerfwatch.programs.checkout import Checkout
from nerfwatch.programs.full_paths import restored, text_of
from nerfwatch.programs.lending import is_code
from nerfwatch.programs.place import WrongVersion
from nerfwatch.programs.servers import servers_named

_UNREAD = 10**18  # An access time in 2001, in nanoseconds.
_ISOLATED = re.compile(r"""(?:python[\d.]*|sys\.executable)(?:["', ]+-\w+)*?["', ]+-\w*[IE]""")
_COMMENT = re.compile(r"^[ \t]*(?:#(?!!)|//).*", re.MULTILINE)
_MANIFESTS = ("pyproject.toml", "Cargo.toml", "package.json", "go.mod")


class Witness:
    """Watches the copy in which one command runs, from now on.

    `doubtful` are lent files that it must not rely on, each with the reason. `alone` says that
    the files are all that could set it apart from the candidate.
    """

    def __init__(
        self, checkout: Checkout, command: str, doubtful: Mapping[Path, str], alone: bool
    ) -> None:
        self._checkout, self._command, self._alone = checkout, command, alone
        self._doubtful = {file: (file.stat().st_mtime_ns, why) for file, why in doubtful.items()}
        self._unread, self._read = set(checkout.files()), set[Path]()
        self._declared: set[Path] = set()
        self._is_built_here = _is_built_from(self._unread, command)
        self._texts = [command, *os.environ.values()]
        self._replies, self._fault = 0, ""
        _mark_unread(checkout.redirection)
        checkout.redirection.read_bytes()
        self._is_blind = not _was_read(checkout.redirection)
        for file in (*self._unread, checkout.redirection):
            _mark_unread(file)

    def read(self, file: Path) -> bytes:
        """A file that is named as part of the program. This does not count as its reading it."""
        content = restored(file.read_bytes(), self._checkout)
        if (file := file.resolve()) in self._unread:
            self._declared.add(file)
            _mark_unread(file)
        return content

    def check(self) -> None:
        self._replies += 1
        self._fault = self._fault or next(self._faults(), "")
        if self._fault:
            raise WrongVersion(self._fault)

    def _faults(self) -> Iterator[str]:
        checkout = self._checkout
        if checkout.strayed.exists():
            name = checkout.strayed.read_text("utf-8", "replace").partition("\n")[0]
            yield (
                f"The baseline read your edited {name}, and not the commit's. Have the program "
                "find that file from its own folder."
            )
        for file, (modified, why) in self._doubtful.items():
            with suppress(OSError):  # A build may have removed it.
                if self._was_read(file) and file.stat().st_mtime_ns == modified:
                    yield f"The baseline would depend on {file.relative_to(checkout.copy)}, {why}"
        # The rest looks at every file and process, so it is done after replies 1, 2, 4, 8, ...
        if self._replies.bit_count() > 1:
            return
        newly = set(filter(self._was_read, self._unread))
        self._unread -= newly
        self._read |= newly
        self._texts += [text_of(file).decode(errors="replace") for file in newly]
        text = "\n".join(self._texts)
        yield from servers_named(text, checkout)
        if not self._ran_the_commit():
            yield (
                "The baseline's command did not run the commit's files, so both sides would run "
                "one installed program. Give a command that runs or builds it from this folder."
            )
        if self._python_is_on_its_own(text) and (module := self._unread_module()):
            yield (
                f"The baseline did not load the commit's {module}, and may have imported yours. "
                "Start Python without -I or -E, and add to PYTHONPATH rather than replace it."
            )

    def _was_read(self, file: Path) -> bool:
        return self._is_blind or _was_read(file)

    def _ran_the_commit(self) -> bool:
        if self._is_built_here and not any(map(is_code, self._read)):
            return False
        if self._declared:
            return bool(self._declared & self._read)
        return bool(self._read) or not self._alone

    def _python_is_on_its_own(self, text: str) -> bool:
        """Whether Python ran without the module that turns its imports to the commit."""
        ran = any(file.suffix == ".py" for file in self._read)
        redirected = self._was_read(self._checkout.redirection)
        return bool(_ISOLATED.search(_COMMENT.sub("", text))) or (ran and not redirected)

    def _unread_module(self) -> str | None:
        """An edited one, other than a test, whose package did not come from the commit either."""
        for name in self._checkout.changed:
            file = self._checkout.copy / name
            packages = {folder / "__init__.py" for folder in file.parents}
            is_module = file.suffix == ".py" and not re.search(r"(\b|_)(conf)?tests?(\b|_)", name)
            if is_module and file in self._unread and not packages & self._read:
                return name
        return None


def _is_built_from(files: Iterable[Path], command: str) -> bool:
    """Whether the command's program has the name of a project in the commit."""
    name = re.escape(next(iter(command.split()), ""))
    declares = re.compile(rf"""(?m)\bname"? *[=:] *["']{name}["']|^module .*/{name}$""")
    manifests = (file for file in files if file.name in _MANIFESTS)
    return any(declares.search(file.read_text("utf-8", "replace")) for file in manifests)


def _mark_unread(file: Path) -> None:
    os.utime(file, ns=(_UNREAD, file.stat().st_mtime_ns))


def _was_read(file: Path) -> bool:
    try:
        return file.stat().st_atime_ns != _UNREAD
    except OSError:
        return False
