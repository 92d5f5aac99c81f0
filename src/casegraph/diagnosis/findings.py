"""How findings in words change the belief in each cause.

A finding counts in two ways: it may state or deny a cause by name, and its words may have gone
with some causes in the scene's confirmed episodes. Either way, what is repeated counts once.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from casegraph.core.postings import Floats
from casegraph.core.terms import as_number, term
from casegraph.diagnosis.findings_by_history import Learned, learned_from
from casegraph.diagnosis.findings_by_name import IN_PART, CauseNames, cause_names
from casegraph.graph_model.findings import latest_within_bounds, said_of
from casegraph.learning.model.carrying_over import SUREST
from casegraph.learning.model.claims import Claim, claims_in, negated
from casegraph.learning.model.clues import Sides
from casegraph.learning.model.features import Situation, whole_term_key
from casegraph.learning.model.scene_model import Belief, SceneModel
from casegraph.learning.results import Clue

_STATED = math.log(100)
"""By judgement, a fault is reported this much more often when it is the cause than when not."""
_DENIED = math.log(50)
"""By judgement, one look in fifty misses a fault that is there."""
_SLIGHT_LEAD = math.log(4)
_CLEAR_LEAD = math.log(20)
"""By judgement: words that favour one cause this much over every other single it out."""
_LEAST_CHANCE = 1e-12
"""Keeps the log odds finite."""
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
    """Those that the model cannot read, and that were understood as findings.

    A word in place of a number is not among them, as the number would still have said more.
    """


NO_FINDINGS = Weighed({}, {}, frozenset(), frozenset())


class _Verdict(NamedTuple):
    strength: float
    finding: str


def weigh_findings(
    findings: Sequence[str],
    situation: Situation,
    chances: Mapping[str, float],
    model: SceneModel | None,
    aliases: Mapping[str, str],
    belief: Belief | None = None,
) -> Weighed:
    """`findings` come oldest first. `belief` is the model's own, if that is at hand.

    `chances` are the belief before findings and attempts, in any scale. Only that can be too sure,
    and a finding must not make up for a fix that has failed.
    """
    unread = dict(_unread_conditions(situation, model))
    if not chances or not (findings or unread):
        return NO_FINDINGS
    notes = [note for note in latest_within_bounds(findings) if note != situation.text]
    total = sum(chances.values())
    shares = {cause: chance / total for cause, chance in chances.items()}
    weights: dict[str, dict[str, float]] = {}
    repaired = tuple(model.finding_words.repaired.items()) if model else ()
    names = cause_names(tuple(sorted(chances)), tuple(aliases.items()), repaired)
    if notes and model:
        believed = (belief or model.believe(situation)).probabilities
        learned = learned_from(notes, situation, believed, model, names)
        weights = _by_history(learned, shares, model)

    results = latest_within_bounds(list(unread))
    verdicts = _verdicts([*results, *notes], names, model)
    for cause, verdict in verdicts.items():
        by_name = _by_name(verdict.strength, shares[cause])
        by_history = sum(weights.get(cause, {}).values())
        # The name's words may be among the learned ones, so only the stronger of the two counts.
        stronger = max(by_name, by_history) if by_name > 0 else min(by_name, by_history)
        weights[cause] = {verdict.finding: stronger}
    decisive = {verdict.finding for verdict in verdicts.values()}
    understood = {name for said, name in unread.items() if said in decisive}
    return Weighed(
        log_ratios={cause: sum(each.values()) for cause, each in weights.items()},
        sides={cause: _sides(each) for cause, each in weights.items()},
        stated=frozenset(cause for cause, each in verdicts.items() if each.strength > IN_PART),
        conditions=frozenset(understood.difference(model.features.scales if model else ())),
    )


def _unread_conditions(situation: Situation, model: SceneModel | None) -> Iterator[tuple[str, str]]:
    """Each result in words that the model has not learned: as a finding, and its condition."""
    for name, value in situation.conditions.items():
        if not isinstance(value, str | bool) or as_number(value) is not None:
            continue
        if not model or whole_term_key(name, term(value)) not in model.features.columns:
            yield said_of(name, value), name


def _by_history(
    learned: Learned, shares: Mapping[str, float], model: SceneModel
) -> dict[str, dict[str, float]]:
    """By cause and finding."""
    by_finding = dict(learned.from_openings)
    for finding, ratios in learned.from_findings.items():
        by_finding[finding] = by_finding.get(finding, 0) + ratios
    weights: dict[str, dict[str, float]] = {}
    for finding, ratios in by_finding.items():
        for cause, ratio in zip(model.causes, ratios.tolist(), strict=True):
            if cause in shares and ratio:
                weights.setdefault(cause, {})[finding] = ratio
    if learned.from_findings:
        code, firmness = _singled_out(np.sum(list(learned.from_findings.values()), axis=0))
        cause = model.causes[code]
        if cause in weights:
            heaviest = max(weights[cause], key=weights[cause].__getitem__)
            weights[cause][heaviest] += firmness * _too_sure(1 - shares[cause])
    return weights


def _singled_out(ratios: Floats) -> tuple[int, float]:
    """The cause that past findings favour most, and how far they are as good as its name."""
    code = int(ratios.argmax())
    lead = ratios[code] - max(np.delete(ratios, code), default=ratios[code])
    return code, float(np.interp(lead, (_SLIGHT_LEAD, _CLEAR_LEAD), (0, 1)))


def _verdicts(
    findings: Sequence[str], names: CauseNames, model: SceneModel | None
) -> dict[str, _Verdict]:
    """By cause. A later finding overrules an earlier one, unless it is far less firm."""
    verdicts: dict[str, _Verdict] = {}
    for finding in findings:
        for claim in claims_in(finding):
            for cause, strength in names.judged_by(claim).items():
                if strength < 0 and model and _is_its_symptom(claim, cause, model):
                    continue
                earlier = verdicts[cause].strength if cause in verdicts else 0
                is_a_reversal = strength * earlier < 0 and abs(strength) >= IN_PART
                if is_a_reversal or abs(strength) >= abs(earlier):
                    verdicts[cause] = _Verdict(strength, finding)
    return verdicts


def _is_its_symptom(claim: Claim, cause: str, model: SceneModel) -> bool:
    """Whether the cause's own openings put it so: "no network" does not clear the network."""
    if claim.is_all_clear or cause not in model.codes:
        return False
    learned = model.finding_words.of_openings.among([negated(word) for word in claim.denied])
    return any(weights[model.codes[cause]] > _WORTH_SAYING for weights in learned.values())


def _by_name(strength: float, share: float) -> float:
    if strength > 0:
        return strength * (_STATED + _too_sure(1 - share))
    return strength * (_DENIED + _too_sure(share))


def _too_sure(chance: float) -> float:
    """By how much its log odds pass those of `SUREST`."""
    odds = max(chance, SUREST) / max(min(1 - chance, 1 - SUREST), _LEAST_CHANCE)
    return math.log(odds * (1 - SUREST) / SUREST)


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
