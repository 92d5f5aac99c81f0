"""How a tenant first spelled each subject, predicate and scene.

Rows are stored under hashes of their spelling, so a name is respelled before it is written or
looked up. No stored row has to change, and what an older memory holds apart stays apart.
"""

import re
import threading
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from casegraph.core.names import name_key
from casegraph.facts.models import EVERY_SCENE, GivenFact
from casegraph.facts.rows import FactRow, RowNames, plain_name, topic_key
from casegraph.facts.scenes import Scenes
from casegraph.facts.stores import Stores
from casegraph.graph_model.renames import Renames

Spelling = tuple[str, ...]
"""One name, or a topic's two."""
_ARTICLE = re.compile(r"^the\s+", re.IGNORECASE)
_ABBREVIATION = re.compile(r"^(max|min)\.?\s+", re.IGNORECASE)


class Name(NamedTuple):
    """What all spellings of one name share."""

    field: str
    key: tuple[str, ...]


class Spelled(NamedTuple):
    claims: list[GivenFact]
    seq: int
    """The latest write whose names were known."""


class FactSpellings:
    """A process's derived copy of the names. It catches up before each use."""

    def __init__(self, stores: Stores, scenes: Scenes, renames: Callable[[], Renames]) -> None:
        self._renames = renames
        self._stores = stores
        self._scenes = scenes
        self._lock = threading.Lock()
        self._forget()

    def rows_of(
        self, subject: str, predicate: str, read: Callable[[str], list[FactRow]]
    ) -> list[FactRow]:
        """The rows that `read` finds under a topic's key, however the topic is spelled."""
        own = topic_key(self._stores.tenant, subject, predicate)
        unvouched = read(own)
        if _any_vouched(unvouched):
            return unvouched
        for topic in self.topics([(subject, predicate)]):
            rows = read(topic) if topic != own else []
            if _any_vouched(rows):
                return rows + unvouched
            unvouched += rows
        return unvouched

    def topics(self, names: Iterable[tuple[str, str]]) -> list[str]:
        """The keys of the stored topics with these subjects and predicates, in any spelling."""
        with self._lock:
            self._catch_up()
            stored = (self._rows_by_name.get(loose_topic(*pair), {}) for pair in names)
            spellings = [spelling for each in stored for spelling in each]
        return sorted({topic_key(self._stores.tenant, *spelling) for spelling in spellings})

    def spelled(self, claims: Sequence[GivenFact]) -> Spelled:
        """The claims, with each name as the memory or an earlier claim first spelled it."""
        if any(given.scene != EVERY_SCENE for given in claims):
            present = self._renames().scene
            claims = [given.model_copy(update={"scene": present(given.scene)}) for given in claims]
        with self._lock:
            self._catch_up()
            batch = _Batch(self._choose)
            return Spelled([self._respelled(given, batch) for given in claims], self._seq)

    def clashes(self, claims: Sequence[GivenFact], newer: Sequence[RowNames]) -> bool:
        """Whether a write since `spelled` has used another spelling of one of these names."""
        theirs = defaultdict(set)
        for row in newer:
            for name, spelling in self._names(row):
                theirs[name].add(spelling)
        if not theirs:
            return False
        for given in claims:
            for name, spelling in self._names(given):
                if any(other != spelling for other in theirs.get(name, ())):
                    return True
        return False

    def _respelled(self, given: GivenFact, batch: "_Batch") -> GivenFact:
        if given.id and not given.inherit:
            # It is a line of an export, which restores a memory as it was.
            return given
        chosen = {
            name.field: batch.spelling(name, spelling, given.vouched) or spelling
            for name, spelling in self._names(given)
            if name.field != "topic"
        }
        pair = given.subject, given.predicate
        known = batch.spelling(loose_topic(*pair), pair, given.vouched)
        subject, predicate = known or (*chosen["subject"], *chosen["predicate"])
        (scene,) = chosen["scene"]
        if (subject, predicate, scene) != (*pair, given.scene):
            names = {"subject": subject, "predicate": predicate, "scene": scene}
            given = given.model_copy(update=names)
        for name, spelling in self._names(given):
            batch.note(name, spelling, given.vouched)
        return given

    def _choose(self, name: Name, spelling: Spelling, vouched: bool) -> Spelling | None:
        """An untrusted source's spelling is used only for untrusted claims, and only last."""
        stored = self._rows_by_name.get(name, {})
        if not stored:
            return None
        if stored.keys() == {spelling}:
            return spelling

        def distance(other: Spelling) -> tuple[bool, bool, Spelling]:
            differs_in_spacing = [*map(plain_name, other)] != [*map(plain_name, spelling)]
            return other != spelling, differs_in_spacing, other

        nearest = sorted(stored, key=distance)
        for candidate in nearest:
            if self._is_vouched(stored[candidate]):
                return candidate
        return None if vouched else nearest[0]

    def _is_vouched(self, keys: Iterable[str]) -> bool:
        """The first row nearly always settles it, so the others are read only if it does not."""
        rest = iter(keys)
        by_key = self._stores.facts.by_key
        return _any_vouched(by_key([next(rest)])) or _any_vouched(by_key(list(rest)))

    def _names(self, named: GivenFact | RowNames) -> Iterator[tuple[Name, Spelling]]:
        if named.subject and named.predicate and named.scene:
            yield loose_topic(named.subject, named.predicate), (named.subject, named.predicate)
            yield Name("subject", (name_key(named.subject),)), (named.subject,)
            yield Name("predicate", (name_key(named.predicate),)), (named.predicate,)
            yield Name("scene", (self._scenes.key(named.scene),)), (named.scene,)

    def _forget(self) -> None:
        self._seq = 0
        self._digest = 0
        """The XOR of the rows' stamps, which equals the store's when the copy is current."""
        self._rows: dict[str, RowNames] = {}
        self._rows_by_name: dict[Name, dict[Spelling, dict[str, None]]] = {}
        """The keys of each spelling's rows, as a set that keeps their order."""

    def _catch_up(self) -> None:
        store = self._stores.facts
        head = store.head()
        if head.digest == self._digest:
            return
        self._apply(store.names(self._seq))
        if self._digest != head.digest and store.head() == head:
            # The database is on another history than the one we followed, as after a restore.
            self._forget()
            self._apply(store.names(0))

    def _apply(self, rows: Sequence[RowNames]) -> None:
        for row in rows:
            if row.key in self._rows:
                self._remove(self._rows[row.key])
            self._rows[row.key] = row
            self._digest ^= row.stamp
            self._seq = max(self._seq, row.seq)
            for name, spelling in self._names(row):
                spellings = self._rows_by_name.setdefault(name, {})
                spellings.setdefault(spelling, {})[row.key] = None

    def _remove(self, row: RowNames) -> None:
        self._digest ^= row.stamp
        for name, spelling in self._names(row):
            spellings = self._rows_by_name[name]
            del spellings[spelling][row.key]
            if not spellings[spelling]:
                del spellings[spelling]
            if not spellings:
                del self._rows_by_name[name]


