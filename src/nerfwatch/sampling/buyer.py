"""Buying one reply: reserve, wait for a turn, record, send, settle, and retry in plain sight."""

import random
import shutil
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from nerfwatch.errors import Cause, NerfwatchError, RunStopped
from nerfwatch.ledger import Ledger, Run, RunWriter, read_run
from nerfwatch.programs.place import WrongVersion
from nerfwatch.providers import CallFailed, Chat, Connection
from nerfwatch.records import JUDGE, Failure, Reply, Slot
from nerfwatch.sampling.brake import Brake
from nerfwatch.sampling.budget import Amount, Budget, Tariff
from nerfwatch.sampling.line import Endpoint, Line
from nerfwatch.sampling.progress import say
from nerfwatch.text import money

_ATTEMPTS = 4
# A call is given up after so many refusals while its model answers nobody, or so many in all.
_REFUSALS_IN_SILENCE, _REFUSALS = 8, 40
_FIRST_WAIT, _LONGEST_BACKOFF = 0.5, 30.0
_CALLS_TOLD = 5  # Of each model, the calls whose retries are printed.
_LONGEST_WAIT = 600.0  # Past this, the run stops and can be resumed.
# Megabytes of free disk: for whatever else writes to it, and for each reply that is on its way.
_SPARE_DISK, _DISK_A_CALL = 20, 1


@dataclass(frozen=True)
class Purchase:
    result: Reply | CallFailed
    cost: float  # Of every attempt.
    latency: float  # Of the last attempt.
    attempts: int = 1
    failures: tuple[Failure, ...] = ()
    time: str | None = None  # When the reply came.


