"""What the calls of one client share, in one process or on one event loop."""

from __future__ import annotations

import os
import time

from . import _protocol
from ._inbox import Inbox
from ._line import Line
from ._log import Alarm
from ._router import Router
from ._runtime import Job, Latch, Runtime
from ._settings import Settings

# How long a caller that gives up waits for its clean-up. After that, the clean-up goes on in the
# background.
CLEAN_UP_WAIT = 0.25
# How long we wait for clean-ups when a client, an event loop or the program ends.
CLOSE_WAIT = 4.0


class Engine:
    def __init__(self, runtime: Runtime, settings: Settings) -> None:
        self.pid = os.getpid()  # A call is always given an engine of its own process.
        self.runtime = runtime
        self.router = Router(runtime, settings)
        self.inbox = Inbox(self.router)
        self.lines: dict[bytes, Line] = {}
        self.not_released = Alarm("lock %r: any place or grant is left to expire: %s")
        self.not_renewed = Alarm("lock %r: a renewal failed, and will be tried again: %s")
        self._clean_ups: set[Latch] = set()

    async def inspect(self, name: bytes) -> _protocol.State:
        reply = await self.router.resending(lambda: self.router.run(_protocol.inspect(name)))
        return _protocol.state(reply)

    async def clean_up(self, job: Job) -> None:
        """Runs the job in the background, and waits briefly for it.

        The caller has often just been interrupted. In the background, a second interrupt cannot
        stop the job.
        """
        done = Latch()

        async def run() -> None:
            try:
                await job
            finally:
                self._clean_ups.discard(done)
                done.set()

        self.runtime.spawn(run())
        self._clean_ups.add(done)
        await self.runtime.wait(done, CLEAN_UP_WAIT)

    async def finish_clean_ups(self) -> None:
        until = time.monotonic() + CLOSE_WAIT
        for done in list(self._clean_ups):
            await self.runtime.wait(done, until - time.monotonic())

    async def close(self) -> None:
        """Closes what is idle. The engine can still be used, and then dials again."""
        await self.finish_clean_ups()
        await self.inbox.close()
        for node in self.router.topology.nodes():
            node.pool.close_idle()
