"""An episode as one HTML page that needs no script and loads nothing."""

from typing import Any

from casegraph.api.trajectory_page_graph import trajectory_graph
from casegraph.api.trajectory_page_timeline import timeline
from casegraph.diagnosis.results import Diagnosis
from casegraph.graph_model.models import Episode
from casegraph.graph_model.read_conditions import given_so_far
from casegraph.pages.rendering import render
from casegraph.recording.alert_history import alert_histories


def to_html(episode: Episode, diagnosis: Diagnosis | None = None) -> str:
    return render(
        "incident/saved.html",
        **heading_of(episode),
        diagnosis=diagnosis,
        graph=trajectory_graph(episode),
        entries=list(timeline(episode)),
    )


def heading_of(episode: Episode) -> dict[str, Any]:
    """What the top of an episode's page shows, here and in the console."""
    return {"episode": episode, "conditions": given_so_far(episode), "firing": is_firing(episode)}


def is_firing(episode: Episode) -> bool | None:
    """Whether any of its alerts still is. None if it has no alerts."""
    histories = alert_histories(episode).values()
    return any(history.is_firing for history in histories) if histories else None
