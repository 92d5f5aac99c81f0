"""Fits a scene: the members on all its examples, and their weights on examples that they were not shown."""

import os
import warnings
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from casegraph.core.postings import Floats, Longs
from casegraph.learning.fitting.checks import fit_checks
from casegraph.learning.fitting.features import commonest, fit_clues, fit_features
from casegraph.learning.fitting.members import RidgeFitter, fit_selected
from casegraph.learning.fitting.mentions import find_mentions, fit_mention_model
from casegraph.learning.fitting.profile import Worded, fit_profile
from casegraph.learning.fitting.weights import fit_coverage, fit_ranges, fit_weights, folds
from casegraph.learning.model.features import Encoded, Matrix
from casegraph.learning.model.novelty import signs_of, usual_signs
from casegraph.learning.model.scene_model import SceneModel
from casegraph.learning.model.stack import FULL, PARTIAL, Members
from casegraph.learning.training_set import Example
from casegraph.recall.statistics import SceneStatistics

MAX_CAUSES = 200
_MOST_WORDED = 500


class HeldOut(NamedTuple):
    labels: Longs
    opinions: Floats
    evidence: Floats
    """From a random part of what each example knew."""
    log_prior: Floats


def fit_scene(
    examples: Sequence[Example],
    statistics: SceneStatistics,
    embed_names: Callable[[list[str]], Matrix] | None,
) -> SceneModel:
    causes = sorted(commonest(Counter(example.cause for example in examples), MAX_CAUSES))
    codes = {cause: code for code, cause in enumerate(causes)}
    examples = [example for example in examples if example.cause in codes]
    labels = np.array([codes[example.cause] for example in examples])
    targets = np.eye(len(causes))[labels]
    features = fit_features(examples, statistics)
    encoded = features.encode(examples)
    names = (
        embed_names(causes)
        if embed_names and features.width
        else np.zeros((len(causes), features.width), "f")
    )
    mentions = find_mentions(encoded, labels, causes, features)
    counts = mentions.counts(encoded) if mentions else None
    ridge, worded = RidgeFitter(encoded.rows, features), _worded(examples, encoded)

    def members_of(taught: Longs, trees: int) -> Members:
        shown = encoded if len(taught) == len(labels) else encoded.take(taught)
        sizes = targets[taught].sum(axis=0) + 0.5
        return Members(
            log_prior=np.log(sizes / sizes.sum()),
            ridge=ridge.fit(taught, targets[taught]),
            selected=fit_selected(shown.rows, labels[taught], targets[taught], trees),
            mentions=None
            if counts is None
            else fit_mention_model(counts[taught], targets[taught], trees),
            profile=fit_profile(shown, labels[taught], targets[taught], worded),
        )

    def hold_out(taught: Longs, asked: Longs) -> HeldOut:
        members, draw = members_of(taught, trees=60), np.random.default_rng(asked)
        heard = None if counts is None else counts[asked]
        opinions = members.opinions(
            encoded.take(asked), features, ridge.between(asked, taught), names, heard
        )
        evidence = []
        for row, opinion in zip(asked, opinions, strict=True):
            known = encoded.readings[row]
            kept = draw.permutation(len(known))[
                : int((len(known) + 2) ** draw.random()) - 1
            ].tolist()
            readings = {name: known[name] for at, name in enumerate(known) if at in kept}
            numbers = np.where(
                [name in readings for name in features.scales], encoded.numbers[row], np.nan
            )
            if mentions and members.mentions:
                partly = mentions.counts(Encoded(encoded.rows[:1], numbers[None], [readings]))[0]
                opinion = np.vstack(
                    [opinion[:2], partly @ members.mentions.weights + members.mentions.intercept]
                )
            has_text = bool(examples[row].text) and (not readings or draw.random() < 0.6)
            evidence.append(members.evidence(opinion, has_text, numbers, readings)[0])
        return HeldOut(
            labels[asked], opinions, np.array(evidence), np.tile(members.log_prior, (len(asked), 1))
        )

    # Small trees are mostly Python, where threads only get in each other's way.
    with (
        warnings.catch_warnings(),
        ThreadPoolExecutor(min(os.cpu_count() or 1, 4) if len(labels) > 200 else 1) as pool,
    ):
        warnings.filterwarnings("ignore", "The number of unique classes")
        final = pool.submit(members_of, np.arange(len(labels)), 100 if len(labels) > 20 else 30)
        results = list(pool.map(lambda fold: hold_out(*fold), folds(labels)))
    members = final.result()
    full, partial = np.array(list(FULL.values())), np.array(list(PARTIAL.values()))
    signs = np.zeros((0, 2))
    if results:
        held = HeldOut(*map(np.concatenate, zip(*results, strict=True)))
        full = fit_weights(held.opinions, 0.0, held.labels, full)
        partial = fit_weights(held.evidence, held.log_prior, held.labels, partial)
        signs = signs_of(full, held.opinions)
    coverage = fit_coverage(examples, encoded, statistics)
    return SceneModel(
        causes=causes,
        features=features,
        kernels=ridge.kernels,
        names=names,
        mentions=mentions,
        members=members,
        full_weights=full,
        partial_weights=partial,
        coverage=coverage,
        checks=fit_checks(examples, features, members.profile, coverage.importance),
        clues=fit_clues(examples, encoded, labels, len(causes)),
        ranges=fit_ranges(encoded, features, coverage),
        validated=len(signs),
        usual_signs=usual_signs(signs) if len(signs) else np.ones((2, 2)),
    )


def _worded(examples: Sequence[Example], encoded: Encoded) -> Worded:
    held = Counter(
        name
        for each in encoded.readings
        for name, reading in each.items()
        if reading.number is None
    )
    lists = {
        name
        for example in examples
        for name, value in example.conditions.items()
        if isinstance(value, list)
    }
    names = commonest(held, _MOST_WORDED)
    return Worded(
        [name for name in names if name not in lists], [name for name in names if name in lists]
    )
