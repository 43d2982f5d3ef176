"""Gives each asyncio client an engine on each event loop, and closes it when either goes away."""

from __future__ import annotations

import asyncio
import os
import time
import weakref
from collections.abc import AsyncGenerator
from contextlib import suppress
from typing import cast

from ._engine import CLOSE_WAIT, Engine
from ._loop import LoopRuntime
from ._settings import Settings


def engine_for(client: object, settings: Settings) -> Engine:
    key = pid, loop = os.getpid(), asyncio.get_running_loop()
    if key not in _loops:
        # Forget the loops that have closed. A forked child leaves its parent's entries alone,
        # because to close those would disturb the parent's loop.
        for old in list(_loops):
            if old[0] == pid and old[1].is_closed():
                _loops.pop(old, None)
        _loops[key] = _Engines(pid, loop)
    return _loops[key].of(client, settings)


class _Engines:
    """The engines on one loop."""

    def __init__(self, pid: int, loop: asyncio.AbstractEventLoop) -> None:
        self._pid = pid
        self._loop = loop
        self._closing = LoopRuntime(loop)  # Its jobs shut the engines down.
        self._engines: dict[weakref.ref[object], Engine] = {}
        self._closer = self._close_at_the_end()
        with suppress(StopIteration):
            self._closer.asend(None).send(None)  # runs it up to its yield

    def of(self, client: object, settings: Settings) -> Engine:
        engine = self._engines.get(weakref.ref(client))
        if engine is None:
            engine = Engine(LoopRuntime(self._loop), settings)
            self._engines[weakref.ref(client, self._dropped)] = engine
        return engine

    def _dropped(self, client: weakref.ref[object]) -> None:
        """The garbage collector calls this, on any thread."""
        if os.getpid() == self._pid:
            with suppress(RuntimeError):  # The loop is closed.
                self._loop.call_soon_threadsafe(self._close, client)

    def _close(self, client: weakref.ref[object]) -> None:
        if engine := self._engines.pop(client, None):
            self._closing.spawn(_shut_down(engine))

    async def _close_at_the_end(self) -> AsyncGenerator[None, None]:
        """Closes the engines when the loop ends.

        It is an async generator because asyncio.run closes those last, when no task is left that
        could use a lock.
        """
        try:
            yield
        finally:
            # The program's own generators are closed at the same time as this one, and may have
            # locks to release. Wait for the tasks that close them.
            me = cast("asyncio.Task[None]", asyncio.current_task())
            closing = type(me.get_coro())
            if others := {t for t in asyncio.all_tasks() if type(t.get_coro()) is closing} - {me}:
                await asyncio.wait(others, timeout=CLOSE_WAIT)
            _loops.pop((self._pid, self._loop), None)
            for client in list(self._engines):
                self._close(client)
            if self._closing.jobs:
                await asyncio.wait(self._closing.jobs)


async def _shut_down(engine: Engine) -> None:
    await engine.close()
    # A job that is still running, such as a dial, will leave an idle connection behind. So we wait
    # for the jobs, and then close once more.
    jobs, until = cast(LoopRuntime, engine.runtime).jobs, time.monotonic() + CLOSE_WAIT
    while jobs and (left := until - time.monotonic()) > 0:
        await asyncio.wait(jobs, timeout=left)
    await engine.close()
    await asyncio.sleep(0)  # A socket is closed one step after its transport.


_loops: dict[tuple[int, asyncio.AbstractEventLoop], _Engines] = {}
