"""The working store on Redis 7.0 and later. Its Lua scripts are atomic, and use Redis's clock."""

import time
from collections.abc import Callable
from typing import Any, TypeVar, cast

import redis
from redis import exceptions
from redis.backoff import NoBackoff
from redis.retry import Retry

from casegraph.core.guarding import Breaker
from casegraph.errors import (
    InvalidInputError,
    OutcomeUnknownError,
    StoreError,
    StoreUnavailableError,
)
from casegraph.settings import Settings
from casegraph.working_memory.store import StoredTask, Swap, new_stamp

T = TypeVar("T")

# Answers of a server that is not the primary, or not yet. It has run nothing, so a retry is safe.
_FAILING_OVER = (exceptions.ReadOnlyError, exceptions.MasterDownError, exceptions.BusyLoadingError)
_FAILOVER_PAUSE_SECONDS = 0.05
_FROM_A_CLUSTER = (exceptions.AskError, exceptions.ClusterDownError, exceptions.TryAgainError)
# The client's own limit would fail a call, where each thread needs only one connection.
_UNLIMITED_CONNECTIONS = 2**31

# Redis does not undo a script that stops halfway, so one that writes first asks what it may run.
_REQUIRE_PERMISSIONS = """
local needed = {
  {'TIME'}, {'HGET', KEYS[1], 'f'}, {'HMGET', KEYS[1], 'f'}, {'HSET', KEYS[1], 'f', 'v'},
  {'RPUSH', KEYS[2], 'v'}, {'LRANGE', KEYS[2], '0', '0'}, {'DEL', KEYS[1], KEYS[2]},
  {'SADD', KEYS[3], 'v'}, {'SREM', KEYS[3], 'v'}, {'SMEMBERS', KEYS[3]},
  {'PEXPIRE', KEYS[3], '1'}, {'PTTL', KEYS[3]},
}
local denied = {}
for _, command in ipairs(needed) do
  if not redis.acl_check_cmd(unpack(command)) then table.insert(denied, command[1]) end
end
if #denied > 0 then
  return redis.error_reply('NOPERM this user may not run ' .. table.concat(denied, ', '))
end
"""
_REHEARSE = f"#!lua{_REQUIRE_PERMISSIONS}"
# KEYS are the task, its older turns, and the tenant's set of tasks.
# A replica refuses a script that starts with #!lua, so even a read is never answered from a stale
# copy. With allow-oom, a full server still runs it.
_LOAD = """#!lua flags=allow-oom
local task = redis.call('HMGET', KEYS[1], 'stamp', 'body')
local now = redis.call('TIME')
return {now[1], now[2], task[1] or '', task[2] or ''}
"""
_SWAP = f"""#!lua{_REQUIRE_PERMISSIONS}
local key, expected, stamp, body, keep, clear = unpack(ARGV, 1, 6)
if (redis.call('HGET', KEYS[1], 'stamp') or '') ~= expected then return 0 end
redis.call('HSET', KEYS[1], 'stamp', stamp, 'body', body)
if clear == '1' then redis.call('DEL', KEYS[2]) end
for at = 7, #ARGV do redis.call('RPUSH', KEYS[2], ARGV[at]) end
redis.call('SADD', KEYS[3], key)
redis.call('PEXPIRE', KEYS[1], keep)
redis.call('PEXPIRE', KEYS[2], keep)
if redis.call('PTTL', KEYS[3]) < tonumber(keep) then redis.call('PEXPIRE', KEYS[3], keep) end
return 1
"""
_OLDER = """#!lua flags=allow-oom
return redis.call('LRANGE', KEYS[2], ARGV[1], -1)
"""
_KEYS = """#!lua flags=allow-oom
return redis.call('SMEMBERS', KEYS[3])
"""
_DELETE = """#!lua flags=allow-oom
if ARGV[2] ~= nil and (redis.call('HGET', KEYS[1], 'stamp') or '') ~= ARGV[2] then return end
redis.call('DEL', KEYS[1], KEYS[2])
redis.call('SREM', KEYS[3], ARGV[1])
"""


