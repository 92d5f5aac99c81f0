"""How findings in words change the belief in each cause.

A finding counts in two ways: it may state or deny a cause by name, and its words may have gone
with some causes in the scene's confirmed episodes. Either way, what is repeated counts once.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from casegraph.core.terms import as_number, term
from casegraph.diagnosis.findings_by_name import IN_FULL, cause_names
from casegraph.graph_model.findings import latest_within_bounds, said_of
from casegraph.learning.model.claims import Claim, claims_in, terms_in
from casegraph.learning.model.clues import Sides
from casegraph.learning.model.features import Situation, whole_term_key
from casegraph.learning.model.scene_model import SceneModel
from casegraph.learning.results import Clue

_STATED = math.log(100)
"""By judgement, a fault is reported this much more often when it is the cause than when not."""
_DENIED = math.log(50)
"""By judgement, one look in fifty misses a fault that is there."""
_SUREST = 0.97
"""However sure the belief was, a direct look is weighed against no more than this."""
_WORD_WEIGHT = 1.0
_WORD_OVERLAP = 0.5
"""The words of a note overlap in what they say, so their sum is divided by this power of their
number."""
_MOST_FROM_WORDS = math.log(1000)
_WORTH_SAYING = 0.3
"""A weight that makes a cause about a third likelier. By judgement."""
_SHOWN = 3
"""Findings on each side: what a reader takes in at a glance."""
_LONGEST_QUOTE = 200


class Weighed(NamedTuple):
    """Causes that the findings say nothing about are absent."""

    log_ratios: Mapping[str, float]
    """To add to the log of each cause's belief. That of an unseen cause is 0."""
    sides: Mapping[str, Sides]
    stated: frozenset[str]
    """The causes that a finding reports in so many words."""
    conditions: frozenset[str]
    """Those that the model cannot read, and that were understood as findings."""


_NOTHING = Weighed({}, {}, frozenset(), frozenset())


class _Verdict(NamedTuple):
    strength: float
    finding: str


def weigh_findings(
    findings: Sequence[str],
    situation: Situation,
    chances: Mapping[str, float],
    model: SceneModel,
    aliases: Mapping[str, str],
) -> Weighed:
    """`findings` come oldest first. `chances` are the belief without them, in any scale."""
    unread = dict(_unread_conditions(situation, model))
    if not findings and not unread:
        return _NOTHING
    notes = [note for note in latest_within_bounds(findings) if note != situation.text]
    results = latest_within_bounds(list(unread))
    verdicts = _verdicts([*results, *notes], chances, aliases)
    by_words = _by_words(notes, situation.text, model)

    total = sum(chances.values())
    weights: dict[str, dict[str, float]] = {}
    for finding, by_cause in by_words.items():
        for cause, weight in zip(model.causes, by_cause, strict=True):
            if cause in chances and cause not in verdicts:
                weights.setdefault(cause, {})[finding] = weight
    for cause, verdict in verdicts.items():
        weight = _by_name(verdict.strength, chances[cause] / total)
        learned = (
            sum(by_cause[model.codes[cause]] for by_cause in by_words.values())
            if cause in model.codes
            else 0.0
        )
        # The name's words are among the learned ones, so only the stronger of the two counts.
        weights[cause] = {verdict.finding: (max if weight > 0 else min)(weight, learned)}
    decisive = {verdict.finding for verdict in verdicts.values()}
    return Weighed(
        log_ratios={cause: sum(each.values()) for cause, each in weights.items()},
        sides={cause: _sides(each) for cause, each in weights.items()},
        stated=frozenset(cause for cause, each in verdicts.items() if each.strength >= IN_FULL),
        conditions=frozenset(name for said, name in unread.items() if said in decisive),
    )


def _unread_conditions(situation: Situation, model: SceneModel) -> Iterator[tuple[str, str]]:
    """Each result in words that the model has not learned: as a finding, and its condition."""
    for name, value in situation.conditions.items():
        if isinstance(value, str | bool) and as_number(value) is None:
            if whole_term_key(name, term(value)) not in model.features.columns:
                yield said_of(name, value), name


def _verdicts(
    findings: Sequence[str], chances: Mapping[str, float], aliases: Mapping[str, str]
) -> dict[str, _Verdict]:
    """By cause. A later finding overrules an earlier one, unless it is less firm."""
    names = cause_names(tuple(sorted(chances)), tuple(aliases.items()))
    verdicts: dict[str, _Verdict] = {}
    for finding in findings:
        for claim in claims_in(finding):
            for cause, strength in names.judged_by(claim).items():
                if cause not in verdicts or abs(strength) >= abs(verdicts[cause].strength):
                    verdicts[cause] = _Verdict(strength, finding)
    return verdicts


def _by_name(strength: float, chance: float) -> float:
    """A model that is sure is wrong more often than it thinks, and a direct look shows when."""
    chance = min(max(chance, 1e-12), 1 - 1e-12)
    against = math.log((1 - chance) / chance) * math.copysign(1, strength)
    too_sure = max(against - math.log(_SUREST / (1 - _SUREST)), 0)
    return strength * ((_STATED if strength > 0 else _DENIED) + too_sure)


def _by_words(findings: Sequence[str], opening: str, model: SceneModel) -> dict[str, list[float]]:
    """By finding and the model's cause. A term counts once, and not at all if the opening has it."""
    first_in: dict[str, str] = {}
    for finding in findings:
        for claim in claims_in(finding):
            for each in sorted(claim.terms):
                first_in.setdefault(each, finding)
    if not first_in:
        return {}
    counted = terms_in(opening)
    terms = [each for each in first_in if each not in counted]
    weights = model.finding_words.of(terms)
    known = np.flatnonzero(weights.any(axis=1)).tolist()
    if not known:
        return {}
    weights *= _WORD_WEIGHT / len(known) ** _WORD_OVERLAP
    sums: dict[str, np.ndarray] = {}
    for at in known:
        finding = first_in[terms[at]]
        sums[finding] = sums.get(finding, 0) + weights[at]
    return {finding: each.tolist() for finding, each in sums.items()}


def _sides(weights: Mapping[str, float]) -> Sides:
    heaviest_first = sorted(weights, key=lambda finding: -abs(weights[finding]))
    clues = [
        Clue("finding", None, finding[:_LONGEST_QUOTE], weights[finding])
        for finding in heaviest_first
        if abs(weights[finding]) > _WORTH_SAYING
    ]
    return Sides(
        supporting=tuple(clue for clue in clues if clue.weight > 0)[:_SHOWN],
        opposing=tuple(clue for clue in clues if clue.weight < 0)[:_SHOWN],
    )
