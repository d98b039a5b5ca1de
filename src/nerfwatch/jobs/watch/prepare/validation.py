"""`validate`: can the panel see changes that are known to be there, and none that are not?"""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from nerfwatch.errors import NerfwatchError
from nerfwatch.interchange import samples_of, tidy
from nerfwatch.jobs.verdicts import verdict_of
from nerfwatch.jobs.watch.findings import AGAIN, Trial, Validation, ValidationPlan
from nerfwatch.jobs.watch.lock import terms_of, watched_arms
from nerfwatch.jobs.watch.plan import probing
from nerfwatch.jobs.watch.prepare.locking import panel_to_be
from nerfwatch.jobs.watch.prepare.steps import UNHURRIED, Terms, answered, unfinished
from nerfwatch.ledger import Run
from nerfwatch.providers import EFFORTS, Arm, provider_of
from nerfwatch.records import IN_WATCH, Counts, Outcome, counted_as
from nerfwatch.sampling import Call, Job, Runner, is_probe, open_run, shuffled
from nerfwatch.stats.contrast import Z, as_ratio
from nerfwatch.stats.window import CRITICAL_Z, MOST_FAILED, paired_difference
from nerfwatch.study import Study, updated
from nerfwatch.verdicts.compare import RULE_VERSION, compare
from nerfwatch.verdicts.watch import MOST_UNSCORED

_ALPHA = 0.01
_UNSCORED = pl.col("outcome").is_in(counted_as(IN_WATCH, Counts.REJECTION, Counts.NOTHING))


def validate(
    study: Study,
    terms: Terms,
    efforts: Sequence[str] = (),
    siblings: Sequence[str] = (),
    repeats: int = 4,
    name: str | None = None,
) -> tuple[Validation, float]:
    """Ask the watched arm, itself again and each known change, interleaved. Gives the cost too.

    With none named, the known changes are low effort where that is lower, and the control arm.
    """
    if not 2 <= repeats <= 100:
        raise NerfwatchError("--repeats must be from 2 to 100.")
    name = study.watch.model_named(name)
    # A bad request is refused here, before a pilot can spend.
    _known_changes(study, name, watched_arms(study), efforts, siblings, terms)
    watched, panel, spent = panel_to_be(study, terms)
    changes = _known_changes(study, name, watched, efforts, siblings, terms)
    arms = {name: watched[name], AGAIN: watched[name]} | changes
    calls = [
        Call(arm, question, repeat=repeat)
        for repeat in range(1, repeats + 1)
        for question in shuffled(panel, repeat, key=lambda question: question.id)
        for arm in shuffled(arms, f"{repeat}/{question.id}")
    ]
    job = Job(arms, panel, terms.less(spent).max_spend, study.config.limits, study.judge())
    job = replace(job, resumes_within=UNHURRIED)
    if any(map(is_probe, panel)):
        least = {each: provider_of(arm).least_effort() for each, arm in arms.items()}
        job = replace(job, probing=probing(arms, least))
    plan = ValidationPlan(compared=list(arms), repeats=repeats, terms=terms_of(study))
    with open_run(study.ledger, "validate", job, plan, terms.clock) as runner:
        runner.announce(calls)
        replies = len(answered(runner.ask(calls)))
        if replies < len(calls) * (1 if runner.stopped else 1 - MOST_FAILED):
            raise unfinished("validation", runner)
        _check_scored(runner)
        result = _result(runner.run())
        runner.writer.append("verdict", result.model_dump())
        runner.writer.seal()
        return result, runner.writer.spend


def _check_scored(runner: Runner) -> None:
    """With next to nothing scored, no arm would differ, and the A/A check would pass."""
    shares = _samples(runner.run()).group_by("arm").agg(unscored=_UNSCORED.mean())
    if arms := shares.filter(pl.col("unscored") > MOST_UNSCORED)["arm"].to_list():
        runner.writer.seal()
        raise NerfwatchError(
            f"Most calls to {max(arms)} were refused or rejected, so nothing is validated. The "
            f"replies are in {runner.writer.ledger.replies_path(runner.writer.id)}."
        )


