"""Ending a process with all that it started.

Run as a script, this waits for its standard input to close, which happens however its parent
dies, and then ends the call that the parent left behind. It imports nothing of nerfwatch's, so
that it starts quickly.
"""

import os
import shutil
import signal
import sys
from contextlib import suppress
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import psutil  # Every command loads this module, and few end a process.


def end_tree(leader: "psutil.Process") -> None:
    """End a process that leads its own group, and its descendants."""
    import psutil

    with suppress(psutil.Error):
        for process in [leader, *leader.children(recursive=True)]:
            with suppress(psutil.Error):
                process.kill()
    if sys.platform != "win32":
        with suppress(OSError):  # The group also holds children whose parent has gone.
            os.killpg(leader.pid, signal.SIGKILL)


def kill(child: Any) -> None:
    """End the tree of a child, from subprocess or asyncio, unless it has been waited for."""
    import psutil

    if child.returncode is None:
        with suppress(psutil.Error):
            end_tree(psutil.Process(child.pid))


if __name__ == "__main__":
    sys.stdin.buffer.read()  # Nearly always, the parent ends this process while it waits here.
    import psutil

    with suppress(psutil.Error):
        end_tree(psutil.Process(int(sys.argv[1])))
    shutil.rmtree(sys.argv[2], ignore_errors=True)
