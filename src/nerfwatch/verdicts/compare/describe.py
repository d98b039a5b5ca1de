"""The figures that go with a decision."""

import math
from dataclasses import replace

import numpy as np
import polars as pl
import scipy

from nerfwatch.interchange import one_row_a_sample
from nerfwatch.records import IN_COMPARE, Counts, Outcome, counted_as
from nerfwatch.stats.arrays import Flags, Floats
from nerfwatch.stats.betting import Risks, anytime_interval, score_statistic
from nerfwatch.stats.interval import Interval
from nerfwatch.stats.paired import mcnemar, wilson
from nerfwatch.stats.power import discordance_bound, observed_power, questions_needed
from nerfwatch.stats.rates import least_drop
from nerfwatch.verdicts.compare.analysis import Analysis
from nerfwatch.verdicts.compare.broken import broken_and_flaky
from nerfwatch.verdicts.compare.decision import Finding, decide
from nerfwatch.verdicts.compare.fingerprint import fingerprint_of
from nerfwatch.verdicts.compare.grid import State, View, distinct, known
from nerfwatch.verdicts.compare.pairs import Metric
from nerfwatch.verdicts.compare.result import ArmSummary, Comparison, Part, Verdict
from nerfwatch.verdicts.compare.rows import CANDIDATE, COUNTS
from nerfwatch.verdicts.compare.rules import first_run, noise_of, repeat_drops, typical_samples
from nerfwatch.verdicts.compare.stopping import unit_drops
from nerfwatch.verdicts.compare.terms import FEWEST_UNITS, RULES, Terms

NO_FAMILY, WHOLE_SUITE = "(no family)", "(all questions)"
# Bets that may be read after every round need more samples than one look would.
_PRICE_OF_ROUNDS = 2
_USUAL_DISCORDANCE = 0.15
_STATE = pl.col("state")


