"""Cancellation, and the life of an event loop."""

import asyncio
import gc
import sys
import threading
import time

import lualock
from lualock import _protocol
from support import PATIENCE, Proxy, ServerTest, in_a_loop


class CancellationTest(ServerTest):
    @in_a_loop
    async def test_a_task_cancelled_at_any_step_and_again_leaves_nothing(self) -> None:
        async def work(locks: lualock.asyncio.Client) -> None:
            async with locks.acquire("job", ttl=600):
                await asyncio.sleep(0)

        for again in (False, True):
            steps, locks = 0, self.async_client()
            await work(locks)
            while True:
                task = asyncio.create_task(work(locks))
                for _ in range(steps):
                    await asyncio.sleep(0)
                    self.redis.ping()  # by now the server has answered whatever the step sent
                if not task.cancel():
                    break
                while again and task.cancel():
                    await asyncio.sleep(0)
                await asyncio.wait([task])
                self.assertTrue(task.cancelled())
                await locks.close()
                self.assertEqual(self.redis.keys(), [], steps)
                await work(locks)
                steps += 1
            self.assertGreater(steps, 3)

    @in_a_loop
    async def test_a_cancelled_release_goes_on_and_keeps_its_answer(self) -> None:
        proxy, arrived, go_on = Proxy(self), threading.Event(), threading.Event()
        lock = await self.async_client(proxy.url).acquire("job")
        proxy.hook = lambda chunk: (arrived.set(), go_on.wait(PATIENCE))
        releasing = asyncio.create_task(lock.release())
        await self.soon(arrived.is_set)
        releasing.cancel()
        await asyncio.wait([releasing])
        self.assertFalse(lock.held)
        go_on.set()
        await lock.release()
        self.assertEqual(self.redis.keys(), [])

    @in_a_loop
    async def test_a_loss_cancels_the_block_which_raises_lost_error(self) -> None:
        with self.assertRaises(lualock.LostError):
            async with self.async_client().acquire("job", ttl=0.6, cancel_on_loss=True):
                self.redis.delete("job")
                await asyncio.sleep(PATIENCE)
                self.fail("the block went on")
        if sys.version_info >= (3, 11):
            self.assertEqual(asyncio.current_task().cancelling(), 0)

    @in_a_loop
    async def test_a_loss_at_the_end_of_the_block_cancels_nothing_after_it(self) -> None:
        with self.assertRaises(lualock.LostError):
            async with self.async_client().acquire("job", cancel_on_loss=True) as lock:
                self.redis.delete("job")
                with self.assertRaises(lualock.LostError):
                    await lock.extend()
        self.assertEqual(await asyncio.sleep(0.01, "not cancelled"), "not cancelled")

    @in_a_loop
    async def test_a_blocked_loop_past_the_lease_cancels_the_block(self) -> None:
        with self.assertRaisesRegex(lualock.LostError, "ran out"):
            async with self.async_client().acquire("job", ttl=0.5, cancel_on_loss=True):
                time.sleep(0.5)
                await asyncio.sleep(PATIENCE)
                self.fail("the block went on")

    @in_a_loop
    async def test_without_cancel_on_loss_the_block_goes_on(self) -> None:
        reached = []
        with self.assertRaises(lualock.LostError):
            async with self.async_client().acquire("job", ttl=0.6) as lock:
                self.redis.delete("job")
                reached.append(await lock.wait_lost())
                reached.append(await asyncio.sleep(0.01, True))
        self.assertEqual(reached, [True, True])

    @in_a_loop
    async def test_cancel_on_loss_needs_a_block(self) -> None:
        with self.assertRaisesRegex(lualock.InvalidError, "async with"):
            await self.async_client().acquire("job", cancel_on_loss=True)
        self.assertEqual(self.redis.keys(), [])

    if sys.version_info >= (3, 11):

        @in_a_loop
        async def test_timeouts_and_task_groups_see_their_own_cancellation(self) -> None:
            locks = self.async_client()
            with self.assertRaises(TimeoutError):
                async with asyncio.timeout(None) as limit, locks.acquire("a", cancel_on_loss=True):
                    limit.reschedule(0)
                    await asyncio.sleep(PATIENCE)
            self.assertEqual(self.redis.keys(), [])

            async with asyncio.timeout(PATIENCE), asyncio.TaskGroup() as group:
                sibling = group.create_task(asyncio.sleep(0.7, "done"))
                with self.assertRaises(lualock.LostError):
                    async with locks.acquire("job", ttl=0.6, cancel_on_loss=True):
                        self.redis.delete("job")
                        await asyncio.sleep(PATIENCE)
            self.assertEqual(sibling.result(), "done")

        @in_a_loop
        async def test_a_cancellation_beside_a_loss_is_not_swallowed(self) -> None:
            async def work() -> None:
                async with self.async_client().acquire("job", ttl=0.6, cancel_on_loss=True):
                    self.redis.delete("job")
                    try:
                        await asyncio.sleep(PATIENCE)
                    finally:
                        task.cancel()
                        await asyncio.sleep(0)

            with self.assertLogs("lualock"):
                task = asyncio.create_task(work())
                await asyncio.wait([task])
            self.assertTrue(task.cancelled())


