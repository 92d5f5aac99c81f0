"""A commit as the statements that write it, each with its parameters."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from casegraph.cypher import query
from casegraph.graph_model.component_links import (
    component_at_fault,
    components_at,
    may_have_components,
)
from casegraph.graph_model.curation import CURATION_KEY, Curation, read_curation
from casegraph.graph_model.links import Link, draw_alike, links_of
from casegraph.graph_model.models import Episode
from casegraph.graph_model.projection import (
    Properties,
    cause_links,
    decision_tree,
    episode_node,
    reflection_node,
)
from casegraph.graph_model.read_conditions import with_readings_told_once
from casegraph.graph_model.trust import as_counted
from casegraph.stores.neo4j_weight import abridged, check_weights, weight_from
from casegraph.stores.store import Commit, EpisodeWrite, StoredEpisode

_FEWEST_TO_CREATE = 10
"""Below this, create.cypher saves less than its round trip costs."""


class Statement(NamedTuple):
    text: str
    given: dict[str, Any]


class _Write(NamedTuple):
    stored: StoredEpisode
    episode: Episode
    """As `as_counted` gives it, with each reading told once."""
    drawn: Episode
    links: list[Link]
    at_fault: str | None
    """The component in which its confirmed cause lay."""
    is_new: bool
    kept: int
    """How many of its first steps are in the graph already, unchanged."""


def statements_of(tenant: str, commit: Commit, curation: Curation) -> Iterator[Statement]:
    """`curation` is the tenant's before the commit."""
    writes = [_prepared(write, curation) for write in commit.episodes]
    weights = [weight_from(episode, 0) for episode in commit.removed]
    weights += [weight_from(write.episode, write.kept) for write in writes]
    check_weights(weights)

    created, saved = [], []
    for write in writes:
        if len(writes) >= _FEWEST_TO_CREATE and _is_bare(write):
            created.append(write)
        else:
            saved.append(write)

    removed = [episode.id for episode in commit.removed]
    pruned = [{"id": write.stored.id, "keep": write.kept} for write in saved if not write.is_new]
    pruned += [{"id": id, "keep": 0} for id in removed]
    replaced = [*commit.removed, *(write.before for write in commit.episodes if write.before)]
    located = {episode.id for episode in replaced if may_have_components(episode)}
    if located:
        rows = [row for row in pruned if row["id"] in located]
        yield Statement(query("unlink_components"), {"tenant": tenant, "episodes": rows})
    if pruned:
        yield Statement(query("unlink", "prune"), {"tenant": tenant, "episodes": pruned})
    if removed or commit.unset:
        yield Statement(
            query("remove"), {"tenant": tenant, "episodes": removed, "entries": [*commit.unset]}
        )
    if created:
        yield Statement(query("create"), {"tenant": tenant, "groups": _groups(tenant, created)})
    given = {
        "tenant": tenant,
        "seq": commit.head.seq,
        "digest": commit.head.digest,
        "moves_links": moves_links(commit, curation),
        "entries": [entry._asdict() for entry in commit.entries],
        "episodes": [_tree(tenant, write) for write in saved],
    }
    yield Statement(query("save"), given)
    linked = [_links(write.episode, write.links, write.kept) for write in writes if write.links]
    if linked:
        yield Statement(query("link"), {"tenant": tenant, "episodes": linked})
    placed = [row for row in map(_components, writes) if row["at_fault"] or row["steps"]]
    if placed:
        yield Statement(query("link_components"), {"tenant": tenant, "episodes": placed})


def relinking(tenant: str, episodes: Sequence[Episode], curation: Curation) -> Iterator[Statement]:
    """Draws all the links of these episodes again, and leaves the rest of their graphs alone."""
    check_weights([weight_from(episode, 0) for episode in episodes])
    unlinked = [{"id": episode.id, "keep": 0} for episode in episodes]
    yield Statement(query("unlink"), {"tenant": tenant, "episodes": unlinked})
    linked = [_links(episode, links_of(episode, curation), kept=0) for episode in episodes]
    yield Statement(query("link"), {"tenant": tenant, "episodes": linked})


def moves_links(commit: Commit, before: Curation) -> bool:
    """Whether the commit merges or splits actions or causes."""
    entries = {entry.key: entry for entry in commit.entries}
    if CURATION_KEY not in entries and CURATION_KEY not in commit.unset:
        return False
    return not draw_alike(before, read_curation(entries))


