"""What `monitor` returns. `dataclasses.asdict` makes it ready for JSON.

Accuracy and rates are in percent, and their changes in points. Lengths are geometric means of
output tokens. Intervals are at 95%. Evidence is the natural log of the detector's wealth.
"""

from dataclasses import dataclass

from nerfwatch.stats.interval import Interval
from nerfwatch.verdicts.watch.series import RunLabel
from nerfwatch.verdicts.watch.windows import Window, WindowRule


@dataclass(frozen=True)
class Signal:
    """One thing that the detector bets on: its evidence now, or at its height around an alarm."""

    name: str
    log_evidence: float
    moved: bool


@dataclass(frozen=True)
class MovedQuestion:
    """`signals` holds those of `length`, `accuracy` and `answer` on which the question moved."""

    item: str
    signals: list[str]
    accuracy_change: Interval | None
    token_ratio: Interval | None


@dataclass(frozen=True)
class Family:
    """`p_value` is for accuracy, adjusted by Holm's method over the families."""

    family: str
    questions: int
    accuracy_change: Interval | None
    token_ratio: Interval | None
    p_value: float | None
    moved: bool


@dataclass(frozen=True)
class Incident:
    """A run that stood out, and is no part of a lasting change. The latest run is `ongoing`.

    `signals` are the detector's, or `errors`. Sizes are against the other runs.
    """

    run: RunLabel
    signals: list[str]
    accuracy_change: Interval | None
    token_ratio: Interval | None
    ongoing: bool

    @property
    def is_outage(self) -> bool:
        """Whether all that stood out is that most calls failed."""
        return self.signals == ["errors"]


@dataclass(frozen=True)
class Episode:
    """A change. `ended` is the first run that was usual again, as was known by `recovered_run`."""

    began: RunLabel
    alarm_run: RunLabel
    ended: RunLabel | None
    recovered_run: RunLabel | None
    pattern: str


@dataclass(frozen=True)
class Hours:
    """From the start of `first_hour` to the end of `last_hour` in UTC, against the other hours."""

    first_hour: int
    last_hour: int
    samples: int
    accuracy_change: Interval | None
    token_ratio: Interval | None


@dataclass(frozen=True)
class Metric:
    """One of a sample's several scores."""

    name: str
    accuracy_change: Interval | None
    moved: bool


@dataclass(frozen=True)
class Control:
    """`moved_with` is None without an alarm, or without control samples on both sides of it."""

    arm: str
    alarm_run: RunLabel | None
    moved_with: bool | None
    accuracy_change: Interval | None
    token_ratio: Interval | None


@dataclass(frozen=True)
class Detectable:
    """Changes that, had they begun on run `since`, would be found by now four times in five.

    `length_percent` shortens every reply alike. `fingerprint_percent` is the SD of changes
    that differ by question, as another model's do. None means that no size would be found.
    """

    since: RunLabel
    accuracy_points: float | None
    length_percent: float | None
    fingerprint_percent: float | None


@dataclass(frozen=True)
class Coverage:
    """Of the `days` from the first run to the last, those on which some call was answered."""

    days: int
    covered: int
    missing: list[RunLabel]


@dataclass(frozen=True)
class Baseline:
    """The level of the first ten runs, or of the runs before an earlier change."""

    last_run: RunLabel
    accuracy: float | None
    length: float | None


@dataclass(frozen=True)
class Day:
    run: RunLabel
    samples: int
    accuracy: Interval | None
    length: Interval | None
    log_evidence: float
    rejected: int
    errors: int
    spend: float | None


@dataclass(frozen=True)
class Status:
    """What the samples say of one arm."""

    verdict: str
    # These five are of the latest change, whether it stands or has ended.
    alarm_run: RunLabel | None
    began: RunLabel | None
    pattern: str | None  # `lasting` or `intermittent`.
    hours: Hours | None
    recovered_run: RunLabel | None
    # Whether the latest runs look like the baseline again, even if they are too few to be sure.
    faded: bool
    episodes: list[Episode]
    # Why the verdict is `collecting`: `runs`, `questions`, `replies`, `cache` or `harness`.
    waiting_for: str | None
    # What the samples cannot show: `accuracy` with no scores, `effort` with no long replies.
    unseen: list[str]

    arm: str
    first_run: RunLabel
    last_run: RunLabel
    runs: int
    questions: int
    samples: int
    coverage: Coverage

    false_alarm_budget: float
    alarm_line: float
    log_evidence: float
    signals: list[Signal]
    incidents: list[Incident]
    detectable: Detectable | None
    # Whether results moved from `compared_from` on, but by too little for an alarm.
    slight_change: bool

    # Sizes are for the runs from `compared_from` on, against those before. They leave out
    # incidents, and for a change that came and went, the runs on which it did not show.
    compared_from: RunLabel | None
    accuracy_change: Interval | None
    token_ratio: Interval | None
    rejection_change: Interval | None
    failure_change: Interval | None
    metrics: list[Metric]
    times_of_day: list[Hours]
    moved_questions: list[MovedQuestion]
    families: list[Family]
    control: Control | None

    rejected: int
    errors: int
    cached: list[RunLabel]  # The runs with replies from a cache, which count for nothing.
    rejection_rate: Interval | None
    served_models: list[str]
    other_models: list[str]  # Ids besides its own that answered any call.
    latest_other_models: list[str]  # Those of them that answered on the latest run.
    new_served_model: str | None
    harness_changes: list[RunLabel]
    context_changed: bool

    window_rule: WindowRule
    windows: list[Window]
    baseline: Baseline
    # Whether some run lacks some question, so that `days` are adjusted to the whole panel.
    adjusted: bool
    days: list[Day]
