"""The runtime for one asyncio event loop."""

from __future__ import annotations

import asyncio
import select
from collections.abc import Awaitable, Callable
from typing import Any

import redis

from ._clock import NEVER
from ._loop_tap import Tap
from ._runtime import LONGEST_WAIT, NOT_YET, SOCKET_TIMEOUT, Job, Latch
from ._settings import Endpoint
from ._timers import Timer, Timers

# A dial takes several round trips: TCP, TLS, the login and the choice of a database.
DIAL_TIMEOUT = 3.0
# A timeout can fire only because the loop was blocked, with the reply waiting to be read. So we
# wait this much longer before we believe it.
SECOND_CHANCE = 0.1


class _Job(asyncio.Task):  # type: ignore[type-arg]
    """A task that cannot be cancelled.

    asyncio.run, and many shutdown handlers, cancel every task. Our jobs must run at just that
    moment, to release the locks of the cancelled tasks. Each job ends by itself within seconds.
    """

    def cancel(self, msg: Any = None) -> bool:
        return False


class LoopRuntime:
    threadless = False

    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self._loop = loop
        self.jobs: set[_Job] = set()  # The loop itself keeps only weak references.
        # One timer of the loop serves all of ours, since the loop's cost several times as much.
        self._timers = Timers()
        self._alarm: asyncio.TimerHandle | None = None
        self._alarm_due = NEVER

    def link(self, endpoint: Endpoint) -> LoopLink:
        return LoopLink(self, self._loop, endpoint)

    async def wait(self, latch: Latch, timeout: float) -> None:
        if latch.is_set or timeout <= 0:
            return
        woken = self._loop.create_future()

        def wake() -> None:
            if not woken.done():
                woken.set_result(None)

        timer = self.call_later(min(timeout, LONGEST_WAIT), wake)
        latch.wakers.append(wake)
        try:
            await woken
        finally:
            timer.cancel()
            latch.wakers.remove(wake)

    def spawn(self, job: Job) -> None:
        task = _Job(job, loop=self._loop, name="lualock")
        self.jobs.add(task)
        task.add_done_callback(self.jobs.discard)

    def call_later(self, delay: float, callback: Callable[[], None]) -> Timer:
        due = self._loop.time() + delay
        if due < self._alarm_due:
            self._set_alarm(due)
        return self._timers.add(due, callback)

    async def call_user(self, function: Callable[[], Any]) -> Any:
        return await _in_time(function(), "Timeout looking for the server")

    def _set_alarm(self, due: float) -> None:
        if self._alarm is not None:
            self._alarm.cancel()
        self._alarm = None if due == NEVER else self._loop.call_at(due, self._ring)
        self._alarm_due = due

    def _ring(self) -> None:
        # The loop may just have been blocked. It must read the replies that arrived meanwhile
        # before their waits time out, so our timers run one step of the loop later. A loop can also
        # call us a little early, so now is at least the time that we asked for.
        now = max(self._loop.time(), self._alarm_due)
        self._alarm = self._loop.call_later(0, self._run_timers, now)

    def _run_timers(self, now: float) -> None:
        try:
            self._timers.run_due(now)
        finally:
            self._set_alarm(self._timers.next_due())


