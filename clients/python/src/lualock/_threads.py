"""The runtime for threads, and for gevent's greenlets once it has patched them."""

from __future__ import annotations

import importlib
import os
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Coroutine
from typing import Any, NamedTuple, TypeVar

from ._clock import NEVER
from ._errors import LockError
from ._log import log
from ._runtime import LONGEST_WAIT, Job, Latch
from ._settings import Endpoint
from ._thread_link import ThreadLink, suspend
from ._timers import Timer, Timers

T = TypeVar("T")

# A helper thread ends after it has had nothing to do for this long.
LINGER = 1.5


class _Threading(NamedTuple):
    """Threads or greenlets, whichever suits the program's sockets."""

    rlock: Callable[[], Any]
    lock: Callable[[], Any]
    ident: Callable[[], int]
    start: Callable[[Callable[[], None]], int | None]


def _threading() -> _Threading:
    monkey = sys.modules.get("gevent.monkey")
    if monkey and monkey.is_module_patched("socket") and not monkey.is_module_patched("threading"):
        # A socket of gevent's works only on the thread that made it.
        lock, thread = map(importlib.import_module, ["gevent.lock", "gevent.thread"])
        return _Threading(lock.RLock, thread.LockType, thread.get_ident, thread.start_new_thread)
    return _Threading(threading.RLock, threading.Lock, threading.get_ident, _start_thread)


def _start_thread(work: Callable[[], None]) -> int | None:
    helper = threading.Thread(target=work, name="lualock", daemon=True)
    helper.start()
    return helper.ident


