"""What no longer counts towards a model's verdict, and still belongs to its history."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import polars as pl

from nerfwatch.interchange import LEAN, samples_of
from nerfwatch.jobs.watch.lock import Lock
from nerfwatch.jobs.watch.stored import baseline_samples, settings_of
from nerfwatch.ledger import Deviation, Run, deviations, ends_baseline, standing
from nerfwatch.verdicts.watch import Day, Status, monitor

NUMBER = "baseline_number"


@dataclass(frozen=True)
class Period:
    """A baseline that has ended, judged by today's rule."""

    status: Status
    samples: pl.DataFrame = field(compare=False)
    ended: Deviation | None  # Result files do not say why.


@dataclass(frozen=True)
class Withdrawn:
    day: Day
    why: Deviation


def earlier_periods(
    runs: Sequence[Run], arm: str, control: str | None, lock: Lock | None
) -> Iterator[Period]:
    for end in (place for place, run in enumerate(runs) if ends_baseline(run, arm)):
        # A run may be withdrawn or graded again after its baseline has ended.
        later = [run for run in runs[end:] if run.header.withdraws or run.kind == "regrade"]
        then = [*runs[:end], *later]
        samples = baseline_samples(then, *dict.fromkeys([arm, control]))
        if settings := settings_of(samples, arm, control, lock, then):
            ended = next(iter(deviations(runs[end : end + 1])), None)
            yield Period(monitor(samples, **settings), samples, ended)


def withdrawn_runs(runs: Sequence[Run], arm: str) -> Iterator[Withdrawn]:
    notes = {run.header.withdraws: run for run in runs}
    for run in runs:
        if run.id in notes and run.kind == "watch" and arm in run.header.arms:
            (why,) = deviations([notes[run.id]])
            if len(samples := samples_of([run], runs, form=LEAN).filter(arm=arm)):
                yield Withdrawn(monitor(samples, arm).days[0], why)


def whole_history(runs: Sequence[Run]) -> pl.DataFrame:
    """Every watch sample that was not withdrawn, with the number of its model's baseline."""
    counted = {run.id for run in standing(runs, "watch")}
    numbers: dict[str, int] = {}
    groups: dict[tuple[str, int], list[Run]] = {}
    for run in runs:
        for arm in numbers:
            if ends_baseline(run, arm) and (arm, numbers[arm]) in groups:
                numbers[arm] += 1
        if run.id in counted:
            # In the first release, a day's run held the control's samples as well.
            for arm in run.header.arms:
                groups.setdefault((arm, numbers.setdefault(arm, 1)), []).append(run)
    return pl.concat(
        samples_of(own, runs).filter(arm=arm).with_columns(pl.lit(number, pl.Int64).alias(NUMBER))
        for (arm, number), own in groups.items()
    )


def by_baseline(samples: pl.DataFrame) -> list[pl.DataFrame]:
    """One model's samples in result files, a baseline at a time, oldest first."""
    if samples[NUMBER].n_unique() < 2:
        return [samples]
    return samples.sort(NUMBER, maintain_order=True).partition_by(NUMBER)
