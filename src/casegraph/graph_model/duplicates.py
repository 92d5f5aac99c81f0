"""Merges two records of one incident. These are pure functions."""

from collections.abc import Callable

from casegraph.core.values import MAX_CONDITIONS, MAX_DECISIONS
from casegraph.errors import ConflictError, InvalidInputError
from casegraph.graph_model import steps
from casegraph.graph_model.corrections import noted
from casegraph.graph_model.models import Correction, Decision, Episode, Finding

Lookup = Callable[[str], Episode | None]


def merged_ids(episode: Episode) -> list[str]:
    """The duplicates whose steps it holds, those merged into them included."""
    if episode.duplicate_of:
        return []
    return [each.episode for each in episode.corrections if each.episode]


def followed(episode: Episode, lookup: Lookup) -> Episode:
    """Where its markers lead. That is a marker if the next is missing, or they run in a circle."""
    seen = {episode.id}
    while episode.duplicate_of and episode.duplicate_of not in seen:
        seen.add(episode.duplicate_of)
        episode = lookup(episode.duplicate_of) or episode
    return episode


def holder_of(marker: Episode, lookup: Lookup) -> Episode | None:
    """The episode that holds this merged duplicate's steps, if any does."""
    last = followed(marker, lookup)
    return last if marker.id in merged_ids(last) else None


def marker_text(kept_id: str) -> str:
    return f"Merged into {kept_id}"


def marker(duplicate: Episode, kept_id: str, correction: Correction) -> Episode:
    """What stays under the duplicate's id, so that an import of its row finds it there."""
    opening = Decision(
        id=duplicate.decisions[0].id,
        text=marker_text(kept_id),
        decision_type="opening",
        time=duplicate.time,
    )
    return Episode(
        id=duplicate.id,
        scene=duplicate.scene,
        time=duplicate.time,
        owner=duplicate.owner,
        decisions=(opening,),
        duplicate_of=kept_id,
        corrections=(correction.model_copy(update={"episode": kept_id, "reason": None}),),
        version=duplicate.version + 1,
        write_hash=duplicate.write_hash,
    )


def merged(kept: Episode, duplicate: Episode, opening_id: str, correction: Correction) -> Episode:
    """With all of the duplicate's steps. Its opening becomes the step `opening_id`.

    Each step stays as confirmed as it was, and the confirmed ones of both come first.
    """
    _check(kept, duplicate)
    opening, *own = kept.with_added_conditions().decisions
    other_opening, *other = duplicate.with_added_conditions().decisions
    as_a_step = {"id": opening_id, "added": tuple(other_opening.conditions)}
    other.insert(0, other_opening.model_copy(update=as_a_step))
    ordered = [opening, *sorted([*own, *other], key=lambda step: not step.confirmed)]

    ours = _Renumbering([opening, *own], ordered)
    theirs = _Renumbering(other, ordered)
    renumbered = {step.id: step for step in (*ours.steps(), *theirs.steps())}
    their_confirmations = theirs.findings(steps.confirmations_so_far(duplicate))
    has_a_cause = bool(kept.cause)
    proposals = [
        proposal.model_copy(update={"late": proposal.late or (has_a_cause and not episode.cause)})
        for episode, renumbering in ((kept, ours), (duplicate, theirs))
        for proposal in renumbering.findings(episode.proposals)
    ]
    confirmations = ours.findings(kept.confirmations) or their_confirmations
    if kept.cause and duplicate.also:
        *earlier, last = confirmations
        also = tuple(dict.fromkeys([*last.also, *their_confirmations[-1].also]))
        confirmations = (*earlier, last.model_copy(update={"also": also}))

    filled = ("cause", *steps.ABOUT_THE_CAUSE, "url", "reflections")
    joined = kept.model_copy(
        update={
            **{name: getattr(kept, name) or getattr(duplicate, name) for name in filled},
            "also": tuple(dict.fromkeys([*kept.also, *duplicate.also])),
            "metadata": duplicate.metadata | kept.metadata,
            "decisions": tuple(renumbered[step.id] for step in ordered),
            "proposals": tuple(proposals),
            "confirmations": confirmations,
            "corrections": (*kept.corrections, *duplicate.corrections),
            "repeat": kept.repeat and duplicate.repeat,
        }
    )
    details = {"episode": duplicate.id, "confirmations": their_confirmations if kept.cause else ()}
    return noted(joined.with_known_conditions(), correction.model_copy(update=details))


class _Renumbering:
    """Outcomes and findings count the steps before them, and a merge changes that count."""

    def __init__(self, before: list[Decision], after: list[Decision]) -> None:
        counts = {step.id: count for count, step in enumerate(after, start=1)}
        self._steps = before
        self._counts = {count: counts[step.id] for count, step in enumerate(before, start=1)}

    def steps(self) -> list[Decision]:
        renumbered = []
        for step in self._steps:
            outcomes = tuple(
                each.model_copy(update={"after": self._counts.get(each.after, each.after)})
                for each in step.outcomes
            )
            renumbered.append(step.model_copy(update={"outcomes": outcomes}))
        return renumbered

    def findings(self, found: tuple[Finding, ...]) -> tuple[Finding, ...]:
        return tuple(each.model_copy(update={"after": self._counts[each.after]}) for each in found)


def _check(kept: Episode, duplicate: Episode) -> None:
    steps.refuse_if_merged(kept)
    steps.refuse_if_merged(duplicate)
    both = f"{kept.id!r} and {duplicate.id!r}"
    if kept.id == duplicate.id:
        raise InvalidInputError("An episode cannot be merged into itself.")
    if kept.scene != duplicate.scene:
        raise InvalidInputError(f"{both} are in different scenes, so they cannot be merged.")
    if kept.owner != duplicate.owner:
        raise InvalidInputError(
            f"{both} have different owners. Merged, neither owner's part could be erased alone."
        )
    if kept.cause and duplicate.cause and kept.cause != duplicate.cause:
        raise ConflictError(
            f"{both} have different causes, {kept.cause!r} and {duplicate.cause!r}. "
            "Reopen the one that is wrong, and merge again."
        )
    if duplicate.cause and not kept.cause:
        raise ConflictError(
            f"{duplicate.id!r} is confirmed and {kept.id!r} is open, so this merge would confirm "
            f"what no curator has. Merge the other way, or resolve {kept.id!r} first."
        )
    decisions = (*kept.decisions, *duplicate.decisions)
    conditions = {name for step in decisions for name in step.conditions}
    if len(decisions) > MAX_DECISIONS or len(conditions) > MAX_CONDITIONS:
        raise InvalidInputError(
            f"Together, {both} would pass {MAX_DECISIONS:,} decisions "
            f"or {MAX_CONDITIONS:,} conditions."
        )
