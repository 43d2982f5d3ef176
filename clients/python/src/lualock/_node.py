"""Sends requests to one server, in batches over a few connections."""

from __future__ import annotations

import time
from asyncio import CancelledError
from collections import OrderedDict
from contextlib import suppress

import redis

from . import _faults
from ._clock import LONG_AGO, Moment
from ._errors import LockError
from ._pool import MAX_LINKS, Pool
from ._request import ACQUIRING, LANES, Effect, Request, pack
from ._runtime import NOT_YET, SOCKET_TIMEOUT, Link, Runtime
from ._settings import Endpoint

MAX_BATCH = 200
# A request fails once the server has answered no request at all for this long. It does not matter
# which step is stuck.
STALL = 3.0
# How long a caller waits to read its own reply. After that, a background job takes over the read.
DIRECT_WAIT = 0.5

_COUNTS = (b"0", b"1", b"2", b"3")  # of a script's keys


class Node:
    """Sends requests to one server. It never repeats a request that may have run.

    Requests wait in lanes. A pump is a job that takes a connection, writes a batch of requests,
    reads the replies, and starts again. If no request is waiting, a caller does its own I/O on an
    idle connection, and needs no pump.
    """

    def __init__(self, runtime: Runtime, endpoint: Endpoint) -> None:
        self.endpoint = endpoint
        self.pool = Pool(runtime, endpoint)
        self._answered_at = LONG_AGO
        self._runtime = runtime
        self._lanes: list[OrderedDict[Request, None]] = [OrderedDict() for _ in LANES]
        self._pump_starting = False
        self._missing_scripts: set[object] = set()
        self._retired = False

    async def send(self, request: Request, until: float) -> None:
        """Returns when the request has its reply, or raises its error. until is the time limit."""
        began = time.monotonic()
        try:
            link = self._link_for_caller(request)
            if link is not None:
                await self._send_directly(link, request, until)
            else:
                self._lanes[request.lane][request] = None
                self._start_pump()
            while not request.done.is_set:
                left = min(until, max(began, self._answered_at) + STALL) - time.monotonic()
                if left <= 0:
                    raise redis.TimeoutError("Timeout waiting for the server")
                await self._runtime.wait(request.done, left)
        except BaseException:
            request.abandoned = True
            self._lanes[request.lane].pop(request, None)
            raise
        if request.error:
            raise request.error

    def is_idle(self) -> bool:
        return self.pool.spare() == MAX_LINKS and not any(self._lanes)

    def retire(self) -> None:
        """Ends the use of a server that is no longer a master. Its late replies do not count."""
        self._retired = True
        self._fail_queued(_replaced())
        self.pool.close_idle()

    def _link_for_caller(self, request: Request) -> Link | None:
        """Returns a connection for the caller's own I/O, unless that would overtake a request."""
        idle = self.pool.idle
        if not idle or not idle[-1].direct or any(self._lanes) or request.asking:
            return None
        # Renewals and releases may take any idle connection. An acquire must leave one for them.
        if request.lane == ACQUIRING and self._open_lanes() <= ACQUIRING:
            return None
        return self.pool.take_idle()

    async def _send_directly(self, link: Link, request: Request, until: float) -> None:
        batch, left_to_job = [request], False
        try:
            if data := self._prepare(link, batch):
                left = until - request.sent.monotonic
                wait = DIRECT_WAIT if left > DIRECT_WAIT else max(0, left)
                reply = await link.exchange(data, wait, request.written)
                if reply is NOT_YET:
                    left_to_job = True
                    self._runtime.spawn(self._read_late(link, batch, reuse=True))
                else:
                    self._answered(request, reply)
                    self._give_back(link)
        except redis.ResponseError as error:
            self._refused(request, error)
            self._finish(link, batch)
        except redis.RedisError as error:
            self._fail_link(link, batch, error)
        except GeneratorExit:
            raise
        except BaseException as error:
            # The caller was interrupted, and its request may still be on its way. The release that
            # follows must not overtake it, so we still want to know when the reply comes.
            if link not in self.pool.idle and not left_to_job:
                intact = isinstance(error, CancelledError)
                self._runtime.spawn(self._read_late(link, batch, reuse=intact))
            raise
        finally:
            if any(self._lanes):
                self._start_pump()

    async def _read_late(self, link: Link, batch: list[Request], reuse: bool) -> None:
        """Reads a reply that its caller has stopped waiting for.

        reuse is False after an interrupt that may have lost a part of the reply. Then we only wait
        for the reply to begin, and close the connection.
        """
        try:
            due = any(request.effect is Effect.UNANSWERED for request in batch)
            if due and not await link.reply_begins(SOCKET_TIMEOUT - DIRECT_WAIT):
                raise redis.TimeoutError("Timeout reading from socket")
            if not reuse:
                raise redis.ConnectionError("The call was interrupted")
            await self._read(link, batch)
        except Exception as error:
            self._fail_link(link, batch, error)
        self._start_pump()

    def _open_lanes(self, in_hand: int = 0) -> int:
        """Returns how many lanes, from the most urgent on, may use one more connection.

        in_hand is 1 if the caller has already taken that connection from the pool.
        """
        spare = self.pool.spare() + in_hand
        # The last connection is kept for renewals and releases.
        return len(LANES) if spare > 1 else ACQUIRING if spare == 1 else 0

    def _can_send(self) -> bool:
        if not any(self._lanes) or not any(self._lanes[: self._open_lanes()]):
            return False
        return bool(self.pool.idle) or self.pool.may_dial()

    def _start_pump(self) -> None:
        if not self._pump_starting and self._can_send():
            self._runtime.spawn(self._pump())
            self._pump_starting = True

    async def _pump(self) -> None:
        """Sends the waiting requests, a batch at a time, for as long as it can get a connection."""
        self._pump_starting = False
        while self._can_send():
            link = self.pool.take_idle() or await self._dial()
            if link is None:
                continue
            batch = self._take_batch()
            self._start_pump()
            await self._send_batch(link, batch)

    def _take_batch(self) -> list[Request]:
        batch: list[Request] = []
        for lane in self._lanes[: self._open_lanes(in_hand=1)]:
            while lane and len(batch) < MAX_BATCH:
                batch.append(lane.popitem(last=False)[0])
        return batch

    async def _dial(self) -> Link | None:
        try:
            return await self.pool.dial()
        except Exception as error:
            if not self.pool.any_open():
                self._fail_queued(error)
            return None

    def _prepare(self, link: Link, batch: list[Request]) -> bytes:
        """Returns the bytes to write. A request that must not be sent fails, and leaves the batch.
        """
        now, packed = Moment.now(), []
        for request in batch[:]:
            try:
                packed.append(self._encode(request))
                request.sent, request.effect = now, Effect.UNSURE
            except (LockError, redis.RedisError) as error:
                batch.remove(request)
                request.fail(error, Effect.NONE)
        if not batch:
            self._give_back(link)
        return b"".join(packed)

    def _encode(self, request: Request) -> bytes:
        if self._retired:
            raise _replaced()
        words, script, keys = request.words(), request.script, request.keys
        if script is not None:
            # After a restart, many requests get NOSCRIPT. One EVAL loads the script for them all,
            # so the others use EVALSHA again. A request that misses twice sends its own EVAL.
            if script in self._missing_scripts or request.script_misses > 1:
                self._missing_scripts.discard(script)
                words = (b"EVAL", script.text, _COUNTS[len(keys)], *keys, *words)
            else:
                words = (b"EVALSHA", script.digest, _COUNTS[len(keys)], *keys, *words)
        return pack([b"ASKING"]) + pack(words) if request.asking else pack(words)

    async def _send_batch(self, link: Link, batch: list[Request]) -> None:
        try:
            if data := self._prepare(link, batch):
                await link.write(data)
                for request in batch:
                    request.written()
                await self._read(link, batch)
        except Exception as error:
            self._fail_link(link, batch, error)

    async def _read(self, link: Link, batch: list[Request]) -> None:
        for request in batch:
            if request.asking:
                with suppress(redis.ResponseError):  # Only the next reply matters.
                    await link.read()
            try:
                self._answered(request, await link.read())
            except redis.ResponseError as error:
                self._refused(request, error)
        self._finish(link, batch)

    def _finish(self, link: Link, batch: list[Request]) -> None:
        """Frees the connection once every request of the batch has its reply."""
        self._give_back(link)
        if any(r.error and _faults.code(r.error) == "READONLY" for r in batch):
            self.pool.close_idle()  # The address may lead to a new master by now.
        self._queue_again([request for request in batch if not request.done.is_set])

    def _queue_again(self, requests: list[Request]) -> None:
        for request in reversed(requests):
            if request.abandoned:
                request.done.set()
            else:
                self._lanes[request.lane][request] = None
                self._lanes[request.lane].move_to_end(request, last=False)

    def _answered(self, request: Request, reply: object) -> None:
        self._answered_at = time.monotonic()
        if self._retired:
            request.fail(_replaced(), Effect.UNANSWERED)
        else:
            request.reply, request.effect = reply, Effect.ANSWERED
            request.done.set()

    def _refused(self, request: Request, error: Exception) -> None:
        """Fails the request, unless it only has to be sent again with its script's text."""
        self._answered_at, code = time.monotonic(), _faults.code(error)
        if code == "NOSCRIPT" and request.script_misses < 2:
            self._missing_scripts.add(request.script)
            request.script_misses += 1
            request.effect = Effect.NONE
        elif code == "PROXYLOST":
            request.fail(error, Effect.UNANSWERED)
        elif request.script and str(error).startswith("unknown command"):
            hint = "(if this server is a Sentinel, use a client from Sentinel.master_for)"
            request.fail(redis.ResponseError(f"{error} {hint}"), Effect.NONE)
        else:
            request.fail(error, Effect.UNSURE if code in _faults.HALFWAY else Effect.NONE)
        if code == "MAXCLIENTS":
            self.pool.pause_dialing()

    def _fail_link(self, link: Link, batch: list[Request], error: Exception) -> None:
        """Closes a connection that has failed, and fails the requests that were on it."""
        self.pool.close(link)
        pending = [r for r in batch if not r.done.is_set and r.effect is not Effect.NONE]
        self._queue_again([r for r in batch if not r.done.is_set and r.effect is Effect.NONE])
        if pending and _faults.code(error):
            # redis-py closes the connection on some error replies, such as LOADING. The later
            # requests of the batch were most likely refused too. So they must not count as
            # unanswered, which would excuse a release that then answers 0.
            self._refused(pending.pop(0), error)
            for request in pending:
                request.effect = Effect.UNSURE
        elif isinstance(error, redis.TimeoutError):
            # When one connection goes silent, the others are often dead too.
            self.pool.close_idle()
        elif not isinstance(error, redis.ConnectionError):
            error = redis.ConnectionError(f"The connection failed: {error!r:.200}")
        for request in pending:
            request.fail(_faults.duplicate(error), request.effect)

    def _fail_queued(self, error: Exception) -> None:
        for lane in self._lanes:
            while lane:
                lane.popitem(last=False)[0].fail(_faults.duplicate(error), Effect.NONE)

    def _give_back(self, link: Link) -> None:
        if self._retired:
            self.pool.close(link)
        else:
            self.pool.idle.append(link)


def _replaced() -> Exception:
    return redis.ConnectionError("The server is no longer a master")
