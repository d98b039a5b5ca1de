"""The verdict that each day's run stores, and how `reproduce` derives it again."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import polars as pl
from pydantic import Field

from nerfwatch.interchange import LEAN, samples_of
from nerfwatch.jobs.verdicts import verdict_of
from nerfwatch.jobs.watch.lock import Lock, read_lock
from nerfwatch.jobs.watch.roster import model_of, roster_of
from nerfwatch.ledger import Run, RunWriter, portable, set_aside_after, watch_runs
from nerfwatch.records import Record, StoredVerdict
from nerfwatch.study import Study
from nerfwatch.verdicts.watch import RULE_VERSION, RunLabel, Status, monitor

_STORED = ("verdict", "pattern", "alarm_run", "began", "samples", "log_evidence", "accuracy_change")
_STANDING = ("changed", "degraded", "platform-change")


class WatchVerdict(StoredVerdict):
    alarm_run: str | None = None
    began: str | None = None
    settings: Record  # The arguments for `monitor`.
    through: str  # The last run that it rests on.
    # Other runs that were open, and may have grown since.
    left_out: list[str] = Field(default_factory=list)


def baseline_samples(runs: Sequence[Run], *arms: str | None) -> pl.DataFrame:
    """Each model's samples since its own baseline began."""
    frames = [
        samples_of(watch_runs(runs, arm), runs, form=LEAN).filter(arm=arm) for arm in arms if arm
    ]
    return pl.concat([frame for frame in frames if len(frame)] or [samples_of([], form=LEAN)])


def settings_of(
    samples: pl.DataFrame, arm: str, control: str | None, lock: Lock | None, runs: Sequence[Run]
) -> Record | None:
    """The arguments for `monitor`, or None if the arm has no samples."""
    sampled = samples["arm"].unique().to_list()
    if arm not in sampled:
        return None
    return {
        "arm": arm,
        "control": control if control != arm and control in sampled else None,
        "weights": lock.weights if lock and len(set(lock.weights.values())) > 1 else None,
        "earlier_alarm": earlier_alarm(runs, arm),
    }


def record_verdict(study: Study, writer: RunWriter, arm: str) -> Status | None:
    """Store the model's verdict as it stands, for `reproduce` to check."""
    runs = study.ledger.runs()
    left_out = [
        run.id for run in runs if not run.sealed and run.kind == "watch" and run.id != writer.id
    ]
    runs = [run for run in runs if run.id not in left_out]
    control = roster_of(study, runs).control
    samples = baseline_samples(runs, *dict.fromkeys([arm, control]))
    if (settings := settings_of(samples, arm, control, read_lock(study), runs)) is None:
        return None
    status = monitor(samples, **settings)
    inputs = {"settings": settings, "through": runs[-1].id, "left_out": left_out}
    writer.append("verdict", _summary(status) | {"rule_version": RULE_VERSION} | inputs)
    return status


def rederive(runs: Sequence[Run], run: Run) -> tuple[str, bool]:
    """Today's verdict on the ledger as it stood after `run`, and whether it is the stored one."""
    stored = verdict_of(run, WatchVerdict)
    runs = [each for each in runs if each.id <= stored.through and each.id not in stored.left_out]
    samples = baseline_samples(runs, stored.settings["arm"], stored.settings["control"])
    status, then = monitor(samples, **stored.settings), dict(stored)
    return status.verdict, all(value == then.get(name) for name, value in _summary(status).items())


def earlier_alarm(runs: Sequence[Run], arm: str) -> tuple[RunLabel, RunLabel] | None:
    """The day and start of a standing alarm of an older rule, or of a run now set aside."""
    for run in reversed(watch_runs(runs, arm)):
        if model_of(run) == arm and (stored := run.verdict(WatchVerdict)):
            lost = stored.rule_version < RULE_VERSION or set_aside_after(run, runs)
            if lost and stored.verdict in _STANDING and stored.alarm_run and stored.began:
                return stored.alarm_run, stored.began
            return stored.settings.get("earlier_alarm")
    return None


def _summary(status: Status) -> dict[str, Any]:
    """The result in brief. The series by day would make each run's line longer than the last."""
    return {name: portable(value) for name, value in asdict(status).items() if name in _STORED}
