"""`status`: a study's verdict, with what the study itself has to disclose."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from datetime import date
from pathlib import Path
from typing import Any

import polars as pl

from nerfwatch.ledger.chain import Record, portable
from nerfwatch.ledger.notes import Deviation, deviations, standing, watch_runs
from nerfwatch.ledger.results import read_many
from nerfwatch.ledger.samples import samples_of
from nerfwatch.ledger.store import Run
from nerfwatch.ledger.writer import RunWriter
from nerfwatch.study.lock import broken_record, read_lock
from nerfwatch.study.study import Study
from nerfwatch.verdicts.monitor import Status, monitor
from nerfwatch.watch import disclosures

# Today's run may be yet to come, and one missed day is no stopped study.
STALE_AFTER_DAYS = 2
_STORED = ("verdict", "alarm_run", "began", "samples", "log_evidence", "accuracy_change")


@dataclass(frozen=True)
class StudyStatus:
    status: Status | None  # None until the current baseline has a sample.
    # Since the last run that got a reply from the arm, or with no samples since the baseline began.
    days_since_run: int | None
    deviations: list[Deviation]
    samples: pl.DataFrame = field(compare=False)
    # Each is a list of sentences, to be shown as they are.
    registration: list[str] = field(default_factory=list)
    validation: list[str] = field(default_factory=list)
    blind_spots: list[str] = field(default_factory=list)  # What validation could not detect.
    audit: list[str] = field(default_factory=list)

    @property
    def verdict(self) -> str:
        return self.status.verdict if self.status else "collecting"

    @property
    def stale(self) -> bool:
        return (self.days_since_run or 0) > STALE_AFTER_DAYS

    def as_json(self) -> dict[str, Any]:
        fields = asdict(replace(self, samples=self.samples.clear()))
        del fields["samples"]
        status = fields.pop("status") or {"verdict": self.verdict, "alarm_run": None, "windows": []}
        return status | fields | {"stale": self.stale}


def study_status(study: Study, today: date, arm: str | None = None) -> StudyStatus:
    watch, runs, lock = study.watch, study.ledger.runs(), read_lock(study)
    samples = samples_of(watch_runs(runs), runs)
    registration = disclosures.registration_of(lock, broken_record(study, lock, runs), runs)
    validation, blind_spots = disclosures.validation_of(runs, lock)
    audit = next((run.header for run in reversed(standing(runs, "audit"))), None)
    audited = disclosures.audit_sentences(audit) if audit else []
    if len(samples.filter(arm=watch.arm)):
        settings = _settings(study, samples["arm"].unique().to_list(), arm)
        status: Status | None = monitor(samples, **settings)
        own = samples.filter(arm=settings["arm"])
        last = own.filter(own["outcome"] != "error")["run"].max() or own["run"].min()
        audited += _without_flagged(audit, samples, settings) if audit else []
    else:
        begun = [r.header["time"] for r in runs if r.kind == "lock" or r.header.get("new_baseline")]
        status, last = None, date.fromisoformat(begun[-1][:10]) if begun else None
    idle = (today - last).days if isinstance(last, date) else None
    return StudyStatus(
        status, idle, deviations(runs), samples, registration, validation, blind_spots, audited
    )


def _without_flagged(audit: Record, samples: pl.DataFrame, settings: Record) -> list[str]:
    flagged = {*audit["suspect_keys"], *audit["ambiguous"]} & set(samples["item"].unique())
    if not flagged:
        return []
    rest = samples.filter(~pl.col("item").is_in(list(flagged)))
    if settings["arm"] not in rest["arm"]:
        return ["Every question is flagged, so there is no verdict without them."]
    control = settings["control"] if settings["control"] in rest["arm"].to_list() else None
    status = monitor(rest, **settings | {"control": control})
    change = status.accuracy_change
    size = f", with {disclosures.change_in_points(**asdict(change))}" if change else ""
    return [f"Without the {len(flagged)} flagged questions the verdict is {status.verdict}{size}."]


def files_status(paths: Sequence[Path], arm: str | None, control: str | None) -> StudyStatus:
    samples = read_many(paths)
    return StudyStatus(monitor(samples, arm, control), None, [], samples)


def record_verdict(study: Study, writer: RunWriter) -> None:
    """Store the verdict as it stands after a day's run, for `reproduce` to check."""
    runs = study.ledger.runs()
    samples = samples_of(watch_runs(runs), runs)
    if len(samples.filter(arm=study.watch.arm)):
        settings = _settings(study, samples["arm"].unique().to_list(), None)
        inputs = {"settings": settings, "through": runs[-1].id}
        writer.append("verdict", _summary(monitor(samples, **settings)) | inputs)


def rederive(runs: Sequence[Run], run: Run, stored: dict[str, Any]) -> bool:
    """Whether the ledger, as it stood after `run`, gives the stored verdict."""
    runs = [earlier for earlier in runs if earlier.id <= stored["through"]]
    status = monitor(samples_of(watch_runs(runs), runs), **stored["settings"])
    return all(value == stored.get(name) for name, value in _summary(status).items())


def _summary(status: Status) -> dict[str, Any]:
    """The result in brief. The series by day would make each run's line longer than the last."""
    return {name: portable(value) for name, value in asdict(status).items() if name in _STORED}


def _settings(study: Study, sampled: Sequence[str], arm: str | None) -> dict[str, Any]:
    watch = study.watch
    with_control = arm in (None, watch.arm) and watch.control in sampled
    lock = read_lock(study)
    weights = lock.weights if lock and len(set(lock.weights.values())) > 1 else None
    control = watch.control if with_control else None
    return {"arm": arm or watch.arm, "control": control, "weights": weights}
