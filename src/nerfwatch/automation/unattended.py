"""All that goes with a day's run when nobody watches it: alerts, and publishing the results."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, suppress
from datetime import date
from pathlib import Path

from nerfwatch.automation.alerts import events
from nerfwatch.automation.alerts.events import Subject, Wording
from nerfwatch.automation.alerts.outbox import Alert, Outbox
from nerfwatch.automation.alerts.sending import check_installed, deliver, destinations
from nerfwatch.automation.encrypted import decrypt_panel, pack_replies
from nerfwatch.automation.environment import load_variables
from nerfwatch.automation.hours import slots_due
from nerfwatch.automation.repository import Claimed, NotShared, Repository
from nerfwatch.errors import NerfwatchError
from nerfwatch.files import content_hash, write_file
from nerfwatch.jobs.watch import (
    SLOTS,
    DayRun,
    anything_due,
    is_done,
    lock_notes,
    model_of,
    run_day,
    study_status,
)
from nerfwatch.ledger import Ledger, Run, standing, timestamp
from nerfwatch.providers import provider_of
from nerfwatch.sampling import Clock, say, utc_now
from nerfwatch.study import CONFIG, Study
from nerfwatch.verdicts.watch import Status

LOG = "private/run.log"
_LOG_BYTES = 1_000_000


def ledger_here() -> Ledger:
    """The ledger of the study in this folder, even if its settings cannot be read."""
    if not Path(CONFIG).exists():
        _ = Study.open().watch  # Raises, and says how to make a study.
    return Ledger(Path())


def log_output(ledger: Ledger, clock: Clock = utc_now) -> None:
    """Send all further output of this process to the log."""
    ledger.prepare()
    path = ledger.home / LOG
    if path.exists() and path.stat().st_size > _LOG_BYTES:
        with suppress(PermissionError):  # On Windows, while another run has it open.
            path.replace(path.with_suffix(".old.log"))
    sys.stdout = sys.stderr = path.open("a", 1, "utf-8", errors="backslashreplace")
    print(f"[{timestamp(clock())}]")


def attend(
    ledger: Ledger,
    wording: Wording,
    refresh: Callable[[], Sequence[str]],
    *,
    commit: bool = False,
    push: bool = False,
    scheduled: bool = False,
    override: str | None = None,
    clock: Clock = utc_now,
) -> DayRun:
    """Make the day's run, then alert and publish, however it ended.

    `refresh` rewrites whatever else is published, and gives the patterns of those files.
    """
    load_variables(ledger, scheduled)
    repository, now = Repository(ledger), clock()
    today, slots = now.date(), slots_due(ledger, now) if scheduled else SLOTS
    with ledger.exclusive("unattended"), ExitStack() as afterwards:
        if commit or push:
            afterwards.callback(_publish, repository, today, push, refresh)
        try:
            if push:
                repository.upstream()
                # What a killed run left uncommitted would stand in the way of a rebase.
                repository.commit_results(today)
                repository.pull()
            study = Study.open(ledger.home)
            decrypt_panel(study)
            if (commit or push) and anything_due(study, today, slots):
                repository.commit_registration()
                if push:
                    repository.claim(today)
                    study = Study.open(ledger.home)
            day = run_day(study, clock, override, today, slots)
        except Claimed:
            raise  # The other machine tells, or tomorrow's run finds the day missed.
        except Exception as error:
            # A workflow that cannot push would forget the alert, and send it every hour.
            if not (isinstance(error, NotShared) and os.environ.get("GITHUB_ACTIONS")):
                _alert(ledger, today, error, wording)
            raise
        _alert(ledger, today, day, wording)
        return day


def salvage(ledger: Ledger, replies: Path, clock: Clock = utc_now) -> None:
    """On a machine that is about to vanish, save what a run bought, even one that was killed."""
    with ledger.exclusive("unattended"), ExitStack() as afterwards:
        afterwards.callback(_publish, Repository(ledger), clock().date(), True, lambda: ())
        pack_replies(ledger, replies)


def _publish(
    repository: Repository, today: date, push: bool, refresh: Callable[[], Sequence[str]]
) -> None:
    earlier = sys.exception()
    try:
        repository.top()
        repository.release(today)
        new = repository.commit_results(today)
        # The results leave first, so that a conflict in the report cannot hold them back.
        if push:
            repository.push()
        # A study that is not running has a report to update too: it has to show as stopped.
        if new or not _begun(repository.ledger, today):
            repository.commit_rewritten(refresh)
            if push:
                repository.push()
    except NerfwatchError as error:
        if earlier is None:
            raise
        if str(error) != str(earlier):
            say(str(error))


def _alert(ledger: Ledger, today: date, ended: Exception | DayRun, wording: Wording) -> None:
    """Never raises: the run's own outcome stands, and whatever was not sent stays due."""
    if not destinations():
        return
    try:
        outbox = Outbox(ledger)
        models = [] if isinstance(ended, Exception) else ended.models
        if isinstance(ended, Exception):
            if not _bought(ledger, today):
                cause = ended.cause if isinstance(ended, NerfwatchError) else None
                outbox.add(events.stopped(_subject(ledger), today, cause))
        else:
            for model in ended.short:
                if model.stopped or model.error:
                    outbox.add(events.stopped(_subject(ledger, model.arm), today, model.stopped))
        try:
            # A study that cannot be read has been reported just above.
            with suppress(NerfwatchError):
                judged = [model.status for model in models if model.status]
                _look_for_news(Study.open(ledger.home), outbox, today, wording, judged)
        finally:
            check_installed()
            for destination in deliver(outbox):
                say(f"An alert did not reach {destination}. The next run tries again.")
    except Exception as error:
        known = isinstance(error, NerfwatchError)
        say(str(error) if known else f"Alerts failed with {type(error).__name__}, and stay due.")


