"""Connections to Redis, and which of their faults are worth another try."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

import redis
from redis.backoff import NoBackoff
from redis.exceptions import AuthenticationError, ReadOnlyError
from redis.retry import Retry

SOCKET_TIMEOUT = 2.0
RESEND_FOR = 3.0
RESEND_PAUSE = 0.05

T = TypeVar("T")


class Server:
    """Dials as the user's pool does, and borrows nothing from it.

    So a renewal never queues behind the user's commands, nor they behind a
    waiter, and the user's decoding and retry settings have no say.
    """

    def __init__(self, theirs: redis.ConnectionPool) -> None:
        settings = dict(theirs.connection_kwargs)
        settings.update(
            connection_class=theirs.connection_class,
            max_connections=2**31,
            decode_responses=False,
            health_check_interval=0,
            socket_timeout=SOCKET_TIMEOUT,
            # A resend that we do not see would make a good release look like a loss.
            retry=Retry(NoBackoff(), 0),
            retry_on_error=[],
            retry_on_timeout=False,
        )
        # redis-py 4 refuses this setting for a Unix socket.
        if "path" not in settings:
            settings["socket_connect_timeout"] = SOCKET_TIMEOUT
        # A Sentinel pool's connections find the master through a weak reference to it.
        self._theirs = theirs
        self._pool = redis.ConnectionPool(**settings)
        self._redis = redis.Redis(connection_pool=self._pool)

    @contextmanager
    def connect(self) -> Iterator[redis.Redis]:
        """Lends one open connection. If this fails on entry, nothing was sent."""
        with self._redis.client() as client:  # type: ignore[no-untyped-call]
            try:
                yield client
            except BaseException:
                # A reply may still be on its way, and the next call must not take it for its own.
                client.connection.disconnect()
                raise

    def subscriber(self) -> redis.client.PubSub:
        return self._redis.pubsub()

    def close(self) -> None:
        self._pool.disconnect(inuse_connections=False)


def is_transient(error: redis.RedisError) -> bool:
    # READONLY comes from a demoted master, and the next dial may find the new one.
    passing = (redis.ConnectionError, redis.TimeoutError, ReadOnlyError)
    return isinstance(error, passing) and not isinstance(error, AuthenticationError)


def went_unanswered(error: redis.RedisError) -> bool:
    """Whether the command was written in full, and the wait for its reply then failed.

    The error's class cannot tell. redis-py also raises ConnectionError for a failed write, and
    for refusals such as LOADING, too many clients, or READONLY behind Sentinel. So we go by its
    words for a failed read. If they change, a good release is reported as a loss: the safe mistake.
    """
    return str(error).startswith(
        ("Connection closed by server", "Error while reading from", "Timeout reading from")
    )


def resending(attempt: Callable[[], T]) -> T:
    """Repeats attempt through transient faults, for a few seconds."""
    give_up = time.monotonic() + RESEND_FOR
    while True:
        try:
            return attempt()
        except redis.RedisError as error:
            if not is_transient(error) or time.monotonic() >= give_up:
                raise
        time.sleep(RESEND_PAUSE)
