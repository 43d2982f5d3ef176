"""What the lock's logic needs from threads or from asyncio.

The logic is written once, as coroutines that await only a Runtime and its Links. Both runtimes
run one piece of it at a time, and switch only at an await. So the logic needs no mutex.
"""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Coroutine
from typing import Any, Protocol

from ._settings import Endpoint
from ._timers import Timer

# How long the server may stay silent while we dial it or wait for its reply.
SOCKET_TIMEOUT = 2.0

NOT_YET = object()

Job = Coroutine[Any, Any, None]


class Latch:
    """A flag that is set once, and then wakes those who wait for it in Runtime.wait."""

    __slots__ = ("is_set", "wakers")

    def __init__(self) -> None:
        self.is_set = False
        self.wakers: list[Callable[[], None]] = []

    def set(self) -> None:
        self.is_set = True
        if self.wakers:
            for wake in self.wakers[:]:
                wake()


class Link(Protocol):
    """One connection. After any exception but a ResponseError, it can only be closed."""

    # Whether a caller may do its own I/O with exchange. That saves a switch to a job and back.
    direct: bool

    async def open(self) -> None:
        """Dials and logs in."""

    async def write(self, data: bytes) -> None: ...

    async def read(self) -> Any:
        """Returns the next reply, or raises it if it is an error."""

    async def readable(self, timeout: float) -> bool:
        """Waits for a message to begin. The connection stays usable if none does."""

    def exchange(
        self, data: bytes, timeout: float, on_written: Callable[[], None]
    ) -> Awaitable[Any]:
        """Writes one command and returns its reply.

        It returns NOT_YET if the reply must be fetched later, with read. If the task is cancelled
        here, the reply is also left for read, and the connection stays usable.
        """

    async def reply_begins(self, timeout: float) -> bool:
        """Waits for the start of a reply that exchange left unread, and tells whether it came."""

    def is_stale(self) -> bool:
        """Whether the server has hung up since the last reply."""

    def close(self) -> None: ...


class Runtime(Protocol):
    # Whether no helper thread can be started. Jobs then run only while a caller waits.
    threadless: bool

    def link(self, endpoint: Endpoint) -> Link: ...

    async def wait(self, latch: Latch, timeout: float) -> None:
        """Returns when the latch is set, or after the timeout or a day, whichever is first."""

    def spawn(self, job: Job) -> None:
        """Runs the job later, in the background. Nothing cancels it, so it must end by itself."""

    def call_later(self, delay: float, callback: Callable[[], None]) -> Timer: ...

    async def call_user(self, function: Callable[[], Any]) -> Any:
        """Calls a function of the user's Redis client, which may do I/O."""


LONGEST_WAIT = 24 * 3600.0


async def sleep(runtime: Runtime, seconds: float) -> None:
    await runtime.wait(Latch(), seconds)
