import signal
import threading
from collections.abc import Callable
from concurrent.futures import Future
from unittest import mock

import redis

import lualock
from lualock import _protocol, _wait
from lualock._wait import MIN_REFRESH
from support import PATIENCE, QUEUE, URL, ServerTest, background


class WaitTest(ServerTest):
    def setUp(self) -> None:
        super().setUp()
        self.eventually(lambda: not self.channels())
        self.holder = self.locks.try_acquire("job", ttl=600)
        # With no refresh to fall back on, a waiter that misses its cue fails the test.
        self.patch(_wait, "REFRESH", 600)
        self.patch(_wait, "MIN_REFRESH", 600)
        self.patch(_protocol, "PLACE", 600)

    def patch(self, module: object, constant: str, value: float) -> None:
        patch = mock.patch.object(module, constant, value)
        patch.start()
        self.addCleanup(patch.stop)

    def channels(self) -> list[bytes]:
        return self.redis.pubsub_channels("lualock:*")

    def test_messages_wake_waiters_in_arrival_order(self) -> None:
        self.patch(_wait, "POLL", 600)
        order, threads = [], []

        def turn(number: int) -> None:
            with self.locks.acquire("job"):
                order.append(number)

        for number in range(6):
            threads.append(background(lambda number=number: turn(number)))
            self.eventually(lambda: self.waiters() == number + 1)
        self.holder.release()
        for thread in threads:
            thread.result(PATIENCE)
        self.assertEqual(order, list(range(6)))
        self.assertEqual(self.redis.keys(), [])
        self.eventually(lambda: not self.channels())

    def test_a_hand_off_before_the_subscription_is_not_missed(self) -> None:
        def hook(verb: str, send: Callable[[], None]) -> None:
            if verb == "SUBSCRIBE":
                self.holder.release()
            send()

        self.patch(_wait, "POLL", 600)
        lock = background(lambda: self.hooked(hook).acquire("job", ttl=3600)).result(PATIENCE)
        self.assertGreater(self.redis.ttl(lock.name), 3500)

    def test_a_waiter_looks_again_when_the_lease_ends(self) -> None:
        self.patch(_wait, "POLL", 600)
        self.redis.pexpire("job", 200)
        lock = background(lambda: self.locks.acquire("job")).result(PATIENCE)
        self.assertEqual(self.redis.get("job"), lock.token)

    def test_a_waiter_that_misses_its_message_keeps_its_turn(self) -> None:
        def never_subscribe(verb: str, send: Callable[[], None]) -> None:
            if verb != "SUBSCRIBE":
                send()

        self.patch(_wait, "POLL", 600)
        self.patch(_wait, "MIN_REFRESH", MIN_REFRESH)
        first = background(lambda: self.hooked(never_subscribe).acquire("job", ttl=3))
        self.eventually(self.waiters)
        second = background(lambda: self.locks.acquire("job", ttl=600))
        self.eventually(lambda: self.waiters() == 2)
        self.holder.release()
        lock = first.result(PATIENCE)
        self.assertFalse(second.done())
        lock.release()
        second.result(PATIENCE).release()

    def test_a_waiter_pauses_for_a_third_of_its_ttl_but_at_least_20_ms(self) -> None:
        self.patch(_wait, "MIN_REFRESH", MIN_REFRESH)
        for ttl, pause in ((0.3, 0.1), (0.01, 0.02)):
            with mock.patch.object(_wait.Doorbell, "wait", side_effect=InterruptedError) as wait:
                self.assertRaises(InterruptedError, self.locks.acquire, "job", ttl=ttl)
            self.assertAlmostEqual(wait.call_args.args[0], pause)

    def test_a_waiter_keeps_refreshing_its_place(self) -> None:
        self.patch(_wait, "REFRESH", 0.01)
        waiter = background(lambda: self.locks.acquire("job"))
        for _ in range(4):
            self.eventually(lambda: self.redis.delete(QUEUE))
        self.holder.release()
        self.assertTrue(waiter.result(PATIENCE).held)

    def test_a_waiter_that_times_out_names_the_holder_and_leaves(self) -> None:
        with self.assertRaises(lualock.HeldError) as caught:
            self.locks.acquire("job", timeout=0.05)
        self.assertEqual(caught.exception.holder, self.holder.token)
        self.assertEqual(self.redis.keys(), [b"job"])

    def test_an_interrupted_waiter_leaves(self) -> None:
        def interrupt() -> None:
            self.eventually(self.channels)
            signal.pthread_kill(threading.main_thread().ident, signal.SIGUSR1)

        self.patch(_wait, "REFRESH", 1)
        previous = signal.signal(signal.SIGUSR1, signal.default_int_handler)
        self.addCleanup(signal.signal, signal.SIGUSR1, previous)
        with self.assertRaises(KeyboardInterrupt):
            background(interrupt)
            self.locks.acquire("job", timeout=PATIENCE)
        self.assertEqual(self.redis.keys(), [b"job"])

    def test_a_waiter_rides_out_cut_connections(self) -> None:
        faults = []

        def hook(verb: str, send: Callable[[], None]) -> None:
            if faults:
                raise faults.pop()
            send()

        waiter = background(lambda: self.hooked(hook).acquire("job"))
        self.eventually(lambda: self.waiters() and self.channels())
        faults += [redis.ConnectionError(), redis.TimeoutError()]
        self.redis.client_kill_filter(_type="pubsub")
        self.eventually(lambda: not faults)
        self.holder.release()
        self.assertTrue(waiter.result(PATIENCE).held)

    def test_waiting_works_without_pub_sub(self) -> None:
        locks = self.restricted("~*", "+@all", "-@pubsub")
        waiter = self.denied(lambda: locks.acquire("job"))
        self.assertEqual(self.waiters(), 1)
        self.holder.release()
        waiter.result(PATIENCE).release()

    def test_waiting_and_fences_work_without_the_queue(self) -> None:
        locks = self.restricted("~job", "~job:lualock:fence*", "+@all")
        waiter = self.denied(lambda: locks.acquire("job", fence=True))
        self.holder.release()
        with waiter.result(PATIENCE) as lock:
            self.assertGreater(lock.fence, 0)
        self.assertFalse(self.redis.exists("job"))

    def test_a_refused_fence_is_an_error(self) -> None:
        with self.assertRaises(redis.exceptions.NoPermissionError):
            self.restricted("~other", "+@all").acquire("other", fence=True)

    def test_a_queue_in_another_slot_is_left_out(self) -> None:
        for refusal in ("CROSSSLOT Keys in request", "TRYAGAIN Multiple keys"):
            errors = [redis.ResponseError(refusal)]

            def hook(verb: str, send: Callable[[], None]) -> None:
                if verb == "acquire" and errors:
                    raise errors.pop()
                send()

            self.hooked(hook).try_acquire("a{}b").release()
            self.assertEqual(errors, [])

    def test_the_users_only_connection_is_neither_needed_nor_taken(self) -> None:
        pool = redis.BlockingConnectionPool.from_url(URL, max_connections=1, timeout=1)
        self.addCleanup(pool.disconnect)
        locks = lualock.Client(redis.Redis(connection_pool=pool))
        self.addCleanup(locks.close)
        waiter = background(lambda: locks.acquire("job"))
        self.eventually(lambda: self.waiters() and self.channels())
        with redis.Redis(connection_pool=pool).client() as only:
            self.assertTrue(only.ping())
            self.holder.release()
            with waiter.result(PATIENCE) as lock:
                lock.extend()

    def denied(self, wait: Callable[[], lualock.Lock]) -> Future:
        """Starts the wait, and returns its future once the server has refused it something."""
        self.redis.execute_command("ACL", "LOG", "RESET")
        waiter = background(wait)
        self.eventually(lambda: self.redis.execute_command("ACL", "LOG"))
        return waiter
