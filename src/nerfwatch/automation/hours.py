"""How much of the day a scheduled job buys when it starts. Finishing the day comes first."""

import os
from contextlib import suppress
from datetime import date, datetime

from pydantic import TypeAdapter, ValidationError

from nerfwatch.files import write_file
from nerfwatch.jobs.watch import SLOTS
from nerfwatch.ledger import Ledger

_HOURS = 24
_DAYS_KEPT = 7
_SPARE_HOURS = 2  # After the last slot, to catch up in.
_Starts = dict[date, set[int]]  # The hours (UTC) at which the job started on each day.
_STARTS = TypeAdapter(_Starts)


def slots_due(ledger: Ledger, now: datetime) -> int:
    """Note that the job has started, and say how many of the day's slots are due by now."""
    # A workflow's machine is always on, and remembers nothing.
    if os.environ.get("GITHUB_ACTIONS"):
        return now.hour * SLOTS // _HOURS + 1
    path, today = ledger.private / "hours.json", now.date()
    starts: _Starts = {}
    with suppress(FileNotFoundError, ValidationError):
        starts = _STARTS.validate_json(path.read_bytes())
    days = sorted(day for day in starts if day < today)
    earlier = {day: starts[day] for day in days[-_DAYS_KEPT:]}
    hours = starts.get(today, set()) | {now.hour}
    ledger.prepare()
    write_file(path, _STARTS.dump_json(earlier | {today: hours}))
    return sum(hour <= now.hour for hour in _slot_hours(earlier, today, min(hours)))


def _slot_hours(earlier: _Starts, today: date, first_today: int) -> list[int]:
    """When each slot falls due: spread over the hours at which the machine was on every day."""
    days = list(earlier.values())
    # The job was installed part-way through its first day, so the hours before are unknown.
    if 1 < len(days) < _DAYS_KEPT:
        days[0] = days[0] | set(range(min(days[0], default=0)))
    usual = sorted(set.intersection(*days)) if days else []
    if len(usual) < SLOTS or not any(first_today in hours for hours in earlier.values()):
        return [0] * SLOTS
    # The slots move by an hour a day, so that a bad hour cannot lie between them for good.
    shift = today.toordinal() % max(1, len(usual) // SLOTS - _SPARE_HOURS)
    return [usual[slot * len(usual) // SLOTS + shift] for slot in range(SLOTS)]
