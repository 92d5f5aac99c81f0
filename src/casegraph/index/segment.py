"""An immutable batch of one scene's episodes, in columns.

Each decision point is a row. One with a long text is followed by a row for each of its passages.
"""

import json
from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from pydantic_core import to_json

from casegraph.core.keys import hash_of, id_key, key_of
from casegraph.core.names import name_key
from casegraph.core.passages import passages_of, vectors_by_text
from casegraph.core.postings import Longs, Mask, Postings, Rows
from casegraph.core.terms import action_name
from casegraph.core.values import microseconds
from casegraph.graph_model import trust
from casegraph.graph_model.action_names import apart_name
from casegraph.graph_model.findings import notes_in
from casegraph.graph_model.models import Episode, may_have_contributing
from casegraph.graph_model.path_to_fix import path_to_fix
from casegraph.graph_model.read_conditions import given_with, read_by
from casegraph.graph_model.signals import Telemetry
from casegraph.index.blobs import Blobs
from casegraph.index.hits import CRITICAL
from casegraph.index.records import CompressedRecords
from casegraph.index.sketch import packed
from casegraph.index.step_columns import Attempts, Methods, StepsBuilder
from casegraph.index.table import Table, TableBuilder
from casegraph.stores.store import StoredEpisode

SEGMENT_FORMAT = 20
"""Raise it whenever the same episodes would give other columns."""
NO_CAUSE = -1
CONTRIBUTING_KEY = key_of("contributing")
_SKETCHED_FROM = 1024
"""Rows. A smaller segment is quick to pack and sketch, should its scene ever be large."""
_COMPRESSED_FROM = 1024
"""Episodes. Fewer are not worth a dictionary, and are often rebuilt."""


@dataclass(frozen=True)
class Catalog:
    """One value for each episode. Episodes are in order of id, which is how ties break."""

    ids: Blobs
    key: Longs
    """The `id_key`. It is also an order that has nothing to do with how ids are named."""
    keys_in_order: Longs
    by_key: Rows
    """The position of each of `keys_in_order`."""
    seq: Longs
    stamp: Longs
    revision: Longs
    """A hash of the record."""
    time: Longs
    first_row: Rows
    causes: Sequence[str]
    cause: Rows
    """An index into `causes`, or `NO_CAUSE`."""
    confirmed_at: Longs
    steps_to_fix: Rows
    """The length of its `path_to_fix`. It is 0 where there is none."""
    time_to_fix: Longs
    teaches: Longs
    """A hash of all that the episode teaches, or 0."""
    acted: Mask
    """Whether its confirmed part holds an action or a later decision."""
    confirmed_lessons: Mask
    """Whether its confirmed part holds a reflection."""
    unconfirmed_lessons: Mask
    """Whether the rest of it does."""
    critical_lessons: Mask
    """Whether any of it holds a critical reflection."""
    late_rows: Rows
    """The rows of the steps that were added to an episode after its confirmation."""
    duplicates: Rows
    """The positions of the episodes that were merged into others, and only mark their ids."""
    passage_rows: Rows
    """In order. Each differs from its decision point's row only in its text."""
    links: Postings
    """The episodes by each evidence source that they cite, action that failed in them and wording
    that was merged away; and those that may have contributing causes."""
    read_names: Sequence[str]
    """Of the conditions that were read in telemetry, and that no caller gave."""


@dataclass(frozen=True, eq=False)
class Segment:
    scene: str
    embedder: str
    catalog: Catalog
    table: Table
    row_time: Longs
    episode_of: Rows
    records: Blobs | CompressedRecords
    attempts: Attempts
    methods: Methods

    def __len__(self) -> int:
        return len(self.catalog.key)

    @property
    def record_bytes(self) -> int:
        return int(self.records.starts[-1])

    def by_row(self, episodes: Mask) -> Mask:
        """A new mask of the rows of these episodes."""
        return episodes.copy() if self.table.size == len(self) else episodes[self.episode_of]

    def decision_at(self, row: int) -> int:
        """The position in its episode of the decision point that a row belongs to."""
        first: int = self.catalog.first_row.item(self.episode_of.item(row))
        if not len(self.catalog.passage_rows):
            return row - first
        before, up_to = self.catalog.passage_rows.searchsorted([first, row], "right")
        return row - first - int(up_to - before)

    def stored(self, position: int) -> StoredEpisode:
        catalog, text = self.catalog, self.table.text
        is_last = position + 1 == len(self)
        rows = slice(
            catalog.first_row[position], None if is_last else catalog.first_row[position + 1]
        )
        return StoredEpisode(
            id=catalog.ids.text_at(position),
            scene=self.scene,
            seq=int(catalog.seq[position]),
            stamp=int(catalog.stamp[position]),
            embedder=self.embedder,
            record=self.records.at(position),
            vectors=text.vectors.vectors(rows)[text.present[rows]].tobytes(),
        )


