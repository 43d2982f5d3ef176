"""A connection for threads: a synchronous one of redis-py's."""

from __future__ import annotations

import os
import select
import socket
import types
import weakref
from collections.abc import Callable, Generator
from typing import Any

import redis

from ._runtime import NOT_YET, SOCKET_TIMEOUT, Latch
from ._settings import Endpoint

# A free lock is granted and released with these. To parse them would add a tenth to the cycle.
_USUAL_REPLIES = {b"*3\r\n:1\r\n:0\r\n:0\r\n": (1, 0, 0), b":1\r\n": 1}


@types.coroutine
def suspend(what: Latch | Callable[[Any], Any], argument: Any) -> Generator[Any, Any, Any]:
    """Asks ThreadRuntime to wait so long for a latch, or to call a function that blocks."""
    return (yield what, argument)


class ThreadLink:
    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self._connection: Any = None
        # Set for a plain socket, where one poll does the work of redis-py's slower can_read.
        self._poll: Callable[[float], object] | None = None

    async def open(self) -> None:
        _links.add(self)
        self._connection = self._endpoint.connection(SOCKET_TIMEOUT)
        await suspend(self._endpoint.connect, self._connection)
        sock: Any = getattr(self._connection, "_sock", None)
        # TLS and gevent have classes of their own, from other modules.
        if type(sock).__module__ == "socket" and hasattr(select, "poll"):
            poller = select.poll()
            poller.register(sock, select.POLLIN)
            self._poll = poller.poll

    async def write(self, data: bytes) -> None:
        await suspend(self._connection.send_packed_command, [data])

    async def read(self) -> Any:
        return await suspend(lambda connection: connection.read_response(), self._connection)

    async def readable(self, timeout: float) -> bool:
        if getattr(self._connection, "_sock", True) is None:
            raise redis.ConnectionError("Connection closed")  # can_read would dial again
        return bool(await suspend(self._connection.can_read, timeout))

    async def exchange(self, data: bytes, timeout: float, on_written: Callable[[], None]) -> Any:
        def exchange(connection: Any) -> Any:
            connection.send_packed_command([data])
            on_written()
            if not (self._poll(timeout * 1000) if self._poll else connection.can_read(timeout)):
                return NOT_YET
            return self._poll and _usual_reply(connection._sock) or connection.read_response()

        return await suspend(exchange, self._connection)

    def is_stale(self) -> bool:
        try:
            return bool(self._poll(0) if self._poll else self._connection.can_read(0))
        except (redis.RedisError, OSError):
            return True

    def close(self) -> None:
        if self._connection is not None:
            self._connection.disconnect()


def _usual_reply(sock: socket.socket) -> object:
    """Takes the reply off the socket if it is one of the usual ones, and otherwise leaves it."""
    try:
        data = sock.recv(32, socket.MSG_PEEK)
        if data in _USUAL_REPLIES:
            return _USUAL_REPLIES[os.read(sock.fileno(), len(data))]
    except OSError as error:
        raise redis.ConnectionError(f"Error while reading from socket: {error}") from error
    return None


_links: weakref.WeakSet[ThreadLink] = weakref.WeakSet()


def _close_inherited_links() -> None:
    # Greenlets live on in a forked child, where one that is reading could take a reply that is
    # meant for the parent. In a child, redis-py closes a socket without shutting it down.
    for link in list(_links):
        link.close()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_close_inherited_links)
