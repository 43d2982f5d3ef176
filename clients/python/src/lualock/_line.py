"""Bounds how many of a client's waiters for one name ask the server."""

from __future__ import annotations

from collections import OrderedDict

from ._runtime import Latch

# Each place costs one command a second to refresh. With no limit, those commands would delay the
# hand-offs.
MAX_PLACES = 1024


class Line:
    """One client's waiters for one name, in order of arrival.

    Each waiter has a latch, which is set when it is at the front and may ask the server.
    """

    def __init__(self) -> None:
        self.asking: set[Latch] = set()
        # The latest error that a waiter at the front has met. A waiter that times out further back
        # has never asked the server, so it raises a copy of this error.
        self.obstacle: Exception | None = None
        self._behind: OrderedDict[Latch, None] = OrderedDict()

    def join(self, turn: Latch) -> None:
        if self._behind or len(self.asking) >= MAX_PLACES:
            self._behind[turn] = None
            self._admit()
        else:
            turn.set()
            self.asking.add(turn)

    def leave(self, turn: Latch) -> None:
        self.asking.discard(turn)
        if self._behind:
            self._behind.pop(turn, None)
            self._admit()

    def _admit(self) -> None:
        while self._behind and len(self.asking) < MAX_PLACES:
            # If Ctrl-C interrupts these steps, their order lets the next call finish them.
            turn = next(iter(self._behind))
            turn.set()
            self.asking.add(turn)
            del self._behind[turn]
