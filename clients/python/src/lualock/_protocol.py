"""The keys, arguments and replies of protocol 1."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from ._request import ACQUIRING, HANDING_OFF, RENEWING, Script
from ._router import Call
from ._terms import Terms, milliseconds
from ._token import UUID_LENGTH

# A waiter that does not refresh its place for this many milliseconds loses it.
PLACE = b"5000"
# In place of a limit, this asks acquire.lua for an exclusive hold, and allows it a shorter reply.
BRIEF = b"brief"

# The braces as byte values. To search bytes for an int is several times faster than for bytes.
_OPEN, _CLOSE = b"{}"

# The scripts are read at import, because no file can be found once the interpreter is shutting
# down.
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
    """The reply of acquire.lua when the lock is busy. docs/protocol.md describes each field."""

    holder: bytes
    remaining: float | None
    queued: bool
    watch: bool  # If False, another waiter will ask when the hold expires, so we need not.
    unfinished: bool  # The call spent its work on other waiters, and should be repeated at once.
    bytes_read: int
    limit: int | None  # That of the present holds: 0 for a read lock, None if they are not shared.


def acquire(name: bytes, token: bytes, terms: Terms, channel: bytes | None, lane: int) -> Call:
    """With a channel, the call takes a place. A hand-off then publishes the token's UUID there."""
    lease, limit = terms.lease_argument, terms.limit_argument or BRIEF
    if channel:
        arguments = (token, lease, limit, PLACE, channel, token[:UUID_LENGTH], b"1")
    else:
        arguments = (token, lease, limit, b"", b"", b"", b"1")
    keys = [name, companion(name, b"queue")]
    if terms.fence:
        keys.append(companion(name, b"fence"))
    return Call(ACQUIRE, keys, lambda: arguments, lane, queued=True)


def in_full(reply: Any) -> Sequence[Any]:
    """Expands the brief reply, a plain 1, which stands for a new hold with no fence."""
    return (1, 0, 0) if reply == 1 else reply


def held(reply: Sequence[Any]) -> Held:
    _, holder, ms_left, queued, watch, unfinished, bytes_read, limit = reply[:8]
    unfinished = unfinished or not holder and ms_left == 0
    return Held(
        holder, _seconds(ms_left), queued == 1, watch == 1, bool(unfinished), bytes_read,
        None if limit < 0 else limit,
    )


def move(name: bytes, old_token: bytes, token: bytes, terms: Terms) -> Call:
    arguments = (token, terms.lease_argument, old_token, terms.limit_argument)
    keys = [name, companion(name, b"fence")] if terms.fence else [name]
    return Call(RESUME, keys, lambda: arguments, HANDING_OFF)


def extend(name: bytes, token: bytes, lease: Callable[[], float]) -> Call:
    return Call(EXTEND, [name], lambda: (token, milliseconds(lease())), RENEWING)


def release(name: bytes, token: bytes, keep: Callable[[], float] = float) -> Call:
    """keep returns what is left of the minimum hold, in seconds. 0 or less frees the lock now."""

    def arguments() -> tuple[bytes, ...]:
        seconds = keep()
        return (token, milliseconds(seconds)) if seconds > 0 else (token,)

    return Call(RELEASE, [name, companion(name, b"queue")], arguments, HANDING_OFF, queued=True)


def inspect(name: bytes) -> Call:
    return Call(INSPECT, [name, companion(name, b"queue")], tuple, ACQUIRING, queued=True)


def state(reply: list[Any]) -> State:
    holders = [Holder(token, _seconds(ms)) for token, ms in zip(reply[2::2], reply[3::2])]
    return State(tuple(holders), reply[0] == 1, reply[1])


def companion(name: bytes, kind: bytes) -> bytes:
    if _OPEN in name or _CLOSE in name:
        return b"%b:lualock:%b" % (name, kind)
    return b"%b:lualock:%b{%b}" % (name, kind, name)


def _seconds(ms_left: int) -> float | None:
    return None if ms_left < 0 else ms_left / 1000
