"""The keys, arguments and replies of protocol 1."""

from __future__ import annotations

import functools
import hashlib
import logging
from collections.abc import Callable
from dataclasses import dataclass
from importlib import resources
from typing import Any, NamedTuple

import redis
from redis.exceptions import ClusterCrossSlotError, NoPermissionError, NoScriptError, TryAgainError

from ._clock import Moment
from ._terms import successor

PLACE = 5.0

log = logging.getLogger("lualock")


class Granted(NamedTuple):
    sent: Moment
    fence: int | None


class Held(NamedTuple):
    holder: bytes
    remaining: float | None
    queued: bool


@dataclass
class Claim:
    """One caller's calls on one name. Only its acquire and then its release change it."""

    name: bytes
    token: bytes
    ttl: float
    wants_fence: bool
    queue_refused: bool = False
    may_have_place: bool = False
    # See _move. moving stays set until the server has answered, so the next acquire repeats it.
    old_token: bytes = b""
    moving: bool = False

    @property
    def channel(self) -> bytes:
        return b"lualock:" + self.token.partition(b" ")[0]

    def acquire(self, client: redis.Redis, *, wait: bool) -> Granted | Held:
        if self.moving and (grant := self._move(client)):
            return grant
        queue = self.name if self.queue_refused else companion(self.name, b"queue")
        args = [self.token, milliseconds(self.ttl)]
        placed_before = self.may_have_place
        if wait and not self.queue_refused:
            args += [b"", milliseconds(PLACE), self.channel, b"1"]
            self.may_have_place = True
        sent = Moment.now()
        try:
            reply = run(client, "acquire", [self.name, queue, *self._fence_keys()], args)
        except redis.ResponseError as error:
            if self.queue_refused or not refuses_key(error):
                raise
            self.queue_refused, self.may_have_place = True, placed_before
            return self.acquire(client, wait=wait)
        if reply[0] != 1:
            return Held(reply[1], None if reply[2] < 0 else reply[2] / 1000, reply[3] == 1)
        if self.queue_refused and self.may_have_place:
            self.old_token, self.token = self.token, successor(self.token)
            self.may_have_place, self.moving = False, True
            return self.acquire(client, wait=wait)
        return Granted(sent, reply[1] if self.wants_fence else None)

    def extend(self, client: redis.Redis, ttl: float) -> bool:
        return bool(run(client, "extend", [self.name], [self.token, milliseconds(ttl)]))

    def release(self, client: redis.Redis, before_send: Callable[[], None] = lambda: None) -> bool:
        """Calls before_send ahead of each command, since a refusal can lead to another."""
        if self.old_token:
            # The old token goes first, or its place could be handed the lock, and a late move could
            # outlive both releases. It gets one try, so that the hold has time for resending.
            old_token, self.old_token = self.old_token, b""
            try:
                self._release(client, old_token, lambda: None)
            except redis.ResponseError as error:
                # A broken connection is the caller's to handle. If redis-py dialled again below,
                # a failed login would look like a lost reply to the hold's own release.
                log.warning("lock %r: an old token is left to expire: %s", self.name, error)
        return self._release(client, self.token, before_send)

    def _move(self, client: redis.Redis) -> Granted | None:
        """Moves a hold away from the old token, or returns None if the hold is gone.

        A grant without the queue leaves the token's place there. If a hold with that token were
        revoked, a hand-off could give it back, and the holder would never learn of the gap.
        """
        args = [self.token, milliseconds(self.ttl), self.old_token]
        sent = Moment.now()
        reply = run(client, "resume", [self.name, *self._fence_keys()], args)
        self.moving = False
        return Granted(sent, reply[1] if self.wants_fence else None) if reply[0] == 1 else None

    def _release(self, client: redis.Redis, token: bytes, before_send: Callable[[], None]) -> bool:
        # The queue is tried even if it was refused before: we may have had a place until then.
        keys = [self.name, companion(self.name, b"queue")]
        try:
            return bool(run(client, "release", keys, [token], before_send))
        except redis.ResponseError as error:
            if not refuses_key(error):
                raise
        return bool(run(client, "release", [self.name], [token], before_send))

    def _fence_keys(self) -> list[bytes]:
        return [companion(self.name, b"fence")] if self.wants_fence else []


def companion(name: bytes, kind: bytes) -> bytes:
    tag = b"" if b"{" in name or b"}" in name else b"{" + name + b"}"
    return name + b":lualock:" + kind + tag


def milliseconds(seconds: float) -> bytes:
    return b"%d" % round(seconds * 1000)


def refuses_key(error: redis.ResponseError) -> bool:
    # redis-py 4 has no class for the last two outside its Cluster client.
    refusals = (NoPermissionError, ClusterCrossSlotError, TryAgainError)
    return isinstance(error, refusals) or str(error).startswith(("CROSSSLOT", "TRYAGAIN"))


@functools.cache
def load(script: str) -> tuple[bytes, bytes]:
    """Returns the script's text and its hash."""
    text = (resources.files(__package__) / "scripts" / f"{script}.lua").read_bytes()
    return text, hashlib.sha1(text, usedforsecurity=False).hexdigest().encode()


def run(
    client: redis.Redis,
    script: str,
    keys: list[bytes],
    args: list[bytes],
    before_send: Callable[[], None] = lambda: None,
) -> Any:
    # redis-py's own Script falls back to SCRIPT LOAD, which some hosts deny.
    text, digest = load(script)
    operands = [b"%d" % len(keys), *keys, *args]
    try:
        before_send()
        return client.execute_command("EVALSHA", digest, *operands)  # type: ignore[no-untyped-call]
    except NoScriptError:
        before_send()
        return client.execute_command("EVAL", text, *operands)  # type: ignore[no-untyped-call]
