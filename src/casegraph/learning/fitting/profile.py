"""Fits each cause's mixture over conditions. Every constant here is by judgement."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from casegraph.core.postings import Floats, Longs, Mask
from casegraph.core.terms import Reading
from casegraph.learning.fitting.data import JEFFREYS_COUNT, Sample, TrainingData
from casegraph.learning.fitting.features import commonest
from casegraph.learning.fitting.joint_numbers import fit_joint_numbers
from casegraph.learning.fitting.moments import Moments, moments_by_cause
from casegraph.learning.model.features import Matrix
from casegraph.learning.model.profile import Choices, Profile, StudentT, TagList

# These bound the work of a question, which reads every component.
_MOST_COMPONENTS = 800
_FEWEST_OF_A_CAUSE = 3
_MOST_OF_A_CAUSE = 32
_MOST_WORDED = 500
_MOST_WORDS = 24
_MOST_TAGS = 1000

_PULL_TO_EXAMPLE = 0.65
"""How far a component's centre lies from its cause's towards its own example."""
_PULL_TO_OWN_WORD = 0.25
"""The same for a word's chance, at most."""
_WORD_COUNT = 0.25
"""Added to the count of each word in the whole scene."""
_SMOOTHINGS = np.array([0.5, 1, 2, 4, 8, 16, 64, 1024])
"""Those tried for a word: how many examples' worth of the whole scene each cause starts with."""
_TAG_SMOOTHING = 2
"""The same for a tag."""
_DECIMALS = 9
"""Likelihoods are rounded, so that smoothings which tie do so on every processor."""
_NO_EXAMPLE = -1

Column = Sequence[Reading | None]
"""One condition, by example."""


class Worded(NamedTuple):
    """The names of the conditions that hold terms."""

    words: Sequence[str]
    lists: Sequence[str]


class _Components(NamedTuple):
    starts: Longs
    cause: Longs
    example: Longs

    @property
    def has_example(self) -> Mask:
        """As a column."""
        has_example: Mask = self.example[:, None] != _NO_EXAMPLE
        return has_example


def worded_conditions(data: TrainingData) -> Worded:
    held = Counter(
        name
        for readings in data.readings
        for name, reading in readings.items()
        if reading.number is None
    )
    lists = {
        name
        for example in data.examples
        for name, value in example.conditions.items()
        if isinstance(value, list)
    }
    names = commonest(held, _MOST_WORDED)
    return Worded(
        words=[name for name in names if name not in lists],
        lists=[name for name in names if name in lists],
    )


def fit_profile(sample: Sample, worded: Worded) -> Profile:
    components = _components(sample)
    numbers = sample.data.numbers[sample.positions]
    moments = moments_by_cause(numbers, sample.labels, sample.targets)
    by_component, by_cause = _number_densities(numbers, moments, components)
    most_of_a_cause = int(np.diff(components.starts).max())
    readings = [sample.data.readings[at] for at in sample.positions]

    def column(name: str) -> Column:
        return [known.get(name) for known in readings]

    words: dict[str, Choices] = {}
    word_chances: list[Floats] = []
    for name in worded.words:
        vocabulary, held = _one_hot_words(column(name))
        rows = {word: row for row, word in enumerate(vocabulary, start=len(word_chances))}
        words[name] = Choices(rows, other=len(word_chances) + len(vocabulary))
        word_chances.extend(_word_chances(held, sample.targets, components).T)
    return Profile(
        starts=components.starts,
        by_component=by_component,
        by_cause=by_cause,
        joint=fit_joint_numbers(numbers, sample.labels, moments, most_of_a_cause),
        words=words,
        word_chances=np.array(word_chances, np.float32).reshape(-1, len(components.cause)),
        tags={name: _tag_list(column(name), sample) for name in worded.lists},
    )


