"""What is worth an alert, in words that are safe to send anywhere and to publish."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from typing import TYPE_CHECKING

from nerfwatch.automation.alerts.outbox import Alert
from nerfwatch.errors import Cause
from nerfwatch.ledger import Run, standing
from nerfwatch.text import printable

if TYPE_CHECKING:
    from nerfwatch.verdicts.watch import Incident, Status

# Turning alerts on should not replay every incident that the study ever had.
_NEWS_DAYS = 7
# Tags, links, mentions and emphasis. Their full-width forms read the same, and mean nothing.
_MARKUP = re.compile(r"[<>\[\]*`|~&\\]|@(?!\d)|:(?=//)|(?<=www)\.|(?<![^\W_])_|_(?![^\W_])")
_FULL_WIDTH = 0xFEE0
# An error may quote a path, a server or the user's program, so only its kind is passed on.
_CAUSES: dict[object, str] = {
    Cause.CAP: "It reached the daily cap.",
    Cause.PRICE: "The price of the model is not known.",
    Cause.METERS: "It was held back by the subscription's usage limits.",
    Cause.OUTAGE: "Its calls kept failing.",
    Cause.KEY: "The provider did not accept the key (HTTP 401).",
    Cause.CREDIT: "The account has no credit or quota left.",
    Cause.ACCESS: "The provider denied access (HTTP 403).",
    Cause.NO_SUCH_MODEL: "The provider did not find the model (HTTP 404).",
    Cause.LOGIN: "Claude Code needs a new login.",
    Cause.INSTALL: "The pinned Claude Code is missing.",
    Cause.LOCK: "The study has been changed since it was locked.",
    Cause.CLOCK: "The machine's clock is behind the ledger.",
    Cause.LEDGER: "The ledger has been damaged or edited.",
    Cause.REPOSITORY: "The repository could not be pulled or pushed.",
    Cause.PANEL: "The encrypted panel could not be opened.",
}


@dataclass(frozen=True)
class Wording:
    verdict: Callable[["Status"], str]
    incident: Callable[["Incident"], str]


@dataclass(frozen=True)
class Subject:
    """What an alert is about. `tag` keeps one model's alerts apart from another's."""

    title: str
    tag: str = ""

    def alert(self, day: object, kind: str, headline: str, body: str) -> Alert:
        name = " ".join(filter(None, [str(day), kind, self.tag]))
        return Alert(name, _as_text(f"{self.title}: {headline}"), _as_text(body))


def _as_text(text: str) -> str:
    """A server chooses its model's id, and many destinations render markup regardless."""
    return _MARKUP.sub(lambda found: chr(ord(found[0]) + _FULL_WIDTH), printable(text))


def findings(subject: Subject, status: "Status", today: date, wording: Wording) -> Iterator[Alert]:
    since = str(today - timedelta(_NEWS_DAYS))
    if status.recovered_run is not None:
        if since < str(status.recovered_run) and status.verdict == "recovered":
            body = wording.verdict(status)
            yield subject.alert(status.recovered_run, "recovered", "recovered", body)
    elif status.alarm_run is not None:
        kind, headline = "alarm", status.verdict
        if status.pattern == "intermittent":
            kind, headline = "intermittent", f"{headline}, on and off"
        yield subject.alert(status.alarm_run, kind, headline, wording.verdict(status))
    for incident in status.incidents:
        if since < str(incident.run) and incident.run != status.alarm_run:
            # Failed calls alone are the news that a stopped run may already have brought.
            kind = "run" if incident.is_outage else "incident"
            yield subject.alert(incident.run, kind, "an incident", wording.incident(incident))


def stopped(subject: Subject, day: date, cause: Cause | None) -> Alert:
    body = [
        f"The run of {day} could not finish.",
        _CAUSES.get(cause),
        "The run's log says what to do.",
    ]
    return subject.alert(day, "run", "the run stopped", " ".join(filter(None, body)))


def missed(
    subject: Subject, today: date, runs: Sequence[Run], told: Iterable[str]
) -> Iterator[Alert]:
    """One alert for the days before today that have neither a run nor an alert of their own."""
    days = [str(run.header.day) for run in standing(runs, "watch")]
    days += [name.split()[0] for name in told if name.split()[1:2] == ["run"]]
    if earlier := [day for day in days if day < str(today)]:
        first, last = date.fromisoformat(max(earlier)) + timedelta(1), today - timedelta(1)
        if first <= last:
            when = f"on {last}" if first == last else f"from {first} to {last}"
            body = f"There was no run {when}. Check that the machine is on and the job starts."
            yield subject.alert(last, "run", "missed days", body)
