"""What a comparison found, from its run in the ledger or from result files."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from datetime import datetime
from typing import Any

import polars as pl

from nerfwatch.errors import NerfwatchError
from nerfwatch.interchange import one_row_a_sample, samples_of, tidy
from nerfwatch.interchange.picking import pick_pair
from nerfwatch.interchange.results import Part
from nerfwatch.jobs.asked import keep_questions
from nerfwatch.jobs.compare.judging import PAIRWISE_JUDGE, duels_of
from nerfwatch.jobs.compare.plan import ComparePlan, rule_of
from nerfwatch.jobs.verdicts import come_out, latest_judged, verdict_of
from nerfwatch.ledger import Deviation, Run, deviations
from nerfwatch.records import Record, StoredVerdict
from nerfwatch.sampling import regrade
from nerfwatch.study import CompareTable, Study, checked_reason
from nerfwatch.text import count
from nerfwatch.verdicts.compare import (
    CHECK,
    DIAGNOSIS,
    RULE_VERSION,
    Analysis,
    Comparison,
    Terms,
    analyse,
    believed,
    describe,
    judge_summary,
    recommended,
    scored,
)
from nerfwatch.verdicts.severity import severity

_FIRST_MAX_DROP = 25.0
_BOUGHT = pl.col("run") >= 1


class CompareVerdict(StoredVerdict):
    capped: bool
    has_parts: bool = False  # Families or unequal clusters, among the questions asked or not.
    why_short: str | None = None
    results: list[Record]


@dataclass(frozen=True)
class Compared:
    results: list[Comparison]  # One for each candidate.
    run: Run | None = None
    simulated: bool = False
    notes: list[str] = field(default_factory=list)
    deviations: list[Deviation] = field(default_factory=list)

    @property
    def worst(self) -> Comparison:
        return worst_of(self.results)

    @property
    def recommended(self) -> str | None:
        """The cheapest candidate that is shown to be no worse."""
        best = recommended(self.results)
        return best.candidate if best else None

    def as_json(self) -> dict[str, Any]:
        """The worst candidate's result, with all of them under `comparisons` if there are more."""
        found = asdict(self.worst)
        if len(self.results) > 1:
            found["comparisons"] = list(map(asdict, self.results))
            found["recommended"] = self.recommended
        return found | {"notes": self.notes, "deviations": list(map(asdict, self.deviations))}


def compared_of_parts(table: CompareTable, parts: Sequence[Part], arms: Sequence[str]) -> Compared:
    """The first of `arms` against each of the others, in result files that have been read."""
    baseline, *candidates = arms
    terms = Terms(
        **rule_of(table).model_dump(exclude={"max_rounds"}),
        candidates=len(candidates),
        pass_early=table.max_drop is not None,
    )
    results, simulated = [], False
    for name in candidates:
        samples, ours, theirs = pick_pair(parts, baseline, name)
        results.append(describe(analyse(samples, ours, theirs, terms)))
        simulated |= samples["simulated"].any()
    return Compared(results, simulated=simulated)


def scale_of(table: CompareTable) -> tuple[float, float] | None:
    return None if table.scale == (0, 1) else table.scale


def latest_comparison(runs: Sequence[Run]) -> Run:
    run = latest_judged(runs, "compare")
    if run is None:
        raise NerfwatchError(
            "There is no comparison here yet. Run one, or name a file with --from."
        )
    return run


def compared_of(run: Run, runs: Sequence[Run]) -> Compared:
    """The outcome of a run that has a verdict, under the newest grades in `runs`."""
    samples = samples_of([run], runs, whole=verdict_of(run, CompareVerdict).rule_version > 1)
    return with_notes(_results(run, samples), run, samples, runs)


def with_notes(
    results: list[Comparison], run: Run, samples: pl.DataFrame, runs: Sequence[Run]
) -> Compared:
    """The `results` of a run's `samples`, with all that a reader should be told beside them."""
    stored = verdict_of(run, CompareVerdict)
    notes = [*_baseline_notes(run, samples), *_same_arm_notes(run)]
    if stored.rule_version == 1 or (
        stored.rule_version != RULE_VERSION and stored.verdict != worst_of(results).verdict
    ):
        notes.append(f"An earlier release made this comparison, and said: {stored.verdict}.")
    if uncounted := one_row_a_sample(samples.filter(_BOUGHT))["cost"].null_count():
        notes.append(
            f"No usage came with {count(uncounted, 'call')}. The spend counts each at its highest "
            "possible price, and the costs shown leave them out."
        )
    if why := stored.why_short:
        notes.append(f"{why} The same command resumes.")
    return Compared(results, run, bool(samples["simulated"].any()), notes, deviations(runs))


