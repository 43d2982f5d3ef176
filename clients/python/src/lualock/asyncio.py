"""Fair Redis locks for asyncio.

    locks = lualock.asyncio.Client(redis.asyncio.Redis())
    async with locks.acquire("invoice:42", timeout=10) as lock:
        ...
"""

from __future__ import annotations

import asyncio
import functools
import sys
from collections.abc import Awaitable, Callable, Coroutine, Generator
from types import TracebackType
from typing import Any, TypeVar, cast

import redis.asyncio
import redis.asyncio.cluster

from . import _decorator, _settings, _wait
from ._engine import Engine
from ._errors import InvalidError
from ._hold import Hold, LockView
from ._loop_engines import engine_for
from ._protocol import State
from ._terms import DEFAULT_TTL, Terms, flag, name_bytes, terms_of, wait_seconds

__all__ = ["Acquisition", "Client", "Lock"]

_F = TypeVar("_F", bound=Callable[..., Awaitable[Any]])


class Client:
    """Takes locks on the servers of a redis.asyncio client. Make one, and share it between tasks.

    It opens connections of its own on each event loop, with that client's address, login and TLS
    settings. They are closed when asyncio.run ends.
    """

    def __init__(
        self, connection: redis.asyncio.Redis | redis.asyncio.cluster.RedisCluster
    ) -> None:
        self._settings = _settings.for_asyncio(connection)

    def acquire(
        self,
        name: str | bytes,
        *,
        timeout: float | None = None,
        ttl: float = DEFAULT_TTL,
        label: str = "",
        fence: bool = False,
        shared: bool = False,
        semaphore: int | None = None,
        min_hold: float = 0,
        max_hold: float | None = None,
        cancel_on_loss: bool = False,
    ) -> Acquisition:
        """Waits its turn for the lock, with the options of lualock.Client.acquire.

        `async with` renews the lease and releases the lock, and `await` gives a fixed lease. With
        cancel_on_loss, a loss cancels the task inside the block, which then raises LostError.
        """
        terms = terms_of(timeout, ttl, label, fence, shared, semaphore, min_hold, max_hold)
        return Acquisition(self, name_bytes(name), terms, flag("cancel_on_loss", cancel_on_loss))

    def try_acquire(
        self,
        name: str | bytes,
        *,
        ttl: float = DEFAULT_TTL,
        label: str = "",
        fence: bool = False,
        shared: bool = False,
        semaphore: int | None = None,
        min_hold: float = 0,
        max_hold: float | None = None,
        cancel_on_loss: bool = False,
    ) -> Acquisition:
        """Takes the lock if it is free and nobody waits for it, or raises HeldError."""
        terms = terms_of(0, ttl, label, fence, shared, semaphore, min_hold, max_hold)
        return Acquisition(self, name_bytes(name), terms, flag("cancel_on_loss", cancel_on_loss))

    def locked(
        self,
        name: str | bytes | Callable[..., str | bytes],
        *,
        timeout: float | None = None,
        ttl: float = DEFAULT_TTL,
        label: str = "",
        shared: bool = False,
        semaphore: int | None = None,
        min_hold: float = 0,
        max_hold: float | None = None,
        cancel_on_loss: bool = False,
    ) -> Callable[[_F], _F]:
        """Returns a decorator that runs each call of an async function inside `async with`.

        name is the lock's name as it stands, or a function that makes it from the call's arguments.
        """
        terms = terms_of(timeout, ttl, label, False, shared, semaphore, min_hold, max_hold)
        name_of = _decorator.namer(name)
        flag("cancel_on_loss", cancel_on_loss)

        def decorate(function: _F) -> _F:
            _decorator.check_function(function, is_async=True)

            @functools.wraps(function)
            async def call(*args: Any, **kwargs: Any) -> Any:
                async with Acquisition(self, name_of(*args, **kwargs), terms, cancel_on_loss):
                    return await function(*args, **kwargs)

            return cast(_F, call)

        return decorate

    async def inspect(self, name: str | bytes) -> State:
        """Tells who holds the lock and how many wait. The answer may be out of date on arrival."""
        return await self._engine().inspect(name_bytes(name))

    async def close(self) -> None:
        """Closes this loop's idle connections. It releases no lock, and later calls dial again."""
        await self._engine().close()

    aclose = close  # the name that contextlib.aclosing and redis-py use

    def _engine(self) -> Engine:
        return engine_for(self, self._settings)


