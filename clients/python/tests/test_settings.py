"""The user's connection settings say where to lock, and nothing more."""

import asyncio
import threading
from unittest import mock

import redis
from redis.backoff import NoBackoff

import lualock
from support import PATIENCE, URL, Proxy, ServerTest, background, in_a_loop

REFUSED_LOGIN = {"username": "nobody", "password": "wrong"}


def endless(library: object) -> dict[str, object]:
    retry = library.retry.Retry(NoBackoff(), -1)
    return {"socket_timeout": None, "retry": retry, "retry_on_timeout": True}


class SettingsTest(ServerTest):
    @in_a_loop
    async def test_the_lock_is_in_the_users_database(self) -> None:
        settings = {"db": 3, "decode_responses": True, "health_check_interval": 1}
        if redis.VERSION[0] >= 5:
            settings["protocol"] = 3
        ours = self.client(**settings).try_acquire("threads")
        theirs = await self.async_client(**settings).try_acquire("asyncio")
        self.assertEqual(self.connect(db=3).mget("threads", "asyncio"), [ours.token, theirs.token])
        self.assertEqual(self.redis.keys(), [])

    @in_a_loop
    async def test_a_refused_login_fails_at_once_and_logs_nothing(self) -> None:
        proxy = Proxy(self)
        with self.assertLogs("lualock") as logs:
            with self.assertRaisesRegex(redis.RedisError, "password"):
                self.client(proxy.url, **REFUSED_LOGIN).acquire("job")
            with self.assertRaisesRegex(redis.RedisError, "password"):
                await self.async_client(proxy.url, **REFUSED_LOGIN).acquire("job")
            lualock._log.log.warning("the end")
        self.assertEqual(len(logs.output), 1)
        self.assertEqual(sum(b"wrong" in chunk for chunk in proxy.seen), 2)

    def test_no_call_hangs_on_a_silent_server(self) -> None:
        proxy = Proxy(self)
        proxy.hook = lambda chunk: True

        async def acquire(**settings: object) -> None:
            await self.async_client(proxy.url, **endless(redis.asyncio), **settings).acquire("job")

        # With a database to choose, the silence begins during the dial.
        calls = [
            background(call)
            for db in (0, 1)
            for call in (
                lambda db=db: self.client(proxy.url, db=db, **endless(redis)).acquire("job"),
                lambda db=db: asyncio.run(acquire(db=db)),
            )
        ]
        for call in calls:
            self.assertIsInstance(call.exception(PATIENCE), redis.TimeoutError)

    def test_no_call_hangs_with_a_dial_that_does(self) -> None:
        stuck = threading.Event()
        self.addCleanup(stuck.set)
        locks = self.client(redis_connect_func=lambda connection: stuck.wait())
        call = background(lambda: locks.try_acquire("job"))
        self.assertIsInstance(call.exception(PATIENCE), redis.TimeoutError)

    def test_the_users_only_connection_is_neither_needed_nor_taken(self) -> None:
        pool = redis.BlockingConnectionPool.from_url(URL, max_connections=1, timeout=1)
        self.addCleanup(pool.disconnect)
        locks = lualock.Client(redis.Redis(connection_pool=pool))
        self.addCleanup(locks.close)
        holder = self.locks.try_acquire("job")
        waiter = background(lambda: locks.acquire("job"))
        self.eventually(self.waiters)
        with redis.Redis(connection_pool=pool).client() as only:
            self.assertTrue(only.ping())
            holder.release()
            with waiter.result(PATIENCE) as lock:
                lock.extend()

    def test_a_connection_that_the_server_has_closed_excuses_no_loss(self) -> None:
        lock = self.client(client_name="ours").try_acquire("job")
        [ours] = [c["id"] for c in self.redis.client_list() if c["name"] == "ours"]
        self.redis.client_kill_filter(_id=ours)
        self.redis.delete("job")
        self.assertRaises(lualock.LostError, lock.release)

    @in_a_loop
    async def test_nor_does_one_that_it_closed_while_the_loop_was_blocked(self) -> None:
        lock = await self.async_client(client_name="ours").try_acquire("job")
        [ours] = [c["id"] for c in self.redis.client_list() if c["name"] == "ours"]
        self.redis.client_kill_filter(_id=ours)
        self.redis.delete("job")
        with self.assertRaises(lualock.LostError):
            await lock.release()

    @in_a_loop
    async def test_a_transport_with_no_abort_like_that_of_fakeredis_is_closed(self) -> None:
        class Connection(redis.asyncio.Connection):
            async def _connect(self) -> None:
                await super()._connect()
                real = self._writer
                self._writer = mock.Mock(wraps=real)
                self._writer.transport = mock.Mock(["is_closing", "get_extra_info"], wraps=real)

        proxy = Proxy(self)
        pool = redis.asyncio.ConnectionPool.from_url(proxy.url, connection_class=Connection)
        locks = lualock.asyncio.Client(redis.asyncio.Redis(connection_pool=pool))
        await locks.inspect("job")
        await locks.close()
        await self.soon(lambda: not proxy.open)
