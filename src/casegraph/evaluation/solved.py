"""A case as it stood when its cause was first confirmed. What came later may give that away."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from datetime import datetime
from typing import Any, NamedTuple

from casegraph.core.values import EPOCH, Conditions
from casegraph.graph_model import steps
from casegraph.graph_model.component_links import component_at_fault
from casegraph.graph_model.curation import Curation
from casegraph.graph_model.exchange import to_export
from casegraph.graph_model.inputs import Case, GivenDecision, GivenFinding
from casegraph.graph_model.known import Known
from casegraph.graph_model.models import CHECK, Episode
from casegraph.graph_model.signals import Telemetry


class Stage(NamedTuple):
    """What one step of an investigation found out."""

    conditions: Conditions
    empty: tuple[str, ...] = ()
    """The conditions that it looked at, and found nothing."""
    telemetry: Telemetry | None = None

    def without(self, names: Collection[str]) -> "Stage":
        kept = {name: value for name, value in self.conditions.items() if name not in names}
        telemetry = self.telemetry
        if telemetry:
            read = tuple(name for name in telemetry.conditions if name in kept)
            telemetry = telemetry.model_copy(update={"conditions": read})
        return Stage(kept, tuple(name for name in self.empty if name not in names), telemetry)


class Solved(NamedTuple):
    """A case with a confirmed cause."""

    id: str
    scene: str
    time: datetime | None
    confirmed_at: datetime | None
    text: str
    stages: tuple[Stage, ...]
    """The opening comes first."""
    cause: str
    component: str | None = None
    """Where the fault lay, if that was said or the cause names it."""

    @classmethod
    def of(cls, episode: Episode, has_time: bool) -> "Solved":
        assert episode.cause
        confirmation = episode.confirmations[0]
        later = episode.with_added_conditions().steps_when_confirmed()
        decisions = [episode.decisions[0], *later.values()]
        return cls(
            id=episode.id,
            scene=episode.scene,
            time=episode.time if has_time else None,
            confirmed_at=confirmation.time if has_time else None,
            text=episode.text,
            stages=tuple(Stage(each.conditions, each.empty, each.telemetry) for each in decisions),
            cause=episode.cause,
            component=component_at_fault(episode),
        )

    @property
    def conditions(self) -> Conditions:
        """All that were found, each with its latest value."""
        known = Known({})
        for stage in self.stages:
            known = known.after(stage.conditions, stage.telemetry)
        return known.conditions

    @property
    def telemetry(self) -> Telemetry | None:
        """The latest reading."""
        return next((stage.telemetry for stage in reversed(self.stages) if stage.telemetry), None)

    @property
    def read_conditions(self) -> Conditions:
        """Those that were read in its telemetry."""
        found = self.conditions
        return {name: found[name] for name in self.telemetry.conditions} if self.telemetry else {}

    @property
    def given_conditions(self) -> Conditions:
        read = self.read_conditions
        return {name: value for name, value in self.conditions.items() if name not in read}

    @property
    def empty(self) -> tuple[str, ...]:
        """The conditions that were looked at, and never found."""
        found = self.conditions
        looked_at = (name for stage in self.stages for name in stage.empty)
        return tuple(dict.fromkeys(name for name in looked_at if name not in found))

    @property
    def is_blank(self) -> bool:
        """As a case may be once its conditions are ignored. No memory would take it."""
        return not self.text and not self.conditions

    def as_row(self) -> dict[str, Any]:
        """In a form that `import_cases` reads. It must not be blank."""
        stages = list(self.stages)
        while not self.text and not stages[0].conditions:
            # An episode cannot open with nothing, so it opens at its first finding.
            del stages[0]
        opening, *later = stages
        row: dict[str, Any] = {
            "id": self.id,
            "scene": self.scene,
            "time": self.time,
            "text": self.text,
            "conditions": opening.conditions,
        }
        if not later and not opening.telemetry:
            return {**row, "cause": self.cause, "component": self.component}
        return to_export(self._investigated(Case(**row), stages))

    def _investigated(self, opening: Case, stages: list[Stage]) -> Episode:
        """The steps' own texts are left out, as diagnosis never reads them."""
        time = self.time or EPOCH
        episode = steps.open_episode(opening, self.id, opening.write_hash(), time)
        for number, stage in enumerate(stages[1:], start=1):
            check = GivenDecision(
                text="", decision_type=CHECK, conditions=stage.conditions, empty=stage.empty
            )
            episode = steps.decide(episode, check, f"{self.id}#{number}", time)
        with_telemetry = (
            step.model_copy(update={"telemetry": stage.telemetry})
            for step, stage in zip(episode.decisions, stages, strict=True)
        )
        episode = episode.with_decisions(with_telemetry)
        finding = GivenFinding(cause=self.cause, component=self.component, time=self.confirmed_at)
        return steps.resolve(episode, finding, Curation(), steps.IMPORTER, time)


def by_scene(cases: Sequence[Solved]) -> dict[str, list[Solved]]:
    scenes = defaultdict(list)
    for case in cases:
        scenes[case.scene].append(case)
    return scenes
