"""Keeping to an endpoint's rate limit, which shows only in what it refuses."""

import math
import random
from collections import deque

_REMEMBERED = 30  # Calls over which the rate is measured.
# Calls between two refusals. A limit that lets through the first number needs no spacing, and
# only one that lets through fewer than the second can widen the spacing.
_GOOD_STRETCH, _POOR_STRETCH = 20, 14
_FULL_STRETCH = 32  # When the gap is right, the easing uses up the margin in so many calls.
_LONGEST_ROUND_TRIP = 0.2
_MARGIN = 1.45  # The gap just after a pause, against the measured one.
_EASING = 24  # Calls after which the gap has halved.
# A wait of this many gaps frees room for several calls at once, which slowness would waste.
_BLOCK, _BLOCK_MARGIN = 4, 0.4


class Pace:
    """When the next call may leave.

    A refusal pauses the endpoint for as long as it asks. Between the ends of two pauses the limit
    let through exactly what it allows, which measures it whether it counts requests or tokens.
    Calls then leave a little slower than that, and faster and faster until the next refusal, so
    that they use up whatever allowance was left unused.
    """

    def __init__(self, jitter: random.Random) -> None:
        self._jitter = jitter
        self._paused_at = self._paused_until = self._left_at = -math.inf
        self._gap = self._round_trip = self._wait = self._longest_wait = 0.0
        self._through = 0  # Calls that left since the last pause and were not refused.
        self._stretches: deque[tuple[float, int]] = deque()  # The seconds and calls of each.

    def opens_at(self) -> float:
        margin = _BLOCK_MARGIN if self._wait > _BLOCK * self._gap else _MARGIN
        # No sooner than a refusal could be back, or one lack of room would cost several.
        gap = max(self._gap * margin, 2 * self._round_trip)
        halvings = (self._through / _EASING) ** 2
        return max(self._paused_until, self._left_at + gap * 2**-halvings)

    def leave(self, now: float) -> None:
        self._left_at = now
        self._through += 1

    def refused(self, left_at: float, now: float, wait: float) -> None:
        until = now + wait + self._jitter.uniform(0, min(wait / 10, 0.5))
        self._wait, self._longest_wait = wait, max(wait, self._longest_wait)
        if left_at >= self._paused_at:  # Otherwise it was on its way when the pause began.
            self._measure(until - self._paused_until, self._through - 1)
            self._paused_at, self._through = now, 0
            self._round_trip = min(now - left_at, wait / 8, _LONGEST_ROUND_TRIP)
        self._paused_until = max(self._paused_until, until)

    def _measure(self, seconds: float, calls: int) -> None:
        # With nothing let through, it is an outage and says nothing of the rate.
        if math.isinf(seconds) or calls < 1:
            return
        self._stretches.append((seconds, calls))
        while sum(n for _, n in self._stretches) - self._stretches[0][1] >= _REMEMBERED:
            self._stretches.popleft()
        times, counts = zip(*self._stretches, strict=True)
        measured = min(sum(times) / sum(counts), 2 * self._longest_wait)
        # Our own spacing is in the measure. Refusals that come at any pace must not feed on it.
        if sum(counts) < _POOR_STRETCH * len(counts) or (not self._gap and calls < _GOOD_STRETCH):
            self._gap = measured
        else:
            self._gap = min(self._gap, measured)
        # A small limit saves up little, so it would let too wide a gap pass for the right one.
        if calls > _FULL_STRETCH:
            self._gap *= _FULL_STRETCH / calls
