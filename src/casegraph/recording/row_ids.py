"""The id of a row that gives none, and those that it had under other names."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import product
from math import prod

from casegraph.graph_model.inputs import Case
from casegraph.graph_model.renames import Renames

_HASH_DIGITS_IN_AN_ID = 20
"""A row without an id is named after its hash. Stored ids rest on this, so it cannot change."""
_MOST_MIXTURES = 64
"""Of old and new names, each of which costs a hash and a look-up for each row. By judgement."""
_SETS_OF_NAMES = 1024
"""By judgement: most rows of a file name the same conditions."""

_Naming = tuple[str, ...]
"""A row's scene, and then its conditions."""


def id_of(write_hash: str, copy: int) -> str:
    """`copy` counts the equal rows of a file, from 1."""
    return f"{write_hash[:_HASH_DIGITS_IN_AN_ID]}-{copy}"


class RenamedRows:
    """A rename changes a row's hash, but neither its episode's id nor its tombstone."""

    def __init__(self, renames: Renames) -> None:
        self._renames = renames
        self._is_empty = renames == Renames()
        self._other_namings = lru_cache(_SETS_OF_NAMES)(self._find_other_namings)

    def concern(self, scene: str, conditions: Sequence[str]) -> bool:
        """Whether a row with these names may have been imported under others."""
        return not self._is_empty and bool(self._other_namings((scene, *conditions)))

    def other_ids(self, given: Case, scene: str, copy: int) -> tuple[str, ...]:
        """`scene` is the row's, as it is now stored."""
        if self._is_empty:
            return ()
        ids = []
        for other_scene, *names in self._other_namings((given.scene, *given.conditions), scene):
            conditions = dict(zip(names, given.conditions.values(), strict=True))
            renamed = given.model_copy(update={"scene": other_scene, "conditions": conditions})
            ids.append(id_of(renamed.write_hash(), copy))
        return tuple(ids)

    def _find_other_namings(self, given: _Naming, stored_scene: str = "") -> list[_Naming]:
        scene, *conditions = given
        stored_scene = stored_scene or scene
        former = self._renames.conditions.get(stored_scene, {})
        choices = [_names_of(scene, stored_scene, self._renames.scenes)]
        for name in conditions:
            choices.append(_names_of(name, self._renames.condition(stored_scene, name), former))
        return [naming for naming in _namings(choices) if naming != given]


def _names_of(given: str, present: str, renames: dict[str, str]) -> list[str]:
    """Oldest first."""
    former = [old for old, new in renames.items() if new == present]
    return list(dict.fromkeys([*former, present])) if former else [given]


def _namings(choices: list[list[str]]) -> list[_Naming]:
    """Every mixture. If there are too many: all the first names, all the second, and so on."""
    if prod(map(len, choices)) <= _MOST_MIXTURES:
        return list(product(*choices))
    return [
        tuple(names[min(turn, len(names) - 1)] for names in choices)
        for turn in range(max(map(len, choices)))
    ]