class ThreadRuntime:
    """Runs a caller's coroutine on the caller's thread, and background jobs on helper threads.

    A coroutine runs with the mutex locked, and the mutex is unlocked at each await. A job that
    waits for a latch uses no thread. So there is one helper for each connection in use, and one
    more.
    """

    def __init__(self, *, may_start_threads: bool = True) -> None:
        self.threadless = not may_start_threads
        self._may_start_threads = may_start_threads
        self._pid = os.getpid()
        self._threading = _threading()
        # Guards the fields below, and all the state that the coroutines touch.
        self._mutex = self._threading.rlock()
        self._ready: deque[Job] = deque()
        self._timers = Timers()
        # When the newest short timer is due, even if it has been cancelled since.
        self._last_due = 0.0
        self._helpers: set[int] = set()
        # For each helper that is not blocked in I/O, when it will next look for work.
        self._free: dict[int | None, float] = {}
        self._bell = _Bell(self._threading)
        self._linger = LINGER

    def inherited(self) -> bool:
        """Whether this process is a fork of the one that made the runtime."""
        return os.getpid() != self._pid

    def would_wait_for_itself(self) -> bool:
        """Whether a call from this thread might wait for work that cannot go on.

        A signal handler or a __del__ method can run in the middle of our own code. And once the
        interpreter is shutting down, other threads stand still, perhaps with the mutex held.
        """
        helping = self._threading.ident() in self._helpers
        return bool(helping or self._mutex._is_owned() or sys.is_finalizing())

    def stop_lingering(self) -> None:
        """Ends the helpers as soon as they are idle. The garbage collector may call it anywhere."""
        self._linger = self._last_due = 0
        self._bell.ring()

    def run(self, coroutine: Coroutine[Any, Any, T]) -> T:
        """Runs the coroutine to its end. An interrupt, such as Ctrl-C, is raised inside it."""
        resume: Callable[[Any], Any] = coroutine.send
        value: Any = None
        what = None  # what the coroutine has last waited for
        while True:
            try:
                while what is None or not self.inherited():
                    with self._mutex:
                        what, argument = resume(value)
                    resume, value = coroutine.send, None
                    if type(what) is Latch:
                        self._block(what, argument)
                    else:
                        value = what(argument)
                break
            except StopIteration as end:
                result: T = end.value
                return result
            except BaseException as error:
                if coroutine.cr_frame is None:  # type: ignore[attr-defined]
                    value = None  # or the error and this frame would keep each other alive
                    raise
                resume, value = coroutine.throw, error
        # Only a forked child gets here, in a greenlet that was waiting at the fork. It has the same
        # token as the parent's copy of the greenlet, so it must not go on.
        coroutine.close()
        raise LockError("the process forked during this call, which goes on in the parent only")

    def link(self, endpoint: Endpoint) -> ThreadLink:
        return ThreadLink(endpoint)

    async def wait(self, latch: Latch, timeout: float) -> None:
        if not latch.is_set and timeout > 0:
            await suspend(latch, min(timeout, LONGEST_WAIT))

    def spawn(self, job: Job) -> None:
        self._ready.append(job)
        self._have_helper_by(0)

    def call_later(self, delay: float, callback: Callable[[], None]) -> Timer:
        timer = self._timers.add(time.monotonic() + delay, callback)
        if delay <= LINGER:
            self._last_due = timer.due
        self._have_helper_by(timer.due)
        return timer

    async def call_user(self, function: Callable[[], Any]) -> Any:
        return await suspend(lambda _: function(), None)

    def _block(self, latch: Latch, timeout: float) -> None:
        bell, until = _Bell(self._threading), time.monotonic() + timeout
        latch.wakers.append(bell.ring)
        try:
            while not latch.is_set and (left := until - time.monotonic()) > 0:
                if not self.threadless:
                    bell.wait(left)
                elif not self._work():
                    bell.wait(min(left, 0.005))
        finally:
            latch.wakers.remove(bell.ring)

    def _have_helper_by(self, due: float) -> None:
        """Makes sure that a helper looks for work by the time due. It wakes or starts one."""
        if self._free:
            if min(self._free.values()) > due:
                self._bell.ring()
        elif self._may_start_threads:
            try:
                helper = self._threading.start(self._help)
            except RuntimeError:
                # From Python 3.12, no thread starts once the main thread has ended.
                self.threadless = True
            else:
                self._free[helper], self.threadless = 0, False

    def _help(self) -> None:
        me = self._threading.ident()
        self._helpers.add(me)
        try:
            self._work_until_idle(me)
        finally:
            self._free.pop(me, None)  # in case gevent has killed us
            self._helpers.remove(me)
        # In a forked child, only a greenlet gets here. The threading module has forgotten it, and
        # would print a KeyError if it ended. So it waits for ever.
        while self.inherited():
            self._bell.wait(LONGEST_WAIT)

    def _work_until_idle(self, me: int) -> None:
        busy_at = time.monotonic()
        while not self.inherited():
            if self._work():
                busy_at = time.monotonic()
                continue
            with self._mutex:
                now, due = time.monotonic(), self._next_due()
                # Most timers are cancelled at once. We plan to wake for the newest one even so.
                # Then later timers find a helper that will wake in time, and need not ring the bell
                # or start a thread.
                if self._last_due > now:
                    due = min(due, self._last_due)
                if now - busy_at >= self._linger and (due == NEVER or len(self._free) > 1):
                    self._leave_to_others(me)
                    return
                wake_at = self._free[me] = min(due, now + LINGER)
            if self._bell.wait(max(0, wake_at - now)):
                busy_at = time.monotonic()

    def _leave_to_others(self, me: int) -> None:
        """Marks this helper as unavailable, and leaves the remaining work to another."""
        self._free.pop(me, None)
        if (due := self._next_due()) != NEVER:
            self._have_helper_by(due)

    def _next_due(self) -> float:
        return 0 if self._ready else self._timers.next_due()

    def _work(self) -> bool:
        """Runs the timers that are due and one job, and tells whether there was a job."""
        me = self._threading.ident()
        try:
            with self._mutex:
                if me in self._helpers:
                    self._free[me] = 0
                self._timers.run_due(time.monotonic())
                if not self._ready:
                    return False
                job = self._ready.popleft()
            self._advance(job, me)
        except StopIteration:
            pass
        except Exception:
            log.exception("a background job failed")
        return True

    def _advance(self, job: Job, me: int) -> None:
        """Runs the job until it ends or waits for a latch."""
        resume: Callable[[Any], Any] = job.send
        value: Any = None
        while not self.inherited():
            with self._mutex:
                if me in self._helpers:
                    self._free[me] = 0
                what, argument = resume(value)
                if type(what) is Latch:
                    self._park(job, what, argument)
                    return
                self._leave_to_others(me)
            try:
                resume, value = job.send, what(argument)
            except BaseException as error:
                resume, value = job.throw, error

    def _park(self, job: Job, latch: Latch, timeout: float) -> None:
        """Sets the job aside until the latch is set or the timeout has passed."""
        def resume() -> None:
            if wake in latch.wakers:
                latch.wakers.remove(wake)
                self.spawn(job)
                timer.cancel()

        def wake() -> None:
            # This may run on a caller's thread, where Ctrl-C in the middle of resume would lose the
            # job. So we leave resume to a timer.
            self.call_later(0, resume)

        timer = self.call_later(timeout, resume)
        latch.wakers.append(wake)


class _Bell:
    """Wakes one thread, now or at its next wait.

    threading.Event would do, but Ctrl-C in the middle of its methods can leave it locked.
    """

    __slots__ = ("_silent",)

    def __init__(self, kind: _Threading) -> None:
        self._silent = kind.lock()
        self._silent.acquire()

    def ring(self) -> None:
        try:
            self._silent.release()
        except RuntimeError:
            pass  # It has been rung already.

    def wait(self, timeout: float) -> bool:
        return bool(self._silent.acquire(True, timeout))
