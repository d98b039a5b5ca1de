"""What every report of a study says besides its verdict, in sentences."""

from collections.abc import Mapping, Sequence
from dataclasses import astuple

from nerfwatch.jobs.watch.findings import AGAIN, Audit, Trial, Validation, ValidationPlan
from nerfwatch.jobs.watch.lock import REGISTRATION, Lock
from nerfwatch.ledger import Run, standing
from nerfwatch.stats.interval import Interval
from nerfwatch.study import PROBES, Study
from nerfwatch.text import count, listed

PROBES_ONLY = (
    "This watch asks only one-word probes. It can tell if another model answers, but cannot see "
    "a change in effort or in accuracy."
)
_MOST_NAMED = 10
# By the names that the ledger stores.
_SIGNALS = {
    "accuracy": "accuracy",
    "tokens": "reply length",
    "the fingerprint": "its results question by question",
}


def registration_of(lock: Lock | None, problem: str | None, runs: Sequence[Run]) -> list[str]:
    if problem or lock is None:
        return [problem or "The study is not locked, so nothing is pre-registered."]
    first = next((run.header.time for run in standing(runs, "watch")), lock.time)
    return [
        f"{REGISTRATION} was {'written' if lock.time <= first else 'amended'} on {lock.time[:10]}, "
        f"for {count(len(lock.rates), 'question')} with SHA-256 {lock.panel[:12]}.",
        *weighting(lock.weights),
    ]


def unseen(study: Study) -> list[str]:
    has_only_probes = set(study.watch.pools) == {PROBES} and not study.config.questions
    return [PROBES_ONLY] if has_only_probes else []


def weighting(weights: Mapping[str, float]) -> list[str]:
    if len(set(weights.values())) < 2:
        return []
    effective = sum(weights.values()) ** 2 / sum(weight**2 for weight in weights.values())
    return [
        "Cheap questions that the model sometimes misses are asked more often, and have more "
        f"weight in averages: the {len(weights)} count as {effective:.0f} equal ones. The accuracy "
        "shown is therefore not a benchmark score."
    ]


def validations(runs: Sequence[Run], model: str | None) -> list[tuple[Run, Validation]]:
    """The finished validations of `model`, or of any, oldest first."""
    return [
        (run, stored)
        for run in standing(runs, "validate")
        if (stored := run.verdict(Validation))
        and model in (None, run.plan(ValidationPlan).compared[0])
    ]


def validation_of(
    runs: Sequence[Run], lock: Lock | None, model: str | None = None, details: bool = True
) -> tuple[list[str], list[str]]:
    """What validation found, and what it could not detect, of `model` or of any.

    Each change is reported from its latest trial, so a later validation cannot bury a blind spot
    by leaving it out. If its trials disagreed, that is said.
    """
    trials: dict[str, list[tuple[Run, Trial]]] = {}
    for run, stored in validations(runs, model):
        for trial in stored.checks:
            trials.setdefault(trial.arm, []).append((run, trial))
    if not trials:
        return ["The questions have not been validated against a known change."], []
    found, blind = [], []
    for tries in trials.values():
        run, trial = tries[-1]
        sentence = _trial_sentence(trial, details)
        if len({bool(each.detected_by) for _, each in tries}) > 1:
            sentence += f" This was try {len(tries)}, and an earlier try had another result."
        if lock and not validates(run, lock):
            sentence += " That was on other questions, or with other settings."
        found.append(sentence)
        blind += _blind_spots(trial)
    if list(trials) == [AGAIN]:
        blind.append("Validation tried no known change. It only compared the model with itself.")
    return found, blind


def validates(run: Run, lock: Lock) -> bool:
    """Whether a validation was of the locked panel, watched arm and grading."""
    plan = run.plan(ValidationPlan)
    names = ("grading", f"arm {plan.compared[0]}")
    alike = all(plan.terms.get(name) == lock.terms.get(name) for name in names)
    return alike and run.header.questions in (lock.panel, lock.drawn_from)


def _trial_sentence(trial: Trial, details: bool) -> str:
    sizes = [change_in_points(trial.accuracy_change)] if trial.accuracy_change else []
    if ratio := trial.token_ratio:
        length = f"{ratio.estimate - 1:+.0%} ({ratio.low - 1:+.0%} to {ratio.high - 1:+.0%})"
        sizes.append(f"reply length {length}".replace("-", "−"))
    if details:
        sizes.append(f"fingerprint p = {trial.fingerprint_p_value:.2g}")
    figures = f": {', '.join(sizes)}." if sizes else "."
    signals = " and ".join(_SIGNALS[name] for name in trial.detected_by)
    if trial.arm == AGAIN and signals:
        return f"The model differed from itself in {signals}, so the A/A check FAILED{figures}"
    if trial.arm == AGAIN:
        return f"The model matched itself, so the A/A check passed{figures}"
    outcome = f"was detected by {signals}" if signals else "was not detected"
    return f"The change to {trial.arm} {outcome}{figures}"


def change_in_points(change: Interval) -> str:
    estimate, low, high = astuple(change)
    return f"accuracy {estimate:+.1f} points ({low:+.1f} to {high:+.1f})".replace("-", "−")


def _blind_spots(trial: Trial) -> list[str]:
    arm, seen = trial.arm, trial.detected_by
    if arm == AGAIN:
        doubt = "In validation the watched model differed from itself, so an alarm may be false."
        return [doubt] if seen else []
    if not seen:
        return [f"In validation, these questions could not detect a change to {arm}."]
    if trial.accuracy_change and "accuracy" not in seen:
        return [f"In validation, accuracy alone could not detect a change to {arm}."]
    return []


def audit_sentences(audit: Audit) -> list[str]:
    suspect = audit.suspect_keys
    keys = f"The audit of {audit.time[:10]} doubts {len(suspect)} of {audit.questions} keys"
    keys += f", where most replies agree on another answer{namely(suspect)}." if suspect else "."
    if audit.unchecked:
        keys += (
            f" It could not judge {audit.unchecked} of them, which have too few replies so far, "
            "or a grader that extracts no single answer."
        )
    found = [keys]
    if audit.judge:
        found.append(
            f"The judge {audit.judge} called {len(audit.ambiguous)} of {audit.judged} questions "
            f"ambiguous or wrongly keyed{namely(audit.ambiguous)}. These are model-labelled."
        )
    if audit.conflict_of_interest:
        found.append("Conflict of interest: the judge has the same maker as a watched model.")
    return found


def namely(ids: Sequence[str]) -> str:
    return f": {listed(ids, _MOST_NAMED)}" if ids else ""
