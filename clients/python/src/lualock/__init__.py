"""Fair Redis locks, shared with every other client of lualock's protocol.

    locks = lualock.Client(connection)
    with locks.acquire("invoice:42", timeout=10) as lock:
        ...

lualock.asyncio has the same for asyncio.
"""

from . import asyncio as asyncio  # noqa: F401 (in __all__, it would hide the standard one)
from ._client import Client, Lock
from ._errors import HeldError, InvalidError, LockError, LostError
from ._protocol import Holder, State

__all__ = [
    "Client", "HeldError", "Holder", "InvalidError", "Lock", "LockError", "LostError", "State"
]
