"""Searches facts and documents: filter, match, keep what is current, and rank."""

from collections.abc import Iterable, Iterator
from datetime import timedelta
from itertools import groupby, islice
from typing import Annotated, NamedTuple

import numpy as np
from pydantic import Field

from casegraph.core.postings import Rows
from casegraph.core.skew import is_from_the_future
from casegraph.core.values import EPOCH, Clock, Text, microseconds
from casegraph.errors import StaleFactError
from casegraph.facts.models import EVERY_SCENE, Fact, Kind
from casegraph.facts.relevance import Relevance
from casegraph.facts.reranker import load_reranker
from casegraph.facts.resolver import Lookup, Resolver, Viewpoint
from casegraph.facts.results import FactHit, Resolution
from casegraph.facts.rows import digest, topic_name
from casegraph.facts.scenes import loose_key
from casegraph.facts.search_index import FactIndex, FactSegment, Passage
from casegraph.facts.stores import Stores
from casegraph.index.grams import legible_share
from casegraph.index.matching import embedding_match, keyword_match
from casegraph.recall.scoring import query_of
from casegraph.recall.statistics import SceneStatistics
from casegraph.settings import Settings

# A hit's score is a weighted sum of these three. The numbers here were chosen by judgement.
_SIMILARITY_WEIGHT = 0.6
_FRESHNESS_WEIGHT = 0.3
_CONFIDENCE_WEIGHT = 0.1

_USE_WEIGHT = 0.05
"""The most that use can add to a score: enough to decide a near tie, and no more."""
_HALF_STRENGTH = 3
"""The hours of use that earn half of that."""
_USE_REMEMBERED = timedelta(days=30)

_MOST_IRRELEVANT = 200
"""After this many matches that are beside the point, the weaker ones are not read."""
_LEGIBLE = 0.5
"""The share of a question that the embedder must read for its cosine to count as evidence."""
_LEAST_SIMILARITY = 0.1
_SHARE_OF_THE_BEST = 0.5
"""A hit must be at least this similar, relative to the best one."""
_SHARPNESS = 5
"""The power that spreads raw similarities apart.

They lie so close that a fresh fact about P-102 would pass an old one about P-101.
"""
_RERANKED = 30
"""How many of the most similar hits are ranked, unless more are asked for."""

_IMPORTANT = 0.8
"""From this importance up, a fact is in every context."""
# A fact leaves searches once both its importance and its freshness are below these.
_UNIMPORTANT = 0.5
_FADED = 0.25

Seen = set[tuple[str, object]]
"""The answers and problems that a search has already given."""


class FactQuestion(Viewpoint):
    text: Annotated[Text, Field(min_length=1)]
    kind: Kind | None = None
    general: bool = False
    """Whether to leave out every owner's preferences, if no owner is named."""
    broad: bool = False
    """Whether the text describes a situation, so that a match with any part of it is of use."""
    k: Annotated[int, Field(ge=1, le=1000)] = 5


class _PassageMatch(NamedTuple):
    passage: Passage
    similarity: float


