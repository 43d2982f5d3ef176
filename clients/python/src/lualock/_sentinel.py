"""Finds the master that the Sentinels name, and follows a failover.

After a failover the old master can go on taking writes for seconds, so no error tells us to
leave it. Instead, no call relies on what the Sentinels said more than a moment ago.
"""

from __future__ import annotations

import time
from collections import Counter
from typing import Any, NamedTuple

import redis

from . import _faults
from ._clock import LONG_AGO, NEVER, PAST, Moment
from ._log import Alarm
from ._node import STALL, Node
from ._request import Request
from ._runtime import Latch, Runtime
from ._settings import Address, SentinelSettings

# If the Sentinels' last answer is older than ASK_AFTER, a call starts a new round of questions. If
# it is older than WAIT_AFTER, the call also waits for that round. So a busy client never waits, and
# an idle one sends nothing.
ASK_AFTER = 0.2
WAIT_AFTER = 0.75
# How long a round waits for the other Sentinels once one has answered.
WAIT_FOR_OTHERS = 0.15
# How long a round waits for its first answer, before we go on with the master that we know. The
# shorter time applies if all those Sentinels failed last time.
WAIT_FOR_FIRST = 1.0
WAIT_FOR_FAILING = 0.4
# A lower epoch than we have seen usually comes from a stale Sentinel, and is ignored. If a majority
# report it for this long, the Sentinels have been set up afresh, and we believe it.
BELIEVE_LOWER_EPOCH = 30.0
LEARN_EVERY = 5.0
MAX_LEARNED = 5


class View(NamedTuple):
    master: Address
    epoch: int


class Sentinel:
    """Asks one Sentinel."""

    def __init__(self, node: Node, settings: SentinelSettings) -> None:
        self.node = node
        self.peers: list[Address] = []
        self._settings = settings
        self._learn_at = LONG_AGO
        # Whether this Sentinel allows only SENTINEL MASTERS, which is what redis-py sends.
        self._restricted = False

    async def view(self) -> View:
        state = await self._state()
        if int(state.get(b"num-other-sentinels", 0)) < self._settings.min_other_sentinels:
            raise self._settings.not_found("It knows fewer than min_other_sentinels others")
        host = self._settings.forced_host or state[b"ip"].decode()
        return View((host, int(state[b"port"])), int(state.get(b"config-epoch", 0)))

    async def learn_peers(self) -> None:
        if time.monotonic() >= self._learn_at and not self._restricted:
            self._learn_at = time.monotonic() + LEARN_EVERY
            try:
                peers = map(_fields, await self._ask(b"SENTINELS", self._settings.service))
                up = [peer for peer in peers if b"s_down" not in peer.get(b"flags", b"")]
                self.peers = [(peer[b"ip"].decode(), int(peer[b"port"])) for peer in up]
            except redis.ResponseError:
                self._learn_at = NEVER
            except redis.RedisError:
                pass

    async def _state(self) -> dict[bytes, bytes]:
        service = self._settings.service
        if not self._restricted:
            try:
                state = _fields(await self._ask(b"MASTER", service))
                # During a failover, that reply has the new epoch beside the old address. The
                # address is read second, so that it is never older than the epoch.
                if address := await self._ask(b"GET-MASTER-ADDR-BY-NAME", service):
                    return {**state, b"ip": address[0], b"port": address[1]}
            except redis.ResponseError as error:
                self._restricted = "No such master" not in str(error)
        for state in map(_fields, await self._ask(b"MASTERS")):
            if state[b"name"] == service:
                if b"failover_in_progress" in state.get(b"flags", b""):
                    state.pop(b"config-epoch", None)
                return state
        raise self._settings.not_found(f"No master found for {service!r}")

    async def _ask(self, *words: bytes) -> Any:
        request = Request(lambda: (b"SENTINEL", *words))
        await self.node.send(request, NEVER)
        return request.reply


class _Round:
    """One round of questions to the Sentinels."""

    def __init__(self) -> None:
        self.began = Moment.now()
        self.pending = 0
        self.views: list[View] = []
        self.heard = Latch()  # One has answered, or all have failed.
        self.complete = Latch()  # All have answered or failed.
        self.over = Latch()  # We wait no longer.