def describe(analysis: Analysis, whole_run: pl.DataFrame | None = None) -> Comparison:
    """A live run gives its samples as `whole_run`, for the questions that it asked again."""
    terms, decision, found = analysis.terms, analysis.decision, analysis.finding
    grid, look, why, judge = found.grid, found.look, decision.why, analysis.judge
    is_paired = ~np.isnan(look.baseline + look.candidate)
    questions = int(is_paired.sum())
    early = terms.sequential and not decision.full
    comparable = decision.full and why != "failed-calls"
    calls = one_row_a_sample(analysis.pair.rows.with_columns(arm=CANDIDATE))
    counted = analysis.metric.rows.filter(COUNTS, ~pl.col("is_copy"))
    used = _used(analysis, counted, is_paired)

    flips = (look.baseline if look.claim == "suite" else first_run(grid)) - look.candidate
    lost, won = analysis.ids(flips > 0.5), analysis.ids(flips < -0.5)
    broken, flaky = broken_and_flaky(analysis, whole_run)
    repeats = known(repeat_drops(grid))
    partial_credit = bool(counted["score"].is_between(0, 1, closed="none").any())
    suits_mcnemar = not (early or partial_credit) and _is_single(found, used)
    both_ends = found.shares.early if early else Risks(terms.alpha, terms.alpha)
    noise = noise_of(grid, both_ends, early)
    power = observed_power(look.differences, _risks(found, terms).low)
    z = score_statistic(known(unit_drops(grid, View.COUNTED)), typical_samples(grid))
    failed = analysis.ids(look.baseline < 1) if why == "nothing-passes" else []
    needs_more = why in ("too-few-questions", "family-undecided")
    # A judge's scores mirror each other, so they are no independent signal.
    signals = counted.with_columns(score=0 * pl.col("score")) if judge else counted
    if judge:
        noise_points, repeated, flipped = judge.noise, judge.repeats, judge.repeats_split
    else:
        noise_points = points(noise) if noise else None
        repeated, flipped = len(repeats), int((np.abs(repeats) > 0.5).sum())
    return Comparison(
        verdict=decision.verdict,
        drop=points(look.drop),
        noise=noise_points,
        mde=power.mde,
        calls=len(calls),
        spend=_total(calls["cost"]),
        fingerprint=fingerprint_of(signals),
        claim=look.claim,
        metric=analysis.metric.name if analysis.pair.rows["metric"].count() else None,
        metrics=list(map(_metric, analysis.pair.metrics, decision.findings)),
        rare_metrics=[
            metric.name
            for metric, each in zip(analysis.pair.metrics, decision.findings, strict=True)
            if each.is_set_aside
        ],
        families=_families(found, analysis.pair.families, decision.full),
        broken=analysis.ids(broken),
        flaky=analysis.ids(flaky),
        diagnosis_calls=0,
        baseline=analysis.baseline,
        candidate=analysis.candidate,
        rule=terms.rule,
        max_drop=round(100 * terms.margin, 9),
        max_cost_increase=float(terms.max_cost_increase),
        max_latency_increase=terms.max_latency_increase,
        candidates=terms.candidates,
        level=1 - 2 * terms.alpha,
        stopped=decision.stopped.why if decision.stopped else None,
        rule_verdicts=_rule_verdicts(analysis) if comparable else {},
        drop_p_value=float(scipy.special.ndtr(-z)) if comparable else None,
        questions=questions,
        clusters=look.units if look.units < questions else None,
        unmatched=len(analysis.pair.items) - questions,
        planned=terms.planned,
        rounds=1 + counted.filter(CANDIDATE, role="later")["run"].n_unique(),
        partial_credit=partial_credit,
        stored_pass_rate=None if grid.before is None else _percent(grid.before[is_paired]),
        baseline_arm=_summary(analysis, False, calls, used, early),
        candidate_arm=_summary(analysis, True, calls, used, early),
        lost=len(lost),
        won=len(won),
        lost_ids=lost,
        won_ids=won,
        worse_ids=analysis.ids(look.baseline - look.candidate > 1e-9),
        better_ids=analysis.ids(look.candidate - look.baseline > 1e-9),
        mcnemar_p=mcnemar(len(lost), len(won)) if suits_mcnemar else None,
        repeated=repeated,
        repeat_disagreements=flipped,
        cost_ratio=decision.cost_ratio,
        latency_ratio=decision.latency_ratio,
        judge=judge,
        drop_made_of=_drop_made_of(look.drop, used),
        why_inconclusive=why,
        questions_needed=_questions_needed(found, terms) if why == "too-few-questions" else None,
        repeats_needed=_repeats_needed(found, terms) if needs_more else None,
        example=failed[0] if failed else None,
        power_curve=power.curve,
    )


def _pass_rate(scores: Floats, risks: Risks, early: bool) -> Interval:
    """An arm's mean score: Wilson's interval, or one that is valid after an `early` stop."""
    if not early or not len(scores):
        return wilson(float(scores.sum()), len(scores), risks.high)
    signed = anytime_interval(2 * scores - 1, risks)
    return Interval((signed.estimate + 1) / 2, (signed.low + 1) / 2, (signed.high + 1) / 2)


def _risks(found: Finding, terms: Terms) -> Risks:
    if found.look.claim == "suite":
        return found.shares.rounds
    return found.shares.last if terms.sequential else found.shares.fixed


def _used(analysis: Analysis, counted: pl.DataFrame, is_paired: Flags) -> pl.DataFrame:
    """The samples that the drop rests on."""
    found = analysis.finding
    rows = counted.select("item", "is_candidate", "role", "turn", "state", "outcome", "score")
    rows = rows.filter(
        pl.Series(is_paired).gather(counted["row"]),
        pl.col("score").is_not_null() | _STATE.is_in(View.COUNTED.value),
    )
    if found.look.claim == "suite":
        return rows
    takes_repeat = analysis.terms.sequential or found.grid.spare_runs
    return rows.filter(CANDIDATE | takes_repeat | (pl.col("turn") == 1), role="first")


