"""The watch verdict: tidy samples in, a status out."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from nerfwatch.interchange import LEAN, tidy
from nerfwatch.stats.arrays import Flags, Floats
from nerfwatch.stats.contrast import Moments, as_percent
from nerfwatch.stats.detector.evidence import FALSE_ALARM_BUDGET
from nerfwatch.stats.detector.sensitivity import detectable_spread, detectable_step
from nerfwatch.stats.interval import Interval
from nerfwatch.stats.paired import wilson
from nerfwatch.stats.window import MOST_FAILED, WINDOW_DAYS
from nerfwatch.verdicts.watch.alarm import TOGETHER_DAYS, Alarm, Findings, Watched, find, moved_with
from nerfwatch.verdicts.watch.cache import with_cached
from nerfwatch.verdicts.watch.days import (
    MOST_UNSCORED,
    baseline_of,
    coverage_of,
    days_of,
    incidents_of,
    log_evidence,
)
from nerfwatch.verdicts.watch.hours import hours_of, times_of_day
from nerfwatch.verdicts.watch.series import RunLabel, Series, choose_arm, own_models, series_of
from nerfwatch.verdicts.watch.sizes import Split
from nerfwatch.verdicts.watch.status import (
    Control,
    Detectable,
    Episode,
    Hours,
    Metric,
    Signal,
    Status,
)
from nerfwatch.verdicts.watch.windows import window_rule, windows_of

# Raise it with any change that can alter a stored verdict or its figures.
RULE_VERSION = 3

# Once the alarm stands, a signal is said to have moved on this much wealth of its own.
SIGNAL_WEALTH = 20.0
FEWEST_QUESTIONS = 3
# No all-clear rests on a run with more than this share of its calls failed, or cached.
MOST_LOST = 0.2
# Shorter replies leave no room for thinking.
THINKING_TOKENS = 20
# What it takes, on a panel that had never varied, to raise the alarm four times in five.
FEWEST_BROKEN, FEWEST_NEW_FAILURES = 2, 30


def monitor(
    samples: pl.DataFrame,
    arm: str | None = None,
    control: str | None = None,
    *,
    weights: Mapping[str, float] | None = None,
    earlier_alarm: Sequence[RunLabel] | None = None,
) -> Status:
    """Has `arm` changed since its first runs? It is safe to ask after every run.

    `arm` may be left out when it is the only one besides `control`. `weights` are the
    questions' weights in the averages shown; a question that is not named has weight 1.
    `earlier_alarm` is the run and the start of an alarm that an older rule raised. It stands
    until it has recovered.
    """
    samples, number = tidy(samples, form=LEAN), pl.col("baseline_number")
    if samples["baseline_number"].n_unique() > 1:
        samples = samples.filter(number.eq_missing(number.max().over("arm")))
    arm = choose_arm(samples, arm, control)
    series = with_cached(series_of(samples, arm, weights))
    beside = None if control is None else series_of(samples, control, grid=series.grid)
    run, last_day = series.grid.run, int(series.days[-1])

    findings = find(series, earlier_alarm)
    alarm, odd_days = findings.alarm, findings.odd_days()
    standing = alarm if alarm and alarm.recovered is None else None
    # A change that is seen only across harnesses raises no alarm, but is still measured.
    unexplained = None if standing else _across_harnesses(findings)
    changed_from = unexplained if alarm is None else alarm.began
    slight = findings.whole.detection.alarm_at_any_size() if changed_from is None else None
    since = int(series.days[slight.began]) if slight else changed_from
    ordinary = findings.ordinary_days()
    split = _split(series, None if unexplained else alarm, ordinary, unexplained or since)
    usual = [series.run_of(day) for day in ordinary if changed_from is None or day < changed_from]

    signals = _signals(findings.whole, alarm)
    accuracy_change, metrics = split.accuracy_change(), _metrics(split, signals)
    control_result = _control(control, beside, alarm, split.day) if control and beside else None
    waiting_for = None
    if standing:
        falls = [accuracy_change, *(each.accuracy_change for each in metrics if each.moved)]
        verdict = _kind_of_change(standing, falls, control_result)
    elif last_day in odd_days:
        verdict = "incident"
    elif waiting_for := "harness" if unexplained else _waiting_for(series):
        verdict = "collecting"
    else:
        verdict = "recovered" if alarm else "not-detected"

    sized = series.measures.passed.count.any() or series.measures.log_length.count.any()
    days = days_of(series, findings.wealth())
    rejected, errors = sum(day.rejected for day in days), sum(day.errors for day in days)
    answered = series.frame.height - errors
    windows = windows_of(series)
    others = series.frame.select("day", "served_model", "other_model").filter("other_model")
    return Status(
        verdict=verdict,
        alarm_run=run(alarm.day) if alarm else None,
        began=run(alarm.began) if alarm else None,
        pattern=alarm.pattern if alarm else None,
        hours=_hours(alarm) if alarm else None,
        recovered_run=_episode(alarm).recovered_run if alarm else None,
        faded=alarm is not None and (alarm.change.fading or not standing),
        episodes=[_episode(each) for each in findings.alarms],
        waiting_for=waiting_for,
        unseen=_unseen(series),
        arm=arm,
        first_run=run(0),
        last_run=run(last_day),
        runs=len(days),
        questions=len(series.items),
        samples=series.frame.height,
        coverage=coverage_of(series),
        false_alarm_budget=FALSE_ALARM_BUDGET,
        alarm_line=log_evidence(1 / FALSE_ALARM_BUDGET),
        log_evidence=days[-1].log_evidence,
        signals=signals,
        incidents=incidents_of(series, odd_days, usual),
        detectable=_detectable(findings.whole) if verdict == "not-detected" and sized else None,
        slight_change=slight is not None,
        compared_from=run(split.day) if split.day <= last_day else None,
        accuracy_change=accuracy_change,
        token_ratio=split.token_ratio(),
        rejection_change=split.rejection_change(),
        failure_change=split.failure_change(),
        metrics=metrics,
        times_of_day=times_of_day(series, series.run_of(standing.began) if standing else 0),
        moved_questions=[] if since is None else split.moved_questions(),
        families=split.families(),
        control=control_result,
        rejected=rejected,
        errors=errors,
        cached=[run(day) for day in series.days_of(pl.col("cached"))],
        rejection_rate=as_percent(wilson(rejected, answered)) if answered else None,
        served_models=own_models(series.frame),
        other_models=others["served_model"].unique().sort().to_list(),
        latest_other_models=others.filter(day=last_day)["served_model"].unique().sort().to_list(),
        new_served_model=alarm.served_model if alarm else None,
        harness_changes=[run(day) for day in series.days_with_new("harness")],
        context_changed=alarm is not None and _context_changed(series, alarm),
        window_rule=window_rule(series, windows, windows_of(beside) if beside else []),
        windows=windows,
        baseline=baseline_of(days, usual),
        adjusted=_adjusted(series),
        days=days,
    )


def _kind_of_change(alarm: Alarm, falls: list[Interval | None], control: Control | None) -> str:
    if control and control.moved_with and alarm.served_model is None:
        return "platform-change"
    return "degraded" if any(each and each.high < 0 for each in falls) else "changed"


def _across_harnesses(findings: Findings) -> int | None:
    """The day from which the latest results differ, if that shows only across harnesses."""
    whole, last_day = findings.whole, int(findings.whole.series.days[-1])
    if whole.alarms and whole.alarms[-1].recovered is None:
        return whole.alarms[-1].began
    return last_day if last_day in whole.odd_days().keys() - findings.odd_days().keys() else None


def _waiting_for(series: Series) -> str | None:
    """What stands in the way of saying that no change was detected."""
    if lost := unusable(series.frame.filter(day=series.days[-1])):
        return lost
    asked = _answered(series)
    if asked.any(axis=1).sum() <= WINDOW_DAYS:
        return "runs"
    return "questions" if np.sum(asked.sum(axis=0) > 2) < FEWEST_QUESTIONS else None


def unusable(run: pl.DataFrame) -> str | None:
    """Why one run's samples cannot clear the model: `cache` or `replies`."""
    if run["cached"].sum() > MOST_LOST * len(run):
        return "cache"
    # A call that failed for no known cause may hide a wrong answer, and no signal follows those.
    too_many = (
        run["error"].sum() > MOST_LOST * len(run)
        or run["unexplained"].sum() > MOST_FAILED * len(run)
        or (~run["scored"]).sum() > MOST_UNSCORED * len(run)
    )
    return "replies" if too_many else None


