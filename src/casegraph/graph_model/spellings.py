"""How each scene, condition and cause is spelled. Later writes take that spelling.

A name takes the spelling that its scene has, or else the tenant's first. A scene holds two apart,
such as `mW` and `MW`, only if an older memory did, or a trusted or confirmed row gave both.

The names are spread over a fixed number of entries, so that a write reads only a few small ones.
"""

import json
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Literal, NamedTuple, get_args
from zlib import crc32

from casegraph.core.names import name_key
from casegraph.core.values import MAX_NAME, Conditions
from casegraph.errors import ConflictError
from casegraph.graph_model.entries import HasBody
from casegraph.graph_model.inputs import Case
from casegraph.graph_model.models import Episode
from casegraph.graph_model.renames import RENAMES_KEY, Renames, read_renames

NameKind = Literal["scene", "condition", "cause"]

TENANT = ""
"""In place of a scene: the spelling for scenes that have none, and for the names of scenes."""

_ENTRIES_OF_A_KIND = 16
"""Part of the store's format."""
_MOST_IN_AN_ENTRY = 8192
"""So that a write never reads more than a few megabytes. Further names stay as they are given."""

# A scene that shares the tenant's spelling is noted only while that is cheap, by judgement. The
# note matters only if the scene later gains other spellings, beside which this one must stay.
_MOST_SCENES_NOTED = 16
_MOST_NAMES_WITH_NOTES = 512

_KEYS_OF = {
    kind: [f"names/{kind}/{number}" for number in range(_ENTRIES_OF_A_KIND)]
    for kind in get_args(NameKind)
}
ALL_KEYS = (RENAMES_KEY, *(key for keys in _KEYS_OF.values() for key in keys))
LISTED_KEY = "names"
"""This entry exists once the names of the episodes stored before format 2 have been listed."""

_ByScene = Mapping[str, Sequence[str]]
"""One name's spellings in each scene, oldest first."""
_Names = dict[str, _ByScene]
"""An entry's names, by `name_key`."""


class Addition(NamedTuple):
    kind: NameKind
    spellings: Sequence[str]
    scene: str


def entry_keys(
    *, scene: str | None = None, conditions: Iterable[str] = (), cause: str | None = None
) -> list[str]:
    """The entries that `Spellings` needs for these names."""
    keys = {_entry_key("condition", name) for name in conditions}
    if scene:
        keys.add(_entry_key("scene", scene))
    if cause:
        keys.add(_entry_key("cause", cause))
    return sorted({*keys, RENAMES_KEY})


def by_name(spellings: Iterable[str]) -> list[list[str]]:
    """The spellings of each name together."""
    groups = defaultdict(list)
    for spelling in spellings:
        groups[name_key(spelling)].append(spelling)
    return list(groups.values())


