"""What git knows of a study: whether it is committed, and whether it was registered in time."""

import os
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path

from nerfwatch.errors import NerfwatchError
from nerfwatch.files import text_hash
from nerfwatch.jobs.watch.lock import REGISTRATION, LockNote
from nerfwatch.ledger import Run, standing, timestamp
from nerfwatch.programs import call

_NOT_SHOWN = "Git cannot show that the registration came before the first sample"


def git(root: Path, *arguments: str) -> str | None:
    """The output, or None if the command fails or there is no git."""
    try:
        return call("git", *arguments, folder=root)
    except NerfwatchError:
        return None


def registration_order(root: Path, runs: Sequence[Run]) -> str:
    """What git shows of the order of registration and first sample. The wrong one is an error."""
    first = next(iter(standing(runs, "watch")), None)
    if first is None:
        return "There is no sample yet to check the registration against."
    locks = [run for run in runs if run.kind == "lock" and run.id < first.id]
    if not locks:
        return f"{_NOT_SHOWN}: the ledger has no lock from before it."
    lock = locks[-1].plan(LockNote)
    if git(root, "rev-parse", "HEAD") is None:
        return f"{_NOT_SHOWN}: this folder has no git history to check."
    if git(root, "rev-parse", "--is-shallow-repository") == "true\n":
        return f"{_NOT_SHOWN}: this clone has no full history to check. Run: git fetch --unshallow"

    versions = _commits(root, REGISTRATION)
    matching = (c for c in versions if _committed_hash(root, c) == lock.registration)
    registered = next(matching, None)
    sampled = next(iter(_commits(root, first.path.relative_to(root).as_posix())), None)
    if sampled and _committed_hash(root, sampled) is None:
        raise _late(f"commit {sampled[:8]} has the first samples and no {REGISTRATION}")
    if registered is None:
        return f"{_NOT_SHOWN}: {REGISTRATION}, as it stood then, was never committed."
    if registered == sampled:
        return f"{_NOT_SHOWN}: both were first committed together, in {sampled[:8]}."
    if sampled and git(root, "merge-base", "--is-ancestor", registered, sampled) is None:
        raise _late(f"it is in commit {registered[:8]}, and they were in {sampled[:8]} already")
    # The author's date is the one that a rebase keeps.
    seconds = int(git(root, "log", "-1", "--format=%at", registered) or 0)
    began = datetime.fromisoformat(first.header.time)
    committed = timestamp(datetime.fromtimestamp(seconds, began.tzinfo))
    if committed > first.header.time:
        raise _late(f"it was committed at {committed}, and they began at {first.header.time}")
    return (
        f"The registration came first: commit {registered[:8]} at {committed}, before the first "
        f"run at {first.header.time}. Whoever makes a commit can set its date."
    )


def _commits(root: Path, path: str) -> list[str]:
    """Those that changed `path`, oldest first."""
    found = git(root, "rev-list", "--reverse", "--topo-order", "HEAD", "--", path)
    return (found or "").split()


def _committed_hash(root: Path, commit: str) -> str | None:
    content = git(root, "cat-file", "blob", f"{commit}:./{REGISTRATION}")
    return None if content is None else text_hash(os.fsencode(content))


def _late(evidence: str) -> NerfwatchError:
    return NerfwatchError(
        f"Git shows that the registration came after the first samples: {evidence}. "
        "Do not present this study as pre-registered."
    )
