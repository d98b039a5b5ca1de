"""The rule: when two arms are the same, altered or different, and when to stop asking."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from statistics import fmean
from typing import Literal

from nerfwatch.stats.identity import ERROR_RATE, Answer, Duel
from nerfwatch.verdicts.verify.heard import Heard, Replies, in_fair_order

RULE_VERSION = 2
Verdict = Literal["same", "altered", "different", "inconclusive"]
Doubt = Literal["cached", "lost-replies", "unanswered", "no-variety", "too-few"]

SAME_BELOW, DIFFERENT_FROM, LOGPROBS_SAME_BELOW = 0.1, 0.15, 0.05
_MOST_MISSED = 0.27  # `same` waits until a mixed-in share above this would have shown.
_MOST_MISSED_AT_END = 0.5
_HINT = 0.12  # The most that answers may hint at such a share, at the last look.
MOST_LOST = 0.05
_FEWEST_PAIRS, _MOST_PAIRS = 60, 800
_FIRST_LOOK = 24  # Pairs.
_BEYOND_QUANTISATION = 0.7  # In log probabilities.
_MOST_REPEATS = 200  # Each answer is set against all before it.
_STEADY = 0.99  # An arm that agrees with itself this often shows no habits.
_LOPSIDED = 1 / 3


class Side:
    """What one arm's replies were like, apart from what they said."""

    def __init__(self) -> None:
        self.calls = self.lost = 0
        self.answers: Counter[str] = Counter()
        self.answered: Counter[str] = Counter()  # By question.
        self._under_id: dict[str, Counter[tuple[str, str]]] = defaultdict(Counter)

    def take(self, item: str, heard: Heard) -> Answer | None:
        """The answer, if it is a fresh one."""
        self.calls += 1
        self.lost += not heard.whole
        if heard.answer is None:
            return None
        self.answered[item] += 1
        self.answers[heard.answer.text] += 1
        if heard.reply_id:
            seen = self._under_id[heard.reply_id]
            seen[item, heard.answer.text] += 1
            if len(seen) == 1 and seen.total() > 1:
                return None
        return heard.answer

    @property
    def cached(self) -> int:
        """Replies that came again under one id. An id that other replies share means nothing."""
        return sum(seen.total() - 1 for seen in self._under_id.values() if len(seen) == 1)


