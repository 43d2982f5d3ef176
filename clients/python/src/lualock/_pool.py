"""The few connections that a client has to one server."""

from __future__ import annotations

import time
import weakref

from ._clock import LONG_AGO
from ._runtime import Link, Runtime
from ._settings import Endpoint

MAX_LINKS = 3
# After a failed dial, perhaps at maxclients, we use only the open connections for this long.
DIAL_PAUSE = 1.0


class Pool:
    """Whoever takes or dials a connection must give it back or close it."""

    def __init__(self, runtime: Runtime, endpoint: Endpoint) -> None:
        self.idle: list[Link] = []
        self._runtime = runtime
        self._endpoint = endpoint
        # Every connection, and whether it is open yet. Ctrl-C can make a caller drop a connection
        # without giving it back. The keys are weak, so that such a connection stops counting.
        self._links: weakref.WeakKeyDictionary[Link, bool] = weakref.WeakKeyDictionary()
        self._no_dial_until = LONG_AGO

    def spare(self) -> int:
        """Returns how many more connections may be in use."""
        return MAX_LINKS - len(self._links) + len(self.idle)

    def any_open(self) -> bool:
        return any(self._links.values())

    def may_dial(self) -> bool:
        return time.monotonic() >= self._no_dial_until or not self.any_open()

    def pause_dialing(self) -> None:
        self._no_dial_until = time.monotonic() + DIAL_PAUSE

    def take_idle(self) -> Link | None:
        # Skip connections that the server has closed. A request on one would look as if its reply
        # was lost, though it never ran.
        while self.idle:
            link = self.idle.pop()
            if not link.is_stale():
                return link
            self.close(link)
        return None

    async def dial(self) -> Link:
        link = self._runtime.link(self._endpoint)
        self._links[link] = False
        try:
            await link.open()
        except Exception:
            self.close(link)
            self.pause_dialing()
            raise
        self._links[link] = True
        return link

    def close(self, link: Link) -> None:
        self._links.pop(link, None)
        link.close()

    def close_idle(self) -> None:
        while self.idle:
            self.close(self.idle.pop())
