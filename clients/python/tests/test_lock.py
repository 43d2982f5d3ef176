import pickle
import time
import uuid
from unittest import mock

import redis
import redis.asyncio

import lualock
from support import PATIENCE, URL, Proxy, ServerTest, background


class LockTest(ServerTest):
    def test_a_token_is_a_version_7_uuid_and_the_label(self) -> None:
        before = time.time_ns() // 10**6
        token = self.locks.try_acquire("job", label="café\u3000 1").token
        text, _, label = token.decode().partition(" ")
        self.assertEqual((uuid.UUID(text).version, label), (7, "café\u3000 1"))
        self.assertTrue(before <= uuid.UUID(text).int >> 80 <= time.time_ns() // 10**6)

    def test_bytes_stay_bytes_whatever_the_connection_does(self) -> None:
        name, holder = b"\x00\xff {\r\n", b"\xac\xed\x00t"
        for encoding in ("utf-8", "latin-1", "utf-16"):
            with self.subTest(encoding):
                locks = self.client(decode_responses=True, encoding=encoding)
                self.redis.set(name, holder)
                with self.assertRaises(lualock.HeldError) as caught:
                    locks.acquire(name, timeout=0.02)
                error = pickle.loads(pickle.dumps(caught.exception))
                self.assertEqual((error.name, error.holder, error.remaining), (name, holder, None))
                self.redis.delete(name)
                with locks.acquire("é", label="é") as lock:
                    lock.extend()
                    self.assertEqual(self.redis.get(b"\xc3\xa9")[36:], b" \xc3\xa9")

    def test_a_wait_that_ends_in_the_line_gives_its_own_limit(self) -> None:
        locks = self.client()
        with mock.patch("lualock._line.MAX_PLACES", 1):
            with locks.acquire("job", semaphore=1):
                ahead = background(lambda: locks.acquire("job", semaphore=2).release())
                self.eventually(lambda: self.waiters() == 1)
                with self.assertRaises(lualock.HeldError) as caught:
                    locks.acquire("job", semaphore=3, timeout=0.05)
            ahead.result(PATIENCE)
        error = pickle.loads(pickle.dumps(caught.exception))
        self.assertIn("limit of 1, and a request for a semaphore with a limit of 3 ", str(error))

    def test_bad_arguments_are_refused_before_anything_is_sent(self) -> None:
        proxy, nan = Proxy(self), float("nan")
        bad = {
            "name": ["", b"", "é" * 2049, "\ud800", 7, None],
            "ttl": [0, 0.009, -1, 30 * 86400 + 1, nan, "30", None, False, [30]],
            "timeout": [-1, nan, "1"],
            "label": ["a\n", "\x1b", "\ud800", "é" * 129, b"a"],
            "shared": [1, 5, None],
            "semaphore": [0, -1, 2**31, 2.0, True, "2"],
            "min_hold": [-1, nan, 30 * 86400 + 1, True, None],
            "max_hold": [0, 0.009, nan, True],
        }
        cases = [(word, {word: value}) for word, values in bad.items() for value in values]
        cases += [
            ("not both", {"shared": True, "semaphore": 2}),
            ("fence", {"shared": True, "fence": True}),
            ("fence", {"semaphore": 2, "fence": True}),
            ("min_hold", {"semaphore": 2, "min_hold": 1}),
            ("above", {"min_hold": 2, "max_hold": 1}),
        ]
        # These equal some of the bad values. Their cached terms must not let those through.
        self.locks.acquire("a", semaphore=1).release()
        self.locks.acquire("b", shared=True).release()
        for locks in (self.client(proxy.url), self.async_client(proxy.url)):
            for word, options in cases:
                with self.subTest(options), self.assertRaisesRegex(lualock.InvalidError, word):
                    locks.acquire(**{"name": "job", **options})
        self.assertRaises(lualock.InvalidError, self.client(proxy.url).inspect, "")
        self.assertEqual(proxy.most_open, 0)

    def test_the_wrong_kind_of_client_is_refused(self) -> None:
        with self.assertRaisesRegex(lualock.InvalidError, "synchronous"):
            lualock.Client(redis.asyncio.Redis.from_url(URL))
        with self.assertRaisesRegex(lualock.InvalidError, "redis.asyncio"):
            lualock.asyncio.Client(self.redis)
        with self.assertRaisesRegex(lualock.InvalidError, "master_for"):
            lualock.Client(redis.Sentinel([]).slave_for("main"))

    def test_the_limits_themselves_are_allowed(self) -> None:
        lock = self.locks.acquire(
            "é" * 2048, label="é" * 128, ttl=30 * 86400, timeout=10**400, semaphore=2**31 - 1
        )
        self.assertFalse(lock.wait_lost(0))

    def test_an_extension_past_the_maximum_hold_is_refused(self) -> None:
        lock = self.locks.acquire("job", ttl=50, max_hold=60)
        self.assertRaisesRegex(lualock.InvalidError, "max_hold", lock.extend, 61)
        self.assertTrue(lock.held)
        self.assertLessEqual(self.redis.pttl("job"), 50_000)

    def test_a_block_that_raises_keeps_its_error_and_releases(self) -> None:
        with self.assertRaises(KeyError), self.locks.acquire("job"):
            raise KeyError()
        self.assertEqual(self.redis.keys(), [])
        with self.assertLogs("lualock"), self.assertRaises(KeyError), self.locks.acquire("job"):
            self.redis.delete("job")
            raise KeyError()

    def test_a_lost_lock_runs_no_block(self) -> None:
        lock = self.locks.acquire("job", ttl=0.5)
        self.assertTrue(lock.wait_lost())
        with self.assertRaises(lualock.LostError), lock:
            self.fail("the block ran")

    def test_threads_lose_no_update_and_see_fences_rise(self) -> None:
        fences = []

        def count() -> None:
            for _ in range(15):
                with self.locks.acquire("job", fence=True) as lock:
                    self.redis.set("counter", int(self.redis.get("counter") or 0) + 1)
                    fences.append(lock.fence)

        for thread in [background(count) for _ in range(4)]:
            thread.result(PATIENCE)
        self.assertEqual(self.redis.get("counter"), b"60")
        self.assertEqual(fences, sorted(set(fences)))


class RedisPyLockTest(ServerTest):
    def test_it_keeps_us_out_until_it_releases(self) -> None:
        theirs = self.redis.lock("job", timeout=60)
        self.assertTrue(theirs.acquire(blocking=False, token="theirs"))
        with self.assertRaises(lualock.HeldError) as caught:
            self.locks.try_acquire("job")
        self.assertEqual(caught.exception.holder, b"theirs")
        self.assertTrue(40 < caught.exception.remaining <= 60)
        waiter = background(lambda: self.locks.acquire("job"))
        self.eventually(self.waiters)
        theirs.release()
        self.assertEqual(waiter.result(PATIENCE).token, self.redis.get("job"))

    def test_we_keep_it_out_until_we_release(self) -> None:
        theirs = self.redis.lock("job", timeout=60)
        with self.locks.acquire("job"):
            self.assertFalse(theirs.acquire(blocking=False))
        self.assertTrue(theirs.acquire(blocking=False))

    def test_both_kinds_share_one_counter(self) -> None:
        def count(take) -> None:
            for _ in range(25):
                with take():
                    self.redis.set("counter", int(self.redis.get("counter") or 0) + 1)

        kinds = [
            lambda: self.locks.acquire("job"),
            lambda: self.redis.lock("job", timeout=60, sleep=0.001),
        ]
        for thread in [background(lambda take=take: count(take)) for take in kinds * 2]:
            thread.result(PATIENCE)
        self.assertEqual(self.redis.get("counter"), b"100")
