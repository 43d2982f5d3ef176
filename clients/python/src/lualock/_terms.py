"""Checks the caller's arguments, and puts them in the form that Redis gets."""

from __future__ import annotations

import secrets
import time
import unicodedata
import uuid

from ._errors import InvalidError

DEFAULT_TTL = 30.0
MIN_TTL = 0.01
MAX_TTL = 30 * 24 * 3600
MAX_NAME_BYTES = 4096
MAX_LABEL_BYTES = 256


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
    """Rounds to whole milliseconds, so that we count the lease that the server does."""
    if not isinstance(ttl, (int, float)) or not MIN_TTL <= ttl <= MAX_TTL:
        raise InvalidError(f"the ttl must be {MIN_TTL} to {MAX_TTL} seconds, not {ttl!r:.60}")
    return round(ttl, 3)


def wait_seconds(timeout: float | None) -> float:
    if timeout is None:
        return float("inf")
    if not isinstance(timeout, (int, float)) or not timeout >= 0:
        raise InvalidError(f"the timeout must be None, or 0 or more seconds, not {timeout!r:.60}")
    return timeout


def new_token(label: str) -> bytes:
    """Returns a version 7 UUID, and after a space the label if there is one."""
    if (
        not isinstance(label, str)
        or not all(c.isprintable() or unicodedata.category(c) == "Zs" for c in label)
        or len(label.encode()) > MAX_LABEL_BYTES
    ):
        raise InvalidError(
            f"the label must be a printable str of at most {MAX_LABEL_BYTES} bytes,"
            f" not {label!r:.60}"
        )
    epoch_ms = time.time_ns() // 1_000_000
    version, variant = 7 << 76, 2 << 62
    random = secrets.randbits(12) << 64 | secrets.randbits(62)
    unique = uuid.UUID(int=epoch_ms << 80 | version | variant | random)
    return (f"{unique} {label}" if label else str(unique)).encode()


def successor(token: bytes) -> bytes:
    """Returns a new token with the same time and label."""
    time_end, uuid_end = len("00000000-0000"), 36
    return token[:time_end] + new_token("")[time_end:] + token[uuid_end:]