def _answered(series: Series) -> Flags:
    """Whether each run has something to compare of each question."""
    measures = series.measures
    return measures.passed.count + measures.log_length.count + measures.answer.count > 0


def _adjusted(series: Series) -> bool:
    asked = _answered(series)
    return not asked[asked.any(axis=1)].all()


def _unseen(series: Series) -> list[str]:
    lengths = series.frame["length"]
    seen = {
        "accuracy": series.frame["passed"].count() > 0,
        "effort": (lengths >= THINKING_TOKENS).sum() > 0.1 * lengths.count(),
    }
    return [name for name in seen if not seen[name]]


def _split(series: Series, alarm: Alarm | None, ordinary: list[int], since: int | None) -> Split:
    """The runs that show a change against the ordinary ones before it, or else later ones."""
    if alarm:
        own = alarm.watched.series
        before = [day for day in np.intersect1d(ordinary, own.days).tolist() if day < alarm.began]
        return Split(own, sorted({*before, *own.days[alarm.change.affected].tolist()}), alarm.began)
    days = series.days.tolist()
    if since is not None:
        return Split(series, sorted({*ordinary, *(day for day in days if day >= since)}), since)
    return Split(series, ordinary, days[WINDOW_DAYS] if len(days) > WINDOW_DAYS else days[-1] + 1)