class _Batch:
    """The spellings of one call: the memory's, and then those of the call's earlier claims."""

    def __init__(self, choose: Callable[[Name, Spelling, bool], Spelling | None]) -> None:
        self._choose = choose
        self._stored: dict[tuple[Name, Spelling, bool], Spelling | None] = {}
        self._new: dict[tuple[Name, bool], Spelling] = {}

    def spelling(self, name: Name, given: Spelling, vouched: bool) -> Spelling | None:
        question = name, given, vouched
        if question not in self._stored:
            self._stored[question] = self._choose(*question)
        earlier = self._new.get((name, True)) or self._new.get((name, vouched))
        return self._stored[question] or earlier

    def note(self, name: Name, spelling: Spelling, vouched: bool) -> None:
        self._new.setdefault((name, vouched), spelling)


def loose_topic(subject: str, predicate: str) -> Name:
    """Near-duplicates such as "the pump, max load" and "pump, maximum load" are one topic."""
    predicate = _ABBREVIATION.sub(r"\1imum ", _ARTICLE.sub("", predicate))
    return Name("topic", (name_key(_ARTICLE.sub("", subject)), name_key(predicate)))


def _any_vouched(rows: Iterable[FactRow]) -> bool:
    return any(row.fact and row.fact.vouched for row in rows)
