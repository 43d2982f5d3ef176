"""The keys, arguments and replies of protocol 1."""

from __future__ import annotations

import functools
import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from importlib import resources
from typing import Any, NamedTuple

import redis
from redis.exceptions import ClusterCrossSlotError, NoPermissionError, NoScriptError, TryAgainError

from ._clock import Moment

PLACE = 5.0


class Granted(NamedTuple):
    sent: Moment
    fence: int | None


class Held(NamedTuple):
    holder: bytes
    remaining: float | None
    queued: bool


@dataclass
class Claim:
    """One token's calls on one name. Only the acquiring thread changes it."""

    name: bytes
    token: bytes
    ttl: float
    wants_fence: bool
    queue_refused: bool = False

    @property
    def channel(self) -> bytes:
        return b"lualock:" + self.token.partition(b" ")[0]

    def acquire(self, client: redis.Redis, *, wait: bool) -> Granted | Held:
        keys = [self.name] if self.queue_refused else [self.name, companion(self.name, b"queue")]
        if self.wants_fence:
            keys = [self.name, keys[-1], companion(self.name, b"fence")]
        args = [self.token, milliseconds(self.ttl)]
        if wait and not self.queue_refused:
            args += [b"", milliseconds(PLACE), self.channel, b"1"]
        sent = Moment.now()
        try:
            reply = run(client, "acquire", keys, args)
        except redis.ResponseError as error:
            if self.queue_refused or not refuses_key(error):
                raise
            self.queue_refused = True
            return self.acquire(client, wait=wait)
        if reply[0] == 1:
            return Granted(sent, reply[1] if self.wants_fence else None)
        return Held(reply[1], None if reply[2] < 0 else reply[2] / 1000, reply[3] == 1)

    def extend(self, client: redis.Redis, ttl: float) -> bool:
        return bool(run(client, "extend", [self.name], [self.token, milliseconds(ttl)]))

    def release(self, client: redis.Redis, before_send: Callable[[], None] = lambda: None) -> bool:
        """Calls before_send ahead of each command, since a refusal can lead to another."""
        # The queue is tried even if it was refused before: we may have had a place until then.
        keys = [self.name, companion(self.name, b"queue")]
        try:
            return bool(run(client, "release", keys, [self.token], before_send))
        except redis.ResponseError as error:
            if not refuses_key(error):
                raise
        return bool(run(client, "release", [self.name], [self.token], before_send))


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
