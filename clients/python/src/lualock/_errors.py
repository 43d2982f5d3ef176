"""What can go wrong with a lock. Faults of the server or the network stay redis-py's."""

from __future__ import annotations


class LockError(Exception):
    """The base of this package's errors."""


class InvalidError(LockError, ValueError):
    """An argument was refused, and nothing was sent."""


class LostError(LockError):
    """The hold has ended, so the work may have overlapped with another holder's."""


class HeldError(LockError):
    """Someone else has the lock.

    holder is their token, or empty if the key is no lock. remaining is what
    their lease has left in seconds, or None if the key never expires.
    """

    def __init__(self, name: bytes, holder: bytes, remaining: float | None) -> None:
        super().__init__(name, holder, remaining)
        self.name = name
        self.holder = holder
        self.remaining = remaining
        # The limit of the present holds, and the one that was asked for. None if not shared.
        self._found_limit: int | None = None
        self._asked_limit: int | None = None

    def __str__(self) -> str:
        until = "and never expires" if self.remaining is None else f"for {self.remaining} s more"
        held = f"lock {self.name!r} is held by {self.holder!r} {until}"
        found, asked = self._found_limit, self._asked_limit
        if found is None or asked is None or found == asked:
            return held
        return (
            f"{held} as {_shared_kind(found)}, and a request for {_shared_kind(asked)} "
            "must wait until all those holders have gone"
        )


def _shared_kind(limit: int) -> str:
    return f"a semaphore with a limit of {limit}" if limit else "a read lock with no limit"
