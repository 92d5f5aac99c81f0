"""Names the source of a file's lines. Only the rotations of one log share a name."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

_DATE = r"20\d\d-?(?:0[1-9]|1[0-2])-?[0-3]\d(?:[T_-]?\d\d(?:[:-]?\d\d){0,2})?"
_EXTENSION = r"\.(?:gz|log|txt|out|err|jsonl?|ndjson|csv|parquet)"
_SUFFIXES = re.compile(
    rf"(?:(?:^|[._-]){_DATE}(?:[.-]\d{{1,3}})?|{_EXTENSION}(?:\.\d+)?|(?<!\d)\.\d{{1,3}})+$"
)
"""A number that follows a digit is part of an address or a version."""
_NO_NAME = re.compile(r"\d{0,3}|stdout|stderr")
_CONTAINERS_FILE = re.compile(r"(?P<pod>[a-z0-9.-]+)_[a-z0-9-]+_[a-z0-9-]+-[0-9a-f]{64}")
_PODS_FOLDER = re.compile(r"[a-z0-9-]+_(?P<pod>[a-z0-9.-]+)_[0-9a-f-]{32,36}")
"""The kubelet's two layouts, in /var/log/containers and /var/log/pods."""


def sources_named_by(paths: Sequence[Path]) -> dict[Path, str]:
    """Logs of one name in several folders take as many of the folders' names as tell them apart."""
    places = {path: _place_of(path.absolute()) for path in paths}
    namesakes: dict[str, set[tuple[str, ...]]] = defaultdict(set)
    for place in places.values():
        namesakes[place[-1]].add(place)
    depths = {name: _depth_that_differs(group) for name, group in namesakes.items()}
    return {path: "/".join(place[-depths[place[-1]] :]) for path, place in places.items()}


def _place_of(path: Path) -> tuple[str, ...]:
    """The folders and the log's name. `cart.log.2.gz` is from cart, and so is `cart/0.log`."""
    stem = _SUFFIXES.sub("", path.name)
    kubelet = _CONTAINERS_FILE.fullmatch(stem) or _PODS_FOLDER.fullmatch(path.parent.parent.name)
    if kubelet:
        return (kubelet["pod"],)
    folders = [name for name in path.parent.parts[1:] if not re.fullmatch(_DATE, name)]
    return tuple(folders) if folders and _NO_NAME.fullmatch(stem) else (*folders, stem)


def _depth_that_differs(places: set[tuple[str, ...]]) -> int:
    depth = 1
    while len({place[-depth:] for place in places}) < len(places):
        depth += 1
    return depth
