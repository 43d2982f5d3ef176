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
from ._terms import Terms
from ._token import new_token, successor

# A request that was never answered may still reach the server after the release that should undo
# it. So we send that release again, this many seconds later.
SECOND_RELEASE_AFTER = 1.0


@dataclass
class Granted:
    sent: Moment
    fence: int | None
    had: bool  # The token held the lock before this request.


class Claim:
    """One caller's effort to get a lock, until it becomes a hold or is withdrawn.

    Every request carries the same token, so a repeated request finds the grant that an earlier one
    won. The token changes only in the rare case that _move describes.
    """

    def __init__(self, name: bytes, terms: Terms) -> None:
        self.name = name
        self.terms = terms
        self.token = new_token(terms.label)
        # Whether the server may have a hold or a place for us.
        self.must_withdraw = False
        self._may_have_place = False
        # The latest request whose effect we did not learn.
        self._unsure: Request | None = None
        # The tokens that this claim has replaced: see _move. _moving stays set until the server has
        # answered the move, so that the next call of ask repeats a move that failed.
        self.old_tokens: list[bytes] = []
        self._moving = False

    async def ask(self, engine: Engine, place: bool, lane: int, until: float) -> Granted | Held:
        """Asks for the lock once. With place, a busy lock gives us a place, or refreshes ours."""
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
        """Removes our place or our hold, whichever the server has.

        One script call covers both cases, so no hand-off can happen between the two.
        """
        unsure = self._unsure
        if unsure is not None:
            # Wait for the reply. Otherwise the release could overtake that request.
            await engine.runtime.wait(unsure.done, STALL)
        twice = unsure is not None and unsure.may_yet_arrive()
        if await self._release_all(engine) and twice:
            await sleep(engine.runtime, SECOND_RELEASE_AFTER)
            await self._release_all(engine)

    async def release_old_tokens(self, engine: Engine, span: float) -> None:
        """Releases the tokens that were replaced. Call it before releasing the present token.

        In the other order, an old token's place could be handed the lock. A move that arrives late
        could then pass that hold to the present token, after both releases.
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
        # The old token's place may still be handed the lock, and a delayed copy of the move could
        # then pass that hold to the new token. So we stop using both tokens.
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
        left_behind, self.must_withdraw = self.must_withdraw, True
        try:
            return _protocol.in_full(await engine.router.run(call, until))
        finally:
            for request in call.requests:
                if request.effect is Effect.ANSWERED:
                    reply = _protocol.in_full(request.reply)
                    granted = reply[0] == 1
                    queued = place and not granted and reply[3] == 1
                    left_behind = left_behind or granted or queued
                    self._may_have_place |= queued
                elif request.effect is not Effect.NONE:
                    left_behind, self._unsure = True, request
                    self._may_have_place |= place and request in call.requests_with_queue
            self.must_withdraw = left_behind

    async def _release_all(self, engine: Engine) -> bool:
        await self.release_old_tokens(engine, RESEND_FOR)
        return await self._release(engine, self.token, RESEND_FOR)

    async def _release(self, engine: Engine, token: bytes, span: float) -> bool:
        """Releases the token, and tells whether the server answered.

        If it did not, the token's place or hold is left to expire.
        """
        router = engine.router
        try:
            await router.resending(lambda: router.run(_protocol.release(self.name, token)), span)
        except redis.RedisError as error:
            engine.not_released.sound(self.name, error)
            return False
        return True
