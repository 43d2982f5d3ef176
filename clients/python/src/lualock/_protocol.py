"""The keys, arguments and replies of protocol 1."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from ._request import ASKING, HANDING_OVER, RENEWING, Script
from ._router import Call
from ._terms import UUID_LENGTH, Terms

# A waiter that stays silent for this long loses its place.
PLACE = 5.0

# They are read now, because no file can be found once the interpreter is shutting down.
ACQUIRE, EXTEND, INSPECT, RELEASE, RESUME = map(
    Script, ["acquire", "extend", "inspect", "release", "resume"]
)


@dataclass(frozen=True)
class Holder:
    """One hold on a lock.

    token is empty if the key is no lock. remaining is what the lease has left in seconds, or None
    if the key never expires.
    """

    token: bytes
    remaining: float | None


@dataclass(frozen=True)
class State:
    """A lock as the server saw it at one moment. It is free if it has no holders.

    There are at most 1,000 holders, the first to expire first. waiters counts the places in the
    queue, where a dead waiter's lasts up to 5 s.
    """

    holders: tuple[Holder, ...]
    shared: bool
    waiters: int


class Held(NamedTuple):
    """acquire.lua's refusal."""

    holder: bytes
    remaining: float | None
    queued: bool
    watch: bool  # If not, another waiter will look when the hold expires.
    unfinished: bool  # The call spent its work on other waiters, and should be repeated at once.
    bytes_read: int
    limit: int | None  # That of the present holds: 0 for a read lock, None if they are not shared.


def acquire(name: bytes, token: bytes, terms: Terms, channel: bytes | None, lane: int) -> Call:
    """With a channel, the call takes a place. A hand-off then publishes the token's UUID there."""
    limit = b"" if terms.limit is None else b"%d" % terms.limit
    place = (b"%d" % (PLACE * 1000), channel, token[:UUID_LENGTH]) if channel else (b"", b"", b"")
    arguments = (token, milliseconds(terms.first_lease), limit, *place, b"1")
    keys = [name, companion(name, b"queue"), *_fence_key(name, terms)]
    return Call(ACQUIRE, keys, lambda: arguments, lane, queued=True)


def held(reply: list[Any]) -> Held:
    _, holder, ms_left, queued, watch, unfinished, bytes_read, limit = reply[:8]
    unfinished = unfinished or not holder and ms_left == 0
    return Held(
        holder, _seconds(ms_left), queued == 1, watch == 1, bool(unfinished), bytes_read,
        None if limit < 0 else limit,
    )


def move(name: bytes, old_token: bytes, token: bytes, terms: Terms) -> Call:
    limit = b"" if terms.limit is None else b"%d" % terms.limit
    arguments = (token, milliseconds(terms.first_lease), old_token, limit)
    return Call(RESUME, [name, *_fence_key(name, terms)], lambda: arguments, HANDING_OVER)


def extend(name: bytes, token: bytes, lease: Callable[[], float]) -> Call:
    return Call(EXTEND, [name], lambda: (token, milliseconds(lease())), RENEWING)


def release(name: bytes, token: bytes, keep: Callable[[], float] = float) -> Call:
    """keep gives the seconds for which the lock is to stay taken, if they are above 0."""

    def arguments() -> tuple[bytes, ...]:
        seconds = keep()
        return (token, milliseconds(seconds)) if seconds > 0 else (token,)

    return Call(RELEASE, [name, companion(name, b"queue")], arguments, HANDING_OVER, queued=True)


def inspect(name: bytes) -> Call:
    return Call(INSPECT, [name, companion(name, b"queue")], tuple, ASKING, queued=True)


def state(reply: list[Any]) -> State:
    holders = [Holder(token, _seconds(ms)) for token, ms in zip(reply[2::2], reply[3::2])]
    return State(tuple(holders), reply[0] == 1, reply[1])


def companion(name: bytes, kind: bytes) -> bytes:
    tag = b"" if b"{" in name or b"}" in name else b"{" + name + b"}"
    return name + b":lualock:" + kind + tag


def milliseconds(seconds: float) -> bytes:
    """Rounds up, so that the server never keeps a lease for less time than we trust it."""
    # A float can be a hair above the whole number of milliseconds that it stands for.
    return b"%d" % max(1, math.ceil(seconds * 1000 - 1e-6))


def _seconds(ms_left: int) -> float | None:
    return None if ms_left < 0 else ms_left / 1000


def _fence_key(name: bytes, terms: Terms) -> list[bytes]:
    return [companion(name, b"fence")] if terms.fence else []
