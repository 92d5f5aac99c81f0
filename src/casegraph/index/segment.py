"""An immutable batch of one scene's episodes, in columns. Each decision point is a row of its table."""

import hashlib
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import numpy as np

from casegraph.core.names import name_key
from casegraph.core.postings import Longs, Mask, Postings, Rows
from casegraph.core.terms import action_name, id_key, key_of
from casegraph.core.values import microseconds
from casegraph.graph_model import trust
from casegraph.graph_model.models import Episode
from casegraph.index.table import Table, TableBuilder
from casegraph.stores.store import StoredEpisode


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
    """Whether its confirmed part holds an action or a later decision."""
    confirmed_lessons: Mask
    """Whether its confirmed part holds a reflection."""
    unconfirmed_lessons: Mask
    """Whether the rest of it does."""
    late_rows: Rows
    """The rows of the steps that were added to an episode after its confirmation."""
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
    memo: dict[Hashable, Any] = field(default_factory=dict)
    """For what has been read out of its episodes."""

    def __len__(self) -> int:
        return len(self.catalog.ids)


class _Summary(NamedTuple):
    """One episode's values in a catalog."""

    time: int
    shuffle: int
    confirmed_at: int
    teaches: int
    acted: bool
    confirmed_lessons: bool
    unconfirmed_lessons: bool


def build_segment(episodes: Iterable[StoredEpisode]) -> Segment:
    stored = sorted(episodes, key=lambda item: item.id)
    table = TableBuilder()
    summaries: list[_Summary] = []
    codes: dict[str, int] = {}
    causes: list[int] = []
    first_rows: list[int] = []
    late_rows: list[int] = []
    times: list[int] = []
    link_keys: list[int] = []
    link_episodes: list[int] = []
    for position, item in enumerate(stored):
        episode = item.episode()
        confirmed = trust.confirmed_part(episode)
        summaries.append(_summary(episode, confirmed))
        causes.append(codes.setdefault(episode.cause, len(codes)) if episode.cause else -1)
        links = [*evidence_links(episode), *_failures(confirmed or episode)]
        link_keys += links
        link_episodes += [position] * len(links)
        first_rows.append(len(times))
        for decision in episode.decisions:
            if confirmed and not decision.confirmed:
                late_rows.append(len(times))
            times.append(microseconds(decision.time))
            labels = type_key(decision.decision_type), agent_key(decision.agent or "")
            table.add(decision.text, decision.conditions, labels)

    column = dict(zip(_Summary._fields, np.array(summaries, np.int64).T.copy(), strict=True))
    catalog = Catalog(
        ids=[item.id for item in stored],
        time=column["time"],
        first_row=np.array(first_rows, np.int32),
        causes=list(codes),
        cause=np.array(causes, np.int32),
        confirmed_at=column["confirmed_at"],
        shuffle=column["shuffle"],
        teaches=column["teaches"],
        acted=column["acted"].astype(bool),
        confirmed_lessons=column["confirmed_lessons"].astype(bool),
        unconfirmed_lessons=column["unconfirmed_lessons"].astype(bool),
        late_rows=np.array(late_rows, np.int32),
        links=Postings.from_pairs(link_keys, link_episodes),
    )
    row_counts = np.diff(first_rows, append=len(times))
    episode_of = np.repeat(np.arange(len(stored), dtype=np.int32), row_counts)
    rows = table.build([item.vectors for item in stored])
    return Segment(catalog, rows, np.array(times, np.int64), episode_of, stored.__getitem__)


def _summary(episode: Episode, confirmed: Episode | None) -> _Summary:
    reflections = len(episode.all_reflections)
    confirmed_reflections = len(confirmed.all_reflections) if confirmed and reflections else 0
    return _Summary(
        time=microseconds(episode.time),
        shuffle=id_key(episode.id),
        confirmed_at=microseconds(episode.confirmations[0].time) if confirmed else 0,
        teaches=_teaching_hash(episode) if trust.teaches(episode) else 0,
        acted=bool(confirmed and (confirmed.action or len(confirmed.decisions) > 1)),
        confirmed_lessons=confirmed_reflections > 0,
        unconfirmed_lessons=reflections > confirmed_reflections,
    )


def _failures(episode: Episode) -> set[int]:
    return {failure_key(step.text) for step in episode.decisions[1:] if step.succeeded is False}


def type_key(decision_type: str) -> int:
    return key_of("type", name_key(decision_type))


def agent_key(agent: str) -> int:
    return key_of("agent", agent)


def failure_key(action: str) -> int:
    return key_of("failed", action_name(action))


def evidence_links(episode: Episode) -> dict[int, str]:
    """The key and the name of each evidence source that the episode cites."""
    cited = {
        (item.source_type, item.source_id)
        for decision in episode.decisions
        for item in decision.evidence
    }
    return {key_of("evidence", *source): ":".join(source) for source in sorted(cited)}


def _teaching_hash(episode: Episode) -> int:
    known = sorted(episode.conditions_when_confirmed.items())
    content = repr(
        (
            episode.id,
            episode.text,
            known,
            episode.cause,
            microseconds(episode.confirmations[0].time),
        )
    )
    return int.from_bytes(hashlib.blake2b(content.encode(), digest_size=8).digest()) >> 1
