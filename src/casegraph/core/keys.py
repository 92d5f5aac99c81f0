"""Hashes that stand for names. Stores hold them, so each is part of the store's format."""

import hashlib
from functools import lru_cache


def id_key(id: str) -> int:
    """Tombstones, pins and reference counts are stored under this."""
    return hash_of(id.encode())


def decision_key(id: str) -> int:
    return hash_of(f"decision\0{id}".encode())


def owner_key(owner: str) -> int:
    return key_of("owner", owner)


def scene_key(scene: str) -> int:
    return key_of("scene", scene)


@lru_cache(maxsize=1 << 17)
def key_of(*parts: str) -> int:
    """For names that recur. It is the same in every process."""
    return hash_of("\0".join(parts).encode())


def hash_of(content: bytes) -> int:
    """63 bits, so that it fits a signed integer. Among a billion, two are unlikely to collide."""
    return int.from_bytes(hashlib.blake2b(content, digest_size=8).digest()) >> 1
