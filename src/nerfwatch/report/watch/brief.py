"""A watch for someone with no statistics: what happened, since when, how big, how sure, and what
to do."""

from nerfwatch.jobs.watch import StudyStatus
from nerfwatch.report.page import Figure
from nerfwatch.report.wording import from_ratio, run_words
from nerfwatch.stats.interval import Interval
from nerfwatch.text import count
from nerfwatch.verdicts.watch import Incident, Status

# For each state: what happened to the model, and what to do, in brief and in full.
_STATES = {
    "not-detected": (
        "No change detected in {}.",
        "Nothing",
        "If it feels different to you, the cause may lie in what these questions do not test.",
    ),
    "recovered": (
        "Recovered: {} changed for a while, and is as usual again.",
        "Nothing now",
        "Look again at work that relied on it during those days.",
    ),
    "incident": (
        "Incident: the latest run of {} stands out.",
        "Wait for the next run",
        "It will show whether this lasts. To know sooner: nerfwatch check",
    ),
    "changed": (
        "Changed: {} no longer answers as it did.",
        "Test your own prompts",
        "If the new behaviour is fine, the watch's owner can take it as the new baseline.",
    ),
    "degraded": (
        "Degraded: {} gets more answers wrong now.",
        "Test your own prompts",
        "Tell the provider, and consider another model until it recovers.",
    ),
    "platform-change": (
        "Platform change: {} changed, and so did the control model.",
        "Look at what they share",
        "A gateway, a host or the machine that asks them is the likely cause.",
    ),
    "runs": (
        "Collecting: it is too early to say whether {} has changed.",
        "Wait",
        "A large change can show from the second run. It takes 11 runs to say that there is none.",
    ),
    "questions": (
        "Collecting: too few questions have been put to {} often enough.",
        "Ask more questions",
        "The watch needs at least three, asked daily.",
    ),
    "replies": (
        "No verdict: too many calls to {} failed or were refused.",
        "Check the provider",
        "Nothing is known of the model until it answers again.",
    ),
    "cache": (
        "No verdict: the replies of {} seem to come from a cache.",
        "Turn off the cache",
        "Replies that a gateway repeats say nothing of the model now.",
    ),
    "harness": (
        "No verdict: the results of {} moved, but so did the way it is asked.",
        "Restore the settings",
        "Or accept the model's present behaviour as a new baseline.",
    ),
    "stopped": (
        "Stopped: {} is not being measured.",
        "Restart the watch",
        "Until then, take nothing here as true of the model today.",
    ),
    "retired": ("Retired: {} is no longer watched.", "Nothing", "Its history is kept."),
}


def _state(found: StudyStatus) -> str:
    if found.role == "retired":
        return "retired"
    return "stopped" if found.stale else _last_state(found)


def _last_state(found: StudyStatus) -> str:
    if found.verdict != "collecting":
        return found.verdict
    return waiting_for(found) or "runs"


def waiting_for(found: StudyStatus) -> str | None:
    return found.status.waiting_for if found.status else None


def headline(found: StudyStatus) -> str:
    state, last = _state(found), _last_state(found)
    said = _STATES[state][0].format(found.arm)
    if state == "stopped" and not found.clock_problem:
        days = count(found.days_since_run or 0, "day")
        said = f"Stopped: no usable run for {days}, so {found.arm} is not being measured."
    if state == "runs" and found.earlier:
        return f"Collecting: {found.arm} has a new baseline, and it is too early for a verdict."
    if state == "not-detected" and found.earlier:
        return f"No change detected in {found.arm} since its new baseline."
    if state != last and last in ("changed", "degraded", "platform-change"):
        return f"{said} Until then, it had changed."
    return said


def gist(found: StudyStatus) -> str:
    """One line, to go under the model's name and state."""
    state, status = _state(found), found.status
    if status is None or state != status.verdict:
        said = _STATES[state][0].format("this model").partition(": ")[2]
        return said[0].upper() + said[1:]
    since = _since_when(status).value.lower()
    if state == "not-detected":
        start = f"its new baseline of {since}" if found.earlier else since
        return f"No lasting change since {start}."
    if state == "recovered":
        return f"As usual again since {since}."
    return f"{_how_big(status).value}, {'on' if state == 'incident' else 'since'} {since}."


def figures(found: StudyStatus) -> list[Figure]:
    step = Figure("What to do", *_STATES[_state(found)][1:])
    if (status := found.status) is None:
        return [step]
    if found.verdict == "collecting" or (found.stale and found.verdict == "not-detected"):
        runs = f"After {count(status.runs, 'run')} from {run_words(status.first_run)}."
        unknown = Figure("How sure", "Not known", "A change could be going unseen.")
        return [Figure("Last run", run_words(status.last_run), runs), unknown, step]
    return [_since_when(status), _how_big(status), _how_sure(status), step]