class _Summary(NamedTuple):
    """One episode's numbers in a catalog."""

    key: int
    seq: int
    stamp: int
    revision: int
    time: int
    confirmed_at: int
    steps_to_fix: int
    time_to_fix: int
    teaches: int
    acted: bool
    confirmed_lessons: bool
    unconfirmed_lessons: bool
    critical_lessons: bool


def by_embedder(episodes: Iterable[StoredEpisode]) -> Iterator[list[StoredEpisode]]:
    """A segment's vectors are of one width, and a scene has two while it is being re-embedded."""
    groups: dict[str, list[StoredEpisode]] = defaultdict(list)
    for stored in episodes:
        groups[stored.embedder if stored.vectors else ""].append(stored)
    without_vectors = groups.pop("", [])
    for group in groups.values():
        yield group + without_vectors
        without_vectors = []
    if without_vectors:
        yield without_vectors


def build_segment(episodes: Sequence[StoredEpisode]) -> Segment:
    """The episodes are of one scene, and one of the groups of `by_embedder`."""
    stored = sorted(episodes, key=lambda item: item.id)
    table = TableBuilder()
    steps = StepsBuilder()
    # End to end, as a tuple kept for each would wake the garbage collector.
    summaries = array("q")
    codes: dict[str, int] = {}
    causes: list[int] = []
    first_rows: list[int] = []
    late_rows: list[int] = []
    duplicates: list[int] = []
    passage_rows: list[int] = []
    vectors: list[bytes] = []
    times: list[int] = []
    link_keys: list[int] = []
    link_episodes: list[int] = []
    read: set[str] = set()
    given: set[str] = set()
    for position, item in enumerate(stored):
        episode = item.episode()
        confirmed = trust.confirmed_part(episode)
        summaries.extend(_summary(item, episode, confirmed))
        causes.append(codes.setdefault(episode.cause, len(codes)) if episode.cause else NO_CAUSE)
        if episode.duplicate_of:
            duplicates.append(position)
        links = [*evidence_links(episode), *_failures(confirmed or episode)]
        links += _former_wordings(episode)
        if episode.cause and may_have_contributing(item.record):
            links.append(CONTRIBUTING_KEY)
        link_keys += links
        link_episodes += [position] * len(links)
        first_rows.append(len(times))
        for decision in episode.decisions:
            read.update(read_by(decision))
            given.update(given_with(decision))
        decision_rows = []
        for decision in trust.as_counted(episode).decisions:
            texts = [decision.text, *passages_of(decision.text)]
            own_rows = range(len(times), len(times) + len(texts))
            decision_rows.append(own_rows[0])
            passage_rows += own_rows[1:]
            if confirmed and (decision.retracted or not decision.confirmed):
                late_rows += own_rows
            times += [microseconds(decision.time)] * len(texts)
            labels = type_key(decision.decision_type), agent_key(decision.agent or "")
            for text in texts:
                table.add(text, {} if decision.retracted else decision.conditions, labels)
        if confirmed:
            steps.add(position, decision_rows, confirmed)
        if len(times) - first_rows[-1] > len(decision_rows):
            vectors += vectors_by_text(episode.texts, item.vectors, item.embedder)
        else:
            vectors.append(item.vectors)

    by_field = np.asarray(summaries).reshape(len(stored), -1).T.copy()
    column = dict(zip(_Summary._fields, by_field, strict=True))
    positions = np.arange(len(stored), dtype=np.int32)
    by_key = column["key"].argsort().astype(np.int32)
    catalog = Catalog(
        ids=Blobs.of(item.id.encode() for item in stored),
        key=column["key"],
        keys_in_order=column["key"][by_key],
        by_key=by_key,
        seq=column["seq"],
        stamp=column["stamp"],
        revision=column["revision"],
        time=column["time"],
        first_row=np.array(first_rows, np.int32),
        causes=list(codes),
        cause=np.array(causes, np.int32),
        confirmed_at=column["confirmed_at"],
        steps_to_fix=column["steps_to_fix"].astype(np.int32),
        time_to_fix=column["time_to_fix"],
        teaches=column["teaches"],
        acted=column["acted"].astype(bool),
        confirmed_lessons=column["confirmed_lessons"].astype(bool),
        unconfirmed_lessons=column["unconfirmed_lessons"].astype(bool),
        critical_lessons=column["critical_lessons"].astype(bool),
        late_rows=np.array(late_rows, np.int32),
        duplicates=np.array(duplicates, np.int32),
        passage_rows=np.array(passage_rows, np.int32),
        links=Postings.from_pairs(link_keys, link_episodes),
        read_names=sorted(read - given),
    )
    rows = table.build(vectors)
    records = [item.record for item in stored]
    return Segment(
        scene=episodes[0].scene,
        embedder=episodes[0].embedder,
        catalog=catalog,
        table=packed(rows) if rows.size >= _SKETCHED_FROM else rows,
        row_time=np.array(times, np.int64),
        episode_of=np.repeat(positions, np.diff(first_rows, append=len(times))),
        records=(CompressedRecords if len(records) >= _COMPRESSED_FROM else Blobs).of(records),
        attempts=steps.attempts(),
        methods=steps.methods(),
    )


