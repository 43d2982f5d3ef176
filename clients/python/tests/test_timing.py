"""The protocol's timing rules. The clocks are real, but a test can move each of them."""

import socket
import threading
import time
from collections.abc import Callable
from typing import Any
from unittest import mock

import redis

import lualock
from lualock import _server
from support import PATIENCE, Hook, ServerTest, background, verb

Send = Callable[[], None]
# Stands in for one command. It gets the connection, and a function that sends the command.
Fault = Callable[[redis.Connection, Send], None]


def once(target: str, fault: Callable[[Send], None]) -> Hook:
    """Gives the first call of the target script to fault."""
    pending = [fault]

    def hook(verb: str, send: Send) -> None:
        if verb == target and pending:
            pending.pop()(send)
        else:
            send()

    return hook


def skip_reply(connection: redis.Connection, send: Send) -> None:
    """The server runs the command, and stays silent."""
    connection.send_command("CLIENT", "REPLY", "SKIP")
    send()


def hang_up(connection: redis.Connection, send: Send) -> None:
    """The server runs the command, and closes the connection without a reply."""
    skip_reply(connection, send)
    connection._sock.shutdown(socket.SHUT_WR)


def break_socket(connection: redis.Connection, send: Send) -> None:
    """The write fails, so the command never leaves."""
    connection._sock.shutdown(socket.SHUT_WR)
    send()


def refuse(reply: str) -> Fault:
    """The server sends this error, and does not run the command."""
    return lambda connection, _: connection.send_command("EVAL", "return {err=ARGV[1]}", 0, reply)


