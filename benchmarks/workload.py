"""A seeded synthetic history: tickets of about 35 words, with eight conditions and a vector.

It needs only NumPy, so every system's environment can import it. Case `n` is the same whatever
the total. Its numbers were chosen by judgement, to look like a plant's tickets.
"""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

WIDTH = 384
"""That of the default model's vectors."""
CAUSES = 40
SCENE = "plant"
BLOCK = 10_000
"""Cases that are drawn together, from one seed."""
FIRST_QUESTION = 90_000_000
"""Questions are cases from this number on, which no history reaches."""


class Bounds(NamedTuple):
    """The filter `low <= load < high`. Load is uniform from 0 to 1."""

    low: float
    high: float

    def passing(self, load: np.ndarray) -> np.ndarray:
        return np.flatnonzero((load >= self.low) & (load < self.high))


EVERYTHING = Bounds(0.0, 1.0)
FILTERS = {"100%": EVERYTHING, "10%": Bounds(0.45, 0.55), "0.1%": Bounds(0.5, 0.501)}

_COMMON_WORDS = """
    the a on of and is was in to at after with for not from when has but it we no again during since
    by all pump valve pressure alarm error service failed high low line unit reported operator
    reading flow sensor restart shift temperature check found normal timeout request node disk motor
    tank level signal warning trip started stopped slow running control system supply outlet inlet
    connection latency queue memory minutes morning replaced cleared noise
"""
_ONSETS = "b c d f g h l m n p r s t v st tr pl ch"
_ENDINGS = "a e i o u er in on al"
_SYLLABLES = [start + end for start in _ONSETS.split() for end in _ENDINGS.split()]
_VOCABULARY = 20_000
_ZIPF_SHIFT = 2.7
"""A word's frequency falls as 1 / (rank + this)."""
_STEPS = 2**18
"""Of the cumulative frequency. Each is narrower than the rarest word, so it spans two at most."""
_FEWEST_WORDS = 20
_MOST_WORDS = 50
_TOPIC_WORDS = 25
"""Of each cause. They are drawn from the ranks `_TOPIC_RANKS`."""
_TOPIC_RANKS = (30, 600)
_TOPICAL_SHARE = 0.15
"""Of a ticket's words."""
_TYPICAL_SHARE = 0.4
"""Of the versions and alerts, which then follow from the cause. The rest are random."""
_GAUGES = 4
SITES = 12
VERSIONS = 8
ALERTS = 60
_ALERTS_A_CAUSE = 4
_ALERTS_A_CASE = 3
START = datetime(2022, 1, 1, tzinfo=UTC)


class World(NamedTuple):
    """The language, by rank of word, and what is typical of each cause."""

    words: np.ndarray
    cumulative_frequency: np.ndarray
    rank_at_step: np.ndarray
    meanings: np.ndarray
    topics: np.ndarray
    gauge_means: np.ndarray
    alerts: np.ndarray


class Block(NamedTuple):
    """Each array has a row for each case."""

    cause: np.ndarray
    words: np.ndarray
    length: np.ndarray
    load: np.ndarray
    gauges: np.ndarray
    site: np.ndarray
    version: np.ndarray
    alerts: np.ndarray


@lru_cache(maxsize=1)
def world() -> World:
    draw = np.random.default_rng(0)
    made = ["".join(draw.choice(_SYLLABLES, draw.integers(2, 5))) for _ in range(2 * _VOCABULARY)]
    distinct = list(dict.fromkeys([*_COMMON_WORDS.split(), *made]))
    rank = np.arange(_VOCABULARY)
    frequency = 1 / (rank + _ZIPF_SHIFT)
    cumulative = np.cumsum(frequency) / np.sum(frequency)
    # As in a sentence model, all texts share one direction and common words count for little.
    directions = draw.normal(size=(_VOCABULARY, WIDTH)) + 0.1
    weights = (rank + 5) / (rank + 60)
    return World(
        words=np.array(distinct[:_VOCABULARY], object),
        cumulative_frequency=cumulative,
        rank_at_step=cumulative.searchsorted(np.arange(_STEPS) / _STEPS).astype(np.int16),
        meanings=(directions * weights[:, None]).astype(np.float32),
        topics=draw.integers(*_TOPIC_RANKS, (CAUSES, _TOPIC_WORDS)),
        gauge_means=draw.normal(size=(CAUSES, _GAUGES)),
        alerts=draw.integers(0, ALERTS, (CAUSES, _ALERTS_A_CAUSE)),
    )


