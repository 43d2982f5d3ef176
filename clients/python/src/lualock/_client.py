"""The client for threads."""

from __future__ import annotations

import atexit
import functools
import os
import weakref
from collections.abc import Callable, Coroutine
from types import TracebackType
from typing import Any, TypeVar, cast

import redis
import redis.cluster

from . import _decorator, _settings, _wait
from ._engine import Engine
from ._hold import Hold, LockView
from ._protocol import State
from ._terms import DEFAULT_TTL, Terms, name_bytes, terms_of, wait_seconds
from ._threads import ThreadRuntime

T = TypeVar("T")
F = TypeVar("F", bound=Callable[..., Any])


class Client:
    """Takes locks on the servers of a redis-py client. Make one, and share it between threads.

    It opens connections of its own, with that one's address, login and TLS settings.
    """

    def __init__(self, connection: redis.Redis | redis.cluster.RedisCluster) -> None:
        self._settings = _settings.for_threads(connection)
        # The runtime and engine of each process that has used the client, by process ID. They are
        # made at that process's first call.
        self._engines: dict[int, tuple[ThreadRuntime, Engine]] = {}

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
    ) -> Lock:
        """Waits its turn for the lock, and raises HeldError after timeout seconds.

        A str name is sent as UTF-8. ttl is the lease in seconds, and label is shown to operators.
        Any number may hold a shared lock together, and so many a semaphore. The lock stays taken
        for min_hold seconds even if it is released, and no lease reaches past max_hold.

        Whatever ends the wait, KeyboardInterrupt too, gives up the place in the queue.
        """
        terms = terms_of(timeout, ttl, label, fence, shared, semaphore, min_hold, max_hold)
        return self._acquire(name_bytes(name), terms)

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
    ) -> Lock:
        """Takes the lock if it is free and nobody waits for it, or raises HeldError."""
        # A subclass written for the first release may override acquire without the options that
        # were added later. So we pass only those that the caller has set.
        later = dict(shared=shared, semaphore=semaphore, min_hold=min_hold, max_hold=max_hold)
        given: dict[str, Any] = {k: v for k, v in later.items() if v is not _DEFAULTS[k]}
        return self.acquire(name, timeout=0, ttl=ttl, label=label, fence=fence, **given)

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
    ) -> Callable[[F], F]:
        """Returns a decorator that runs each call of a function inside `with acquire(...)`.

        name is the lock's name as it stands, or a function that makes it from the call's arguments.
        """
        terms = terms_of(timeout, ttl, label, False, shared, semaphore, min_hold, max_hold)
        name_of = _decorator.namer(name)

        def decorate(function: F) -> F:
            _decorator.check_function(function, is_async=False)

            @functools.wraps(function)
            def call(*args: Any, **kwargs: Any) -> Any:
                with self._acquire(name_of(*args, **kwargs), terms):
                    result = function(*args, **kwargs)
                    _decorator.check_result(result)
                    return result

            return cast(F, call)

        return decorate

    def inspect(self, name: str | bytes) -> State:
        """Tells who holds the lock and how many wait. The answer may be out of date on arrival."""
        return self._run(Engine.inspect, name_bytes(name))

    def close(self) -> None:
        """Closes the idle connections. It releases no lock, and a later call dials again."""
        self._run(Engine.close)

    def _acquire(self, name: bytes, terms: Terms) -> Lock:
        return Lock(self, self._run(_wait.acquire, name, terms))

    def _run(self, call: Callable[..., Coroutine[Any, Any, T]], *arguments: Any) -> T:
        runtime, engine = self._engines.get(os.getpid()) or self._start()
        if not runtime.would_wait_for_itself():
            return runtime.run(call(engine, *arguments))
        # The usual runtime may be unable to make progress, so this call gets a temporary one.
        runtime = ThreadRuntime(may_start_threads=False)
        engine = Engine(runtime, self._settings)
        try:
            return runtime.run(call(engine, *arguments))
        finally:
            runtime.run(engine.close())

    def _start(self) -> tuple[ThreadRuntime, Engine]:
        runtime = ThreadRuntime()
        engine = Engine(runtime, self._settings)
        _clients.add(self)
        # End the helper threads as soon as the client is collected. Otherwise a program that makes
        # a client for each call would have thousands of idle threads.
        weakref.finalize(self, runtime.stop_lingering)
        return self._engines.setdefault(os.getpid(), (runtime, engine))


_DEFAULTS = Client.acquire.__kwdefaults__ or {}


class Lock(LockView):
    """A hold, made by Client. Any thread may use it.

    A with statement renews the lease, and releases the lock at its end.
    Outside one, the lease runs out unless it is extended.
    """

    def __init__(self, client: Client, hold: Hold) -> None:
        self._client = client
        self._hold = hold

    def wait_lost(self, timeout: float | None = None) -> bool:
        """Returns True once the lock is lost, or False on release or after timeout seconds."""
        return self._client._run(self._hold.wait_lost, wait_seconds(timeout))

    def extend(self, ttl: float | None = None) -> None:
        """Makes the lease last at least ttl seconds from now, by default its first TTL.

        Raises LostError if the hold has ended.
        """
        self._client._run(self._hold.extend, ttl)

    def release(self) -> None:
        """Stops renewal, and frees the lock or hands it to the next waiter.

        Raises LostError if the lock was lost. A second call repeats the first one's answer.
        """
        self._hold.abandon()
        self._client._run(self._hold.release)

    def __enter__(self) -> Lock:
        try:
            self._client._run(self._hold.enter)
            return self
        except BaseException:
            # If Ctrl-C interrupts __enter__, Python does not call __exit__. We call it ourselves,
            # or the renewals would never stop.
            if self._hold.held:
                self.__exit__(BaseException, None, None)
            raise

    def __exit__(
        self,
        kind: type[BaseException] | None,
        raised: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        self._hold.abandon()
        self._client._run(self._hold.exit, kind is not None)


_clients: weakref.WeakSet[Client] = weakref.WeakSet()


@atexit.register
def _finish_clean_ups() -> None:
    """Waits at exit for the withdrawals and releases that still run in the background.

    Ctrl-C often ends the program, and its place or its hold should not outlive it.
    """
    for client in list(_clients):
        if os.getpid() in client._engines:
            client._run(Engine.finish_clean_ups)


def _forget_engines() -> None:
    """Drops the parent's engines in a forked child.

    Engines are found by process ID, and a later child could get the ID of an ancestor that has
    ended. It must not use that ancestor's engine.
    """
    for client in list(_clients):
        client._engines = {}


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_engines)
