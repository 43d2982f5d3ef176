"""The two clocks that a lease is counted on."""

from __future__ import annotations

import time

# A sleep does not count the time for which the host is suspended. So code that sleeps until a
# Moment wakes at this interval, in seconds, and reads the clocks again.
CLOCK_CHECK = 1.0

NEVER = float("inf")
LONG_AGO = -NEVER


class Moment:
    """A point in time on two clocks. It has come as soon as either clock says so.

    Neither clock is enough alone. The monotonic one may stand still while the host is
    suspended, and the wall clock may be set back. The lease on the server runs on in both cases.
    """

    __slots__ = ("monotonic", "wall")

    def __init__(self, monotonic: float, wall: float) -> None:
        self.monotonic = monotonic
        self.wall = wall

    @staticmethod
    def now() -> Moment:
        return Moment(time.monotonic(), time.time())

    def plus(self, seconds: float) -> Moment:
        return Moment(self.monotonic + seconds, self.wall + seconds)

    def remaining(self) -> float:
        """Returns the seconds until this moment, by the clock that leaves fewer."""
        monotonic, wall = (self.monotonic - time.monotonic(), self.wall - time.time())
        return monotonic if monotonic < wall else wall  # A call of min would double the cost.

    def or_later(self, other: Moment) -> Moment:
        """Returns the later of the two moments, counted from fresh readings of both clocks.

        A wall time from before the clock was set back lies too far ahead. If we kept it, it
        would hide the next suspension.
        """
        now = Moment.now()
        return now.plus(max(self.remaining(), other.remaining()))


PAST = Moment(LONG_AGO, LONG_AGO)
