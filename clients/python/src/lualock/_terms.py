"""Checks the caller's arguments, and puts them in the form that Redis gets."""

from __future__ import annotations

import functools
import math
import unicodedata
from typing import Any

from ._clock import NEVER
from ._errors import InvalidError

DEFAULT_TTL = 30.0
MIN_TTL = 0.01
MAX_TTL = 30 * 24 * 3600
MAX_NAME_BYTES = 4096
MAX_LABEL_BYTES = 256
MAX_SEMAPHORE = 2**31 - 1


class Terms:
    """What the options of one acquire add up to. It never changes. Times are in seconds."""

    def __init__(
        self,
        timeout: float | None,
        ttl: float,
        label: str,
        fence: bool,
        shared: bool,
        semaphore: int | None,
        min_hold: float,
        max_hold: float | None,
    ) -> None:
        self.timeout = wait_seconds(timeout)
        self.label = _label_bytes(label)
        self.fence = fence
        # The most shared holders, 0 for any number, or None for an exclusive hold.
        self.limit = _limit(flag("shared", shared), semaphore)
        self.min_hold = _hold_seconds("min_hold", min_hold, 0, MAX_TTL)
        self.max_hold = NEVER if max_hold is None else _hold_seconds("max_hold", max_hold, MIN_TTL)
        self.ttl = round(min(lease_seconds(ttl), self.max_hold), 3)
        # The first lease covers the minimum hold, which must outlast a holder that dies.
        self.first_lease = max(self.ttl, self.min_hold)
        if self.min_hold > self.max_hold:
            raise InvalidError(f"min_hold, {min_hold} s, is above max_hold, {max_hold} s")
        if self.limit is not None and (self.fence or self.min_hold):
            raise InvalidError("a shared hold or a semaphore can have no fence and no min_hold")
        self.lease_argument = milliseconds(self.first_lease)
        self.limit_argument = b"" if self.limit is None else b"%d" % self.limit


# Most programs use a few sets of options over and over, so their terms are cached. typed keeps True
# and 1 apart, since only one of them may be valid.
_remembered_terms = functools.lru_cache(maxsize=64, typed=True)(Terms)


def terms_of(timeout: float | None, ttl: float, label: str, fence: object, *rest: Any) -> Terms:
    # Programs written for the first release may pass any object as fence. A mutable one can be true
    # now and false later, so the cache gets its truth value.
    try:
        return _remembered_terms(timeout, ttl, label, bool(fence), *rest)
    except TypeError:  # An option is not hashable. Terms raises an error that names it.
        return Terms(timeout, ttl, label, bool(fence), *rest)


def name_bytes(name: str | bytes) -> bytes:
    try:
        key = name.encode() if isinstance(name, str) else name
    except UnicodeEncodeError as error:
        raise InvalidError(f"the name {name!r:.60} has no UTF-8 form: pass bytes") from error
    if not isinstance(key, bytes) or not 1 <= len(key) <= MAX_NAME_BYTES:
        raise InvalidError(
            f"the name must be str or bytes, of 1 to {MAX_NAME_BYTES} bytes, not {name!r:.60}"
        )
    return key


def lease_seconds(ttl: float) -> float:
    """Rounds to whole milliseconds, so that we count the same lease as the server does."""
    return round(_seconds("the ttl", ttl, MIN_TTL, MAX_TTL), 3)


def milliseconds(seconds: float) -> bytes:
    """Rounds up, so that the server never keeps a lease for less time than we trust it."""
    # A float can be slightly above the whole number of milliseconds that it stands for.
    return b"%d" % max(1, math.ceil(seconds * 1000 - 1e-6))


def wait_seconds(timeout: float | None) -> float:
    return NEVER if timeout is None else _seconds("the timeout", timeout, 0)


def flag(what: str, value: bool) -> bool:
    if not isinstance(value, bool):
        raise InvalidError(f"{what} must be True or False, not {value!r:.60}")
    return value


def _seconds(what: str, value: float, least: float, most: float = NEVER) -> float:
    # NaN fails the comparison, and so is refused too. A bool passes, as in the first release.
    if not isinstance(value, (int, float)) or not least <= value <= most:
        allowed = f"{least} or more" if most == NEVER else f"{least} to {most}"
        raise InvalidError(f"{what} must be {allowed} seconds, not {value!r:.60}")
    # An int can be too large to be added to a clock's reading.
    return value if value < 1e15 else NEVER


def _hold_seconds(what: str, value: float, least: float, most: float = NEVER) -> float:
    if isinstance(value, bool):
        raise InvalidError(f"{what} must be a number of seconds, not {value}")
    return _seconds(what, value, least, most)


def _limit(shared: bool, semaphore: int | None) -> int | None:
    if semaphore is None:
        return 0 if shared else None
    if shared:
        raise InvalidError("pass shared for any number of holders or semaphore for a few, not both")
    whole = isinstance(semaphore, int) and not isinstance(semaphore, bool)
    if not whole or not 1 <= semaphore <= MAX_SEMAPHORE:
        raise InvalidError(
            f"semaphore must be an int from 1 to {MAX_SEMAPHORE}, not {semaphore!r:.60}"
        )
    return semaphore


def _label_bytes(label: str) -> bytes:
    printable = isinstance(label, str) and (
        label.isprintable()
        or all(c.isprintable() or unicodedata.category(c) == "Zs" for c in label)
    )
    if not printable or len(label.encode()) > MAX_LABEL_BYTES:
        raise InvalidError(
            f"the label must be a printable str of at most {MAX_LABEL_BYTES} bytes,"
            f" not {label!r:.60}"
        )
    return label.encode()
