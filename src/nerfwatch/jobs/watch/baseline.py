"""`accept`, which ends a baseline on record."""

from datetime import date, datetime

from nerfwatch.errors import NerfwatchError
from nerfwatch.jobs.watch.roster import roster_of
from nerfwatch.jobs.watch.status import study_status
from nerfwatch.ledger import Deviation, watch_runs
from nerfwatch.study import Study, record_deviation


def accept(study: Study, reason: str, now: datetime, arm: str | None = None) -> Deviation:
    """Take a model as it now is for a new baseline. The others keep theirs."""
    with study.ledger.exclusive("watch"):
        runs = study.ledger.runs()
        roster = roster_of(study, runs)
        roster.check_has(arm)
        if arm is None and len(roster.watched) > 1:
            choices = ", ".join(roster.watched)
            raise NerfwatchError(f"Say which model to accept, with --arm: {choices}.")
        arm = arm or roster.watched[0]
        if not watch_runs(runs, arm):
            raise NerfwatchError(
                f"{arm} has no samples since its baseline began. Next: nerfwatch run"
            )
        what = f"Accepted how {arm} now behaves. A new baseline starts."
        what += f" The last one ends with {ending(study, now.date(), arm)}."
        # A control that serves this model alone starts again with it.
        if roster.watched == [arm] and not roster.retired:
            return record_deviation(study, what, reason, now, new_baseline=True)
        return record_deviation(study, what, reason, now, new_baseline_for=[arm])


def ending(study: Study, today: date, arm: str) -> str:
    """Names the verdict that a model is left with, so that no alarm can be made to vanish."""
    found = study_status(study, today, arm)
    alarm = found.status.alarm_run if found.status else None
    return f"the verdict {found.verdict}" + (f", with an alarm on {alarm}" if alarm else "")
