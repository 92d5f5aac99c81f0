"""Searches facts and documents: filter, match by keywords and embeddings, rerank, and keep only what wins."""

from collections.abc import Iterable, Iterator
from datetime import timedelta
from itertools import groupby, islice
from typing import Annotated

import numpy as np
from pydantic import Field

from casegraph.core.postings import Rows
from casegraph.core.skew import is_from_the_future
from casegraph.core.values import EPOCH, Clock, Text, microseconds
from casegraph.errors import StaleFactError
from casegraph.facts.models import EVERY_SCENE, Fact, Kind
from casegraph.facts.reranker import load_reranker
from casegraph.facts.resolver import Lookup, Resolver, Viewpoint
from casegraph.facts.results import FactHit
from casegraph.facts.rows import topic_name
from casegraph.facts.scenes import loose_key
from casegraph.facts.search_index import FactIndex, Passage, Shelf
from casegraph.facts.stores import Stores
from casegraph.index.matching import embedding_match, keyword_match
from casegraph.recall.scoring import query_of
from casegraph.recall.statistics import SceneStatistics
from casegraph.settings import Settings

_SIMILARITY, _FRESHNESS, _CONFIDENCE = 0.6, 0.3, 0.1
_LEAST_SIMILARITY = 0.1
_SHARE_OF_THE_BEST = 0.5
_SHARPNESS = 5
"""Raw similarities lie close together, so that a fresh fact about P-102 would pass an old one about P-101."""
_RERANKED = 30
_UNIMPORTANT = 0.5
_FADED = 0.25
IMPORTANT = 0.8

Seen = set[tuple[str, object]]
"""The answers and problems that a search has already given."""


class FactQuestion(Viewpoint):
    text: Annotated[Text, Field(min_length=1)]
    kind: Kind | None = None
    general: bool = False
    """Whether to leave out every owner's preferences, if no owner is named."""
    k: Annotated[int, Field(ge=1, le=1000)] = 5


