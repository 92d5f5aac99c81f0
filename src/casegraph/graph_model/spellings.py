"""How a tenant first spelled each scene, condition and cause. Later writes take that spelling.

The names are spread over a fixed number of entries, so that a write reads only a few small ones.
"""

import json
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache
from typing import Literal, get_args
from zlib import crc32

from casegraph.core.names import name_key
from casegraph.core.values import MAX_NAME, Conditions
from casegraph.graph_model.inputs import Case
from casegraph.graph_model.models import Episode
from casegraph.stores.store import Entry

NameKind = Literal["scene", "condition", "cause"]

_ENTRIES_OF_A_KIND = 16
"""Part of the store's format."""
_MOST_IN_AN_ENTRY = 8192
"""So that a write never reads more than a few megabytes. Further names stay as they are given."""

ALL_KEYS = tuple(
    f"names/{kind}/{number}" for kind in get_args(NameKind) for number in range(_ENTRIES_OF_A_KIND)
)
LISTED_KEY = "names"
"""This entry exists once the names of the episodes stored before format 2 have been listed."""

_Known = dict[str, tuple[str, ...]]
"""Each name's spellings by its key, oldest first. One row or an older memory may hold several."""


def entry_keys(
    *, scene: str | None = None, conditions: Iterable[str] = (), cause: str | None = None
) -> list[str]:
    """The entries that `Spellings` needs for these names."""
    keys = {_entry_key("condition", name) for name in conditions}
    if scene:
        keys.add(_entry_key("scene", scene))
    if cause:
        keys.add(_entry_key("cause", cause))
    return sorted(keys)


class Spellings:
    """The stored spellings, and those that have been added since they were read."""

    def __init__(self, entries: Mapping[str, Entry]) -> None:
        self._stored = entries
        self._changed: dict[str, _Known] = {}
        self.added: list[tuple[NameKind, str]] = []

    def known(self, kind: NameKind, name: str) -> str:
        """The spelling that this name already has, or else the name as it is."""
        spellings = self._of(_entry_key(kind, name)).get(name_key(name), (name,))
        return name if name in spellings else spellings[0]

    def one(self, kind: NameKind, name: str) -> str:
        """Like `known`, and a new name is remembered."""
        return self.keep(kind, self.known(kind, name))

    def keep(self, kind: NameKind, name: str) -> str:
        """Remember exactly this spelling, even beside another of the same name."""
        key = _entry_key(kind, name)
        known = self._of(key)
        spellings = known.get(name_key(name), ())
        if name not in spellings and len(known) < _MOST_IN_AN_ENTRY and len(name) <= MAX_NAME:
            if key not in self._changed:
                self._changed[key] = dict(known)
            self._changed[key][name_key(name)] = (*spellings, name)
            self.added.append((kind, name))
        return name

    def conditions(self, given: Conditions) -> Conditions:
        """Two spellings that are given together are two conditions."""
        uses = Counter(map(name_key, given))
        respelled = {}
        for name, value in given.items():
            spell = self.one if uses[name_key(name)] == 1 else self.keep
            respelled[spell("condition", name)] = value
        return respelled

    def case(self, case: Case) -> Case:
        respelled = {
            "scene": self.one("scene", case.scene),
            "conditions": self.conditions(case.conditions),
            "cause": case.cause and self.one("cause", case.cause),
        }
        changed = {name: new for name, new in respelled.items() if new != getattr(case, name)}
        return case.model_copy(update=changed) if changed else case

    def exported(self, episode: Episode) -> Episode:
        """A trajectory in the stored spellings. What an export itself holds apart stays apart."""
        stored = Spellings(self._stored)

        def spelled(kind: NameKind, name: str) -> str:
            return self.keep(kind, stored.known(kind, name))

        given = episode.decisions[-1].conditions
        uses = Counter(map(name_key, given))
        names = {
            name: (spelled if uses[name_key(name)] == 1 else self.keep)("condition", name)
            for name in given
        }
        if any(old != new for old, new in names.items()):
            episode = _with_condition_names(episode, names)
        scene = spelled("scene", episode.scene)
        cause = episode.cause and spelled("cause", episode.cause)
        return episode.model_copy(update={"scene": scene, "cause": cause})

    def retain(self, is_held: Callable[[NameKind, str], bool]) -> None:
        """Forget every other spelling."""
        for kind in get_args(NameKind):
            for key in (key for key in ALL_KEYS if key.startswith(f"names/{kind}/")):
                spellings = _listed(self._of(key))
                kept = [name for name in spellings if is_held(kind, name)]
                if kept != spellings:
                    self._changed[key] = _by_key(kept)

    def changed_entries(self) -> dict[str, str]:
        return {
            key: json.dumps(_listed(known), ensure_ascii=False)
            for key, known in self._changed.items()
        }

    def _of(self, key: str) -> _Known:
        if key in self._changed:
            return self._changed[key]
        return _parsed(self._stored[key].body) if key in self._stored else {}


@lru_cache(maxsize=1 << 14)
def _entry_key(kind: NameKind, name: str) -> str:
    return f"names/{kind}/{crc32(name_key(name).encode()) % _ENTRIES_OF_A_KIND}"


@lru_cache(maxsize=4 * len(ALL_KEYS))
def _parsed(body: str) -> _Known:
    return _by_key(json.loads(body))


def _by_key(names: Iterable[str]) -> _Known:
    known: _Known = {}
    for name in names:
        known[name_key(name)] = (*known.get(name_key(name), ()), name)
    return known


def _listed(known: _Known) -> list[str]:
    return [name for spellings in known.values() for name in spellings]


def _with_condition_names(episode: Episode, names: Mapping[str, str]) -> Episode:
    decisions = []
    for decision in episode.decisions:
        conditions = {names[name]: value for name, value in decision.conditions.items()}
        added = tuple(names[name] for name in decision.added)
        decisions.append(decision.model_copy(update={"conditions": conditions, "added": added}))
    return episode.model_copy(update={"decisions": tuple(decisions)})
