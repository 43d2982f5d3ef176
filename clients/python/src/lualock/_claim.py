"""One caller's requests for one lock, and what they may have left on the server."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import redis

from . import _protocol
from ._clock import Moment
from ._engine import Engine
from ._node import STALL
from ._protocol import Held
from ._request import Effect, Request
from ._router import RESEND_FOR, Call
from ._runtime import sleep
from ._terms import Terms, new_token, successor

# If a request was never answered, it may yet arrive after its release. So that is sent twice.
SECOND_RELEASE_AFTER = 1.0


@dataclass
class Granted:
    sent: Moment
    fence: int | None
    had: bool  # The token held the lock before this request.


class Claim:
    """Every request carries the same token, so a repeated one finds its own grant."""

    def __init__(self, name: bytes, terms: Terms) -> None:
        self.name = name
        self.terms = terms
        self.token = new_token(terms.label)
        # Whether the server may have a hold or a place for us.
        self.left_trace = False
        self._may_have_place = False
        # The latest request whose effect we did not learn.
        self._unsure: Request | None = None
        # See _move. _moving stays set until the server has answered, so the next ask repeats it.
        self.old_tokens: list[bytes] = []
        self._moving = False

    async def ask(self, engine: Engine, place: bool, lane: int, until: float) -> Granted | Held:
        """Asks for the lock once. With place, a refusal takes or refreshes a place in the queue."""
        if self._moving and (grant := await self._move(engine, until)):
            return grant
        channel = engine.inbox.channel if place else None
        call = _protocol.acquire(self.name, self.token, self.terms, channel, lane)
        reply = await self._run(engine, call, until, place)
        if reply[0] != 1:
            return _protocol.held(reply)
        if self._may_have_place and not call.queued:
            self._replace_token()
            self._moving = True
            return await self.ask(engine, place, lane, until)
        return self._granted(call, reply, had=reply[2] == 1)

    async def withdraw(self, engine: Engine) -> None:
        """Gives up the place or the hold, whichever we have, so no hand-off can slip in between."""
        unsure = self._unsure
        if unsure is not None:
            await engine.runtime.wait(unsure.done, STALL)  # or the release could overtake it
        twice = unsure is not None and unsure.may_yet_arrive()
        if await self._release_all(engine) and twice:
            await sleep(engine.runtime, SECOND_RELEASE_AFTER)
            await self._release_all(engine)

    async def release_old_tokens(self, engine: Engine, span: float) -> None:
        """This must come before the release of the present token.

        Otherwise an old place could be handed the lock, and a late move could outlive both.
        """
        for token in self.old_tokens:
            await self._release(engine, token, span)

    async def _move(self, engine: Engine, until: float) -> Granted | None:
        """Moves a hold away from the old token, or returns None if the hold is gone.

        A grant without the queue leaves the token's place there. If a hold with that token were
        revoked, a hand-off could give it back, and the holder would never learn of the gap.
        """
        call = _protocol.move(self.name, self.old_tokens[-1], self.token, self.terms)
        reply = await self._run(engine, call, until, place=False)
        self._moving = False
        if reply[0] == 1:
            return self._granted(call, reply, had=False)
        # The old place may yet be handed the lock, and a late move may take that to the new token.
        self._replace_token()
        await self.release_old_tokens(engine, 0)
        return None

    def _replace_token(self) -> None:
        self.old_tokens.append(self.token)
        self.token, self._may_have_place = successor(self.token), False

    def _granted(self, call: Call, reply: Sequence[Any], had: bool) -> Granted:
        return Granted(call.requests[-1].sent, reply[1] if self.terms.fence else None, had)

    async def _run(self, engine: Engine, call: Call, until: float, place: bool) -> Any:
        """Runs the call, and notes what its requests may have left on the server."""
        # We assume the worst until we know better, since Ctrl-C can strike between any two lines.
        traced, self.left_trace = self.left_trace, True
        try:
            return _protocol.in_full(await engine.router.run(call, until))
        finally:
            for request in call.requests:
                if request.effect is Effect.ANSWERED:
                    reply = _protocol.in_full(request.reply)
                    granted = reply[0] == 1
                    queued = place and not granted and reply[3] == 1
                    traced = traced or granted or queued
                    self._may_have_place |= queued
                elif request.effect is not Effect.NONE:
                    traced, self._unsure = True, request
                    self._may_have_place |= place and request in call.requests_with_queue
            self.left_trace = traced

    async def _release_all(self, engine: Engine) -> bool:
        await self.release_old_tokens(engine, RESEND_FOR)
        return await self._release(engine, self.token, RESEND_FOR)

    async def _release(self, engine: Engine, token: bytes, span: float) -> bool:
        """Tells whether the server answered. What stays behind if it did not will expire."""
        router = engine.router
        try:
            await router.resending(lambda: router.run(_protocol.release(self.name, token)), span)
        except redis.RedisError as error:
            engine.stranded.sound(self.name, error)
            return False
        return True
