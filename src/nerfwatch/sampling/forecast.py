"""What a run will cost, going by what its first samples did."""

from collections import Counter
from collections.abc import Mapping, Sequence

from nerfwatch.records import Sample, Slot
from nerfwatch.sampling.budget import Amount

_FIRST_SAMPLES = 10
_WORTH_SAYING = 0.2  # A smaller correction is noise.


class Forecast:
    """It counts samples in their planned order: the first to arrive are the short, cheap ones."""

    def __init__(self, slots: Sequence[Slot], said: Amount | None = None) -> None:
        """`said` is what the user was told, unless that was a guess."""
        self._slots, self._planned = slots, Counter(slot.arm for slot in slots)
        self._taken: Counter[str] = Counter()
        self._used = dict.fromkeys(self._planned, Amount())
        self.seen, self._due = 0, _FIRST_SAMPLES
        self._said = said

    def mended(self, recorded: Mapping[Slot, Sample]) -> Amount | None:
        """The cost of all the calls: after ten, and then whenever twice as many change it."""
        while self.seen < len(self._slots) and self._slots[self.seen] in recorded:
            sample = recorded[self._slots[self.seen]]
            self.seen += 1
            if sample.answered and sample.cost is not None:
                self._taken[sample.arm] += 1
                self._used[sample.arm] += Amount(sample.cost, sample.output_tokens or 0)
        # Past the half-way point, the news comes too late to act on.
        total = self.total() if self._due <= self.seen <= len(self._slots) / 2 else None
        if total is None:
            return None
        self._due = 2 * self.seen
        said = self._said
        if said and abs(_size(total) - _size(said)) <= _WORTH_SAYING * _size(said):
            return None
        self._said = total
        return total

    def total(self) -> Amount | None:
        """None until every arm has a sample."""
        if self._taken.keys() != self._planned.keys():
            return None
        total = Amount()
        for arm, used in self._used.items():
            total += used * (self._planned[arm] / self._taken[arm])
        return total


def _size(amount: Amount) -> float:
    return amount.dollars or amount.tokens