class Searcher:
    def __init__(
        self, index: FactIndex, resolver: Resolver, stores: Stores, settings: Settings, clock: Clock
    ) -> None:
        self._index, self._resolver, self._stores, self._settings, self._clock = (
            index,
            resolver,
            stores,
            settings,
            clock,
        )

    def search(self, search: FactQuestion) -> list[FactHit]:
        """Untrusted facts only fill the places that the others leave."""
        seen: Seen = set()
        vouched = self._best(search, seen, vouched=True)
        hits = self._ranked(search, vouched)
        if len(hits) < search.k:
            least = _SHARE_OF_THE_BEST * vouched[0].similarity if vouched else 0
            untrusted = self._best(search, seen, vouched=False)
            hits += self._ranked(search, [hit for hit in untrusted if hit.similarity >= least])
        return hits[: search.k]

    def _best(self, search: FactQuestion, seen: Seen, *, vouched: bool) -> list[FactHit]:
        hits: list[FactHit] = []
        for hit in self._current(search, self._matches(search, vouched), seen):
            if hits and hit.similarity < _SHARE_OF_THE_BEST * hits[0].similarity:
                break
            hits.append(hit)
            if len(hits) >= max(_RERANKED, search.k):
                break
        return hits

    def _ranked(self, search: FactQuestion, hits: list[FactHit]) -> list[FactHit]:
        if self._settings.reranker and hits:
            judged = load_reranker(self._settings.reranker)(
                search.text, [hit.text or hit.subject for hit in hits]
            )
        else:
            judged = [
                hits[0].similarity * (hit.similarity / hits[0].similarity) ** _SHARPNESS
                for hit in hits
            ]
        hits = [
            hit.model_copy(
                update={
                    "similarity": new,
                    "score": hit.score + _SIMILARITY * (new - hit.similarity),
                }
            )
            for hit, new in zip(hits, judged, strict=True)
        ]
        return sorted(hits, key=lambda hit: (-hit.score, hit.id, hit.line or 0))

    def important(self, search: FactQuestion) -> list[FactHit]:
        """What matters whatever the question, most important first. No untrusted fact does."""
        found = [
            shelf.passages[at]
            for shelf, rows in self._passing(search, vouched=True)
            for at in rows[shelf.importance[rows] >= IMPORTANT].tolist()
            if shelf.passages[at].chunk is None
        ]
        found.sort(key=lambda passage: (-passage.fact.importance, passage.fact.id))
        matches = ((0.0, passage) for passage in found)
        return list(islice(self._current(search, matches, set()), search.k))

    def _passing(self, search: FactQuestion, vouched: bool) -> Iterator[tuple[Shelf, Rows]]:
        now = microseconds(self._clock())
        for shelf in self._index.shelves():
            mask = (
                shelf.alive
                & (shelf.start <= now)
                & (now < shelf.end)
                & shelf.labelled("role", ["", *search.roles])
            )
            mask &= shelf.vouched == vouched
            if search.scenes:
                scenes = self._resolver.scenes_for(search)
                mask &= shelf.labelled("scene", [loose_key(scene) for scene in scenes])
            if search.kind:
                mask &= shelf.labelled("kind", [search.kind])
            if search.owner or search.general:
                mask &= shelf.labelled("holder", ["", search.owner or ""])
            if mask.any():
                yield shelf, np.flatnonzero(mask).astype(np.int32)

    def _matches(self, search: FactQuestion, vouched: bool) -> Iterator[tuple[float, Passage]]:
        """Best first."""
        passing = list(self._passing(search, vouched))
        if not passing:
            return
        embedder = self._index.embedder
        probe = query_of(
            search.text,
            embedder.embed([search.text])[0],
            embedder.latin_only,
            {},
            SceneStatistics(),
        )
        found = []
        for shelf, rows in passing:
            keywords = (1 - probe.embedding_share) * keyword_match(probe, shelf.table)
            rough = keywords[rows] + probe.embedding_share * embedding_match(
                probe, shelf.table, rows, exact=False
            )
            found.append((shelf, rows[rough >= _LEAST_SIMILARITY / 2], keywords))
        scores = np.concatenate(
            [
                k[rows] + probe.embedding_share * embedding_match(probe, s.table, rows, exact=True)
                for s, rows, k in found
            ]
        )
        shelf_of = np.repeat(np.arange(len(found)), [len(rows) for _, rows, _ in found])
        row_of = np.concatenate([rows for _, rows, _ in found])
        order = np.argsort(-scores, kind="stable")
        order = order[scores[order] >= _LEAST_SIMILARITY]
        for score, tied in groupby(order, scores.__getitem__):
            passages = (found[shelf_of[at]][0].passages[row_of[at]] for at in tied)
            for passage in sorted(
                passages, key=lambda each: (each.fact.id, each.chunk.line if each.chunk else 0)
            ):
                yield float(score), passage

    def _current(
        self, search: FactQuestion, matches: Iterable[tuple[float, Passage]], seen: Seen
    ) -> Iterator[FactHit]:
        """Each match is resolved again, so that a value that lost is never passed off as current."""
        for similarity, passage in matches:
            fact, chunk = passage.fact, passage.chunk
            if self._has_faded(passage):
                continue
            scenes = search.scenes or tuple({fact.scene} - {EVERY_SCENE})
            names = dict(subject=fact.subject, predicate=fact.predicate)
            owner = search.owner or fact.holder or None
            try:
                answer = self._resolver.resolve(
                    Lookup(
                        **names, scenes=scenes, roles=search.roles, task=search.task, owner=owner
                    )
                )
                problem = answer.reason if answer.conflict else None
            except StaleFactError as error:
                problem = str(error)
            if problem:
                if (problem, topic := topic_name(**names)) not in seen:
                    seen.add((problem, topic))
                    score = _SIMILARITY * similarity
                    yield FactHit(
                        id=fact.id,
                        **names,
                        score=score,
                        similarity=similarity,
                        freshness=0,
                        error=problem,
                    )
                continue
            # A fetch may just have replaced the fact with its source's next version.
            refetched = (fact.scene, fact.source) if fact.live_source and not chunk else None
            won = any(
                c.won and (c.id == fact.id or (c.scene, c.source) == refetched)
                for c in answer.candidates
            )
            if not won or answer.fact is None or answer.fact.vouched != fact.vouched:
                continue
            if (answer.fact.id, chunk) in seen:
                continue
            seen.add((answer.fact.id, chunk))
            winner, freshness = answer.fact, self._freshness(answer.fact)
            yield FactHit(
                id=winner.id,
                **names,
                text=chunk.text
                if chunk
                else winner.model_copy(update={"value": answer.value}).text,
                value=chunk.text if chunk else answer.value,
                unit=answer.unit,
                score=_SIMILARITY * similarity
                + _FRESHNESS * freshness
                + _CONFIDENCE * winner.confidence,
                similarity=similarity,
                freshness=freshness,
                heading=chunk.heading if chunk else None,
                line=chunk.line if chunk else None,
                fact=winner.model_copy(update={"value": chunk.text}) if chunk else winner,
            )

    def _freshness(self, fact: Fact, used_us: int | None = None) -> float:
        half_life = self._settings.half_life_days.get(fact.kind)
        if not half_life:
            return 1.0
        now = self._clock()
        since = fact.affirmed(now)
        used = EPOCH + timedelta(microseconds=used_us) if used_us else since
        if not is_from_the_future(used, now):
            since = max(since, used)
        days = max((now - since) / timedelta(days=1), 0)
        return float(0.5 ** (days / half_life))

    def _has_faded(self, passage: Passage) -> bool:
        if passage.fact.importance >= _UNIMPORTANT or self._freshness(passage.fact) >= _FADED:
            return False
        rows = self._stores.facts.by_key([passage.key])
        return all(self._freshness(passage.fact, row.used_us) < _FADED for row in rows)
