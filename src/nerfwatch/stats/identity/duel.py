"""A reference against a suspect, a pair of answers at a time: what to ask, and what it shows."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import scipy

from nerfwatch.stats.identity.agreement import Agreement, Means, T, ratio_of_means
from nerfwatch.stats.identity.answers import Answer, LogProbs, likeness, logprob_gap
from nerfwatch.stats.identity.bets import Evidence, Sides
from nerfwatch.stats.interval import Interval

LEVEL = 0.975  # Of each limit of an interval.
# How far the agreement of two unrelated hosted models falls short of one model's with itself.
UNRELATED = 0.38
_HUNT_PAIRS = 24  # At first, every pair goes where a difference looks likeliest.
_FRESH_PROMISE = 0.08  # What a question that was never asked is worth beside those that were.
_HUNTED = 0.25  # After that, what a question must promise to be asked out of turn.
_LARGEST_BATCH = 16
_CLOSE_GAP = 0.2  # In log probabilities. Another model is much further off.


def _closeness(one: LogProbs, other: LogProbs) -> float:
    return -logprob_gap(one, other)


@dataclass
class Probe:
    """All that one question has shown."""

    said: Agreement[Answer] = field(default_factory=lambda: Agreement(likeness))
    odds: Agreement[LogProbs] = field(default_factory=lambda: Agreement(_closeness))
    asked: int = 0  # Pairs, with those that were lost.
    # How much asking it again should show, in its answers and in its log probabilities.
    promise: float = _FRESH_PROMISE
    odds_promise: float = 0

    def add(self, reference: Answer, suspect: Answer) -> tuple[Sides, Sides | None]:
        earlier = len(self.said)
        steadiness = max(self.said.means().reference, 0) if earlier > 1 else 0.5
        said = Sides(*self.said.add(reference, suspect), earlier, steadiness)
        self.promise = _promise(self.said.means(), len(self.said))
        if not (reference.logprobs and suspect.logprobs):
            return said, None
        earlier = len(self.odds)
        odds = Sides(*self.odds.add(reference.logprobs, suspect.logprobs), earlier)
        means = self.odds.means()
        gap = (means.within if earlier else 0) - means.across
        self.odds_promise = gap / (gap + 0.05) * (earlier + 1) / (earlier + 2) if gap > 0.02 else 0
        return said, odds


def _promise(means: Means, pairs: int) -> float:
    """High where the arms agree with themselves and not with each other, or the suspect strays."""
    strays = 2.5 * means.reference**2 * (means.reference - means.across)
    shown = max(means.within - means.across, strays) * (pairs - 1)
    return (shown + 0.5 * (1 - means.across) / pairs) / (pairs + 1)


class Duel:
    def __init__(self, items: Sequence[str], error_rate: float) -> None:
        self.probes = {item: Probe() for item in items}
        self.evidence = Evidence(error_rate)
        self.asked = self.pairs = 0
        self._close_pairs = 0  # Whose log probabilities no other model would have given.

    def choose(self, items: Sequence[str]) -> list[str]:
        """Which of `items` to ask next, side by side. Batches grow, so as to waste few calls."""
        largest = max(_LARGEST_BATCH, len(self.probes) // 8)
        size = min(max(1, (self.asked - 12) // 5), largest)
        by_promise = sorted(items, key=self._promise, reverse=True)
        if self.asked < _HUNT_PAIRS:
            return by_promise[:size]
        hunted = [item for item in by_promise[: max(size // 3, 1)] if self._promise(item) > _HUNTED]
        in_turn = sorted(items, key=self._turn)
        return list(dict.fromkeys([*hunted, *in_turn]))[:size]

    def _turn(self, item: str) -> int:
        """One pair says nothing without a second, so those that have one come first."""
        asked = self.probes[item].asked
        return -1 if asked == 1 else asked

    def _promise(self, item: str) -> float:
        probe = self.probes[item]
        if self.evidence.in_answers:  # Only the size is left to learn, from more questions.
            return {0: _FRESH_PROMISE, 1: probe.promise}.get(probe.asked, 0)
        return probe.promise if self.evidence.fired else max(probe.promise, probe.odds_promise)

    def add(self, item: str, reference: Answer | None, suspect: Answer | None) -> None:
        """Take a pair. One that lacks an answer shows nothing."""
        probe = self.probes[item]
        probe.asked += 1
        self.asked += 1
        if reference is None or suspect is None:
            probe.promise, probe.odds_promise = probe.promise / 4, probe.odds_promise / 4
            return
        self.pairs += 1
        if reference.logprobs and suspect.logprobs:
            self._close_pairs += logprob_gap(reference.logprobs, suspect.logprobs) < _CLOSE_GAP
        self.evidence.add(reference, suspect, *probe.add(reference, suspect))

    def agreement(self) -> list[Means]:
        """Of each question that says something of the size."""
        return _evenly([probe.said for probe in self.probes.values()])

    def size(self) -> Interval | None:
        """1 − (agreement across arms) / (agreement within arms). It is 0 for one model."""
        if self.asked >= 2 * _HUNT_PAIRS:
            weighted, slack = [(1.0, means) for means in self.agreement()], 0.0
        else:
            # Questions are dropped after an unlucky start, so at first those asked more count
            # more. And a few can look alike by chance, which is no sign of a precise size.
            tables = [probe.said for probe in self.probes.values() if probe.said.is_telling()]
            weighted, slack = [(len(table) ** 0.25, table.means()) for table in tables], 0.3
        apart = [weight * (means.within - means.across) for weight, means in weighted]
        within = [weight * means.within for weight, means in weighted]
        return ratio_of_means(apart, within, LEVEL, slack)

    def logprob_shift(self) -> Interval | None:
        """How much further apart the arms' log probabilities are than each arm's own."""
        means = _evenly([probe.odds for probe in self.probes.values()])
        apart = [each.within - each.across for each in means]
        return ratio_of_means(apart, [1] * len(apart), LEVEL)

    def mixed_share(self) -> Interval | None:
        """The share of calls that an unrelated model would have to answer to stray this much."""
        # Unlike the size, which goes with the square of that share, this goes with the share.
        means = self.agreement()
        fallen = [each.reference - each.across for each in means]
        return ratio_of_means(fallen, [UNRELATED * each.reference for each in means], 0.95)

    def missed_share(self) -> float:
        """The largest share of calls that an unrelated model could have answered unseen."""
        share = self.mixed_share()
        by_answers = share.high - min(share.estimate, 0) if share else 1.0
        return min(by_answers, self.unvouched_share())

    def unvouched_share(self) -> float:
        """A 95% upper limit on the share of calls that log probabilities do not vouch for."""
        if not self._close_pairs:
            return 1.0
        others = self.asked - self._close_pairs
        return float(scipy.special.betaincinv(others + 1, self._close_pairs, 0.95))


def _evenly(tables: Sequence[Agreement[T]]) -> list[Means]:
    """Questions are asked again for looking different, so only pairs that most have are counted."""
    counts = sorted(len(table) for table in tables if table)
    if not counts:
        return []
    depth = max(counts[len(counts) // 4], 3)
    return [table.means(depth) for table in tables if table.is_telling()]
