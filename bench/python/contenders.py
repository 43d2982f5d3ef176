"""How each library is set up, and how a caller takes a lock with it."""

import logging
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager, AbstractContextManager
from functools import partial
from typing import Any, TypeVar

import redis
import redis.asyncio
import redis_lock  # type: ignore[import-not-found]

import lualock

Block = AbstractContextManager[object]
AsyncBlock = AbstractAsyncContextManager[object]

B = TypeVar("B")
# A client takes a name, and returns the function that one caller uses for each of its blocks.
Client = Callable[[str], Callable[[], B]]
# A contender takes the server's URL and the number of callers, and returns a client.
Contender = Callable[[str, int], Client[B]]

TTL = 30
FAST_RETRY = "redis-py 1 ms"


def _tuned(library: Any, url: str, callers: int) -> Any:
    """Returns a peer's connection, with the settings under which its locks run fastest."""
    return library.Redis.from_url(
        url,
        max_connections=callers,
        single_connection_client=callers == 1,  # A lone caller need not go through the pool.
        socket_timeout=None,
        protocol=2,
    )


def _reused(make: Callable[[str], B]) -> Client[B]:
    """Lets each caller keep one lock object, which spares a peer the making of one per block."""

    def client(name: str) -> Callable[[], B]:
        lock = make(name)
        return lambda: lock

    return client


def _lualock(url: str, callers: int) -> Client[Block]:
    locks = lualock.Client(redis.Redis.from_url(url))
    return lambda name: partial(locks.acquire, name, ttl=TTL)


def _async_lualock(url: str, callers: int) -> Client[AsyncBlock]:
    locks = lualock.asyncio.Client(redis.asyncio.Redis.from_url(url))
    return lambda name: partial(locks.acquire, name, ttl=TTL)


def _redis_py(library: Any, url: str, callers: int, **options: float) -> Client[Any]:
    return _reused(partial(_tuned(library, url, callers).lock, timeout=TTL, **options))


def _python_redis_lock(url: str, callers: int) -> Client[Block]:
    connection = _tuned(redis, url, callers)
    return _reused(partial(redis_lock.Lock, connection, expire=TTL, auto_renewal=True))


THREADS: dict[str, Contender[Block]] = {
    "lualock": _lualock,
    "redis-py": partial(_redis_py, redis),
    FAST_RETRY: partial(_redis_py, redis, sleep=0.001),
    "python-redis-lock": _python_redis_lock,
}

ASYNCIO: dict[str, Contender[AsyncBlock]] = {
    "lualock": _async_lualock,
    "redis-py": partial(_redis_py, redis.asyncio),
    FAST_RETRY: partial(_redis_py, redis.asyncio, sleep=0.001),
}


class _Fail(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        raise RuntimeError(record.getMessage())


# At the end of a block, lualock only logs a release that fails. Here that must end the run.
logging.getLogger("lualock").addHandler(_Fail(logging.WARNING))
