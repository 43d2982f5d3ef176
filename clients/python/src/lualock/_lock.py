"""A hold on a lock: its deadline, its renewal and its release."""

from __future__ import annotations

import threading
import time
from types import TracebackType

import redis

from ._clock import CLOCK_CHECK, Moment
from ._errors import LostError
from ._protocol import Claim, Granted, log
from ._server import RESEND_PAUSE, Server, resending, went_unanswered
from ._terms import lease_seconds, wait_seconds

# The part of a lease that we rely on. The rest is the margin.
TRUSTED = 0.9


class Lock:
    """A hold, made by Client. Any thread may use it.

    A with statement renews the lease, and releases the lock at its end.
    Outside one, the lease runs out unless it is extended.
    """

    def __init__(self, server: Server, claim: Claim, grant: Granted) -> None:
        self._server = server
        self._claim = claim
        self._fence = grant.fence
        # Guards the next four. It is never held over I/O, and each reader compares the
        # deadline with the clocks itself, so no stuck call or late thread can hide a loss.
        self._state = threading.Condition()
        self._deadline = grant.sent.plus(claim.ttl * TRUSTED)
        self._loss: str | None = None
        self._renewal_fault: redis.RedisError | None = None
        self._released = False
        # Held over each call, so that no extend follows the release. Guards the next two.
        self._sending = threading.Lock()
        self._release_done = False
        self._release_fault: redis.RedisError | None = None

    @property
    def name(self) -> bytes:
        """The lock's key."""
        return self._claim.name

    @property
    def token(self) -> bytes:
        """The key's value: a version 7 UUID, and after a space the label if there is one."""
        return self._claim.token

    @property
    def fence(self) -> int | None:
        """A number above every earlier fence of this name, if one was asked for."""
        return self._fence

    @property
    def held(self) -> bool:
        """Whether the lock can be trusted now. It sends nothing, and False is final."""
        with self._state:
            if not self._released and self._deadline.remaining() <= 0:
                self._lose("its lease ran out")
            return not self._released and self._loss is None

    def wait_lost(self, timeout: float | None = None) -> bool:
        """Returns True once the lock is lost, or False on release or after timeout seconds."""
        until = time.monotonic() + wait_seconds(timeout)
        with self._state:
            while self.held and time.monotonic() < until:
                pause = min(until - time.monotonic(), self._deadline.remaining())
                self._state.wait(min(CLOCK_CHECK, pause))
            return self._loss is not None

    def extend(self, ttl: float | None = None) -> None:
        """Makes the lease last at least ttl seconds from now, by default its first TTL.

        Raises LostError if the hold has ended.
        """
        lease = self._claim.ttl if ttl is None else lease_seconds(ttl)
        resending(lambda: self._extend_once(lease))

    def release(self) -> None:
        """Stops renewal, and frees the lock or hands it to the next waiter.

        Raises LostError if the lock was lost. A second call repeats the first one's answer.
        """
        with self._state:
            # Reading held records a deadline that has passed. Later ones no longer matter.
            if self.held:
                self._state.notify_all()
            self._released = True
        with self._sending:
            if not self._release_done:
                try:
                    self._send_release()
                except redis.RedisError as error:
                    self._release_fault = error
                self._release_done = True
        if self._loss is not None:
            raise self._ended() from self._renewal_fault
        if self._release_fault is not None:
            raise self._release_fault

    def __enter__(self) -> Lock:
        if not self.held:
            self.release()
            raise self._ended()
        threading.Thread(target=self._renew, name="lualock renewal", daemon=True).start()
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        raised: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        try:
            self.release()
        except LostError as error:
            if raised is None:
                raise
            log.warning("%s", error)
        except redis.RedisError as error:
            # The work was done under the lock, so it must not look failed.
            log.warning("lock %r was not released, and will expire: %s", self.name, error)

    def _renew(self) -> None:
        ttl = self._claim.ttl
        not_before = 0.0
        while True:
            with self._state:
                if not self.held:
                    return
                due = self._deadline.plus(ttl / 3 - ttl * TRUSTED)
                pause = max(due.remaining(), not_before - time.monotonic())
                if pause > 0:
                    self._state.wait(min(pause, CLOCK_CHECK))
                    continue
            try:
                self._extend_once(ttl)
            except LostError:
                return
            except redis.RedisError as error:
                not_before = time.monotonic() + min(ttl / 10, RESEND_PAUSE)
                with self._state:
                    self._renewal_fault = error

    def _extend_once(self, ttl: float) -> None:
        with self._sending:
            if not self.held:
                raise self._ended()
            with self._server.connect() as client:
                sent = Moment.now()
                extended = self._claim.extend(client, ttl)
            with self._state:
                if not extended:
                    self._lose("the server no longer has our token")
                if not self.held:
                    raise self._ended()
                self._deadline = self._deadline.or_later(sent.plus(ttl * TRUSTED))
                self._renewal_fault = None

    def _send_release(self) -> None:
        # An attempt whose reply was lost may have freed the lock, and then the next one answers 0.
        # That is no loss, but only if the attempt left while the lock could still be trusted.
        sent_in_time = excused = False

        def before_send() -> None:
            nonlocal sent_in_time
            with self._state:
                sent_in_time = self._deadline.remaining() > 0

        def attempt() -> bool:
            nonlocal excused
            with self._server.connect() as client:
                try:
                    return self._claim.release(client, before_send)
                except redis.RedisError as error:
                    if sent_in_time and went_unanswered(error):
                        excused = True
                    raise

        freed = resending(attempt)
        with self._state:
            if not freed and not excused:
                self._lose("the release did not find our token")

    def _lose(self, reason: str) -> None:
        self._loss = self._loss or reason
        self._state.notify_all()

    def _ended(self) -> LostError:
        how = f"was lost: {self._loss}" if self._loss else "was released"
        return LostError(f"lock {self.name!r} {how}")
