"""What the locked decorators of both clients check."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import Any, Union

from ._errors import InvalidError
from ._terms import name_bytes

Name = Union[str, bytes, Callable[..., Union[str, bytes]]]


def namer(name: Name) -> Callable[..., bytes]:
    """Returns a function that makes the lock's name from a call's arguments."""
    if callable(name):
        return lambda *args, **kwargs: name_bytes(name(*args, **kwargs))
    literal = name_bytes(name)
    return lambda *args, **kwargs: literal


def check_function(function: Any, *, is_async: bool) -> None:
    """Refuses a function whose work would be done after the lock is released."""
    if not callable(function) or isinstance(function, (staticmethod, classmethod)):
        raise InvalidError(
            f"locked wants a function, not {function!r:.60}; put it below @staticmethod or"
            " @classmethod, and write @locks.locked(name) with its name"
        )
    bodies = (function, type(function).__call__)
    # A decorator such as contextlib.contextmanager hides a generator inside a plain function, so we
    # check the unwrapped function too.
    for body in (*bodies, inspect.unwrap(function)):
        if inspect.isgeneratorfunction(body) or inspect.isasyncgenfunction(body):
            raise InvalidError(f"locked refuses the generator {function!r:.60}: lock inside it")
    if any(map(inspect.iscoroutinefunction, bodies)) != is_async:
        kind, other = ("an async", "lualock") if is_async else ("a plain", "lualock.asyncio")
        raise InvalidError(
            f"this client locks {kind} function, not {function!r:.60}: use {other}.Client"
        )


def check_result(result: object) -> None:
    """Refuses the coroutine of an async function that another decorator has made look plain."""
    if inspect.iscoroutine(result):
        result.close()
        raise InvalidError("the function returned a coroutine, which would run without the lock")