@lru_cache(maxsize=2)
def drawn_block(block: int) -> Block:
    """The order of the draws fixes the history."""
    language = world()
    draw = np.random.default_rng([1, block])
    per_word = (BLOCK, _MOST_WORDS)
    per_alert = (BLOCK, _ALERTS_A_CASE)

    def typical_or_random(typical: np.ndarray, choices: int) -> np.ndarray:
        is_typical = draw.random(typical.shape) < _TYPICAL_SHARE
        return np.where(is_typical, typical, draw.integers(0, choices, typical.shape))

    cause = (CAUSES * draw.random(BLOCK) ** 1.5).astype(int)  # The first causes are commoner.
    general = _ranks(draw.random(per_word))
    topical = language.topics[cause[:, None], draw.integers(0, _TOPIC_WORDS, per_word)]
    which_alerts = draw.integers(0, _ALERTS_A_CAUSE, per_alert)
    typical_alerts = language.alerts[cause[:, None], which_alerts]
    return Block(
        cause=cause,
        words=np.where(draw.random(per_word) < _TOPICAL_SHARE, topical, general),
        length=draw.integers(_FEWEST_WORDS, _MOST_WORDS + 1, BLOCK),
        load=draw.integers(0, 10**6, BLOCK) / 10**6,
        gauges=language.gauge_means[cause] + draw.normal(size=(BLOCK, _GAUGES)),
        site=draw.integers(0, SITES, BLOCK),
        version=typical_or_random(cause % VERSIONS, VERSIONS),
        alerts=typical_or_random(typical_alerts, ALERTS),
    )


def _ranks(shares: np.ndarray) -> np.ndarray:
    """Where each falls in the cumulative frequency. A table is quicker than a search."""
    language = world()
    ranks = language.rank_at_step[(shares * _STEPS).astype(np.int32)]
    return ranks + (language.cumulative_frequency[ranks] < shares)


def cases(start: int, stop: int) -> Iterator[dict]:
    """A case a minute. Each text ends in its number."""
    for number in range(start, stop):
        block, row = divmod(number, BLOCK)
        drawn = drawn_block(block)
        words = world().words[drawn.words[row, : drawn.length[row]]]
        heat, shake, flow, errors = drawn.gauges[row].tolist()
        yield {
            "id": f"case-{number:08}",
            "scene": SCENE,
            "time": (START + timedelta(minutes=number)).isoformat(),
            "text": f"{' '.join(words)}. Ticket {number}",
            "conditions": {
                "load": float(drawn.load[row]),
                "temperature": round(60 + 8 * heat, 1),
                "vibration": round(2.0**shake, 3),
                "flow": round(300 + 40 * flow, 1),
                "errors": round(20 * 2.0**errors),
                "site": f"site-{drawn.site[row]}",
                "version": f"v2.{drawn.version[row]}",
                "alerts": sorted({f"alert-{each}" for each in drawn.alerts[row].tolist()}),
            },
            "cause": f"cause {drawn.cause[row]}",
            "action": f"repair {drawn.cause[row]}",
        }


def vectors(start: int, stop: int) -> np.ndarray:
    """Unit float32 vectors: each text's words, summed."""
    found = []
    for first in range(start - start % BLOCK, stop, BLOCK):
        drawn = drawn_block(first // BLOCK)
        total = np.zeros((BLOCK, WIDTH), np.float32)
        for row in range(max(start - first, 0), min(stop - first, BLOCK)):
            world().meanings[drawn.words[row, : drawn.length[row]]].sum(axis=0, out=total[row])
        total = total[max(start - first, 0) : stop - first]
        total /= np.linalg.norm(total, axis=1, keepdims=True)
        found.append(total)
    return np.concatenate(found)


def stored_vectors(folder: Path, count: int) -> np.ndarray:
    """The first `count` vectors, mapped from a file that is made once."""
    path = folder / f"vectors-{count}.npy"
    if not path.exists():
        draft = np.lib.format.open_memmap(
            path.with_suffix(".draft"), "w+", np.float32, (count, WIDTH)
        )
        for start in range(0, count, BLOCK):
            draft[start : start + BLOCK] = vectors(start, min(start + BLOCK, count))
        draft.flush()
        path.with_suffix(".draft").rename(path)
    return np.load(path, mmap_mode="r")


def questions(count: int) -> tuple[list[dict], np.ndarray]:
    """New cases, which no history holds, and their vectors."""
    stop = FIRST_QUESTION + count
    return list(cases(FIRST_QUESTION, stop)), vectors(FIRST_QUESTION, stop)


class Lookup:
    """An embedder that gives each text its precomputed vector."""

    fingerprint = "synthetic-384"

    def __init__(self, history: np.ndarray, asked: np.ndarray) -> None:
        self._history, self._asked = history, asked

    def __call__(self, texts: list[str]) -> list[np.ndarray]:
        numbers = (int(text.rpartition(" ")[2]) for text in texts)
        return [
            self._history[n] if n < FIRST_QUESTION else self._asked[n - FIRST_QUESTION]
            for n in numbers
        ]
