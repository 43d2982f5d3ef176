"""Asks for a lock until it is granted, or the caller's time is up."""

from __future__ import annotations

import random
import time
from contextlib import suppress

import redis

from . import _faults, _protocol
from ._claim import Claim, Granted
from ._clock import LONG_AGO, NEVER
from ._engine import Engine
from ._errors import HeldError, LostError
from ._hold import Hold
from ._line import Line
from ._protocol import Held
from ._request import ACQUIRING, HANDING_OFF
from ._router import RESEND_FOR
from ._runtime import Latch
from ._terms import Terms
from ._token import UUID_LENGTH

# How long a waiter pauses between two requests. Each request also refreshes its place.
REFRESH = 1.0  # It expects a message.
FOREIGN_POLL = 0.25  # The holder uses another library, whose release sends no message.
BLIND_POLL = 0.05  # It has no place or no subscription.
MIN_PAUSE = 0.02  # Its TTL is very short.
# With thousands of waiters each pauses longer, so that together they send about this many requests
# a second. Otherwise those would take all of this process's time.
REQUESTS_A_SECOND = 2000
MAX_REFRESH = 3.0
# The server may have to copy the key's value for each request, so we ask less often if it is large.
LARGE_VALUE = 64 << 10
PAUSE_PER_BYTE = 1e-7
MAX_LARGE_PAUSE = 30.0

# However short the caller's timeout, we wait this long for the answer to the first request, and to
# each later one.
FIRST_ANSWER = 1.0
LATER_ANSWER = 0.25
MAX_LATE_GRANTS = 3
# One script call removes at most 100 dead waiters from a queue, so we send this many at once.
SWEEPS = 16


async def acquire(engine: Engine, name: bytes, terms: Terms) -> Hold:
    claim = Claim(name, terms)
    waiter = _Waiter(engine, claim) if terms.timeout > 0 else None
    try:
        if waiter is None:
            return await _try(engine, claim)
        hold = await waiter.wait()
        waiter.leave()
        return hold
    except BaseException as error:
        if waiter is not None:
            waiter.leave()
        # A coroutine that is being closed cannot await anything.
        if claim.must_withdraw and not isinstance(error, GeneratorExit):
            await engine.clean_up(claim.withdraw(engine))
        raise


async def _try(engine: Engine, claim: Claim) -> Hold:
    answer = await engine.router.resending(lambda: _ask(engine, claim, False, ACQUIRING, NEVER))
    if isinstance(answer, Held):
        raise _held_error(claim, answer)
    hold = Hold(engine, claim, answer)
    if not hold.trusted():
        raise _too_late(claim)
    return hold


async def _ask(
    engine: Engine, claim: Claim, place: bool, lane: int, until: float
) -> Granted | Held:
    """Asks until the server grants the lock or names a holder."""
    began = time.monotonic()
    while True:
        answer = await claim.ask(engine, place, lane, until)
        if isinstance(answer, Granted) or not answer.unfinished or _is_over(began, until):
            return answer
        for _ in range(SWEEPS):
            engine.runtime.spawn(_sweep(engine, claim.name))


def _is_over(began: float, until: float) -> bool:
    return time.monotonic() >= min(until, began + 10 * RESEND_FOR)


async def _sweep(engine: Engine, name: bytes) -> None:
    """Makes the server remove dead waiters, by releasing a token that nobody can have."""
    with suppress(redis.RedisError):
        await engine.router.run(_protocol.release(name, b"lualock:nobody"))


def _held_error(claim: Claim, held: Held) -> HeldError:
    error = HeldError(claim.name, held.holder, held.remaining)
    error._found_limit, error._asked_limit = held.limit, claim.terms.limit
    return error


def _too_late(claim: Claim) -> LostError:
    return LostError(f"lock {claim.name!r} was granted too late for a ttl of {claim.terms.ttl} s")


