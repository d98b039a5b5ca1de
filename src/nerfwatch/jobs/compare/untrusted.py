"""What a stranger's working tree may change, in a job that has the owner's keys."""

from pathlib import Path
from typing import NoReturn

from nerfwatch.errors import NerfwatchError
from nerfwatch.programs.checkout import LINK, git_lists
from nerfwatch.providers import Arm, provider_of
from nerfwatch.study import Study

# A list of what may change, so that a setting that is added later is refused.
_FREE = ("prompt", "system", "effort", "temperature", "top_p", "max_tokens", "response_format")
_RECORDS = ("ledger", "private", ".nerfwatch")


def vet_files(commit: str) -> None:
    """Before any is read: a prompt file could otherwise be the job's keys, sent to the model."""
    raw = git_lists("diff-index", "--cached", "--raw", "--no-renames", commit)
    for modes, name in zip(raw[::2], raw[1::2], strict=True):
        if modes.split()[1] == LINK:
            _refuse(f"makes {name} a link")
    if git_lists("diff-index", "--cached", "--name-only", commit, "--", *_RECORDS):
        _refuse("changes the ledger")
    tracked = {Path(name).resolve() for name in git_lists("ls-files", "--", ":/")}
    for name, arm in Study.open().config.arms.items():
        for file in arm.files:
            if Path(file).resolve() not in tracked:
                _refuse(f"gives {name} a prompt file that is not in the repository")


def vet_arm(name: str, arm: Arm, before: Arm) -> None:
    if provider_of(arm).is_program:
        _refuse(f"would have its own code run as {name}")
    free = list(_FREE)
    if arm.model.rpartition("/")[0] == before.model.rpartition("/")[0] and arm.price is None:
        free.append("model")
    if changed := [key for key, value in arm if key not in free and value != getattr(before, key)]:
        _refuse(f"changes the {changed[0]} of {name}")


def _refuse(what: str) -> NoReturn:
    raise NerfwatchError(
        f"This pull request is from a fork and {what}, which is not safe with your keys under "
        "pull_request_target. Review it, and run it from a branch of this repository."
    )
