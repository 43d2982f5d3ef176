"""Runs a workload with a thread for each caller."""

import os
import threading
import time
import traceback
from collections.abc import Callable

from contenders import Block, Contender
from workloads import HOLD, Figures, Round, Workload


def start(workload: Workload, connect: Contender[Block], url: str) -> Callable[[], Figures]:
    clients = [connect(url, workload.callers // workload.clients) for _ in range(workload.clients)]
    locks = [clients[i % len(clients)](workload.name_for(i)) for i in range(workload.callers)]
    return lambda: _run(workload, locks)


def _run(workload: Workload, locks: list[Callable[[], Block]]) -> Figures:
    record = Round(workload)
    work = _take_turns if workload.hot else _cycle
    # A thread is slow to start while others are busy, so none works until all have started.
    started = threading.Barrier(len(locks), record.begin)

    def call(caller: int) -> None:
        try:
            started.wait()
            work(record, caller, locks[caller])
        except BaseException:
            traceback.print_exc()
            os._exit(1)  # The other threads may be waiting for a lock that is never released.

    threads = [threading.Thread(target=call, args=[caller]) for caller in range(len(locks))]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    return record.figures()


def _cycle(record: Round, caller: int, lock: Callable[[], Block]) -> None:
    while True:
        with lock():
            pass
        if not record.cycled(caller):
            return


def _take_turns(record: Round, caller: int, lock: Callable[[], Block]) -> None:
    while not record.is_over():
        asked = time.perf_counter()
        with lock():
            record.entered(caller, asked)
            time.sleep(HOLD)
            record.left()
        time.sleep(HOLD)
