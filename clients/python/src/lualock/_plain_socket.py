"""Reads and writes the socket of a redis-py connection, with few system calls."""

from __future__ import annotations

import os
import select
import socket
import time
from typing import Any

import redis

from ._replies import first_reply
from ._runtime import NOT_YET, SOCKET_TIMEOUT

# A read allocates all that it asks for, and Python allocates up to 512 bytes much more quickly.
SHORT_READ, LONG_READ = 448, 64 << 10
# A server on the same host answers in about the time that it takes to put a thread to sleep and
# wake it again. So a caller spins, checking the socket for this long, before it sleeps.
SPIN = 100e-6
# If no reply came during the spin, as with a remote server, the next few calls do not spin. Each
# failed spin doubles the number of such calls, up to this limit, and each success halves it.
MAX_SPIN_PAUSE = 1000


class PlainSocket:
    """Takes over a connection that redis-py has opened, and raises the same errors as redis-py.

    On a socket that has a timeout, Python makes a poll system call before each send and recv. Such
    a socket is non-blocking, so os.write and os.read can safely skip that call.
    """

    def __init__(self, connection: Any) -> None:
        self._socket: socket.socket = connection._sock
        self._parse_error = connection._parser.parse_error
        poller = select.poll()
        poller.register(self._socket, select.POLLIN)
        self._poll = poller.poll
        self._unread = b""
        self._spin_pause = self._pause_left = 0

    @staticmethod
    def suits(connection: Any) -> bool:
        # A TLS socket and a gevent socket have classes from other modules, and are left to
        # redis-py.
        sock: Any = getattr(connection, "_sock", None)
        plain = type(sock).__module__ == "socket" and sock.gettimeout()
        return bool(plain) and hasattr(select, "poll")

    def write(self, data: bytes) -> None:
        try:
            try:
                sent = os.write(self._socket.fileno(), data)
            except BlockingIOError:
                sent = 0
            if sent < len(data):
                self._socket.sendall(data[sent:])
        except socket.timeout as error:
            raise redis.TimeoutError("Timeout writing to socket") from error
        except OSError as error:
            raise redis.ConnectionError(f"Error while writing to socket: {error}") from error

    def readable(self, timeout: float) -> bool:
        """Whether data or a hang-up has come, or comes in time."""
        return bool(self._unread or self._poll(timeout * 1000))

    def take(self) -> Any:
        """Returns or raises the next reply if all of it has been received, or returns NOT_YET."""
        reply, size = first_reply(self._unread)
        self._unread = self._unread[size:]
        if type(reply) is redis.ResponseError:
            raise self._parse_error(str(reply))
        return reply

    def read(self) -> Any:
        while (reply := self.take()) is NOT_YET:
            if not self._poll(SOCKET_TIMEOUT * 1000):
                raise redis.TimeoutError("Timeout reading from socket")
            self._receive(LONG_READ)
        return reply

    def read_lone_reply(self, timeout: float) -> Any:
        """Reads the reply to a lone command if that begins in time, or returns NOT_YET."""
        if not (self._spin() or self._poll(timeout * 1000)):
            return NOT_YET
        self._receive(SHORT_READ)
        return self.read()

    def _spin(self) -> bool:
        if self._pause_left:
            self._pause_left -= 1
            return False
        until = time.monotonic() + SPIN
        while not self._poll(0):
            if time.monotonic() > until:
                self._spin_pause = self._pause_left = min(2 * self._spin_pause + 1, MAX_SPIN_PAUSE)
                return False
        self._spin_pause //= 2
        return True

    def _receive(self, size: int) -> None:
        try:
            data = os.read(self._socket.fileno(), size)
        except BlockingIOError:
            return  # A poll can give a false alarm.
        except OSError as error:
            raise redis.ConnectionError(f"Error while reading from socket: {error}") from error
        if not data:
            raise redis.ConnectionError("Connection closed by server.")
        self._unread += data
