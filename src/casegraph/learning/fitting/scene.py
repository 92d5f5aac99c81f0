"""Fits a scene: the members on all its examples, and their weights on examples held out."""

import os
import warnings
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from casegraph.learning.fitting.calibration import HeldOut, calibrate, hold_out
from casegraph.learning.fitting.checks import fit_checks
from casegraph.learning.fitting.clues import fit_clues
from casegraph.learning.fitting.completeness import fit_completeness, fit_ranges
from casegraph.learning.fitting.data import JEFFREYS_COUNT, EmbedNames, Sample, TrainingData
from casegraph.learning.fitting.features import commonest, fit_features
from casegraph.learning.fitting.finding_words import fit_finding_words
from casegraph.learning.fitting.folds import Fold
from casegraph.learning.fitting.members import trainers_for
from casegraph.learning.fitting.profile import fit_profile, worded_conditions
from casegraph.learning.model.scene_model import Calibration, SceneModel
from casegraph.learning.model.stack import Stack
from casegraph.learning.model.suspects import SuspectModel
from casegraph.learning.training_set import NO_OLDER, Example, Older
from casegraph.recall.statistics import SceneStatistics

MAX_CAUSES = 200
"""The commonest, as most of a model's arrays grow with them. The rest vote as neighbours."""

# By judgement. A forest's time goes by its trees, and a fold or a tiny scene can do with fewer.
_TREES = 100
_TREES_OF_A_FOLD = 60
_TREES_OF_A_TINY_SCENE = 30
_TINY_SCENE = 20

_MOST_THREADS = 4
_MOST_EXAMPLES_FOR_ONE_THREAD = 200
"""Growing small trees is mostly Python, where threads only get in each other's way."""


def fit_scene(
    examples: Sequence[Example],
    statistics: SceneStatistics,
    embed_names: EmbedNames | None,
    older: Older = NO_OLDER,
) -> SceneModel:
    """`examples` come oldest first. Equal ones give an equal model."""
    suspects = _fit_suspects(examples)
    counts = Counter(example.cause for example in examples)
    counts.update({cause: older.causes.get(cause, 0) for cause in counts})
    causes = set(commonest(counts, MAX_CAUSES))
    examples = [example for example in examples if example.cause in causes]
    features = fit_features(examples, statistics)
    data = TrainingData.of(examples, sorted(causes), features, embed_names, older)
    stack, calibration = _cross_validated_stack(data)
    completeness = fit_completeness(data, statistics)
    return SceneModel(
        causes=data.causes,
        features=features,
        stack=stack,
        calibration=calibration,
        completeness=completeness,
        checks=fit_checks(data, stack.profile, completeness.importance),
        clues=fit_clues(data),
        finding_words=fit_finding_words(data),
        ranges=fit_ranges(data, completeness),
        may_be_empty=sorted(data.recording.may_be_empty),
        suspects=suspects,
    )


def _fit_suspects(examples: Sequence[Example]) -> SuspectModel:
    if not any(example.telemetry or example.component for example in examples):
        return SuspectModel()
    # Here, so that only a scene with telemetry loads its libraries.
    from casegraph.learning.fitting.suspects import fit_suspects

    return fit_suspects(examples)


def _cross_validated_stack(data: TrainingData) -> tuple[Stack, Calibration]:
    trainers = trainers_for(data)
    worded = worded_conditions(data)

    def fit_stack(sample: Sample) -> Stack:
        counts = sample.targets.sum(axis=0) + JEFFREYS_COUNT
        return Stack(
            log_prior=np.log(counts / counts.sum()),
            members={name: trainer.fit(sample) for name, trainer in trainers.items()},
            profile=fit_profile(sample, worded),
        )

    def validate(fold: Fold) -> HeldOut:
        stack = fit_stack(Sample(data, fold.taught, _TREES_OF_A_FOLD))
        return hold_out(data, trainers, fold, stack)

    size = len(data.examples)
    trees = _TREES if size > _TINY_SCENE else _TREES_OF_A_TINY_SCENE
    with warnings.catch_warnings(), ThreadPoolExecutor(_threads_for(size)) as pool:
        # scikit-learn suspects a regression problem where most causes have one example.
        warnings.filterwarnings("ignore", "The number of unique classes")
        whole = pool.submit(fit_stack, Sample(data, np.arange(size), trees))
        held_out = list(pool.map(validate, data.folds))
        stack = whole.result()
    return stack, calibrate(stack, held_out)


def _threads_for(examples: int) -> int:
    if examples <= _MOST_EXAMPLES_FOR_ONE_THREAD:
        return 1
    return min(os.cpu_count() or 1, _MOST_THREADS)
