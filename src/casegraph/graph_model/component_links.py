"""What ties an episode to the components that it shares with its scene."""

from collections import defaultdict

from casegraph.graph_model.component_names import Names
from casegraph.graph_model.models import Decision, Episode
from casegraph.graph_model.signals import CLEAR


def components_at(step: Decision) -> dict[str, list[str]]:
    """Those in the step's call graph or with a clear signal, each with the ones that it calls."""
    if step.telemetry is None or step.retracted:
        return {}
    callees: dict[str, list[str]] = defaultdict(list)
    for caller, callee in sorted(set(step.telemetry.calls)):
        callees[caller].append(callee)
        callees.setdefault(callee, [])
    for signal in step.telemetry.signals:
        if signal.component and signal.strength >= CLEAR:
            callees.setdefault(signal.component, [])
    return dict(callees)


def component_at_fault(episode: Episode) -> str | None:
    """Where the confirmed cause lay, in the spelling of the episode's telemetry."""
    if episode.cause is None:
        return None
    telemetry = episode.telemetry_when_confirmed
    if telemetry is None and episode.component is None:
        return None
    components = set()
    if telemetry:
        components = {*telemetry.traits, *(name for call in telemetry.calls for name in call)}
    return Names(components).at_fault(episode.cause, episode.component)


def may_have_components(episode: Episode) -> bool:
    return episode.component is not None or any(step.telemetry for step in episode.decisions)
