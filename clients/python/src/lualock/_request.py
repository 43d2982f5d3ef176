"""One attempt to send one command, and what became of it."""

from __future__ import annotations

import enum
import functools
import hashlib
from collections.abc import Callable, Sequence
from importlib import resources
from typing import Any

from . import _faults
from ._clock import PAST
from ._runtime import Latch

# The lanes. When requests have to wait for a connection, a lane with a lower number goes first. So
# acquires can never starve the requests that keep a lock or free it.
RENEWING, HANDING_OFF, ACQUIRING = LANES = range(3)


class Script:
    def __init__(self, name: str) -> None:
        self.text = (resources.files("lualock") / "scripts" / f"{name}.lua").read_bytes()
        self.digest = hashlib.sha1(self.text, usedforsecurity=False).hexdigest().encode()


class Effect(enum.Enum):
    """What a request has done on the server, as far as we know."""

    NONE = enum.auto()  # It has not left, or the server refused it.
    UNSURE = enum.auto()  # Its write failed, or its script stopped halfway.
    UNANSWERED = enum.auto()  # It has left, and no reply has come.
    ANSWERED = enum.auto()


class Request:
    """One command. If script is set, the command runs that script on keys.

    words returns the command, or the script's arguments. It is called just before each write, so
    that a time among them is up to date. If it raises, the request fails with that error and is not
    sent.
    """

    def __init__(
        self,
        words: Callable[[], Sequence[bytes]],
        lane: int = RENEWING,
        script: Script | None = None,
        keys: Sequence[bytes] = (),
        asking: bool = False,
    ) -> None:
        self.words = words
        self.lane = lane
        self.script = script
        self.keys = keys
        self.asking = asking  # Follows an ASK redirect, so ASKING must come before each write.
        self.script_misses = 0
        self.abandoned = False  # Its caller has left, so it must not be written again.
        self.sent = PAST  # The time just before its latest write.
        self.effect = Effect.NONE
        self.reply: Any = None
        self.error: Exception | None = None
        self.done = Latch()

    def written(self) -> None:
        self.effect = Effect.UNANSWERED

    def may_yet_arrive(self) -> bool:
        """Whether the server might still run this request, after anything that we send next."""
        refused = self.error is not None and _faults.code(self.error)
        return self.effect is Effect.UNANSWERED or self.effect is Effect.UNSURE and not refused

    def was_written(self) -> bool:
        return self.sent is not PAST

    def fail(self, error: Exception, effect: Effect) -> None:
        self.error, self.effect = error, effect
        self.done.set()


def pack(words: Sequence[bytes]) -> bytes:
    """Returns the command as Redis reads it."""
    return _template(tuple(map(len, words))) % tuple(words)


@functools.lru_cache(maxsize=256)
def _template(lengths: tuple[int, ...]) -> bytes:
    return b"*%d\r\n" % len(lengths) + b"".join(b"$%d\r\n%%b\r\n" % n for n in lengths)