def _episode(alarm: Alarm) -> Episode:
    run = alarm.watched.series.grid.run
    ended, recovered = (None if day is None else run(day) for day in (alarm.ended, alarm.recovered))
    return Episode(run(alarm.began), run(alarm.day), ended, recovered, alarm.pattern)


def _hours(alarm: Alarm) -> Hours | None:
    series, change = alarm.watched.series, alarm.change
    if not change.hours:
        return None
    return hours_of(series, change.hours, change.alarm.began, change.ended or len(series.days))


def _metrics(split: Split, signals: list[Signal]) -> list[Metric]:
    moved = {each.name.partition(":")[2] for each in signals if each.moved}
    names = split.series.measures.metrics
    return [Metric(name, split.accuracy_change(name), name in moved) for name in names]


def _control(arm: str, series: Series, alarm: Alarm | None, since: int) -> Control:
    if series.frame.is_empty():
        return Control(arm, None, None, None, None)
    findings, split = find(with_cached(series)), Split(series, series.days.tolist(), since)
    return Control(
        arm=arm,
        alarm_run=series.grid.run(findings.alarm.day) if findings.alarm else None,
        moved_with=moved_with(findings, alarm) if alarm else None,
        accuracy_change=split.accuracy_change(),
        token_ratio=split.token_ratio(),
    )


def _signals(whole: Watched, alarm: Alarm | None) -> list[Signal]:
    """The signals that the samples have, strongest first."""
    detection, span, raised = whole.detection, slice(-1, None), []
    if alarm:
        at, raised = alarm.change.alarm.run, alarm.change.signals
        detection, span = alarm.watched.history.look_at(at).detection, slice(at, at + WINDOW_DAYS)
    own = dict.fromkeys(raised, 1 / FALSE_ALARM_BUDGET)
    for bet, wealth in zip(detection.bets, detection.wealth, strict=True):
        if len(bet.runs) > 1:
            own[bet.signal] = max(own.get(bet.signal, 0), float(wealth[span].max()) / bet.share)
    found = [
        Signal(name, log_evidence(wealth), alarm is not None and wealth >= SIGNAL_WEALTH)
        for name, wealth in own.items()
    ]
    return sorted(found, key=lambda signal: -signal.log_evidence)


def _detectable(whole: Watched) -> Detectable:
    """For a change ten runs ago, or half-way through a shorter series."""
    measures, scores = whole.series.measures, whole.detection.scores
    scored = np.flatnonzero(_answered(whole.series).any(axis=1))
    runs = len(scored)
    before = max(runs - WINDOW_DAYS, (runs + 1) // 2)
    accuracy = detectable_step("accuracy", scores, before, runs)
    if accuracy:
        accuracy = _possible_fall(accuracy, measures.passed.mean, int(scored[before]))
    length = detectable_step("length", scores, before, runs)
    lengths = Moments.of(measures.log_length.mean[whole.history.looks[-1].scan.baseline.runs])
    noise = math.sqrt(lengths.squares.sum() / max(np.maximum(lengths.runs - 1, 0).sum(), 1))
    spread = detectable_spread(measures.log_length, noise, int(scored[before]))
    return Detectable(
        since=whole.series.grid.run(whole.series.days[scored[before]]),
        accuracy_points=round(100 * accuracy, 1) if accuracy else None,
        length_percent=round(-100 * math.expm1(-length), 1) if length else None,
        fingerprint_percent=round(100 * math.expm1(spread), 1) if spread else None,
    )


def _possible_fall(fall: float, passed: Floats, run: int) -> float | None:
    """`fall`, raised to what steady questions can show from `run` on. None if there is no room.

    Samples that have all agreed show no noise, yet one question alone never raises the alarm.
    """
    before, after = Moments.of(passed[:run]), Moments.of(passed[run:])
    paired = (before.runs > 0) & (after.runs > 0)
    if not paired.any():
        return None
    fall = max(fall, FEWEST_BROKEN / paired.sum(), FEWEST_NEW_FAILURES / after.runs[paired].sum())
    return float(fall) if fall <= before.mean[paired].mean() else None


def _context_changed(series: Series, change: Alarm) -> bool:
    near = range(change.began - TOGETHER_DAYS, change.day + 1)
    return any(day in near for day in series.days_with_new("context"))