def regrade_latest(study: Study, reason: str, now: datetime) -> Compared:
    run = latest_comparison(study.ledger.runs())
    if run.plan(ComparePlan).pairwise:
        raise NerfwatchError("A judge's preferences cannot be graded again. Compare afresh.")
    if _rests_on_stored(run, samples_of([run])):
        raise NerfwatchError("A stored baseline has no replies to grade again. Compare afresh.")
    regrade(study.ledger, [run], study.questions(), now, checked_reason(reason))
    keep_questions(study.ledger, run.id, study.questions())
    return compared_of(run, study.ledger.runs())


def analyses_of(run: Run, samples: pl.DataFrame, terms: Terms, live: bool = True) -> list[Analysis]:
    """Each candidate against the baseline's samples, be they fresh or stored."""
    baseline, *candidates = arms = run.plan(ComparePlan).compared
    samples = samples.filter(pl.col("run") < DIAGNOSIS)
    if not terms.pairwise:
        samples = _with_everyone(samples, arms)
        return [analyse(samples, baseline, name, terms, live) for name in candidates]
    duels, model, analyses = duels_of(run), run.header.arms[PAIRWISE_JUDGE].model, []
    for name in candidates:
        met = _with_everyone(scored(samples, duels, baseline, name), [baseline, name])
        found, judge = analyse(met, baseline, name, terms, live), judge_summary(duels, model, name)
        analyses.append(replace(found, decision=believed(found.decision, judge), judge=judge))
    return analyses


def _with_everyone(samples: pl.DataFrame, arms: Sequence[str]) -> pl.DataFrame:
    """An arm that the run never reached counts as one failed call, which is inconclusive."""
    for arm in arms:
        if arm not in samples["arm"]:
            unasked = pl.DataFrame({"item": "-", "arm": arm, "run": 1, "correct": None})
            samples = pl.concat([samples, tidy(unasked)])
    return samples


def results_of(run: Run, samples: pl.DataFrame, analyses: Sequence[Analysis]) -> list[Comparison]:
    """With the run's own totals, which leave out stored samples and count calls that were cut."""
    rounds = one_row_a_sample(samples).filter(_BOUGHT)["run"]
    diagnosing = int((rounds >= DIAGNOSIS).sum())
    calls = len(rounds) - diagnosing
    return [
        replace(describe(each, samples), calls=calls, diagnosis_calls=diagnosing, spend=run.spend)
        for each in analyses
    ]


def rederive(runs: Sequence[Run], run: Run) -> tuple[str, bool]:
    """Today's verdict on the run's samples, and whether all its stored results come out."""
    stored = verdict_of(run, CompareVerdict)
    results = _results(run, samples_of([run], whole=stored.rule_version > 1))
    return worst_of(results).verdict, come_out(stored.results, results)


def worst_of(results: Sequence[Comparison]) -> Comparison:
    return max(results, key=lambda result: severity(result.verdict))


def _results(run: Run, samples: pl.DataFrame) -> list[Comparison]:
    stored = verdict_of(run, CompareVerdict)
    terms = run.plan(ComparePlan).terms(stored.has_parts, stored.capped)
    is_first_release = stored.rule_version == 1
    if is_first_release:  # It was bought for the margin of its day, and in one pass.
        terms = replace(terms, max_drop=terms.max_drop or _FIRST_MAX_DROP, max_rounds=1)
    return results_of(run, samples, analyses_of(run, samples, terms, live=not is_first_release))


def _rests_on_stored(run: Run, samples: pl.DataFrame) -> bool:
    """Whether a stored baseline was used, and no fresh samples took its place."""
    rounds = samples["run"].filter(samples["arm"] == run.plan(ComparePlan).compared[0])
    return bool((rounds < 1).any() and not rounds.is_between(1, CHECK - 1).any())


def _same_arm_notes(run: Run) -> list[str]:
    baseline, *candidates = run.plan(ComparePlan).compared
    arms = run.header.arms
    return [
        f"This is an A/A run: {name} has the same model, prompt and settings as {baseline}."
        for name in candidates
        if arms[name].same_as(arms[baseline])
    ]


def _baseline_notes(run: Run, samples: pl.DataFrame) -> list[str]:
    if (stored := run.plan(ComparePlan).stored) is None:
        return []
    recorded = datetime.fromisoformat(stored.time)
    days = (datetime.fromisoformat(run.header.time) - recorded).days
    age = f"The stored baseline is {count(days, 'day')} old"
    if _rests_on_stored(run, samples):
        return [f"{age} ({recorded:%Y-%m-%d}), and the verdict rests on it."]
    return [f"{age} and left a doubt, so fresh baseline samples were used."]