def _known_changes(
    study: Study,
    model: str,
    watched: Mapping[str, Arm],
    efforts: Sequence[str],
    siblings: Sequence[str],
    terms: Terms,
) -> dict[str, Arm]:
    arm = watched[model]
    if not efforts and not siblings:
        effort = arm.effort or provider_of(arm).default_effort
        efforts = ["low"] if EFFORTS.index(effort) > EFFORTS.index("low") else []
        siblings = list(filter(None, [study.watch.control]))
    changes = {f"effort {effort}": updated(arm, effort=effort) for effort in efforts}
    for name in siblings:
        sibling = watched.get(name) or study.arm(name, terms.price)
        if name not in study.config.arms:
            # Only the model differs, and an endpoint or a key belongs to its own provider.
            own = {"prompt", "system", "effort", "temperature", "top_p", "max_tokens"}
            if name.rpartition("/")[0] == arm.model.rpartition("/")[0]:
                own |= {"base_url", "api_key_env", *provider_of(arm).own_settings}
            sibling = sibling.model_copy(update=arm.model_dump(include=own))
        changes[name] = sibling
    for name, changed in changes.items():
        if name == model or changed.settings() == arm.settings():
            raise NerfwatchError(f"{name} is the watched model itself. Name something else.")
    return changes


def rederive(runs: Sequence[Run], run: Run) -> tuple[str, bool]:
    today, stored = _result(run), verdict_of(run, Validation)
    return today.verdict, (today.verdict, today.checks) == (stored.verdict, stored.checks)


def _samples(run: Run) -> pl.DataFrame:
    """Ready for `compare`, with each outcome counting as it does in a watch."""
    rejections = counted_as(IN_WATCH, Counts.REJECTION)
    outcome = pl.col("outcome").replace(rejections, Outcome.REJECTED.value)
    return tidy(samples_of([run]).with_columns(outcome))


def _result(run: Run) -> Validation:
    samples, (watched, *others) = _samples(run), run.plan(ValidationPlan).compared
    checks = [_check(samples, watched, other) for other in others]
    again, *changes = checks
    if again.detected_by:
        verdict = "failed"
    elif changes and all(check.detected_by for check in changes):
        verdict = "passed"
    else:
        verdict = "limited"
    return Validation(verdict=verdict, rule_version=RULE_VERSION, checks=checks)


def _check(samples: pl.DataFrame, watched: str, other: str) -> Trial:
    """One arm against the watched one. Each signal is tested at 1%, and shown at 95%."""
    keyless = (pl.col("score").is_null() & (pl.col("outcome") == Outcome.OK)).any().over("item")
    keyed, accuracy, one_sided = samples.filter(~keyless), None, None
    # The fingerprint reads scored samples. One score for all lets the keyless in, and adds nothing.
    alike = pl.when(keyless & ~_UNSCORED).then(1.0).otherwise("score")
    found = compare(samples.with_columns(score=alike, correct=alike == 1), watched, other)
    if len(keyed):
        scored = compare(keyed, watched, other) if len(keyed) < len(samples) else found
        drop, one_sided = scored.drop, scored.drop_p_value
        # Subtracted from 0, since negating 0.0 would store −0.0.
        accuracy = replace(drop, estimate=0 - drop.estimate, low=0 - drop.high, high=0 - drop.low)
    length = pl.col("output_tokens").log()
    lengths = (
        samples.filter(
            pl.col("output_tokens") > 0, ~_UNSCORED, pl.col("family").ne_missing("probe")
        )
        .group_by("item")
        .agg(length.filter(arm=arm).sort().mean().alias(arm) for arm in (watched, other))
        .sort("item")
    )
    earlier, later = lengths[watched].to_numpy(), lengths[other].to_numpy()
    tokens = paired_difference(earlier, later, np.ones(len(earlier)))
    signals = {
        "accuracy": one_sided is not None and min(one_sided, 1 - one_sided) < _ALPHA / 2,
        "tokens": tokens and abs(tokens.estimate) > CRITICAL_Z * tokens.standard_error + 1e-9,
        "the fingerprint": found.fingerprint.p_value <= _ALPHA,
    }
    return Trial(
        arm=other,
        accuracy_change=accuracy,
        token_ratio=as_ratio(tokens.interval(Z) if tokens else None),
        fingerprint_p_value=found.fingerprint.p_value,
        detected_by=[name for name, moved in signals.items() if moved],
    )