class TimingTest(ServerTest):
    def setUp(self) -> None:
        super().setUp()
        self.skipped = 0.0
        real = time.monotonic
        clock = mock.patch("time.monotonic", lambda: real() + self.skipped)
        clock.start()
        self.addCleanup(clock.stop)
        # While the host is suspended, only the wall clock moves.
        self.wall_skipped = 0.0
        real_wall = time.time
        wall = mock.patch("time.time", lambda: real_wall() + self.wall_skipped)
        wall.start()
        self.addCleanup(wall.stop)

    def suspend_after_the_next_sleep_begins(self, lock: lualock.Lock, seconds: float) -> None:
        real = lock._state.wait

        def wait(timeout: float) -> bool:
            lock._state.wait = real
            self.assertLessEqual(timeout, 1, "a longer sleep would notice the suspension too late")
            self.wall_skipped += seconds
            return real(timeout)

        lock._state.wait = wait

    def with_release_faults(self, *faults: Fault) -> lualock.Lock:
        """Takes a lock whose first release commands meet these faults, one each."""
        pending = list(faults)

        class Faulty(redis.Connection):
            def send_command(self, *command: Any, **options: Any) -> None:
                send = super().send_command
                if verb(command) == "release" and pending:
                    pending.pop(0)(self, lambda: send(*command, **options))
                else:
                    send(*command, **options)

        self.addCleanup(lambda: self.assertEqual(pending, []))
        return self.client(connection_class=Faulty, retry_on_timeout=True).try_acquire("job")

    def slow(self, seconds: float) -> Callable[[Send], None]:
        def fault(send: Send) -> None:
            send()
            self.skipped += seconds

        return fault

    def unheard(self, error: BaseException, *, exists: bool) -> Callable[[Send], None]:
        """Lets the call take effect, and raises in place of its reply."""

        def fault(send: Send) -> None:
            send()
            self.eventually(lambda: self.redis.exists("job") == exists)
            raise error

        return fault

    def test_a_lease_counts_from_the_request_less_a_tenth(self) -> None:
        lock = self.hooked(once("acquire", self.slow(500))).try_acquire("job", ttl=1000)
        self.skipped = 870
        self.assertTrue(lock.held)
        self.skipped = 900
        self.assertFalse(lock.held)

    def test_an_extension_counts_from_the_request_less_a_tenth(self) -> None:
        lock = self.hooked(once("extend", self.slow(500))).try_acquire("job", ttl=1000)
        lock.extend(2000)
        self.skipped = 1770
        self.assertTrue(lock.held)
        self.skipped = 1800
        self.assertFalse(lock.held)

    def test_a_suspension_past_the_lease_ends_the_hold(self) -> None:
        lock = self.locks.try_acquire("job", ttl=1000)
        self.wall_skipped = 870
        self.assertTrue(lock.held)
        self.wall_skipped = 900
        self.assertFalse(lock.held)
        self.wall_skipped = 0
        self.assertRaises(lualock.LostError, lock.release)

    def test_a_wall_clock_that_is_set_back_lengthens_no_hold(self) -> None:
        lock = self.locks.try_acquire("job", ttl=1000)
        self.wall_skipped = -5000
        self.skipped = 900
        self.assertFalse(lock.held)

    def test_a_wall_clock_that_was_set_back_hides_no_suspension_after_a_renewal(self) -> None:
        for extension in (1000, 100):
            lock = self.locks.try_acquire(f"job {extension}", ttl=1000)
            self.wall_skipped -= 5000
            lock.extend(extension)
            self.wall_skipped += 870
            self.assertTrue(lock.held)
            self.wall_skipped += 30
            self.assertFalse(lock.held)

    def test_wait_lost_notices_a_suspension(self) -> None:
        lock = self.locks.try_acquire("job", ttl=1000)
        self.suspend_after_the_next_sleep_begins(lock, 900)
        self.assertTrue(background(lock.wait_lost).result(PATIENCE))

    def test_a_renewal_that_fell_due_in_a_suspension_is_sent(self) -> None:
        lock = self.locks.try_acquire("job", ttl=1000)
        self.redis.expire("job", 100)
        self.suspend_after_the_next_sleep_begins(lock, 400)
        with lock:
            self.eventually(lambda: self.redis.ttl("job") > 100)

    def test_a_grant_from_before_a_suspension_is_given_back(self) -> None:
        def suspend(send: Send) -> None:
            send()
            self.wall_skipped = 27

        with self.assertRaises(lualock.LostError):
            self.hooked(once("acquire", suspend)).try_acquire("job")
        self.assertEqual(self.redis.keys(), [])

    def test_a_late_grant_is_given_back(self) -> None:
        with self.assertRaises(lualock.LostError):
            self.hooked(once("acquire", self.slow(27))).try_acquire("job")
        self.assertEqual(self.redis.keys(), [])

    def test_a_late_extension_revives_nothing(self) -> None:
        lock = self.hooked(once("extend", self.slow(27))).try_acquire("job")
        self.assertRaises(lualock.LostError, lock.extend, 3600)
        self.assertFalse(lock.held)
        self.assertRaises(lualock.LostError, lock.release)
        self.assertEqual(self.redis.keys(), [])

    def test_a_lost_lock_runs_no_block(self) -> None:
        lock = self.locks.try_acquire("job")
        self.skipped = 27
        with self.assertRaises(lualock.LostError), lock:
            self.fail("the block ran")

    def test_a_block_is_renewed_after_a_third_and_through_a_fault(self) -> None:
        def cut(send: Send) -> None:
            raise redis.ConnectionError()

        lock = self.hooked(once("extend", cut)).try_acquire("job", ttl=300)
        self.redis.expire("job", 100)
        first = lock._deadline
        self.skipped = 99.9
        with lock:
            self.eventually(lambda: self.redis.ttl("job") > 200 and lock._deadline != first)
            self.skipped = 300
            self.assertTrue(lock.held)

    def test_a_renewal_that_finds_the_lock_gone_signals_loss(self) -> None:
        lock = self.locks.try_acquire("job", ttl=300)
        self.redis.delete("job")
        self.skipped = 100
        with self.assertRaisesRegex(lualock.LostError, "no longer has"), lock:
            self.assertTrue(lock.wait_lost(PATIENCE))

    def test_the_deadline_fires_while_a_renewal_hangs_on_a_silent_socket(self) -> None:
        hanging, freed = threading.Event(), []

        def swallow(send: Send) -> None:
            freed.append(send)
            hanging.set()

        with mock.patch.object(_server, "SOCKET_TIMEOUT", 10 * PATIENCE):
            lock = self.hooked(once("extend", swallow)).try_acquire("job", ttl=300)
        self.skipped = 100
        with self.assertRaisesRegex(lualock.LostError, "ran out"), lock:
            self.assertTrue(hanging.wait(PATIENCE))
            try:
                self.skipped += lock._deadline.remaining() - 0.1
                self.assertTrue(background(lock.wait_lost).result(PATIENCE))
                self.assertEqual(self.redis.get("job"), lock.token)
            finally:
                freed[0]()

    def test_an_acquire_whose_reply_is_lost_is_repeated_with_its_token(self) -> None:
        fault = self.unheard(redis.ConnectionError(), exists=True)
        lock = self.hooked(once("acquire", fault)).try_acquire("job")
        self.assertEqual(self.redis.get("job"), lock.token)

    def test_an_abandoned_acquire_is_released(self) -> None:
        fault = self.unheard(KeyboardInterrupt(), exists=True)
        with self.assertRaises(KeyboardInterrupt):
            self.hooked(once("acquire", fault)).try_acquire("job")
        self.assertEqual(self.redis.keys(), [])

    def test_no_call_can_read_the_late_reply_to_an_interrupted_one(self) -> None:
        with self.assertRaises(KeyboardInterrupt), self.locks._server.connect() as client:
            interrupted = client.client_id()
            raise KeyboardInterrupt()
        with self.locks._server.connect() as client:
            self.assertNotEqual(client.client_id(), interrupted)

    def test_a_release_whose_reply_is_lost_succeeds(self) -> None:
        for fault in (skip_reply, hang_up):
            with self.subTest(fault.__name__), mock.patch.object(_server, "RESEND_FOR", PATIENCE):
                lock = self.with_release_faults(fault)
                lock.release()
                self.assertFalse(lock.wait_lost(0))

    def test_a_release_that_was_refused_or_not_written_excuses_no_loss(self) -> None:
        def demoted(connection: redis.Connection, send: Send) -> None:
            # This is what a Sentinel connection makes of READONLY.
            raise redis.ConnectionError("The previous master is now a slave")

        faults = {
            "loading": refuse("LOADING Redis is loading the dataset in memory"),
            "full": refuse("ERR max number of clients reached"),
            "replica": refuse("READONLY You can't write against a read only replica."),
            "demoted": demoted,
            "not written": break_socket,
        }
        for name, fault in faults.items():
            with self.subTest(name):
                lock = self.with_release_faults(fault)
                self.redis.delete("job")
                self.assertRaises(lualock.LostError, lock.release)

    def test_a_release_that_is_denied_inside_its_script_raises_the_denial(self) -> None:
        lock = self.restricted("+@all", "~*").try_acquire("job")
        self.redis.execute_command("ACL", "SETUSER", "limited", "-@write")
        with self.assertRaisesRegex(redis.ResponseError, "can't run this command|no permissions"):
            lock.release()
        self.assertEqual(self.redis.get("job"), lock.token)

    def test_a_release_that_left_after_the_deadline_excuses_no_loss(self) -> None:
        # After each of these refusals, the release is sent again in another way.
        for reply in ("LOADING wait", "NOSCRIPT unknown", "NOPERM not the queue"):
            def refuse_and_suspend(connection: redis.Connection, send: Send) -> None:
                refuse(reply)(connection, send)
                self.wall_skipped += 27

            with self.subTest(reply):
                lock = self.with_release_faults(refuse_and_suspend, hang_up)
                self.assertRaises(lualock.LostError, lock.release)

    def test_a_release_that_left_in_time_may_be_repeated_after_the_deadline(self) -> None:
        def hang_up_and_suspend(connection: redis.Connection, send: Send) -> None:
            hang_up(connection, send)
            self.wall_skipped = 27

        self.with_release_faults(hang_up_and_suspend).release()

    def test_a_release_that_never_left_excuses_no_loss(self) -> None:
        refusals = []

        class Refused(redis.Connection):
            def connect(self) -> None:
                if refusals:
                    raise refusals.pop()
                super().connect()

        lock = self.client(connection_class=Refused).try_acquire("job")
        self.redis.delete("job")
        refusals.append(redis.ConnectionError())
        self.assertRaises(lualock.LostError, lock.release)
        self.assertEqual(refusals, [])

    def test_nothing_follows_a_release(self) -> None:
        sent, stalled, resume = [], threading.Event(), threading.Event()

        def hook(verb: str, send: Send) -> None:
            if verb == "extend":
                stalled.set()
                resume.wait(PATIENCE)
            sent.append(verb)
            send()

        lock = self.hooked(hook).try_acquire("job")
        self.redis.script_flush()
        extending = background(lock.extend)
        self.assertTrue(stalled.wait(PATIENCE))
        releasing = background(lock.release)
        self.eventually(lambda: not lock.held)
        resume.set()
        releasing.result(PATIENCE)
        self.assertIsInstance(extending.exception(PATIENCE), lualock.LostError)
        self.assertRaises(lualock.LostError, lock.extend)
        self.assertEqual(sent[-4:], ["extend", "extend", "release", "release"])

    def test_a_block_that_raises_keeps_its_error_and_releases(self) -> None:
        with self.assertRaises(KeyError), self.locks.acquire("job"):
            raise KeyError()
        self.assertEqual(self.redis.keys(), [])
        with self.assertLogs("lualock"), self.assertRaises(KeyError), self.locks.acquire("job"):
            self.redis.delete("job")
            raise KeyError()

    def test_an_unreachable_release_is_logged_by_a_block_and_raised_by_a_call(self) -> None:
        def hook(verb: str, send: Send) -> None:
            if verb == "release":
                self.skipped += _server.RESEND_FOR
                raise redis.ConnectionError()
            send()

        with self.assertLogs("lualock"), self.hooked(hook).acquire("job") as lock:
            pass
        self.assertRaises(redis.ConnectionError, lock.release)
