"""What the client does for itself on a connection: reading replies, and timing its waits."""

import asyncio
import select
import socket
import sys
import threading
import time
import unittest
from contextlib import suppress
from types import FrameType, SimpleNamespace
from unittest import mock

import redis

import lualock
from lualock import _plain_socket, _protocol
from lualock._loop import LoopRuntime
from lualock._replies import first_reply
from lualock._runtime import NOT_YET, Latch
from lualock._timers import Timers
from support import PATIENCE, Listener, Proxy, ServerTest, background, in_a_loop


class ReplyTest(unittest.TestCase):
    def test_a_reply_counts_only_once_all_of_it_has_come(self) -> None:
        for data, reply in {
            b":1\r\n": 1,
            b":12\r\n": 12,
            b":-12\r\n": -12,
            b"+OK\r\n": b"OK",
            b"$0\r\n\r\n": b"",
            b"$-1\r\n": None,
            b"*-1\r\n": None,
            b"*0\r\n": [],
            b"*3\r\n:0\r\n$6\r\n\r\n:1\r\n\r\n*1\r\n:7\r\n": [0, b"\r\n:1\r\n", [7]],
        }.items():
            self.assertEqual(first_reply(data + b":1\r\n"), (reply, len(data)))
            self.assertEqual(first_reply(data), (reply, len(data)))
            for size in range(len(data)):
                self.assertEqual(first_reply(data[:size]), (NOT_YET, 0), data[:size])

    def test_what_is_not_resp_is_refused(self) -> None:
        for data in (b"HTTP/1.1 400 Bad Request\r\n", b":x\r\n", b"\r\n", b"*1\r\n" * 9999):
            self.assertRaises(redis.InvalidResponse, first_reply, data)


class PlainSocketTest(unittest.TestCase):
    def setUp(self) -> None:
        ours, self.server = socket.socketpair()
        self.addCleanup(ours.close)
        self.addCleanup(self.server.close)
        ours.settimeout(PATIENCE)
        self.server.settimeout(PATIENCE)
        self.polls: list[float] = []
        poller = select.poll()
        counting = SimpleNamespace(
            register=poller.register, poll=lambda ms: self.polls.append(ms) or poller.poll(int(ms))
        )
        connection = SimpleNamespace(_sock=ours, _parser=redis.Connection()._parser)
        with mock.patch("select.poll", lambda: counting):
            self.plain = _plain_socket.PlainSocket(connection)

    def test_more_than_the_socket_can_hold_is_written_whole(self) -> None:
        data = bytes(range(256)) * 20_000
        writing = background(lambda: self.plain.write(data))
        with self.server.makefile("rb") as stream:
            self.assertTrue(stream.read(len(data)) == data)
        writing.result(PATIENCE)

    def test_an_error_has_redis_pys_class_and_spoils_no_later_reply(self) -> None:
        self.server.sendall(b"-NOSCRIPT No matching script\r\n:5\r\n:6")
        self.server.close()
        self.assertRaises(redis.exceptions.NoScriptError, self.plain.read)
        self.assertEqual(self.plain.read(), 5)
        self.assertRaises(redis.ConnectionError, self.plain.read)

    def test_a_slow_server_is_seldom_polled_for(self) -> None:
        spun = [self.spins(answered=False) for _ in range(5000)]
        self.assertEqual(sum(spun), 13)

    def test_polling_resumes_once_the_server_is_quick_again(self) -> None:
        for _ in range(5000):
            self.spins(answered=False)
        spun = [self.spins(answered=True) for _ in range(_plain_socket.MAX_SPIN_PAUSE + 20)]
        self.assertTrue(all(spun[-20:]))
        self.spins(answered=False)
        self.assertEqual([self.spins(answered=True) for _ in range(2)], [False, True])

    def spins(self, answered: bool) -> bool:
        self.polls.clear()
        if answered:
            self.server.sendall(b":1\r\n")
        self.assertEqual(self.plain.read_lone_reply(1e-6), 1 if answered else NOT_YET)
        return 0 in self.polls


class Trickle(Listener):
    """Refuses every acquire, in two pieces. Alone, the second would pass for a reply."""

    def serve(self, client: socket.socket) -> None:
        while chunk := client.recv(65536):
            if _protocol.ACQUIRE.digest in chunk:
                client.sendall(b"*8\r\n:0\r\n$5\r\nother\r\n:-1\r\n:0\r\n:1\r\n:0\r\n:5\r\n")
                time.sleep(0.05)
                client.sendall(b":1\r\n")
            else:
                client.sendall(b"+OK\r\n" * chunk.count(b"SETINFO"))


