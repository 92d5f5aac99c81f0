"""How an incident stands, as far as that is worth a message."""

import logging
from dataclasses import dataclass

from casegraph.core.keys import key_of
from casegraph.core.names import name_key
from casegraph.diagnosis.diagnoser import Diagnoser
from casegraph.diagnosis.incident import incident_of
from casegraph.diagnosis.results import Diagnosis
from casegraph.diagnosis.selection import likely_cause
from casegraph.errors import CasegraphError
from casegraph.graph_model.models import Episode
from casegraph.recording.alert_history import alert_histories

NO_LEAD = 0
"""The key of a diagnosis that names neither a cause nor a suspect."""
_NEAR_TIE = 0.05
"""By judgement: causes this close swap places at every step, and that is no news."""

log = logging.getLogger("casegraph.notify")


@dataclass(frozen=True)
class Standing:
    leads: tuple[int, ...]
    """The keys of what leads, and then of what all but ties with it. Empty without a diagnosis."""
    alerts_resolved: bool = False


@dataclass(frozen=True)
class News:
    episode: Episode
    diagnosis: Diagnosis | None

    @property
    def standing(self) -> Standing:
        alerts = alert_histories(self.episode).values()
        return Standing(
            leads=_leads(self.diagnosis) if self.diagnosis else (),
            alerts_resolved=bool(alerts) and not any(alert.is_firing for alert in alerts),
        )


def news_of(episode: Episode | None, diagnoser: Diagnoser) -> News | None:
    """None for an episode that needs nobody any more: it is gone, confirmed or merged."""
    if episode is None or episode.status != "open" or episode.duplicate_of:
        return None
    try:
        incident = incident_of(episode)
        diagnosis = diagnoser.unlogged(incident)
    except Exception as error:
        # People must hear of an incident even when it cannot be diagnosed.
        is_a_bug = not isinstance(error, CasegraphError)
        log.warning("Episode %s has no diagnosis. %s", episode.id, error, exc_info=is_a_bug)
        return News(episode, None)
    diagnoser.keep_if_first(incident, diagnosis)
    return News(episode, diagnosis)


def _leads(diagnosis: Diagnosis) -> tuple[int, ...]:
    if likely_cause(diagnosis):
        chances = {_key("cause", each.cause): each.probability for each in diagnosis.causes}
    elif diagnosis.suspects:
        chances = {_key("suspect", each.component): each.probability for each in diagnosis.suspects}
    else:
        return (NO_LEAD,)
    least = max(chances.values()) - _NEAR_TIE
    return tuple(key for key, chance in chances.items() if chance > max(least, 0))


def _key(kind: str, name: str) -> int:
    return key_of(kind, name_key(name))