class Trial:
    """Ask for what is `wanted`, `take` each pair, and `settle`, until there is a `verdict`.

    `suspects` share the error rate. `thorough` measures the size well even once a test has fired.
    """

    def __init__(self, items: Sequence[str], suspects: int = 1, thorough: bool = False) -> None:
        self.duel = Duel(in_fair_order(items), ERROR_RATE / suspects)
        self.reference, self.suspect = Side(), Side()
        self.verdict: Verdict | None = None
        self._spent: set[str] = set()  # Questions to which no more answers are to be had.
        self._most = max(_MOST_PAIRS, 4 * len(items))
        self._survey, self._thorough = min(3 * len(items) + _FIRST_LOOK, 240), thorough

    def wanted(self, supply: Mapping[str, int]) -> list[tuple[str, int]]:
        """Questions to put to both arms, each with how often it has been put already.

        `supply` has the number of answers on record, for the questions that cannot be asked anew.
        """
        probes = self.duel.probes
        left = [
            item
            for item, probe in probes.items()
            if probe.asked < _MOST_REPEATS and probe.asked < supply.get(item, _MOST_REPEATS)
        ]
        self._spent = probes.keys() - left
        return [(item, probes[item].asked) for item in self.duel.choose(left)]

    def take(self, item: str, reference: Heard, suspect: Heard) -> None:
        self.duel.add(item, self.reference.take(item, reference), self.suspect.take(item, suspect))

    def take_unpaired(self, reference: Replies, suspect: Replies) -> None:
        """Replies on record that found no partner can still be lost, or cached."""
        for side, replies in ((self.reference, reference), (self.suspect, suspect)):
            for item in replies.keys() & self.duel.probes.keys():
                for heard in replies[item][self.duel.probes[item].asked :]:
                    side.take(item, heard)

    def was_surveyed(self) -> bool:
        return self.duel.asked >= self._survey

    def settle(self, ended: bool = False) -> Verdict | None:
        """The verdict, if there is one by now. With `ended`, no more answers are to be had."""
        duel = self.duel
        ended |= duel.asked >= self._most
        if duel.evidence.fired:
            self.verdict = self._how_far(ended)
        elif self._is_close(ended):
            self.verdict = "inconclusive" if self.doubt() else "same"
        elif ended or self._is_hopeless():
            self.verdict = "inconclusive"
        else:
            self.verdict = None
        return self.verdict

    def doubt(self) -> Doubt | None:
        """What forbids `same`, however alike the answers are."""
        sides = (self.reference, self.suspect)
        if any(side.cached for side in sides):
            return "cached"
        if any(side.lost > MOST_LOST * side.calls for side in sides):
            return "lost-replies"
        if self.unanswered():
            return "unanswered"
        if any(self.steady()) or any(map(_has_one_answer, sides)):
            return "no-variety"
        return None

    def unanswered(self) -> list[str]:
        """Questions that one arm answered and the other never did."""
        return sorted(self.reference.answered.keys() ^ self.suspect.answered.keys())

    def steady(self) -> tuple[bool, bool]:
        """Whether the reference, and the suspect, repeat themselves as at temperature 0."""
        reference, suspect = self._variety()
        return reference < 1 - _STEADY, suspect < 1 - _STEADY

    def has_logprobs(self) -> bool:
        with_them = sum(len(probe.odds) for probe in self.duel.probes.values())
        return with_them > (1 - MOST_LOST) * self.duel.pairs

    def _is_hopeless(self) -> bool:
        """Whether so few replies are of use that more would be wasted."""
        duel, cached = self.duel, self.reference.cached + self.suspect.cached
        return duel.asked >= _FIRST_LOOK and (
            duel.pairs < duel.asked / 2 or cached > duel.asked / 8
        )

    def _variety(self) -> tuple[float, float]:
        """How often two answers to a question differ: the reference's, and the suspect's."""
        means = [probe.said.means() for probe in self.duel.probes.values() if len(probe.said) > 1]
        if not means:
            return 1, 1
        return 1 - fmean(m.reference for m in means), 1 - fmean(m.suspect for m in means)

    def _how_far(self, ended: bool) -> Verdict | None:
        duel = self.duel
        surveyed = ended or self.was_surveyed()
        if self._thorough and not surveyed:
            return None
        if not duel.evidence.in_answers:
            shift = duel.logprob_shift()
            slight = shift and shift.estimate < _BEYOND_QUANTISATION and duel.asked >= _FIRST_LOOK
            return "altered" if surveyed or slight else None
        size = duel.size()
        if size and size.estimate >= DIFFERENT_FROM and not self._only_steadier():
            return "different"
        return "altered" if surveyed else None

    def _only_steadier(self) -> bool:
        """Whether one arm only repeats answers that the other gives, as a cache would."""
        reference, suspect = self.steady()
        means = self.duel.agreement()
        if reference == suspect or not means:
            return False
        varied = fmean(each.suspect if reference else each.reference for each in means)
        return fmean(each.across for each in means) >= (1 - DIFFERENT_FROM) * varied

    def _is_close(self, ended: bool) -> bool:
        duel = self.duel
        thin = {item for item, probe in duel.probes.items() if probe.asked < 2}
        if duel.pairs < _FEWEST_PAIRS or thin - self._spent or len(thin) > len(duel.probes) / 10:
            return False
        size, mixed, shift = duel.size(), duel.mixed_share(), duel.logprob_shift()
        if not size or not mixed or size.high >= SAME_BELOW:
            return False
        if shift and shift.high >= LOGPROBS_SAME_BELOW:
            return False
        less, more = sorted(self._variety())
        if less < _LOPSIDED * more and not any(self.steady()):
            return False
        if duel.unvouched_share() <= _HINT:
            return True
        hint = mixed.estimate + 2 * size.estimate
        if ended:
            return duel.missed_share() <= _MOST_MISSED_AT_END and hint <= _HINT
        # While more can be asked, any hint of a difference is followed up.
        quiet = duel.evidence.wealth <= 1 and hint <= _HINT * duel.asked / self._most
        return quiet and duel.missed_share() <= _MOST_MISSED


def _has_one_answer(side: Side) -> bool:
    """Whether it says one thing to most questions, as a stub or a filter does."""
    return len(side.answered) > 2 and max(side.answers.values()) > 0.8 * side.answers.total()


def replay(trial: Trial, reference: Replies, suspect: Replies) -> Iterator[None]:
    """Feed the trial the replies that are on record, and pause after each batch."""
    supply = {
        item: min(len(reference.get(item, ())), len(suspect.get(item, ())))
        for item in trial.duel.probes
    }
    while batch := trial.wanted(supply):
        for item, turn in batch:
            trial.take(item, reference[item][turn], suspect[item][turn])
        yield
