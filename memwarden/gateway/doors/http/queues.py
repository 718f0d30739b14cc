"""Requests wait here for a thread, each principal and tenant within a share of its own.

1. A request takes a `Place`, or is refused at once if its principal, its tenant or the process has
   too many requests or bytes open.
2. It waits in a lane. A free thread goes to the tenant, and then the principal, that runs least.
3. While it runs, it gives way at each checkpoint to callers who have far less open.
4. If its caller hangs up, it leaves the lane, or ends at its next checkpoint.

Only the event loop changes this state. A worker thread reads it, and nothing more.
"""

import asyncio
import time
from collections import Counter, deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Literal, NamedTuple, TypeVar

from anyio import CapacityLimiter, to_thread

from memwarden import pacing
from memwarden.errors import MemwardenError, RateLimited, Unavailable
from memwarden.gateway.settings import Settings

T = TypeVar("T")
LaneName = Literal["quick", "slow", "bulk", "waiting"]

THREADS_A_PRINCIPAL = 8
SMALL_BODY_BYTES = 32 * 1024
_BODIES_A_PRINCIPAL = 2  # of the largest size
_FAR_LESS = 4  # times less open
_PAUSE_SECONDS = 0.002
_FIRST_PAUSE_SECONDS = 0.05
_PAUSED_SHARE = 0.75  # of its time, at most


class HungUp(MemwardenError):
    """Nobody waits for the answer. Only the log and the metrics see the status."""

    status = 499
    title = "The caller hung up"


class Share(NamedTuple):
    """Whose request it is."""

    tenant: str
    principal: str


class _Limits(NamedTuple):
    principal: int
    tenant: int
    process: int


class _Tally:
    """An amount in use, for each principal, for each tenant and in all."""

    def __init__(self, limits: _Limits) -> None:
        self._limits = limits
        self.by_principal: Counter[Share] = Counter()
        self.by_tenant: Counter[str] = Counter()
        self._total = 0

    def add(self, share: Share, amount: int) -> None:
        self._total += amount
        self.by_tenant[share.tenant] += amount
        self.by_principal[share] += amount
        if not self.by_principal[share]:
            del self.by_principal[share]
        if not self.by_tenant[share.tenant]:
            del self.by_tenant[share.tenant]

    def whose_limit(self, share: Share, amount: int) -> str | None:
        """Whose limit that much more would pass, if anyone's."""
        if self.by_principal[share] + amount > self._limits.principal:
            return "principal"
        if self.by_tenant[share.tenant] + amount > self._limits.tenant:
            return "tenant"
        if self._total + amount > self._limits.process:
            return "process"
        return None


class _Lane:
    """Some threads, and the requests that wait for one."""

    def __init__(self, threads: _Limits) -> None:
        self.limiter = CapacityLimiter(threads.process)
        self.running = _Tally(threads)
        self._waiting: dict[Share, deque[asyncio.Future[None]]] = {}  # the last served is last

    def try_to_enter(self, share: Share) -> bool:
        if self.running.whose_limit(share, 1):
            return False
        self.running.add(share, 1)
        return True

    async def wait(self, share: Share, hung_up: asyncio.Future[Any]) -> None:
        turn: asyncio.Future[None] = asyncio.Future()
        self._waiting.setdefault(share, deque()).append(turn)
        try:
            await asyncio.wait([turn, hung_up], return_when=asyncio.FIRST_COMPLETED)
            if hung_up.done():
                raise HungUp
        except BaseException:
            if turn.done():
                self.leave(share)
            else:
                self._withdraw(share, turn)
            raise

    def leave(self, share: Share) -> None:
        self.running.add(share, -1)
        for waiter in sorted(self._waiting, key=self._load):
            if self.try_to_enter(waiter):
                turn = self._waiting[waiter][0]
                self._withdraw(waiter, turn)
                turn.set_result(None)
                return

    def _load(self, share: Share) -> tuple[int, int]:
        return self.running.by_tenant[share.tenant], self.running.by_principal[share]

    def _withdraw(self, share: Share, turn: asyncio.Future[None]) -> None:
        turns = self._waiting.pop(share)
        turns.remove(turn)
        if turns:
            self._waiting[share] = turns


