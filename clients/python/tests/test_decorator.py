import contextlib
import functools
import inspect

import lualock
from support import ServerTest, in_a_loop


def generator():
    yield


async def async_generator():
    yield


async def coroutine():
    raise AssertionError("it ran without the lock")


class DecoratorTest(ServerTest):
    def test_each_call_runs_under_the_name_made_from_its_arguments(self) -> None:
        def send(invoice: int, *, copies: int = 1) -> list:
            """Sends it."""
            return self.redis.keys() * copies

        locked = self.locks.locked(lambda invoice, **_: f"invoice:{invoice}")(send)
        self.assertEqual(locked(42, copies=2), [b"invoice:42"] * 2)
        self.assertEqual(self.redis.keys(), [])
        self.assertEqual(inspect.signature(locked), inspect.signature(send))
        self.assertEqual((locked.__name__, locked.__doc__), ("send", "Sends it."))

    def test_a_string_is_the_name_as_it_stands(self) -> None:
        locked = self.locks.locked("invoice:{id}", timeout=0)(lambda id: self.redis.keys())
        self.assertEqual(locked(id=1), [b"invoice:{id}"])
        self.redis.set("invoice:{id}", "someone")
        self.assertRaises(lualock.HeldError, locked, id=1)

    @in_a_loop
    async def test_an_async_method_is_locked_until_it_ends(self) -> None:
        test, locks = self, self.async_client()

        class Report:
            @locks.locked(lambda self, day: f"report:{day}", semaphore=2)
            async def make(self, day: str) -> lualock.State:
                return await locks.inspect(f"report:{day}")

        state = await Report().make("monday")
        test.assertEqual((len(state.holders), state.shared, self.redis.keys()), (1, True, []))
        test.assertTrue(inspect.iscoroutinefunction(Report.make))

    def test_a_function_that_would_work_after_the_release_is_refused(self) -> None:
        lazy = [
            generator,
            async_generator,
            functools.partial(generator),
            contextlib.contextmanager(generator),
            staticmethod(len),
            "no function",
        ]
        for locks, wrong_kind in ((self.locks, coroutine), (self.async_client(), len)):
            for function in (*lazy, wrong_kind):
                with self.subTest(function):
                    self.assertRaises(lualock.InvalidError, locks.locked("job"), function)
        self.assertRaises(lualock.InvalidError, self.locks.locked("job")(lambda: coroutine()))

    def test_bad_options_are_refused_when_it_is_applied(self) -> None:
        self.assertRaises(lualock.InvalidError, self.locks.locked, "")
        self.assertRaises(lualock.InvalidError, self.locks.locked, "job", ttl=0)
        self.assertRaises(lualock.InvalidError, self.async_client().locked, "job", cancel_on_loss=1)
        self.assertRaises(lualock.InvalidError, self.locks.locked(lambda: 42)(len))
