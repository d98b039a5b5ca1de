"""Putting a departure from the plan on record, in the ledger and in DEVIATIONS.md."""

import re
from collections.abc import Sequence
from datetime import datetime
from typing import Any

from nerfwatch.errors import NerfwatchError
from nerfwatch.ledger import Deviation, Run, seal_run, standing, watch_runs, write_note
from nerfwatch.records import StoredVerdict
from nerfwatch.study.study import Study

DEVIATIONS = "DEVIATIONS.md"
_VERDICT = re.compile(rb'\{"type":"verdict","verdict":"([a-z-]+)"')
HEADING = "# Deviations\n\nEach departure from the study's plan, oldest first.\n\n"


def record_deviation(
    study: Study, what: str, reason: str, now: datetime, kind: str = "note", **facts: Any
) -> Deviation:
    if not what.strip("."):
        raise NerfwatchError("The deviation is empty. Say what departed from the plan.")
    reason = checked_reason(reason)
    write_note(study.ledger, kind, now, {"what": what, "reason": reason, **facts})
    deviation = Deviation(f"{now:%Y-%m-%d}", what, reason)
    with (study.ledger.home / DEVIATIONS).open("a", encoding="utf-8") as file:
        file.write(f"{'' if file.tell() else HEADING}- {deviation}\n")
    return deviation


def checked_reason(reason: str) -> str:
    """`reason` on one line."""
    if not reason.strip():
        raise NerfwatchError("The reason is empty. Say why with --reason TEXT: it goes on record.")
    return " ".join(reason.split())


def standing_ids(runs: Sequence[Run]) -> set[str]:
    """Of the runs of any kind that have not been withdrawn, nor taken over by a later one."""
    return {run.id for kind in {run.kind for run in runs} for run in standing(runs, kind)}


def withdraw(study: Study, run_id: str, reason: str, now: datetime) -> Deviation:
    """Take a run out of every analysis. It stays in the ledger, and every report discloses it."""
    number = f"{int(run_id):06d}-" if run_id.isdecimal() else run_id
    damaged = [name for name in study.ledger.survey()[1] if name.startswith(number)]
    if len(damaged) == 1:
        return _set_aside(study, damaged[0], reason, now)
    runs = study.ledger.runs()
    kept = standing_ids(runs)
    sampled = [run for run in runs if run.header.arms and run.id in kept]
    named = sampled[-1:] if run_id == "last" else [r for r in sampled if r.id.startswith(number)]
    if len(named) != 1:
        raise NerfwatchError(
            f'"{run_id}" names {len(named)} runs that can be withdrawn, and must name one. '
            "To list them: nerfwatch runs"
        )
    run = named[0]
    stored = run.verdict(StoredVerdict)
    verdict = f", whose verdict was {stored.verdict}" if stored else ""
    with study.ledger.exclusive(run.header.identity[:16]):
        what = f"Withdrew run {run.id}{verdict}."
        deviation = record_deviation(study, what, reason, now, withdraws=run.id)
        if not run.sealed:
            seal_run(study.ledger, run)
    return deviation


def _set_aside(study: Study, run_id: str, reason: str, now: datetime) -> Deviation:
    """The record keeps what the run and the watch last said, or an alarm could vanish with it."""
    path = study.ledger.run_path(run_id)
    said = _VERDICT.findall(path.read_bytes()) if path.exists() else []
    own = f"its verdict read {said[-1].decode()}" if said else "no verdict can be read in it"
    what = f"Set aside the damaged run {run_id}: {own}."
    days = reversed(watch_runs(study.ledger.survey()[0]))
    if latest := next(filter(None, (day.verdict(StoredVerdict) for day in days)), None):
        what += f" The watch's latest sound verdict was {latest.verdict}."
    return record_deviation(study, what, reason, now, withdraws=run_id, damaged=True)
