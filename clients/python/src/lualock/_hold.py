"""A hold on a lock: its deadline, its renewal and its release."""

from __future__ import annotations

import os
import time
from collections.abc import Callable

import redis

from . import _protocol
from ._claim import Claim, Granted
from ._clock import CLOCK_CHECK, Moment
from ._engine import Engine
from ._errors import InvalidError, LostError
from ._log import log
from ._request import Effect
from ._router import Call
from ._runtime import Latch
from ._terms import lease_seconds
from ._timers import Timer

# The safety margin, as a fraction of the lease.
MARGIN = 0.1
MAX_RENEWAL_PAUSE = 0.25
# If a renewal hangs, we start a second one beside it, which uses another connection.
MAX_RENEWALS = 2
# How long a release waits for an extension that is in flight, so as not to overtake it.
EXTENSION_WAIT = 0.1
# How long we try to release an old token. It is short, to leave time for the hold's own release.
OLD_TOKEN_SPAN = 1.0
LONGEST_RELEASE = 30.0


class Hold:
    """The state of one hold. It lasts until it is lost or released, and both are final.

    Each method is given the engine to use. An engine belongs to one process or one event loop, and
    a hold can be used after a fork or on another loop.
    """

    def __init__(self, engine: Engine, claim: Claim, grant: Granted) -> None:
        self.name = claim.name
        self.token = claim.token
        self.fence = grant.fence
        self.on_loss: Callable[[], None] | None = None  # called while the hold is being renewed
        self._claim = claim
        self._terms = terms = claim.terms
        self._pid = engine.pid
        self._deadline = grant.sent.plus(terms.first_lease * (1 - MARGIN))
        self._granted_at = grant.sent
        self._keep_until = time.monotonic() + terms.min_hold
        self._loss: str | None = None
        self._released = False
        self._ended = Latch()

        self._renew_at = grant.sent.plus(terms.ttl / 3)
        self._timer: Timer | None = None
        self._extensions: list[Call] = []  # those that are on their way
        self._renewals = 0
        self._renewal_fault: Exception | None = None

        self._release_done: Latch | None = None
        self._release_fault: Exception | None = None
        self._release_excused = False

    @property
    def held(self) -> bool:
        """Any thread may read this. It reads the clocks, so no stuck call can hide a loss."""
        return self.trusted() and not self.inherited

    @property
    def inherited(self) -> bool:
        """Whether this process is a forked child, which cannot see its parent release the lock."""
        return os.getpid() != self._pid

    @property
    def _hold_end(self) -> Moment:
        return self._granted_at.plus(self._terms.max_hold)

    async def enter(self, engine: Engine) -> None:
        """Starts the renewals of a with block."""
        if engine.pid != self._pid:
            if self._timer is not None:
                raise LostError(f"lock {self.name!r} belongs to a block of the parent process")
            # The child's block takes the hold over. The parent may have released the lock since the
            # fork, so we ask the server first.
            await self.extend(engine, None)
            self._pid = engine.pid
        if not self.trusted():
            await self.release(engine)
            raise self._ended_error()
        self._tick(engine)

    async def exit(self, engine: Engine, failed: bool) -> None:
        """Ends a with block. If the block has failed, its own error is the one to raise."""
        if engine.pid != self._pid:
            return
        try:
            await self.release(engine)
        except LostError as error:
            if not failed:
                raise
            log.warning("%s", error)
        except redis.RedisError as error:
            # The work was done under the lock, so it must not look failed.
            log.warning("lock %r was not released, and will expire: %s", self.name, error)

    async def wait_lost(self, engine: Engine, timeout: float) -> bool:
        until = time.monotonic() + timeout
        while self.held and (left := until - time.monotonic()) > 0:
            pause = min(left, self._deadline.remaining(), CLOCK_CHECK)
            await engine.runtime.wait(self._ended, pause)
        return self._loss is not None or self.inherited and not self._released

    async def extend(self, engine: Engine, ttl: float | None) -> None:
        lease = self._terms.ttl if ttl is None else lease_seconds(ttl)
        if ttl is not None and self.trusted() and lease > (left := self._hold_end.remaining()):
            raise InvalidError(f"a ttl of {ttl} s reaches past max_hold, with {left:.3f} s left")
        await engine.router.resending(lambda: self._extend(engine, lease))

    async def release(self, engine: Engine) -> None:
        if self._release_done is None:
            done = Latch()
            try:
                self._release_done = done
                await self._release(engine, done)
            except BaseException as error:
                # The caller was interrupted or cancelled, and the release goes on without it.
                if not done.is_set and not isinstance(error, GeneratorExit):
                    self._release_done = done
                    await engine.clean_up(self._release_in_background(engine, done))
                raise
        else:
            await engine.runtime.wait(self._release_done, LONGEST_RELEASE)
            if not self._release_done.is_set:
                raise redis.TimeoutError("Timeout waiting for an earlier release")
        if self._loss is not None:
            raise self._ended_error() from self._renewal_fault
        if self._release_fault is not None:
            raise self._release_fault

    def abandon(self) -> None:
        """Stops the renewals, so that the lease runs out if no release gets through."""
        try:
            # Record a loss if the deadline has passed. From here on, it no longer counts as one.
            self.trusted()
        finally:
            self._released = True  # even after Ctrl-C

    def trusted(self) -> bool:
        """Whether the hold may still be relied on. If the deadline has passed, it records the loss.
        """
        if self._released or self._loss:
            return False
        if self._deadline.remaining() > 0:
            return True
        at_end = self._hold_end.remaining() <= self._terms.first_lease * MARGIN
        self._loss = "it reached its max_hold" if at_end else "its lease ran out"
        return False

    def _tick(self, engine: Engine) -> None:
        """Starts a renewal that is due, and signals a loss. It never waits for the server."""
        if self._timer is not None:
            self._timer.cancel()
        if not self.trusted():
            self._signal_end()
            return
        due = self._renew_at.remaining()
        if due <= 0:
            due = min(self._terms.ttl / 6, CLOCK_CHECK)
            self._renew_at = Moment.now().plus(due)
            if self._renewals < MAX_RENEWALS:
                engine.runtime.spawn(self._renew(engine))
                self._renewals += 1
        pause = min(due, self._deadline.remaining(), CLOCK_CHECK)
        self._timer = engine.runtime.call_later(pause, lambda: self._tick(engine))

    async def _renew(self, engine: Engine) -> None:
        ttl = self._terms.ttl
        try:
            self._renew_at = (await self._extend(engine, ttl)).plus(ttl / 3)
        except LostError:
            pass
        except Exception as error:
            self._renewal_fault = error
            self._renew_at = Moment.now().plus(min(ttl / 10, MAX_RENEWAL_PAUSE))
            engine.not_renewed.sound(self.name, error)
        self._renewals -= 1
        self._tick(engine)

    async def _extend(self, engine: Engine, ttl: float) -> Moment:
        """Extends the lease once, and returns when the request was sent."""
        lease = ttl

        def before_write() -> float:
            nonlocal lease
            if not self.trusted():
                raise self._ended_error()  # Nothing may follow a release, not even an EVAL.
            lease = min(ttl, self._hold_end.remaining())
            return lease

        before_write()
        call = _protocol.extend(self.name, self.token, before_write)
        self._extensions.append(call)
        try:
            extended = await engine.router.run(call)
        finally:
            self._extensions.remove(call)
        # After a release, a 0 only means that the release got there first.
        if self.trusted() and not extended:
            self._loss = "the server no longer has our token"
        if not self.trusted():
            self._signal_end()
            raise self._ended_error()
        sent = call.requests[-1].sent
        self._deadline = self._deadline.or_later(sent.plus(lease - ttl * MARGIN))
        self._renewal_fault = None
        return sent

    async def _release_in_background(self, engine: Engine, done: Latch) -> None:
        try:
            await self._release(engine, done)
        except Exception as error:
            self._release_fault = error
            done.set()
        if self._release_fault:
            engine.not_released.sound(self.name, self._release_fault)

    async def _release(self, engine: Engine, done: Latch) -> None:
        self.abandon()
        self._signal_end()
        if self._timer is not None:
            self._timer.cancel()
        for call in self._extensions[:]:
            if call.requests and call.requests[-1].was_written():
                await engine.runtime.wait(call.requests[-1].done, EXTENSION_WAIT)
        if self._claim.old_tokens:
            await self._claim.release_old_tokens(engine, OLD_TOKEN_SPAN)
        try:
            # A lost lock is released too, since the server may still have it under our token.
            freed = await engine.router.resending(lambda: self._send_release(engine))
            if not freed and not self._release_excused:
                self._loss = self._loss or "the release did not find our token"
        except redis.RedisError as error:
            self._release_fault = error
        done.set()

    async def _send_release(self, engine: Engine) -> bool:
        # An attempt whose reply was lost may have freed the lock, and then the next one answers 0.
        # That is no loss, but only if the attempt left while the lock could still be trusted.
        in_time = False

        def before_write() -> float:
            nonlocal in_time
            in_time = self._deadline.remaining() > 0
            return self._keep_until - time.monotonic()

        call = _protocol.release(self.name, self.token, before_write)
        try:
            return bool(await engine.router.run(call))
        except BaseException:
            if call.requests:
                last = call.requests[-1]
                if last.reply == 1 or in_time and last.effect is Effect.UNANSWERED:
                    self._release_excused = True
            raise

    def _signal_end(self) -> None:
        self._ended.set()
        callback, self.on_loss = self.on_loss, None
        if callback and not self._released:
            callback()

    def _ended_error(self) -> LostError:
        how = f"was lost: {self._loss}" if self._loss else "was released"
        return LostError(f"lock {self.name!r} {how}")


class LockView:
    """What the locks of both clients tell about their hold."""

    _hold: Hold

    @property
    def name(self) -> bytes:
        """The lock's key."""
        return self._hold.name

    @property
    def token(self) -> bytes:
        """The key's value: a version 7 UUID, and after a space the label if there is one."""
        return self._hold.token

    @property
    def fence(self) -> int | None:
        """A number above every earlier fence of this name, if one was asked for."""
        return self._hold.fence

    @property
    def held(self) -> bool:
        """Whether the lock can be trusted now. It sends nothing, and False is final."""
        return self._hold.held
