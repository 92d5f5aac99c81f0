"""How much of Neo4j's heap an episode's graph takes to write or delete, counted in properties.

A small record can make a large graph, because each step's node repeats the conditions so far.
"""

from collections.abc import Iterator, Sequence
from itertools import islice

from casegraph.graph_model.component_links import components_at
from casegraph.graph_model.models import Decision, Episode
from casegraph.graph_model.read_conditions import given_with, read_by
from casegraph.stores.store import TooLargeError

MOST_WEIGHT = 300_000
"""Of one transaction. Redrawing an episode of four times this weight exhausts a 1 GB heap."""
_NODE_WEIGHT = 10
"""About what a node has besides its conditions."""
_LINK_WEIGHT = 5
"""Of a link to a component or between two. By judgement, half of a node."""
_CHARACTERS_A_PROPERTY = 50
"""A long value weighs as much as one more property for each of these."""


def weight_from(episode: Episode, position: int) -> int:
    """Of the episode's own node, and of its steps from that position on."""
    return _NODE_WEIGHT + sum(islice(_weights(episode), position, None))


def check_weights(weights: Sequence[int]) -> None:
    """One episode always passes, as `abridged` keeps its graph small enough."""
    if len(weights) > 1 and sum(weights) > MOST_WEIGHT:
        raise TooLargeError("These episodes are too large a graph for one call. Name fewer.")


def abridged(episode: Episode) -> Episode:
    """What is drawn: the episode itself, unless that could not be deleted in one transaction.

    Steps past the limit are then drawn bare. Whether a step is, depends on no later step.
    """
    total = 0
    for position, weight in enumerate(_weights(episode)):
        total += weight
        if total > MOST_WEIGHT:
            whole, rest = episode.decisions[:position], episode.decisions[position:]
            return episode.model_copy(update={"decisions": (*whole, *map(_bare, rest))})
    return episode


def _bare(step: Decision) -> Decision:
    nothing: dict[str, object] = {
        "conditions": {},
        "evidence": (),
        "outcomes": (),
        "telemetry": None,
    }
    return step.model_copy(update=nothing)


def _weights(episode: Episode) -> Iterator[int]:
    """Of each step, with the nodes that hang from it."""
    by_condition: dict[str, int] = {}
    conditions = 0
    for step in episode.decisions:
        for name, value in given_with(step).items():
            weight = 1 + len(str(value)) // _CHARACTERS_A_PROPERTY
            conditions += weight - by_condition.get(name, 0)
            by_condition[name] = weight
        nodes = 1 + len(step.evidence) + len(step.outcomes)
        yield conditions + _NODE_WEIGHT * nodes + _weight_of_the_reading(step)


def _weight_of_the_reading(step: Decision) -> int:
    components = components_at(step)
    links = len(components) + sum(map(len, components.values()))
    return len(read_by(step)) + _LINK_WEIGHT * links
