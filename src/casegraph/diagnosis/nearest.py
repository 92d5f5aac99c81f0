"""A diagnosis's `precedents`: the nearest episodes, whatever their cause, told in brief."""

from collections.abc import Sequence

from casegraph.diagnosis.results import NearEpisode
from casegraph.diagnosis.votes import PRECEDENTS
from casegraph.graph_model.credit import credit_in
from casegraph.graph_model.models import Episode
from casegraph.graph_model.trust import confirmed_part
from casegraph.index.hits import Hit
from casegraph.index.scene import SceneView
from casegraph.index.search import Search

_LONGEST_OPENING = 300
"""Characters: enough to recognise an episode by."""


def nearest_episodes(
    scene: SceneView, search: Search, neighbours: Sequence[Hit]
) -> tuple[NearEpisode, ...]:
    """Open episodes take the places that the confirmed `neighbours` leave, or one more if near."""
    hits = list(neighbours[:PRECEDENTS])
    if scene.count() > scene.teachers.count:
        still_open = [hit for hit in search.top(PRECEDENTS) if hit.cause is None]
        hits += still_open[: max(PRECEDENTS - len(hits), 1)]
    return tuple(_in_brief(scene.episode(hit.place), hit.score) for hit in hits)


def _in_brief(episode: Episode, score: float) -> NearEpisode:
    return NearEpisode(
        id=episode.id,
        score=score,
        confirmed=episode.cause is not None,
        cause=episode.cause,
        text=episode.text[:_LONGEST_OPENING],
        action=_fix_of(episode),
        time=episode.time,
    )


def _fix_of(episode: Episode) -> str | None:
    confirmed = confirmed_part(episode)
    if confirmed is None:
        return None
    credit = credit_in(confirmed)
    return credit.named or (confirmed.decisions[max(credit.cures)].text if credit.cures else None)
