"""Holds the lock "job" while a command runs: stranger.py threads|asyncio COMMAND..."""

import asyncio
import os
import subprocess
import sys

import lualock
import lualock.asyncio
import redis
import redis.asyncio

url, form, command = os.environ["LUALOCK_URL"], sys.argv[1], sys.argv[2:]


async def main() -> None:
    async with lualock.asyncio.Client(redis.asyncio.Redis.from_url(url)).acquire("job"):
        subprocess.run(command, check=True)


if form == "asyncio":
    asyncio.run(main())
else:
    with lualock.Client(redis.Redis.from_url(url)).acquire("job"):
        subprocess.run(command, check=True)
