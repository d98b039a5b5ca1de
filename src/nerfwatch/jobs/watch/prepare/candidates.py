"""The questions that a panel is made of, and what has been measured of them."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from nerfwatch.jobs.watch.prepare.calibration import Calibration, calibration_of
from nerfwatch.jobs.watch.prepare.pilot import Dial
from nerfwatch.jobs.watch.prepare.pool import pool_of, probes_of
from nerfwatch.jobs.watch.prepare.steps import Subject, subject_of
from nerfwatch.jobs.watch.roster import model_of
from nerfwatch.ledger import Run
from nerfwatch.questions import Question, has_key
from nerfwatch.questions.generated import DIFFICULTIES
from nerfwatch.sampling import shuffled
from nerfwatch.stats import design
from nerfwatch.stats.arrays import Floats
from nerfwatch.stats.screening import Tally
from nerfwatch.study import PROBES, Study


@dataclass(frozen=True)
class Candidates:
    """In a seeded order. `origin` says in a sentence how they were chosen."""

    questions: list[Question]
    origin: str
    lengths: Floats | None = None  # Mean output tokens.
    fresh: Tally | None = None  # None without a calibration.
    # Whether `fresh` is of the one model that is watched, as it is now set up.
    measures_all: bool = False
    # Those that no budget or calibration chooses among: probes, and keyless ones beside keyed.
    always: list[Question] = field(default_factory=list)

    @property
    def variance(self) -> Floats:
        """Each question's p(1 − p). For a model that was not calibrated, the worst case."""
        return design.variance(self.fresh if self.measures_all else None, len(self.questions))


def candidates_of(study: Study, dial: Dial, runs: Sequence[Run]) -> Candidates:
    watch, pool, probes = study.watch, pool_of(study, dial.levels), probes_of(study)
    sources = ["your own file", *watch.pools] if study.config.questions else watch.pools
    origin = f"The questions come from: {', '.join(sources)}."
    if dial.levels:
        levels = ", ".join(f"{family} {level}" for family, level in dial.levels.items())
        origin += f" The difficulty, from 1 to {DIFFICULTIES[-1]}, is: {levels}."
    if dial.passed_none:
        origin += (
            f" But {watch.models[0]} passed none of the pilot's questions, so no fall in its "
            "accuracy can show. Its replies, in private/replies, may say why."
        )

    if found := calibration_of(list(filter(has_key, pool)), runs):
        keyless = [question for question in pool if not has_key(question)]
        return replace(_calibrated(study, found, origin), always=keyless + probes)

    questions = shuffled(pool, "panel", key=lambda question: question.id)
    if set(watch.pools) - {PROBES}:  # The study's own file is asked whole.
        questions = questions[: watch.panel_size]
    if len(questions) < len(pool):
        origin += f" With no calibration, they were drawn at random from {len(pool):,}."
    if not (longest := max(dial.lengths.values(), default=0)):
        return Candidates(questions, origin, always=probes)
    lengths = [dial.lengths.get(question.family or "") or longest for question in questions]
    return Candidates(questions, origin, np.array(lengths), always=probes)


def _calibrated(study: Study, found: Calibration, origin: str) -> Candidates:
    places, model = found.panel(study.watch.panel_size), model_of(found.run)
    both, flaky = found.screen + found.fresh, int(found.screen.mixed[places].sum())
    origin += (
        f" Of {len(found.pool):,}, calibration chose {flaky} that {model} sometimes misses, and "
        f"{len(places) - flaky} more, whose replies can still show a change."
    )
    if lost := int((both.right[places] == 0).sum()):
        origin += f" It never passed {lost} of them, which cannot show a fall in its accuracy."
    if not found.run.sealed:
        origin += " Calibration was not finished."
    is_current = found.run.plan(Subject) == subject_of(study)
    if not is_current:
        origin += " Calibration used another model or effort than the watch now does."
    counted = both.tokens > both.taken  # A sample with no count is tallied as one token.
    lengths = None
    if counted.any():
        lengths = np.where(both.taken, both.length, both.length[counted].mean())[places]
    return Candidates(
        [found.pool[place] for place in places],
        origin,
        lengths,
        found.fresh.at(places),
        measures_all=is_current and len(study.watch.models) == 1,
    )
