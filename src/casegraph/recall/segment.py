"""An immutable batch of one scene's episodes, in columns. Each decision point is a row."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from casegraph.graph_model.models import Episode
from casegraph.graph_model.store import StoredEpisode
from casegraph.graph_model.values import microseconds
from casegraph.recall.grams import gram_pairs
from casegraph.recall.postings import Floats, Postings, Rows
from casegraph.recall.terms import key_of, read

Longs = NDArray[np.int64]


class Column(NamedTuple):
    """The rows that know one condition, each with its number (NaN for terms) and its count of terms."""

    rows: Rows
    numbers: Floats
    sizes: Rows


class TextColumns(NamedTuple):
    vectors: NDArray[np.float32]
    """Zero for a row without text."""
    grams: Postings
    sizes: Rows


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
    links: Postings
    """The episodes that cite each evidence source."""


class Segment:
    def __init__(self, stored: Iterable[StoredEpisode]) -> None:
        self._stored = sorted(stored, key=lambda item: item.id)
        self._texts: list[str] = []
        facts: list[tuple[int, int, int, int, int, int]] = []
        causes: dict[str, int] = {}
        times: list[int] = []
        cells: dict[str, list[tuple[int, float, int]]] = defaultdict(list)
        term_keys: list[int] = []
        term_rows: list[int] = []
        link_keys: list[int] = []
        link_episodes: list[int] = []

        for position, item in enumerate(self._stored):
            episode = item.episode()
            cause = causes.setdefault(episode.cause, len(causes)) if episode.cause else -1
            confirmed_at = microseconds(episode.confirmations[0].time) if episode.cause else 0
            teaches = _teaching_hash(episode) if episode.cause else 0
            facts.append((microseconds(episode.time), len(times), cause, confirmed_at, key_of(item.id), teaches))
            links = evidence_links(episode)
            link_keys += links
            link_episodes += [position] * len(links)
            for decision in episode.decisions:
                row = len(times)
                times.append(microseconds(decision.time))
                self._texts.append(decision.text)
                keys = [key_of("type", decision.decision_type), key_of("agent", decision.agent or "")]
                for name, value in decision.conditions.items():
                    number, terms = read(value)
                    cells[name].append((row, np.nan if number is None else number, len(terms)))
                    keys += [condition_key(name, term) for term in terms]
                term_keys += keys
                term_rows += [row] * len(keys)

        time, first_row, cause_codes, confirmed, shuffle, teachings = np.array(facts, np.int64).T.copy()
        self.catalog = Catalog(
            ids=[item.id for item in self._stored],
            time=time,
            first_row=first_row.astype(np.int32),
            causes=list(causes),
            cause=cause_codes.astype(np.int32),
            confirmed_at=confirmed,
            shuffle=shuffle,
            teaches=teachings,
            links=Postings.from_pairs(link_keys, link_episodes),
        )
        self.size = len(times)
        self.time: Longs = np.array(times, np.int64)
        self.episode_of: Rows = np.repeat(np.arange(len(facts), dtype=np.int32), np.diff(first_row, append=self.size))
        self.terms = Postings.from_pairs(term_keys, term_rows)
        self.columns = {name: _column(found) for name, found in cells.items()}

    def __len__(self) -> int:
        return len(self._stored)

    def stored(self, position: int) -> StoredEpisode:
        return self._stored[position]

    @cached_property
    def text(self) -> TextColumns:
        """Built at the first question with text, as listing and traversal need none of it."""
        flat = np.frombuffer(b"".join(item.vectors for item in self._stored), "<f4")
        has_text = np.array([bool(text) for text in self._texts])
        count = int(has_text.sum())
        vectors = np.zeros((self.size, len(flat) // count if count else 0), np.float32)
        vectors[has_text] = flat.reshape(count, vectors.shape[1])
        keys, rows = gram_pairs(self._texts)
        sizes = np.bincount(rows, minlength=self.size).astype(np.int32)
        return TextColumns(vectors, Postings.from_sorted(keys, rows), sizes)


def condition_key(name: str, term: str) -> int:
    return key_of("condition", name, term)


def evidence_links(episode: Episode) -> dict[int, str]:
    """The key and the name of each evidence source that the episode cites."""
    cited = {(item.source_type, item.source_id) for decision in episode.decisions for item in decision.evidence}
    return {key_of("evidence", *source): ":".join(source) for source in sorted(cited)}


def _column(cells: list[tuple[int, float, int]]) -> Column:
    rows, numbers, sizes = zip(*cells, strict=True)
    return Column(np.array(rows, np.int32), np.array(numbers, np.float64), np.array(sizes, np.int32))


def _teaching_hash(episode: Episode) -> int:
    known = episode.conditions_when_confirmed
    content = repr((episode.id, episode.text, sorted(known.items()), episode.cause))
    return int.from_bytes(hashlib.blake2b(content.encode(), digest_size=8).digest()) >> 1
