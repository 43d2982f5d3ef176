"""Runs a workload with an asyncio task for each caller, all on one event loop."""

import asyncio
import time
from collections.abc import Callable

from contenders import AsyncBlock, Contender
from workloads import HOLD, Figures, Round, Workload


def start(
    workload: Workload, connect: Contender[AsyncBlock], url: str, loop: asyncio.AbstractEventLoop
) -> Callable[[], Figures]:
    clients = [connect(url, workload.callers // workload.clients) for _ in range(workload.clients)]
    locks = [clients[i % len(clients)](workload.name_for(i)) for i in range(workload.callers)]
    return lambda: loop.run_until_complete(_run(workload, locks))


async def _run(workload: Workload, locks: list[Callable[[], AsyncBlock]]) -> Figures:
    record = Round(workload)
    work = _take_turns if workload.hot else _cycle
    record.begin()
    await asyncio.gather(*[work(record, caller, lock) for caller, lock in enumerate(locks)])
    return record.figures()


async def _cycle(record: Round, caller: int, lock: Callable[[], AsyncBlock]) -> None:
    while True:
        async with lock():
            pass
        if not record.cycled(caller):
            return


async def _take_turns(record: Round, caller: int, lock: Callable[[], AsyncBlock]) -> None:
    while not record.is_over():
        asked = time.perf_counter()
        async with lock():
            record.entered(caller, asked)
            await asyncio.sleep(HOLD)
            record.left()
        await asyncio.sleep(HOLD)
