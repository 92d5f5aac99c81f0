"""The working store on Redis 7.0 and later. Its Lua scripts are atomic, and use the server's clock."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, cast

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from casegraph.errors import InvalidInputError, OutcomeUnknownError, StoreError, StoreUnavailableError
from casegraph.guarding import Breaker
from casegraph.settings import Settings
from casegraph.working_memory.store import Loaded, Swap

# KEYS are the task, its older turns, and the tenant's set of tasks.
_LOAD = """
local task = redis.call('HMGET', KEYS[1], 'stamp', 'body')
local now = redis.call('TIME')
return {now[1], now[2], task[1] or '', task[2] or ''}
"""
_SWAP = """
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
_DELETE = """
if ARGV[2] ~= nil and (redis.call('HGET', KEYS[1], 'stamp') or '') ~= ARGV[2] then return end
redis.call('DEL', KEYS[1], KEYS[2])
redis.call('SREM', KEYS[3], ARGV[1])
"""


class RedisTaskStore:
    def __init__(self, url: str, settings: Settings, breaker: Breaker) -> None:
        self._breaker = breaker
        waits = dict(socket_timeout=settings.read_timeout, socket_connect_timeout=settings.read_timeout)
        try:
            # A script whose reply was lost may have run, so the client must not send it again.
            self._redis = redis.Redis.from_url(url, decode_responses=True, retry=Retry(NoBackoff(), 0), **waits)
        except ValueError:
            raise InvalidInputError("CASEGRAPH_WORKING_URL is a Redis address, such as redis://HOST:6379/0.") from None
        given = self._redis.connection_pool.connection_kwargs
        self._place = given.get("path") or f"{given.get('host', 'localhost')}:{given.get('port', 6379)}"
        self._load, self._swap, self._delete = map(self._redis.register_script, (_LOAD, _SWAP, _DELETE))

    def load(self, tenant: str, key: str) -> Loaded:
        with self._calling():
            seconds, micros, stamp, body = self._load(_keys(tenant, key))
        return Loaded(int(seconds) * 10**6 + int(micros), stamp, body or None)

    def swap(self, tenant: str, key: str, stamp: str, new: Swap) -> bool:
        fields = key, stamp, secrets.token_hex(8), new.body, round(new.keep_seconds * 1000), int(new.clear_older)
        with self._calling(writes=True):
            return bool(self._swap(_keys(tenant, key), [*fields, *new.older]))

    def older(self, tenant: str, key: str, start: int) -> list[str]:
        with self._calling():
            return cast(list[str], self._redis.lrange(_keys(tenant, key)[1], start, -1))

    def delete(self, tenant: str, key: str, stamp: str | None = None) -> None:
        with self._calling(writes=True):
            self._delete(_keys(tenant, key), [key] if stamp is None else [key, stamp])

    def keys(self, tenant: str) -> list[str]:
        with self._calling():
            return sorted(set(self._redis.sscan_iter(_keys(tenant, "")[2], count=1000)))

    def scrub(self) -> None:
        """Redis's own snapshots and append-only file are beyond a client's reach."""

    def describe(self) -> str:
        with self._calling():
            return f"Redis {cast(Any, self._redis.info('server'))['redis_version']} at {self._place}"

    def close(self) -> None:
        self._redis.close()

    @contextmanager
    def _calling(self, *, writes: bool = False) -> Iterator[None]:
        with self._breaker.passing():
            try:
                yield
            except redis.AuthenticationError:
                raise StoreError(f"Redis at {self._place} refused the login. Check CASEGRAPH_WORKING_URL.") from None
            except (redis.ConnectionError, redis.TimeoutError) as error:
                if writes:
                    raise OutcomeUnknownError(
                        f"Redis at {self._place} did not answer a write. Repeat it with the same id."
                    ) from error
                raise StoreUnavailableError(
                    f"Redis at {self._place} is not answering. Start it, or check CASEGRAPH_WORKING_URL."
                ) from error
            except redis.RedisError as error:
                raise StoreError(f"Redis at {self._place} failed: {error}") from error


def _keys(tenant: str, key: str) -> list[str]:
    prefix = f"casegraph:{{{tenant}}}"
    return [f"{prefix}:task:{key}", f"{prefix}:turns:{key}", f"{prefix}:tasks"]
