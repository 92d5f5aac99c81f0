"""Learns what a full picture of an incident holds, and the range of its numbers."""

from dataclasses import replace

import numpy as np

from casegraph.learning.fitting.data import TrainingData
from casegraph.learning.model.completeness import Completeness
from casegraph.learning.model.scene_model import Ranges
from casegraph.recall.statistics import SHARPNESS, TEXT_SHARE, SceneStatistics

_FULL_PICTURE_PERCENTILE = 20
"""By judgement: four examples in five count as full pictures."""
_THOROUGH_PERCENTILE = 90
"""Where findings come step by step, only the most thorough investigations give full pictures. The
members for those take a missing condition as absent, while it may only be waiting for its check."""
_TELLING_IMPORTANCE = 0.5
_FEWEST_READINGS = 10
"""By judgement, a number has a range if it has that share of the mean importance, and was read
this often."""


def fit_completeness(data: TrainingData, statistics: SceneStatistics) -> Completeness:
    """The text and each condition matter as much as they weigh in recall."""
    names = sorted({name for readings in data.readings for name in readings})
    if statistics.conditions:
        default = statistics.other.weight
    else:
        default = (1 - TEXT_SHARE) * SHARPNESS / max(len(names), 1)
    importance = {
        name: statistics.conditions[name].weight if name in statistics.conditions else default
        for name in names
    }
    text_importance = 0.0
    if any(example.text for example in data.examples):
        text_importance = statistics.text.weight if statistics.text else TEXT_SHARE * SHARPNESS

    completeness = Completeness(importance, text_importance, usual=0.0)
    known = [
        completeness.known(bool(example.text), readings, example.empty)
        for example, readings in zip(data.examples, data.readings, strict=True)
    ]
    is_stepwise = np.percentile([each.steps for each in data.examples], _THOROUGH_PERCENTILE) > 0
    percentile = _THOROUGH_PERCENTILE if is_stepwise else _FULL_PICTURE_PERCENTILE
    return replace(completeness, usual=float(np.percentile(known, percentile)))


def fit_ranges(data: TrainingData, completeness: Completeness) -> Ranges:
    importance = np.array([completeness.importance[name] for name in data.features.scales])
    mean_importance = importance.sum() / max(len(importance), 1)
    times_read = (~np.isnan(data.numbers)).sum(axis=0)
    is_telling = importance >= _TELLING_IMPORTANCE * mean_importance
    has_range = is_telling & (times_read >= _FEWEST_READINGS)
    return Ranges(
        lowest=np.where(has_range, np.fmin.reduce(data.numbers, axis=0), -np.inf),
        highest=np.where(has_range, np.fmax.reduce(data.numbers, axis=0), np.inf),
    )
