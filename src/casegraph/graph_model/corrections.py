"""How a curator's corrections change an episode. These are pure functions.

None of them confirms a step that was unconfirmed. One that changes nothing returns the very
episode that it was given.
"""

import re
from collections.abc import Collection
from typing import Any

from casegraph.core.names import spelling_among
from casegraph.core.values import MAX_CONDITIONS
from casegraph.errors import InvalidInputError, NotFoundError, did_you_mean
from casegraph.graph_model import readings, steps, trust
from casegraph.graph_model.curation import Curation
from casegraph.graph_model.inputs import GivenEdit, GivenFinding
from casegraph.graph_model.models import WORKED, Correction, Decision, Episode, Outcome, Reflection

_WORD = re.compile(r"\w+")


def noted(episode: Episode, correction: Correction, **fields: Any) -> Episode:
    """The next version, with these fields and a record of who corrected it."""
    return steps.revised(episode, corrections=(*episode.corrections, correction), **fields)


def edit(episode: Episode, given: GivenEdit, correction: Correction) -> Episode:
    position = steps.position_of(episode, given.decision_id)
    reading = readings.reading_of(episode.decisions[position])
    bare = readings.with_reading(episode, position, None)
    decisions = list(bare.with_added_conditions().decisions)
    before = decisions[position]
    after = _edited(before, given, is_opening=position == 0)
    parts = ("text", "conditions", "empty", "outcomes")
    changed = tuple(name for name in parts if getattr(before, name) != getattr(after, name))
    if not changed:
        return episode
    if not (after.text or after.conditions or after.window):
        raise InvalidInputError("An opening needs text or conditions, or telemetry.")

    decisions[position] = after
    edited = bare.model_copy(update={"decisions": tuple(decisions)}).with_known_conditions()
    edited = readings.with_reading(edited, position, reading)
    if any(len(step.conditions) > MAX_CONDITIONS for step in edited.decisions):
        raise InvalidInputError(f"An episode holds at most {MAX_CONDITIONS:,} conditions.")
    edited = _without_lessons_quoting(edited, _words_of(before) - _words_of(after))
    details = {"decision_id": before.id, "changed": changed}
    return noted(edited, correction.model_copy(update=details))


def _edited(step: Decision, given: GivenEdit, *, is_opening: bool) -> Decision:
    held = [*step.conditions, *step.empty]
    removed = {spelling_among(name, held) for name in given.remove}
    unknown = sorted(removed.difference(held))
    if unknown:
        raise NotFoundError(
            f"Step {step.id!r} did not give the condition {unknown[0]!r}."
            f"{did_you_mean(unknown[0], held)}"
        )
    kept = {name: value for name, value in step.conditions.items() if name not in removed}
    conditions = kept | given.conditions
    fields = {
        "text": given.text or step.text,
        "conditions": conditions,
        "added": () if is_opening else tuple(conditions),
        "empty": tuple(name for name in step.empty if name not in {*removed, *conditions}),
        "outcomes": _judged(step, given),
    }
    return step.model_copy(update=fields)


def _judged(step: Decision, given: GivenEdit) -> tuple[Outcome, ...]:
    """The lessons that were drawn from the old verdict go with it."""
    if given.success is None:
        return step.outcomes
    named = [each for each in step.outcomes if given.outcome in (None, each.id, each.metric)]
    if not step.outcomes:
        raise InvalidInputError(f"Step {step.id!r} has no outcome. Record one with `observe`.")
    if len(named) != 1:
        choice = ", ".join(f"{each.id} ({each.metric})" for each in step.outcomes)
        raise InvalidInputError(f"Name one outcome of step {step.id!r}: {choice}.")
    (old,) = named
    if old.success == given.success:
        return step.outcomes
    value = given.success if old.metric == WORKED else old.value
    new = old.model_copy(update={"success": given.success, "value": value, "reflections": ()})
    return tuple(new if each is old else each for each in step.outcomes)