def _is_single(found: Finding, used: pl.DataFrame) -> bool:
    """Whether the questions are independent, with one sample from each arm's first run."""
    if found.grid.spare_runs or found.grid.clustered or found.look.claim == "suite":
        return False
    first = used.filter(turn=1)
    items = (first["item"].filter(first["is_candidate"] == flag) for flag in (False, True))
    return all(distinct(each.to_numpy()) == len(each) for each in items)


def _rule_verdicts(analysis: Analysis) -> dict[str, Verdict]:
    """Empty once further rounds have been asked, which the fixed rule never does."""
    grids, terms = [metric.grid for metric in analysis.pair.metrics], analysis.terms
    if grids[0].candidate.later.counts.any() or analysis.judge:
        return {}
    (other,) = set(RULES) - {terms.rule}
    theirs = decide(grids, replace(terms, rule=other, planned=int(grids[0].asked.sum())))
    verdicts = {terms.rule: analysis.decision.verdict, other: theirs.verdict}
    return {rule: verdicts[rule] for rule in RULES}


def _unit_scores(found: Finding) -> tuple[Floats, Floats]:
    look = found.look
    is_paired = ~np.isnan(look.baseline + look.candidate)
    baseline, candidate = (
        known(found.grid.by_unit(np.where(is_paired, scores, np.nan)))
        for scores in (look.baseline, look.candidate)
    )
    return baseline, candidate


def _metric(metric: Metric, found: Finding) -> Part:
    baseline, candidate = map(_percent, _unit_scores(found))
    questions = len(known(found.look.baseline + found.look.candidate))
    drop = points(found.look.drop)
    return Part(metric.name, drop, found.verdict, baseline, candidate, questions)


def _families(found: Finding, names: list[str], full: bool) -> list[Part]:
    """The largest drop first. A first pass that was cut short decides no family."""
    listed = []
    for kind, parts in found.parts.items():
        before, after, alpha = parts.baseline, parts.candidate, found.shares.family
        ends = least_drop(before, after, alpha), -least_drop(after, before, alpha)
        for number in np.flatnonzero(parts.questions):
            verdict: Verdict = "not-detected"
            if not full or parts.in_doubt[number]:
                verdict = "inconclusive"
            elif parts.fell[number]:
                verdict = "regression"
            if kind == "families":
                name = names[number] if number < len(names) else NO_FAMILY
            elif parts.fell[number] or parts.in_doubt[number]:
                name = WHOLE_SUITE
            else:
                continue
            means = before.mean[[number]], after.mean[[number]]
            drop = Interval(float(means[0][0] - means[1][0]), ends[0][number], ends[1][number])
            scores = _percent(means[0]), _percent(means[1])
            listed.append(Part(name, points(drop), verdict, *scores, int(parts.questions[number])))
    return sorted(listed, key=lambda part: (-part.drop.estimate, part.name))


def _samples_needed(found: Finding, terms: Terms) -> int:
    """How many differences would probably either show the drop seen or rule out the margin."""
    look = found.look
    seen = max(0.0, look.drop.estimate) if look.units >= FEWEST_UNITS else 0.0
    gap = 100 * max(seen, terms.margin - seen)
    # On a few questions the bound is near 1, which says nothing of the models.
    squared = np.square(look.differences).sum() / max(len(look.differences), 1)
    discordant = min(discordance_bound(look.differences), max(_USUAL_DISCORDANCE, squared))
    return questions_needed(gap, discordant, terms.alpha)


def _questions_needed(found: Finding, terms: Terms) -> int:
    units, questions = found.look.units, len(known(found.look.baseline + found.look.candidate))
    needed = max(_samples_needed(found, terms), units + 1, FEWEST_UNITS)
    return math.ceil(needed * (questions / units if units else 1))


