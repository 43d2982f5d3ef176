"""Bounds how many of a client's waiters for one name ask the server."""

from __future__ import annotations

from collections import OrderedDict

from ._runtime import Latch

# Each place costs a command a second, so with no limit they would crowd out the hand-offs.
MAX_PLACES = 1024


class Line:
    """The waiters for one name. Each has a latch, which is set when it may ask the server."""

    def __init__(self) -> None:
        self.asking: set[Latch] = set()
        # What the last of them to ask has met. It explains a wait that ends in the line.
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
            # The order of these steps lets the next call finish them after Ctrl-C.
            turn = next(iter(self._behind))
            turn.set()
            self.asking.add(turn)
            del self._behind[turn]