class Queues:
    """The open requests of one process.

    The lanes are separate, so that neither long writes nor waiting officers hold up a search.
    """

    def __init__(self, settings: Settings) -> None:
        most = settings.max_open_requests
        self.requests = _Tally(_Limits(most, 3 * most, 4 * most))
        most = _BODIES_A_PRINCIPAL * settings.max_request_bytes
        self.bytes = _Tally(_Limits(most, 3 * most, 4 * most))
        threads = _Limits(THREADS_A_PRINCIPAL, THREADS_A_PRINCIPAL + 2, THREADS_A_PRINCIPAL + 4)
        self.lanes: dict[LaneName, _Lane] = {
            "quick": _Lane(threads),
            "slow": _Lane(threads),
            "bulk": _Lane(_Limits(2, 3, 4)),  # each may hold many times its body in memory
            "waiting": _Lane(threads),
        }

    @contextmanager
    def place(self, share: Share, *, under_way: bool = False) -> Iterator["Place"]:
        """Count a request as open. One that is `under_way` is never refused."""
        if not under_way:
            _refuse_past(self.requests.whose_limit(share, 1), "requests")
        self.requests.add(share, 1)
        place = Place(self, share)
        try:
            yield place
        finally:
            self.requests.add(share, -1)
            self.bytes.add(share, -place.body_bytes)

    def weight(self, share: Share) -> int:
        """How much a principal has open, counted in small requests."""
        large = self.bytes.by_principal[share] // SMALL_BODY_BYTES
        return self.requests.by_principal[share] + _FAR_LESS * large

    def runs_lighter_than(self, share: Share) -> bool:
        """Whether a small request runs for someone who has far less open."""
        weight = self.weight(share)
        if weight < _FAR_LESS:
            return False
        running = [*self.lanes["quick"].running.by_principal]
        running += self.lanes["slow"].running.by_principal
        return any(_FAR_LESS * self.weight(other) <= weight for other in running)


class Place:
    """One open request."""

    def __init__(self, queues: Queues, share: Share) -> None:
        self._queues = queues
        self._share = share
        self.body_bytes = 0
        self._started = 0.0
        self._paused = 0.0

    def make_room(self, body_bytes: int) -> None:
        """Count the body as at least this large, or refuse the request."""
        more = body_bytes - self.body_bytes
        if more > 0:
            if body_bytes > SMALL_BODY_BYTES:
                _refuse_past(self._queues.bytes.whose_limit(self._share, more), "large requests")
            self._queues.bytes.add(self._share, more)
            self.body_bytes = body_bytes

    async def run(
        self, name: LaneName, work: Callable[[], T], hung_up: asyncio.Future[Any] | None = None
    ) -> T:
        """Run `work` on a thread when its turn comes. Without `hung_up`, it is never given up."""
        if name == "slow" and self.body_bytes > SMALL_BODY_BYTES:
            name = "bulk"
        lane = self._queues.lanes[name]
        if not lane.try_to_enter(self._share):
            await lane.wait(self._share, hung_up or asyncio.Future())
        try:
            return await to_thread.run_sync(self._paced, work, hung_up, limiter=lane.limiter)
        finally:
            lane.leave(self._share)

    def _paced(self, work: Callable[[], T], hung_up: asyncio.Future[Any] | None) -> T:
        def at_checkpoint() -> None:
            self._give_way()
            if hung_up is not None and hung_up.done():
                raise HungUp

        self._started = time.monotonic()
        self._paused = 0.0
        with pacing.paced_by(at_checkpoint):
            pacing.checkpoint()
            return work()

    def _give_way(self) -> None:
        """Threads share one interpreter, so a small request is quick only while others rest."""
        while self._queues.runs_lighter_than(self._share):
            now = time.monotonic()
            if self._paused > _FIRST_PAUSE_SECONDS + _PAUSED_SHARE * (now - self._started):
                return
            time.sleep(_PAUSE_SECONDS)
            self._paused += time.monotonic() - now


def _refuse_past(whose_limit: str | None, what: str) -> None:
    if whose_limit == "process":
        raise Unavailable(f"This gateway has too many {what} open. Try again in a moment.")
    if whose_limit is not None:
        raise RateLimited(f"This {whose_limit} has too many {what} open. Send fewer at a time.")
