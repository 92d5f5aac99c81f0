"""How what was read in telemetry sits in an episode: as a step's signals, conditions and evidence.

These are pure functions. A reading is derived, so it can be taken off a step and made again.
"""

from collections.abc import Collection, Mapping
from typing import NamedTuple

from casegraph.core.names import name_key
from casegraph.core.values import MAX_CONDITIONS, Conditions
from casegraph.graph_model.models import SIGNAL, Decision, Episode, Evidence
from casegraph.graph_model.signals import CLEAR, Signal, Telemetry, WindowRef

_MOST_EVIDENCE = 10
"""Of a reading's signals. By judgement: as many as a person takes in at a glance."""
_LONGEST_SOURCE_ID = 200
"""A log line's template may be far longer, and its start names it well enough."""
_ROOM_FOR_CHECKS = 500
"""Conditions that a reading leaves free for the steps that follow. By judgement."""


class Reading(NamedTuple):
    telemetry: Telemetry
    conditions: Conditions


def fitted(reading: Reading, own: Collection[str], others: Collection[str] = ()) -> Reading:
    """Without the conditions that the caller gave itself, or that an episode has no room for.

    `others` are the conditions that the episode has from other readings.
    """
    taken = set(map(name_key, own))
    room = MAX_CONDITIONS - _ROOM_FOR_CHECKS - len({*own, *others})
    offered = [name for name in reading.conditions if name_key(name) not in taken]
    new = [name for name in offered if name not in others]
    left_out = set(new[max(room, 0) :])
    conditions = {name: reading.conditions[name] for name in offered if name not in left_out}
    telemetry = reading.telemetry.model_copy(update={"conditions": tuple(conditions)})
    return Reading(telemetry, conditions)


def reading_of(step: Decision) -> Reading | None:
    if step.telemetry is None:
        return None
    conditions = {name: step.conditions[name] for name in step.telemetry.conditions}
    return Reading(step.telemetry, conditions)


def with_reading(episode: Episode, position: int, reading: Reading | None) -> Episode:
    """With this reading, or none, in place of the one that the step at `position` has."""
    steps = list(episode.with_added_conditions().decisions)
    step = _without_reading(steps[position])
    steps[position] = step
    if reading:
        counted = [*steps_counted_by(episode, position), position]
        own = {name for each in counted for name in _without_reading(steps[each]).conditions}
        others = {name for each in steps for name in each.conditions}
        step = _given(step, fitted(reading, own, others))
    if position:
        step = step.model_copy(update={"added": tuple(step.conditions)})
    steps[position] = step
    return episode.model_copy(update={"decisions": tuple(steps)}).with_known_conditions()


def with_renamed_windows(episode: Episode, renamed: Mapping[WindowRef, WindowRef]) -> Episode:
    decisions = []
    for step in episode.decisions:
        read = step.telemetry
        if read:
            windows = tuple(renamed.get(each, each) for each in read.windows)
            read = read.model_copy(update={"windows": windows})
        window = step.window and renamed.get(step.window, step.window)
        decisions.append(step.model_copy(update={"window": window, "telemetry": read}))
    return episode.model_copy(update={"decisions": tuple(decisions)})


def steps_counted_by(episode: Episode, position: int) -> list[int]:
    """The earlier steps that stand. For a confirmed step, only a settled retraction counts."""
    is_confirmed = episode.decisions[position].confirmed
    cancelled = {step.retracts for step in episode.decisions if step.is_settled or not is_confirmed}
    earlier = enumerate(episode.decisions[:position])
    return [each for each, step in earlier if step.id not in cancelled]


def windows_read_at(episode: Episode, position: int) -> tuple[WindowRef, ...]:
    """The windows that the reading of this step is to be made from, each once."""
    steps = (episode.decisions[each] for each in [*steps_counted_by(episode, position), position])
    return tuple(dict.fromkeys(step.window for step in steps if step.window))


def _without_reading(step: Decision) -> Decision:
    if step.telemetry is None:
        return step
    read = set(step.telemetry.conditions)
    bare = {
        "telemetry": None,
        "conditions": {name: value for name, value in step.conditions.items() if name not in read},
        "evidence": tuple(item for item in step.evidence if item.source_type != SIGNAL),
    }
    return step.model_copy(update=bare)


def _given(step: Decision, reading: Reading) -> Decision:
    clear = reading.telemetry.clear_signals
    filled = {
        "telemetry": reading.telemetry,
        "conditions": step.conditions | reading.conditions,
        "evidence": (*step.evidence, *map(_as_evidence, clear[:_MOST_EVIDENCE])),
    }
    return step.model_copy(update=filled)


def _as_evidence(signal: Signal) -> Evidence:
    """A signal that is only just clear is half relevant, and a stronger one more."""
    return Evidence(
        source_type=SIGNAL,
        source_id=signal.name[:_LONGEST_SOURCE_ID] or signal.source,
        relevance=round(signal.strength / (signal.strength + CLEAR), 2),
        summary=signal.text,
    )
