"""A watch's status in plain words."""

from nerfwatch.stats.interval import Interval
from nerfwatch.verdicts.monitor import Status

_HEADLINES = {
    "not-detected": "No change detected",
    "changed": "Changed",
    "degraded": "Degraded",
    "platform-change": "Platform change: the control arm moved too",
}


def sentence(status: Status) -> str:
    """The verdict, with its size and uncertainty."""
    if status.verdict == "collecting":
        return (
            f"Collecting: {status.samples:,} samples so far. A verdict needs 10 days of baseline "
            "and then two 10-day windows on the same harness, with under 5% of calls failed."
        )
    alarm = "" if status.alarm_run is None else f" (alarm at run {status.alarm_run})"
    change = [each.accuracy_change for each in status.windows if each.counts][-1]
    size = f" In the last window accuracy moved {_points(change)}." if change else ""
    return f"{_HEADLINES[status.verdict]}{alarm}.{size}"


def notes(status: Status) -> list[str]:
    """What to know before trusting the verdict."""
    found = ["The window rule sees accuracy only: another model of equal accuracy passes it."]
    if status.rejected or status.errors:
        found.append(f"Not scored: {status.rejected:,} rejected and {status.errors:,} failed.")
    if not all(each.same_harness for each in status.windows):
        found.append("The harness changed. Windows on another harness do not count.")
    return found


def _points(change: Interval) -> str:
    text = f"{change.estimate:+.1f} points ({change.low:+.1f} to {change.high:+.1f})"
    return text.replace("-", "−")
