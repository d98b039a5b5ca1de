"""PREREGISTRATION.md: the study's design and rules in words, written before its first sample."""

from collections.abc import Sequence
from datetime import date, timedelta

from nerfwatch import __version__
from nerfwatch.jobs.watch.disclosures import validation_of
from nerfwatch.jobs.watch.lock import LOCK, Lock, watched_arms
from nerfwatch.jobs.watch.plan import SLOTS
from nerfwatch.ledger import Run
from nerfwatch.providers import Arm
from nerfwatch.sampling import public_settings
from nerfwatch.stats.window import CRITICAL_Z, MOST_FAILED, SMALLEST_CHANGE, WINDOW_DAYS
from nerfwatch.study import DEVIATIONS, Study
from nerfwatch.verdicts.watch import RULES, study_false_alarm_rate


def registration_text(study: Study, lock: Lock, design: Sequence[str], runs: Sequence[Run]) -> str:
    """`design` is the design in sentences."""
    watch, arms = study.watch, watched_arms(study, lock)
    rate = study_false_alarm_rate(len(watch.models))
    control = (
        f"Control: {_arm(arms[watch.control])}." if watch.control else "There is no control model."
    )
    sections = {
        "Models": [
            *(f"Watched: {_arm(arms[name])}." for name in watch.models),
            control,
            "Each model is judged against its own baseline, and has its own daily spend cap. The "
            f"chance that any is wrongly called changed in a year is about {rate:.0%} or less.",
        ],
        "Questions": [
            f"The questions have the SHA-256 `{lock.panel}`. {LOCK} lists their ids, and how often "
            "each is asked. Their text, their answer keys and the replies stay private.",
            *design,
            "Each model has one run each UTC day, in a newly shuffled order. A scheduled job "
            f"spreads it over {SLOTS} times of day, through which the questions rotate. A run that "
            "is cut short is finished on the same day, and a missed day stays missing.",
            "When a run stands out, a third of its calls (at least 20, or all) are drawn at random "
            "and made again, once and within the cap. They count with the day's other samples. "
            "The samples of `nerfwatch check` never count.",
        ],
        "Rules": [
            *RULES,
            "A change is a `platform-change` if the control model moved with it.",
            "A second, simpler test, the window rule, is reported too and never sets the verdict. "
            f"It compares each {WINDOW_DAYS} days with the first {WINDOW_DAYS}. It finds a change "
            f"when two windows in a row differ in the same direction by {CRITICAL_Z} standard "
            f"errors and {100 * SMALLEST_CHANGE:g} points or more, while the model is asked in the "
            f"same way and under {MOST_FAILED:.0%} of calls fail.",
            "A reply that is wrong, unreadable or cut off fails. Refusals and failed calls are "
            "counted, and never scored. A reply that names another model is scored like any other.",
            "Also reported: the change in reply length, accuracy by family (with Holm's "
            "correction), refusals and missed days. An audit never changes the verdict.",
        ],
        "Validation": _validation(watch.models, lock, runs),
        "Dates": [
            _dates(lock, runs),
            f"The study has no end date. Each departure from this plan is dated in {DEVIATIONS}.",
        ],
    }
    opening = (
        f"# Pre-registration\n\nWritten by nerfwatch {__version__} at {lock.time}. The study asks "
        "whether each watched model changes after its first runs. Editing this file stops the "
        "watch.\n"
    )
    parts = [opening]
    for title, lines in sections.items():
        parts += [f"\n## {title}\n\n", *(f"- {line}\n" for line in lines)]
    return "".join(parts)


def _validation(models: Sequence[str], lock: Lock, runs: Sequence[Run]) -> list[str]:
    lines = []
    for model in models:
        found, blind_spots = validation_of(runs, lock, model, details=False)
        name = f"`{_one_line(model)}`: " if len(models) > 1 else ""
        lines += [name + line for line in (*found, *blind_spots)]
    return lines


def _dates(lock: Lock, runs: Sequence[Run]) -> str:
    earlier = [run.header.time for run in runs if run.kind == "lock"]
    if earlier and any(run.kind == "watch" for run in runs):
        return f"This amends the registration of {earlier[-1]}, after samples had been taken."
    day = date.fromisoformat(lock.time[:10])
    return (
        f"The baseline starts with the first run. If that is on {day}, it ends on "
        f"{day + timedelta(WINDOW_DAYS - 1)}, and the window rule's first verdict is due on "
        f"{day + timedelta(3 * WINDOW_DAYS - 1)}."
    )


def _arm(arm: Arm) -> str:
    settings = public_settings(arm)
    model = _one_line(settings.pop("model"))
    return f"`{model}`, with " + ", ".join(f"{name} {value}" for name, value in settings.items())


def _one_line(name: str) -> str:
    return " ".join(name.replace("`", "'").split())
