"""The package's logger."""

from __future__ import annotations

import logging
import time

from ._clock import LONG_AGO

log = logging.getLogger("lualock")

# A condition that has not been seen for this long is over. If it comes back, it is logged again.
QUIET = 30.0


class Alarm:
    """Logs a lasting condition once, however many calls meet it."""

    def __init__(self, message: str) -> None:
        self._message = message
        self._seen_at = LONG_AGO

    def sound(self, *details: object) -> None:
        before, self._seen_at = self._seen_at, time.monotonic()
        if self._seen_at - before > QUIET:
            log.warning(self._message, *details)
