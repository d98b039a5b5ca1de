"""One model, as the site shows it. Every text here is fit to publish."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date
from itertools import groupby

from nerfwatch.files import content_hash
from nerfwatch.jobs.watch import StudyStatus
from nerfwatch.report.page import Page
from nerfwatch.report.public import hider, published
from nerfwatch.report.site.events import Event, events_of, feed_id
from nerfwatch.report.watch import brief, history
from nerfwatch.report.watch.page import model_page
from nerfwatch.report.wording import run_words
from nerfwatch.verdicts.watch import RunLabel, day_number

FOLDER = "models"
_MOST_BARS = 120


@dataclass(frozen=True)
class Bar:
    """Days in a row that were alike."""

    state: str
    days: int
    title: str
    starts_baseline: bool


@dataclass(frozen=True)
class Model:
    found: StudyStatus
    page: Page
    gist: str
    path: str  # Of its files, without a suffix.
    states: dict[int, str]  # By the day's number.
    events: list[Event]

    @property
    def name(self) -> str:
        return self.page.subject

    @property
    def last_run(self) -> RunLabel | None:
        periods = history.periods(self.found)
        return periods[-1].last_run if periods else None

    def event_id(self, event: Event, source: str) -> str:
        return feed_id(source, self.found.arm, event.anchor)

    def strip(self, first: int, last: int, dated: bool) -> list[Bar]:
        """A bar a day. Where those would be too thin to see, days that were alike share one."""
        starts = {day_number(each.status.last_run) + 1 for each in self.found.earlier}

        def alike(day: int) -> tuple[object, ...]:
            apart = day if last - first < _MOST_BARS else sum(start <= day for start in starts)
            return self.states.get(day, "none"), apart

        bars = []
        for _, group in groupby(range(first, last + 1), alike):
            days = list(group)
            state = self.states.get(days[0], "none")
            when = day_words(days[0], dated)
            if len(days) > 1:
                when += f" to {day_words(days[-1], dated)}"
            title = f"{when}: {history.DAY_STATES[state]}"
            bars.append(Bar(state, len(days), title, days[0] in starts))
        return bars


def day_words(day: int, dated: bool) -> str:
    return str(date.fromordinal(day)) if dated else run_words(day)


def model_of(found: StudyStatus, names: Sequence[str], simulated: bool, guess: str) -> Model:
    found, hide = replace(found, others=[]), hider(names)
    page = published(replace(model_page(found), simulated=simulated, guess=guess), names)
    states = {day_number(each.day.run): "withdrawn" for each in found.withdrawn}
    for status in history.periods(found):
        states |= {day_number(day.run): state for day, state in history.day_states(status)}
    events = [replace(event, text=hide(event.text)) for event in events_of(found)]
    path = f"{FOLDER}/{_file_name(found.arm)}"
    return Model(found, page, hide(brief.gist(found)), path, states, events)


def _file_name(arm: str) -> str:
    """It rests on this name alone, so that no link breaks when other models come and go.

    The hash keeps apart names that differ only in case, punctuation or letters outside ASCII.
    """
    plain = re.sub(r"[^a-z0-9]+", "-", hider([arm])(arm).lower())[:60].strip("-")
    return f"{plain or 'model'}-{content_hash(arm)[:8]}"
