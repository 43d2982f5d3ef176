"""Forks, signals, gevent and the end of the interpreter."""

import gc
import sys
import threading
import time
import warnings
from pathlib import Path

import lualock
from lualock import _protocol
from support import Proxy, ServerTest

GEVENT = "from gevent import monkey; monkey.patch_all(); import gevent"


class ForkTest(ServerTest):
    def test_a_child_leaves_its_parents_hold_and_connections_alone(self) -> None:
        self.program("""
            with locks.acquire("job", ttl=600) as lock:
                connections = {c["id"] for c in r.client_list()}
                if (child := os.fork()) == 0:
                    assert not lock.held and lock.wait_lost()
                    try:
                        with lock:
                            os._exit(1)
                    except lualock.LostError:
                        sys.exit()
                assert os.waitpid(child, 0)[1] == 0
                assert lock.held and r.get("job") == lock.token
                assert connections <= {c["id"] for c in r.client_list()}
        """)
        self.assertEqual(self.redis.keys(), [])

    def test_a_child_does_not_renew_for_a_parent_that_has_died(self) -> None:
        for first in ("", GEVENT):
            with self.subTest(first):
                self.program(first=first, source="""
                    with locks.acquire("job", ttl=0.9):
                        if os.fork():
                            os._exit(0)
                        locks.acquire("job", timeout=20).release()
                """)

    def test_a_child_can_extend_and_release_when_it_asks_to(self) -> None:
        self.program("""
            lock = locks.acquire("job", ttl=60)
            if os.fork():
                os._exit(0)
            lock.extend(600)
            assert r.ttl("job") > 60
            lock.release()
        """)
        self.assertEqual(self.redis.keys(), [])

    def test_a_childs_own_block_takes_the_hold_over(self) -> None:
        self.program("""
            lock = locks.acquire("job", ttl=1.5)
            if os.fork():
                os._exit(0)
            with lock:
                assert not lock.wait_lost(2) and lock.held
        """)
        self.assertEqual(self.redis.keys(), [])

    def test_a_child_runs_no_block_on_a_hold_that_its_parent_has_released(self) -> None:
        self.assertEqual("lost", self.program("""
            lock = locks.acquire("job")
            if os.fork():
                lock.release()
                os._exit(0)
            while r.exists("job"):
                pass
            try:
                with lock:
                    print("the block ran")
            except lualock.LostError:
                print("lost")
        """))

    def test_children_of_a_busy_parent_keep_an_exact_count(self) -> None:
        self.program("""
            def count(rounds):
                own = redis.Redis.from_url(URL)
                for _ in range(rounds):
                    with locks.acquire("job", timeout=30):
                        own.set("counter", int(own.get("counter") or 0) + 1)

            count(1)
            threads = [threading.Thread(target=count, args=[100]) for _ in range(3)]
            for thread in threads:
                thread.start()
            for _ in range(10):
                if (child := os.fork()) == 0:
                    count(10)
                    os._exit(0)
                assert os.waitpid(child, 0)[1] == 0
            for thread in threads:
                thread.join()
        """)
        self.assertEqual(self.redis.get("counter"), b"401")

    def test_a_child_of_an_event_loop_takes_locks_of_its_own(self) -> None:
        self.program("""
            import multiprocessing

            async def in_child(locks, parents):
                async with locks.acquire("other"):
                    assert not parents.held

            async def main():
                locks = lualock.asyncio.Client(redis.asyncio.Redis.from_url(URL))
                async with locks.acquire("job") as lock:
                    fork = multiprocessing.get_context("fork")
                    child = fork.Process(target=lambda: asyncio.run(in_child(locks, lock)))
                    child.start()
                    child.join()
                    assert child.exitcode == 0
                    await lock.extend()

            asyncio.run(main())
        """)
        self.assertEqual(self.redis.keys(), [])


class GeventTest(ServerTest):
    def test_greenlets_keep_an_exact_count_and_renew(self) -> None:
        # Importing grequests, for one, patches sockets and leaves threads alone.
        for first in (GEVENT, GEVENT.replace("patch_all()", "patch_all(thread=False)")):
            with self.subTest(first):
                self.redis.flushall()
                self.program(first=first, source="""
                    def count():
                        with locks.acquire("job"):
                            r.set("counter", int(r.get("counter") or 0) + 1)

                    with locks.acquire("job", ttl=1.5) as lock:
                        greenlets = [gevent.spawn(count) for _ in range(200)]
                        assert not lock.wait_lost(2)
                    gevent.joinall(greenlets, raise_error=True)
                """)
                self.assertEqual(self.redis.mget("counter", "job"), [b"200", None])

    def test_a_timeout_or_a_kill_gives_up_the_place(self) -> None:
        self.program(first=GEVENT, source="""
            with locks.acquire("job"):
                with gevent.Timeout(0.2, False):
                    locks.acquire("job")
                    sys.exit("it got the lock")
                waiter = gevent.spawn(locks.acquire, "job")
                while not r.exists("job:lualock:queue{job}"):
                    pass
                waiter.kill()
                locks.close()
                assert r.keys() == [b"job"], r.keys()
        """)

    def test_a_waiting_greenlet_goes_on_in_the_parent_only(self) -> None:
        self.program(first=GEVENT, source="""
            def wait():
                try:
                    return locks.acquire("job").held
                except lualock.LockError as error:
                    return error

            holder = locks.acquire("job")
            waiter = gevent.spawn(wait)
            while not locks.inspect("job").waiters:
                pass
            if (child := os.fork()) == 0:
                os._exit("forked" not in str(waiter.get()))
            holder.release()
            assert waiter.get() is True and os.waitpid(child, 0)[1] == 0
        """)


