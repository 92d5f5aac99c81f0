"""The first spellings of names in an erasure: each stays only while an episode or alias has it."""

from casegraph.core.erasure import Erasure
from casegraph.graph_model.spellings import ALL_KEYS, NameKind, Spellings
from casegraph.index.tenant import Index
from casegraph.recording.draft import Draft
from casegraph.recording.naming import names_in, spelled_in
from casegraph.recording.writer import Writer
from casegraph.stores.store import Wanted

_Names = set[tuple[NameKind, str]]


class SpellingHolder:
    part = "names"

    def __init__(self, writer: Writer, index: Index) -> None:
        self._writer = writer
        self._index = index

    def erase(self, erasure: Erasure) -> None:
        if len(erasure.keys):
            self.forget_unused()

    def forget_unused(self) -> None:
        unused = self._unused()
        if not unused:
            return

        def forget(draft: Draft) -> None:
            with spelled_in(draft) as spellings:
                spellings.retain(lambda kind, name: (kind, name) not in unused)

        self._writer.write(Wanted(entries=ALL_KEYS), forget)
        # Another process may have used one of them again in the meantime.
        used_again = unused & set(names_in(self._index.view()))

        def remember(draft: Draft) -> None:
            with spelled_in(draft) as spellings:
                for kind, name in sorted(used_again):
                    spellings.keep(kind, name)

        if used_again:
            self._writer.write(Wanted(entries=ALL_KEYS), remember)

    def inspect(self, erasure: Erasure) -> list[str] | None:
        # Between erasures, an ordinary update may leave a name unused.
        if erasure.kind == "past" or not len(erasure.keys):
            return None
        return ["A name is stored that no episode has."] if self._unused() else []

    def _unused(self) -> _Names:
        view = self._index.view()
        stored: _Names = set()

        def note(kind: NameKind, name: str) -> bool:
            stored.add((kind, name))
            return True

        Spellings(view.entries).retain(note)
        return stored - set(names_in(view))
