"""Fair Redis locks, shared with every other client of lualock's protocol.

    locks = lualock.Client(connection)
    with locks.acquire("invoice:42", timeout=10) as lock:
        ...
"""

from ._client import Client
from ._errors import HeldError, InvalidError, LockError, LostError
from ._lock import Lock

__all__ = ["Client", "HeldError", "InvalidError", "Lock", "LockError", "LostError"]
