"""Whose series a name such as `cart_cpu` or `cart.cpu.usage` is, where the last dot cannot say."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable

from casegraph.graph_model.component_names import Names
from casegraph.graph_model.pod_names import component_of
from casegraph.telemetry.window import Series

_BREAKS = tuple(re.compile(marks) for marks in (r"\.", r"[_:/|]+", r"[- ]+"))
"""A name is split only at the first kind that it has, so `cart-db_cpu` is never the cart's."""
_DETAILS = re.compile(r"\{| @ ")
_LONGEST_COMPONENT = 253
"""In characters, as for a host's name."""
_QUALIFIER = re.compile(
    r"[pq]?\d+|[a-z]|min|max|mean|avg|median|std|rms|sum|count|total|bucket|in|out"
    r"|bytes|seconds|percent|rate|ratio"
)
"""An ending of only such words is no metric, as in `xmeas_1`, `force_x` and `cpu_max`."""
_LEAST_SHARED = 2
"""One shared ending is chance, as in `oil_temp` and `air_temp`."""


def with_components(series: Series, known: Iterable[str]) -> Series:
    """Renames to `COMPONENT.METRIC`, by the `known` components and else by the names' pattern."""
    components = Names({component_of(name) for name in known})
    splits = {name: _splits(name) for name in series.names}
    by_pattern = _owners_by_pattern([each for name, each in splits.items() if "." not in name])
    return series._replace(
        names=[_renamed(name, splits[name], components, by_pattern) for name in series.names]
    )


def _splits(name: str) -> dict[str, str]:
    """The metric that each possible owner would leave, the longest owner first."""
    head = _DETAILS.split(name, maxsplit=1)[0][:_LONGEST_COMPONENT]
    for pattern in _BREAKS:
        breaks = [each for each in pattern.finditer(head) if each.start() and head[each.end() :]]
        if breaks:
            return {name[: each.start()]: name[each.end() :] for each in reversed(breaks)}
    return {}


def _renamed(name: str, splits: dict[str, str], known: Names, by_pattern: dict[str, int]) -> str:
    for owner, metric in splits.items():
        component = known.called(owner)
        if component is not None:
            is_plain = owner == name.rpartition(".")[0]
            return name if is_plain else f"{component}.{metric.replace('.', '_')}"
    owners = [owner for owner in splits if owner in by_pattern]
    if "." in name or not owners:
        return name
    owner = max(owners, key=by_pattern.__getitem__)
    return f"{owner}.{splits[owner]}"


def _owners_by_pattern(names: list[dict[str, str]]) -> dict[str, int]:
    """The beginnings that share endings with others, each with how many it shares."""
    endings: dict[str, set[str]] = defaultdict(set)
    for splits in names:
        for owner, metric in splits.items():
            if not _only_qualifies(metric):
                endings[owner].add(metric)
    shared = _shared(endings.values())
    metrics = _shared(own for own in endings.values() if len(own & shared) >= _LEAST_SHARED)
    return {owner: len(own & metrics) for owner, own in endings.items() if own & metrics}


def _shared(groups: Iterable[set[str]]) -> set[str]:
    uses = Counter(ending for group in groups for ending in group)
    return {ending for ending, count in uses.items() if count >= _LEAST_SHARED}


def _only_qualifies(ending: str) -> bool:
    return all(_QUALIFIER.fullmatch(word) for word in re.findall(r"[^\W_]+", ending.lower()))
