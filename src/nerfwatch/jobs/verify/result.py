"""What a verification found, from its run in the ledger or from result files."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from nerfwatch.interchange.picking import pick_pair
from nerfwatch.interchange.results import read_parts
from nerfwatch.interchange.values import LARGEST
from nerfwatch.jobs.verdicts import come_out, verdict_of
from nerfwatch.jobs.verify.plan import VerifyPlan
from nerfwatch.jobs.verify.samples import frame_of, labels_of, latest
from nerfwatch.ledger import Ledger, Run
from nerfwatch.records import Record, StoredVerdict
from nerfwatch.verdicts.severity import severity
from nerfwatch.verdicts.verify import Trial, Verification, judged, verify


class VerifyVerdict(StoredVerdict):
    why_short: str | None = None
    results: list[Record]


@dataclass(frozen=True)
class Verified:
    results: list[Verification]  # Each suspect against each reference.
    run: Run | None = None
    why_short: str | None = None
    prompts: Mapping[str, str] = field(default_factory=dict)  # Of probes, by id.

    @property
    def nearest(self) -> list[Verification]:
        """Each suspect against the reference that it is most like."""
        suspects = dict.fromkeys(result.suspect for result in self.results)
        return [
            min((each for each in self.results if each.suspect == suspect), key=_farness)
            for suspect in suspects
        ]

    @property
    def worst(self) -> Verification:
        return max(self.nearest, key=lambda result: severity(result.verdict))

    @property
    def references(self) -> list[str]:
        return list(dict.fromkeys(result.reference for result in self.results))

    @property
    def plan(self) -> VerifyPlan | None:
        return self.run.plan(VerifyPlan) if self.run else None

    def as_json(self) -> dict[str, Any]:
        """The worst suspect's result, with all under `verifications` if there are more."""
        found = asdict(self.worst) | {"why_short": self.why_short}
        if len(self.references) > 1:
            found["nearest"] = self.worst.reference
        if len(self.results) > 1:
            found["verifications"] = list(map(asdict, self.results))
        return found


def _farness(result: Verification) -> tuple[int, float]:
    """A reference that has not been ruled out is nearer than one that has."""
    rank = {"same": 0, "inconclusive": 1}.get(result.verdict, 2)
    sizes = [each.estimate for each in (result.distance, result.logprob_shift) if each]
    return rank, sum(sizes) if result.distance else float("inf")


def verified_of_files(paths: Sequence[Path], arms: Sequence[str]) -> Verified:
    reference, *suspects = arms
    # Scores have no part in a verification, so they may be on any scale.
    parts = read_parts(paths, scale=(-LARGEST, LARGEST))
    picked = (pick_pair(parts, reference, suspect) for suspect in suspects)
    return Verified([verify(*pair, suspects=len(suspects)) for pair in picked])


def trials_of(plan: VerifyPlan) -> dict[tuple[str, str], Trial]:
    # To name the nearest of several references, each distance has to be measured well.
    return {
        (reference, suspect): Trial(items, len(plan.suspects), thorough=len(plan.references) > 1)
        for suspect in plan.suspects
        for reference, items in plan.references.items()
    }


def results_of(run: Run) -> list[Verification]:
    samples = latest(run.samples())
    frame, bought = frame_of(samples), sum(not sample.stored for sample in samples)
    return [
        replace(judged(frame, *arms, trial), calls=bought, spend=run.spend)
        for arms, trial in trials_of(run.plan(VerifyPlan)).items()
    ]


def verified_of(ledger: Ledger, run: Run, labels: Mapping[str, str] | None = None) -> Verified:
    """The outcome of a run that has a verdict. Answers to probes are spelled out, where known."""
    stored, results = verdict_of(run, VerifyVerdict), results_of(run)
    if not run.plan(VerifyPlan).probes:
        return Verified(results, run, stored.why_short)
    labels = labels_of(ledger, run) | dict(labels or {})
    prompts = {kept.item: kept.prompt for kept in ledger.kept(run.id)}
    return Verified([_spelled(each, labels) for each in results], run, stored.why_short, prompts)


def _spelled(result: Verification, labels: Mapping[str, str]) -> Verification:
    differences = [
        replace(
            each,
            reference=labels.get(each.reference, "another answer"),
            suspect=labels.get(each.suspect, "another answer"),
        )
        for each in result.differences
    ]
    return replace(result, differences=differences)


def rederive(runs: Sequence[Run], run: Run) -> tuple[str, bool]:
    """Today's verdict on the run's samples, and whether all its stored results come out."""
    stored, today = verdict_of(run, VerifyVerdict), Verified(results_of(run))
    same = come_out(stored.results, today.results)
    return today.worst.verdict, same and today.worst.verdict == stored.verdict