class Searcher:
    def __init__(
        self, index: FactIndex, resolver: Resolver, stores: Stores, settings: Settings, clock: Clock
    ) -> None:
        self._index = index
        self._resolver = resolver
        self._stores = stores
        self._settings = settings
        self._clock = clock

    def search(self, question: FactQuestion) -> list[FactHit]:
        """Untrusted facts only fill the places that the others leave."""
        seen: Seen = set()
        vouched = self._most_similar(question, seen, vouched=True)
        hits = self._ranked(question, vouched)
        if len(hits) < question.k:
            least = _SHARE_OF_THE_BEST * vouched[0].similarity if vouched else 0
            untrusted = self._most_similar(question, seen, vouched=False)
            hits += self._ranked(question, [hit for hit in untrusted if hit.similarity >= least])
        return hits[: question.k]

    def important(self, question: FactQuestion) -> list[FactHit]:
        """What matters whatever the question, most important first. No untrusted fact does."""
        found: list[Passage] = []
        for segment, rows in self._filtered(question, vouched=True):
            important = rows[segment.importance[rows] >= _IMPORTANT]
            found += (segment.passages[at] for at in important.tolist())
        found.sort(key=lambda passage: (-passage.fact.importance, passage.fact.id))
        matches = (_PassageMatch(passage, 0.0) for passage in found if passage.chunk is None)
        return list(islice(self._current(question, matches, set()), question.k))

    def strengthen(self, id: str) -> None:
        keys = [digest(self._stores.tenant, id)]
        now = microseconds(self._clock())
        self._stores.facts.mark_used(keys, now)
        self._stores.access.note_use(keys, now, "used")

    def _most_similar(self, question: FactQuestion, seen: Seen, *, vouched: bool) -> list[FactHit]:
        hits: list[FactHit] = []
        for hit in self._current(question, self._matches(question, vouched), seen):
            if hits and hit.similarity < _SHARE_OF_THE_BEST * hits[0].similarity:
                break
            hits.append(hit)
            if len(hits) >= max(_RERANKED, question.k):
                break
        return hits

    def _ranked(self, question: FactQuestion, hits: list[FactHit]) -> list[FactHit]:
        """`hits` come most similar first. Their similarity is judged anew, and they are sorted."""
        if not hits:
            return []
        if self._settings.reranker:
            rerank = load_reranker(self._settings.reranker)
            similarities = rerank(question.text, [hit.text or hit.subject for hit in hits])
        else:
            best = hits[0].similarity
            similarities = [best * (hit.similarity / best) ** _SHARPNESS for hit in hits]
        strengths = self._strengths(hits)
        ranked = []
        for hit, similarity in zip(hits, similarities, strict=True):
            score = hit.score + _SIMILARITY_WEIGHT * (similarity - hit.similarity)
            score += _USE_WEIGHT * strengths[hit.id]
            ranked.append(hit.model_copy(update={"similarity": similarity, "score": score}))
        return sorted(ranked, key=lambda hit: (-hit.score, hit.id, hit.line or 0))

    def _strengths(self, hits: list[FactHit]) -> dict[str, float]:
        """From 0 towards 1. Being found is no use, so a search cannot strengthen its own hits."""
        keys = {hit.id: digest(self._stores.tenant, hit.id) for hit in hits}
        now = self._clock()
        since = microseconds(now - _USE_REMEMBERED)
        hours = self._stores.access.hours_used(list(keys.values()), since, microseconds(now))
        return {id: hours[key] / (hours[key] + _HALF_STRENGTH) for id, key in keys.items()}

    def _filtered(
        self, question: FactQuestion, vouched: bool
    ) -> Iterator[tuple[FactSegment, Rows]]:
        """The passages that hold now, and that the question may see."""
        now = microseconds(self._clock())
        for segment in self._index.segments():
            mask = segment.alive & (segment.start <= now) & (now < segment.end)
            mask &= segment.labelled("role", ["", *question.roles])
            mask &= segment.vouched == vouched
            if question.scenes:
                scenes = self._resolver.scenes_for(question)
                mask &= segment.labelled("scene", [loose_key(scene) for scene in scenes])
            if question.kind:
                mask &= segment.labelled("kind", [question.kind])
            if question.owner or question.general:
                mask &= segment.labelled("holder", ["", question.owner or ""])
            if mask.any():
                yield segment, np.flatnonzero(mask).astype(np.int32)

    def _matches(self, question: FactQuestion, vouched: bool) -> Iterator[_PassageMatch]:
        """Best first. Passages are looked up only as they are taken, since few ever are."""
        filtered = list(self._filtered(question, vouched))
        if not filtered:
            return
        first_segment, _ = filtered[0]
        embedder = first_segment.embedder
        [vector] = embedder.embed([question.text])
        query = query_of(question.text, vector, embedder.latin_only, {}, SceneStatistics())
        share = query.embedding_share
        segments, segment_rows, segment_scores = [], [], []
        for segment, rows in filtered:
            table = segment.table
            keywords = (1 - share) * keyword_match(query, table)
            similarity = keywords[rows] + share * embedding_match(query, table, rows)
            is_near = similarity >= _LEAST_SIMILARITY
            segments.append(segment)
            segment_rows.append(rows[is_near])
            segment_scores.append(similarity[is_near])

        scores = np.concatenate(segment_scores)
        row_of = np.concatenate(segment_rows)
        segment_of = np.repeat(np.arange(len(segments)), [len(rows) for rows in segment_rows])
        order = np.argsort(-scores, kind="stable")
        relevance = Relevance(question.text, broad=question.broad)
        is_legible = legible_share(question.text, embedder.latin_only) >= _LEGIBLE
        irrelevant = 0
        for score, tied in groupby(order, key=lambda at: scores[at]):
            passages = [segments[segment_of[at]].passages[row_of[at]] for at in tied]
            for passage in sorted(passages, key=lambda each: (each.fact.id, each.line)):
                cosine = passage.cosine(vector) if is_legible else 0.0
                if relevance.admits(passage.words, passage.title, cosine):
                    yield _PassageMatch(passage, float(score))
                else:
                    irrelevant += 1
            if irrelevant >= _MOST_IRRELEVANT:
                return

    def _current(
        self, question: FactQuestion, matches: Iterable[_PassageMatch], seen: Seen
    ) -> Iterator[FactHit]:
        """Each match is resolved again, so that a value that lost never passes for current."""
        for match in matches:
            if self._has_faded(match.passage):
                continue
            hit = self._resolved(question, match)
            if hit is None:
                continue
            if hit.error:
                gist: tuple[str, object] = hit.error, topic_name(hit.subject, hit.predicate)
            else:
                gist = hit.id, match.passage.chunk
            if gist not in seen:
                seen.add(gist)
                yield hit

    def _resolved(self, question: FactQuestion, match: _PassageMatch) -> FactHit | None:
        """None if the passage's fact has lost to another."""
        fact = match.passage.fact
        own_scenes = () if fact.scene == EVERY_SCENE else (fact.scene,)
        lookup = Lookup(
            subject=fact.subject,
            predicate=fact.predicate,
            scenes=question.scenes or own_scenes,
            roles=question.roles,
            task=question.task,
            owner=question.owner or fact.holder or None,
        )
        try:
            answer = self._resolver.resolve(lookup)
        except StaleFactError as error:
            return _without_value(match, str(error))
        if answer.conflict:
            return _without_value(match, answer.reason)
        winner = answer.fact
        if winner is None or winner.vouched != fact.vouched or not _has_won(match.passage, answer):
            return None
        if answer.multiple:
            own = answer.model_copy(update={"value": fact.value, "unit": fact.unit})
            return self._hit(match, own, fact)
        return self._hit(match, answer, winner)

    def _hit(self, match: _PassageMatch, answer: Resolution, winner: Fact) -> FactHit:
        chunk = match.passage.chunk
        freshness = self._freshness(winner)
        score = (
            _SIMILARITY_WEIGHT * match.similarity
            + _FRESHNESS_WEIGHT * freshness
            + _CONFIDENCE_WEIGHT * winner.confidence
        )
        # The value is not the winner's own where it is an average, or a part of a document.
        value = chunk.text if chunk else answer.value
        shown = winner.model_copy(update={"value": value, "unit": answer.unit})
        return FactHit(
            id=winner.id,
            subject=match.passage.fact.subject,
            predicate=match.passage.fact.predicate,
            text=chunk.text if chunk else shown.text,
            value=value,
            unit=answer.unit,
            score=score,
            similarity=match.similarity,
            freshness=freshness,
            heading=chunk.heading if chunk else None,
            line=chunk.line if chunk else None,
            fact=shown if chunk else winner,
        )

    def _freshness(self, fact: Fact, used_us: int | None = None) -> float:
        """It halves with each half-life since the fact was last given or used."""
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


def _has_won(passage: Passage, answer: Resolution) -> bool:
    fact = passage.fact
    winners = [candidate for candidate in answer.candidates if candidate.won]
    if any(winner.id == fact.id for winner in winners):
        return True
    if not fact.live_source or passage.chunk:
        return False
    # A fetch may just have replaced the fact with its source's next version.
    return any(winner.scene == fact.scene and winner.source == fact.source for winner in winners)


def _without_value(match: _PassageMatch, error: str) -> FactHit:
    fact = match.passage.fact
    return FactHit(
        id=fact.id,
        subject=fact.subject,
        predicate=fact.predicate,
        score=_SIMILARITY_WEIGHT * match.similarity,
        similarity=match.similarity,
        freshness=0,
        error=error,
    )
