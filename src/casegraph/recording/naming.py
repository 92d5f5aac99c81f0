"""Reads and writes a tenant's spellings."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from casegraph.errors import ColdFileError
from casegraph.graph_model.curation import read_curation
from casegraph.graph_model.spellings import (
    ALL_KEYS,
    LISTED_KEY,
    TENANT,
    NameKind,
    Spellings,
    by_name,
)
from casegraph.index.tenant import View
from casegraph.recording.actor import is_trusted
from casegraph.recording.draft import Draft
from casegraph.recording.writer import Writer
from casegraph.stores.store import Wanted


@contextmanager
def spelled_in(draft: Draft) -> Iterator[Spellings]:
    """New spellings are committed with the draft, which must have read their entries."""
    spellings = Spellings(draft.snapshot.entries, trusted=is_trusted())
    yield spellings
    for key, body in spellings.changed_entries().items():
        draft.set(key, body)


def names_in(view: View) -> list[tuple[NameKind, str]]:
    """Every name that an episode or an alias holds."""
    return [(kind, name) for kind, _, names in _held_in(view) for name in names]


def _held_in(view: View) -> Iterator[tuple[NameKind, str, list[str]]]:
    """Each kind of name, with a scene and the names of that kind in it."""
    aliases = read_curation(view.entries).aliases
    yield "scene", TENANT, [scene.name for scene in view.scenes]
    for scene in view.scenes:
        yield "condition", scene.name, sorted(scene.names)
        causes = dict.fromkeys([*scene.causes, *aliases.get(scene.name, ())])
        yield "cause", scene.name, list(causes)


class Naming:
    def __init__(self, writer: Writer) -> None:
        self._writer = writer
        self._prepared = False

    def prepare(self) -> None:
        """Before the first write to a memory of format 1, list its names in one transaction."""
        if self._prepared:
            return
        snapshot = self._writer.read(Wanted(entries=[LISTED_KEY])).snapshot
        if LISTED_KEY not in snapshot.entries:
            try:
                held = list(_held_in(self._writer.index.view())) if snapshot.head.seq else []
            except ColdFileError:
                # A lost cold file must not stop recording. The next write tries again.
                return
            self._list(held)
        self._prepared = True

    def spellings(self) -> Spellings:
        """All of them, for an import to go by while it reads its rows. Nothing is written."""
        snapshot = self._writer.read(Wanted(entries=[LISTED_KEY, *ALL_KEYS])).snapshot
        if LISTED_KEY not in snapshot.entries and snapshot.head.seq:
            self.prepare()
            snapshot = self._writer.read(Wanted(entries=ALL_KEYS)).snapshot
        return Spellings(snapshot.entries, trusted=is_trusted())

    def save(self, imported: Spellings) -> None:
        """Store what an import added to `spellings()`, before its rows are written."""

        def change(draft: Draft) -> None:
            with spelled_in(draft) as spellings:
                spellings.take_from(imported)

        if imported.added:
            self.prepare()
            self._writer.write(Wanted(entries=ALL_KEYS), change)

    def hold_apart(self, scene: str, conditions: Iterable[str]) -> None:
        """Where these conditions of a confirmed episode spell one name twice, so may its scene."""
        groups = [group for group in by_name(conditions) if len(group) > 1]

        def change(draft: Draft) -> None:
            with spelled_in(draft) as spellings:
                for group in groups:
                    spellings.hold("condition", group, scene)

        if groups:
            self._writer.write(Wanted(entries=ALL_KEYS), change)

    def _list(self, held: list[tuple[NameKind, str, list[str]]]) -> None:
        def change(draft: Draft) -> None:
            if LISTED_KEY in draft.snapshot.entries:
                return  # Another process was first, and tokens may have written since.
            with spelled_in(draft) as spellings:
                for kind, scene, names in held:
                    for group in by_name(names):
                        spellings.hold(kind, group, scene)
            draft.set(LISTED_KEY, "{}")

        self._writer.write(Wanted(entries=[LISTED_KEY, *ALL_KEYS]), change)
