"""Makes the tokens that stand for holds."""

from __future__ import annotations

import os
import time

UUID_LENGTH = 36


def new_token(label: bytes) -> bytes:
    """Returns a version 7 UUID, and after a space the label if there is one."""
    ms, random = (time.time_ns() // 1_000_000).to_bytes(6, "big").hex(), os.urandom(10).hex()
    variant = "89ab"[ord(random[19]) % 4]
    unique = f"{ms[:8]}-{ms[8:]}-7{random[:3]}-{variant}{random[3:6]}-{random[6:18]}".encode()
    return unique + b" " + label if label else unique


def successor(token: bytes) -> bytes:
    """Returns a new token with the same timestamp and label as the given one."""
    time_end = len("00000000-0000")
    return token[:time_end] + new_token(b"")[time_end:] + token[UUID_LENGTH:]
