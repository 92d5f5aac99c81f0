"""Writes to an episode what the model has already said, so that no transaction waits for it."""

from collections.abc import Callable, Sequence

from casegraph.errors import NotFoundError
from casegraph.graph_model.models import Episode
from casegraph.recording.draft import Draft
from casegraph.recording.writer import Writer
from casegraph.stores.store import Wanted


def revise(
    writer: Writer, id: str, edit: Callable[[Episode], Episode], texts: Sequence[str] = ()
) -> None:
    """`texts` are those that the edit adds to the episode's steps."""

    def change(draft: Draft) -> None:
        episode = draft.episode(id)
        if episode is None:
            raise NotFoundError(f"There is no episode {id!r}.")
        draft.put(edit(episode))

    writer.write(Wanted([id]), change, texts)