class Spellings:
    """The stored spellings, and those that have been added since they were read.

    Unless the writer is `trusted`, only its rows with a confirmed cause can set spellings apart.
    """

    def __init__(self, entries: Mapping[str, HasBody], *, trusted: bool = False) -> None:
        self.stored = entries
        self.renames: Renames = read_renames(entries)
        self._trusted = trusted
        self._changed: dict[str, _Names] = {}
        self.additions: list[Addition] = []
        self._kept: dict[str, list[str]] = defaultdict(list)
        self._settled: dict[str, set[str]] = defaultdict(set)
        """By scene, the conditions that are known to need no respelling."""
        self.added: list[tuple[NameKind, str]] = []
        """An import takes out those that none of its written rows holds."""

    def known(self, kind: NameKind, name: str, scene: str = TENANT) -> str:
        """The spelling that this name already has, or else the name as it is."""
        if self._present(kind, name, scene) != name:
            return self._present(kind, name, scene)
        by_scene = self._by_scene(kind, name)
        spellings = by_scene.get(scene) or by_scene.get(TENANT) or [name]
        return name if name in spellings else spellings[0]

    def one(self, kind: NameKind, name: str, scene: str = TENANT) -> str:
        """Like `known`, and a new name is remembered."""
        if self._present(kind, name, scene) != name:
            # It is held already, in an entry that this write may not have read.
            return self._present(kind, name, scene)
        if name in self._by_scene(kind, name).get(scene, ()):
            return name
        spelling = self.known(kind, name, scene)
        self.hold(kind, [spelling], scene)
        return spelling

    def hold(self, kind: NameKind, spellings: Sequence[str], scene: str) -> None:
        """Remember that the scene holds these spellings of one name, beside any that it had."""
        name = spellings[0]
        key = _entry_key(kind, name)
        names = self._names(key)
        by_scene = names.get(name_key(name), {})
        before = by_scene.get(scene, ())
        new = [spelling for spelling in spellings if spelling not in before]
        if not new or len(name) > MAX_NAME:
            return
        if not by_scene and len(names) >= _MOST_IN_AN_ENTRY:
            return
        after = [*before, *new]
        notes_are_full = len(by_scene) > _MOST_SCENES_NOTED or len(names) > _MOST_NAMES_WITH_NOTES
        if notes_are_full and after == by_scene.get(TENANT):
            return
        if key not in self._changed:
            self._changed[key] = dict(names)
        self._changed[key][name_key(name)] = {TENANT: [name], **by_scene, scene: after}
        self.additions.append(Addition(kind, spellings, scene))
        self.added += [(kind, spelling) for spelling in spellings]

    def keep(self, kind: NameKind, name: str) -> None:
        """Remember a name that no scene is known for yet.

        The spellings of one condition that are kept, such as two columns of a file, count as
        given together in every row that has one of them.
        """
        self.one(kind, name)
        if kind == "condition":
            self._kept[name_key(name)].append(name)
            self._settled.clear()

    def conditions(
        self, given: Conditions, scene: str = TENANT, in_episode: Collection[str] = ()
    ) -> Conditions:
        """A step's conditions. A name that its episode already has is that very condition."""
        new_names = [name for name in given if name not in in_episode]
        spelled = self._condition_names(new_names, scene, sets_apart=self._trusted)
        if len({spelled.get(name, name) for name in given}) < len(given):
            # One spelling is the episode's, and another was given beside it.
            spelled = self._condition_names(given, scene, sets_apart=self._trusted)
        return self._respelled(given, spelled, scene)

    def case(self, case: Case) -> Case:
        scene = self.one("scene", case.scene)
        sets_apart = self._trusted or case.cause is not None
        spelled = self._condition_names(case.conditions, scene, sets_apart=sets_apart)
        respelled = {
            "scene": scene,
            "conditions": self._respelled(case.conditions, spelled, scene),
            "cause": case.cause and self.one("cause", case.cause, scene),
        }
        changed = {name: new for name, new in respelled.items() if new != getattr(case, name)}
        return case.model_copy(update=changed) if changed else case

    def exported(self, episode: Episode) -> Episode:
        """A trajectory in the stored spellings. What an export itself holds apart stays apart."""
        episode = self.renames.applied(episode)
        sets_apart = self._trusted or episode.cause is not None
        reference = Spellings(self.stored) if sets_apart else self

        def spelled(kind: NameKind, name: str, scene: str) -> str:
            spelling = reference.known(kind, name, scene)
            self.hold(kind, [spelling], scene)
            return spelling

        scene = spelled("scene", episode.scene, TENANT)
        names = {}
        for group in by_name(episode.decisions[-1].conditions):
            if len(group) == 1:
                names[group[0]] = spelled("condition", group[0], scene)
            elif sets_apart:
                self.hold("condition", group, scene)
        if any(old != new for old, new in names.items()):
            episode = _with_condition_names(episode, names)
        cause = episode.cause and spelled("cause", episode.cause, scene)
        return episode.model_copy(update={"scene": scene, "cause": cause})

    def take_from(self, imported: "Spellings") -> None:
        """Add what an import added to an earlier reading of the entries."""
        then = Spellings(imported.stored)
        now = Spellings(self.stored)
        written = set(imported.added)
        # Scenes go first: one that only unwritten rows hold must not be named in any entry.
        additions = sorted(imported.additions, key=lambda addition: addition.kind != "scene")
        for kind, spellings, scene in additions:
            held = [name for name in spellings if (kind, name) in written]
            if not held or (scene != TENANT and not self._by_scene("scene", scene)):
                continue
            ours = held[0]
            theirs = now.known(kind, ours, scene)
            is_news = theirs not in (ours, then.known(kind, ours, scene))
            if is_news and imported.known(kind, theirs, scene) != theirs:
                raise ConflictError(
                    f"The {kind} {ours!r} was recorded as {theirs!r} while the rows were "
                    "being read. Nothing was imported: run the import again."
                )
            self.hold(kind, held, scene)

    def retain(self, is_held: Callable[[NameKind, str], bool]) -> None:
        """Forget every other spelling, and all those of every other scene."""
        for kind, keys in _KEYS_OF.items():
            for key in keys:
                names = self._names(key)
                kept = {name: _retained(kind, each, is_held) for name, each in names.items()}
                if kept != names:
                    self._changed[key] = {name: each for name, each in kept.items() if each}

    def changed_entries(self) -> dict[str, str]:
        return {
            key: json.dumps(list(names.values()), ensure_ascii=False)
            for key, names in self._changed.items()
        }

    def _present(self, kind: NameKind, name: str, scene: str) -> str:
        if kind == "scene":
            return self.renames.scene(name)
        return self.renames.condition(scene, name) if kind == "condition" else name

    def _respelled(self, given: Conditions, spelled: Mapping[str, str], scene: str) -> Conditions:
        renamed = self.renames.of_conditions(scene, given)
        return {spelled.get(name, name): value for name, value in renamed.items()}

    def _condition_names(
        self, given: Collection[str], scene: str, *, sets_apart: bool
    ) -> dict[str, str]:
        """The spelling of each. Two that are given together are two conditions of that row."""
        settled = self._settled[scene]
        if settled.issuperset(given):  # As in nearly every row of an import.
            return {name: name for name in given}
        spelled = {}
        for group in by_name(given):
            name = group[0]
            kept = self._kept.get(name_key(name), ())
            together = list(dict.fromkeys([*kept, *group])) if name in kept else group
            if len(together) == 1:
                spelled[name] = self.one("condition", name, scene)
                settled.add(spelled[name])
                continue
            spelled.update({spelling: spelling for spelling in group})
            if sets_apart and scene != TENANT:
                self.hold("condition", together, scene)
        return spelled

    def _by_scene(self, kind: NameKind, name: str) -> _ByScene:
        return self._names(_entry_key(kind, name)).get(name_key(name), {})

    def _names(self, key: str) -> _Names:
        if key in self._changed:
            return self._changed[key]
        return _parsed(self.stored[key].body) if key in self.stored else {}


