"""Turns the components' scores into suspects, each with its probability and its signals."""

from collections import defaultdict
from collections.abc import Collection, Mapping

import numpy as np

from casegraph.core.postings import Floats
from casegraph.core.softmax import softmax
from casegraph.graph_model.component_names import Names
from casegraph.graph_model.signals import CLEAR, Signal, Suspect, Telemetry
from casegraph.telemetry.suspects.lineup import WEIGHTS, Lineup, lineup_of

MOST_SUSPECTS = 10
_MOST_SIGNALS = 5
_LIKELY_WITHOUT_A_SIGNAL = 0.1
SCORE_OF_NOBODY = WEIGHTS["change"] * CLEAR
"""The fault may lie in nothing that was measured. That is as likely as a barely clear change."""
_MISLED = 0.05
"""The chance that the telemetry points the wrong way, however strongly. By judgement."""
_FLATTENING = 0.25
"""What the scores are worth then."""


def rank(telemetry: Telemetry, alert_text: str = "") -> list[Suspect]:
    """With no history, the likeliest first. None if nothing stands out."""
    lineup = lineup_of(telemetry, alert_text)
    if not lineup.evidence.has_a_clear_change():
        return []
    chances = dict(zip(lineup.components, chances_of(lineup.scores()).tolist(), strict=True))
    return suspects_among(chances, telemetry, lineup)


def chances_of(scores: Floats, nobody: float = SCORE_OF_NOBODY) -> Floats:
    """What they lack of 1 is the chance that the fault is in none of the components."""
    all_scores = np.append(scores, nobody)
    sharp = softmax(all_scores)
    # When the leader is the wrong one, the others still come in their order.
    chances: Floats = (1 - _MISLED) * sharp + _MISLED * softmax(all_scores * _FLATTENING)
    return chances[:-1]


def suspects_among(
    chances: Mapping[str, float],
    telemetry: Telemetry,
    lineup: Lineup,
    of_likely_causes: Collection[str] = (),
) -> list[Suspect]:
    """Those that have a signal to show, or that are likely for a reason that can be told."""
    own: dict[str, list[Signal]] = defaultdict(list)
    for signal in telemetry.signals:
        own[signal.place].append(signal)
    suspects: list[Suspect] = []
    for component in sorted(chances, key=lambda component: (-chances[component], component)):
        chance = chances[component]
        if len(suspects) == MOST_SUSPECTS:
            break
        if not own[component] and chance < _LIKELY_WITHOUT_A_SIGNAL:
            continue
        signals = (*own[component], *_naming(component, telemetry))[:_MOST_SIGNALS]
        reason = None if signals else _indirect_reason(component, telemetry, lineup)
        if not signals and not reason and component in of_likely_causes:
            reason = "the likeliest known causes lie in it"
        if signals or reason:
            suspects.append(
                Suspect(component=component, probability=chance, signals=signals, reason=reason)
            )
    return suspects


def _indirect_reason(component: str, telemetry: Telemetry, lineup: Lineup) -> str | None:
    """What speaks against a component that has no signal."""
    if telemetry.traits.get(component, {}).get("traces.failing"):
        return "its requests were the first to fail in their traces"
    callers = {caller for caller, callee in lineup.calls if callee == component}
    for signal in telemetry.signals:
        if signal.place in callers:
            return f"it is called by {signal.place}, where {signal.text}"
    return None


def _naming(component: str, telemetry: Telemetry) -> list[Signal]:
    """The log lines of others that name it, if they count against it."""
    if not telemetry.traits.get(component, {}).get("logs.blamed"):
        return []
    names = Names([component])
    return [
        signal
        for signal in telemetry.signals
        if signal.source == "logs" and signal.component != component and names.first_in(signal.text)
    ]