def type_key(decision_type: str) -> int:
    return key_of("type", name_key(decision_type))


def agent_key(agent: str) -> int:
    return key_of("agent", agent)


def failure_key(action_key: str) -> int:
    return key_of("failed", action_key)


def wording_key(wording: str) -> int:
    return key_of("confirmed as", wording)


def evidence_links(episode: Episode) -> dict[int, str]:
    """The key and the name of each evidence source that the episode cites."""
    evidence = (item for decision in episode.decisions for item in decision.evidence)
    cited = {(item.source_type, item.source_id) for item in evidence}
    return {key_of("evidence", *source): ":".join(source) for source in sorted(cited)}


def _summary(stored: StoredEpisode, episode: Episode, confirmed: Episode | None) -> _Summary:
    reflections = episode.all_reflections
    confirmed_reflections = len(confirmed.all_reflections) if confirmed and reflections else 0
    path = path_to_fix(confirmed) if confirmed else []
    opened_at = microseconds(episode.time)
    return _Summary(
        key=id_key(stored.id),
        seq=stored.seq,
        stamp=stored.stamp,
        revision=hash_of(stored.record),
        time=opened_at,
        confirmed_at=microseconds(episode.confirmations[0].time) if confirmed else 0,
        steps_to_fix=len(path),
        time_to_fix=max(microseconds(path[-1].time) - opened_at, 0) if path else 0,
        teaches=_teaching_hash(episode, confirmed or episode) if trust.teaches(episode) else 0,
        acted=bool(confirmed and (confirmed.action or len(confirmed.decisions) > 1)),
        confirmed_lessons=confirmed_reflections > 0,
        unconfirmed_lessons=len(reflections) > confirmed_reflections,
        critical_lessons=any(each.severity >= CRITICAL for each in reflections),
    )


def _failures(episode: Episode) -> set[int]:
    """Under each action's own key, and under the one that it has if a curator splits it off."""
    failed = [step.text for step in episode.decisions[1:] if step.succeeded is False]
    return {failure_key(name) for text in failed for name in (action_name(text), apart_name(text))}


def _former_wordings(episode: Episode) -> list[int]:
    """Those that it was last confirmed in, and that now go by another name."""
    if episode.cause is None:
        return []
    last = episode.confirmations[-1]
    former = {last.cause, *last.also} - {episode.cause, *episode.also}
    return [wording_key(wording) for wording in sorted(former)]


def _traits_and_calls(telemetry: Telemetry | None) -> str:
    if telemetry is None:
        return ""
    return json.dumps([telemetry.traits, telemetry.calls], sort_keys=True)


def _teaching_hash(episode: Episode, confirmed: Episode) -> int:
    known = sorted(episode.conditions_when_confirmed.items())
    times = microseconds(episode.time), microseconds(episode.confirmations[0].time)
    findings = episode.findings_when_confirmed() if len(episode.decisions) > 1 else ()
    notes = list(notes_in(confirmed))
    in_words = notes, episode.detail, episode.action
    located = episode.component, _traits_and_calls(episode.telemetry_when_confirmed)
    taught = episode.id, episode.text, known, findings, in_words, episode.cause, located, times
    return hash_of(to_json(taught))
