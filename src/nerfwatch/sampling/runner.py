"""Making a run's calls side by side, each sample on disk as it arrives."""

import asyncio
import signal
import threading
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from nerfwatch.errors import Cause, NerfwatchError, RunStopped
from nerfwatch.ledger import Run, read_run
from nerfwatch.records import Failure, Outcome, Sample
from nerfwatch.sampling.brake import Brake
from nerfwatch.sampling.budget import Budget
from nerfwatch.sampling.job import Call
from nerfwatch.sampling.outlook import Outlook
from nerfwatch.sampling.progress import RunProgress, say
from nerfwatch.sampling.sampler import Sampler

_OUTAGE = 8  # Samples of one arm lost or rejected in a row.
_WAITING = "Stopping. Waiting for the calls that are already sent, since they are paid for."


class Runner:
    """One open run. Get one from `open_run`."""

    def __init__(
        self, loop: asyncio.Runner, sampler: Sampler, brake: Brake, budget: Budget
    ) -> None:
        self._loop, self._sampler, self._brake, self._budget = loop, sampler, brake, budget
        self._outlook = Outlook(sampler, budget)
        self._lost: Counter[str] = Counter()
        self._expect_failures = False
        self.writer = sampler.writer

    @property
    def stopped(self) -> Cause | None:
        """What cut the run short, if anything did."""
        return self._brake.stopped

    @property
    def why(self) -> str:
        """Why calls are left, in a sentence, if the run was cut short."""
        return self._brake.why

    def run(self) -> Run:
        return read_run(self.writer.path, every_line=False)

    def announce(self, calls: Sequence[Call]) -> None:
        """Say what the calls still to be made should cost.

        If that will not fit, a new run is refused, and one that has begun goes as far as it can.
        """
        self._outlook.announce(calls)

    def ask(
        self,
        calls: Sequence[Call],
        until: Callable[[Call, Sample], bool] | None = None,
        wanted: Callable[[Call], bool] = lambda call: True,
        *,
        expect_failures: bool = False,
    ) -> list[Sample]:
        """The samples for `calls`, in their order. Those on record are not bought again.

        `until` sees each sample as it arrives, and returns true when no more are needed.
        `wanted` is asked just before each call. Samples that were not taken are left out.
        With `expect_failures` the calls are few and may all fail, which is then no outage.
        """
        self._brake.carry_on()
        self._expect_failures = expect_failures
        recorded, stopped_before = self._sampler.recorded, self.stopped

        def arrived(call: Call) -> None:
            if until and until(call, recorded[call.slot]):
                self._brake.decided()

        left = []
        for call in calls:
            if self._sampler.has(call.slot):
                arrived(call)
            else:
                left.append(call)
        # Calls that failed before go last, so that they cannot keep the others from being made.
        if until is None:
            left.sort(key=lambda call: call.slot in recorded)
        with RunProgress(len(calls), len(calls) - len(left)) as progress, self._heeding_sigterm():
            self._loop.run(self._work_through(filter(wanted, left), arrived, progress))
        if self._sampler.job.interrupted.is_set():
            raise KeyboardInterrupt
        if self.stopped is Cause.CAP and not stopped_before:
            self._brake.why += self._outlook.cap_that_would_do(calls)
        return [recorded[call.slot] for call in calls if call.slot in recorded]

    @contextmanager
    def _heeding_sigterm(self) -> Iterator[None]:
        """As Ctrl-C, except that a second one drops nothing: `timeout` itself sends two."""
        if threading.current_thread() is not threading.main_thread():  # Only it gets signals.
            yield
            return
        terminated = threading.Event()

        def wind_down() -> None:
            self._brake.halt()
            say(_WAITING)

        def on_signal(*_: object) -> None:
            if not terminated.is_set():
                terminated.set()
                self._loop.get_loop().call_soon_threadsafe(wind_down)

        before = signal.signal(signal.SIGTERM, on_signal)
        try:
            yield
        finally:
            signal.signal(signal.SIGTERM, before)
        if terminated.is_set():
            raise KeyboardInterrupt

    async def _work_through(
        self, calls: Iterator[Call], arrived: Callable[[Call], None], progress: RunProgress
    ) -> None:
        async def work() -> None:
            try:
                while not self._brake.halted and (call := next(calls, None)):
                    if sample := await self._sampler.take(call):
                        progress.advance(self._budget.spent.dollars)
                        arrived(call)
                        self._outlook.mend()
                        self._watch_for_outage(sample)
            except Exception:
                self._brake.halt()
                raise

        workers = [asyncio.create_task(work()) for _ in range(self._sampler.job.limits.concurrency)]
        try:
            await asyncio.wait(workers)
        except asyncio.CancelledError:
            self._brake.halt()
            say(f"{_WAITING} Press Ctrl-C again to drop them.")
            await asyncio.wait(workers)
            raise
        finally:
            errors = [w.exception() for w in workers if w.done() and not w.cancelled()]
        for error in filter(None, errors):
            if isinstance(error, NerfwatchError):
                raise type(error)(self._sampler.scrub(str(error)), error.cause) from None
            raise error

    def _watch_for_outage(self, sample: Sample) -> None:
        if self._expect_failures:
            return
        arm, rejected = sample.arm, sample.outcome is Outcome.REJECTED
        if sample.answered and not rejected:
            self._lost[arm] = 0
            return
        self._lost[arm] += 1
        if self._lost[arm] < _OUTAGE:
            return
        fate = "were paid for and rejected" if rejected else "failed"
        what = f"{_OUTAGE} calls in a row to {arm} {fate} ({sample.reason})."
        if not rejected and sample.failures[-1] is Failure.BAD_REQUEST:
            advice = "Check the model's settings against the server's message above."
            raise RunStopped(f"{what} {advice}", Cause.OUTAGE)
        self._brake.stop(Cause.OUTAGE, what)
