"""What the tests share: the server, a proxy in front of it, and ways to run a program."""

from __future__ import annotations

import asyncio
import functools
import os
import socket
import subprocess
import sys
import textwrap
import time
import unittest
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path
from threading import Thread
from typing import Any

import redis
import redis.asyncio

import lualock

URL = os.environ.get("LUALOCK_TEST_URL")
if not URL:
    raise RuntimeError("set LUALOCK_TEST_URL to a Redis server that the tests may wipe")

SCRIPTS = Path(__file__).resolve().parents[3] / "scripts"
PATIENCE = 30
QUEUE = b"job:lualock:queue{job}"


def background(work: Callable[[], Any]) -> Future[Any]:
    future: Future[Any] = Future()

    def run() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    Thread(target=run, daemon=True).start()
    return future


def in_a_loop(test: Callable[..., Any]) -> Callable[..., None]:
    @functools.wraps(test)
    def run(self: unittest.TestCase) -> None:
        asyncio.run(asyncio.wait_for(test(self), 4 * PATIENCE))

    return run


class Listener:
    """Gives each connection to a loopback port a thread."""

    def __init__(self, test: unittest.TestCase) -> None:
        self._socket = socket.create_server(("127.0.0.1", 0))
        self.address = self._socket.getsockname()
        self.url = "redis://%s:%d" % self.address
        self.open: set[socket.socket] = set()
        self.most_open = 0
        test.addCleanup(self.close)
        background(self._accept)

    def serve(self, client: socket.socket) -> None:
        raise NotImplementedError

    def close(self) -> None:
        for sock in (self._socket, *self.open):
            with suppress(OSError):
                sock.shutdown(socket.SHUT_RDWR)
        self._socket.close()

    def _accept(self) -> None:
        while True:
            client, _ = self._socket.accept()
            client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self.open.add(client)
            self.most_open = max(self.most_open, len(self.open))
            background(functools.partial(self._serve, client))

    def _serve(self, client: socket.socket) -> None:
        try:
            self.serve(client)
        finally:
            self.open.discard(client)
            client.close()


class Proxy(Listener):
    """Shows each chunk of requests to hook, which may block, and drops it if that returns True."""

    def __init__(self, test: unittest.TestCase) -> None:
        self.hook: Callable[[bytes], object] = lambda chunk: False
        self.seen: list[bytes] = []
        super().__init__(test)

    def serve(self, client: socket.socket) -> None:
        settings = redis.connection.parse_url(URL)
        with socket.create_connection((settings["host"], settings["port"])) as server:
            server.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

            def replies() -> None:
                while chunk := server.recv(65536):
                    client.sendall(chunk)

            relay = background(replies)
            with suppress(OSError):
                while chunk := client.recv(65536):
                    self.seen.append(chunk)
                    if self.hook(chunk) is not True:
                        server.sendall(chunk)
            server.shutdown(socket.SHUT_WR)
            relay.exception()


class ServerTest(unittest.TestCase):
    def setUp(self) -> None:
        # On Python 3.9, redis-py 4 wants a current loop when it makes an asyncio client.
        loop = asyncio.new_event_loop()
        asyncio.set_event_loop(loop)
        self.addCleanup(loop.close)
        self.redis = self.connect()
        self.redis.flushall()
        for script in SCRIPTS.glob("*.lua"):
            self.redis.script_load(script.read_bytes())
        self.locks = self.client()

    def connect(self, url: str = URL, **settings: Any) -> redis.Redis:
        connection = redis.Redis.from_url(url, **settings)
        self.addCleanup(connection.connection_pool.disconnect)
        return connection

    def client(self, url: str = URL, **settings: Any) -> lualock.Client:
        client = lualock.Client(self.connect(url, **settings))
        self.addCleanup(client.close)
        return client

    def async_client(self, url: str = URL, **settings: Any) -> lualock.asyncio.Client:
        return lualock.asyncio.Client(redis.asyncio.Redis.from_url(url, **settings))

    def eventually(self, condition: Callable[[], Any]) -> None:
        deadline = time.monotonic() + PATIENCE
        while not condition():
            self.assertLess(time.monotonic(), deadline, "the condition never held")
            time.sleep(0.002)

    async def soon(self, condition: Callable[[], Any]) -> None:
        deadline = time.monotonic() + PATIENCE
        while not condition():
            self.assertLess(time.monotonic(), deadline, "the condition never held")
            await asyncio.sleep(0.002)

    def waiters(self) -> int:
        return self.redis.eval((SCRIPTS / "inspect.lua").read_bytes(), 2, "job", QUEUE)[1]

    def program(self, source: str, *, first: str = "", url: str = URL) -> str:
        """Runs a program that has r and locks, wants it to end quietly, and returns its output."""
        prelude = (
            f"{first}\nimport asyncio, os, sys, threading, time, lualock, redis, redis.asyncio\n"
            f"URL = {url!r}; r = redis.Redis.from_url({URL!r})\n"
            "locks = lualock.Client(redis.Redis.from_url(URL))\n"
        )
        # From 3.12, Python warns of any fork in a process that has threads.
        warnings = ["-Werror", "-Wignore::DeprecationWarning"]
        command = [sys.executable, *warnings, "-c", prelude + textwrap.dedent(source)]
        done = subprocess.run(command, capture_output=True, text=True, timeout=2 * PATIENCE)
        self.assertFalse(done.returncode or done.stderr, f"{done.returncode}\n{done.stderr}")
        return done.stdout.strip()
