"""Runs a script on whichever server has the lock's name."""

from __future__ import annotations

import time
from collections.abc import Awaitable, Callable, Sequence
from typing import Any, Protocol, TypeVar

import redis

from . import _faults
from ._clock import LONG_AGO, NEVER
from ._cluster import Cluster
from ._node import Node
from ._request import Request, Script
from ._runtime import Runtime, sleep
from ._sentinel import Sentinels
from ._settings import ClusterSettings, Endpoint, SentinelSettings, Settings

T = TypeVar("T")

RESEND_FOR = 3.0
RESEND_PAUSE = 0.05
MAX_REDIRECTS = 5


class Topology(Protocol):
    def nodes(self) -> list[Node]: ...

    async def node_for(self, name: bytes, until: float) -> Node: ...

    def suspect(self) -> None:
        """Reports a fault, which may mean that another server has taken over."""

    def redirect(self, name: bytes, source: Node, error: Exception) -> Node | None:
        """Returns the server that a MOVED or ASK names, if it is to be followed."""


class OneServer:
    def __init__(self, runtime: Runtime, endpoint: Endpoint) -> None:
        self._node = Node(runtime, endpoint)

    def nodes(self) -> list[Node]:
        return [self._node]

    async def node_for(self, name: bytes, until: float) -> Node:
        return self._node

    def suspect(self) -> None:
        pass

    def redirect(self, name: bytes, source: Node, error: Exception) -> None:
        return None


class Call:
    """A script with its keys and arguments. It keeps the requests that were made for it.

    The first key is the lock's name. If queued is set, the second is the queue, which is left out
    when the server refuses it. arguments is called just before each write.
    """

    def __init__(
        self,
        script: Script,
        keys: list[bytes],
        arguments: Callable[[], Sequence[bytes]],
        lane: int,
        queued: bool = False,
    ) -> None:
        self.script = script
        self.keys = keys
        self.arguments = arguments
        self.lane = lane
        self.queued = queued
        self.requests: list[Request] = []
        self.requests_with_queue: list[Request] = []

    def request(self, asking: bool) -> Request:
        request = Request(self.arguments, self.lane, self.script, self.keys, asking)
        self.requests.append(request)
        if self.queued:
            self.requests_with_queue.append(request)
        return request

    def drop_queue(self) -> None:
        # A fence key must stay third. The name in the queue's position means no queue.
        name, _, *fence = self.keys
        self.keys, self.queued = [name, name, *fence] if fence else [name], False


class Router:
    def __init__(self, runtime: Runtime, settings: Settings) -> None:
        self.runtime = runtime
        self.answered_at = LONG_AGO  # when a script last got a reply, or a refusal
        self.topology: Topology
        self._only_node: Node | None = None
        if isinstance(settings, SentinelSettings):
            self.topology = Sentinels(runtime, settings)
        elif isinstance(settings, ClusterSettings):
            self.topology = Cluster(runtime, settings)
        else:
            self.topology = OneServer(runtime, settings)
            [self._only_node] = self.topology.nodes()

    async def run(self, call: Call, until: float = NEVER) -> Any:
        """Returns the script's reply.

        It follows redirects, and tries without the queue if that may be why the server refused. It
        never repeats a request that got no reply.
        """
        name = call.keys[0]
        node = self._only_node or await self.topology.node_for(name, until)
        asking, redirects = False, 0
        while True:
            request = call.request(asking)
            try:
                await node.send(request, until)
                self.answered_at = time.monotonic()
                return request.reply
            except redis.RedisError as error:
                if code := _faults.code(error):
                    self.answered_at = time.monotonic()
                if code in ("MOVED", "ASK") and self._only_node is None:
                    target = self.topology.redirect(name, node, error)
                    if target is None or redirects == MAX_REDIRECTS:
                        self.topology.suspect()
                        raise redis.ConnectionError("The nodes disagree about a slot") from error
                    node, asking, redirects = target, code == "ASK", redirects + 1
                elif call.queued and code in _faults.QUEUE_REFUSALS and request.was_written():
                    call.drop_queue()
                else:
                    self.topology.suspect()
                    raise

    async def resending(self, attempt: Callable[[], Awaitable[T]], span: float = RESEND_FOR) -> T:
        """Calls attempt, and repeats it after transient errors for up to span seconds."""
        give_up, first = time.monotonic() + span, True
        while True:
            try:
                return await attempt()
            except redis.RedisError as error:
                # A pause of this process can use up all the time, so there is always a second try.
                if not _faults.is_transient(error) or time.monotonic() >= give_up and not first:
                    raise
            first = False
            await sleep(self.runtime, RESEND_PAUSE)
