"""The one subscription that wakes a client's waiters when a lock is handed to them."""

from __future__ import annotations

import os
import time

import redis

from . import _faults
from ._clock import NEVER
from ._log import Alarm
from ._node import Node
from ._request import pack
from ._router import Router
from ._runtime import SOCKET_TIMEOUT, Latch, Link

# How often the subscriber checks that it is still needed, and still on the right server.
TICK = 0.25
# The subscription stays open for this long after the last waiter, since another often comes soon.
LINGER = 2.0
HEARTBEAT = 3.0
RETRY_PAUSE = 0.25
MAX_RETRY_PAUSE = 2.0
# The pause after the server refuses the subscription. An early retry would be refused too, and each
# refusal adds to the server's ACL LOG.
DENIED_PAUSE = 10.0
# A waiter can learn of a hand-off from a reply, before the message arrives. If no message has come
# this much later, we conclude that messages do not reach us.
MESSAGE_GRACE = 0.5


class Inbox:
    """A client's one subscription, on which all its hand-off messages arrive.

    A message is only a hint to ask the server again, so a lost or a late one does no harm.
    """

    def __init__(self, router: Router) -> None:
        self.channel = b"lualock:" + os.urandom(12).hex().encode()
        # For each waiter at the front of a line: its hand-off message, and the latch that wakes it.
        self.bells: dict[bytes, Latch] = {}
        self.no_queue = Alarm(
            "cannot use the queue of lock %r, so its waiters poll in no order: an ACL forbids its"
            " key, the key holds something else, or its Cluster slot is another or is moving"
        )
        self._router = router
        self._runtime = router.runtime
        self._stopped = Latch()  # set while no subscriber runs
        self._stopped.set()
        self._no_waiters = Latch()  # set when the last waiter leaves
        self._linger_until = 0.0
        self._subscribed = False
        self._denied_until = 0.0
        # When a waiter first found a hand-off that had no message. Any message resets it.
        self._missed_at = NEVER
        self._unsubscribed = Alarm("cannot subscribe to hand-offs, so waiters poll: %s")
        self._no_messages = Alarm(
            "a lock was handed off and no message came, so waiters poll: the server or an ACL"
            " may not let scripts PUBLISH on lualock:*"
        )

    def listen(self) -> bool:
        """Subscribes if need be, and tells whether a message can be expected."""
        now = time.monotonic()
        if self._stopped.is_set and now >= self._denied_until and not self._runtime.threadless:
            stopped = Latch()
            self._runtime.spawn(self._subscribe_while_wanted(stopped))
            self._stopped = stopped
        self._linger_until = now + LINGER
        if self._subscribed and now - self._missed_at > MESSAGE_GRACE:
            self._no_messages.sound()
            return False
        return self._subscribed

    def missed(self) -> None:
        """Records that a waiter found the lock handed off to it, though no message had come."""
        self._missed_at = min(self._missed_at, time.monotonic())

    def leave(self, message: bytes) -> None:
        self.bells.pop(message, None)
        if not self.bells:
            self._no_waiters.set()

    async def close(self) -> None:
        if not self.bells:
            self._linger_until = 0
            await self._runtime.wait(self._stopped, 2 * TICK)

    async def _subscribe_while_wanted(self, stopped: Latch) -> None:
        pause = RETRY_PAUSE
        while self.bells and not self._runtime.threadless:
            try:
                await self._subscribe()
            except Exception as error:
                pause = RETRY_PAUSE if self._subscribed else min(2 * pause, MAX_RETRY_PAUSE)
                if not self._subscribed and self.bells:
                    self._unsubscribed.sound(error)
                if _faults.code(error) and not _faults.is_transient(error):
                    self._denied_until = time.monotonic() + DENIED_PAUSE
                    break
                self._set_subscribed(False)
                self._no_waiters = Latch()
                await self._runtime.wait(self._no_waiters, pause if self.bells else 0)
            self._set_subscribed(False)
        self._set_subscribed(False)
        stopped.set()

    async def _subscribe(self) -> None:
        """Listens on one connection, until no waiter needs it or we should use another server."""
        node = await self._subscription_node()
        link = self._runtime.link(node.endpoint)
        try:
            await link.open()
            while await self._listen(link, node):
                pass
        finally:
            link.close()

    async def _listen(self, link: Link, node: Node) -> bool:
        """Listens for one heartbeat, and tells whether to go on."""
        # The heartbeat is a repeated SUBSCRIBE. Its reply shows that the connection is alive, and
        # unlike PING it needs no further ACL permission.
        await link.write(pack([b"SUBSCRIBE", self.channel]))
        began, confirmed = time.monotonic(), False
        while time.monotonic() - began < HEARTBEAT:
            if await link.readable(TICK):
                kind, _, message = await link.read()
                if kind == b"subscribe":
                    confirmed = True
                    self._set_subscribed(True)
                elif kind == b"message":
                    self._missed_at = NEVER
                    if bell := self.bells.get(message):
                        bell.set()
            elif not confirmed and time.monotonic() - began > SOCKET_TIMEOUT:
                raise redis.TimeoutError("Timeout reading from socket")
            wanted = self.bells or time.monotonic() < self._linger_until
            if not wanted or await self._subscription_node() is not node:
                return False
        return True

    async def _subscription_node(self) -> Node:
        # In a Cluster, every member receives every message. We choose a node that owns a slot,
        # because such a node is certainly a member.
        return await self._router.topology.node_for(self.channel, NEVER)

    def _set_subscribed(self, subscribed: bool) -> None:
        if subscribed != self._subscribed:
            self._subscribed, self._missed_at = subscribed, NEVER
            # A waiter may have missed a message while the subscription was down. Wake them all, so
            # that they ask the server again.
            for bell in list(self.bells.values()):
                bell.set()
