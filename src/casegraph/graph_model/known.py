"""How an episode's conditions add up from step to step."""

from typing import NamedTuple

from casegraph.core.values import Conditions
from casegraph.graph_model.signals import Telemetry


class Known(NamedTuple):
    conditions: Conditions
    read: frozenset[str] = frozenset()
    """The names of those that the latest reading of telemetry found, and no caller gave since."""

    def after(self, added: Conditions, telemetry: Telemetry | None) -> "Known":
        """A later value wins. A reading covers all the telemetry so far, and replaces the last."""
        if telemetry is None:
            return Known(self.conditions | added, self.read.difference(added))
        given = {name: value for name, value in self.conditions.items() if name not in self.read}
        return Known(given | added, frozenset(telemetry.conditions))


def known_at_first(conditions: Conditions, telemetry: Telemetry | None) -> Known:
    return Known({}).after(conditions, telemetry)
