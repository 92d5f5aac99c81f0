"""An immutable batch of one scene's episodes, in columns. Each decision point is a row of its table."""

import hashlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from casegraph.graph_model.models import Episode
from casegraph.graph_model.store import StoredEpisode
from casegraph.graph_model.values import microseconds
from casegraph.recall.postings import Longs, Mask, Postings, Rows
from casegraph.recall.table import Table, TableBuilder
from casegraph.recall.terms import action_name, id_key, key_of


@dataclass(frozen=True)
class Catalog:
    """One value for each episode. Episodes are in the order of their ids, which is how ties break."""

    ids: Sequence[str]
    time: Longs
    first_row: Rows
    causes: Sequence[str]
    cause: Rows
    """An index into `causes`, or -1 while no cause is confirmed."""
    confirmed_at: Longs
    shuffle: Longs
    """A hash of the id: an order that has nothing to do with how ids are named."""
    teaches: Longs
    """A hash of all that the episode teaches, or 0."""
    acted: Mask
    """Whether it holds an action or a later decision."""
    reflective: Mask
    """Whether it holds a reflection."""
    links: Postings
    """The episodes that cite each evidence source, and those in which each action failed."""


@dataclass(frozen=True, eq=False)
class Segment:
    catalog: Catalog
    table: Table
    row_time: Longs
    episode_of: Rows
    stored: Callable[[int], StoredEpisode]
    tier: Literal["hot", "cold"] = "hot"
    memo: dict[int, Any] = field(default_factory=dict)
    """For what has been read out of its episodes, by position."""

    def __len__(self) -> int:
        return len(self.catalog.ids)


def build_segment(episodes: Iterable[StoredEpisode]) -> Segment:
    stored = sorted(episodes, key=lambda item: item.id)
    table = TableBuilder()
    facts: list[tuple[int, ...]] = []
    causes: dict[str, int] = {}
    times: list[int] = []
    link_keys: list[int] = []
    link_episodes: list[int] = []

    for position, item in enumerate(stored):
        episode = item.episode()
        taught = (-1, 0, 0)
        if episode.cause:
            code = causes.setdefault(episode.cause, len(causes))
            taught = (code, microseconds(episode.confirmations[0].time), _teaching_hash(episode))
        acted = bool(episode.action) or len(episode.decisions) > 1
        facts.append(
            (microseconds(episode.time), len(times), id_key(item.id), acted, bool(episode.all_reflections), *taught)
        )
        failures = {failure_key(each.text) for each in episode.decisions[1:] if each.succeeded is False}
        links = [*evidence_links(episode), *failures]
        link_keys += links
        link_episodes += [position] * len(links)
        for decision in episode.decisions:
            times.append(microseconds(decision.time))
            labels = key_of("type", decision.decision_type), key_of("agent", decision.agent or "")
            table.add(decision.text, decision.conditions, labels)

    time, first_row, shuffle, has_acted, reflective, cause, confirmed_at, teaches = np.array(facts, np.int64).T.copy()
    catalog = Catalog(
        ids=[item.id for item in stored],
        time=time,
        first_row=first_row.astype(np.int32),
        causes=list(causes),
        cause=cause.astype(np.int32),
        confirmed_at=confirmed_at,
        shuffle=shuffle,
        teaches=teaches,
        acted=has_acted.astype(bool),
        reflective=reflective.astype(bool),
        links=Postings.from_pairs(link_keys, link_episodes),
    )
    episode_of = np.repeat(np.arange(len(stored), dtype=np.int32), np.diff(first_row, append=len(times)))
    rows = table.build([item.vectors for item in stored])
    return Segment(catalog, rows, np.array(times, np.int64), episode_of, stored.__getitem__)


def failure_key(action: str) -> int:
    return key_of("failed", action_name(action))


def evidence_links(episode: Episode) -> dict[int, str]:
    """The key and the name of each evidence source that the episode cites."""
    cited = {(item.source_type, item.source_id) for decision in episode.decisions for item in decision.evidence}
    return {key_of("evidence", *source): ":".join(source) for source in sorted(cited)}


def _teaching_hash(episode: Episode) -> int:
    known = sorted(episode.conditions_when_confirmed.items())
    content = repr((episode.id, episode.text, known, episode.cause, microseconds(episode.confirmations[0].time)))
    return int.from_bytes(hashlib.blake2b(content.encode(), digest_size=8).digest()) >> 1
