"""A subscription's usage meters: when to hold back, and how many tokens a point buys."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime
from itertools import islice, pairwise

from nerfwatch.ledger.chain import Record
from nerfwatch.ledger.store import Run
from nerfwatch.sampling.job import Limits

_RUNS_TO_LEARN_FROM = 30
# Meters move in whole points, so a smaller rise says little.
_FEWEST_POINTS = 2
_SAME_WINDOW_SECONDS = 3600


def held_back(meters: Mapping[str, Record], limits: Limits, now: datetime) -> str | None:
    """Why no call should be made on these readings, if one is over its limit and still holds."""
    most = {
        "seven_day": ("weekly", limits.weekly_meter),
        "five_hour": ("five-hour", limits.five_hour_meter),
    }
    for key, (name, limit) in most.items():
        meter = meters.get(key)
        if meter and meter["used"] > limit and meter["resets_at"] > now.timestamp():
            resets = datetime.fromtimestamp(meter["resets_at"], UTC)
            return (
                f"Held back: the plan's {name} meter is at {meter['used']:g}%, over the limit of "
                f"{limit:g}%, until {resets:%Y-%m-%d %H:%M} UTC."
            )
    return None


def latest_meters(runs: Sequence[Run]) -> Record:
    readings: list[Record] = next(_metered(runs), [])
    return dict(readings[-1]["meters"]) if readings else {}


def tokens_per_point(runs: Sequence[Run]) -> float | None:
    """Output tokens for one point of the weekly meter, from how it rose during our own runs.

    Other use of the plan during a run counts against us, so this errs towards too few tokens.
    """
    tokens = points = 0.0
    for samples in islice(_metered(runs), _RUNS_TO_LEARN_FROM):
        weekly = [sample for sample in samples if "seven_day" in sample["meters"]]
        for earlier, later in pairwise(weekly):
            before, after = (sample["meters"]["seven_day"] for sample in (earlier, later))
            if abs(after["resets_at"] - before["resets_at"]) < _SAME_WINDOW_SECONDS:
                points += after["used"] - before["used"]
                tokens += later.get("output_tokens", 0)
    return tokens / points if points >= _FEWEST_POINTS else None


def _metered(runs: Sequence[Run]) -> Iterator[list[Record]]:
    """Each run's samples that have a reading, newest run first."""
    for run in reversed(runs):
        routes = {arm.get("route") for arm in run.header.get("arms", {}).values()}
        if "subscription" in routes and (
            samples := [sample for sample in run.records("sample") if sample.get("meters")]
        ):
            yield samples
