"""The shape of each workload, and how a round of it is counted."""

import time
from dataclasses import dataclass

Figures = dict[str, float]

# On the hot name, a caller holds the lock for this long, and then pauses for as long.
HOLD = 0.001


@dataclass(frozen=True)
class Workload:
    clients: int
    callers: int
    hot: bool  # All callers take one name. Otherwise each has its own.
    unmeasured: float
    measured: float

    def name_for(self, caller: int) -> str:
        return "hot" if self.hot else f"lock:{caller}"


WORKLOADS = {
    "solo": Workload(clients=1, callers=1, hot=False, unmeasured=0.1, measured=0.4),
    "wide": Workload(clients=1, callers=64, hot=False, unmeasured=0.1, measured=0.4),
    "hot": Workload(clients=8, callers=32, hot=True, unmeasured=0.3, measured=1.5),
}


class Round:
    """What the callers record. Threads need no mutex: list.append and list.pop are atomic."""

    def __init__(self, workload: Workload) -> None:
        self._workload = workload
        self._counts = [0] * workload.callers
        self._waits: list[float] = []
        self._inside: list[int] = []
        self._start = self._end = 0.0

    def begin(self) -> None:
        self._start = time.perf_counter() + self._workload.unmeasured
        self._end = self._start + self._workload.measured

    def is_over(self) -> bool:
        return time.perf_counter() > self._end

    def cycled(self, caller: int) -> bool:
        """Counts a finished cycle, and tells whether the round goes on."""
        now = time.perf_counter()
        if self._start < now <= self._end:
            self._counts[caller] += 1
        return now <= self._end

    def entered(self, caller: int, asked: float) -> None:
        """Counts a turn on the hot name. A wait that outlasts the round counts until its end."""
        now = time.perf_counter()
        self._inside.append(caller)
        if len(self._inside) > 1:
            raise RuntimeError("two held the lock at once")
        if now > self._start:
            self._waits.append(min(now, self._end) - asked)
            self._counts[caller] += now <= self._end

    def left(self) -> None:
        self._inside.pop()

    def figures(self) -> Figures:
        total = sum(self._counts)
        if not self._workload.hot:
            return {"cycles/s": total / self._workload.measured}
        waits = sorted(self._waits)
        return {
            "acquisitions/s": total / self._workload.measured,
            "p99 wait, ms": waits[int(0.99 * (len(waits) - 1) + 0.5)] * 1000,
            "Jain fairness": total**2 / (len(self._counts) * sum(n * n for n in self._counts)),
        }
