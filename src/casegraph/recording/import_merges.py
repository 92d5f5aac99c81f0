"""Finds the imported rows that would tear a merge of duplicates apart.

A merge is one episode with all the steps, and a marker for each duplicate. Half of one would
lose steps, hold them twice, or bring erased ones back.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

from casegraph.graph_model.duplicates import Lookup, holder_of, merged_ids
from casegraph.graph_model.models import Episode
from casegraph.recording.import_rows import step_keys


@dataclass(frozen=True)
class MergeCheck:
    """`incoming` are the markers and merged episodes that would be written, by id."""

    incoming: Mapping[str, Episode]
    stored: Lookup
    erased: Collection[str]

    def objections(self) -> dict[str, str]:
        """Why each row must stay out. One that does may take others with it."""
        found: dict[str, str] = {}
        while True:
            others = [episode for id, episode in self.incoming.items() if id not in found]
            reasons = {episode.id: self._objection(episode, found) for episode in others}
            more = {id: reason for id, reason in reasons.items() if reason}
            if not more:
                return found
            found |= more

    def _objection(self, episode: Episode, left_out: Collection[str]) -> str | None:
        def afterwards(id: str) -> Episode | None:
            is_written = id in self.incoming and id not in left_out
            return self.incoming[id] if is_written else self.stored(id)

        if episode.duplicate_of:
            ours = self.stored(episode.id)
            target = episode.duplicate_of
            has_no_target = target not in left_out and afterwards(target) is None
            if ours is None and has_no_target:
                # Its episode was erased. The marker keeps the duplicate's row out.
                return None
            holder = holder_of(episode, afterwards)
            if holder and (ours is None or holds(holder, ours)):
                return None
            return (
                f"{episode.id!r} was merged into {episode.duplicate_of!r} elsewhere, "
                "which would not hold all of its steps here"
            )
        members = {episode.id, *merged_ids(episode)}
        for id in merged_ids(episode):
            if id in self.erased:
                return f"{episode.id!r} holds the steps of {id!r}, which was erased"
            duplicate = afterwards(id)
            if duplicate and duplicate.duplicate_of not in members:
                return f"{episode.id!r} holds the steps of {id!r}, which is separate here"
        return None


def holds(holder: Episode, duplicate: Episode) -> bool:
    """Whether it has every step of the duplicate, whose opening a merge gives another id."""
    opening, *later = duplicate.decisions
    held = step_keys(holder)
    for step in holder.decisions[1:]:
        if step.text == opening.text:
            decisions = (opening.model_copy(update={"id": step.id}), *later)
            if step_keys(duplicate.model_copy(update={"decisions": decisions})) <= held:
                return True
    return False