def _components(sample: Sample) -> _Components:
    """Each cause's latest examples. A cause with none in this fold still gets one component."""
    causes = len(sample.data.causes)
    most = np.clip(_MOST_COMPONENTS // causes, _FEWEST_OF_A_CAUSE, _MOST_OF_A_CAUSE)
    groups = [
        np.flatnonzero(sample.labels == cause)[-most:].tolist() or [_NO_EXAMPLE]
        for cause in range(causes)
    ]
    sizes = [len(group) for group in groups]
    return _Components(
        starts=np.cumsum([0, *sizes]),
        cause=np.repeat(np.arange(causes), sizes),
        example=np.concatenate(groups),
    )


def _number_densities(
    numbers: Floats, moments: Moments, components: _Components
) -> tuple[StudentT, StudentT]:
    """By component, and by cause.

    As a component moves towards its example it narrows, so that the mixture keeps the cause's
    variance (Liu and West, 2001).
    """
    centre, variance, doubt = moments
    cause = components.cause
    own = np.where(components.has_example, numbers[components.example], np.nan)
    pull = np.where(np.isnan(own), 0, _PULL_TO_EXAMPLE)
    by_component = _student_t(
        centre=centre[cause] + pull * np.nan_to_num(own - centre[cause]),
        variance=variance[cause] * (1 - pull**2 + doubt[cause]),
    )
    return by_component, _student_t(centre, variance * (1 + doubt))


def _student_t(centre: Floats, variance: Floats) -> StudentT:
    def by_number(values: Floats) -> Matrix:
        return np.ascontiguousarray(values.T, np.float32)

    return StudentT(
        centre=by_number(centre),
        spread=by_number(np.sqrt(variance)),
        log_spread=by_number(np.log(variance) / 2),
    )


def _one_hot_words(column: Column) -> tuple[list[str], Floats]:
    """The commonest words, and by example a column for each of them and one for any other."""
    counts = Counter(reading.terms[0] for reading in column if reading and reading.terms)
    vocabulary = commonest(counts, _MOST_WORDS)
    codes = {word: code for code, word in enumerate(vocabulary)}
    other = len(vocabulary)
    held = np.zeros((len(column), other + 1))
    for row, reading in enumerate(column):
        if reading and reading.terms:
            held[row, codes.get(reading.terms[0], other)] = 1
        elif reading and reading.number is not None:
            # Among codes such as 2.10, one that reads as a number is another word, not an unknown.
            held[row, codes.get("", other)] = 1
    return vocabulary, held


def _word_chances(held: Floats, targets: Floats, components: _Components) -> Floats:
    """By component and word."""
    seen = targets.T @ held
    totals = seen.sum(axis=1, keepdims=True)
    overall = (seen.sum(axis=0) + _WORD_COUNT) / (seen + _WORD_COUNT / len(seen)).sum()
    smoothing = _best_smoothing(seen)
    of_cause = ((seen + smoothing * overall) / (totals + smoothing))[components.cause]
    # The less that a word says about the cause, the less it is taken to say about the component.
    pull = _PULL_TO_OWN_WORD * (totals / (totals + smoothing))[components.cause]
    own = np.where(components.has_example, held[components.example] * pull, 0)
    chances: Floats = of_cause * (1 - own.sum(axis=1, keepdims=True)) + own
    return chances


def _best_smoothing(seen: Floats) -> float:
    """What best predicts an example left out. It is heavy for a word that says nothing, like an id.

    `seen` is by cause and word.
    """
    left_out = 1 - _WORD_COUNT
    overall = np.maximum(seen.sum(axis=0) - left_out, _WORD_COUNT) / max(seen.sum() - left_out, 1)
    others_seen = np.maximum(seen - 1, 0)
    others_total = np.maximum(seen.sum(axis=1, keepdims=True) - 1, 0)
    smoothings = _SMOOTHINGS[:, None, None]
    chances = (others_seen + smoothings * overall) / (others_total + smoothings)
    log_likelihoods = (seen * np.log(chances)).sum(axis=(1, 2))
    return float(_SMOOTHINGS[log_likelihoods.round(_DECIMALS).argmax()])


def _tag_list(column: Column, sample: Sample) -> TagList:
    counts = Counter(tag for reading in column if reading for tag in reading.terms)
    rows = {tag: row for row, tag in enumerate(commonest(counts, _MOST_TAGS))}
    lists = np.zeros(len(sample.data.causes))
    seen = np.zeros((len(rows), len(lists)))
    for reading, label in zip(column, sample.labels, strict=True):
        if reading:
            lists[label] += 1
            seen[[rows[tag] for tag in reading.terms if tag in rows], label] += 1
    overall = (seen.sum(axis=1, keepdims=True) + JEFFREYS_COUNT) / (lists.sum() + 1)
    chances = (seen + _TAG_SMOOTHING * overall) / (lists + _TAG_SMOOTHING)
    mean_length = seen.sum() / max(lists.sum(), 1)
    return TagList(
        rows=rows,
        log_odds=np.log(chances / (1 - chances)).astype(np.float32),
        log_chance_of_none=np.log1p(-chances).sum(axis=0),
        damping=float(1 / np.sqrt(max(mean_length, 1))),
    )
