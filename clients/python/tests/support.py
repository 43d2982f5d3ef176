"""What the tests share: the server, and a connection that lets them step in."""

from __future__ import annotations

import os
import time
import unittest
from collections.abc import Callable
from concurrent.futures import Future
from pathlib import Path
from threading import Thread
from typing import Any

import redis

import lualock
from lualock import _protocol

URL = os.environ.get("LUALOCK_TEST_URL")
if not URL:
    raise RuntimeError("set LUALOCK_TEST_URL to a Redis server that the tests may wipe")

SCRIPTS = Path(__file__).resolve().parents[3] / "scripts"
PATIENCE = 20
QUEUE = b"job:lualock:queue{job}"

# Gets a script's or a command's name and a function that sends it. If it does not call that,
# the command vanishes, and the client waits on a silent socket.
Hook = Callable[[str, Callable[[], None]], None]


def verb(command: tuple[Any, ...]) -> str:
    for script in ("acquire", "extend", "release", "resume"):
        if len(command) > 1 and command[1] in _protocol.load(script):
            return script
    return command[0]


def background(work: Callable[[], Any]) -> Future[Any]:
    future: Future[Any] = Future()

    def run() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    Thread(target=run, daemon=True).start()
    return future


class ServerTest(unittest.TestCase):
    def setUp(self) -> None:
        self.redis = self.connect()
        self.redis.flushall()
        for script in ("acquire", "extend", "release", "resume"):
            self.redis.script_load(_protocol.load(script)[0])
        self.locks = self.client()

    def connect(self, **settings: Any) -> redis.Redis:
        connection = redis.Redis.from_url(URL, **settings)
        self.addCleanup(connection.connection_pool.disconnect)
        return connection

    def client(self, **settings: Any) -> lualock.Client:
        client = lualock.Client(self.connect(**settings))
        self.addCleanup(client.close)
        return client

    def hooked(self, hook: Hook, **settings: Any) -> lualock.Client:
        class Hooked(redis.Connection):
            def send_command(self, *command: Any, **options: Any) -> None:
                send = super().send_command
                hook(verb(command), lambda: send(*command, **options))

        return self.client(connection_class=Hooked, **settings)

    def restricted(self, *rules: str) -> lualock.Client:
        self.redis.execute_command("ACL", "SETUSER", "limited", "reset", "on", ">secret", *rules)
        self.addCleanup(self.redis.execute_command, "ACL", "DELUSER", "limited")
        return self.client(username="limited", password="secret")

    def eventually(self, condition: Callable[[], Any]) -> None:
        deadline = time.monotonic() + PATIENCE
        while not condition():
            self.assertLess(time.monotonic(), deadline, "the condition never held")
            time.sleep(0.002)

    def waiters(self) -> int:
        return self.redis.eval((SCRIPTS / "inspect.lua").read_bytes(), 2, "job", QUEUE)[1]
