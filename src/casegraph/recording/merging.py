"""An import of another memory's trajectories, in which a version replaces one that it extends."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime

from casegraph.graph_model import steps
from casegraph.graph_model.duplicates import holder_of, merged_ids
from casegraph.graph_model.models import Episode
from casegraph.recording.draft import Draft
from casegraph.recording.import_merges import holds
from casegraph.recording.import_rows import Packed, step_keys
from casegraph.recording.importer import Import

WasErased = Callable[[str | None, datetime], bool]
"""Whether this owner has been erased here since that time."""


@dataclass(kw_only=True)
class EpisodeMerge(Import):
    was_erased: WasErased
    effects: dict[str, str] = field(default_factory=dict)
    """What became of each episode, by its id."""

    def _planned_effect(self, row: Packed, draft: Draft) -> str:
        theirs = row.unpacked().episode
        is_new = theirs.id not in draft.snapshot.episodes
        if is_new and self.was_erased(theirs.owner, theirs.time):
            self.effects[theirs.id] = "erased"
            return "erased"
        if self._went_on_after_its_merge(theirs, draft):
            self.effects[theirs.id] = "held"
            return "unchanged"
        effect = super()._planned_effect(row, draft)
        self.effects.setdefault(theirs.id, effect)
        return effect

    def _went_on_after_its_merge(self, theirs: Episode, draft: Draft) -> bool:
        """Whether it is a duplicate here, of an episode that lacks some of the file's steps."""
        ours = draft.episode(theirs.id)
        if ours is None or not ours.duplicate_of or theirs.duplicate_of:
            return False
        holder = holder_of(ours, self.writer.episode)
        return holder is not None and not holds(holder, theirs)

    def _hold(self, row: Packed, reason: str) -> None:
        self.effects[row.new.id] = "held"

    def _applied(self, row: Packed, draft: Draft) -> tuple[Episode, str]:
        ours = draft.episode(row.new.id)
        theirs = steps.with_aliases(row.unpacked().episode, draft.curation)
        if ours is None:
            after, effect = theirs, "added"
        elif _loses_steps(theirs, ours):
            self.effects[ours.id] = "held"
            return ours, "unchanged"
        elif not _replaces(theirs, ours):
            after, effect = ours, "unchanged"
        else:
            version = max(theirs.version, ours.version + 1)
            after, effect = theirs.model_copy(update={"version": version}), "updated"
        self.effects[after.id] = effect
        return after, effect


def _replaces(theirs: Episode, ours: Episode) -> bool:
    """An episode of another owner only shares the id, and is never replaced."""
    if theirs.owner != ours.owner or theirs.model_copy(update={"version": ours.version}) == ours:
        return False
    if ours.duplicate_of:
        return False
    # A marker displaces nothing: it is written only where another episode holds all the steps.
    return bool(theirs.duplicate_of) or _recency(theirs) > _recency(ours)


def _loses_steps(theirs: Episode, ours: Episode) -> bool:
    """Whether the version that loses has something that the winner lacks."""
    if theirs.owner != ours.owner or theirs.duplicate_of or ours.duplicate_of:
        return False
    winner, loser = (theirs, ours) if _replaces(theirs, ours) else (ours, theirs)
    return not _history(loser) <= _history(winner)


def _history(episode: Episode) -> set[tuple[object, ...]]:
    """Two memories may give one id to different steps, which their times then tell apart."""
    keys = step_keys(episode)
    keys.update(("duplicate", id) for id in merged_ids(episode))
    keys.update(("decided", step.id, step.time) for step in episode.decisions[1:])
    for step in episode.decisions:
        keys.update(("measured", step.id, each.id, each.time) for each in step.outcomes)
    return keys


def _recency(episode: Episode) -> tuple[tuple[datetime, ...], datetime, int]:
    """A curator's word comes first, so that what an agent added never displaces it."""
    return _last_judged(episode), _last_written(episode), episode.version


def _last_judged(episode: Episode) -> tuple[datetime, ...]:
    """When a curator last confirmed or corrected it. Empty, and so earliest, if none has."""
    times = [each.time for each in episode.confirmations]
    times += [each.time for each in episode.corrections]
    return (max(times),) if times else ()


def _last_written(episode: Episode) -> datetime:
    times = [step.time for step in episode.decisions]
    times += [outcome.time for step in episode.decisions for outcome in step.outcomes]
    times += [proposal.time for proposal in episode.proposals]
    return max(times)
