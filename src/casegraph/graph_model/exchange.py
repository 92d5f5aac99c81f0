"""The export form: a case's keys, plus the rest of the episode under `trajectory`."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from casegraph.core.validation import FieldError, checked
from casegraph.core.values import known_conditions
from casegraph.graph_model.curation import Curation
from casegraph.graph_model.format_1 import with_confirmed_steps
from casegraph.graph_model.inputs import Case, accept
from casegraph.graph_model.models import OPENING, Episode
from casegraph.graph_model.trust import marks_are_consistent

EXPORT_FORMAT = 2
_READABLE_FORMATS = (1, 2)
"""In format 1 a step repeated every earlier condition, and did not say whether it was confirmed."""
_CASE_KEYS = (
    "id",
    "scene",
    "time",
    "owner",
    "agent",
    "text",
    "conditions",
    "cause",
    "detail",
    "action",
    "url",
)


def export_lines(episodes: Iterable[Episode], curation: Curation) -> Iterator[dict[str, Any]]:
    """A scene's aliases and ignored conditions travel with its first episode, so that every line is a case."""
    begun = set()
    for episode in episodes:
        line = to_export(episode)
        if episode.scene not in begun:
            begun.add(episode.scene)
            if decided := curation.of_scene(episode.scene).model_dump(
                mode="json", exclude_defaults=True
            ):
                line["trajectory"]["curation"] = decided
        yield line


def curation_in(line: Mapping[str, Any]) -> Curation | None:
    return (
        checked(Curation, line["trajectory"]["curation"])
        if "curation" in line["trajectory"]
        else None
    )


def to_export(episode: Episode) -> dict[str, Any]:
    rest = episode.with_added_conditions().model_dump(
        mode="json", exclude_defaults=True, exclude_computed_fields=True
    )
    opening = rest["decisions"][0]
    rest |= {key: opening.pop(key) for key in ("text", "conditions") if key in opening}
    case = {key: rest.pop(key) for key in (*_CASE_KEYS, "metadata") if key in rest}
    return case | {"trajectory": {"format": EXPORT_FORMAT, **rest}}


def from_export(fields: Mapping[str, Any], *, scrub_secrets: bool) -> Episode:
    """Read an exported line back, with the checks that any write gets."""
    trajectory = fields["trajectory"]
    if not isinstance(trajectory, Mapping) or trajectory.get("format") not in _READABLE_FORMATS:
        raise FieldError(
            [
                (
                    "trajectory",
                    f"is not in export format {EXPORT_FORMAT}; a newer casegraph may read it",
                )
            ]
        )
    case = accept(
        Case,
        {key: fields[key] for key in fields.keys() - {"trajectory"}},
        scrub_secrets=scrub_secrets,
    )
    rest = {key: value for key, value in trajectory.items() if key not in ("format", "curation")}
    top = {
        key: getattr(case, key)
        for key in (*_CASE_KEYS, "metadata")
        if key not in ("text", "conditions")
    }
    episode = accept(Episode, rest | top, scrub_secrets=scrub_secrets)

    opening = episode.decisions[0].model_copy(
        update={"text": case.text, "conditions": case.conditions}
    )
    ids = [decision.id for decision in episode.decisions]
    if (
        ids[0] != episode.id + OPENING
        or len(set(ids)) < len(ids)
        or any(id.endswith(OPENING) for id in ids[1:])
    ):
        raise FieldError(
            [
                (
                    "trajectory.decisions",
                    f"ids must be distinct, and the first {episode.id + OPENING!r}",
                )
            ]
        )
    for decision in episode.decisions[1:]:
        try:
            if set(decision.added) - known_conditions(decision.conditions).keys():
                raise ValueError("`added` names a condition that it does not hold")
        except ValueError as error:
            raise FieldError([("trajectory.decisions", f"{decision.id!r}: {error}")]) from None
    if bool(episode.cause) != bool(episode.confirmations):
        message = "must come with a confirmation; to add one, remove `trajectory` and use --update"
        raise FieldError([("cause", message)])
    if any(finding.after > len(ids) for finding in episode.proposals + episode.confirmations):
        raise FieldError([("trajectory", "a finding comes after more decisions than there are")])
    return _as_stored(episode.model_copy(update={"decisions": (opening, *episode.decisions[1:])}))


def _as_stored(episode: Episode) -> Episode:
    episode = episode.with_known_conditions()
    if episode != episode.with_added_conditions().with_known_conditions():
        message = "a step changes a condition that its `added` does not name"
        raise FieldError([("trajectory.decisions", message)])
    if episode.cause and not episode.decisions[0].confirmed:
        episode = with_confirmed_steps(episode)
    if not marks_are_consistent(episode):
        message = "`confirmed` needs a cause, and may mark only the first steps and their outcomes"
        raise FieldError([("trajectory.decisions", message)])
    return episode
