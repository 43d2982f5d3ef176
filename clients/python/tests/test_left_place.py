"""A waiter that gets the lock while the queue is denied leaves its place behind."""

from collections.abc import Callable
from concurrent.futures import Future
from unittest import mock

import redis

import lualock
from lualock import _protocol
from support import PATIENCE, Hook, ServerTest, background


class LeftPlaceTest(ServerTest):
    def setUp(self) -> None:
        super().setUp()
        patch = mock.patch.object(_protocol, "PLACE", 600)
        patch.start()
        self.addCleanup(patch.stop)
        self.locks.try_acquire("job", ttl=600)
        self.restricted("~*", "+@all")

    def cut_off(self, hook: Hook = lambda verb, send: send(), **terms: object) -> Future:
        """Starts a waiter, denies it the queue once it has a place, and frees the lock unseen."""
        locks = self.hooked(hook, username="limited", password="secret")
        waiter = background(lambda: locks.acquire("job", **terms))
        self.eventually(self.waiters)
        self.set_keys("~job", "~job:lualock:fence*")
        self.redis.delete("job")
        return waiter

    def set_keys(self, *patterns: str) -> None:
        self.redis.execute_command("ACL", "SETUSER", "limited", "resetkeys", *patterns)

    def test_it_does_not_hide_a_revocation(self) -> None:
        lock = self.cut_off(fence=True, label="night shift").result(PATIENCE)
        self.assertEqual(lock.fence, int(self.redis.get("job:lualock:fence{job}")))
        self.assertEqual(lock.token[36:], b" night shift")
        self.redis.delete("job")
        # This try hands the free lock to the place.
        self.assertRaises(lualock.HeldError, self.locks.try_acquire, "job")
        self.assertRaises(lualock.LostError, lock.release)
        self.assertFalse(self.redis.exists("job"))

    def test_a_release_leaves_no_hold_with_the_old_place(self) -> None:
        lock = self.cut_off().result(PATIENCE)
        self.set_keys("~*")
        lock.release()
        self.assertEqual(self.redis.keys(), [])

    def test_a_fault_in_the_old_tokens_release_excuses_no_loss(self) -> None:
        faults = []

        def hook(verb: str, send: Callable[[], None]) -> None:
            if faults:
                raise faults.pop()
            send()

        lock = self.cut_off(hook).result(PATIENCE)
        self.redis.set("job", "rival", px=600_000)
        # The first meets the old token's release, and the second the login of the next dial.
        faults += [redis.ConnectionError("Connection closed by server.")] * 2
        self.assertRaises(lualock.LostError, lock.release)
        self.assertEqual(faults, [])

    def test_the_move_is_repeated_after_a_fault(self) -> None:
        faults = [redis.ConnectionError()]

        def hook(verb: str, send: Callable[[], None]) -> None:
            if verb == "resume" and faults:
                raise faults.pop()
            send()

        lock = self.cut_off(hook, ttl=600).result(PATIENCE)
        self.assertEqual((faults, self.redis.get("job")), ([], lock.token))

    def test_the_waiter_asks_again_if_its_grant_is_gone_before_it_moves(self) -> None:
        def hook(verb: str, send: Callable[[], None]) -> None:
            if verb == "resume":
                self.redis.delete("job")
            send()

        lock = self.cut_off(hook).result(PATIENCE)
        self.assertEqual(self.redis.get("job"), lock.token)

    def test_a_late_move_between_the_two_releases_leaves_no_hold(self) -> None:
        verbs = []
        late = []

        def hook(verb: str, send: Callable[[], None]) -> None:
            verbs.append(verb)
            if verb == "release" and verbs.count(verb) == 2:
                self.redis.eval(_protocol.load("resume")[0], 1, "job", *late)
            send()

        def give_up(claim: _protocol.Claim, client: redis.Redis) -> None:
            late.extend([claim.token, 600_000, claim.old_token])
            self.set_keys("~*")
            raise RuntimeError("the caller gives up")

        abandoned_move = mock.patch.object(_protocol.Claim, "_move", give_up)
        with abandoned_move, self.assertRaisesRegex(RuntimeError, "gives up"):
            self.cut_off(hook, ttl=600).result(PATIENCE)
        self.assertGreaterEqual(verbs.count("release"), 2)
        self.assertEqual(self.redis.keys(), [])

    def test_a_refused_move_leaves_no_hold(self) -> None:
        def hook(verb: str, send: Callable[[], None]) -> None:
            if verb == "resume":
                raise redis.ResponseError("not today")
            send()

        with self.assertRaisesRegex(redis.ResponseError, "not today"):
            self.cut_off(hook).result(PATIENCE)
        self.assertFalse(self.redis.exists("job"))
