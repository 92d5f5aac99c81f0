"""Tells the conditions that callers gave from the hundreds that were read in telemetry.

People and models are shown the first kind, and signals in place of the second.
"""

from casegraph.core.values import Conditions
from casegraph.graph_model.models import OPENING, Decision, Episode
from casegraph.graph_model.signals import Source


def source_of_read(name: str) -> Source:
    """The kind of telemetry in which a condition is read, by the form of its name."""
    if name.startswith("logs.") and " " not in name:
        return "logs"
    return "traces" if name.endswith(" in traces") else "series"


def is_change_of_a_metric(name: str) -> bool:
    """Such as "cart.latency change", which tells a person which metric to get."""
    return name.endswith(" change")


def read_by(step: Decision) -> Conditions:
    """Those that were read in the telemetry that this step brought."""
    names = step.telemetry.conditions if step.telemetry else ()
    return {name: step.conditions[name] for name in names if name in step.conditions}


def given_with(step: Decision) -> Conditions:
    """Those that a caller gave with this step."""
    names = step.conditions if step.id.endswith(OPENING) else step.added
    read = read_by(step)
    return {name: step.conditions[name] for name in names if name not in read}


def given_so_far(episode: Episode) -> Conditions:
    """All that callers gave and that stand, each with its latest value."""
    known = episode.decisions[-1].conditions
    steps = [episode.decisions[0], *episode.standing_steps]
    given = {name for step in steps for name in given_with(step)}
    return {name: value for name, value in known.items() if name in given}


def with_readings_told_once(episode: Episode) -> Episode:
    """No step repeats the conditions that were read at an earlier one."""
    if not any(step.telemetry for step in episode.decisions):
        return episode
    given: set[str] = set()
    steps = []
    for step in episode.decisions:
        given.update(given_with(step))
        known = {name: value for name, value in step.conditions.items() if name in given}
        steps.append(step.model_copy(update={"conditions": known | read_by(step)}))
    return episode.model_copy(update={"decisions": tuple(steps)})