def _links(episode: Episode, links: Sequence[Link], kept: int) -> Properties:
    """For link.cypher, by type. The first `kept` steps have theirs already."""
    by_type: Properties = {"TRIED": [], "FIXED_BY": [], "RULED_OUT": []}
    for link in links:
        row = {"target": link.target, "properties": link.properties()}
        if link.position is None:
            by_type[link.type].append(row)
        elif link.position >= kept:
            by_type[link.type].append({**row, "step": episode.decisions[link.position].id})
    return {"id": episode.id, "scene": episode.scene, "count": len(links), **by_type}


def _components(write: _Write) -> Properties:
    """For link_components.cypher. The steps that are kept have their links already."""
    steps = []
    for step in write.drawn.decisions[write.kept :]:
        seen = [{"name": name, "callees": callees} for name, callees in components_at(step).items()]
        if seen:
            steps.append({"id": step.id, "components": seen})
    return {
        "id": write.episode.id,
        "scene": write.episode.scene,
        "at_fault": [write.at_fault] if write.at_fault else [],
        "steps": steps,
    }


def _prepared(write: EpisodeWrite, curation: Curation) -> _Write:
    whole = write.after or write.stored.episode()
    counted = as_counted(whole)
    episode = with_readings_told_once(counted)
    return _Write(
        stored=write.stored,
        episode=episode,
        drawn=abridged(episode),
        links=links_of(whole, curation),
        at_fault=component_at_fault(whole),
        is_new=write.before is None,
        kept=_common_steps(as_counted(write.before), counted) if write.before else 0,
    )


def _is_bare(write: _Write) -> bool:
    """New, with only an opening and perhaps a confirmed cause, as most imported cases are."""
    episode = write.episode
    opening_and_cause = 2 if episode.cause else 1
    return (
        write.is_new
        and not episode.proposals
        and _count_nodes(episode) == opening_and_cause
        and episode.decisions[0].time == episode.time
    )


def _groups(tenant: str, writes: Sequence[_Write]) -> list[Properties]:
    """For create.cypher: by scene and cause, so that each cause is looked up once."""
    groups = defaultdict(list)
    for write in writes:
        episode = write.drawn
        node = _node(tenant, write)
        opening = decision_tree(episode.decisions[0], 0)["node"] | {"tenant": tenant}
        # The driver takes longer to pack a datetime than all the other properties together.
        del node["time"], opening["timestamp"]
        row = {"node": node, "opening": opening, "time": episode.time.isoformat()}
        groups[episode.scene, episode.cause].append(row)
    return [
        {"scene": scene, "causes": [cause] if cause else [], "rows": rows}
        for (scene, cause), rows in groups.items()
    ]


def _tree(tenant: str, write: _Write) -> Properties:
    """For save.cypher: the episode, and all that hangs from it but the decisions that are kept."""
    episode, kept = write.drawn, write.kept
    added = enumerate(episode.decisions[kept:], kept)
    return {
        "id": write.stored.id,
        "previous": episode.decisions[kept - 1].id if kept else None,
        "node": _node(tenant, write),
        "decisions": [decision_tree(decision, position) for position, decision in added],
        "reflections": [reflection_node(reflection) for reflection in episode.reflections],
        "causes": cause_links(episode),
    }


def _common_steps(before: Episode, after: Episode) -> int:
    if before.scene != after.scene:
        return 0  # Its steps lead to the actions of another scene now.
    count = 0
    for old, new in zip(before.decisions, after.decisions, strict=False):
        if old != new:
            break
        count += 1
    return count


def _node(tenant: str, write: _Write) -> Properties:
    is_whole = write.drawn is write.episode
    observed = sum(len(components_at(step)) for step in write.drawn.decisions)
    return {
        **episode_node(write.episode),
        **write.stored._asdict(),
        "tenant": tenant,
        "record": write.stored.record.decode(),
        # The audit passes over an abridged graph, of which format 1 may have drawn more.
        "nodes": _count_nodes(write.episode) if is_whole else None,
        "links": len(write.links),
        "components": observed + bool(write.at_fault) or None,
        "abridged": None if is_whole else True,
    }


def _count_nodes(episode: Episode) -> int:
    """How many nodes hang from the episode."""
    steps = sum(1 + len(step.evidence) + len(step.outcomes) for step in episode.decisions)
    outcomes = (outcome for step in episode.decisions for outcome in step.outcomes)
    reflections = len(episode.reflections) + sum(len(each.reflections) for each in outcomes)
    return steps + reflections + len(cause_links(episode))
