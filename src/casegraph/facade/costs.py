"""`memory.costs`: what each check and each fix costs in a scene."""

from collections.abc import Mapping
from typing import Annotated

from pydantic import Field

from casegraph.core.validation import Model, checked
from casegraph.core.values import MAX_CONDITIONS
from casegraph.curation.costs import CostNames
from casegraph.errors import NotFoundError, did_you_mean
from casegraph.facade.causes import one_scene
from casegraph.graph_model.action_names import Wording
from casegraph.graph_model.curation import Cost, Curation
from casegraph.recording.curating import curate, known_wordings
from casegraph.recording.writer import Writer


class _Costs(Model):
    costs: Annotated[dict[Wording, Cost | None], Field(max_length=MAX_CONDITIONS)]


class Costs:
    def __init__(self, writer: Writer) -> None:
        self._writer = writer

    def get(self, scene: str | None = None) -> dict[str, float]:
        """The stored costs, of checks by their condition and of fixes by their action."""
        held, curation = one_scene(self._writer.index, scene)
        return dict(curation.costs.get(held.name, {}))

    def set(self, scene: str | None, costs: Mapping[str, float | None]) -> dict[str, float]:
        """Store these beside the others, and return them all.

        Infinity means never, and None removes a cost. Each name is one of the scene's conditions
        or actions.
        """
        given = checked(_Costs, {"costs": costs}).costs
        held, curation = one_scene(self._writer.index, scene)
        names = CostNames(held, known_wordings(held, curation))
        stored = {names.key(name): name for name in curation.costs.get(held.name, {})}
        changes = {}
        for name, cost in given.items():
            spelling = names.spelling(name) or stored.get(names.key(name))
            if spelling is None:
                hint = did_you_mean(name, names.all())
                hint = hint or " The cost of a borrowed fix is set in the scene that lends it."
                raise NotFoundError(
                    f"Scene {held.name!r} has no condition or action {name!r}.{hint}"
                )
            changes[names.key(spelling)] = spelling, cost

        def change(old: Curation) -> Curation:
            before = old.costs.get(held.name, {})
            kept = {name: cost for name, cost in before.items() if names.key(name) not in changes}
            added = {name: cost for name, cost in changes.values() if cost is not None}
            return old.with_costs(held.name, kept | added)

        return dict(curate(self._writer, change).costs.get(held.name, {}))
