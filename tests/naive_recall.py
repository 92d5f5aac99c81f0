"""Recall as the manual defines it, one decision point at a time, with no index."""

import math
import operator

import numpy as np
from support import word_vectors

from casegraph.core.byte_vectors import codes_of
from casegraph.index.grams import grams_of, legible_share, tokens, weighted_grams
from casegraph.index.query import Scale
from casegraph.index.table import condition_key
from casegraph.recall.scoring import query_of

BOUNDS = {"gte": operator.ge, "gt": operator.gt, "lte": operator.le, "lt": operator.lt}


def is_number(value):
    return isinstance(value, int | float) and not isinstance(value, bool)


def as_set(value):
    return {str(tag).lower() for tag in (value if isinstance(value, list) else [value])}


def equal(a, b):
    return is_number(a) == is_number(b) and (a == b if is_number(a) else as_set(a) == as_set(b))


def passes(value, test):
    for name, operand in test.items() if isinstance(test, dict) else [("in", [test])]:
        if name in BOUNDS:
            ok = is_number(value) and BOUNDS[name](value, operand)
        elif name == "has":
            ok = not is_number(value) and as_set(operand) <= as_set(value)
        elif name == "in":
            ok = any(equal(value, each) for each in operand)
        else:
            ok = not equal(value, operand)
        if not ok:
            return False
    return True


def shares(weights):
    total = sum(weights.values())
    return {key: weight / total for key, weight in weights.items()}


def shifted(weights, gains, moved):
    gained = shares({key: weight * gains[key] for key, weight in weights.items()})
    return {key: (1 - moved) * weight + moved * gained[key] for key, weight in weights.items()}


def scaled(number, scale):
    return math.asinh((number - scale.centre) / scale.spread)


def number_match(a, b):
    return 1 / (1 + ((a - b) / 2) ** 2)


class Weights:
    """Of a question's grams, its conditions and their tags, in one scene."""

    def __init__(self, text, conditions, statistics):
        self.grams = shares(
            {
                gram: weight * statistics.grams.of([gram])[0]
                for gram, weight in weighted_grams(text).items()
            }
        )
        self.tags = {
            name: shares(
                {tag: statistics.terms.of([condition_key(name, tag)])[0] for tag in as_set(value)}
            )
            for name, value in conditions.items()
            if not is_number(value)
        }
        learned = {
            name: statistics.conditions.get(name, statistics.other).weight for name in conditions
        }
        self.conditions = shares(learned)
        if not text:
            self.text = 0
        elif not conditions:
            self.text = 1
        elif statistics.text:
            self.text = statistics.text.weight / (statistics.text.weight + sum(learned.values()))
        else:
            self.text = 0.3
        if statistics.vocabulary:
            self._focus(text, conditions, statistics)

    def _focus(self, text, conditions, statistics):
        """The guess at the cause is the scene's own, as every learned figure is."""
        vocabulary = statistics.vocabulary
        vector = word_vectors([text])[0] if text else np.zeros(0)
        unit_vector = vector / (np.linalg.norm(vector) or 1)
        chances = vocabulary.guess(query_of(text, unit_vector, False, conditions, statistics))
        lifts = dict(zip(vocabulary.keys.tolist(), vocabulary.lifts @ chances, strict=True))
        self.grams = shifted(self.grams, {g: lifts.get(g, 1) ** 2 for g in self.grams}, 0.3)
        gains = dict.fromkeys(conditions, 1)
        for name, value in conditions.items():
            if tags := self.tags.get(name):
                of_tags = {tag: lifts.get(condition_key(name, tag), 1) ** 4 for tag in tags}
                gains[name] = sum(tags[tag] * of_tags[tag] for tag in tags)
                self.tags[name] = shifted(tags, of_tags, 0.5)
            elif is_number(value) and name in statistics.scales:
                medians = vocabulary.medians[vocabulary.number_rows[name]]
                matches = number_match(scaled(value, statistics.scales[name]), medians)
                gains[name] = (matches @ chances / (matches @ vocabulary.prior)) ** 4
        self.conditions = shifted(self.conditions, gains, 0.7)


def overlap(weights, held, power):
    share = sum(weight for key, weight in weights.items() if key in held)
    return share * min(1, len(weights) / max(len(held), 1)) ** power


def condition_match(name, asked, held, weights, statistics):
    if name not in held:
        return statistics.conditions.get(name, statistics.other).usual
    if is_number(asked) != is_number(held[name]):
        return 0
    if is_number(asked):
        scale = statistics.scales.get(name) or Scale(asked, abs(asked) / 4 or 1)
        return number_match(scaled(asked, scale), scaled(held[name], scale))
    if not as_set(asked):
        return not as_set(held[name])
    return overlap(weights.tags[name], as_set(held[name]), 0.5)


def in_eight_bits(vector):
    unit = (vector / np.linalg.norm(vector)).astype(np.float32)
    return codes_of(unit).astype(float)


def text_match(asked, text, weights, statistics):
    if not asked or not text:
        return 0
    held = {gram for token in tokens(text) for gram in grams_of(token)}
    a, b = map(in_eight_bits, word_vectors([asked, text]))
    share = statistics.embedding_share * legible_share(asked, latin_only=False)
    cosine = max(0, a @ b / np.linalg.norm(a) / np.linalg.norm(b))
    return share * cosine + (1 - share) * overlap(weights.grams, held, 0.25)


def score(episode, decision, weights, statistics, now, text, conditions, half_life):
    words = max(
        text_match(text, each, weights, statistics) for each in (decision.text, episode.text)
    )
    matches = [
        weight * condition_match(name, conditions[name], decision.conditions, weights, statistics)
        for name, weight in weights.conditions.items()
    ]
    blended = weights.text * words + (1 - weights.text) * math.fsum(matches)
    return blended * (0.5 ** max((now - decision.time) / half_life, 0) if half_life else 1)


def naive_scores(episodes, statistics, now, text, conditions, where, **only):
    """Every episode that passes, with its score."""
    scores = {}
    weights = {scene: Weights(text, conditions, each) for scene, each in statistics.items()}
    for episode in episodes:
        for decision in episode.decisions:
            if (
                only["scene"] in (None, episode.scene)
                and (decision.confirmed or not only["confirmed"])
                and only["agent"] in (None, decision.agent)
                and only["decision_type"] in (None, decision.decision_type)
                and (only["since"] is None or decision.time >= only["since"])
                and (only["until"] is None or decision.time < only["until"])
                and all(
                    name in decision.conditions and passes(decision.conditions[name], where[name])
                    for name in where
                )
            ):
                found = score(
                    episode,
                    decision,
                    weights[episode.scene],
                    statistics[episode.scene],
                    now,
                    text,
                    conditions,
                    only["half_life"],
                )
                scores[episode.id] = max(found, scores.get(episode.id, 0))
    return scores


def statistics_of(memory):
    view = memory.parts.index.view()
    return dict(
        zip([s.name for s in view.scenes], memory.parts.models.statistics(view), strict=True)
    )