class _Waiter:
    def __init__(self, engine: Engine, claim: Claim) -> None:
        self._engine = engine
        self._claim = claim
        self._began = time.monotonic()
        self._deadline = self._began + claim.terms.timeout
        self._turn = Latch()
        self._message = b""  # what a hand-off to our place publishes
        self._expects_message = False
        self._faults = 0
        self._late_grants = 0

    async def wait(self) -> Hold:
        lines, name = self._engine.lines, self._claim.name
        line = lines.get(name) or lines.setdefault(name, Line())
        line.join(self._turn)
        if not self._turn.is_set:
            await self._wait_in(line)
        obstacle: Exception | None = None
        lane = ACQUIRING
        while True:
            # A message can overtake the reply that confirms our place, so we register for it first.
            bell = self._new_bell()
            until = max(
                self._deadline, time.monotonic() + (LATER_ANSWER if obstacle else FIRST_ANSWER)
            )
            try:
                answer = await _ask(self._engine, self._claim, True, lane, until)
            except redis.RedisError as error:
                if not self._rides_out(error):
                    raise
                # A request that our own deadline has cut short says nothing about the server.
                if obstacle is None or time.monotonic() < until:
                    obstacle = error
                self._expects_message, pause = False, self._poll_interval()
            else:
                if isinstance(answer, Granted):
                    if hold := self._accept(answer, bell):
                        return hold
                    continue
                obstacle = _held_error(self._claim, answer)
                pause = self._pause_after(answer, line)
            line.obstacle = obstacle
            left = self._deadline - time.monotonic()
            if left <= 0:
                raise obstacle
            await self._engine.runtime.wait(bell, min(pause, left))
            # After a hand-off nobody can use the lock until we confirm it, so that request goes in
            # a lane ahead of ordinary acquires.
            handed_off = bell.is_set and self._expects_message and self._engine.inbox.listen()
            lane = HANDING_OFF if handed_off else ACQUIRING
            self._expects_message &= not bell.is_set

    async def _wait_in(self, line: Line) -> None:
        while not self._turn.is_set:
            left = self._deadline - time.monotonic()
            if left <= 0 and not line.obstacle:
                left = min(0.1, self._began + FIRST_ANSWER - time.monotonic())
            if left <= 0:
                raise self._error_in(line)
            await self._engine.runtime.wait(self._turn, left)

    def leave(self) -> None:
        """Leaves the line and the inbox, wherever wait has stopped. It is safe to call twice."""
        engine, name = self._engine, self._claim.name
        engine.inbox.leave(self._message)
        if line := engine.lines.get(name):
            line.leave(self._turn)
            if not line.asking:
                del engine.lines[name]

    def _error_in(self, line: Line) -> Exception:
        """Returns the error for a wait that ends in the line: a copy of another waiter's."""
        error = _faults.duplicate(line.obstacle or redis.TimeoutError("Timeout in the line"))
        if isinstance(error, HeldError):
            # That waiter may have asked for another limit than we did.
            error._asked_limit = self._claim.terms.limit
        return error

    def _new_bell(self) -> Latch:
        bells = self._engine.inbox.bells
        bells.pop(self._message, None)
        self._message = self._claim.token[:UUID_LENGTH]
        bell = bells[self._message] = Latch()
        return bell

    def _accept(self, grant: Granted, bell: Latch) -> Hold | None:
        """Returns the hold, or None if the grant came too late to be trusted.

        The caller then asks again, which gives the same token a new lease.
        """
        if grant.had and self._expects_message and not bell.is_set:
            self._engine.inbox.missed()
        self._expects_message = False
        hold = Hold(self._engine, self._claim, grant)
        if hold.trusted():
            return hold
        self._late_grants += 1
        if self._late_grants == MAX_LATE_GRANTS or time.monotonic() >= self._deadline:
            raise _too_late(self._claim)
        return None

    def _rides_out(self, error: Exception) -> bool:
        """Counts the error, and tells whether to go on waiting after it.

        A wrong address should fail early. So after the first few seconds, we wait only for a server
        that has answered before.
        """
        self._faults += 1
        if not _faults.is_transient(error):
            return False
        # A wait with no timeout might never end, so it needs an answer since it began. For other
        # waits, an answer to any earlier call is enough.
        since = self._began if self._deadline == NEVER else LONG_AGO
        early = self._faults == 1 or time.monotonic() < self._began + RESEND_FOR
        return early or self._engine.router.answered_at > since

    def _pause_after(self, held: Held, line: Line) -> float:
        inbox = self._engine.inbox
        if not held.queued:
            inbox.no_queue.sound(self._claim.name)
        self._expects_message = held.queued and inbox.listen()
        if not self._expects_message:
            pause = self._poll_interval()
        else:
            usual = REFRESH if _is_ours(held.holder) else FOREIGN_POLL
            pause = max(usual, min(len(inbox.bells) / REQUESTS_A_SECOND, MAX_REFRESH))
        if held.queued:
            # A hand-off lasts at most our TTL, and its message may be lost. We must ask before it
            # expires, or the next waiter gets our turn.
            pause = min(pause, max(self._claim.terms.first_lease / 3, MIN_PAUSE))
        if held.bytes_read > LARGE_VALUE:
            cost = held.bytes_read * len(line.asking) * PAUSE_PER_BYTE
            pause = max(pause, min(cost, MAX_LARGE_PAUSE))
        if held.remaining is not None and held.watch:
            pause = min(pause, held.remaining + 0.001)
        return pause

    def _poll_interval(self) -> float:
        crowd = len(self._engine.inbox.bells) / REQUESTS_A_SECOND
        return max(BLIND_POLL, min(2 * crowd, MAX_REFRESH / 1.5)) * (1 + _jitter.random() / 2)


# The random module's own generator belongs to the program, which may have seeded it.
_jitter = random.Random()


def _is_ours(token: bytes) -> bool:
    """Whether the token looks like a version 7 UUID, as those of lualock's clients are."""
    return token[8:9] == b"-" and token[13:15] == b"-7"