def _repeats_needed(found: Finding, terms: Terms) -> int | None:
    if found.look.units < FEWEST_UNITS and "metric" not in found.parts:
        return None
    so_far = found.grid.depth
    if found.why == "family-undecided":
        return 2 * so_far + 2
    needed = _PRICE_OF_ROUNDS * _samples_needed(found, terms) / found.look.units
    return max(math.ceil(needed), so_far + 1)


def _drop_made_of(drop: Interval, used: pl.DataFrame) -> str | None:
    if drop.low <= 0:
        return None
    excess = {}
    for outcome in (*counted_as(IN_COMPARE, Counts.ZERO), Outcome.ERROR.value):
        shares = dict(used.group_by(CANDIDATE).agg((pl.col("outcome") == outcome).mean()).rows())
        excess[outcome] = shares[True] - shares[False]
    largest = max(excess, key=lambda outcome: excess[outcome])
    return largest if excess[largest] >= drop.estimate / 2 else None


def _summary(
    analysis: Analysis, is_candidate: bool, calls: pl.DataFrame, used: pl.DataFrame, early: bool
) -> ArmSummary:
    found, alpha = analysis.finding, analysis.terms.alpha
    own = CANDIDATE if is_candidate else ~CANDIDATE
    measures = ("run", "outcome", "served_model", "cost", "price", "latency", "output_tokens")
    rows = calls.lazy().filter(own, COUNTS).select(measures).collect()
    scores = used.select(pl.col("score").filter(own)).to_series()
    # One reply can be unparsable under one metric, and fine under another.
    graded = analysis.metric.rows.select(pl.col("outcome", "state", "is_copy").filter(own & COUNTS))
    counts = dict(graded["outcome"].value_counts().iter_rows())
    risks = analysis.terms.early(1) if early else Risks(alpha, alpha)
    baseline, candidate = _unit_scores(found)
    unjudged = analysis.judge.unjudged if analysis.judge and is_candidate else 0
    return ArmSummary(
        name=analysis.candidate if is_candidate else analysis.baseline,
        passed=int((scores == 1).sum()),
        scored=len(scores),
        pass_rate=points(_pass_rate(candidate if is_candidate else baseline, risks, early)),
        calls=len(rows),
        runs=rows["run"].n_unique(),
        outcomes={outcome.value: 0 for outcome in Outcome} | counts,
        failed_calls=len(graded.filter(~_STATE.is_in([State.CLEAN, State.RETRIED]))) - unjudged,
        lost_calls=len(graded.filter(_STATE.is_in(View.COUNTED.value))),
        retried_calls=len(graded.filter(_STATE == State.RETRIED)),
        cached_calls=len(graded.filter("is_copy")),
        served_models=sorted(rows["served_model"].drop_nulls().unique()),
        cost=_total(rows["cost"]),
        mean_latency=_mean(rows["latency"]),
        mean_output_tokens=_mean(rows["output_tokens"]),
        mean_cost=_mean(rows["price"].filter(rows["outcome"] != Outcome.ERROR.value)),
        median_latency=rows["latency"].quantile(0.5, "linear"),
        p95_latency=rows["latency"].quantile(0.95, "linear"),
    )


def _total(column: pl.Series) -> float | None:
    # An exact sum is the same in any order.
    values = column.drop_nulls()
    return math.fsum(values.cast(pl.Float64).to_numpy().data) if len(values) else None


def _mean(column: pl.Series) -> float | None:
    total = _total(column)
    return None if total is None else total / column.count()


def _percent(scores: Floats) -> float:
    scores = known(scores)
    return round(100 * float(scores.mean()), 9) if len(scores) else 0.0


def points(share: Interval) -> Interval:
    ends = np.round([100 * share.estimate, 100 * share.low, 100 * share.high], 9) + 0.0
    return Interval(*ends.tolist())
