"""Speaks to the driver in bench/: a line names a workload, and a line of JSON answers it."""

import asyncio
import json
import platform
import sys
from collections.abc import Callable
from importlib.metadata import version

import contenders
import with_tasks
import with_threads
from workloads import WORKLOADS, Figures, Workload

THREADS, ASYNCIO = "Python threads", "Python asyncio"


def describe() -> None:
    packages = {"redis-py": "redis", "hiredis": "hiredis", "python-redis-lock": "python-redis-lock"}
    versions = [f"Python {platform.python_version()}"]
    versions += [f"{name} {version(package)}" for name, package in packages.items()]
    groups = [
        {
            "name": group,
            "uncontended": [name for name in names if name != contenders.FAST_RETRY],
            "contended": names,
        }
        for group, names in [(THREADS, [*contenders.THREADS]), (ASYNCIO, [*contenders.ASYNCIO])]
    ]
    print(json.dumps({"versions": ", ".join(versions), "groups": groups}))


def serve(start: Callable[[Workload], Callable[[], Figures]]) -> None:
    """start connects a workload's clients, and returns the function that runs one round."""
    rounds: dict[str, Callable[[], Figures]] = {}
    for name in map(str.strip, sys.stdin):
        if name not in rounds:
            rounds[name] = start(WORKLOADS[name])
            rounds[name]()  # This round only opens the connections and loads the scripts.
        print(json.dumps(rounds[name]()), flush=True)


def main() -> None:
    match sys.argv[1:]:
        case []:
            describe()
        case [group, name, url] if group == THREADS and name in contenders.THREADS:
            serve(lambda workload: with_threads.start(workload, contenders.THREADS[name], url))
        case [group, name, url] if group == ASYNCIO and name in contenders.ASYNCIO:
            loop = asyncio.new_event_loop()
            serve(lambda workload: with_tasks.start(workload, contenders.ASYNCIO[name], url, loop))
            loop.run_until_complete(loop.shutdown_asyncgens())
        case _:
            sys.exit("usage: run [GROUP CONTENDER URL]; with no arguments it lists the names")


if __name__ == "__main__":
    main()
