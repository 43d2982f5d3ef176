"""Reads from the user's redis-py client where its servers are, and how to dial them.

We open connections of our own, and never take one from the user's pool. So a renewal never waits
behind the user's commands, and the user's timeouts, retries and decoding do not affect us.
"""

from __future__ import annotations

import sys
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any, NamedTuple, Union

import redis
import redis.asyncio
import redis.asyncio.cluster
import redis.asyncio.sentinel
import redis.cluster
import redis.connection
import redis.sentinel

from ._errors import InvalidError

Address = tuple[str, int]

# The prefixes of the settings that we do not copy. Without them a connection never retries, and
# shares no state with the user's pool. A retry that we do not see would make a good release look
# like a loss.
_DROPPED = (
    "retry", "health_check", "decode_responses", "parser_class", "response_callbacks",
    "max_connections", "connection_class", "maint", "orig_", "oss_cluster_", "himport_",
)
_HAS_RESP3 = int(redis.__version__.partition(".")[0]) >= 5
# Without this, each new connection looks up redis-py's version in its installed files. That is
# slow, and it fails once the interpreter is shutting down.
_DRIVER_INFO = getattr(redis.Connection(), "driver_info", None)  # type: ignore[no-untyped-call]
# redis-py's hiredis parser imports hiredis at each dial, which also fails during shutdown. Then we
# use this parser instead.
_PLAIN_PARSER = getattr(redis.connection, "_RESP2Parser", None)


class Endpoint:
    """How to dial one server."""

    def __init__(self, connection_class: Any, settings: dict[str, Any]) -> None:
        self._class = connection_class
        self._settings = {k: v for k, v in settings.items() if not k.startswith(_DROPPED)}
        if _HAS_RESP3:
            self._settings["protocol"] = 2
        if _DRIVER_INFO and settings.keys().isdisjoint({"driver_info", "lib_name", "lib_version"}):
            self._settings["driver_info"] = _DRIVER_INFO
        if "connection_pool" in settings:
            # A Sentinel connection asks its pool where to dial, and hides a READONLY reply if the
            # pool says that the server is a master. We handle both ourselves, so it gets a stub.
            self._settings["connection_pool"] = SimpleNamespace(
                is_master=False, check_connection=False, service_name=""
            )

    @property
    def address(self) -> Address:
        return self._settings.get("host", "localhost"), int(self._settings.get("port", 6379))

    def at(self, address: Address) -> Endpoint:
        """Returns the same login and TLS settings for another server."""
        return Endpoint(self._class, {**self._settings, "host": address[0], "port": address[1]})

    def connection(self, timeout: float | None) -> Any:
        """Returns a redis-py connection that is not open yet."""
        settings = {**self._settings, "socket_timeout": timeout}
        # redis-py 4 refuses this setting for a Unix socket.
        if "path" not in settings or "socket_connect_timeout" in settings:
            settings["socket_connect_timeout"] = timeout
        if _PLAIN_PARSER and sys.is_finalizing():
            settings["parser_class"] = _PLAIN_PARSER
        return self._class(**settings)

    def connect(self, connection: Any) -> Any:
        """Opens the connection. For asyncio, the result must be awaited."""
        if "connection_pool" in self._settings:
            return connection.connect_to(self.address)
        return connection.connect()


class SentinelSettings(NamedTuple):
    master: Endpoint
    service: bytes
    sentinels: list[Endpoint]
    min_other_sentinels: int
    forced_host: str | None
    not_found: type[Exception]  # MasterNotFoundError, of which asyncio has its own
    # Set if the user has replaced redis-py's way to find the master, so that we must use theirs.
    own_lookup: Callable[[], Any] | None


class ClusterSettings(NamedTuple):
    node: Endpoint
    seeds: list[Address]
    remap: Callable[[Address], Address] | None


Settings = Union[Endpoint, SentinelSettings, ClusterSettings]


def for_threads(client: Any) -> Settings:
    if isinstance(client, redis.cluster.RedisCluster):
        nodes = client.nodes_manager.nodes_cache.values()
        pool = next(n.redis_connection for n in nodes if n.redis_connection).connection_pool
        return _cluster(client, _endpoint(pool))
    if isinstance(client, redis.Redis):
        return _server(client.connection_pool, redis.sentinel)
    raise InvalidError(
        f"want a synchronous redis.Redis or RedisCluster, not {_kind(client)};"
        " lualock.asyncio.Client takes those of redis.asyncio"
    )


def for_asyncio(client: Any) -> Settings:
    if isinstance(client, redis.asyncio.cluster.RedisCluster):
        settings = client.connection_kwargs
        connection_class = settings.get("connection_class", redis.asyncio.Connection)
        return _cluster(client, Endpoint(connection_class, settings))
    if isinstance(client, redis.asyncio.Redis):
        return _server(client.connection_pool, redis.asyncio.sentinel)
    raise InvalidError(
        f"want a redis.asyncio.Redis or RedisCluster, not {_kind(client)};"
        " lualock.Client takes the synchronous ones"
    )


def _server(pool: Any, sentinel_module: Any) -> Settings:
    stock_pool, stock_manager = sentinel_module.SentinelConnectionPool, sentinel_module.Sentinel
    # In a pool of any class, a Sentinel connection asks its connection_pool where to dial.
    finder = pool if isinstance(pool, stock_pool) else pool.connection_kwargs.get("connection_pool")
    if finder is None:
        return _endpoint(pool)
    if not finder.is_master:
        raise InvalidError("a replica cannot grant locks: use Sentinel.master_for")
    manager: Any = getattr(finder, "sentinel_manager", None)
    stock = (
        getattr(finder.get_master_address, "__module__", None) == sentinel_module.__name__
        and getattr(manager.discover_master, "__func__", None) is stock_manager.discover_master
    )
    service = finder.service_name
    return SentinelSettings(
        _endpoint(pool),
        service if isinstance(service, bytes) else service.encode(),
        [_endpoint(sentinel.connection_pool) for sentinel in manager.sentinels] if stock else [],
        getattr(manager, "min_other_sentinels", 0),
        getattr(manager, "_force_master_ip", None),
        sentinel_module.MasterNotFoundError,
        None if stock else finder.get_master_address,
    )


def _cluster(client: Any, node: Endpoint) -> ClusterSettings:
    manager = client.nodes_manager
    # The manager forgets the startup nodes that the user gave. We keep them, because their
    # addresses may still work when all the discovered ones have changed.
    named = getattr(client, "startup_nodes", [])
    known = [*named, *manager.startup_nodes.values(), *manager.nodes_cache.values()]
    seeds = list(dict.fromkeys((seed.host, int(seed.port)) for seed in known))
    return ClusterSettings(node, seeds, getattr(manager, "address_remap", None))


def _endpoint(pool: Any) -> Endpoint:
    return Endpoint(pool.connection_class, pool.connection_kwargs)


def _kind(client: object) -> str:
    return f"{type(client).__module__}.{type(client).__qualname__}"
