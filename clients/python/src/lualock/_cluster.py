"""Finds the master of a name's slot in a Redis Cluster.

We cannot use redis-py's own Cluster client. It repeats a command whose reply was lost, and does not
tell its caller that it did.
"""

from __future__ import annotations

import random
import time
from typing import Any

import redis
from redis.crc import REDIS_CLUSTER_HASH_SLOTS, key_slot

from . import _faults
from ._clock import LONG_AGO
from ._node import STALL, Node
from ._request import Request
from ._runtime import Latch, Runtime
from ._settings import Address, ClusterSettings

# A call that finds the slot map older than this starts a survey, which reads the map again. The
# call does not wait for the survey.
MAP_AGE = 2.0
MAP_AGE_AFTER_FAULT = 0.1
# How long one node may stay silent before we ask the next one too.
ASK_NEXT_AFTER = 0.25

_random = random.Random()


class Cluster:
    def __init__(self, runtime: Runtime, settings: ClusterSettings) -> None:
        self._runtime = runtime
        self._settings = settings
        self._nodes: dict[Address, Node] = {}
        self._owners: list[Address | None] = []  # by slot; empty until a node has answered
        self._masters: list[Address] = []
        self._replicas: list[Address] = []
        self._survey = Latch()  # set while no survey runs
        self._survey.set()
        self._surveyed_at = LONG_AGO
        self._fault: Exception = redis.TimeoutError("Timeout asking for the Cluster's slots")

    def nodes(self) -> list[Node]:
        return list(self._nodes.values())

    async def node_for(self, name: bytes, until: float) -> Node:
        self._refresh(MAP_AGE if self._owners else 0)
        if not self._owners:
            await self._runtime.wait(self._survey, min(STALL, until - time.monotonic()))
            if not self._owners:
                raise _faults.duplicate(self._fault)
        # If the slot has no known owner, ask any master. It answers MOVED or CLUSTERDOWN.
        return self._node(self._owners[key_slot(name)] or _random.choice(self._masters))

    def suspect(self) -> None:
        self._refresh(MAP_AGE_AFTER_FAULT)

    def redirect(self, name: bytes, source: Node, error: Exception) -> Node | None:
        host, _, port = str(error).rpartition(" ")[2].rpartition(":")
        address = self._address(host, int(port), source)
        if address and _faults.code(error) == "MOVED":
            self._owners[key_slot(name)] = address
            self.suspect()
        return self._node(address) if address else None

    def _node(self, address: Address) -> Node:
        if address not in self._nodes:
            self._nodes[address] = Node(self._runtime, self._settings.node.at(address))
        return self._nodes[address]

    def _address(self, host: str, port: int, source: Node) -> Address | None:
        if host == "?":
            return None  # The node's address is not known.
        address = (host or source.endpoint.address[0], port)
        return self._settings.remap(address) if self._settings.remap else address

    def _refresh(self, age: float) -> None:
        if self._survey.is_set and time.monotonic() - self._surveyed_at >= age:
            survey = Latch()
            self._runtime.spawn(self._ask_around(survey))
            self._survey = survey

    async def _ask_around(self, survey: Latch) -> None:
        # The order is random, so that one node with an old view cannot mislead us for long.
        masters = _random.sample(self._masters, len(self._masters))
        asked = []
        for address in dict.fromkeys([*masters, *self._replicas, *self._settings.seeds]):
            if not survey.is_set:
                asked.append(Latch())
                self._runtime.spawn(self._ask(address, survey, asked[-1]))
                await self._runtime.wait(asked[-1], ASK_NEXT_AFTER)
        for done in asked:
            if not survey.is_set:
                await self._runtime.wait(done, ASK_NEXT_AFTER if self._owners else STALL)
        self._surveyed_at = time.monotonic()
        survey.set()

    async def _ask(self, address: Address, survey: Latch, done: Latch) -> None:
        node, request = self._node(address), Request(lambda: (b"CLUSTER", b"SLOTS"))
        try:
            await node.send(request, time.monotonic() + STALL)
            if survey is self._survey:
                self._adopt(request.reply, node)
                self._surveyed_at = time.monotonic()
                survey.set()
        except Exception as error:
            self._fault = error
        finally:
            done.set()

    def _adopt(self, ranges: list[Any], source: Node) -> None:
        owners: list[Address | None] = [None] * REDIS_CLUSTER_HASH_SLOTS
        masters: set[Address | None] = set()
        replicas: set[Address | None] = set()
        for first, last, *servers in ranges:
            master, *others = [self._address((s[0] or b"").decode(), s[1], source) for s in servers]
            owners[first:last + 1] = [master] * (last + 1 - first)
            masters.add(master)
            replicas.update(others)
        if not any(masters):
            raise redis.ResponseError("CLUSTERDOWN The node knows of no slots")
        self._owners = owners
        self._masters = [address for address in masters if address]
        self._replicas = [address for address in replicas if address]
        for address, node in list(self._nodes.items()):
            if address not in masters and node.is_idle():
                self._nodes.pop(address).retire()
