"""Committing and pushing a study's results, and nothing else that is in its repository.

Machines that share a study take turns through the remote. One pushes a claim on the day before
it spends, which also proves that it can push, and removes the claim with its results.
"""

import secrets
from collections.abc import Callable, Sequence, Set
from dataclasses import dataclass
from datetime import date
from pathlib import Path

from nerfwatch.errors import Cause, NerfwatchError, RunStopped
from nerfwatch.files import write_file
from nerfwatch.jobs.watch import LOCK, REGISTRATION
from nerfwatch.ledger import Ledger
from nerfwatch.programs import ProgramFailed, call, succeeds
from nerfwatch.study import DEVIATIONS

_CLAIMS = "ledger/claims/*.claim"
_RESULTS = (
    *("ledger/*.jsonl", "ledger/seals/*.sha256", "ledger/alerts/*.jsonl"),
    *("ledger/**/.gitattributes", _CLAIMS, DEVIATIONS),
)
_REGISTRATION = (LOCK, REGISTRATION)
_STAGED = ("diff", "--cached", "--name-only", "--relative", "--no-renames")
_PUSHES = 3


class NotShared(RunStopped):
    """The remote cannot be read or written, so a run might be lost or bought twice."""

    def __init__(self, message: str) -> None:
        super().__init__(message, Cause.REPOSITORY)


class Claimed(RunStopped):
    """Another machine has begun the day's run."""


@dataclass(frozen=True)
class Repository:
    ledger: Ledger

    def top(self) -> Path:
        try:
            return Path(self._git("rev-parse", "--show-toplevel").removesuffix("\n"))
        except ProgramFailed as error:
            raise NerfwatchError(f"{error} Put the study in a git repository first.") from None

    def upstream(self) -> tuple[str, str]:
        """The remote and the ref on it that the current branch follows."""
        self.top()
        try:
            branch = self._git("symbolic-ref", "--short", "HEAD").strip()
            remote = self._git("config", f"branch.{branch}.remote").strip()
            return remote, self._git("config", f"branch.{branch}.merge").strip()
        except ProgramFailed:
            raise NotShared(
                "The study is not on a branch that follows a remote one. Check out a branch, and "
                "push it once with: git push -u origin HEAD"
            ) from None

    def commit_registration(self) -> None:
        """History must show the lock before the samples: that cannot be put right afterwards."""
        self._commit("Register the study", [*_REGISTRATION, *_RESULTS])

    def commit_results(self, day: date) -> bool:
        """Whether there were any."""
        self.ledger.runs()  # A damaged ledger must not replace the copy that would restore it.
        # Samples that reached history ahead of their registration would discredit it.
        unregistered = set(_REGISTRATION) - self._listed("ls-files", of=_REGISTRATION)
        unregistered |= self._listed(*_STAGED, "--diff-filter=A", of=_REGISTRATION)
        return self._commit(f"Record results on {day}", [*_RESULTS, *unregistered])

    def commit_rewritten(self, rewrite: Callable[[], Sequence[str]]) -> None:
        """Commit the files whose patterns `rewrite` gives, but none that the user was editing."""
        edited = self._listed("ls-files", "--others", "--modified", "--exclude-standard")
        edited |= self._listed(*_STAGED)
        if patterns := rewrite():
            ignored = ("ls-files", "--others", "--ignored", "--exclude-standard")
            self._commit(
                "Update the report", patterns, edited | self._listed(*ignored, of=patterns)
            )

    def pull(self) -> None:
        remote, ref = self.upstream()
        try:
            self._git("fetch", "--quiet", remote, ref)
            merge = ("merge", "--ff-only", "--no-autostash", "FETCH_HEAD")
            if not succeeds("git", *merge, folder=self.ledger.home):
                self._rebase()
        except ProgramFailed as error:
            raise NotShared(f"{error} Make `git pull --rebase` work, then run again.") from None

    def push(self) -> None:
        """Push the branch, over whatever others have pushed meanwhile."""
        if self._git("rev-list", "--max-count=1", "@{upstream}..HEAD"):
            for _ in range(_PUSHES):
                if (failure := self._push()) is None:
                    return
                self.pull()
            raise NotShared(f"{failure} The results are committed. Make `git push` work.")

    def claim(self, day: date) -> None:
        """Take the day for this machine, or raise. Afterwards its ledger is up to date."""
        name = _CLAIMS.replace("*", f"{day}-{self._holder()}")
        own = self.ledger.home / name
        for _ in range(_PUSHES):
            if others := set(own.parent.glob(f"{day}-*.claim")) - {own}:
                raise Claimed(
                    f"Another machine began the run of {day} and has not pushed its results, so "
                    "what it spent is unknown. Wait for it. To run here anyway, delete "
                    f"{min(others)} and push."
                )
            # New each time, so that there is always a commit to try the push with.
            write_file(own, f"{secrets.token_hex(4)}\n")
            self._commit(f"Begin the run of {day}", [_CLAIMS])
            if (failure := self._push()) is None:
                return
            self._git("reset", "--soft", "HEAD~")
            own.unlink()
            self._git("checkout", "HEAD", "--no-overlay", "--", name)
            self.pull()
        raise NotShared(f"{failure} Nothing was bought. Make `git push` work, then run again.")

    def release(self, day: date) -> None:
        """Remove this machine's claims, and those that others left on earlier days."""
        for claim in self.ledger.home.glob(_CLAIMS):
            if claim.name < str(day) or claim.stem.endswith(self._holder()):
                claim.unlink()

    def _holder(self) -> str:
        path = self.ledger.private / "machine"
        if not path.exists():
            write_file(path, secrets.token_hex(6))
        return path.read_text("utf-8")

    def _commit(self, message: str, patterns: Sequence[str], skip: Set[str] = frozenset()) -> bool:
        """Whatever else is staged stays staged.

        Ignore rules are passed over: one such as *.jsonl would drop paid samples without a word.
        """
        if new := self._listed("ls-files", "--others", "--modified", of=patterns) - skip:
            self._on_files(new, "add", "--force")
        if staged := self._listed(*_STAGED, of=patterns) - skip:
            self._on_files(staged, "commit", "--only", "--quiet", "--message", message)
        return bool(staged)

    def _listed(self, *command: str, of: Sequence[str] = ()) -> set[str]:
        matching = [f":(glob){pattern}" for pattern in of]
        return set(self._git(*command, "-z", "--", *matching).split("\0")) - {""}

    def _on_files(self, names: Set[str], *command: str) -> None:
        literal = "\0".join(f":(literal){name}" for name in names)
        self._git(*command, "--pathspec-from-file=-", "--pathspec-file-nul", given=literal)

    def _rebase(self) -> None:
        # Without a stash, git refuses rather than touch the user's uncommitted work.
        try:
            self._git("rebase", "--quiet", "--no-autostash", "FETCH_HEAD")
        except ProgramFailed:
            succeeds("git", "rebase", "--abort", folder=self.ledger.home)
            raise

    def _push(self) -> ProgramFailed | None:
        remote, ref = self.upstream()
        try:
            self._git("push", "--quiet", remote, f"HEAD:{ref}")
        except ProgramFailed as failure:
            return failure
        return None

    def _git(self, *arguments: str, given: str = "") -> str:
        return call("git", *arguments, folder=self.ledger.home, given=given)
