"""A program written against the first release, which must keep working. Do not change it.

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

# Bad arguments are ours to report, and faults are redis-py's.
invalid = raises(InvalidError, locks.acquire, "")
assert isinstance(invalid, ValueError) and isinstance(invalid, LockError)
began = time.monotonic()
nowhere = lualock.Client(redis.Redis(unix_socket_path=__file__ + ".no-such-socket"))
raises(redis.ConnectionError, nowhere.acquire, "job")
assert time.monotonic() - began < 30
print("ok")