def _since_when(status: Status) -> Figure:
    if status.verdict == "incident":
        return Figure("Since when", run_words(status.last_run), "One run, so far.")
    if status.verdict == "not-detected":
        odd = f", apart from {count(len(status.incidents), 'odd day')}" if status.incidents else ""
        detail = f"No lasting change in {count(status.runs, 'run')}{odd}."
        return Figure("Since when", run_words(status.first_run), detail)
    began, found = run_words(status.began), f"Found on {run_words(status.alarm_run)}."
    if status.verdict == "recovered":
        ended = run_words(status.episodes[-1].ended)
        return Figure("Since when", ended, f"The change had begun about {began}.")
    comes_and_goes = " It comes and goes." if status.pattern == "intermittent" else ""
    return Figure("Since when", f"About {began}", found + comes_and_goes)


def sized(status: Status) -> Status | Incident:
    """An incident's size is that day's own."""
    return status.incidents[-1] if status.verdict == "incident" else status


def _how_big(status: Status) -> Figure:
    if status.verdict == "not-detected":
        return Figure("How big", "Nothing found", unseen_size(status) or "")
    if status.verdict == "incident" and status.incidents[-1].is_outage:
        day = status.days[-1]
        return Figure("How big", f"{day.errors:,} of {count(day.samples, 'call')} failed", "")
    when = "While it lasted. " if status.verdict == "recovered" else ""
    sizes = clear_sizes(sized(status))
    # The first size is the figure itself, so only its range is left to say.
    details = [
        f"{size}. {likely}" if place else likely for place, (size, likely) in enumerate(sizes)
    ]
    change = sized(status).accuracy_change
    if change and not is_clear(change):
        details.append("Accuracy shows no clear change.")
    if sizes:
        return Figure("How big", sizes[0][0], when + " ".join(details))
    moved, value = len(status.moved_questions), "It answers differently"
    if status.new_served_model:
        value = f"{status.new_served_model} now answers"
    elif moved and status.verdict != "incident":
        value = f"{moved:,} of {status.questions:,} questions moved"
    return Figure("How big", value, when + " ".join(details))


def clear_sizes(of: Status | Incident) -> list[tuple[str, str]]:
    """Each change that is more than chance, with its likely range."""
    found = []
    if (change := of.accuracy_change) and is_clear(change):
        near, far = sorted((abs(change.low), abs(change.high)))
        way = "down" if change.estimate < 0 else "up"
        size = f"Accuracy {way} {abs(change.estimate):.1f} points"
        found.append((size, f"Likely {near:.1f} to {far:.1f}."))
    if (length := from_ratio(of.token_ratio)) and is_clear(length):
        size, likely = length_words(length)
        found.append((f"Replies {size}", f"Likely {likely}."))
    return found


def length_words(change: Interval) -> tuple[str, str]:
    """A clear relative change in length, and its likely range."""
    near, far = sorted((abs(change.low), abs(change.high)))
    way = "shorter" if change.estimate < 0 else "longer"
    return f"{abs(change.estimate):.0%} {way}", f"{near:.0%} to {far:.0%}"


def is_clear(change: Interval) -> bool:
    return not change.low <= 0 <= change.high


def unseen_size(status: Status) -> str | None:
    """The one limit of a verdict that found nothing, from its own intervals."""
    sizes = []
    if (change := status.accuracy_change) and change.low < 0:
        sizes.append(f"accuracy could be up to {-change.low:.1f} points lower")
    if (ratio := status.token_ratio) and ratio.low < 1:
        sizes.append(f"replies could be up to {max(1 - ratio.low, 0.01):.0%} shorter")
    since = run_words(status.compared_from)
    return f"On average since {since}, {', and '.join(sizes)}." if sizes else None


def _how_sure(status: Status) -> Figure:
    if status.verdict == "incident":
        if status.incidents[-1].is_outage:
            return Figure("How sure", "Not known", "Failed calls say nothing of its answers.")
        return Figure(
            "How sure", "Not sure yet", "An unchanged model has about one such day a year."
        )
    if status.verdict == "not-detected":
        unseen = " The watch cannot see accuracy." if "accuracy" in status.unseen else ""
        detail = f"A small or very recent change may not show yet.{unseen}"
        return Figure("How sure", "No sign of a change", detail)
    rate = f"{status.false_alarm_budget:.0%}"
    detail = f"An unchanged model has about a {rate} chance in a year of being called changed."
    return Figure("How sure", "More than chance", detail)