class RedisTaskStore:
    def __init__(self, url: str, settings: Settings, breaker: Breaker) -> None:
        self._breaker = breaker
        self._timeout = settings.read_timeout
        self._redis = _client(url, self._timeout)
        given = self._redis.connection_pool.connection_kwargs
        address = f"{given.get('host', 'localhost')}:{given.get('port', 6379)}"
        self._place = given.get("path") or address
        self._name = f"Redis at {self._place}"
        self._load = self._redis.register_script(_LOAD)
        self._swap = self._redis.register_script(_SWAP)
        self._older = self._redis.register_script(_OLDER)
        self._task_keys = self._redis.register_script(_KEYS)
        self._delete = self._redis.register_script(_DELETE)

    def load(self, tenant: str, key: str) -> StoredTask:
        seconds, micros, stamp, body = self._call(lambda: self._load(_keys(tenant, key)))
        return StoredTask(int(seconds) * 10**6 + int(micros), stamp, body or None)

    def swap(self, tenant: str, key: str, stamp: str, new: Swap) -> bool:
        keep_ms = round(new.keep_seconds * 1000)
        clear = int(new.clear_older)
        arguments: list[str | int] = [key, stamp, new_stamp(), new.body, keep_ms, clear, *new.older]
        return bool(self._call(lambda: self._swap(_keys(tenant, key), arguments), writes=True))

    def older(self, tenant: str, key: str, start: int) -> list[str]:
        return list(self._call(lambda: self._older(_keys(tenant, key), [start])))

    def delete(self, tenant: str, key: str, stamp: str | None = None) -> None:
        arguments = [key] if stamp is None else [key, stamp]
        self._call(lambda: self._delete(_keys(tenant, key), arguments), writes=True)

    def keys(self, tenant: str) -> list[str]:
        return sorted(self._call(lambda: self._task_keys(_keys(tenant, ""))))

    def scrub(self) -> None:
        """Redis's own snapshots and append-only file are beyond a client's reach."""

    def describe(self) -> str:
        """Raises for a server that answers but cannot keep tasks, such as a replica."""
        script = self._call(lambda: self._redis.script_load(_REHEARSE))
        keys = _keys("probe", "probe")
        self._call(lambda: self._redis.evalsha(str(script), len(keys), *keys))
        info = self._call(self._info)
        if info.get("cluster_enabled"):
            cluster = cast(dict[str, Any], self._call(lambda: self._redis.cluster("info")))
            if int(cluster["cluster_size"]) > 1:
                raise self._cluster_refused()
        return f"Redis {info['redis_version']} at {self._place}" if info else self._name

    def close(self) -> None:
        self._redis.close()

    def _info(self) -> dict[str, Any]:
        """Empty for a user who may not ask. Tasks do not need it."""
        try:
            return self._redis.info()
        except exceptions.NoPermissionError:
            return {}

    def _call(self, command: Callable[[], T], *, writes: bool = False) -> T:
        with self._breaker.passing():
            try:
                return self._on_primary(command)
            except redis.RedisError as error:
                raise self._translated(error, writes) from error

    def _on_primary(self, command: Callable[[], T]) -> T:
        """After a failover, open connections still lead to the old primary. New ones do not."""
        deadline = time.monotonic() + self._timeout
        while True:
            try:
                return command()
            except _FAILING_OVER:
                self._redis.connection_pool.disconnect(inuse_connections=False)
                if time.monotonic() > deadline:
                    raise
                time.sleep(_FAILOVER_PAUSE_SECONDS)

    def _translated(self, error: redis.RedisError, writes: bool) -> StoreError:
        cause = str(error).rstrip(".")
        if isinstance(error, redis.AuthenticationError):
            return StoreError(f"{self._name} refused the login. Check CASEGRAPH_WORKING_URL.")
        if isinstance(error, exceptions.NoPermissionError) or "can't run this command" in cause:
            return StoreError(
                f"{self._name} denies a permission: {cause}. "
                "docs/databases.md lists the commands and keys that its user needs."
            )
        if isinstance(error, _FAILING_OVER):
            return StoreUnavailableError(
                f"{self._name} is a replica, or is still starting. Nothing was written. "
                "Try again, or point CASEGRAPH_WORKING_URL at the primary."
            )
        if isinstance(error, _FROM_A_CLUSTER) or "in cluster mode" in cause:
            return self._cluster_refused()
        if not isinstance(error, redis.ConnectionError | redis.TimeoutError):
            return StoreError(f"{self._name} failed: {cause}. Check it, and CASEGRAPH_WORKING_URL.")
        if writes:
            advice = "Repeat it with the same id."
            return OutcomeUnknownError(f"{self._name} did not answer a write. {advice}")
        return StoreUnavailableError(
            f"{self._name} is not answering: {cause}. Start it, or check CASEGRAPH_WORKING_URL."
        )

    def _cluster_refused(self) -> StoreError:
        return StoreError(
            f"{self._name} is a node of a Redis Cluster, which works only if that one node serves "
            "every slot, in database 0. Point CASEGRAPH_WORKING_URL at one without cluster mode."
        )


def _client(url: str, timeout: float) -> redis.Redis:
    try:
        client = redis.Redis.from_url(
            url,
            decode_responses=True,
            # A script whose reply was lost may have run, so the client must not send it again.
            retry=Retry(NoBackoff(), 0),
            socket_timeout=timeout,
            socket_connect_timeout=timeout,
            max_connections=_UNLIMITED_CONNECTIONS,
        )
        # This only checks the options. It opens no socket.
        client.connection_pool.make_connection()
    except (ValueError, TypeError, redis.RedisError):
        raise InvalidInputError(
            "CASEGRAPH_WORKING_URL is a Redis address, such as redis://HOST:6379/0, with only "
            "options that redis-py knows. Those for TLS need rediss://."
        ) from None
    return client


def _keys(tenant: str, key: str) -> list[str]:
    prefix = f"casegraph:{{{tenant}}}"
    return [f"{prefix}:task:{key}", f"{prefix}:turns:{key}", f"{prefix}:tasks"]