class LoopLink:
    """A connection for asyncio.

    The job that uses it cannot be cancelled, so a timeout closes the socket instead.
    """

    _tap: Tap  # only if direct is set

    def __init__(
        self, runtime: LoopRuntime, loop: asyncio.AbstractEventLoop, endpoint: Endpoint
    ) -> None:
        self.direct = False
        self._runtime = runtime
        self._loop = loop
        self._endpoint = endpoint
        self._connection: Any = None
        self._transport: Any = None
        self._poll: Callable[[float], object] | None = None
        self._next_reply: asyncio.Task[Any] | None = None  # begun by readable
        self._timer: asyncio.TimerHandle | None = None
        self._due: float | None = None  # when the present step times out
        self._timed_out = False

    async def open(self) -> None:
        self._connection = self._endpoint.connection(None)
        await _in_time(self._endpoint.connect(self._connection), "Timeout connecting to server")
        self._transport = self._connection._writer.transport
        if hasattr(select, "poll") and (sock := self._transport.get_extra_info("socket")):
            poller = select.poll()
            poller.register(sock.fileno(), select.POLLIN)
            self._poll = poller.poll
            if hasattr(self._transport, "set_protocol"):
                self._tap, self.direct = Tap(self._transport), True

    async def write(self, data: bytes) -> None:
        await self._guarded(self._connection.send_packed_command([data]))

    async def read(self) -> Any:
        if self.direct and self._tap.reply is not NOT_YET:
            return self._tap.take()
        if self._next_reply is None:
            return await self._guarded(self._connection.read_response())
        reading, self._next_reply = self._next_reply, None
        return _result(reading)

    async def readable(self, timeout: float) -> bool:
        if self._next_reply is None:
            self._next_reply = _start(self._connection.read_response())
        await asyncio.wait([self._next_reply], timeout=timeout)
        return self._next_reply.done()

    async def exchange(self, data: bytes, timeout: float, on_written: Callable[[], None]) -> Any:
        self._tap.expect()
        self._transport.write(data)
        if self._transport.is_closing():  # This is how a transport tells of a failed write.
            raise redis.ConnectionError("Error while writing to socket")
        on_written()
        await self._runtime.wait(self._tap.heard, timeout)
        return self._tap.take()

    async def reply_begins(self, timeout: float) -> bool:
        await self._runtime.wait(self._tap.heard, timeout)
        return self._tap.heard.is_set

    def is_stale(self) -> bool:
        hung_up = self._transport.is_closing() or self._connection._reader.at_eof()
        # A loop that was blocked has not yet seen a hang-up, so we also poll the socket.
        return bool(hung_up or self._poll and self._poll(0))

    def close(self) -> None:
        if self._timer is not None:
            self._timer.cancel()
        if self._next_reply is not None:
            self._next_reply.cancel()
        # We close the transport ourselves. redis-py's disconnect must be awaited, and over TLS it
        # waits for the server.
        if self._connection is not None:
            if (writer := self._connection._writer) is not None:
                getattr(writer.transport, "abort", writer.close)()  # fakeredis has no abort
            self._connection._reader = self._connection._writer = None

    async def _guarded(self, step: Awaitable[Any]) -> Any:
        # One timer serves many steps, since a new one for each would cost more than the step.
        self._due = self._loop.time() + SOCKET_TIMEOUT
        if self._timer is None:
            self._timer = self._loop.call_later(SOCKET_TIMEOUT, self._watch, False)
        try:
            return await step
        except redis.ConnectionError:
            if self._timed_out:
                raise redis.TimeoutError("Timeout reading from socket") from None
            raise
        finally:
            self._due = None

    def _watch(self, was_late: bool) -> None:
        """Closes the socket if the present step is overdue at two checks in a row."""
        self._timer = None
        if self._due is None:
            return
        left = self._due - self._loop.time()
        if left <= 0 and was_late:
            self._timed_out = True
            self._transport.abort()
        else:
            self._timer = self._loop.call_later(max(left, SECOND_CHANCE), self._watch, left <= 0)


def _start(step: Awaitable[Any]) -> asyncio.Task[Any]:
    """Runs the step in an ordinary task, which can be cancelled and need not be awaited."""
    task: asyncio.Task[Any] = asyncio.ensure_future(step)
    task.add_done_callback(lambda _: task.cancelled() or task.exception())
    return task


def _result(task: asyncio.Task[Any]) -> Any:
    if task.cancelled():
        raise redis.ConnectionError("The task that used the connection was cancelled")
    return task.result()


async def _in_time(step: Awaitable[Any], complaint: str) -> Any:
    task = _start(step)
    for timeout in (DIAL_TIMEOUT, SECOND_CHANCE):
        await asyncio.wait([task], timeout=timeout)
        if task.done():
            return _result(task)
    task.cancel()
    raise redis.TimeoutError(complaint)
