"""Parses replies in RESP2, at a fraction of what a read through redis-py costs."""

from __future__ import annotations

from typing import Any

import redis

from ._runtime import NOT_YET

# The commonest reply: it grants a free lock, and confirms a release.
_ONE = b":1\r\n"


def first_reply(data: bytes) -> tuple[Any, int]:
    """Returns the reply with which data starts, and its size, or NOT_YET and 0 if it is cut short.

    An error is returned as a plain ResponseError, with the server's whole text.
    """
    if data[:4] == _ONE:
        return 1, 4
    try:
        return _parse(data, 0)
    except EOFError:
        return NOT_YET, 0
    except (ValueError, RecursionError):
        raise redis.InvalidResponse(f"Protocol Error: {data[:60]!r}") from None


def _parse(data: bytes, start: int) -> tuple[Any, int]:
    end = data.find(b"\r\n", start)
    if end < 0:
        raise EOFError
    kind, line, end = data[start:start + 1], data[start + 1:end], end + 2
    if kind == b":":
        return int(line), end
    if kind == b"+":
        return line, end
    if kind == b"-":
        return redis.ResponseError(line.decode(errors="replace")), end
    if kind not in (b"$", b"*"):
        raise ValueError
    if (size := int(line)) < 0:
        return None, end
    if kind == b"$":
        if len(data) < end + size + 2:
            raise EOFError
        return data[end:end + size], end + size + 2
    items = []
    for _ in range(size):
        item, end = _parse(data, end)
        items.append(item)
    return items, end
