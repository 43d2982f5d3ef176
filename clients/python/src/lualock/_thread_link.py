"""A connection for threads, which wraps a synchronous redis-py connection."""

from __future__ import annotations

import os
import types
import weakref
from collections.abc import Awaitable, Callable, Generator
from typing import Any

import redis

from ._plain_socket import PlainSocket
from ._runtime import NOT_YET, SOCKET_TIMEOUT, Latch
from ._settings import Endpoint


@types.coroutine
def suspend(what: Latch | Callable[[Any], Any], argument: Any) -> Generator[Any, Any, Any]:
    """Yields to ThreadRuntime, which unlocks its mutex and then does the blocking step.

    If what is a latch, the step is to wait for it for at most argument seconds. Otherwise it is to
    call what(argument), and the result comes back here.
    """
    return (yield what, argument)


class ThreadLink:
    direct = True

    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self._connection: Any = None
        self._plain: PlainSocket | None = None  # If it is set, it does all the I/O.

    async def open(self) -> None:
        _links.add(self)
        self._connection = self._endpoint.connection(SOCKET_TIMEOUT)
        await suspend(self._endpoint.connect, self._connection)
        if PlainSocket.suits(self._connection):
            self._plain = PlainSocket(self._connection)

    async def write(self, data: bytes) -> None:
        if self._plain:
            await suspend(self._plain.write, data)
        else:
            await suspend(self._connection.send_packed_command, [data])

    async def read(self) -> Any:
        if not self._plain:
            return await suspend(lambda connection: connection.read_response(), self._connection)
        # Use a reply that has already arrived without unlocking the mutex. To unlock it for each
        # reply of a batch would cost a thread switch each time.
        reply = self._plain.take()
        return await suspend(PlainSocket.read, self._plain) if reply is NOT_YET else reply

    async def readable(self, timeout: float) -> bool:
        if getattr(self._connection, "_sock", True) is None:
            raise redis.ConnectionError("Connection closed")  # can_read would dial again
        readable = self._plain.readable if self._plain else self._connection.can_read
        return bool(await suspend(readable, timeout))

    def exchange(
        self, data: bytes, timeout: float, on_written: Callable[[], None]
    ) -> Awaitable[Any]:
        return suspend(self._exchange, (data, timeout, on_written))

    async def reply_begins(self, timeout: float) -> bool:
        return await self.readable(timeout)

    def is_stale(self) -> bool:
        try:
            return self._plain.readable(0) if self._plain else bool(self._connection.can_read(0))
        except (redis.RedisError, OSError):
            return True

    def close(self) -> None:
        if self._connection is not None:
            self._connection.disconnect()

    def _exchange(self, arguments: tuple[bytes, float, Callable[[], None]]) -> Any:
        data, timeout, on_written = arguments
        if plain := self._plain:
            plain.write(data)
            on_written()
            return plain.read_lone_reply(timeout)
        self._connection.send_packed_command([data])
        on_written()
        return self._connection.read_response() if self._connection.can_read(timeout) else NOT_YET


_links: weakref.WeakSet[ThreadLink] = weakref.WeakSet()


def _close_inherited_links() -> None:
    # Greenlets live on in a forked child, where one that is reading could take a reply that is
    # meant for the parent. Closing is safe for the parent: in a child, redis-py closes its copy of
    # the socket without shutting the connection down.
    for link in list(_links):
        link.close()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_close_inherited_links)