@lru_cache(maxsize=1 << 14)
def _entry_key(kind: NameKind, name: str) -> str:
    return _KEYS_OF[kind][crc32(name_key(name).encode()) % _ENTRIES_OF_A_KIND]


@lru_cache(maxsize=4 * len(ALL_KEYS))
def _parsed(body: str) -> _Names:
    names: _Names = {}
    for by_scene in json.loads(body):
        spellings = next(iter(by_scene.values()))
        names[name_key(spellings[0])] = by_scene
    return names


def _retained(
    kind: NameKind, by_scene: _ByScene, is_held: Callable[[NameKind, str], bool]
) -> _ByScene:
    kept = {}
    for scene, spellings in by_scene.items():
        held = [spelling for spelling in spellings if is_held(kind, spelling)]
        if held and (scene == TENANT or is_held("scene", scene)):
            kept[scene] = held
    return kept


def _with_condition_names(episode: Episode, names: Mapping[str, str]) -> Episode:
    decisions = []
    for decision in episode.decisions:
        conditions = {names.get(name, name): value for name, value in decision.conditions.items()}
        added = tuple(names.get(name, name) for name in decision.added)
        read = decision.telemetry
        if read:
            own = tuple(names.get(name, name) for name in read.conditions)
            read = read.model_copy(update={"conditions": own})
        renamed = {"conditions": conditions, "added": added, "telemetry": read}
        decisions.append(decision.model_copy(update=renamed))
    return episode.model_copy(update={"decisions": tuple(decisions)})
