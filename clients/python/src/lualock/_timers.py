"""The timers of one runtime. Nearly all are cancelled soon after they are made."""

from __future__ import annotations

import heapq
import itertools
from collections.abc import Callable

from ._clock import NEVER

# Cancelled timers are removed when the heap reaches twice its size after the last removal, plus
# this many entries.
SLACK = 32


class Timer:
    __slots__ = ("due", "callback")

    def __init__(self, due: float, callback: Callable[[], None]) -> None:
        self.due = due
        self.callback: Callable[[], None] | None = callback

    def cancel(self) -> None:
        self.callback = None


class Timers:
    def __init__(self) -> None:
        # The entries are tuples, so comparing them runs no Python code. Ctrl-C could interrupt such
        # code, and leave the heap out of order.
        self._heap: list[tuple[float, int, Timer]] = []
        self._order = itertools.count()
        self._clear_at = SLACK

    def add(self, due: float, callback: Callable[[], None]) -> Timer:
        if len(self._heap) >= self._clear_at:
            live = [entry for entry in self._heap if entry[2].callback]
            heapq.heapify(live)
            self._heap, self._clear_at = live, 2 * len(live) + SLACK
        timer = Timer(due, callback)
        heapq.heappush(self._heap, (due, next(self._order), timer))
        return timer

    def next_due(self) -> float:
        while self._heap and self._heap[0][2].callback is None:
            heapq.heappop(self._heap)
        return self._heap[0][0] if self._heap else NEVER

    def run_due(self, now: float) -> None:
        while self._heap and self._heap[0][0] <= now:
            if callback := heapq.heappop(self._heap)[2].callback:
                callback()
