"""A watch's status in plain words."""

from collections.abc import Sequence

from nerfwatch.report.watch.brief import is_clear, length_words
from nerfwatch.report.wording import from_ratio, run_words, verdict_words, with_ends
from nerfwatch.stats.detector.signals import signal_words
from nerfwatch.stats.interval import Interval
from nerfwatch.stats.window import MOST_FAILED, WINDOW_DAYS
from nerfwatch.text import count, joined, listed
from nerfwatch.verdicts.watch import (
    Check,
    Control,
    Day,
    Detectable,
    Hours,
    Incident,
    RuledOut,
    RunLabel,
    Status,
    changed_together,
    study_false_alarm_rate,
)

_UNSEEN = {
    "accuracy": "The watch cannot see accuracy: these questions have no answer key.",
    "effort": "The watch cannot see a cut in effort, since the replies are too short.",
}
_CACHED = "repeat earlier ones and seem to be cached. Turn off the cache of any gateway in between."
_ASKED_ANOTHER_WAY = "its endpoint, settings or judge changed"
_PLAIN_SIGNALS = {
    "length": "reply length",
    "length-fingerprint": "which questions get long replies",
    "pass-fingerprint": "which questions it passes",
    "rejections": "refusals",
    "errors": "failed calls",
}
# A move in the mean moves each question too, so the mean is the one to name.
_MEAN_OF = {"length-fingerprint": "length", "pass-fingerprint": "accuracy"}
_HEADLINES = {"changed": "Changed", "degraded": "Degraded", "platform-change": "Platform change"}
_MOST_LISTED = 5


def sentence(status: Status) -> str:
    """The verdict, with its size and uncertainty."""
    if status.verdict == "collecting":
        parts = [_collecting(status)]
    elif status.verdict == "incident":
        parts = [incident_note(status.incidents[-1]), "The next run will show whether it lasts."]
    elif status.verdict == "recovered":
        parts = [
            f"Recovered: results are as usual again since {run_words(status.episodes[-1].ended)}, "
            f"after a change that began about {run_words(status.began)}.",
            _sizes("While it lasted", status.accuracy_change, status.token_ratio),
        ]
    elif status.verdict == "not-detected":
        runs, questions = count(status.runs, "run"), count(status.questions, "question")
        parts = [f"No change detected in {runs} of {questions}."]
        if (day := status.days[-1]).errors + day.rejected > MOST_FAILED * day.samples:
            parts.append(f"But {_unscored(day)}.")
    else:
        parts = _alarm(status)
    if status.latest_other_models and status.waiting_for != "replies":
        parts.append(_other_models(status))
    return " ".join(filter(None, parts))


def notes(status: Status) -> list[str]:
    """What the study cannot see, and what else to know before trusting the verdict."""
    return [*limits(status), *findings(status)]


def limits(status: Status) -> list[str]:
    found = [_detectable(status.detectable)] if status.detectable else []
    if status.alarm_run is None:
        found.append(
            "The watch sees only changes that affect these questions, and none that came before "
            "its first runs."
        )
    else:
        found.append(
            "The watch shows that results changed, but not why, or which model now answers."
        )
    found += blind_spots(status)
    if status.alarm_run is not None and status.control is None and not status.new_served_model:
        found.append("With no control model, a change of platform looks like a change of model.")
    return found


def blind_spots(status: Status) -> list[str]:
    found = []
    if status.baseline.length is None and status.baseline.accuracy is not None:
        found.append("The samples have no lengths, which are the quickest sign of another model.")
    if status.samples > status.errors + status.rejected:
        found += [_UNSEEN[name] for name in status.unseen]
    return found


