"""What may choose the episodes to erase, restore or unpin. Nothing blank chooses anything."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from functools import partial
from typing import Annotated

from pydantic import AfterValidator

from casegraph.core.validation import Model, checked
from casegraph.core.values import GivenTime, Id, Name, microseconds
from casegraph.errors import InvalidInputError, NotFoundError
from casegraph.index.tenant import Index
from casegraph.recording.writer import Writer
from casegraph.stores.paging import in_batches
from casegraph.stores.store import Wanted


def _not_blank(text: str) -> str:
    if not text.strip():
        raise ValueError("is blank, and so names nothing")
    return text


ChosenId = Annotated[Id, AfterValidator(_not_blank)]
ChosenName = Annotated[Name, AfterValidator(_not_blank)]


class _Selection(Model):
    ids: tuple[ChosenId, ...] = ()
    scene: ChosenName | None = None
    since: GivenTime | None = None


def chosen_ids(
    writer: Writer,
    index: Index,
    ids: str | Iterable[str],
    scene: str | None,
    since: datetime | str | None,
) -> list[str]:
    """The episodes that are named by id, all of which must exist, or else by scene and time."""
    if isinstance(ids, str):
        ids = [ids]
    selection = checked(_Selection, dict(ids=ids, scene=scene, since=since))
    is_by_scene_or_time = bool(selection.scene or selection.since)
    if bool(selection.ids) == is_by_scene_or_time:
        raise InvalidInputError("Name episodes either by id, or by scene and time.")
    if selection.ids:
        batches = in_batches(selection.ids, partial(_existing, writer))
        return [id for batch in batches for id in batch]
    start = microseconds(selection.since) if selection.since else None
    scenes = index.existing(selection.scene).scenes
    return [listed.id for each in scenes for listed in each.listing(since=start)]


def _existing(writer: Writer, ids: Sequence[str]) -> list[str]:
    held = writer.read(Wanted(ids)).snapshot.episodes
    missing = [id for id in ids if id not in held]
    if missing:
        raise NotFoundError(f"There is no episode {missing[0]!r}.")
    return list(held)
