"""Full paths into the working tree that a commit's files hold, turned to the commit's copy."""

import json
import os
import re
from pathlib import Path

from nerfwatch.programs.checkout import Checkout

_LONGEST_TEXT = 2**24
_START = 8_000  # As far as git looks for a sign of a binary file.
# A path starts after a space, a quote, a separator or a URL's two slashes.
_PATH = rb"""(?:(?<![^\s'"`=:,;!(\[])|(?<=//))(?:%s)(?![\w.-])([^\s'":;]*)"""


def move_full_paths(checkout: Checkout) -> None:
    tree = checkout.tree
    full_path = re.compile(_PATH % b"|".join(map(re.escape, _spellings(tree))))

    def moved(found: re.Match[bytes]) -> bytes:
        inside = Path(os.fsdecode(found[1]).lstrip("/\\"))
        # The copy has no virtual environment, and Python's imports are turned to it anyway.
        if any(os.path.lexists(tree / up / "pyvenv.cfg") for up in (inside, *inside.parents)):
            return found[0]
        return os.fsencode(checkout.copy.as_posix()) + found[1]

    for file in checkout.files():
        text = text_of(file)
        if os.fsencode(tree.name) in text and (new := full_path.sub(moved, text)) != text:
            before = file.stat()
            file.chmod(before.st_mode | 0o200)
            file.write_bytes(new)
            os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))


def restored(content: bytes, checkout: Checkout) -> bytes:
    """Without the copy's path, which differs from run to run."""
    return content.replace(os.fsencode(checkout.copy.as_posix()), os.fsencode(checkout.tree))


def text_of(file: Path) -> bytes:
    """Empty for a file that is not text, or is too long to be code or settings."""
    try:
        with file.open("rb") as opened:
            start = opened.read(_START)
            is_text = b"\0" not in start and file.stat().st_size < _LONGEST_TEXT
            return start + opened.read() if is_text else b""
    except OSError:  # A program that is running has removed it.
        return b""


def _spellings(tree: Path) -> list[bytes]:
    found = [str(tree), tree.as_posix(), json.dumps(str(tree))[1:-1]]
    if (home := Path.home().resolve()) in tree.parents:
        below = tree.relative_to(home).as_posix()
        found += [f"{name}/{below}" for name in ("~", "$HOME", "${HOME}")]
    return list(map(os.fsencode, found))
