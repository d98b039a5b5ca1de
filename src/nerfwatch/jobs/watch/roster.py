"""Which models a study watches, going by its ledger: no edit can make an alarm vanish."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

from nerfwatch.errors import NerfwatchError
from nerfwatch.jobs.watch.lock import LockNote
from nerfwatch.ledger import Run, standing
from nerfwatch.study import Study


@dataclass(frozen=True)
class Roster:
    watched: list[str]
    control: str | None
    retired: list[str]

    @property
    def everyone(self) -> list[str]:
        return [*self.watched, *filter(None, [self.control]), *self.retired]

    def check_has(self, arm: str | None) -> None:
        if arm not in (None, *self.everyone):
            choices = ", ".join(self.everyone)
            raise NerfwatchError(f'The watch has no model "{arm}". Choose from: {choices}.')


def roster_of(study: Study, runs: Sequence[Run]) -> Roster:
    configured, notes = study.watch, lock_notes(runs)
    if not notes:
        return Roster(list(configured.models), configured.control, [])
    arms = notes[-1].arms
    watched = notes[-1].watched or arms[:1]
    sampled = dict.fromkeys(model_of(run) for run in runs if run.kind == "watch")
    control = next((arm for arm in arms if arm not in watched), None)
    return Roster(watched, control, [arm for arm in sampled if arm not in arms])


def lock_notes(runs: Sequence[Run]) -> list[LockNote]:
    return [run.plan(LockNote) for run in runs if run.kind == "lock"]


def model_of(run: Run) -> str:
    """The model that a day's run or a check is of. A judge's name comes after it."""
    return next(iter(run.header.arms))


def clock_problem(runs: Sequence[Run], today: date) -> str | None:
    for run in standing(runs, "watch"):
        if str(run.header.day) > str(today):
            return (
                f"The clock says {today}, but the ledger has a run on {run.header.day}. Correct "
                f"the clock. If it was wrong for that run, use: nerfwatch withdraw {run.id} "
                '--reason "..."'
            )
    return None
