"""A program written against the first release, which must keep working. Only add to it.

    released_program.py URL
"""

import pickle
import sys
import threading
import time

import redis

import lualock
from lualock import Client, HeldError, InvalidError, Lock, LockError, LostError


def raises(kind, call, *args, **kwargs):
    try:
        call(*args, **kwargs)
    except kind as error:
        return error
    raise AssertionError(f"{call} did not raise {kind}")


r = redis.Redis.from_url(sys.argv[1])
locks = Client(connection=redis.Redis.from_url(sys.argv[1], decode_responses=True))

# A block renews its lease, and releases the lock.
with locks.acquire("invoice:42", timeout=10, ttl=1, label="billing", fence=True) as lock:
    assert isinstance(lock, Lock) and lock.name == b"invoice:42" and lock.fence > 0
    assert lock.token.endswith(b" billing") and r.get(lock.name) == lock.token
    assert lock.wait_lost(timeout=1.5) is False and lock.held is True
assert lock.held is False and lock.wait_lost() is False and not r.exists("invoice:42")

# A try and a wait name the holder.
lock = locks.try_acquire(name=b"job")
assert lock.fence is None and 20_000 < r.pttl("job") <= 30_000
for held in (
    raises(HeldError, locks.try_acquire, "job"),
    raises(HeldError, locks.acquire, "job", timeout=0),
    pickle.loads(pickle.dumps(raises(HeldError, locks.acquire, "job", timeout=0.05))),
):
    assert (held.name, held.holder) == (b"job", lock.token) and 0 < held.remaining <= 30

# close releases nothing, and a later call dials again.
locks.close()
assert lock.held and r.get("job") == lock.token
assert lock.extend(ttl=3600) is None and lock.extend() is None and r.ttl("job") > 3500

# Any thread may release, and a second release repeats the answer.
timer = threading.Timer(0.1, lock.release)
timer.start()
with locks.acquire("job") as second:
    timer.join()
    assert lock.release() is None and second.token != lock.token
    raises(LostError, lock.extend)

# A lease outside a block runs out.
lock = locks.acquire("job", ttl=0.5)
assert lock.wait_lost() is True and not lock.held
raises(LostError, lock.release)
raises(LostError, lock.release)

# The end of a block reports a loss.
try:
    with locks.acquire("job"):
        r.set("job", "someone")
    raise AssertionError("the loss was hidden")
except LostError:
    assert raises(HeldError, locks.try_acquire, "job").remaining is None

# Any value says whether to fence, and a bool counts as 0 or 1 s.
for fence in (1, "yes", [0], 0, None, "", []):
    with locks.try_acquire("loose", fence=fence) as lock:
        assert (lock.fence is not None) == bool(fence)
with locks.acquire("loose", timeout=True, ttl=True) as lock:
    assert 0 < r.pttl("loose") <= 1000
    raises(HeldError, locks.acquire, "loose", timeout=False)
    assert lock.extend(True) is None and lock.wait_lost(False) is False


# A setting that can change is read at each call.
class Switch:
    def __bool__(self):
        return self.on


switch = Switch()
for switch.on in (False, True):
    with locks.acquire("loose", fence=switch) as lock:
        assert (lock.fence is not None) == switch.on


# A try goes through acquire, so a subclass needs to override only that.
class Prefixed(Client):
    def acquire(self, name, *, timeout=None, ttl=30, label="", fence=False):
        return super().acquire("app:" + name, timeout=timeout, ttl=ttl, label=label, fence=fence)


with Prefixed(r).acquire("report"):
    raises(HeldError, Prefixed(r).try_acquire, "report")

# Bad arguments are ours to report, and faults are redis-py's.
invalid = raises(InvalidError, locks.acquire, "")
assert isinstance(invalid, ValueError) and isinstance(invalid, LockError)
began = time.monotonic()
nowhere = lualock.Client(redis.Redis(unix_socket_path=__file__ + ".no-such-socket"))
raises(redis.ConnectionError, nowhere.acquire, "job")
assert time.monotonic() - began < 30
print("ok")
