"""What in a question cannot be used, each in a sentence that suggests what was meant."""

from collections.abc import Collection, Iterator, Mapping
from itertools import chain, islice

from casegraph.core.terms import read, spelled_number, written_percentage
from casegraph.core.values import Conditions, ConditionValue
from casegraph.diagnosis.repairs import Repairs
from casegraph.errors import did_you_mean
from casegraph.index.kinds import Kinds
from casegraph.index.percentages import PERCENT, may_be_on_the_other_scale
from casegraph.index.query import Scale

MOST_WARNINGS = 10
"""More are not read, and each suggestion searches all of the scene's names."""
_MOST_SCENES_NAMED = 5
_LONGEST_QUOTE = 60
"""Characters: enough to recognise a value by."""


def unlearned_scene(scene: str, others: Collection[str], *, exists: bool) -> str:
    """Starting an episode makes any scene exist, a misspelled one too."""
    hint = did_you_mean(scene, others)
    if others and not hint:
        hint = f" Other scenes: {', '.join(sorted(others)[:_MOST_SCENES_NAMED])}."
    if exists:
        return f"No episode in the scene {scene!r} is confirmed yet.{hint}"
    return f"There is no scene {scene!r}.{hint}"


def cannot_borrow(error: Exception) -> str:
    return f"The other scenes could not be read, so nothing is borrowed from them. {error}"


def unusable_conditions(
    conditions: Conditions,
    costs: Collection[str],
    kinds: Kinds,
    empty: Collection[str] = (),
    learned_as_empty: Collection[str] = (),
) -> tuple[str, ...]:
    """`empty` are the question's empty checks, in the scene's spelling."""
    checkable = kinds.confirmed_names.union(learned_as_empty)
    of_checks = (_unknown(name, checkable) for name in empty if name not in checkable)
    return tuple(islice(chain(_warnings(conditions, costs, kinds), of_checks), MOST_WARNINGS))


def doubtful_scales(
    conditions: Conditions, kinds: Kinds, scales: Mapping[str, Scale]
) -> Iterator[str]:
    """`scales` are of the numbers that the model reads. A number is never changed: it may be so."""
    for given, value in conditions.items():
        name = kinds.spelling(given)
        doubt = _doubt_about(name, value, kinds, scales[name]) if name in scales else None
        if doubt:
            yield doubt


def _doubt_about(name: str, value: ConditionValue, kinds: Kinds, scale: Scale) -> str | None:
    percentage = written_percentage(value)
    number = read(spelled_number(value)).number
    if percentage is None and not (number and may_be_on_the_other_scale(number, scale.centre)):
        return None
    extent = kinds.extent(name)
    if extent is None:
        return None
    held = f"The condition {name!r} has been between {extent.least:g} and {extent.greatest:g}"
    if percentage is not None and extent.leaves_in_doubt(percentage):
        return (
            f"{held}, and {percentage:g}% is read as {percentage / PERCENT:g}. "
            f"If it is {percentage:g}, give that bare number."
        )
    meant = extent.on_this_scale(number) if number and percentage is None else None
    if meant is None:
        return None
    return f"{held}, and {number:g} is far outside that. If it is a percentage, give {meant:g}."


def unusable_steps(
    repairs: Repairs, ruled_out: Collection[str], causes: Collection[str]
) -> Iterator[str]:
    for cause in sorted(ruled_out)[:MOST_WARNINGS]:
        if cause not in causes:
            hint = did_you_mean(cause, causes)
            yield f"There is no cause {cause!r} in this scene, so nothing is ruled out.{hint}"
    for trial in repairs.tried[-MOST_WARNINGS:]:
        wording = trial.wording
        if trial.worked or repairs.is_understood(wording, causes) or repairs.covered_by(wording):
            continue
        known = [name for fixes in repairs.scenes for name in fixes.common_names()]
        yield (
            f"No confirmed episode has tried {wording[:_LONGEST_QUOTE]!r}, "
            f"so its failure tells nothing yet.{did_you_mean(wording[:_LONGEST_QUOTE], known)}"
        )


def _unknown(name: str, known: Collection[str]) -> str:
    hint = did_you_mean(name, known)
    return f"No confirmed episode has the condition {name!r}, so it tells nothing yet.{hint}"


def _warnings(conditions: Conditions, costs: Collection[str], kinds: Kinds) -> Iterator[str]:
    known = kinds.confirmed_names
    for given, value in conditions.items():
        name = kinds.spelling(given)
        if name not in known:
            yield _unknown(given, known)
        elif kinds.holds_only_numbers(name) and read(kinds.conformed(name, value)).number is None:
            quoted = repr(value)[:_LONGEST_QUOTE]
            yield (
                f"The condition {name!r} holds numbers, and {quoted} is not one. "
                "Give a bare number."
            )
    for given in costs:
        if kinds.spelling(given) not in known:
            hint = did_you_mean(given, known)
            yield f"The cost of {given!r} is for no known condition or action.{hint}"
