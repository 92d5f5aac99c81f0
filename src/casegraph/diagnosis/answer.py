"""Counts all that has been tried, and writes the diagnosis: causes, plan, precedents, lessons."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from casegraph.core.names import spelling_among
from casegraph.diagnosis.attaching import Attaching
from casegraph.diagnosis.belief import (
    Probabilities,
    second_thoughts,
)
from casegraph.diagnosis.findings import Weighed, weigh_findings
from casegraph.diagnosis.fixes import Fixes, fixes_of
from casegraph.diagnosis.groups import groups_in
from casegraph.diagnosis.incident import Incident
from casegraph.diagnosis.judgement import Judgement, Observed, sides_of_the_nearest
from casegraph.diagnosis.lenders import Lender
from casegraph.diagnosis.lessons import lessons_in
from casegraph.diagnosis.nearest import contributing_in, nearest_episodes
from casegraph.diagnosis.planner import Planner
from casegraph.diagnosis.reasoning import Reasoning
from casegraph.diagnosis.reasons import with_the_telemetry
from casegraph.diagnosis.repairs import Repairs
from casegraph.diagnosis.results import Diagnosis, LikelyCause, NextCheck, Step, Suspect
from casegraph.diagnosis.votes import PRECEDENTS
from casegraph.diagnosis.warnings import (
    MOST_WARNINGS,
    doubtful_scales,
    unusable_conditions,
    unusable_steps,
)
from casegraph.graph_model.curation import read_curation
from casegraph.graph_model.empty_checks import without
from casegraph.graph_model.hierarchy import causes_under
from casegraph.index.hits import Hit
from casegraph.index.scene import SceneView
from casegraph.index.search import Search
from casegraph.learning.model.carrying_over import Rethink, Standing
from casegraph.learning.model.clues import Sides
from casegraph.learning.model.novelty import ABSTAINING_NOVELTY
from casegraph.learning.model.scene_model import SceneModel
from casegraph.learning.model_files import Fitted
from casegraph.stores.store import Entry

if TYPE_CHECKING:
    from casegraph.diagnosis.suspicion import Suspicion

_ENOUGH_TO_CALIBRATE = 30
"""Held-out examples. By judgement: it is the usual rule of thumb for a small sample."""


class Searched(NamedTuple):
    scene: SceneView
    search: Search
    neighbours: Sequence[Hit]
    """The nearest episodes that teach."""
    fitted: Fitted[SceneModel] | None


@dataclass
class Grounds:
    """All that a diagnosis rests on."""

    incident: Incident
    scene_name: str | None
    entries: Mapping[str, Entry]
    situation: Observed
    prior: Probabilities
    """From the text and conditions alone."""
    own: Searched | None = None
    """None if there is no such scene."""
    judgement: Judgement | None = None
    """None if no confirmed episode of the scene passes the filter."""
    lenders: Mapping[str, Lender] = field(default_factory=dict)
    """By borrowed cause."""
    warnings: tuple[str, ...] = ()
    can_fetch_series: bool = False


def answer(grounds: Grounds) -> Diagnosis:
    incident, judgement, prior = grounds.incident, grounds.judgement, grounds.prior
    curation, scene_name = read_curation(grounds.entries), grounds.scene_name or ""
    aliases = curation.aliases.get(scene_name, {})
    borrowed = {cause: lender.fixes for cause, lender in grounds.lenders.items()}
    repairs = Repairs(incident, _own_fixes(grounds), borrowed, aliases)

    names = {*prior.by_cause, *aliases} if incident.ruled_out else set()
    wordings = [spelling_among(each, names) for each in incident.ruled_out]
    under = {wording: causes_under(wording, prior.by_cause) for wording in wordings}
    named = {aliases.get(wording, wording) for wording in wordings}
    ruled_out = named.union(*under.values())
    model, belief = (judgement.model, judgement.belief) if judgement else (None, None)
    before = {cause: chance for cause, chance in prior.by_cause.items() if cause not in ruled_out}
    findings = weigh_findings(incident.findings, grounds.situation, before, model, aliases, belief)
    reasoning = Reasoning(prior, ruled_out, findings)
    suspicion = _suspicion(grounds)
    suspects: tuple[Suspect, ...] = ()
    if suspicion:
        counts = grounds.own.scene.taught_causes if grounds.own else {}
        suspects = suspicion.suspects(reasoning.given(repairs), counts)
        prior = suspicion.informing(prior)
        reasoning = reasoning._replace(prior=prior)
    final = reasoning.given(repairs)

    causes = _likely_causes(grounds, final, repairs, findings)
    costs = {**curation.costs.get(scene_name, {}), **incident.costs}
    if grounds.own:
        costs = {grounds.own.scene.kinds.spelling(name): cost for name, cost in costs.items()}
    cited = {each.cause: each.precedents for each in causes}
    attaching = _attaching(grounds)
    planner = Planner(reasoning, judgement, cited, attaching.costs_of_steps(costs))
    steps = attaching.told_plainly(planner.plan(final, repairs))
    costs = attaching.costs_of_other_checks(costs, steps.next_step)
    signals = suspicion.signals_beside(suspects) if suspicion else ()
    is_quiet = suspicion is not None and suspicion.is_quiet

    rethink = partial(second_thoughts, repairs, ruled_out, prior.unseen)
    own = grounds.own
    is_borrowed = bool(causes) and causes[0].borrowed_from is not None
    no_groups = {name for name in named if not under.get(name)}
    unplaced = {name for name in no_groups if not (suspicion and suspicion.is_a_component(name))}
    of_telemetry = incident.telemetry.warnings if incident.telemetry else ()
    warnings = (*of_telemetry, *grounds.warnings, *_unusable(grounds, repairs, unplaced, findings))
    return Diagnosis(
        scene=grounds.scene_name,
        causes=causes,
        groups=groups_in(final, incident.k),
        suspects=suspects,
        signals=signals,
        nothing_stands_out=is_quiet,
        abstained=final.novelty >= ABSTAINING_NOVELTY,
        novelty=final.novelty,
        unseen=final.unseen,
        calibrated=bool(model and model.validated >= _ENOUGH_TO_CALIBRATE and not is_borrowed),
        next_step=with_the_telemetry(steps.next_step, suspects, signals, is_quiet),
        plan=steps.later,
        avoid=steps.avoid,
        precedents=nearest_episodes(own.scene, own.search, own.neighbours) if own else (),
        next_checks=_next_checks(judgement, final, costs, steps.next_step, rethink, findings),
        lessons=lessons_in(own.scene, own.search, grounds.entries, final.by_cause) if own else (),
        warnings=warnings[:MOST_WARNINGS],
    )


def _suspicion(grounds: Grounds) -> "Suspicion | None":
    telemetry, own = grounds.incident.telemetry, grounds.own
    if telemetry is None:
        return None
    # Here, so that only a question with telemetry loads its libraries.
    from casegraph.diagnosis.suspicion import Suspicion, remembered_calls

    if not (own and own.fitted and own.neighbours):
        return Suspicion(grounds.incident, telemetry, model=None, remembered=())
    remembered = () if telemetry.calls else remembered_calls(own.scene, own.fitted, own.neighbours)
    return Suspicion(grounds.incident, telemetry, own.fitted.model.suspects, remembered)


def _attaching(grounds: Grounds) -> Attaching:
    telemetry = grounds.incident.telemetry
    return Attaching(
        read=grounds.own.scene.read_names if grounds.own else (),
        attached=telemetry.kinds if telemetry else (),
        can_fetch_series=grounds.can_fetch_series,
    )


def _own_fixes(grounds: Grounds) -> Fixes | None:
    if grounds.own is None:
        return None
    conditions = grounds.situation.conditions
    return fixes_of(grounds.own.scene, grounds.entries, conditions, grounds.incident.exclude)


def _likely_causes(
    grounds: Grounds, final: Probabilities, repairs: Repairs, findings: Weighed
) -> tuple[LikelyCause, ...]:
    ranked = final.ranked()[: grounds.incident.k]
    precedents: dict[str, Sequence[Hit]] = {}
    sides: dict[str, Sides] = {}
    if grounds.judgement:
        own = [cause for cause in ranked if cause not in grounds.lenders]
        precedents.update(grounds.judgement.precedents(own))
        sides.update(grounds.judgement.sides(own))

    causes = []
    for cause in ranked:
        lender = grounds.lenders.get(cause)
        if lender:
            hits = precedents[cause] = lender.search.top_by_cause([cause], PRECEDENTS)[cause]
            sides[cause] = sides_of_the_nearest(grounds.situation, lender.scene, hits[0])
        clues = sides[cause]
        if cause in findings.sides:
            clues = findings.sides[cause].followed_by(clues)
        source = lender or grounds.own
        likely = LikelyCause(
            cause=cause,
            probability=final.by_cause[cause],
            precedents=tuple(hit.id for hit in precedents[cause]),
            actions=repairs.of(cause).actions(cause),
            supporting=clues.supporting,
            opposing=clues.opposing,
            borrowed_from=lender.scene.name if lender else None,
            also=contributing_in(source.scene, precedents[cause]) if source else (),
        )
        causes.append(likely)
    return tuple(causes)


def _next_checks(
    judgement: Judgement | None,
    final: Probabilities,
    costs: Mapping[str, float],
    step: Step | None,
    rethink: Rethink,
    findings: Weighed,
) -> tuple[NextCheck, ...]:
    """The next step leads them, if it is a check."""
    if judgement is None or not final.by_cause:
        return ()
    first = step.name if step and step.kind == "check" else None
    standing = Standing(
        judgement.voted, rethink, final.by_cause, findings.log_ratios, findings.stated
    )
    return judgement.model.next_checks(
        judgement.situation, judgement.belief, standing, costs, first
    )


def _unusable(
    grounds: Grounds, repairs: Repairs, ruled_out: set[str], findings: Weighed
) -> tuple[str, ...]:
    if grounds.judgement is None:
        return ()
    incident, scene, empty = grounds.incident, grounds.judgement.scene, grounds.situation.empty
    understood = [
        name for name in incident.conditions if scene.kinds.spelling(name) in findings.conditions
    ]
    # A condition that only a lender knows has still told something.
    lent = [lender.scene.kinds for lender in grounds.lenders.values()]
    understood += [
        name
        for name in incident.conditions
        if any(kinds.spelling(name) in kinds.confirmed_names for kinds in lent)
    ]
    # Nobody mistyped those that were read in telemetry.
    understood += incident.telemetry.conditions if incident.telemetry else ()
    given = without(incident.conditions, understood)
    of_scales = doubtful_scales(given, scene.kinds, grounds.judgement.model.features.scales)
    of_conditions = unusable_conditions(
        conditions=given,
        costs=[name for name in incident.costs if not repairs.has_a_cost(name, scene.causes)],
        kinds=scene.kinds,
        empty=empty,
        learned_as_empty=frozenset(grounds.judgement.model.may_be_empty if empty else ()),
    )
    known = {*scene.causes, *grounds.lenders} if repairs.tried or ruled_out else set()
    return (*of_conditions, *unusable_steps(repairs, ruled_out, known), *of_scales)
