"""Servers on this machine that would answer a commit's baseline with the working tree's code."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from nerfwatch.programs.checkout import Checkout

if TYPE_CHECKING:
    import psutil

_INTERPRETER = re.compile(r"(?i)python|pypy|node|bun|deno|ruby|java|php|perl|dotnet")


def servers_named(text: str, checkout: Checkout) -> Iterator[str]:
    """A refusal for each server that runs the working tree's code on a port that `text` names."""
    import psutil

    ours = {os.getpid(), *(parent.pid for parent in psutil.Process().parents())}
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.pid in ours or not _runs_the_working_tree(process, checkout):
                continue
            for each in process.net_connections("tcp"):
                port = each.laddr.port
                if each.status == psutil.CONN_LISTEN and re.search(rf"(?<![\w.]){port}\b", text):
                    yield (
                        f"The server on port {port} (process {process.pid}) runs from your working "
                        "tree, so both sides would get today's code. Have each side start its own "
                        "on a free port. If it is not your code, start it from another folder."
                    )


def _runs_the_working_tree(process: "psutil.Process", checkout: Checkout) -> bool:
    folder, program, tree = Path(process.cwd()), Path(process.exe()), checkout.tree
    if folder.is_relative_to(checkout.scratch):
        return False
    # A compiled program from elsewhere, such as a database, is the same for both sides.
    runs_source = _INTERPRETER.match(program.name) or "go-build" in str(program)
    places = [folder, *map(Path, process.cmdline())] if runs_source else [program]
    return any(place.is_relative_to(tree) for place in places)
