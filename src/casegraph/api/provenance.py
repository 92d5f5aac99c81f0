"""Tells a person who recorded a step, and whether it came after the cause was confirmed."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from casegraph.graph_model.models import Decision, Episode, Outcome

UNCONFIRMED = "unconfirmed"


def is_late(episode: "Episode", part: "Decision | Outcome") -> bool:
    """An open episode has nothing late: its status says that none of it is confirmed."""
    return episode.cause is not None and not part.confirmed


def provenance(episode: "Episode", part: "Decision | Outcome") -> str:
    """Such as "unconfirmed, recorded by bot". It is empty if there is nothing to say."""
    notes = []
    if is_late(episode, part):
        notes.append(UNCONFIRMED)
    if part.recorded_by:
        notes.append(f"recorded by {part.recorded_by}")
    return ", ".join(notes)


def with_note(text: str, note: str) -> str:
    """The note comes first, where a long text cannot push it out of sight."""
    return f"[{note}] {text}" if note else text