class InterruptTest(ServerTest):
    def test_ctrl_c_on_any_line_leaves_a_working_client_and_renews_nothing(self) -> None:
        package = str(Path(lualock.__file__).parent)
        locks, lines_left, entered = self.locks, 0, []

        def trace(frame, event, argument):
            nonlocal lines_left
            if not frame.f_code.co_filename.startswith(package):
                return None
            # Its number of lines varies, so later lines would be hit twice or never.
            if frame.f_code.co_name == "_spin":
                return None
            # No signal can come between the end of a with block and its __exit__, but a line can.
            leaves_mutex = frame.f_code.co_name == "run" and event == "line"
            if event in ("line", "call") and not leaves_mutex:
                lines_left -= 1
                if lines_left == 0:
                    raise KeyboardInterrupt()
            return trace

        warnings.filterwarnings("ignore", "coroutine .* was never awaited")
        for line in range(1, 10_000):
            locks.try_acquire("warm").release()
            lines_left = line
            sys.settrace(trace)
            try:
                with locks.acquire(f"job {line}", ttl=600) as lock:
                    entered.append(lock)
                break
            except KeyboardInterrupt:
                pass
            finally:
                sys.settrace(None)
        self.assertGreater(line, 300)
        locks.close()
        # Ctrl-C on the few lines outside any handler leaves the key to expire.
        self.assertLess(len(self.redis.keys()), line / 10)
        # Python itself gives __exit__ no way to guard its first lines.
        self.assertLessEqual(sum(lock.held for lock in entered), 10)
        with locks.acquire("job", ttl=1) as lock:
            self.assertFalse(lock.wait_lost(1.2))

    def test_a_call_from_the_middle_of_another_does_not_wait_for_it(self) -> None:
        # A signal handler or a __del__ method can run there, on a caller's thread or a helper.
        lock = self.locks.try_acquire("job")

        async def release(engine: object) -> None:
            lock.release()

        self.locks.close()  # A dial is a helper's job, and no helper can run while we do.
        self.locks._run(release)
        self.assertEqual(self.redis.keys(), [])


class ShutdownTest(ServerTest):
    def test_an_atexit_handler_can_release(self) -> None:
        for first in ("", GEVENT):
            with self.subTest(first):
                self.program(first=first, source="""
                    import atexit
                    atexit.register(locks.acquire("job", ttl=600).release)
                    locks.close()
                """)
                self.assertEqual(self.redis.keys(), [])

    def test_a_del_method_can_release_while_the_interpreter_ends(self) -> None:
        self.program("""
            class Owner:
                def __init__(self):
                    self.lock = locks.acquire("job", ttl=600).__enter__()

                def __del__(self):
                    assert sys.is_finalizing()
                    self.lock.release()

            owner = Owner()
        """)
        self.assertEqual(self.redis.keys(), [])

    def test_calls_work_when_no_thread_can_be_started(self) -> None:
        self.redis.set("job", "someone", px=300)
        self.redis.script_flush()
        self.program("""
            def refuse(thread):
                raise RuntimeError("can't create new thread at interpreter shutdown")

            threading.Thread.start = refuse
            with locks.acquire("job", ttl=600):
                assert r.ttl("job") > 500
        """)
        self.assertEqual(self.redis.keys(), [])

    def test_the_program_ends_only_after_the_clean_up_of_an_interrupted_call(self) -> None:
        proxy = Proxy(self)
        proxy.hook = lambda chunk: _protocol.ACQUIRE.digest in chunk and time.sleep(1)
        self.program(url=proxy.url, source="""
            import signal
            locks.inspect("job")
            signal.signal(signal.SIGALRM, lambda *_: sys.exit())
            signal.setitimer(signal.ITIMER_REAL, 0.2)
            locks.acquire("job", ttl=600)
        """)
        self.eventually(lambda: not proxy.open)
        self.assertIn(_protocol.ACQUIRE.digest, b"".join(proxy.seen))
        self.assertEqual(self.redis.keys(), [])

    def test_a_dropped_client_leaves_no_thread_and_no_connection(self) -> None:
        proxy, before = Proxy(self), set(threading.enumerate())
        locks = lualock.Client(self.connect(proxy.url))
        with locks.acquire("job"), self.assertRaises(lualock.HeldError):
            locks.acquire("job", timeout=0.1)
        del locks
        self.eventually(
            lambda: gc.collect() >= 0 and not proxy.open and set(threading.enumerate()) <= before
        )

    def test_a_client_for_each_call_piles_up_no_threads(self) -> None:
        self.program("""
            for _ in range(200):
                with lualock.Client(r).acquire("job"):
                    assert threading.active_count() < 50
        """)
