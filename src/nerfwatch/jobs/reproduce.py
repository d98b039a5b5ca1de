"""`reproduce`: do the ledger's samples still give its stored verdicts?"""

from collections.abc import Iterator, Sequence

from nerfwatch import __version__
from nerfwatch.errors import NerfwatchError
from nerfwatch.jobs import verify as verifying
from nerfwatch.jobs.compare import result
from nerfwatch.jobs.watch import check, model_of
from nerfwatch.jobs.watch import stored as days
from nerfwatch.jobs.watch.prepare import validation
from nerfwatch.ledger import Run, seen_by, set_aside_after, standing
from nerfwatch.records import StoredVerdict
from nerfwatch.verdicts import compare, verify, watch

# For each kind of run, the rule that judges it and the function that applies that again.
_KINDS = {
    "compare": (compare.RULE_VERSION, result.rederive),
    "validate": (compare.RULE_VERSION, validation.rederive),
    "verify": (verify.RULE_VERSION, verifying.rederive),
    "watch": (watch.RULE_VERSION, days.rederive),
    "check": (watch.RULE_VERSION, check.rederive),
}


def rederived(runs: Sequence[Run]) -> Iterator[tuple[Run, StoredVerdict, str | None]]:
    """Each verdict that checks out. One that cannot be checked comes with a sentence on why."""
    for kind, (rule_version, rederive) in _KINDS.items():
        judged = [
            (run, stored) for run in standing(runs, kind) if (stored := run.verdict(StoredVerdict))
        ]
        if kind == "watch":  # A model's latest verdict rests on all its runs.
            latest = {model_of(run): (run, stored) for run, stored in judged}
            judged = list(latest.values())
        for run, stored in judged:
            incomplete = kind not in ("compare", "verify") and set_aside_after(run, runs)
            today, same = rederive(runs if incomplete else seen_by(run, runs), run)
            if same:
                yield run, stored, None
            elif stored.rule_version != rule_version:
                why = f"version {stored.rule_version} of the rule made it"
                yield run, stored, f"{why}. Today's rule says: {today}."
            elif incomplete:
                yield run, stored, f"a damaged run was set aside. Without it: {today}."
            else:
                raise NerfwatchError(
                    f"Run {run.id} does not give its stored result. {_advice(run)}"
                )


def _advice(run: Run) -> str:
    if run.header.nerfwatch == __version__:
        return "Its samples or its result were altered. Restore its file from git or a backup."
    return (
        f"Check it with nerfwatch {run.header.nerfwatch}, which made it. If that fails too, the "
        "run was altered."
    )
