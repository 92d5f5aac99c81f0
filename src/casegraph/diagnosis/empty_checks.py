"""Puts an incident's empty checks in the terms of its scene.

Most scenes know them as checks. One whose cases were imported may hold "nothing found" as a value.
"""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from casegraph.core.names import name_key
from casegraph.core.values import Conditions
from casegraph.graph_model.empty_checks import NOTHING_FOUND, said_to_be_empty, without
from casegraph.index.scene import SceneView
from casegraph.index.vocabulary import teaches, term_keys


class Observed(NamedTuple):
    conditions: Conditions
    empty: tuple[str, ...]


def as_the_scene_knows(
    conditions: Conditions, empty: Collection[str], scene: SceneView | None, learned: frozenset[str]
) -> Observed:
    """`conditions` are in the scene's spelling. One that has a value is not empty."""
    said = [name for name in said_to_be_empty(conditions) if not _holds_the_words(scene, name)]
    known = without(conditions, said)
    known_keys = {name_key(name) for name in known}
    spellings = {name_key(name): name for name in sorted(learned)}
    checks = []
    for given in (*empty, *said):
        if name_key(given) in known_keys:
            continue
        name = scene.kinds.spelling(given) if scene else given
        if name not in learned:
            name = spellings.get(name_key(name), name)
        if name not in learned and _holds_the_words(scene, name):
            known[name] = NOTHING_FOUND
        else:
            checks.append(name)
    return Observed(known, tuple(dict.fromkeys(checks)))


def _holds_the_words(scene: SceneView | None, name: str) -> bool:
    """Only confirmed episodes count, so that an agent cannot change how a question is read."""
    keys = np.array(term_keys(name, NOTHING_FOUND), np.int64)
    return scene is not None and bool(teaches(scene, keys).any())