class Buyer:
    def __init__(
        self,
        connections: Mapping[str, Connection],
        tariffs: Mapping[str, Tariff],
        budget: Budget,
        brake: Brake,
        writer: RunWriter,
        timeout: float,
        scrub: Callable[[str], str],
    ) -> None:
        self._budget, self._brake, self._writer = budget, brake, writer
        self._timeout, self._scrub, self._jitter = timeout, scrub, random.Random()
        self._unbilled = Amount()  # The reserves of calls that have been sent.
        self._outages: set[tuple[str, int]] = set()  # A model, and its replies until then.
        self._retried: dict[str, set[Slot]] = defaultdict(set)
        endpoints: dict[str, Endpoint] = {}
        self._lines = {}
        for name, connection in connections.items():
            provider = tariffs[name].provider
            server = provider.conditions().get("endpoint", provider.arm.model)
            endpoint = endpoints.setdefault(server, Endpoint(provider.most_at_once()))
            self._lines[name] = Line(connection, tariffs[name], endpoint)
        run = read_run(writer.path, every_line=False)
        self._without_bill = _cut_off(run, writer.ledger)  # Calls counted at their reserve.
        for overrun in run.lines("overrun"):
            if line := self._lines.get(overrun["arm"]):
                line.least_reserve = Amount(overrun["reserve"])

    async def buy(self, arm: str, slot: Slot, chat: Chat) -> Purchase | None:
        """A reply from `arm` for `slot`, or the last failure. None if the run stopped first."""
        try:
            return await self._buy(arm, slot, chat)
        except NerfwatchError:
            # Its reserve was given back. Without this line, a resume would count it as spent.
            self._record_failure(arm, slot, reason="run stopped")
            raise

    async def _buy(self, arm: str, slot: Slot, chat: Chat) -> Purchase | None:
        line, cost = self._lines[arm], 0.0
        failures: list[Failure] = []
        refusals: Counter[int] = Counter()  # By how many replies the model had given by then.
        while True:
            async with line.endpoint.places:
                attempt = await self._attempt(arm, chat)
            if attempt is None:
                return None
            cost += attempt.cost
            attempts, result = len(failures) + 1, attempt.result
            if isinstance(result, Reply):
                return Purchase(result, cost, attempt.latency, attempts, tuple(failures))
            failures.append(result.code)
            self._record_failure(arm, slot, reason=result.reason, code=result.code)
            if refused := result.code is Failure.RATE_LIMITED:
                refusals[line.replies] += 1
                tries, most = refusals[line.replies], _REFUSALS_IN_SILENCE
            else:
                tries, most = attempts - refusals.total(), _ATTEMPTS
            what = f"{arm}, question {slot.item}: {result.reason}."
            if not result.retry or tries >= most or refusals.total() >= _REFUSALS:
                self._say(what, "It is recorded as a failed call.", result.detail)
                return Purchase(result, cost, attempt.latency, attempts, tuple(failures))
            wait = result.retry_after or min(_FIRST_WAIT * 2 ** (tries - 1), _LONGEST_BACKOFF)
            if wait > _LONGEST_WAIT:
                why = f"{arm} asks for a wait of {wait / 60:,.0f} minutes ({result.reason})."
                self._brake.stop(Cause.OUTAGE, why)
                return None
            if self._is_news(arm, result) and self._is_among_first(arm, slot):
                detail = result.detail if attempts == 1 else ""
                self._say(what, f"Retrying in {wait:.1f} s (attempt {attempts + 1}).", detail)
            if refused:
                now = time.monotonic()
                line.endpoint.pace.refused(now - attempt.latency, now, wait)
            else:
                await self._brake.sleep(wait * self._jitter.uniform(1, 1.25))

    async def _attempt(self, arm: str, chat: Chat) -> Purchase | None:
        if self._brake.halted:
            return None
        line = self._lines[arm]
        claim = await self._budget.admit(lambda: line.claim(chat))
        if claim is None:
            self._brake.stop(Cause.CAP, self._capped(line.claim(chat).reserve))
            return None
        reserve = claim.reserve
        billed = booked = Amount()
        try:
            if not await self._turn(line.endpoint):
                return None
            self._check_disk()
            # On disk before it is sent: a call that a kill cuts off still counts against the cap.
            billed = booked = reserve
            self._unbilled += booked
            self._carry_totals()
            self._writer.append("call", {})
            result, latency = await line.ask(chat, self._timeout)
            if isinstance(result, Reply):
                billed = line.tariff.bill(result) or reserve
            elif result.billed:
                self._without_bill += 1
            else:
                billed = Amount()
        except NerfwatchError as error:
            if not isinstance(error, WrongVersion):  # Any other comes before the model has run.
                billed = Amount()
            raise
        finally:
            self._unbilled -= booked
            self._budget.settle(claim, billed)
            self._carry_totals()
        if not billed.fits(reserve):
            line.least_reserve = line.least_reserve.at_least(billed)
        if billed.dollars > reserve.dollars * (1 + 1e-9):
            self._overrun(arm, reserve, billed)
        return Purchase(result, billed.dollars, latency)

    async def _turn(self, endpoint: Endpoint) -> bool:
        """Wait until the endpoint has room. False if the call is no longer to be made."""
        async with endpoint.queue:
            while not self._brake.halted:
                now = time.monotonic()
                wait = endpoint.pace.opens_at() - now
                if wait <= 0:
                    endpoint.pace.leave(now)
                    return True
                await self._brake.sleep(wait)
        return False

    def _check_disk(self) -> None:
        """A reply that came to a full disk would have to be bought again."""
        needed, ledger = _SPARE_DISK + _DISK_A_CALL * self._budget.in_flight, self._writer.ledger
        for folder in (ledger.folder, ledger.private):
            total, _, free = shutil.disk_usage(folder) if folder.exists() else (0, 0, 0)
            if total and free < needed * 1e6:  # Some network file systems report no size.
                raise RunStopped(
                    f"The disk that holds {folder} has only {free / 1e6:.0f} MB free, so the run "
                    f"stopped before a paid reply could be lost. Free at least {needed} MB, then "
                    "run this again."
                )

    def _overrun(self, arm: str, reserve: Amount, billed: Amount) -> None:
        """The cap rests on the reserves, so it cannot be promised once one has been passed."""
        line = self._lines[arm]
        line.least_reserve = line.least_reserve.at_least(Amount(2 * billed.dollars))
        # The calls whose bill never came may have cost as much.
        self._budget.spent += Amount(billed.dollars - reserve.dollars) * self._without_bill
        self._without_bill = 0
        self._carry_totals()
        self._writer.append("overrun", {"arm": arm, "reserve": line.least_reserve.dollars})
        self._brake.stop(
            Cause.CAP,
            f"A call to {arm} cost {money(billed.dollars)}, though its price and token limit allow "
            f"only {money(reserve.dollars)}, so the run stopped to protect the spend cap. Check "
            f"the price. If you resume, {money(line.least_reserve.dollars)} is set aside for each "
            "call.",
        )

    def _capped(self, reserve: Amount) -> str:
        cap, spent = self._budget.cap, self._budget.spent
        if spent.tokens + reserve.tokens > cap.tokens:
            return f"The run stopped at its cap of {cap.tokens:,} output tokens."
        return (
            f"The run stopped at the spend cap of {money(cap.dollars)}: {money(spent.dollars)} is "
            f"spent, and one more call could cost {money(reserve.dollars)}."
        )

    def _carry_totals(self) -> None:
        booked = self._budget.spent + self._unbilled
        self._writer.spend, self._writer.plan_tokens = booked.dollars, booked.tokens

    def _record_failure(self, arm: str, slot: Slot, **facts: str) -> None:
        place = slot._replace(arm=JUDGE) if arm == JUDGE else slot
        self._writer.append("failure", place._asdict() | facts)

    def _is_news(self, arm: str, failure: CallFailed) -> bool:
        """A server that is down fails every attempt alike, and one line says as much."""
        if failure.code is not Failure.NO_CONNECTION:
            return True
        outage = arm, self._lines[arm].replies
        is_new = outage not in self._outages
        self._outages.add(outage)
        return is_new

    def _is_among_first(self, arm: str, slot: Slot) -> bool:
        """A line for every retry of a flaky server would bury all else."""
        retried = self._retried[arm]
        if slot not in retried and len(retried) == _CALLS_TOLD:
            self._say(f"More calls to {arm} are being retried. The ledger records each attempt.")
        retried.add(slot)
        return len(retried) <= _CALLS_TOLD

    def _say(self, *sentences: str) -> None:
        say(self._scrub(" ".join(sentences).strip()))


def _cut_off(run: Run, ledger: Ledger) -> int:
    """How many of the run's calls were sent and never came to anything, as after a kill."""
    sent, failed = (sum(map(len, run.blocks(kind))) for kind in ("call", "failure"))
    return max(sent - failed - len(ledger.kept(run.id)), 0)
