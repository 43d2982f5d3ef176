"""Has each library take its locks on the port in the first argument, and prints the keys, one JSON object a line."""

import fnmatch
import json
import socket
import subprocess
import sys
from pathlib import Path

import pottery
import redis
import redis_lock

HERE = Path(__file__).parent
PORT = sys.argv[1]
server = redis.Redis("127.0.0.1", int(PORT), decode_responses=True)


def command(key, kind):
    if kind == "string":
        # ShedLock writes the host's name, which does not belong in the repository.
        return ["SET", key, server.get(key).replace(f"@{socket.gethostname()}:", "@app-1:")]
    if kind == "hash":
        return ["HSET", key, *(word for pair in server.hgetall(key).items() for word in pair)]
    if kind == "list":
        return ["RPUSH", key, *server.lrange(key, 0, -1)]
    members = server.zrange(key, 0, -1, withscores=True)
    return ["ZADD", key, *(word for member, score in members for word in (str(int(score)), member))]


def record(library, version, *cases):
    """Prints the one key that matches each case's pattern, and deletes it so that main can tell what was missed."""
    for case, role, pattern in cases:
        [key] = [key for key in server.keys() if fnmatch.fnmatchcase(key, pattern)]
        kind = server.type(key)
        entry = {"library": library, "version": version, "case": case, "key": key, "type": kind, "ttl_ms": server.pttl(key)}
        print(json.dumps(entry | {"write": command(key, kind), "role": role}))
        server.delete(key)


def main():
    server.execute_command("ACL", "SETUSER", "nodel", "on", "nopass", "~*", "&*", "+@all", "-del")
    subprocess.run(["java", HERE / "Keys.java", PORT], check=True, stdout=sys.stderr)
    record(
        "Redisson",
        "4.8.0",
        ("redisson-lock", "lock", "lock:order:1"),
        ("redisson-watchdog", "lock", "lock:order:2"),
        ("redisson-spin", "lock", "lock:order:3"),
        ("redisson-reentered", "lock", "lock:order:4"),
        ("redisson-latch", "helper", "redisson_unlock_latch:*"),
        ("redisson-write", "lock", "lock:prices"),
        ("redisson-read", "lock", "lock:catalog"),
        ("redisson-read-timeout", "helper", "{lock:catalog}:*"),
        ("redisson-fair", "lock", "lock:printer"),
        ("redisson-queue", "helper", "redisson_lock_queue:{*"),
        ("redisson-timeouts", "helper", "redisson_lock_timeout:{*"),
        ("redisson-fenced", "lock", "lock:ledger"),
        ("redisson-fence", "fence", "redisson_lock_token:{*"),
        ("redisson-tagged-read", "lock", "lock:{eu}:catalog"),
        ("redisson-tagged-read-timeout", "helper", "lock:{eu}:catalog:*"),
        ("redisson-tagged-fair", "lock", "lock:{eu}:printer"),
        ("redisson-tagged-queue", "helper", "redisson_lock_queue:*"),
        ("redisson-tagged-timeouts", "helper", "redisson_lock_timeout:*"),
        ("redisson-tagged-fenced", "lock", "lock:{eu}:ledger"),
        ("redisson-tagged-fence", "fence", "redisson_lock_token:*"),
    )
    record("ShedLock", "7.10.1", ("shedlock", "lock", "job-lock:*"), ("shedlock-prefix", "lock", "cron:*"))
    record("Spring Integration", "7.2.1", ("spring-integration", "lock", "orders:*"))
    record("lock4j", "2.2.7", ("lock4j", "lock", "*alice*"), ("lock4j-prefix", "lock", "*bob*"), ("lock4j-redisson", "lock", "*carol*"))

    subprocess.run(["node", HERE / "keys.cjs", PORT], check=True)
    record("redis-semaphore", "5.8.0", ("redis-semaphore-mutex", "lock", "mutex:*"), ("redis-semaphore", "lock", "semaphore:*"))

    pottery.Redlock(key="invoices", masters={server}).acquire()
    record("pottery", "3.0.1", ("pottery", "lock", "redlock:*"))

    redis_lock.Lock(server, "backup").acquire()
    with redis_lock.Lock(server, "mail"):
        pass  # It is the release that writes the signal key.
    record("python-redis-lock", "4.0.1", ("python-redis-lock", "lock", "lock:*"), ("python-redis-lock-signal", "helper", "lock-signal:*"))

    if missed := server.keys():
        sys.exit(f"no case covers {missed}")


main()
