"""Reads and writes a tenant's spellings."""

from collections.abc import Iterator
from contextlib import contextmanager

from casegraph.errors import ColdFileError, ConflictError
from casegraph.graph_model.curation import read_curation
from casegraph.graph_model.spellings import ALL_KEYS, LISTED_KEY, NameKind, Spellings
from casegraph.index.tenant import View
from casegraph.recording.draft import Draft
from casegraph.recording.writer import Writer
from casegraph.stores.store import Wanted


@contextmanager
def spelled_in(draft: Draft) -> Iterator[Spellings]:
    """New spellings are committed with the draft, which must have read their entries."""
    spellings = Spellings(draft.snapshot.entries)
    yield spellings
    for key, body in spellings.changed_entries().items():
        draft.set(key, body)


def names_in(view: View) -> list[tuple[NameKind, str]]:
    """Every name that an episode or an alias holds."""
    aliases = read_curation(view.entries).aliases
    names: list[tuple[NameKind, str]] = []
    for scene in view.scenes:
        names.append(("scene", scene.name))
        names += [("condition", name) for name in sorted(scene.names)]
        names += [("cause", cause) for cause in [*scene.causes, *aliases.get(scene.name, ())]]
    return names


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
                names = names_in(self._writer.index.view()) if snapshot.head.seq else []
            except ColdFileError:
                # A lost cold file must not stop recording. The next write tries again.
                return
            self._list(names)
        self._prepared = True

    def spellings(self) -> Spellings:
        """All of them, for an import to go by while it reads its rows. Nothing is written."""
        snapshot = self._writer.read(Wanted(entries=[LISTED_KEY, *ALL_KEYS])).snapshot
        if LISTED_KEY in snapshot.entries or not snapshot.head.seq:
            return Spellings(snapshot.entries)
        self.prepare()
        return Spellings(self._writer.read(Wanted(entries=ALL_KEYS)).snapshot.entries)

    def save(self, spellings: Spellings) -> None:
        """Store what an import added to `spellings()`, before its rows are written."""

        def change(draft: Draft) -> None:
            stored = Spellings(draft.snapshot.entries)
            with spelled_in(draft) as saving:
                for kind, name in spellings.added:
                    theirs = stored.known(kind, name)
                    if theirs != name and spellings.known(kind, theirs) != theirs:
                        raise ConflictError(
                            f"The {kind} {name!r} was recorded as {theirs!r} while the rows were "
                            "being read. Nothing was imported: run the import again."
                        )
                    saving.keep(kind, name)

        if spellings.added:
            self.prepare()
            self._writer.write(Wanted(entries=ALL_KEYS), change)

    def _list(self, names: list[tuple[NameKind, str]]) -> None:
        def change(draft: Draft) -> None:
            with spelled_in(draft) as spellings:
                for kind, name in names:
                    spellings.keep(kind, name)
            draft.set(LISTED_KEY, "{}")

        self._writer.write(Wanted(entries=[LISTED_KEY, *ALL_KEYS]), change)