def _words_of(step: Decision) -> set[str]:
    said = [step.text, *step.empty, *step.conditions, *step.conditions.values()]
    return _words_in(said)


def _words_in(values: list[Any]) -> set[str]:
    return set(_WORD.findall(" ".join(map(str, values)).casefold()))


def _without_lessons_quoting(episode: Episode, removed: set[str]) -> Episode:
    def kept(lessons: tuple[Reflection, ...]) -> tuple[Reflection, ...]:
        return tuple(
            each
            for each in lessons
            if removed.isdisjoint(_words_in([each.suggestion, *each.values.values()]))
        )

    decisions = []
    for step in episode.decisions:
        outcomes = tuple(
            each.model_copy(update={"reflections": kept(each.reflections)})
            for each in step.outcomes
        )
        decisions.append(step.model_copy(update={"outcomes": outcomes}))
    fields = {"decisions": tuple(decisions), "reflections": kept(episode.reflections)}
    return episode.model_copy(update=fields)


def uphold_retraction(episode: Episode, decision_id: str, correction: Correction) -> Episode:
    """Makes the retraction of a confirmed step count at once, whoever recorded it."""
    decisions = list(episode.decisions)
    position = next(at for at, step in enumerate(decisions) if step.retracts == decision_id)
    is_confirmed = decisions[steps.position_of(episode, decision_id)].confirmed
    if decisions[position].is_settled or not is_confirmed:
        return episode
    decisions[position] = decisions[position].model_copy(update={"upheld": True})
    correction = correction.model_copy(update={"decision_id": decision_id})
    return noted(episode, correction, decisions=tuple(decisions))


def reopen(episode: Episode, correction: Correction) -> Episode:
    if episode.cause is None:
        return episode
    return noted(
        trust.none_confirmed(episode),
        correction.model_copy(update={"confirmations": steps.confirmations_so_far(episode)}),
        cause=None,
        also=(),
        confirmations=(),
        reflections=(),
        **dict.fromkeys(_brought_by_confirming(episode)),
    )


def _brought_by_confirming(episode: Episode) -> list[str]:
    """Not what the episode said while it was open, such as a postmortem's account of the fix."""
    first, *later = episode.confirmations
    is_imported = first.write_hash is None
    return [name for name in steps.ABOUT_THE_CAUSE if later or is_imported or getattr(first, name)]


def split_off(
    episode: Episode, wordings: Collection[str], curation: Curation, correction: Correction
) -> Episode:
    """Back under its confirmation's own wordings, if one of them is no longer an alias."""
    if episode.cause is None:
        return episode
    confirmation = episode.confirmations[-1]
    if not any(each in wordings for each in (confirmation.cause, *confirmation.also)):
        return episode
    cause = confirmation.cause if confirmation.cause in wordings else episode.cause
    also = steps.contributing(episode.scene, cause, confirmation.also, curation)
    if (cause, also) == (episode.cause, episode.also):
        return episode
    return noted(episode, correction, cause=cause, also=also)


def move(episode: Episode, cause: str, curation: Curation, correction: Correction) -> Episode:
    """Under another cause. Its component, detail and action stay."""
    if episode.cause is None:
        raise InvalidInputError(f"Episode {episode.id!r} is open. Give it a cause with `resolve`.")
    name = curation.canonical(episode.scene, cause)
    if name == episode.cause:
        return episode
    *earlier, last = steps.confirmations_so_far(episode)
    fields = {
        "id": None,
        "cause": cause,
        "by": correction.by,
        "time": correction.time,
        "write_hash": GivenFinding(cause=cause).write_hash(),
    }
    return noted(
        episode,
        correction,
        cause=name,
        also=steps.contributing(episode.scene, name, episode.also, curation),
        confirmations=(*earlier, last, last.model_copy(update=fields)),
        reflections=(),
    )
