"""Which Sentinel to believe. They are mocks, and each master is a proxy to the one server."""

from __future__ import annotations

import socket
import time
from unittest import mock

import redis
import redis.asyncio.sentinel

import lualock
from lualock import _sentinel
from support import PATIENCE, Listener, Proxy, ServerTest, background, in_a_loop


def encode(value: object) -> bytes:
    if isinstance(value, dict):
        value = [item for pair in value.items() for item in pair]
    if isinstance(value, (list, tuple)):
        return b"*%d\r\n" % len(value) + b"".join(map(encode, value))
    return b"$%d\r\n%b\r\n" % (len(str(value)), str(value).encode())


class MockSentinel(Listener):
    def __init__(self, test: ServerTest, master: Proxy) -> None:
        self.master, self.epoch = master, 1
        self.silent = False
        self.peers: list[MockSentinel] = []
        self.allowed = ["MASTER", "MASTERS", "GET-MASTER-ADDR-BY-NAME", "SENTINELS"]
        self.asked: list[str] = []
        super().__init__(test)

    def serve(self, client: socket.socket) -> None:
        with client.makefile("rb") as lines:
            for header in lines:
                words = [lines.readline().decode().strip() for _ in range(2 * int(header[1:]))]
                if not self.silent:
                    client.sendall(self.reply(*words[1::2]))

    def reply(self, command: str, verb: str, *_: str) -> bytes:
        if command != "SENTINEL":
            return b"+OK\r\n"
        self.asked.append(verb)
        if verb not in self.allowed:
            return b"-NOPERM not that\r\n"
        state = {"name": "main", **dict(zip(("ip", "port"), self.master.address))}
        if self.epoch is not None:
            state["config-epoch"] = self.epoch
        peers = [dict(zip(("ip", "port"), peer.address)) for peer in self.peers]
        replies = {"MASTER": state, "MASTERS": [state], "SENTINELS": peers}
        return encode(replies.get(verb, self.master.address))


