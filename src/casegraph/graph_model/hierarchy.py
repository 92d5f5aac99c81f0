"""The hierarchy that slashes make of causes' names: `cart/memory leak` is under `cart`."""

import re
from collections.abc import Iterable
from functools import lru_cache

from casegraph.core.names import name_key

_NO_LEVEL = re.compile(
    r"""
      \( [^()]* \) | \[ [^\[\]]* \]               # an aside: wear (belt/pulley)
    | (?<!\S) [~.]* / \S+                         # a path: /var/log
    | \S* :// \S*                                 # an address
    | \b [a-z] / [a-z] \b                         # an abbreviation: I/O, A/C
    | \b \d+ (?: / \d+ )+ \b                      # numbers: 24/7, 502/504
    | \b \w+ / (?: s | h | sec | min ) \b (?!-)   # a rate: MB/s
    | \b w/                                       # short for "with"
    | \b (?: tcp/ip | tcp/udp | ci/cd | ac/dc | ssl/tls | tls/ssl | rx/tx | tx/rx | http/\d
           | read/write | input/output | on/off | and/or | start/stop | pub/sub | blue/green ) \b
    """,
    re.VERBOSE | re.IGNORECASE,
)
"""Where a slash is part of a term."""
_NAMES_REMEMBERED = 16_384
"""By judgement, more than a tenant's causes."""


@lru_cache(maxsize=_NAMES_REMEMBERED)
def groups_above(cause: str) -> tuple[str, ...]:
    """The widest first: `shop` and `shop/cart` for `shop/cart/memory leak`."""
    if "/" not in cause:
        return ()
    masked = _NO_LEVEL.sub(lambda term: "_" * len(term[0]), cause)
    slashes = (found.start() for found in re.finditer("/", masked))
    above = (cause[:at].strip() for at in slashes if cause[at:].strip("/ "))
    return tuple(group for group in above if group and not group.endswith("/"))


def causes_under(group: str, causes: Iterable[str]) -> list[str]:
    key = name_key(group.rstrip("/ "))
    return [cause for cause in causes if key in map(name_key, groups_above(cause))]
