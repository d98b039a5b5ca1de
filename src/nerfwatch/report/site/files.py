"""Every file of the site, by its path in the site's folder."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from functools import cached_property

from nerfwatch.jobs.watch import StudyStatus
from nerfwatch.report.public import hider
from nerfwatch.report.render import badge_svg, environment, own_script
from nerfwatch.report.site.data import daily_csv, daily_rows, model_json
from nerfwatch.report.site.events import Event, feed_id, feed_time
from nerfwatch.report.site.model import Model, day_words, model_of
from nerfwatch.report.watch import history, page, summary, text
from nerfwatch.report.wording import SIMULATED, Tone, run_words
from nerfwatch.text import count, joined
from nerfwatch.verdicts.watch import day_number

INDEX, STATUS, DAILY = "index.html", "status.json", "daily.csv"
_STRIP_DAYS, _FEWEST_STRIP_DAYS = 90, 30
_MOST_ENTRIES = 200


@dataclass(frozen=True)
class Site:
    models: Sequence[Model]  # The worst first, and the control and the retired last.
    today: date | None  # Result files know no clock.
    source: str  # What keeps its feed's ids apart from another study's.
    notes: Sequence[str]
    simulated: bool
    guess: str

    @property
    def watched(self) -> list[Model]:
        return [model for model in self.models if model.found.role == "watched"]

    @property
    def tone(self) -> Tone:
        tones = {model.page.tone for model in self.watched}
        if "found" in tones:
            return "found"
        return "undecided" if "undecided" in tones else "fine"

    @cached_property
    def dated(self) -> bool:
        return not any(isinstance(model.last_run, int) for model in self.models)

    @cached_property
    def last_day(self) -> int:
        today = [self.today.toordinal()] if self.today else []
        return max([*today, *(day for model in self.models for day in model.states)])

    @property
    def as_of(self) -> str:
        return day_words(self.last_day, self.dated)

    def first_day(self, models: Sequence[Model], most: int | None) -> int:
        first = min((day for model in models for day in model.states), default=self.last_day)
        if self.dated:
            first = min(first, self.last_day - _FEWEST_STRIP_DAYS + 1)
        return first if most is None else max(first, self.last_day - most + 1)

    def states_shown(self, models: Sequence[Model], first_day: int) -> set[str]:
        return {state for each in models for day, state in each.states.items() if day >= first_day}

    def age(self, model: Model) -> str:
        days = self.last_day - day_number(model.last_run) if model.last_run is not None else 0
        return f", {count(days, 'day')} before this update" if days > 1 else ""

    @property
    def headline(self) -> str:
        first, *others = self.watched
        if not others:
            return first.page.headline
        total = len(self.watched)
        if self.tone == "fine":
            return f"No change now in any of the {total} models."
        states = Counter(_clause(model) for model in self.watched if model.page.tone != "fine")
        clauses: list[str] = []
        for clause, number in states.items():
            who = str(number) if clauses else f"{number} of {total} models"
            clauses.append(f"{who} {'has' if number == 1 else 'have'} {clause}")
        return f"{joined(clauses)}."

    @cached_property
    def events(self) -> list[tuple[Model, Event]]:
        events = [(model, event) for model in self.models for event in model.events]
        return sorted(events, key=lambda each: (each[1].order, each[0].path), reverse=True)


def _clause(model: Model) -> str:
    if model.page.tone == "found":
        return "an incident" if model.found.verdict == "incident" else "changed"
    return "stopped" if model.found.stale else "no verdict"


def site_of(
    everyone: Sequence[StudyStatus], today: date | None, source: str, guess: str = ""
) -> Site:
    names = sorted({name for each in everyone for name in page.names(each)})
    simulated = any(map(summary.simulated, everyone))
    ordered = sorted(everyone, key=lambda each: (each.role == "watched", each.rank), reverse=True)
    models = [model_of(each, names, simulated, guess) for each in ordered]
    statuses = [each.status for each in everyone if each.status and each.role == "watched"]
    notes = list(map(hider(names), text.study_notes(statuses)))
    return Site(models, today, source, notes, simulated, guess)


def site_files(site: Site, made: Mapping[str, object]) -> dict[str, str]:
    """`made` says what it was made from."""
    shared = own_script("nerfwatch.report.site", "age.js") | {
        "site": site,
        "DAY_STATES": history.DAY_STATES,
        "day_words": day_words,
        "run_words": run_words,
        "feed_time": feed_time,
    }

    def rendered(template: str, **more: object) -> str:
        return environment().get_template(template).render(**shared, **more)

    models = list(map(model_json, site.models))
    status = {
        **({"source": "simulated"} if site.simulated else {}),
        "updated": site.as_of if site.dated else None,
        "summary": site.headline,
        "ok": site.tone == "fine",
        **{name: models[0][name] for name in ("verdict", "stale", "arm")},
        "arms": models,
        "made": made,
    }
    rows = {model.path: daily_rows(model, site.simulated) for model in site.models}
    by_name = sorted(site.watched, key=lambda model: model.name)
    standing = [row for model in by_name for row in rows[model.path] if row[-1] != "withdrawn"]
    # Result files have no id, and their first model is the likeliest to stay.
    own_id = feed_id(site.source or min((min(m.states), m.found.arm) for m in site.models))
    files = {
        INDEX: rendered(INDEX, first_day=site.first_day(site.models, _STRIP_DAYS)),
        "feed.xml": rendered("feed.xml", id=own_id, events=site.events[:_MOST_ENTRIES]),
        STATUS: json.dumps(status, indent=2, allow_nan=False) + "\n",
        DAILY: daily_csv(standing, site.simulated),
        # Tells GitHub Pages to serve the folder as it is.
        ".nojekyll": f"{SIMULATED} All here is simulated.\n" if site.simulated else "",
    }
    for model in site.models:
        first_day = site.first_day([model], None)
        html = rendered("model.html", model=model, page=model.page, first_day=first_day)
        files[f"{model.path}.html"] = html
        files[f"{model.path}.svg"] = badge_svg(model.page)
        files[f"{model.path}.csv"] = daily_csv(rows[model.path], site.simulated)
    return files
