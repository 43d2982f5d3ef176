"""One process of the cross-language tests. NAME is in hex.

    worker.py URL count NAME ROUNDS
    worker.py URL turn NAME LABEL
    worker.py URL take NAME
"""

import sys

import redis

import lualock


def main(url: str, action: str, hex_name: str, argument: str = "") -> None:
    connection = redis.Redis.from_url(url)
    locks = lualock.Client(connection)
    name = bytes.fromhex(hex_name)
    if action == "count":
        for _ in range(int(argument)):
            with locks.acquire(name, fence=True) as lock:
                connection.set("counter", int(connection.get("counter") or 0) + 1)
                connection.rpush("fences", lock.fence)
    elif action == "turn":
        with locks.acquire(name, timeout=60, label=argument):
            connection.rpush("order", argument)
    elif action == "take":
        print(locks.try_acquire(name, ttl=60).token.decode())
    else:
        sys.exit(__doc__)


if __name__ == "__main__":
    main(*sys.argv[1:])