class LoopTest(ServerTest):
    def test_the_end_of_asyncio_run_releases_what_its_tasks_have(self) -> None:
        self.program("""
            async def work(locks):
                async with locks.acquire("job", ttl=600):
                    await asyncio.sleep(600)

            async def main():
                locks = lualock.asyncio.Client(redis.asyncio.Redis.from_url(URL))
                tasks = [asyncio.create_task(work(locks)) for _ in range(20)]
                while (await locks.inspect("job")).waiters < 19:
                    pass

            asyncio.run(main())
        """)
        self.assertEqual(self.redis.keys(), [])

    def test_the_end_of_asyncio_run_releases_what_its_generators_have(self) -> None:
        self.program("""
            async def rows():
                locks = lualock.asyncio.Client(redis.asyncio.Redis.from_url(URL))
                async with locks.acquire("job", ttl=600):
                    try:
                        yield
                    finally:
                        await asyncio.sleep(0.1)

            async def main():
                await unfinished.__anext__()

            unfinished = rows()
            asyncio.run(main())
        """)
        self.assertEqual(self.redis.keys(), [])

    def test_the_end_of_asyncio_run_waits_for_a_clean_up(self) -> None:
        proxy = Proxy(self)
        proxy.hook = lambda chunk: _protocol.ACQUIRE.digest in chunk and time.sleep(1)
        self.program(url=proxy.url, source="""
            async def main():
                locks = lualock.asyncio.Client(redis.asyncio.Redis.from_url(URL))
                await locks.inspect("job")
                task = asyncio.create_task(locks.acquire("job", ttl=600))
                await asyncio.sleep(0.1)
                task.cancel()
                await asyncio.wait([task])

            asyncio.run(main())
        """)
        self.eventually(lambda: not proxy.open)
        self.assertIn(_protocol.ACQUIRE.digest, b"".join(proxy.seen))
        self.assertEqual(self.redis.keys(), [])

    def test_a_dial_that_outlasts_its_client_leaves_no_connection(self) -> None:
        proxy = Proxy(self)
        proxy.hook = lambda chunk: b"SELECT" in chunk and time.sleep(0.5)
        self.program(url=proxy.url, source="""
            import gc

            async def main():
                locks = lualock.asyncio.Client(redis.asyncio.Redis.from_url(URL, db=1))
                task = asyncio.create_task(locks.acquire("job"))
                await asyncio.sleep(0.1)
                task.cancel()
                await asyncio.wait([task])
                del locks, task
                await asyncio.sleep(0)
                gc.collect()
                await asyncio.sleep(1)

            asyncio.run(main())
        """)

    def test_a_client_and_its_lock_work_on_a_second_loop(self) -> None:
        proxy = Proxy(self)
        locks = self.async_client(proxy.url)
        lock = asyncio.run(locks.acquire("job"))
        self.eventually(lambda: not proxy.open)
        self.assertEqual(asyncio.run(locks.inspect("job")).holders[0].token, lock.token)
        asyncio.run(lock.release())
        self.assertEqual(self.redis.keys(), [])

    @in_a_loop
    async def test_a_closed_or_dropped_client_leaves_no_connection_and_no_task(self) -> None:
        proxy, before = Proxy(self), asyncio.all_tasks()
        locks = self.async_client(proxy.url)
        self.redis.set("job", "someone")
        for closed in (True, False):
            with self.assertRaises(lualock.HeldError):
                await locks.acquire("job", timeout=0.1)
            if closed:
                await locks.close()
            else:
                del locks
                gc.collect()
            await self.soon(lambda: not proxy.open and asyncio.all_tasks() == before)
