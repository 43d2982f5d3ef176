"""The worker that lets the shared scenarios drive this client. See docs/protocol.md.

    worker.py threads|asyncio
"""

import asyncio
import json
import os
import queue
import signal
import sys
import threading
import time

import redis
import redis.asyncio
import redis.asyncio.cluster
import redis.asyncio.sentinel

import lualock

holds = {}  # by the id of the acquire: the lock, and whether we are inside its block
output = threading.Lock()


class Cancelled(BaseException):
    """Is raised by a signal handler, as KeyboardInterrupt is."""


def connect(library, command):
    addresses = [(host, int(port)) for host, port in (a.split(":") for a in command["addresses"])]
    login = {key: command[key] for key in ("username", "password") if command.get(key)}
    host, port = addresses[0]
    if command["kind"] == "sentinel":
        return library.sentinel.Sentinel(addresses).master_for(command["service"], **login)
    if command["kind"] == "cluster":
        others = [library.cluster.ClusterNode(*address) for address in addresses[1:]]
        return library.cluster.RedisCluster(host, port, startup_nodes=others, **login)
    return library.Redis(host=host, port=port, **login)


def options(command):
    times = {"ttl": "ttl", "timeout": "timeout", "minHold": "min_hold", "maxHold": "max_hold"}
    plain = {k: command[k] for k in ("label", "fence", "shared", "semaphore") if k in command}
    return {**plain, **{ours: command[k] / 1000 for k, ours in times.items() if k in command}}


def name(command):
    return bytes.fromhex(command.get("name", ""))


def text(token):
    return token.decode(errors="replace")


def granted(command, lock):
    holds[command["id"]] = lock, command.get("renew")
    return {"token": text(lock.token), "fence": lock.fence or 0}


def described(state):
    def ms(seconds):
        return -1 if seconds is None else round(seconds * 1000)

    holders = [{"token": text(h.token), "remaining": ms(h.remaining)} for h in state.holders]
    return {"shared": state.shared, "waiters": state.waiters, "holders": holders}


def check(command):
    lock, _ = holds.get(command["of"], (None, None))
    time.sleep(command.get("block", 0) / 1000)
    return {"held": bool(lock and lock.held)}


def clock(command):
    before = time.time
    time.time = lambda: before() + command["by"] / 1000


def hold_of(command):
    if command["of"] not in holds:
        raise lualock.LostError("the worker has released and forgotten that hold")
    return holds[command["of"]]


def failure(error):
    kinds = {
        lualock.HeldError: "held",
        lualock.LostError: "lost",
        lualock.InvalidError: "invalid",
        Cancelled: "cancelled",
        asyncio.CancelledError: "cancelled",
    }
    holder = {"holder": text(error.holder)} if isinstance(error, lualock.HeldError) else {}
    message = f"{type(error).__name__}: {error}"
    return {"error": kinds.get(type(error), "failed"), "message": message, **holder}


def answer(command, fields):
    with output:
        print(json.dumps({"id": command["id"], **(fields or {})}), flush=True)


class Threads:
    """Gives each command a thread. Only the main thread gets signals, so it takes what can be
    cancelled."""

    check, clock = staticmethod(check), staticmethod(clock)

    def __init__(self):
        self.for_main = queue.SimpleQueue()
        self.cancelled = self.interruptible = None  # the ids of acquires

    def serve(self):
        signal.signal(signal.SIGUSR1, self.interrupt)
        threading.Thread(target=self.read, daemon=True).start()
        while True:
            self.do(self.for_main.get())

    def read(self):
        for command in map(json.loads, sys.stdin):
            if command.get("cancellable"):
                self.for_main.put(command)
            else:
                threading.Thread(target=self.do, args=[command], daemon=True).start()
        os._exit(0)

    def do(self, command):
        try:
            fields = getattr(self, command["op"])(command)
        except (Exception, Cancelled) as error:
            fields = failure(error)
        answer(command, fields)

    def interrupt(self, *_):
        if self.interruptible is not None and self.interruptible == self.cancelled:
            self.interruptible = None
            raise Cancelled()

    def open(self, command):
        self.locks = lualock.Client(connect(redis, command))

    def acquire(self, command):
        try:
            if command.get("cancellable"):
                self.interruptible = command["id"]
                self.interrupt()
            lock = self.locks.acquire(name(command), **options(command))
        finally:
            if command.get("cancellable"):
                self.interruptible = None
        return granted(command, lock.__enter__() if command.get("renew") else lock)

    def cancel(self, command):
        self.cancelled = command["of"]
        signal.pthread_kill(threading.main_thread().ident, signal.SIGUSR1)

    def watch(self, command):
        if command["of"] in holds:
            hold_of(command)[0].wait_lost()

    def extend(self, command):
        hold_of(command)[0].extend(**options(command))

    def release(self, command):
        lock, in_block = hold_of(command)
        del holds[command["of"]]
        if in_block:
            lock.__exit__(None, None, None)
        else:
            lock.release()

    def inspect(self, command):
        return described(self.locks.inspect(name(command)))


class Tasks:
    """Gives each command a task."""

    def __init__(self):
        self.tasks = {}

    async def serve(self):
        loop = asyncio.get_running_loop()
        commands = asyncio.StreamReader()
        await loop.connect_read_pipe(lambda: asyncio.StreamReaderProtocol(commands), sys.stdin)
        async for line in commands:
            command = json.loads(line)
            self.tasks[command["id"]] = asyncio.create_task(self.do(command))
        os._exit(0)

    async def do(self, command):
        try:
            fields = await getattr(self, command["op"])(command)
        except (Exception, asyncio.CancelledError) as error:
            fields = failure(error)
        del self.tasks[command["id"]]
        answer(command, fields)

    async def open(self, command):
        self.locks = lualock.asyncio.Client(connect(redis.asyncio, command))

    async def acquire(self, command):
        taking = self.locks.acquire(name(command), **options(command))
        return granted(command, await (taking.__aenter__() if command.get("renew") else taking))

    async def cancel(self, command):
        if command["of"] in self.tasks:
            self.tasks[command["of"]].cancel()

    async def check(self, command):
        return check(command)

    async def clock(self, command):
        clock(command)

    async def watch(self, command):
        if command["of"] in holds:
            await hold_of(command)[0].wait_lost()

    async def extend(self, command):
        await hold_of(command)[0].extend(**options(command))

    async def release(self, command):
        lock, in_block = hold_of(command)
        del holds[command["of"]]
        if in_block:
            await lock.__aexit__(None, None, None)
        else:
            await lock.release()

    async def inspect(self, command):
        return described(await self.locks.inspect(name(command)))


if __name__ == "__main__":
    if sys.argv[1:] == ["threads"]:
        Threads().serve()
    elif sys.argv[1:] == ["asyncio"]:
        asyncio.run(Tasks().serve())
    else:
        sys.exit(__doc__)
