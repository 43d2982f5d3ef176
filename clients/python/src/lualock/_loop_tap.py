"""Lets a task wait for its own reply, and be cancelled with no harm to the connection."""

from __future__ import annotations

import asyncio
from typing import Any

import redis

from ._replies import first_reply
from ._runtime import NOT_YET, Latch


class Tap(asyncio.Protocol):
    """Sits between a transport and redis-py's stream, and keeps the reply that a caller expects.

    All other data goes on to redis-py. A task that is cancelled inside redis-py's parser loses the
    connection and the reply. Here the reply is kept, even if nobody waits for it any more.
    """

    def __init__(self, transport: Any) -> None:
        # The reply that was kept back from redis-py, until take returns it.
        self.reply: Any = NOT_YET
        # Clear only while a reply is expected and none of its bytes have come.
        self.heard = Latch()
        self.heard.set()
        self._stream: asyncio.Protocol = transport.get_protocol()
        transport.set_protocol(self)

    def expect(self) -> None:
        """Keeps the next reply. Call it just before writing one command, with no other reply due.
        """
        self.heard.is_set = False

    def take(self) -> Any:
        reply, self.reply = self.reply, NOT_YET
        return reply

    def data_received(self, data: bytes) -> None:
        if not self.heard.is_set:
            self.heard.set()
            # An error, or anything but one whole reply, is left to redis-py.
            try:
                reply, size = first_reply(data)
            except redis.InvalidResponse:
                reply, size = NOT_YET, 0
            if size == len(data) and type(reply) is not redis.ResponseError:
                self.reply = reply
                return
        self._stream.data_received(data)

    def eof_received(self) -> bool | None:
        self.heard.set()
        return self._stream.eof_received()

    def connection_lost(self, error: Exception | None) -> None:
        self.heard.set()
        self._stream.connection_lost(error)

    def pause_writing(self) -> None:
        self._stream.pause_writing()

    def resume_writing(self) -> None:
        self._stream.resume_writing()