class Lock(LockView):
    """A hold, made by Client.

    `async with` renews the lease, and releases the lock at its end.
    Outside a block, the lease runs out unless it is extended.
    """

    def __init__(self, client: Client, hold: Hold, cancel_on_loss: bool) -> None:
        self._client = client
        self._hold = hold
        self._cancel_on_loss = cancel_on_loss
        self._canceller: _Canceller | None = None

    async def wait_lost(self, timeout: float | None = None) -> bool:
        """Returns True once the lock is lost, or False on release or after timeout seconds."""
        return await self._hold.wait_lost(self._client._engine(), wait_seconds(timeout))

    async def extend(self, ttl: float | None = None) -> None:
        """Makes the lease last at least ttl seconds from now, by default its first TTL.

        Raises LostError if the hold has ended.
        """
        await self._hold.extend(self._client._engine(), ttl)

    async def release(self) -> None:
        """Stops renewal, and frees the lock or hands it off, even if the caller is cancelled.

        Raises LostError if the lock was lost. A second call repeats the first one's answer.
        """
        await self._hold.release(self._client._engine())

    async def __aenter__(self) -> Lock:
        if self._cancel_on_loss and self._canceller is None:
            self._canceller = _Canceller()
            self._hold.on_loss = self._canceller.cancel_soon
        await self._hold.enter(self._client._engine())
        return self

    async def __aexit__(
        self,
        kind: type[BaseException] | None,
        raised: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        self._hold.abandon()
        canceller, self._canceller = self._canceller, None
        ours = canceller is not None and canceller.stop() and kind is asyncio.CancelledError
        await self._hold.exit(self._client._engine(), failed=kind is not None and not ours)


class _Canceller:
    """Cancels the current task on a loss, and undoes that at the end, as asyncio.timeout does."""

    def __init__(self) -> None:
        self._task = cast("asyncio.Task[Any]", asyncio.current_task())
        self._earlier = self._task.cancelling() if sys.version_info >= (3, 11) else 0
        self._stopped = self._cancelled = False

    def cancel_soon(self) -> None:
        # Cancel from a callback of the loop. If the running task cancelled itself, CancelledError
        # could be raised after the end of the block.
        self._task.get_loop().call_soon(self._cancel)

    def stop(self) -> bool:
        """Ends the watch, and tells whether we cancelled the task and nobody else did."""
        self._stopped = True
        if self._cancelled and sys.version_info >= (3, 11):
            return self._task.uncancel() <= self._earlier
        return self._cancelled

    def _cancel(self) -> None:
        if not self._stopped:
            self._cancelled = self._task.cancel()


class Acquisition(Coroutine[Any, Any, Lock]):
    """What Client.acquire returns. Await it, make it a task, or use it in `async with`, once."""

    def __init__(self, client: Client, name: bytes, terms: Terms, cancel_on_loss: bool) -> None:
        self._in_block = False
        self._coroutine = self._acquire(client, name, terms, cancel_on_loss)

    async def __aenter__(self) -> Lock:
        self._in_block = True
        self._lock = await self._coroutine
        return await self._lock.__aenter__()

    async def __aexit__(
        self,
        kind: type[BaseException] | None,
        raised: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        await self._lock.__aexit__(kind, raised, traceback)

    def __await__(self) -> Generator[Any, None, Lock]:
        return self._coroutine.__await__()

    def send(self, value: Any, /) -> Any:
        return self._coroutine.send(value)

    def throw(self, *error: Any) -> Any:
        return self._coroutine.throw(*error)

    def close(self) -> None:
        self._coroutine.close()

    async def _acquire(self, client: Client, name: bytes, terms: Terms, cancel: bool) -> Lock:
        if cancel and not self._in_block:
            raise InvalidError("cancel_on_loss needs a block to cancel: use async with, not await")
        return Lock(client, await _wait.acquire(client._engine(), name, terms), cancel)
