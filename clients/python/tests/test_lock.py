import pickle
import time
import uuid

import redis
import redis.asyncio

import lualock
from support import PATIENCE, ServerTest, background


class LockTest(ServerTest):
    def test_a_hold_is_its_token_under_its_name_for_30_seconds(self) -> None:
        lock = self.locks.try_acquire("订单 1")
        self.assertEqual(self.redis.keys(), ["订单 1".encode()])
        self.assertEqual(self.redis.get(lock.name), lock.token)
        self.assertTrue(20_000 < self.redis.pttl(lock.name) <= 30_000)
        self.assertIsNone(lock.fence)
        lock.release()
        lock.release()
        self.assertFalse(lock.held)
        self.assertFalse(lock.wait_lost())
        self.assertEqual(self.redis.keys(), [])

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

    def test_bad_arguments_are_refused_before_anything_is_sent(self) -> None:
        locks = self.hooked(lambda verb, send: self.fail(f"sent {verb}"))
        bad = {
            "name": ["", b"", "é" * 2049, "\ud800", 7, None],
            "ttl": [0, 0.009, -1, 30 * 86400 + 1, float("nan"), "30", None],
            "timeout": [-1, float("nan"), "1"],
            "label": ["a\n", "\x1b", "\ud800", "é" * 129, b"a"],
        }
        for argument, values in bad.items():
            for value in values:
                with self.subTest(argument), self.assertRaisesRegex(lualock.InvalidError, argument):
                    locks.acquire(**{"name": "job", argument: value})
        with self.assertRaisesRegex(lualock.InvalidError, "synchronous"):
            lualock.Client(redis.asyncio.Redis.from_url("unix:///never-dialled"))

    def test_the_limits_themselves_are_allowed(self) -> None:
        self.assertTrue(self.locks.try_acquire("é" * 2048, label="é" * 128, ttl=30 * 86400).held)

    def test_extend_lengthens_and_never_shortens(self) -> None:
        lock = self.locks.try_acquire("job")
        lock.extend(3600)
        lock.extend(0.01)
        self.assertGreater(self.redis.pttl("job"), 3_500_000)
        self.assertFalse(lock.wait_lost(0.05))

    def test_a_former_holder_is_told_and_leaves_the_next_alone(self) -> None:
        for action in (lualock.Lock.extend, lualock.Lock.release):
            lock = self.locks.try_acquire("job")
            self.redis.set("job", "next")
            for _ in range(2):
                self.assertRaises(lualock.LostError, action, lock)
            self.assertTrue(lock.wait_lost(0))
            self.assertEqual(self.redis.get("job"), b"next")
            self.redis.delete("job")

    def test_flushed_scripts_are_sent_again_without_the_script_command(self) -> None:
        locks = self.restricted("~*", "+@all", "-script")
        self.redis.script_flush()
        with locks.acquire("job") as lock:
            lock.extend()
        self.assertEqual(self.redis.keys(), [])

    def test_a_wrong_password_is_not_waited_out(self) -> None:
        locks = self.client(username="nobody", password="wrong")
        with self.assertLogs("lualock"), self.assertRaisesRegex(redis.RedisError, "password"):
            background(lambda: locks.acquire("job")).result(PATIENCE)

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