class LoneCallTest(ServerTest):
    @in_a_loop
    async def test_a_reply_in_pieces_is_put_together(self) -> None:
        url = Trickle(self).url
        threads, tasks = self.client(url), self.async_client(url)
        for _ in range(3):  # The first call dials, and the others find an idle connection.
            with self.assertRaisesRegex(lualock.HeldError, "other"):
                threads.try_acquire("job")
            with self.assertRaisesRegex(lualock.HeldError, "other"):
                await tasks.try_acquire("job")

    def test_only_an_exclusive_acquire_allows_the_brief_reply(self) -> None:
        proxy = Proxy(self)
        locks = self.client(proxy.url)
        for options, brief in [
            ({}, True), ({"timeout": 0}, True), ({"fence": True}, True),
            ({"shared": True}, False), ({"semaphore": 2}, False),
        ]:
            proxy.seen.clear()
            with locks.acquire("job", **options) as lock:
                self.assertEqual(lock.fence is not None, "fence" in options)
            self.assertEqual(b"$5\r\nbrief\r\n" in b"".join(proxy.seen), brief, options)

    @in_a_loop
    async def test_a_lone_task_starts_no_other(self) -> None:
        locks = self.async_client()
        await locks.inspect("job")
        with mock.patch.object(LoopRuntime, "spawn", side_effect=AssertionError):
            async with locks.acquire("job", fence=True) as lock:
                await lock.extend()

    @in_a_loop
    async def test_a_cancelled_task_keeps_its_connection_and_is_released_once(self) -> None:
        proxy, arrived, go_on = Proxy(self), threading.Event(), threading.Event()
        locks = self.async_client(proxy.url)
        await locks.inspect("job")
        [connection] = proxy.open
        proxy.hook = lambda chunk: (arrived.set(), go_on.wait(PATIENCE))
        task = asyncio.create_task(locks.acquire("job", ttl=600))
        await self.soon(arrived.is_set)
        task.cancel()
        await asyncio.sleep(0.05)
        go_on.set()
        await asyncio.wait([task])
        await self.soon(lambda: _protocol.RELEASE.digest in b"".join(proxy.seen))
        self.assertEqual(proxy.open, {connection})
        await locks.close()
        self.assertEqual(b"".join(proxy.seen).count(_protocol.RELEASE.digest), 1)
        self.assertEqual(self.redis.keys(), [])


class TimerTest(unittest.TestCase):
    def test_cancelled_timers_are_dropped_and_the_rest_run_in_order(self) -> None:
        timers, ran = Timers(), []
        for n in range(10_000):
            timer = timers.add(n * 37 % 10_000, lambda n=n: ran.append(n * 37 % 10_000))
            if n % 100:
                timer.cancel()
        self.assertLess(len(timers._heap), 300)
        timers.run_due(10_000)
        self.assertEqual(ran, list(range(0, 10_000, 100)))

    def test_an_interrupt_while_a_timer_is_added_delays_no_other(self) -> None:
        def interrupt(frame: FrameType, event: str, _: object) -> None:
            if event == "call" and frame.f_code.co_name == "__lt__":
                raise KeyboardInterrupt

        timers, ran = Timers(), []
        for due in (100, 101, 102):
            timers.add(due, lambda: None)
        sys.setprofile(interrupt)
        try:
            with suppress(KeyboardInterrupt):
                timers.add(1, lambda: None)
        finally:
            sys.setprofile(None)
        for due in (103, 104, 105, 2):
            timers.add(due, lambda due=due: ran.append(due))
        timers.run_due(2)
        self.assertEqual(ran, [2])

    @in_a_loop
    async def test_a_blocked_loop_reads_what_has_come_before_a_wait_times_out(self) -> None:
        loop, latch = asyncio.get_running_loop(), Latch()
        runtime, (ours, theirs) = LoopRuntime(loop), socket.socketpair()

        def block() -> None:
            theirs.send(b"x")
            time.sleep(0.1)

        with ours, theirs:
            loop.add_reader(ours, latch.set)
            # The loop is blocked in the very step in which an earlier timer is due.
            loop.call_soon(loop.call_soon, block)
            loop.call_soon(runtime.call_later, 0, lambda: None)
            await runtime.wait(latch, 0.05)
            loop.remove_reader(ours)
        self.assertTrue(latch.is_set)
