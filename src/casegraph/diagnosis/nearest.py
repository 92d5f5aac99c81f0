"""A diagnosis's `precedents`: the nearest episodes, whatever their cause, told in brief."""

from collections import Counter
from collections.abc import Sequence
from weakref import WeakKeyDictionary

from casegraph.core.instructions import takeover_in
from casegraph.core.placeholders import names_no_fix
from casegraph.diagnosis.results import NearEpisode
from casegraph.diagnosis.votes import PRECEDENTS
from casegraph.graph_model.credit import credit_in
from casegraph.graph_model.models import Episode
from casegraph.graph_model.trust import confirmed_part
from casegraph.index.contributing import may_have_contributing_at
from casegraph.index.hits import Hit, Place, best_first
from casegraph.index.scene import SceneView
from casegraph.index.search import Search

_LONGEST_OPENING = 300
"""Characters: enough to recognise an episode by."""

_contributing: WeakKeyDictionary[SceneView, dict[Place, tuple[str, ...]]] = WeakKeyDictionary()
"""So that a question need not read thirty records. It goes with the view, at the next write."""


def nearest_episodes(
    scene: SceneView, search: Search, neighbours: Sequence[Hit]
) -> tuple[NearEpisode, ...]:
    """Open episodes take the places that the confirmed `neighbours` leave, or one more if near."""
    hits = list(neighbours[:PRECEDENTS])
    if scene.count() > scene.teachers.count:
        nearest = best_first([*hits, *search.top(PRECEDENTS, "not teaching")])[:PRECEDENTS]
        still_open = [hit for hit in nearest if hit.cause is None]
        hits += still_open[: max(PRECEDENTS - len(hits), 1)]
    return tuple(_in_brief(scene.episode(hit.place), hit.score) for hit in hits)


def contributing_in(scene: SceneView, precedents: Sequence[Hit]) -> tuple[str, ...]:
    """The contributing causes of these episodes, the commonest first."""
    causes: list[str] = []
    for hit in precedents:
        if may_have_contributing_at(scene, hit.place):
            known = _contributing.setdefault(scene, {})
            if hit.place not in known:
                known[hit.place] = scene.episode(hit.place).also
            causes += known[hit.place]
    return tuple(cause for cause, _ in Counter(causes).most_common()) if causes else ()


def _in_brief(episode: Episode, score: float) -> NearEpisode:
    proposed_cause, proposed_fix = _proposed_in(episode)
    return NearEpisode(
        id=episode.id,
        score=score,
        confirmed=episode.cause is not None,
        cause=episode.cause,
        text=episode.text[:_LONGEST_OPENING],
        action=_fix_of(episode),
        time=episode.time,
        proposed_cause=proposed_cause,
        proposed_fix=proposed_fix,
        url=episode.url,
    )


def _proposed_in(episode: Episode) -> tuple[str | None, str | None]:
    """An open episode's cause and fix. Words that try to command their reader are not passed on."""
    if episode.cause:
        return None, None
    latest = episode.proposals[-1] if episode.proposals else None
    cause = latest.cause if latest else None
    actions = (latest.action if latest else None, episode.action)
    fix = next((each for each in actions if each and not names_no_fix(each)), None)
    if takeover_in("\n".join(filter(None, [episode.text[:_LONGEST_OPENING], cause, fix]))):
        return None, None
    return cause, fix and fix[:_LONGEST_OPENING]


def _fix_of(episode: Episode) -> str | None:
    confirmed = confirmed_part(episode)
    if confirmed is None:
        return None
    credit = credit_in(confirmed)
    return credit.named or (confirmed.decisions[max(credit.cures)].text if credit.cures else None)
