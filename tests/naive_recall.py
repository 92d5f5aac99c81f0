"""Recall as the manual defines it, one decision point at a time, with no index."""

import math
import operator

import numpy as np
from support import word_vectors

from casegraph.index.grams import grams_of, legible_share, tokens, weighted_grams
from casegraph.index.query import Scale
from casegraph.index.table import condition_key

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


def overlap(weights, held, size, power):
    share = sum(weight for key, weight in weights.items() if key in held) / sum(weights.values())
    return share * min(1, len(weights) / max(size, 1)) ** power


def condition_match(name, asked, held, statistics):
    if name not in held:
        return statistics.conditions.get(name, statistics.other).usual
    if is_number(asked) != is_number(held[name]):
        return 0
    if is_number(asked):
        scale = statistics.scales.get(name) or Scale(asked, abs(asked) / 4 or 1)
        a, b = (
            math.asinh((number - scale.centre) / scale.spread) for number in (asked, held[name])
        )
        return 1 / (1 + ((a - b) / 2) ** 2)
    if not as_set(asked):
        return not as_set(held[name])
    weights = {tag: statistics.terms.of([condition_key(name, tag)])[0] for tag in as_set(asked)}
    return overlap(weights, as_set(held[name]), len(as_set(held[name])), 0.5)


def text_match(asked, text, statistics):
    if not asked or not text:
        return 0
    held = {gram for token in tokens(text) for gram in grams_of(token)}
    weights = {
        gram: weight * statistics.grams.of([gram])[0]
        for gram, weight in weighted_grams(asked).items()
    }
    a, b = word_vectors([asked, text])
    share = statistics.embedding_share * legible_share(asked, latin_only=False)
    cosine = max(0, a @ b / np.linalg.norm(a) / np.linalg.norm(b))
    return share * cosine + (1 - share) * overlap(weights, held, len(held), 0.25)


def score(episode, decision, statistics, now, text, conditions, half_life):
    words = max(text_match(text, each, statistics) for each in (decision.text, episode.text))
    weights = {
        name: statistics.conditions.get(name, statistics.other).weight for name in conditions
    }
    total = sum(weights.values())
    matches = [
        weights[name]
        / total
        * condition_match(name, conditions[name], decision.conditions, statistics)
        for name in conditions
    ]
    if not text:
        share = 0
    elif not conditions:
        share = 1
    elif statistics.text:
        share = statistics.text.weight / (statistics.text.weight + total)
    else:
        share = 0.3
    blended = share * words + (1 - share) * math.fsum(matches)
    return blended * (0.5 ** max((now - decision.time) / half_life, 0) if half_life else 1)


def naive_scores(episodes, statistics, now, text, conditions, where, **only):
    """Every episode that passes, with its score."""
    scores = {}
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
