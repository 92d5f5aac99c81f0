"""What is asked of a diagnosis: an incident, and all that has been tried since it began."""

from dataclasses import replace
from typing import Annotated, Any, NamedTuple

from pydantic import Field

from casegraph.core.validation import checked
from casegraph.core.values import MAX_DECISIONS, CauseName, Conditions, Name, Text
from casegraph.graph_model.empty_checks import EmptyChecks
from casegraph.graph_model.models import Episode
from casegraph.graph_model.progress import measured_in, progress_of
from casegraph.graph_model.renames import Renames
from casegraph.graph_model.signals import Telemetry
from casegraph.index.query import Filter
from casegraph.recall.questions import MAX_K, Question

Texts = Annotated[tuple[Text, ...], Field(max_length=MAX_DECISIONS)]


class Success(NamedTuple):
    action: str
    is_said_to_fix: bool


class Incident(Question):
    k: Annotated[int, Field(ge=1, le=MAX_K)] = 10
    costs: dict[Name, Annotated[float, Field(ge=0)]] = Field(default_factory=dict)
    """Of checks by their condition, and of fixes by their action."""
    empty: EmptyChecks = ()
    """The conditions that were looked at, with nothing found."""
    failed: Texts = ()
    """The actions that did not work, each as often as it was tried."""
    worked: Texts = ()
    ruled_out: Annotated[tuple[CauseName, ...], Field(max_length=MAX_DECISIONS)] = ()
    findings: Texts = ()
    """What has been found since the opening, in words."""
    telemetry: Telemetry | None = None
    """What was read in its telemetry. The conditions that were read are among `conditions`."""

    def filter(self) -> Filter:
        return replace(super().filter(), late_steps=False)

    def in_present_names(self, scene: str, renames: Renames) -> "Incident":
        if scene not in renames.conditions:
            return self
        renamed = {
            "conditions": renames.of_conditions(scene, self.conditions),
            "costs": renames.of_conditions(scene, self.costs),
            "empty": tuple(renames.condition(scene, name) for name in self.empty),
        }
        return self.model_copy(update=renamed)

    def success(self) -> Success | None:
        """The action that may have ended the incident."""
        return Success(self.worked[-1], is_said_to_fix=True) if self.worked else None

    def measurements(self) -> Conditions:
        """Results of looks. Each is a condition if its scene has one of that name."""
        return {}


class _IncidentOfAnEpisode(Incident):
    """An episode knows the order of its attempts, and how each verdict was given."""

    latest_success: Success | None = None
    measured: dict[str, Any] = Field(default_factory=dict)

    def measurements(self) -> Conditions:
        return self.measured

    def success(self) -> Success | None:
        return self.latest_success


def incident_of(episode: Episode, **fields: Any) -> Incident:
    """Its opening text and all that its steps have shown. It is not its own precedent."""
    progress = progress_of(episode)
    known: dict[str, Any] = {
        "text": episode.text,
        "scene": episode.scene,
        "conditions": episode.decisions[-1].conditions,
        "empty": episode.empty_checks,
        "failed": progress.failed,
        "worked": progress.worked,
        "ruled_out": progress.ruled_out,
        "findings": progress.findings,
        "measured": measured_in(episode),
        "telemetry": episode.telemetry,
    }
    if progress.latest_success:
        known["latest_success"] = Success(progress.latest_success, progress.is_fixed)
    return checked(_IncidentOfAnEpisode, {**known, **fields, "exclude": episode.id})
