"""`status`: a study's verdict, with what the study itself has to disclose."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from datetime import date
from pathlib import Path
from typing import Any

import polars as pl

from nerfwatch.interchange import LEAN, check_picked, read_many
from nerfwatch.jobs.watch import disclosures
from nerfwatch.jobs.watch.findings import Audit
from nerfwatch.jobs.watch.judging import judged
from nerfwatch.jobs.watch.lock import Lock, broken_record, read_lock
from nerfwatch.jobs.watch.past import (
    Period,
    Withdrawn,
    by_baseline,
    earlier_periods,
    withdrawn_runs,
)
from nerfwatch.jobs.watch.roster import clock_problem, roster_of
from nerfwatch.jobs.watch.stored import baseline_samples, settings_of
from nerfwatch.ledger import Deviation, Run, deviations, ends_baseline, standing
from nerfwatch.records import Outcome, Record
from nerfwatch.study import Study
from nerfwatch.text import count
from nerfwatch.verdicts.severity import severity
from nerfwatch.verdicts.watch import (
    MOST_UNSCORED,
    Status,
    changed_together,
    day_number,
    monitor,
    study_false_alarm_rate,
)

# Today's run may be yet to come, and one missed day is no stopped study.
STALE_AFTER_DAYS = 2
_OF_THE_STUDY = ("deviations", "registration", "audit", "locked", "broken_record", "clock_problem")
_IN_JSON = ("status", "days_since_run", "validation", "blind_spots", *_OF_THE_STUDY)


@dataclass(frozen=True)
class StudyStatus:
    """How one model stands. In a study of several it is the worst, with the rest in `others`."""

    status: Status | None  # None until the current baseline has a sample.
    # Since the last run that got at least half its replies, or else since the baseline began.
    days_since_run: int | None
    deviations: list[Deviation]
    samples: pl.DataFrame = field(compare=False)
    # Each is a list of sentences, to be shown as they are.
    registration: list[str] = field(default_factory=list)
    validation: list[str] = field(default_factory=list)
    blind_spots: list[str] = field(default_factory=list)  # What validation could not detect.
    audit: list[str] = field(default_factory=list)
    locked: bool = True
    broken_record: str | None = None  # What is wrong with the lock or the registration.
    name: str | None = None  # The model's, which `status` lacks until there is a sample.
    clock_problem: str | None = None  # It keeps `run` from buying anything.
    others: list["StudyStatus"] = field(default_factory=list)
    retired: list[str] = field(default_factory=list)
    mentioned: list[str] = field(default_factory=list)  # Every model that a note may name.
    role: str = "watched"  # Or control, or retired.
    earlier: list[Period] = field(default_factory=list)
    withdrawn: list[Withdrawn] = field(default_factory=list)

    @property
    def arm(self) -> str:
        return self.status.arm if self.status else self.name or ""

    @property
    def arms(self) -> list["StudyStatus"]:
        return [self, *self.others]

    @property
    def statuses(self) -> list[Status]:
        """Of the models that have samples."""
        return [each.status for each in self.arms if each.status]

    @property
    def verdict(self) -> str:
        return self.status.verdict if self.status else "collecting"

    @property
    def stale(self) -> bool:
        return self.clock_problem is not None or (self.days_since_run or 0) > STALE_AFTER_DAYS

    @property
    def rank(self) -> tuple[int, bool]:
        """Higher is worse. A model that has stopped is worse than any with nothing found."""
        least = severity("collecting") if self.stale else 0
        return max(severity(self.verdict), least), self.stale

    def as_json(self) -> dict[str, Any]:
        arms = [each._own_json() for each in self.arms]
        own = [{key: arm[key] for key in arm if key not in _OF_THE_STUDY} for arm in arms]
        return arms[0] | {
            "arms": own,
            "retired": self.retired,
            "study_false_alarm_budget": study_false_alarm_rate(len(arms)),
            "changed_together": changed_together(self.statuses),
        }

    def _own_json(self) -> dict[str, Any]:
        fields = asdict(replace(self, samples=self.samples.clear(), others=[], earlier=[]))
        fields = {name: value for name, value in fields.items() if name in _IN_JSON}
        empty: Record = {"alarm_run": None, "pattern": None, "incidents": [], "windows": []}
        status = fields.pop("status") or {"verdict": self.verdict, "arm": self.arm, **empty}
        return status | fields | {"stale": self.stale}


def study_status(study: Study, today: date, arm: str | None = None) -> StudyStatus:
    """Of `arm`, or else of every watched model."""
    runs = study.ledger.runs()
    roster = roster_of(study, runs)
    roster.check_has(arm)
    return _worst_first(_statuses(study, runs, today, [arm] if arm else roster.watched))


def with_the_rest(study: Study, today: date, found: StudyStatus) -> list[StudyStatus]:
    """Every model that the study ever had: the watched ones, the control, and the retired."""
    runs, known = study.ledger.runs(), {each.arm: each for each in found.arms}
    everyone = roster_of(study, runs).everyone
    if rest := [name for name in everyone if name not in known]:
        known |= dict(zip(rest, _statuses(study, runs, today, rest), strict=True))
    return [known[name] for name in everyone]


def _worst_first(found: Sequence[StudyStatus]) -> StudyStatus:
    worst, *others = sorted(found, key=lambda each: each.rank, reverse=True)
    return replace(worst, others=others)


def _statuses(
    study: Study, runs: Sequence[Run], today: date, names: Sequence[str]
) -> list[StudyStatus]:
    lock, roster = read_lock(study), roster_of(study, runs)
    audit = next((run.plan(Audit) for run in reversed(standing(runs, "audit"))), None)
    broken = broken_record(study, lock, runs)
    shared = StudyStatus(
        status=None,
        days_since_run=None,
        deviations=deviations(runs),
        samples=baseline_samples(runs, roster.control),
        registration=disclosures.registration_of(lock, broken, runs),
        broken_record=broken,
        audit=disclosures.audit_sentences(audit) if audit else [],
        locked=lock is not None,
        clock_problem=clock_problem(runs, today),
        retired=roster.retired,
        mentioned=sorted({*roster.everyone, *(arm for run in runs for arm in run.header.arms)}),
    )

    # Each model's share of the ledger, so that the work grows no faster than the models.
    shares = {name: _share(runs, {name, roster.control}) for name in names}
    inputs: dict[str, tuple[pl.DataFrame, Record | None]] = {}

    def read() -> Iterator[tuple[pl.DataFrame, Record]]:
        for name, its in shares.items():
            samples = shared.samples
            if name != roster.control:
                own = baseline_samples(its, name)
                samples = pl.concat([own, samples]) if len(own) and len(samples) else own
            settings = settings_of(samples, name, roster.control, lock, its)
            inputs[name] = samples, settings
            if settings:
                yield samples, settings

    statuses = judged(read(), sum(map(len, shares.values())) if len(names) > 1 else 0)

    def of(name: str) -> StudyStatus:
        (samples, settings), its, is_control = inputs[name], shares[name], name == roster.control
        status, last, audited = statuses.get(name), _baseline_began(its, name), []
        if settings:
            usable = _last_usable_run(samples.filter(arm=name), _planned(lock, not is_control))
            last = date.fromordinal(usable)
            audited = _without_flagged(audit, samples, settings) if audit else []
        role = "retired" if name in roster.retired else "watched"
        if is_control:
            role = "control"
        validated = name if len(roster.watched) > 1 else None
        validation, blind_spots = disclosures.validation_of(its, lock, validated)
        return replace(
            shared,
            name=name,
            status=status,
            samples=samples,
            days_since_run=(today - last).days if last else None,
            validation=validation,
            blind_spots=blind_spots if status else [*disclosures.unseen(study), *blind_spots],
            audit=[*shared.audit, *audited],
            role=role,
            earlier=list(earlier_periods(its, name, roster.control, lock)),
            withdrawn=list(withdrawn_runs(its, name)),
        )

    return list(map(of, names))


def _share(runs: Sequence[Run], arms: set[str | None]) -> list[Run]:
    return [run for run in runs if run.kind != "watch" or not arms.isdisjoint(run.header.arms)]


def _baseline_began(runs: Sequence[Run], arm: str) -> date | None:
    begun = [run.header.time for run in runs if run.kind == "lock" or ends_baseline(run, arm)]
    return date.fromisoformat(begun[-1][:10]) if begun else None


def _planned(lock: Lock | None, watched: bool) -> float:
    """The samples that a run takes of the watched arm, or of the control."""
    if lock is None:
        return 0
    return sum(lock.rates.values()) if watched else len(lock.control_questions)


def _last_usable_run(samples: pl.DataFrame, planned: float) -> int:
    """Runs that a cap or an outage cuts to a few replies must not keep a watch looking alive."""
    replies = samples["run"].filter(samples["outcome"] != Outcome.ERROR.value).value_counts()
    usable = replies.filter(pl.col("count") >= (1 - MOST_UNSCORED) * planned)
    last = max(usable["run"]) if len(usable) else samples["run"].sort()[0]
    return last.toordinal() if isinstance(last, date) else int(last)


def _without_flagged(audit: Audit, samples: pl.DataFrame, settings: Record) -> list[str]:
    flagged = {*audit.suspect_keys, *audit.ambiguous} & set(samples["item"].unique())
    if not flagged:
        return []
    rest = samples.filter(~pl.col("item").is_in(list(flagged)))
    if settings["arm"] not in rest["arm"]:
        return ["Every question is flagged, so there is no verdict without them."]
    control = settings["control"] if settings["control"] in rest["arm"].to_list() else None
    status = monitor(rest, **settings | {"control": control})
    change = status.accuracy_change
    size = f", with {disclosures.change_in_points(change)}" if change else ""
    without = count(len(flagged), "flagged question")
    return [f"Without the {without} the verdict is {status.verdict}{size}."]


def files_status(paths: Sequence[Path], arm: str | None, control: str | None) -> StudyStatus:
    return samples_status(read_many(paths, form=LEAN), arm, control)


def samples_status(samples: pl.DataFrame, arm: str | None, control: str | None) -> StudyStatus:
    """Of `arm`, or else of every model but the control. No clock is read: a model has stopped
    if the others went on without it."""
    arms = samples["arm"].unique().sort().to_list()
    watched = [name for name in arms if name != control and arm in (None, name)]
    if not watched or control not in (None, *arms):
        monitor(samples, arm, control)  # Raises, and names the choices.
    check_picked(arms, *filter(None, (arm, control)))
    parts = samples.partition_by("arm") if len(arms) > 1 else [samples]  # One needs no copy.
    own = {rows["arm"][0]: rows for rows in parts}
    found = [_of_samples(own[name], name, control, own.get(control)) for name in watched]
    if len(found) == 1:
        return found[0]
    newest = max(day_number(each.status.last_run) for each in found if each.status)
    return _worst_first([_aged(each, newest) for each in found])


def _of_samples(
    samples: pl.DataFrame, arm: str, control: str | None, beside: pl.DataFrame | None
) -> StudyStatus:
    def periods() -> Iterator[Period]:
        for own in by_baseline(samples):
            if beside is None:
                yield Period(monitor(own, arm), own, None)
                continue
            begun = beside.filter(pl.col("run") <= own["run"].max())
            both = pl.concat([own, by_baseline(begun if len(begun) else beside)[-1]])
            yield Period(monitor(both, arm, control), both, None)

    *earlier, now = periods()
    return StudyStatus(now.status, None, [], now.samples, earlier=earlier)


def _aged(found: StudyStatus, newest: int) -> StudyStatus:
    last = _last_usable_run(found.samples.filter(arm=found.arm), 0)
    return replace(found, days_since_run=newest - last)
