"""What a user wants a report of: a watch, a comparison or a verification, and of which arms."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from statistics import median

import polars as pl

from nerfwatch.errors import NerfwatchError
from nerfwatch.interchange.results import (
    Part,
    Source,
    parts_in,
    read_sources,
    samples_in,
)
from nerfwatch.interchange.tidy import COLUMNS
from nerfwatch.jobs.compare import (
    Compared,
    ComparePlan,
    compared_of,
    compared_of_parts,
    latest_comparison,
    scale_of,
)
from nerfwatch.jobs.transcripts import (
    Transcripts,
    before_and_since,
    comparison_transcripts,
    file_transcripts,
    runs_shown,
    watch_transcripts,
)
from nerfwatch.jobs.verdicts import latest_judged
from nerfwatch.jobs.verify import Verified, verified_of
from nerfwatch.jobs.watch import StudyStatus, samples_status, study_status
from nerfwatch.ledger import Run, standing, watch_runs
from nerfwatch.stats.window import WINDOW_DAYS
from nerfwatch.study import Study
from nerfwatch.text import listed

_MOST_CANDIDATES = 12
# The fewest dated runs in which a watch can raise an alarm.
_FEWEST_DATES = 4


@dataclass(frozen=True)
class Wanted:
    arm: str | None = None
    control: str | None = None
    baseline: str | None = None
    candidates: Sequence[str] = ()
    private: bool = False

    def __post_init__(self) -> None:
        if self.watch and self.comparison:
            raise NerfwatchError(
                "--arm and --control ask for a watch, and --baseline and --candidate for a "
                "comparison. Give one kind."
            )

    @property
    def watch(self) -> bool:
        return bool(self.arm or self.control)

    @property
    def comparison(self) -> bool:
        return bool(self.baseline or self.candidates)


@dataclass(frozen=True)
class Subject:
    found: Compared | StudyStatus | Verified
    transcripts: Transcripts | None = None
    """If a private report is wanted."""
    guess: str | None = None
    """What was assumed of the files, and how to say otherwise."""


def study_subject(study: Study, today: date, wanted: Wanted) -> Subject:
    """The study's watch, or else the latest comparison or verification in this folder."""
    if wanted.control:
        raise NerfwatchError("A study names its own control model. --control goes with --from.")
    runs = study.ledger.runs()
    if wanted.comparison:
        return _comparison_of_study(study, runs, wanted)
    if wanted.watch or (study.config.watch and watch_runs(runs)):
        return _watch_of_study(study, runs, today, wanted)
    comparisons, verification = standing(runs, "compare"), latest_judged(runs, "verify")
    if verification and all(run.id < verification.id for run in comparisons):
        return Subject(verified_of(study.ledger, verification))
    if study.config.watch and not comparisons:
        return _watch_of_study(study, runs, today, wanted)
    return _comparison_of_study(study, runs, wanted)


def _watch_of_study(study: Study, runs: Sequence[Run], today: date, wanted: Wanted) -> Subject:
    found = study_status(study, today, wanted.arm)
    if not (wanted.private and found.status):
        return Subject(found)
    days = runs_shown(found.status)
    said = watch_transcripts(study, runs, found.arm, days)
    return Subject(found, before_and_since(said, found.status, found.samples, days))


def _comparison_of_study(study: Study, runs: Sequence[Run], wanted: Wanted) -> Subject:
    fitting = [
        run
        for run in runs
        if run.kind != "compare" or _fits(wanted, run.plan(ComparePlan).compared)
    ]
    if wanted.comparison and not standing(fitting, "compare"):
        raise NerfwatchError(
            "No comparison in this folder has those models. For the latest one, leave out "
            "--baseline and --candidate."
        )
    run = latest_comparison(fitting)
    transcripts = comparison_transcripts(study, run, runs) if wanted.private else None
    return Subject(compared_of(run, runs), transcripts)


def files_subject(study: Study, paths: Sequence[Path], wanted: Wanted) -> Subject:
    # Only a private report reads the columns that hold text.
    sources = read_sources(paths, None if wanted.private else COLUMNS)
    parts = parts_in(sources, scale=scale_of(study.config.compare))
    samples = samples_in(parts)
    if wanted.watch or (not wanted.comparison and _is_series(samples)):
        return _watch_of_files(sources, parts, samples, wanted)
    arms = _arms(samples)
    rest = [arm for arm in arms if arm not in wanted.candidates] or arms
    baseline = wanted.baseline or _named(rest, "baseline") or rest[0]
    candidates = wanted.candidates or [arm for arm in arms if arm != baseline] or [baseline]
    if len(candidates) > _MOST_CANDIDATES:
        raise NerfwatchError(
            f"A report holds up to {_MOST_CANDIDATES} candidates, and these files have more. "
            f"Choose with --baseline and --candidate: {listed(candidates, _MOST_CANDIDATES)}."
        )
    compared = compared_of_parts(study.config.compare, parts, [baseline, *candidates])
    transcripts = None
    if wanted.private:
        transcripts = file_transcripts(sources, parts, [baseline, *candidates])
    guess = f"This takes {baseline} as the baseline. To name another, use --baseline."
    return Subject(compared, transcripts=transcripts, guess=None if wanted.baseline else guess)


def _watch_of_files(
    sources: Mapping[Path, Source], parts: Sequence[Part], samples: pl.DataFrame, wanted: Wanted
) -> Subject:
    """The watch of the arm that was named, or else of the worst."""
    arms = _arms(samples)
    others = [arm for arm in arms if arm != wanted.arm]
    control = wanted.control or (_named(others, "control") if len(arms) > 1 else None)
    found = samples_status(samples, wanted.arm, control)
    worst, guess, transcripts = found.statuses[0], None, None
    if wanted.private:
        days = runs_shown(worst)
        said = file_transcripts(sources, parts, [worst.arm], set(days))
        transcripts = before_and_since(said, worst, samples, days)
    if len(arms) == 1 and worst.runs < _FEWEST_DATES:
        guess = (
            "These files hold one model. For a comparison, add the other model's file with --from."
        )
    elif samples.schema["run"] != pl.Date and not wanted.watch:
        guess = (
            "These runs have numbers and no dates, and were taken for days. If they are repeats of "
            "one test, ask for a comparison with --baseline and --candidate."
        )
    return Subject(found, transcripts=transcripts, guess=guess)


def _fits(wanted: Wanted, compared: Sequence[str]) -> bool:
    return wanted.baseline in (None, compared[0]) and set(wanted.candidates) <= set(compared[1:])


def _is_series(samples: pl.DataFrame) -> bool:
    """Numbered runs are taken for repeats until there are more than a watch's baseline has."""
    runs = samples.group_by("arm").agg(pl.col("run").n_unique())["run"].to_list()
    fewest = _FEWEST_DATES if samples.schema["run"] == pl.Date else WINDOW_DAYS + 1
    return len(runs) == 1 or median(runs) >= fewest


def _arms(samples: pl.DataFrame) -> list[str]:
    return samples["arm"].unique(maintain_order=True).to_list()


def _named(arms: Sequence[str], role: str) -> str | None:
    found = [arm for arm in arms if arm.lower().endswith(role)]
    return found[0] if len(found) == 1 else None