def findings(status: Status) -> list[str]:
    found: list[str] = []
    if status.verdict == "not-detected":
        since = f"Since {run_words(status.compared_from)}"
        found += filter(None, [_sizes(since, status.accuracy_change, status.token_ratio)])
    if status.slight_change:
        found.append(
            f"Results seem to have shifted from about {run_words(status.compared_from)}, by too "
            f"little for an alarm. {_questions_moved(status)}".strip()
        )
    if moved := [each.name for each in status.signals if each.moved]:
        found.append(f"What moved: {', '.join(map(signal_words, moved))}.")
    found += [
        f"An earlier change began about {run_words(each.began)} and was over by "
        f"{run_words(each.ended)}."
        for each in status.episodes[-_MOST_LISTED:-1]
    ]
    if hours := status.hours:
        when = "In the hours of the change, against the others"
        found += filter(None, [_sizes(when, hours.accuracy_change, hours.token_ratio)])
    if status.cached and status.waiting_for != "cache":
        found.append(f"Cached replies were left out, on {_runs(status.cached)}.")
    if status.control and status.control.alarm_run is not None and not status.control.moved_with:
        found.append(
            f"The control model raised its own alarm on {run_words(status.control.alarm_run)}."
        )
    if status.context_changed:
        found.append(
            "This machine's set-up or the graders changed about then, and may be the cause."
        )
    if status.harness_changes:
        found.append(
            f"The harness (the endpoint, the settings or the judge) changed on "
            f"{_runs(status.harness_changes)}. Only runs on the same one can raise the alarm."
        )
    incidents = status.incidents[:-1] if status.verdict == "incident" else status.incidents
    found += [incident_note(each) for each in incidents[-_MOST_LISTED:]]
    if earlier := incidents[:-_MOST_LISTED]:
        found.append(f"Earlier incidents: {_runs([each.run for each in earlier])}.")
    found += [
        f"Accuracy in {each.family} moved {_points(each.accuracy_change)}, which is more than "
        "chance would explain in one look at all the families."
        for each in status.families
        if each.moved and each.accuracy_change
    ]
    if status.rejected or status.errors:
        found.append(
            f"Of {count(status.samples, 'call')}, {status.rejected:,} were refused or rejected and "
            f"{status.errors:,} failed. None is scored as a wrong answer."
        )
    in_sentence = status.latest_other_models or status.waiting_for == "replies"
    if not in_sentence and (others := _other_models(status)):
        found.append(others)
    if status.coverage.missing:
        found.append(
            f"Replies came on {status.coverage.covered:,} of {count(status.coverage.days, 'day')}."
        )
    if "accuracy" not in status.unseen:
        rule = status.window_rule
        alarm = "" if rule.alarm_run is None else f", from {run_words(rule.alarm_run)}"
        verdict = verdict_words(rule.verdict)
        found.append(f"The window rule, on accuracy alone, says: {verdict}{alarm}.")
    return found


def study_notes(statuses: Sequence[Status]) -> list[str]:
    """What to know when several models are watched at once."""
    if len(statuses) < 2:
        return []
    rate = study_false_alarm_rate(len(statuses))
    notes = [
        f"{listed(arms, _MOST_LISTED)} moved at about the same time. Look for a cause that they "
        "share, such as a gateway."
        for arms in changed_together(statuses)
    ]
    return [
        *notes,
        f"Each model is judged against its own past. With {len(statuses)} models, the chance that "
        f"one is wrongly called changed in a year is about {rate:.0%} or less.",
    ]


def check_sentence(check: Check, details: bool = False) -> str:
    """Whether it is different right now."""
    runs = check.baseline_runs
    before = f"the last {runs} ordinary runs" if runs > 1 else "the one ordinary run so far"
    accuracy = check.accuracy_change
    # The few calls that show a change in length say next to nothing of accuracy.
    if check.verdict == "unusual" and not details and accuracy and not is_clear(accuracy):
        accuracy = None
    sizes = _sizes(f"Compared with {before}", accuracy, check.token_ratio)
    if check.verdict == "unusual":
        return f"Not as usual, in {_measures(check.signals)}. {sizes}".strip()
    if check.verdict == "usual":
        return f"As usual, compared with {before}. {_ruled_out(check.ruled_out, details)}".strip()
    reasons = {
        "harness": f"{_ASKED_ANOTHER_WAY} since the last run. Restore that, and check again.",
        "cache": f"the replies {_CACHED}",
        "replies": "too many calls failed or were refused. Check the provider.",
        "calls": f"{count(check.calls, 'call')} neither found a change nor ruled one out. {sizes}",
    }
    return f"Cannot tell: {reasons[check.waiting_for or 'calls']}".strip()


def _ruled_out(sizes: RuledOut, details: bool) -> str:
    fingerprint = sizes.fingerprint_percent if details else None
    changes = _changes(sizes.accuracy_points, sizes.length_percent, fingerprint)
    if sizes.answers_points is not None and sizes.accuracy_points is None:
        changes.append(f"{sizes.answers_points:.0f} in 100 answers changing")
    if not changes:
        return ""
    return f"This rules out {', or '.join(changes)}. A smaller change may not show."


def _collecting(status: Status) -> str:
    if status.waiting_for == "harness":
        sizes = _sizes("Since then", status.accuracy_change, status.token_ratio)
        return (
            f"No verdict: the model's results moved from about {run_words(status.compared_from)}, "
            f"but {_ASKED_ANOTHER_WAY} too, which may be the cause. {sizes}"
        ).strip()
    if status.waiting_for == "cache":
        return f"No verdict: the replies of {run_words(status.last_run)} {_CACHED}"
    if status.waiting_for == "replies":
        advice = _other_models(status) or "Check the provider."
        return f"No verdict: {_unscored(status.days[-1])}. {advice}"
    if status.waiting_for == "questions":
        return "Collecting: a verdict needs at least three questions, each asked on three runs."
    return (
        f"Collecting: {count(status.runs, 'run')} so far. A large change can show from the "
        f"second run, but it takes {WINDOW_DAYS + 1} runs to say that nothing has changed."
    )