class Sentinels:
    def __init__(self, runtime: Runtime, settings: SentinelSettings) -> None:
        self._runtime = runtime
        self._settings = settings
        self._named = [Sentinel(Node(runtime, e), settings) for e in settings.sentinels]
        self._learned: dict[Address, Sentinel] = {}
        # In these two sets, None stands for the user's own function that finds the master.
        self._asking: set[Sentinel | None] = set()
        self._failing: set[Sentinel | None] = set()
        self._round: _Round | None = None
        # When the latest finished round began.
        self._checked = PAST
        self._master: Node | None = None
        self._epoch = 0
        # Since when a majority have reported a lower epoch than ours.
        self._lower_since = NEVER
        self._fault: Exception = redis.TimeoutError("Timeout waiting for a Sentinel")
        self._unheard = Alarm("no Sentinel names a master, so a failover would be missed: %s")

    def nodes(self) -> list[Node]:
        nodes = [sentinel.node for sentinel in (*self._named, *self._learned.values())]
        return [*nodes, self._master] if self._master else nodes

    async def node_for(self, name: bytes, until: float) -> Node:
        # If this process was paused, a round that was under way can be too old when it ends. So we
        # may need a second one.
        for _ in range(2):
            age, this = -self._checked.remaining(), self._round
            if this is None or this.over.is_set and (age > ASK_AFTER or not self._master):
                this = _Round()
                self._runtime.spawn(self._ask_all(this))
                self._round = this
            if age <= WAIT_AFTER and self._master:
                break
            await self._runtime.wait(this.over, min(STALL, until - time.monotonic()))
            if not this.over.is_set:
                raise redis.TimeoutError("Timeout waiting for a Sentinel")
            if not self._master:
                break
        if self._master:
            return self._master
        if _faults.is_transient(self._fault):
            raise self._settings.not_found(
                f"No master found for {self._settings.service!r}: {self._fault}"
            )
        raise _faults.duplicate(self._fault)

    def suspect(self) -> None:
        pass  # The Sentinels are asked often enough.

    def redirect(self, name: bytes, source: Node, error: Exception) -> None:
        return None

    async def _ask_all(self, this: _Round) -> None:
        asked = self._whom_to_ask()
        await self._ask_some(asked, this)
        if not this.views:
            # The configured Sentinels have all just failed, so try those that they told us about.
            await self._ask_some([s for s in self._whom_to_ask() if s not in asked], this)
        self._follow(this.views)
        self._checked = this.began
        this.over.set()

    async def _ask_some(self, whom: list[Sentinel | None], this: _Round) -> None:
        # Skip a Sentinel that has still not answered an earlier round.
        free = [sentinel for sentinel in whom if sentinel not in self._asking]
        if not free:
            return
        this.heard, this.complete = Latch(), Latch()
        this.pending += len(free)
        for sentinel in free:
            self._asking.add(sentinel)
            self._runtime.spawn(self._ask(sentinel, this))
        first_wait = WAIT_FOR_FAILING if self._failing.issuperset(free) else WAIT_FOR_FIRST
        await self._runtime.wait(this.heard, first_wait if self._master else STALL)
        await self._runtime.wait(this.complete, WAIT_FOR_OTHERS if this.views else 0)

    def _whom_to_ask(self) -> list[Sentinel | None]:
        """Returns the configured Sentinels. While one of them fails, it adds their known peers."""
        if self._settings.own_lookup:
            return [None]
        if self._failing.isdisjoint(self._named):
            return [*self._named]
        known = [*self._named, *self._learned.values()]
        peers = [p for s in sorted(known, key=self._failing.__contains__) for p in s.peers]
        named = {sentinel.node.endpoint.address for sentinel in self._named}
        wanted = [peer for peer in dict.fromkeys(peers) if peer not in named][:MAX_LEARNED]
        for address, sentinel in list(self._learned.items()):
            if address not in wanted and sentinel in self._failing:
                self._failing.remove(sentinel)
                self._learned.pop(address).node.retire()
        for address in wanted:
            if address not in self._learned:
                node = Node(self._runtime, self._settings.sentinels[0].at(address))
                self._learned[address] = Sentinel(node, self._settings)
        return [*self._named, *self._learned.values()]

    async def _ask(self, sentinel: Sentinel | None, this: _Round) -> None:
        try:
            this.views.append(await (sentinel.view() if sentinel else self._own_view()))
            self._failing.discard(sentinel)
            this.heard.set()
            if this.over.is_set:
                self._follow(this.views)
        except Exception as error:
            self._fault = error
            self._failing.add(sentinel)
            if self._master and self._failing.issuperset(self._whom_to_ask()):
                self._unheard.sound(error)
        self._asking.discard(sentinel)
        this.pending -= 1
        if not this.pending:
            this.heard.set()
            this.complete.set()
        if sentinel and sentinel not in self._failing:
            await sentinel.learn_peers()

    async def _own_view(self) -> View:
        assert self._settings.own_lookup
        host, port = await self._runtime.call_user(self._settings.own_lookup)
        return View((host, int(port)), 0)

    def _follow(self, views: list[View]) -> None:
        """Switches to the master of the view with the highest epoch.

        Among equal epochs, the view with the most votes wins. In a tie, the present master stays.
        """
        if not views:
            return
        current = self._master.endpoint.address if self._master else None
        votes = Counter(views)
        best = max(votes, key=lambda view: (view.epoch, votes[view], view.master == current))
        if best.epoch < self._epoch:
            now, majority = time.monotonic(), votes[best] > len(self._named) / 2
            self._lower_since = min(self._lower_since, now) if majority else NEVER
            if now - self._lower_since < BELIEVE_LOWER_EPOCH:
                return
        self._epoch, self._lower_since = best.epoch, NEVER
        if best.master != current:
            if self._master:
                self._master.retire()
            self._master = Node(self._runtime, self._settings.master.at(best.master))


def _fields(reply: list[bytes]) -> dict[bytes, bytes]:
    return dict(zip(reply[::2], reply[1::2]))
