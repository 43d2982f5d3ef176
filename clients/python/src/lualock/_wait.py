"""Asking for a lock until it is granted."""

from __future__ import annotations

import time
from contextlib import closing

import redis

from ._errors import HeldError
from ._protocol import Claim, Granted, Held
from ._server import Server, is_transient, resending

REFRESH = 1.0
MIN_REFRESH = 0.02
POLL = 0.075


class Doorbell:
    """One waiter's subscription, owned by its thread. Without pub/sub it is a short sleep."""

    def __init__(self, server: Server, channel: bytes) -> None:
        self._subscriber = server.subscriber()
        self._channel = channel
        self._confirmed = False
        self._broken = False

    def wait(self, limit: float) -> None:
        """Returns when it is time to ask again, after limit seconds at most."""
        if self._broken:
            time.sleep(min(limit, POLL))
            return
        try:
            if not self._subscriber.subscribed:
                self._subscriber.subscribe(self._channel)
            # The confirmation wakes us too, which catches a hand-off from before it.
            pause = min(limit, REFRESH if self._confirmed else POLL)
            if self._subscriber.get_message(timeout=pause):
                self._confirmed = True
        except redis.RedisError:
            self._broken = True
            self.close()

    def close(self) -> None:
        self._subscriber.close()


def wait_for_grant(server: Server, claim: Claim, timeout: float) -> Granted:
    """Leaves it to the caller to release the claim if this raises."""
    deadline = time.monotonic() + timeout

    def ask() -> Granted | Held:
        with server.connect() as client:
            return claim.acquire(client, wait=timeout > 0)

    # Only a server that has answered once is waited for, so a wrong address fails early.
    answer = resending(ask)
    if isinstance(answer, Granted):
        return answer
    reachable = True
    with closing(Doorbell(server, claim.channel)) as doorbell:
        while isinstance(answer, Held):
            limit = deadline - time.monotonic()
            if limit <= 0:
                raise HeldError(claim.name, answer.holder, answer.remaining)
            if reachable and answer.remaining is not None:
                limit = min(limit, answer.remaining)
            if answer.queued:
                # A hand-off lasts at most our TTL, and its message may be lost. We must look
                # before it expires, or the next waiter gets our turn.
                limit = min(limit, max(claim.ttl / 3, MIN_REFRESH))
            if reachable and answer.queued:
                doorbell.wait(limit)
            else:
                time.sleep(min(limit, POLL))
            try:
                answer, reachable = ask(), True
            except redis.RedisError as error:
                if not is_transient(error) or time.monotonic() >= deadline:
                    raise
                reachable = False
    return answer
