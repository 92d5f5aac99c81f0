"""A seeded synthetic history: tickets of about 35 words, eight conditions, 40 causes, and 384-wide vectors.

It needs only NumPy, so every system's environment can import it. Case `n` is the same whatever the total.
"""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from pathlib import Path

import numpy as np

WIDTH, CAUSES, BLOCK, SCENE = 384, 40, 10_000, "plant"
FILTERS = {"100%": (0.0, 1.0), "10%": (0.45, 0.55), "0.1%": (0.5, 0.501)}
"""Each is `low <= load < high`, and load is uniform."""
FIRST_QUESTION = 90_000_000

_COMMON = """the a on of and is was in to at after with for not from when has but it we no again during since by all
pump valve pressure alarm error service failed high low line unit reported operator reading flow sensor restart shift
temperature check found normal timeout request node disk motor tank level signal warning trip started stopped slow
running control system supply outlet inlet connection latency queue memory minutes morning replaced cleared noise"""
_ONSETS, _ENDINGS = "b c d f g h l m n p r s t v st tr pl ch", "a e i o u er in on al"
_SYLLABLES = [start + end for start in _ONSETS.split() for end in _ENDINGS.split()]
_VOCABULARY, _LONGEST = 20_000, 50
_START = datetime(2022, 1, 1, tzinfo=UTC)


@lru_cache(maxsize=1)
def _world() -> dict[str, np.ndarray]:
    draw = np.random.default_rng(0)
    made = ("".join(draw.choice(_SYLLABLES, draw.integers(2, 5))) for _ in range(2 * _VOCABULARY))
    words = np.array(list(dict.fromkeys([*_COMMON.split(), *made]))[:_VOCABULARY], object)
    rank = np.arange(_VOCABULARY)
    # As in a sentence model, common words count for little and all texts share one direction.
    meanings = (draw.normal(size=(_VOCABULARY, WIDTH)) + 0.1) * ((rank + 5) / (rank + 60))[:, None]
    return {
        "words": words,
        "zipf": np.cumsum(1 / (rank + 2.7)) / np.sum(1 / (rank + 2.7)),
        "meanings": meanings.astype(np.float32),
        "topics": draw.integers(30, 600, (CAUSES, 25)),
        "means": draw.normal(size=(CAUSES, 4)),
        "alerts": draw.integers(0, 60, (CAUSES, 4)),
    }


@lru_cache(maxsize=2)
def _drawn(block: int) -> dict[str, np.ndarray]:
    world, draw = _world(), np.random.default_rng([1, block])
    cause = (CAUSES * draw.random(BLOCK) ** 1.5).astype(int)
    general = world["zipf"].searchsorted(draw.random((BLOCK, _LONGEST)))
    topical = world["topics"][cause[:, None], draw.integers(0, 25, (BLOCK, _LONGEST))]
    usual = world["alerts"][cause[:, None], draw.integers(0, 4, (BLOCK, 3))]
    return {
        "cause": cause,
        "words": np.where(draw.random((BLOCK, _LONGEST)) < 0.15, topical, general),
        "length": draw.integers(20, _LONGEST + 1, BLOCK),
        "load": draw.integers(0, 10**6, BLOCK) / 10**6,
        "gauges": world["means"][cause] + draw.normal(size=(BLOCK, 4)),
        "site": draw.integers(0, 12, BLOCK),
        "version": np.where(draw.random(BLOCK) < 0.4, cause % 8, draw.integers(0, 8, BLOCK)),
        "alerts": np.where(draw.random((BLOCK, 3)) < 0.4, usual, draw.integers(0, 60, (BLOCK, 3))),
    }


def cases(start: int, stop: int) -> Iterator[dict]:
    """A case a minute. Each text ends in its number."""
    words = _world()["words"]
    for block in range(start // BLOCK, -(-stop // BLOCK)):
        drawn = {name: values.tolist() for name, values in _drawn(block).items() if name != "words"}
        texts = words[_drawn(block)["words"]]
        for number in range(max(start, block * BLOCK), min(stop, (block + 1) * BLOCK)):
            at = number % BLOCK
            heat, shake, flow, errors = drawn["gauges"][at]
            yield {
                "id": f"case-{number:08}",
                "scene": SCENE,
                "time": (_START + timedelta(minutes=number)).isoformat(),
                "text": f"{' '.join(texts[at, : drawn['length'][at]])}. Ticket {number}",
                "conditions": {
                    "load": drawn["load"][at],
                    "temperature": round(60 + 8 * heat, 1),
                    "vibration": round(2.0**shake, 3),
                    "flow": round(300 + 40 * flow, 1),
                    "errors": round(20 * 2.0**errors),
                    "site": f"site-{drawn['site'][at]}",
                    "version": f"v2.{drawn['version'][at]}",
                    "alerts": sorted({f"alert-{each}" for each in drawn["alerts"][at]}),
                },
                "cause": f"cause {drawn['cause'][at]}",
                "action": f"repair {drawn['cause'][at]}",
            }


def vectors(start: int, stop: int) -> np.ndarray:
    """Unit float32 vectors: each text's words, summed."""
    found = []
    for block in range(start // BLOCK, -(-stop // BLOCK)):
        drawn, total = _drawn(block), np.zeros((BLOCK, WIDTH), np.float32)
        for place in range(_LONGEST):
            total += (
                _world()["meanings"][drawn["words"][:, place]] * (place < drawn["length"])[:, None]
            )
        total /= np.linalg.norm(total, axis=1, keepdims=True)
        found.append(total[max(start - block * BLOCK, 0) : stop - block * BLOCK])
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
    return list(cases(FIRST_QUESTION, FIRST_QUESTION + count)), vectors(
        FIRST_QUESTION, FIRST_QUESTION + count
    )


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
