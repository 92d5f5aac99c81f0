"""Fits each cause's mixture over conditions."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from casegraph.core.postings import Floats, Longs
from casegraph.core.terms import Reading
from casegraph.learning.fitting.features import commonest
from casegraph.learning.model.features import Encoded, Matrix
from casegraph.learning.model.profile import Choices, Profile, StudentT, TagList

_MOST_COMPONENTS = 800
_MOST_WORDS = 24
_MOST_TAGS = 1000
_PULL_TO_EXAMPLE = 0.65
_OWN_WORD = 0.25
_SMOOTHINGS = np.array([0.5, 1, 2, 4, 8, 16, 64, 1024])


class Worded(NamedTuple):
    """The conditions that hold terms."""

    words: Sequence[str]
    lists: Sequence[str]


def fit_profile(encoded: Encoded, labels: Longs, targets: Floats, worded: Worded) -> Profile:
    causes = targets.shape[1]
    each = min(32, max(_MOST_COMPONENTS // causes, 3))
    # A cause with no example in this fold gets one component, -1, that knows nothing of its own.
    groups = [np.flatnonzero(labels == cause)[-each:].tolist() or [-1] for cause in range(causes)]
    example, sizes = np.concatenate(groups), [len(group) for group in groups]
    owner = np.repeat(np.arange(causes), sizes)

    centre, variance, doubt = _moments(encoded.numbers, labels, targets)
    own = np.where(example[:, None] >= 0, encoded.numbers[example], np.nan)
    pull = np.where(np.isnan(own), 0, _PULL_TO_EXAMPLE)
    near = centre[owner] + pull * np.nan_to_num(own - centre[owner])

    words: dict[str, Choices] = {}
    blocks = [np.zeros((0, len(owner)))]
    for name in worded.words:
        vocabulary, chances = _word_chances(
            [readings.get(name) for readings in encoded.readings], targets, example, owner
        )
        first = sum(map(len, blocks))
        words[name] = Choices(
            {word: first + at for at, word in enumerate(vocabulary)}, first + len(vocabulary)
        )
        blocks.append(chances.T)
    return Profile(
        starts=np.cumsum([0, *sizes]),
        by_component=_bell(near, variance[owner] * (1 - pull**2 + doubt[owner])),
        by_cause=_bell(centre, variance * (1 + doubt)),
        words=words,
        word_chances=np.vstack(blocks).astype(np.float32),
        tags={
            name: _tag_list([each.get(name) for each in encoded.readings], targets)
            for name in worded.lists
        },
    )


def _moments(numbers: Floats, labels: Longs, targets: Floats) -> tuple[Floats, Floats, Floats]:
    """By cause and number: the centre, the variance, and the doubt about the centre as a share of the variance."""
    known, values = ~np.isnan(numbers), np.nan_to_num(numbers)
    counts, total = targets.T @ known, np.maximum(known.sum(axis=0), 1)
    overall = values.sum(axis=0) / total
    spread = (((values - overall) * known) ** 2).sum(axis=0) / total + 1e-3
    mean = np.where(counts > 0, targets.T @ values / np.maximum(counts, 1), overall)
    squares, freedom = targets.T @ ((values - mean[labels]) * known) ** 2, np.maximum(counts - 1, 0)

    # The typical cause's variance, which a few wild causes must not inflate.
    measured = np.where(
        (freedom > 0) | ~freedom.any(axis=0), squares / np.maximum(freedom, 1), np.nan
    )
    typical = np.nanmedian(measured, axis=0) if measured.size else np.zeros(0)
    pooled = (freedom.sum(axis=0) * typical + spread / 4) / (freedom.sum(axis=0) + 1) + spread / 100
    variance = np.where(counts > 0, (squares + 2 * pooled) / (freedom + 2), spread)
    # Where the causes differ no more than chance would make them, their centres are drawn together.
    noise = variance / np.maximum(counts, 1)
    apart = (((mean - overall) ** 2 - noise) * (counts > 0)).sum(axis=0) / np.maximum(
        (counts > 0).sum(axis=0), 1
    )
    trust = (apart := np.maximum(apart, spread / 50)) / (apart + noise)
    return (
        overall + trust * (mean - overall),
        variance,
        trust / np.maximum(counts, 1) * (counts > 0),
    )


def _bell(centre: Floats, variance: Floats) -> StudentT:
    def by_number(values: Floats) -> Matrix:
        return np.ascontiguousarray(values.T, np.float32)

    return StudentT(
        by_number(centre), by_number(np.sqrt(variance)), by_number(np.log(variance) / 2)
    )


def _word_chances(
    readings: list[Reading | None], targets: Floats, example: Longs, owner: Longs
) -> tuple[list[str], Floats]:
    said = [reading.terms[0] if reading and reading.terms else None for reading in readings]
    vocabulary = commonest(Counter(word for word in said if word is not None), _MOST_WORDS)
    codes = {word: code for code, word in enumerate(vocabulary)}
    held = np.zeros((len(said), len(vocabulary) + 1))
    for row, (word, reading) in enumerate(zip(said, readings, strict=True)):
        # Among codes such as 2.10, one that reads as a number is another word, not an unknown.
        if reading and (reading.terms or reading.number is not None):
            held[row, codes.get(word or "", -1)] = 1
    seen = targets.T @ held
    counts, overall = (
        seen.sum(axis=1, keepdims=True),
        (seen.sum(axis=0) + 0.25) / (seen + 0.25 / len(seen)).sum(),
    )

    # The smoothing that best predicts an example left out: heavy for a condition that says nothing, such as an id.
    smoothing = _SMOOTHINGS[:, None, None]
    others = np.maximum(seen.sum(axis=0) - 0.75, 0.25) / max(seen.sum() - 0.75, 1)
    left_out = (np.maximum(seen - 1, 0) + smoothing * others) / (
        np.maximum(counts - 1, 0) + smoothing
    )
    best = _SMOOTHINGS[(seen * np.log(left_out)).sum(axis=(1, 2)).round(9).argmax()]
    chances = ((seen + best * overall) / (counts + best))[owner]
    own = held[example] * (example[:, None] >= 0) * _OWN_WORD * (counts / (counts + best))[owner]
    return vocabulary, chances * (1 - own.sum(axis=1, keepdims=True)) + own


def _tag_list(readings: list[Reading | None], targets: Floats) -> TagList:
    counts = Counter(tag for reading in readings if reading for tag in reading.terms)
    rows = {tag: row for row, tag in enumerate(commonest(counts, _MOST_TAGS))}
    seen, known = np.zeros((len(rows), targets.shape[1])), np.zeros(targets.shape[1])
    for reading, label in zip(readings, targets.argmax(axis=1), strict=True):
        if reading:
            known[label] += 1
            seen[[rows[tag] for tag in reading.terms if tag in rows], label] += 1
    overall = (seen.sum(axis=1, keepdims=True) + 0.5) / (known.sum() + 1)
    chance = (seen + 2 * overall) / (known + 2)
    damping = 1 / np.sqrt(max(seen.sum() / max(known.sum(), 1), 1))
    return TagList(
        rows,
        np.log(chance / (1 - chance)).astype(np.float32),
        np.log1p(-chance).sum(axis=0),
        float(damping),
    )
