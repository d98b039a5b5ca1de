"""What has happened to a model, and the feed that tells of it."""

import uuid
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, timedelta

from nerfwatch.jobs.watch import StudyStatus
from nerfwatch.report.watch import brief, history
from nerfwatch.report.wording import run_words
from nerfwatch.verdicts.watch import Episode, Incident, RunLabel, Status, day_number

_NAMESPACE = uuid.UUID("0f0c6f0e-5d0b-4c5e-9a53-7c1b1d6f3e21")
_KINDS = ("incident", "changed", "recovered", "withdrawn", "accepted", "stopped")


@dataclass(frozen=True)
class Event:
    run: RunLabel
    kind: str
    title: str
    text: str

    @property
    def anchor(self) -> str:
        """A change goes by the day of its alarm, since later runs may move its likely start."""
        return f"{self.kind}-{self.run}"

    @property
    def order(self) -> tuple[int, int]:
        return day_number(self.run), _KINDS.index(self.kind)


def events_of(found: StudyStatus) -> list[Event]:
    """Newest first."""
    events = [event for status in history.periods(found) for event in _findings(status)]
    for period in found.earlier:
        text = "From now on the model is compared with its runs after this day."
        if period.ended:
            text = f"{period.ended.what} Reason: {period.ended.reason}"
        events.append(Event(period.status.last_run, "accepted", "New baseline", text))
    for each in found.withdrawn:
        text = f"This run no longer counts. Reason: {each.why.reason}"
        events.append(Event(each.day.run, "withdrawn", "Run withdrawn", text))
    if found.stale and found.status and found.role != "retired":
        usable = [day for day, state in history.day_states(found.status) if state != "unusable"]
        last = (usable or found.status.days[:1])[-1].run
        events.append(Event(last, "stopped", "Stopped", "There was no usable run after this day."))
    distinct = {event.anchor: event for event in events}
    return sorted(distinct.values(), key=lambda event: event.order, reverse=True)


def _findings(status: Status) -> Iterator[Event]:
    for incident in status.incidents:
        text = _sizes(incident) or "Its answers were unlike those of other days."
        if incident.is_outage:
            text = "Most calls failed."
        yield Event(incident.run, "incident", "Incident", text)
    for episode in status.episodes:
        yield _change(status, episode)
        if episode.recovered_run is not None:
            text = f"As usual again since {run_words(episode.ended)}."
            yield Event(episode.recovered_run, "recovered", "Recovered", text)


def _change(status: Status, episode: Episode) -> Event:
    parts = [f"It began about {run_words(episode.began)}."]
    if episode.pattern == "intermittent":
        parts.append("It comes and goes.")
    if episode is status.episodes[-1] and status.waiting_for != "harness":
        parts.append(_sizes(status))
    return Event(episode.alarm_run, "changed", "Changed", " ".join(filter(None, parts)))


def _sizes(of: Status | Incident) -> str:
    return " ".join(f"{size} ({likely[:-1].lower()})." for size, likely in brief.clear_sizes(of))


def feed_id(*parts: object) -> str:
    return uuid.uuid5(_NAMESPACE, repr(parts)).urn


def feed_time(run: RunLabel) -> str:
    """Atom needs a time, so numbered runs count days from 1970."""
    day = run if isinstance(run, str) else date(1970, 1, 1) + timedelta(min(max(run, 0), 10**6))
    return f"{day}T00:00:00Z"
