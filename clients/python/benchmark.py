"""Prints how fast an uncontended `with` is, as a share of the speed of redis-py's own Lock.

    python benchmark.py redis://host:port

It uses two keys that start with lualock-benchmark. Single rounds stray widely, so it takes the
median of many short ones that alternate.
"""

import asyncio
import statistics
import sys
import time

import redis
import redis.asyncio

import lualock

ROUNDS = 21
SECONDS = 0.15
OURS, THEIRS = "lualock-benchmark:ours", "lualock-benchmark:theirs"


async def rate(cycle):
    cycles, began = 0, time.perf_counter()
    while (took := time.perf_counter() - began) < SECONDS:
        await cycle()
        cycles += 1
    return cycles / took


async def compare(title, ours, theirs):
    rounds = [(await rate(ours), await rate(theirs)) for _ in range(ROUNDS)]
    ratio = statistics.median(a / b for a, b in rounds)
    a, b = (statistics.median(rates) for rates in zip(*rounds))
    print(f"{title}: {ratio:.2f} times redis-py {redis.__version__} ({a:.0f} and {b:.0f} a second)")


async def threads(url):
    connection = redis.Redis.from_url(url)
    locks = lualock.Client(connection)

    async def ours():
        with locks.acquire(OURS):
            pass

    async def theirs():
        with connection.lock(THEIRS, timeout=30):
            pass

    await compare("threads", ours, theirs)


async def tasks(url):
    connection = redis.asyncio.Redis.from_url(url)
    locks = lualock.asyncio.Client(connection)

    async def ours():
        async with locks.acquire(OURS):
            pass

    async def theirs():
        async with connection.lock(THEIRS, timeout=30):
            pass

    await compare("asyncio", ours, theirs)
    await connection.connection_pool.disconnect()


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    asyncio.run(threads(sys.argv[1]))
    asyncio.run(tasks(sys.argv[1]))