class SentinelTest(ServerTest):
    def setUp(self) -> None:
        super().setUp()
        self.old, self.new = Proxy(self), Proxy(self)
        self.sentinels = [MockSentinel(self, self.old) for _ in range(3)]
        self.addresses = [sentinel.address for sentinel in self.sentinels]
        self.locks = self.through(redis.Sentinel(self.addresses))

    def through(self, manager: redis.Sentinel, service: str = "main") -> lualock.Client:
        locks = lualock.Client(manager.master_for(service))
        self.addCleanup(locks.close)
        return locks

    def master_in_use(self) -> Proxy:
        token = self.locks.try_acquire(f"job {time.monotonic()}").token
        [used] = [master for master in (self.old, self.new) if token in b"".join(master.seen)]
        return used

    def master_after_a_second(self) -> Proxy:
        time.sleep(1)
        return self.master_in_use()

    def test_the_highest_epoch_wins_and_stays_when_its_sentinel_goes_silent(self) -> None:
        self.assertIs(self.master_in_use(), self.old)
        self.sentinels[2].master, self.sentinels[2].epoch = self.new, 2
        self.assertIs(self.master_after_a_second(), self.new)
        self.sentinels[2].silent = True
        self.assertIs(self.master_after_a_second(), self.new)

    def test_a_lower_epoch_needs_a_majority_that_insists(self) -> None:
        self.master_in_use()
        self.sentinels[0].master, self.sentinels[0].epoch = self.new, 0
        self.sentinels[1].silent = True
        self.sentinels[2].close()
        with mock.patch.object(_sentinel, "BELIEVE_LOWER_EPOCH", 0):
            self.assertIs(self.master_after_a_second(), self.old)
            self.sentinels[1].master, self.sentinels[1].epoch = self.new, 0
            self.sentinels[1].silent = False
            # A call that spans the switch goes to both masters.
            self.eventually(lambda: self.locks.inspect("job") and self.new.seen)
            self.assertIs(self.master_in_use(), self.new)

    def test_without_epochs_the_majority_is_followed(self) -> None:
        for sentinel in self.sentinels:
            sentinel.epoch = None
        self.assertIs(self.master_in_use(), self.old)
        self.sentinels[1].master = self.sentinels[2].master = self.new
        self.assertIs(self.master_after_a_second(), self.new)

    def test_a_silent_and_a_dead_sentinel_cost_no_lease(self) -> None:
        self.sentinels[0].silent = True
        self.sentinels[1].close()
        with self.locks.acquire("job", ttl=1.5) as lock:
            self.assertFalse(lock.wait_lost(3))

    def test_new_sentinels_are_learned_from_the_old(self) -> None:
        fresh = MockSentinel(self, self.new)
        fresh.epoch, self.sentinels[0].peers = 2, [fresh]
        self.master_in_use()
        self.eventually(lambda: "SENTINELS" in self.sentinels[0].asked)
        self.assertIs(self.master_after_a_second(), self.old)
        for sentinel in self.sentinels:
            sentinel.close()
        self.assertIs(self.master_after_a_second(), self.new)

    def test_with_no_sentinel_the_last_master_is_used_and_that_is_logged_once(self) -> None:
        self.master_in_use()
        for sentinel in self.sentinels:
            sentinel.close()
        with self.assertLogs("lualock") as logs:
            for _ in range(2):
                self.assertIs(self.master_after_a_second(), self.old)
        self.assertEqual(len(logs.output), 1)

    def test_an_acl_that_suits_redis_py_is_enough(self) -> None:
        for sentinel in self.sentinels:
            sentinel.allowed = ["MASTERS"]
        self.master_in_use()
        self.assertIs(self.master_after_a_second(), self.old)
        self.assertEqual([v for v in self.sentinels[0].asked if v != "MASTERS"], ["MASTER"])

    def test_a_wrong_service_or_too_few_sentinels_fail_a_wait_early(self) -> None:
        for sentinel in self.sentinels:
            sentinel.allowed = ["MASTERS"]
        clients = [
            self.through(redis.Sentinel(self.addresses), "other"),
            self.through(redis.Sentinel(self.addresses, min_other_sentinels=1)),
        ]
        for call in [background(lambda locks=locks: locks.acquire("job")) for locks in clients]:
            self.assertIsInstance(call.exception(PATIENCE), redis.sentinel.MasterNotFoundError)

    @in_a_loop
    async def test_the_users_own_way_to_find_the_master_is_used(self) -> None:
        address = self.new.address

        class Translating(redis.Sentinel):
            def discover_master(self, service: str) -> tuple[str, int]:
                return address

        class AsyncTranslating(redis.asyncio.sentinel.Sentinel):
            async def discover_master(self, service: str) -> tuple[str, int]:
                return address

        self.locks = self.through(Translating(self.addresses))
        self.assertIs(self.master_in_use(), self.new)
        connection = AsyncTranslating(self.addresses).master_for("main")
        lock = await lualock.asyncio.Client(connection).acquire("job")
        self.assertIn(lock.token, b"".join(self.new.seen))

    @in_a_loop
    async def test_a_pool_with_the_settings_of_a_sentinel_pool_follows_the_sentinels(self) -> None:
        def copied(library, connection):
            # redis-py ignores this address, and dials the one that the Sentinels name.
            ignored = dict(zip(("host", "port"), self.new.address))
            pool = connection.connection_pool
            settings = {**pool.connection_kwargs, **ignored}
            settings["connection_class"] = pool.connection_class
            return library.Redis(connection_pool=library.BlockingConnectionPool(**settings))

        plain = redis.Sentinel(self.addresses).master_for("main")
        self.locks = lualock.Client(copied(redis, plain))
        self.addCleanup(self.locks.close)
        self.assertIs(self.master_in_use(), self.old)
        for_tasks = redis.asyncio.sentinel.Sentinel(self.addresses).master_for("main")
        lock = await lualock.asyncio.Client(copied(redis.asyncio, for_tasks)).acquire("job")
        self.assertIn(lock.token, b"".join(self.old.seen))
