"""What a candidate is held to, and how the error rates are shared among the tests."""

from dataclasses import dataclass

import numpy as np

from nerfwatch.errors import NerfwatchError
from nerfwatch.stats.betting import Risks
from nerfwatch.stats.paired import ALPHA
from nerfwatch.stats.window import MOST_FAILED

RULES = ("sequential", "fixed")
DEFAULT_MAX_DROP = 10.0
MOST_CANDIDATES = 1000
MOST_ROUNDS = 500
# Five losses out of five come by chance more than 2.5% of the time.
FEWEST_UNITS = 6
# A baseline under this score, and under the margin, has too little to lose.
NEXT_TO_NOTHING = 0.1
EARLY_SHARE, FAMILY_SHARE = 0.2, 0.16


@dataclass(frozen=True)
class Terms:
    """In points and percent. Bad values are refused."""

    rule: str = "sequential"
    max_drop: float | None = None
    max_cost_increase: float = 25.0
    max_rounds: int = 12
    metrics: tuple[str, ...] = ()
    max_latency_increase: float | None = None
    pairwise: bool = False
    candidates: int = 1
    planned: int | None = None
    """How many questions were to be asked."""
    capped: bool = False
    pass_early: bool = False
    """Whether the first pass may end in a pass before every question is asked."""

    def __post_init__(self) -> None:
        if self.rule not in RULES:
            raise NerfwatchError(f'There is no rule "{self.rule}". Use {" or ".join(RULES)}.')
        if self.max_drop is not None and not 0.01 <= self.max_drop <= 100:
            raise NerfwatchError(
                f"--max-drop is {self.max_drop:g}. Give it in points, from 0.01 to 100: "
                "no number of questions can rule out a drop of 0."
            )
        rises = {"cost": self.max_cost_increase, "latency": self.max_latency_increase or 0}
        for what, rise in rises.items():
            if not 0 <= rise <= 1e9:
                raise NerfwatchError(
                    f"--max-{what}-increase is {rise:g}. Give a percentage, such as 25."
                )
        if not 1 <= self.max_rounds <= MOST_ROUNDS:
            raise NerfwatchError(f"--max-rounds is {self.max_rounds}. Give 1 to {MOST_ROUNDS}.")
        if not 1 <= self.candidates <= MOST_CANDIDATES:
            raise NerfwatchError(
                f"There are {self.candidates} candidates. Compare from 1 to {MOST_CANDIDATES}."
            )

    @property
    def sequential(self) -> bool:
        return self.rule == "sequential"

    @property
    def rounds(self) -> int:
        """How many a live run may ask."""
        return self.max_rounds if self.sequential else 1

    @property
    def margin(self) -> float:
        """The drop that a pass must rule out, as a share."""
        return (self.max_drop or DEFAULT_MAX_DROP) / 100

    @property
    def floor(self) -> float:
        return min(self.margin, NEXT_TO_NOTHING)

    @property
    def highest_cost_ratio(self) -> float:
        # The allowance keeps rounding from failing a cost that is exactly at the limit.
        return 1 + self.max_cost_increase / 100 + 1e-9

    @property
    def highest_latency_ratio(self) -> float | None:
        rise = self.max_latency_increase
        return None if rise is None else 1 + rise / 100 + 1e-9

    @property
    def alpha(self) -> float:
        """One candidate's chance of a false regression."""
        return ALPHA / self.candidates

    def early(self, metrics: int) -> Risks:
        return Risks(EARLY_SHARE * self.alpha / metrics, EARLY_SHARE * self.alpha)


@dataclass(frozen=True)
class Shares:
    """The error rates of one metric's tests. They depend on the design, never on the scores.

    Any test can fail the gate, so the low ends add up to `alpha` over tests and metrics. A pass
    needs every metric, so the high ends are not divided: they add up to `alpha` for the first pass,
    and as much again for further rounds.
    """

    fixed: Risks
    early: Risks
    last: Risks
    rounds: Risks
    family: float
    """Of each family."""

    @classmethod
    def of(cls, terms: Terms, metrics: int, units: int, families: int, again: float) -> "Shares":
        """`again` is how much of their full share repeats get, from 0 to 1."""
        alpha, early = terms.alpha / metrics, terms.early(metrics)
        for_families = FAMILY_SHARE * alpha if families else 0.0
        rest = alpha - early.low - for_families
        # Small suites are mostly decided by rounds, and large ones by their first pass.
        for_rounds = rest * again * float(np.clip(30 / max(units, 1), 0.05, 0.75))
        family = for_families / max(families, 1)
        return cls(
            fixed=Risks(alpha, terms.alpha),
            early=early,
            last=Risks(rest - for_rounds, terms.alpha - early.high),
            rounds=Risks(for_rounds, terms.alpha),
            # Pairwise scores mirror each other, so a family's evidence counts every ruling twice.
            family=family**2 / 2 if terms.pairwise else family,
        )


def too_many_failed(failed: int, calls: int) -> bool:
    return failed > MOST_FAILED * calls
