"""The export form: a case's keys, plus the rest of the episode under `trajectory`."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from casegraph.core.validation import FieldError, checked
from casegraph.core.values import MAX_MAGNITUDE, known_conditions
from casegraph.graph_model.curation import Curation
from casegraph.graph_model.format_1 import with_confirmed_steps
from casegraph.graph_model.inputs import Case, accept
from casegraph.graph_model.models import OPENING, Episode
from casegraph.graph_model.trust import marks_are_consistent

EXPORT_FORMAT = 2
_READABLE_FORMATS = (1, 2)
"""In format 1 a step repeated every earlier condition, and did not say whether it was confirmed."""
WINDOWS = "windows"
"""The key in a trajectory that holds its raw telemetry."""
_BESIDE_THE_EPISODE = ("format", "curation", WINDOWS)
_OPENING_KEYS = ("text", "conditions")
_CASE_KEYS = (
    "id",
    "scene",
    "time",
    "owner",
    "agent",
    *_OPENING_KEYS,
    "cause",
    "component",
    "detail",
    "action",
    "url",
    "metadata",
)


class _ExportedCase(Case):
    def has_telemetry(self) -> bool:
        """It may. That is checked once its trajectory has been read."""
        return True


def export_lines(episodes: Iterable[Episode], curation: Curation) -> Iterator[dict[str, Any]]:
    """A scene's curation travels with its first episode, so that every line is a case."""
    scenes_begun = set()
    for episode in episodes:
        line = to_export(episode)
        if episode.scene not in scenes_begun:
            scenes_begun.add(episode.scene)
            decided = curation.of_scene(episode.scene)
            if decided != Curation():
                line["trajectory"]["curation"] = decided.model_dump(
                    mode="json", exclude_defaults=True
                )
        yield line


def curation_in(line: Mapping[str, Any]) -> Curation | None:
    trajectory = line["trajectory"]
    return checked(Curation, trajectory["curation"]) if "curation" in trajectory else None


def to_export(episode: Episode) -> dict[str, Any]:
    fields = episode.with_added_conditions().model_dump(
        mode="json", exclude_defaults=True, exclude_computed_fields=True
    )
    opening = fields["decisions"][0]
    for key in _OPENING_KEYS:
        if key in opening:
            fields[key] = opening.pop(key)
    case = {key: fields.pop(key) for key in _CASE_KEYS if key in fields}
    return {**case, "trajectory": {"format": EXPORT_FORMAT, **fields}}


def from_export(line: Mapping[str, Any], *, scrub_secrets: bool) -> Episode:
    """Read an exported line back, with the checks that any write gets."""
    trajectory = line["trajectory"]
    if not isinstance(trajectory, Mapping) or trajectory.get("format") not in _READABLE_FORMATS:
        message = f"is not in export format {EXPORT_FORMAT}; a newer casegraph may read it"
        raise FieldError([("trajectory", message)])
    case_fields = {key: value for key, value in line.items() if key != "trajectory"}
    case = accept(_ExportedCase, case_fields, scrub_secrets=scrub_secrets)

    fields = {key: value for key, value in trajectory.items() if key not in _BESIDE_THE_EPISODE}
    fields.update({key: getattr(case, key) for key in _CASE_KEYS if key not in _OPENING_KEYS})
    episode = accept(Episode, fields, scrub_secrets=scrub_secrets)
    _check_decisions(episode)
    _check_retractions(episode)
    _check_findings(episode)

    opening, *later = episode.decisions
    opening = opening.model_copy(update={"text": case.text, "conditions": case.conditions})
    if not (opening.text or opening.conditions or opening.window):
        raise FieldError([("", "a case needs text or conditions, or telemetry")])
    episode = episode.model_copy(update={"decisions": (opening, *later)})
    _check_readings(episode)
    return _as_stored(episode)


def _check_decisions(episode: Episode) -> None:
    opening, *later = episode.decisions
    ids = {decision.id for decision in later if not decision.id.endswith(OPENING)}
    if opening.id != episode.id + OPENING or len(ids) < len(later):
        raise _bad_decisions(f"ids must be distinct, and the first {episode.id + OPENING!r}")
    for decision in later:
        try:
            held = known_conditions(decision.conditions)
        except ValueError as error:
            raise _bad_decisions(f"{decision.id!r}: {error}") from None
        if set(decision.added) - held.keys():
            raise _bad_decisions(
                f"{decision.id!r}: `added` names a condition that it does not hold"
            )


def _check_readings(episode: Episode) -> None:
    for position, decision in enumerate(episode.decisions):
        read = decision.telemetry
        if read is None:
            continue
        given = decision.added if position else decision.conditions
        if not set(read.conditions) <= set(given):
            raise _bad_decisions(f"{decision.id!r}: its telemetry names a condition that it lacks")
        numbers = [signal.strength for signal in read.signals]
        numbers += [value for traits in read.traits.values() for value in traits.values()]
        if not all(abs(number) <= MAX_MAGNITUDE for number in numbers):
            raise _bad_decisions(f"{decision.id!r}: its telemetry's numbers must be finite")


def _check_retractions(episode: Episode) -> None:
    opening, *later = episode.decisions
    if opening.rules_out or opening.retracts or opening.retracted:
        raise _bad_decisions("the opening cannot rule out, retract or be retracted")
    standing: set[str] = set()
    for decision in later:
        if decision.retracts is None:
            standing.add(decision.id)
        elif decision.retracts in standing:
            standing.remove(decision.retracts)
        else:
            raise _bad_decisions(f"{decision.id!r}: `retracts` names no earlier step that stands")


def _check_findings(episode: Episode) -> None:
    if bool(episode.cause) != bool(episode.confirmations):
        message = "must come with a confirmation; to add one, remove `trajectory` and use --update"
        raise FieldError([("cause", message)])
    findings = episode.proposals + episode.confirmations
    if any(finding.after > len(episode.decisions) for finding in findings):
        raise FieldError([("trajectory", "a finding comes after more decisions than there are")])


def _as_stored(episode: Episode) -> Episode:
    episode = episode.with_known_conditions()
    if episode != episode.with_added_conditions().with_known_conditions():
        raise _bad_decisions("a step changes a condition that its `added` does not name")
    if episode.cause and not episode.decisions[0].confirmed:
        episode = with_confirmed_steps(episode)
    if not marks_are_consistent(episode):
        raise _bad_decisions(
            "`confirmed` needs a cause, and may mark only the first steps and their outcomes"
        )
    return episode


def _bad_decisions(message: str) -> FieldError:
    return FieldError([("trajectory.decisions", message)])
