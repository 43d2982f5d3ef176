"""Taking locks."""

from __future__ import annotations

import redis

from ._errors import HeldError, InvalidError, LostError
from ._lock import Lock
from ._protocol import Claim, log
from ._server import Server
from ._terms import DEFAULT_TTL, lease_seconds, name_bytes, new_token, wait_seconds
from ._wait import wait_for_grant


class Client:
    """Takes locks on the server of a redis.Redis. Make one, and share it between threads.

    It opens connections of its own, with that one's address, login and TLS settings.
    """

    def __init__(self, connection: redis.Redis) -> None:
        if not isinstance(connection, redis.Redis):
            kind = type(connection)
            raise InvalidError(
                f"want a synchronous redis.Redis, not {kind.__module__}.{kind.__qualname__}"
            )
        self._server = Server(connection.connection_pool)

    def acquire(
        self,
        name: str | bytes,
        *,
        timeout: float | None = None,
        ttl: float = DEFAULT_TTL,
        label: str = "",
        fence: bool = False,
    ) -> Lock:
        """Waits its turn for the lock, and raises HeldError after timeout seconds.

        A str name is sent as UTF-8. ttl is the lease in seconds, and label is shown to
        operators. Whatever ends the wait, KeyboardInterrupt too, gives up the place in the queue.
        """
        wait = wait_seconds(timeout)
        claim = Claim(name_bytes(name), new_token(label), lease_seconds(ttl), fence)
        try:
            lock = Lock(self._server, claim, wait_for_grant(self._server, claim, wait))
            if not lock.held:
                raise LostError(f"lock {claim.name!r} was granted too late for a ttl of {ttl} s")
            return lock
        except BaseException as error:
            # A try that was answered "held" has neither a place nor the lock.
            if wait > 0 or not isinstance(error, HeldError):
                self._withdraw(claim)
            raise

    def try_acquire(
        self,
        name: str | bytes,
        *,
        ttl: float = DEFAULT_TTL,
        label: str = "",
        fence: bool = False,
    ) -> Lock:
        """Takes the lock if it is free and nobody waits for it, or raises HeldError."""
        return self.acquire(name, timeout=0, ttl=ttl, label=label, fence=fence)

    def close(self) -> None:
        """Closes the idle connections. It releases no lock, and a later call dials again."""
        self._server.close()

    def _withdraw(self, claim: Claim) -> None:
        # One try only: the caller wants to leave, and what stays behind expires.
        try:
            with self._server.connect() as client:
                claim.release(client)
        except redis.RedisError as error:
            log.warning("lock %r: any place or grant is left to expire: %s", claim.name, error)