def _unscored(day: Day) -> str:
    calls, when = count(day.samples, "call"), run_words(day.run)
    if not day.errors:
        return f"{day.rejected:,} of {calls} were refused or rejected on {when}"
    refused = f", and {day.rejected:,} more were refused or rejected" if day.rejected else ""
    return f"{day.errors:,} of {calls} failed on {when}{refused}"


def _other_models(status: Status) -> str:
    if not status.other_models or status.new_served_model:
        return ""
    others, own = listed(status.other_models, _MOST_LISTED), " or ".join(status.served_models)
    return f"Some calls were answered by {others}, not {own}."


def _alarm(status: Status) -> list[str]:
    headline, began = _HEADLINES[status.verdict], run_words(status.began)
    alarm = f"found on {run_words(status.alarm_run)}"
    if status.new_served_model:
        parts = [
            f"{headline}, since {began} ({alarm}).",
            f"Calls are answered by {status.new_served_model}, "
            f"not {' or '.join(status.served_models)}.",
        ]
    else:
        parts = [f"{headline}, since about {began} ({alarm})."]
    if status.hours:
        parts.append(f"The change shows in calls made from {hours_words(status.hours)} UTC.")
    elif status.pattern == "intermittent":
        parts.append("The change comes and goes. These figures are for the runs that show it.")
    if status.baseline.last_run == status.first_run and status.pattern == "lasting":
        parts.append("The model is unlike its first run, which may itself have been the odd one.")
    if status.faded:
        parts.append("The change may have passed: the latest runs look like the baseline again.")
    if (length := from_ratio(status.token_ratio)) and is_clear(length):
        parts.append("Replies are {} ({}).".format(*length_words(length)))
    if status.moved_questions:
        parts.append(_questions_moved(status))
    if (rejections := status.rejection_change) and is_clear(rejections):
        parts.append(f"The share of refused calls moved {_points(rejections)}.")
    if (failures := status.failure_change) and failures.low > 0:
        parts.append(f"Time-outs and crashes rose {_points(failures)}.")
    parts += [
        f"The score {each.name} moved {_points(each.accuracy_change)}."
        for each in status.metrics
        if each.moved and each.accuracy_change
    ]
    if change := status.accuracy_change:
        parts.append(f"Accuracy {_direction(change)}: {_points(change)}.")
    return [*parts, _control(status.control)] if status.control else parts


def _direction(change: Interval) -> str:
    if change.high < 0:
        return "is lower"
    return "is higher" if change.low > 0 else "shows no clear change"


def hours_words(hours: Hours) -> str:
    return f"{hours.first_hour:02}:00 to {hours.last_hour + 1:02}:00"


def _measures(signals: Sequence[str]) -> str:
    """Signals in plain words. One of several scores is named as `signal:metric`."""
    kinds, words = [name.partition(":")[0] for name in signals], []
    for name, kind in zip(signals, kinds, strict=True):
        if _MEAN_OF.get(kind) not in kinds:
            words.append(_PLAIN_SIGNALS.get(kind) or signal_words(name))
    return joined(list(dict.fromkeys(words)))


def _questions_moved(status: Status) -> str:
    moved = len(status.moved_questions)
    return f"{moved:,} of {status.questions:,} questions moved." if moved else ""


def _control(control: Control) -> str:
    if control.moved_with is None:
        return "The control model has too few runs to say whether it moved too."
    return f"The control model {'moved with it' if control.moved_with else 'showed no change'}."


def _changes(accuracy: float | None, length: float | None, fingerprint: float | None) -> list[str]:
    sizes = (
        (accuracy, "a fall of {:.0f} points in accuracy"),
        (length, "replies {:.0f}% shorter"),
        (fingerprint, "lengths that move by about {:.0f}% per question"),
    )
    return [words.format(size) for size, words in sizes if size is not None]


def _detectable(detectable: Detectable) -> str:
    sizes = _changes(
        detectable.accuracy_points, detectable.length_percent, detectable.fingerprint_percent
    )
    if not sizes:
        return "There are too few questions to have found even a large change by now."
    return (
        f"Had one of these begun on {run_words(detectable.since)}, it would probably have been "
        f"found by now: {'; '.join(sizes)}. A smaller or later change may not show yet."
    )


def incident_note(incident: Incident) -> str:
    signals = _measures(incident.signals)
    sizes = _sizes("That day", incident.accuracy_change, incident.token_ratio)
    return f"Incident on {run_words(incident.run)}, in {signals}. {sizes}".strip()


def _sizes(when: str, accuracy: Interval | None, ratio: Interval | None) -> str:
    parts = [f"accuracy moved {_points(accuracy)}"] if accuracy else []
    if ratio and not ratio.low == ratio.high == 1:
        parts.append(f"reply length moved {with_ends(from_ratio(ratio), '+z.0%')}")
    return f"{when}, {' and '.join(parts)}." if parts else ""


def _points(change: Interval) -> str:
    return with_ends(change, "+z.1f", " points")


def _runs(runs: list[RunLabel]) -> str:
    return listed(list(map(run_words, runs)), _MOST_LISTED)