def _look_for_news(
    study: Study, outbox: Outbox, today: date, wording: Wording, judged: Sequence[Status]
) -> None:
    """`judged` has the statuses that the day's run has just derived."""
    runs = study.ledger.runs()
    for alert in events.missed(_subject(study.ledger), today, runs, list(outbox.alerts)):
        outbox.add(alert)
    # Most hours nothing has changed, and the analysis is the slow part of such a run.
    seen, state = study.ledger.private / "alerted", _state(runs, today)
    if seen.exists() and seen.read_bytes() == state.encode():
        return

    def news(statuses: Iterable[Status]) -> Iterator[Alert]:
        for status in statuses:
            yield from events.findings(_subject(study.ledger, status.arm), status, today, wording)

    # Those show whether there is news. Its wording needs the control's calls, which came later.
    own = [status for status in judged if status.arm in study.watch.models]
    is_whole = len(own) == len(study.watch.models) and _one_run_each(runs, today)
    if not is_whole or any(alert.name not in outbox.alerts for alert in news(own)):
        for alert in news(study_status(study, today).statuses):
            outbox.add(alert)
    write_file(seen, state)


def _state(runs: Sequence[Run], today: date) -> str:
    """Any run may have grown: a model can catch up after the others have finished."""
    return content_hash([str(today), [run.last for run in runs]])


def _one_run_each(runs: Sequence[Run], today: date) -> bool:
    """Where two clones each made the day, a run's own verdict may leave the other out."""
    models = [model_of(run) for run in standing(runs, "watch") if run.header.day == str(today)]
    return len(models) == len(set(models))


def _begun(ledger: Ledger, today: date) -> bool:
    with suppress(NerfwatchError):
        return any(run.header.day == str(today) for run in standing(ledger.runs(), "watch"))
    return False


def _bought(ledger: Ledger, today: date) -> bool:
    """Whether every model's day is done."""
    with suppress(NerfwatchError):
        runs = ledger.runs()
        arms = [arm for note in lock_notes(runs)[-1:] for arm in note.arms]
        return bool(arms) and all(is_done(runs, arm, today) for arm in arms)
    return False


def _subject(ledger: Ledger, name: str | None = None) -> Subject:
    """Of one model, or else of the whole study."""
    with suppress(NerfwatchError):
        study = Study.open(ledger.home)
        everyone, notes = study.watch.everyone, lock_notes(ledger.runs())
        # The first model's alerts have the plain names, so that none is repeated after an upgrade.
        first = notes[0].arms[0] if notes else everyone[0]
        tag = "" if name in (None, first) else content_hash(name)[:8]
        if name is None and len(study.watch.models) == 1:
            name = everyone[0]
        several = len(everyone) > 1
        # A program's name may be a local path or a command line.
        if name and not provider_of(study.arm(name)).is_program:
            return Subject(f"nerfwatch, {name if several else study.arm(name).model}", tag)
        if name in everyone and several:
            return Subject(f"nerfwatch, model {everyone.index(name) + 1}", tag)
        return Subject("nerfwatch", tag)
    return Subject("nerfwatch")
