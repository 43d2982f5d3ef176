"""Many callers share a few connections, and none of them starves a holder."""

import asyncio
import threading

from lualock import _protocol
from support import PATIENCE, Proxy, ServerTest, background, in_a_loop


class LoadTest(ServerTest):
    def test_a_hung_renewal_costs_no_hold_its_lease(self) -> None:
        proxy, hung = Proxy(self), []

        def hang_once(chunk: bytes) -> bool:
            if _protocol.EXTEND.digest in chunk and not hung:
                hung.append(chunk)
                return True
            return False

        proxy.hook = hang_once
        locks = self.client(proxy.url)
        # The lease is shorter than the time after which a silent connection is given up.
        with locks.acquire("one", ttl=2) as one, locks.acquire("two", ttl=2) as two:
            self.assertFalse(one.wait_lost(3))
            self.assertTrue(two.held)
        self.assertTrue(hung)

    def test_at_maxclients_waiters_cost_no_hold_its_lease(self) -> None:
        with self.locks.acquire("job", ttl=2) as lock:
            limit = self.redis.config_get("maxclients")["maxclients"]
            self.addCleanup(self.redis.config_set, "maxclients", limit)
            self.redis.config_set("maxclients", 2)
            with self.assertLogs("lualock"):
                threads = [
                    background(lambda: self.locks.acquire("job").release()) for _ in range(50)
                ]
                self.assertFalse(lock.wait_lost(3))
        for thread in threads:
            thread.result(PATIENCE)

    def test_1000_threads_share_a_few_connections_and_helpers(self) -> None:
        proxy, inside, most_helpers = Proxy(self), [], []
        locks = self.client(proxy.url)
        before = set(threading.enumerate())

        def turn() -> None:
            with locks.acquire("job", timeout=4 * PATIENCE):
                inside.append(None)
                helpers = [t for t in threading.enumerate() if t.name == "lualock"]
                most_helpers.append(len(set(helpers) - before))
                self.assertEqual(len(inside), 1)
                inside.pop()

        with locks.acquire("job"):
            threads = [background(turn) for _ in range(1000)]
            self.eventually(lambda: self.waiters() == 1000)
        for thread in threads:
            thread.result(4 * PATIENCE)
        self.assertLessEqual(proxy.most_open, 10)
        self.assertLessEqual(max(most_helpers), 6)

    @in_a_loop
    async def test_10000_tasks_take_turns_on_one_name(self) -> None:
        proxy, order = Proxy(self), []
        locks = self.async_client(proxy.url)

        async def turn(number: int) -> None:
            async with locks.acquire("job"):
                order.append(number)

        async with locks.acquire("job"):
            tasks = [asyncio.create_task(turn(number)) for number in range(10_000)]
            await self.soon(lambda: self.waiters() == 1024)
        await self.soon(lambda: len(order) >= 1500)
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)
        await self.soon(lambda: not self.redis.keys())
        # Those who lined up in the client come after those who had a place.
        self.assertEqual(sorted(order[:1024]), list(range(1024)))
        self.assertLessEqual(proxy.most_open, 10)

    @in_a_loop
    async def test_10000_tasks_wait_for_many_names_and_starve_no_renewal(self) -> None:
        proxy, names = Proxy(self), [f"job {number}" for number in range(10_000)]
        locks = self.async_client(proxy.url)
        self.redis.mset(dict.fromkeys(names, "someone"))
        async with locks.acquire("mine", ttl=6) as mine:
            tasks = [asyncio.create_task(locks.acquire(name, ttl=600)) for name in names]
            self.assertFalse(await mine.wait_lost(6))
            self.redis.delete(*names)
            tokens = [lock.token for lock in await asyncio.gather(*tasks)]
        self.assertEqual(self.redis.mget(names), tokens)
        self.assertLessEqual(proxy.most_open, 10)

    @in_a_loop
    async def test_a_forgotten_script_is_sent_a_few_times_however_many_miss_it(self) -> None:
        locks = self.async_client()
        held = await asyncio.gather(*[locks.acquire(f"job {n}") for n in range(2000)])
        self.redis.script_flush()
        self.redis.config_resetstat()
        await asyncio.gather(*[lock.release() for lock in held])
        self.assertLessEqual(self.redis.info("commandstats")["cmdstat_eval"]["calls"], 10)

    def test_failed_calls_keep_no_memory(self) -> None:
        proxy = Proxy(self)
        proxy.close()
        grown = self.program(url=proxy.url, source="""
            import gc, logging
            logging.disable()

            async def main():
                locks = lualock.asyncio.Client(redis.asyncio.Redis.from_url(URL))
                sizes = []
                for _ in range(2):
                    calls = [locks.acquire(f"job {n}", timeout=0.01) for n in range(3000)]
                    errors = await asyncio.gather(*calls, return_exceptions=True)
                    assert all(isinstance(error, redis.RedisError) for error in errors)
                    del calls, errors
                    await asyncio.sleep(0.1)
                    gc.collect()
                    sizes.append(len(gc.get_objects()))
                print(sizes[1] - sizes[0])

            asyncio.run(main())
        """)
        self.assertLess(int(grown), 1000)
