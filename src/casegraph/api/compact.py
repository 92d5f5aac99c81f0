"""Replies for a language model: small JSON objects whose size is bounded whatever is stored."""

import json
from collections.abc import Mapping, Sequence, Sized
from itertools import islice
from typing import Any

from casegraph.core.values import present
from casegraph.diagnosis.results import (
    CauseGroup,
    Diagnosis,
    Lesson,
    LikelyCause,
    NearEpisode,
    NextCheck,
    Step,
    Suspect,
)
from casegraph.diagnosis.selection import (
    foremost_lessons,
    is_unseen_plausible,
    plausible_causes,
    plausible_suspects,
)
from casegraph.facts.models import DOCUMENT, Fact
from casegraph.facts.results import FactHit, Resolution
from casegraph.graph_model.empty_checks import NOTHING_FOUND
from casegraph.graph_model.models import Decision, Episode, Reflection
from casegraph.graph_model.read_conditions import given_so_far
from casegraph.graph_model.signals import Telemetry
from casegraph.graph_model.trust import confirmed_part
from casegraph.recall.precedents import Precedent
from casegraph.working_memory.models import Task

Reply = dict[str, Any]

ANY_NUMBER = "any number"
"""The result of a check that is a range with no bounds."""

ELLIPSIS = "…"
"""Ends whatever was cut short."""

# How much a reply shows. All were chosen by judgement, to spare the model's context.
MAX_PRECEDENTS = 10
_MOST_CONDITIONS = 20
_SEVERAL = 5
"""Of what a model chooses among or follows: causes, steps, differences and warnings."""
_FEW = 3
"""Of what supports those: checks, actions, lessons and examples."""
_TEXT_LENGTH = 300
_VALUE_LENGTH = 100
_REASON_LENGTH = 600
_FACT_LENGTH = 2000


def diagnosis(found: Diagnosis, warnings: Sequence[str] = ()) -> Reply:
    """The next step comes first, where a model reads it first."""
    confirmed = [each for each in found.lessons if each.confirmed]
    unconfirmed = [each for each in found.lessons if not each.confirmed]
    is_fixed = found.next_step is None and not found.degraded
    return present(
        next_step=_next_step(found.next_step) if found.next_step else None,
        fixed=is_fixed or None,
        plan=[_planned(each) for each in found.plan[:_FEW]] or None,
        avoid=[_avoided(each) for each in found.avoid[:_SEVERAL]] or None,
        avoid_omitted=_beyond(found.avoid, _SEVERAL),
        scene=found.scene,
        warnings=_warnings([*warnings, *found.warnings]),
        abstained=found.abstained,
        novelty=round(found.novelty, 3),
        calibrated=found.calibrated,
        groups=[_group(each) for each in found.telling_groups] or None,
        causes=[_cause(each) for each in plausible_causes(found)[:_SEVERAL]],
        unseen=round(found.unseen, 3) if is_unseen_plausible(found) else None,
        suspects=[_suspect(each) for each in plausible_suspects(found)[:_SEVERAL]] or None,
        signals=[clipped(each.text) for each in found.signals] or None,
        nothing_stands_out=found.nothing_stands_out or None,
        unconfirmed_precedents=list(map(_guide, found.unconfirmed_guides)) or None,
        next_checks=[_check(each) for each in found.next_checks[:_FEW]],
        lessons=_suggestions(confirmed),
        unconfirmed_lessons=_suggestions(unconfirmed) or None,
        degraded=found.degraded or None,
        reason=clipped(found.reason),
        advice=clipped(found.advice),
    )


def precedents(found: Sequence[Precedent], warnings: Sequence[str] = ()) -> Reply:
    shown = [_precedent(each) for each in found[:MAX_PRECEDENTS]]
    return present(
        warnings=_warnings(warnings),
        precedents=shown,
        precedents_omitted=_beyond(found, MAX_PRECEDENTS),
    )


def episode(found: Episode) -> Reply:
    """Its opening, conditions and latest steps. What came after a confirmation is kept apart."""
    confirmed = confirmed_part(found)
    shown = confirmed or found
    known = _observed(shown)
    _opening, *steps = shown.decisions
    return present(
        id=shown.id,
        scene=shown.scene,
        time=shown.time.isoformat(),
        status=shown.status,
        confirmed=confirmed is not None,
        text=clipped(shown.text),
        conditions=_conditions(known),
        conditions_omitted=_beyond(known, _MOST_CONDITIONS),
        telemetry=_telemetry(shown.telemetry),
        steps=[_step(each) for each in steps[-_SEVERAL:]],
        steps_omitted=_beyond(steps, _SEVERAL),
        proposed=[clipped(each.cause) for each in shown.proposals[-_FEW:]] or None,
        cause=clipped(shown.cause),
        also=[clipped(each) for each in shown.also[:_SEVERAL]] or None,
        duplicate_of=shown.duplicate_of,
        component=shown.component,
        detail=clipped(shown.detail),
        action=clipped(shown.action),
        lessons=lessons(shown.all_reflections) or None,
        unconfirmed=_added_since(shown, found) or None,
    )


def open_episodes(found: Sequence[Episode], cursor: str | None, warnings: Sequence[str]) -> Reply:
    shown = [_open_episode(each) for each in found]
    return present(warnings=_warnings(warnings), episodes=shown, cursor=cursor)


def task(found: Task) -> Reply:
    values = {name: held.value for name, held in found.values.items()}
    blocking = [each for each in found.actions if each.blocks_completion]
    return present(
        task_id=found.id,
        episode_id=found.episode,
        intent=clipped(found.intent) or None,
        state=found.state,
        confidence=round(found.confidence, 2),
        values=_conditions(values) or None,
        values_omitted=_beyond(values, _MOST_CONDITIONS),
        notes=[clipped(each.text) for each in found.steps[-_SEVERAL:]] or None,
        notes_omitted=_beyond(found.steps, _SEVERAL),
        unconfirmed_actions=[clipped(each.text) for each in blocking[:_FEW]] or None,
    )


def fact_hits(found: Sequence[FactHit], warnings: Sequence[str]) -> Reply:
    return present(warnings=_warnings(warnings), hits=[_fact_hit(each) for each in found])


def remembered(fact: Fact, warnings: Sequence[str]) -> Reply:
    return present(
        warnings=_warnings(warnings),
        id=fact.id,
        scene=fact.scene,
        trust=fact.trust,
        state=fact.state,
        held_because=clipped(fact.held_because),
    )


def resolution(found: Resolution, warnings: Sequence[str] = ()) -> Reply:
    """`value` is always there, and is None where nothing applies or wins."""
    rivals = [each for each in found.candidates if not each.won]
    return {"value": clipped(found.value, _FACT_LENGTH)} | present(
        unit=found.unit,
        warnings=_warnings(warnings),
        reason=clipped(found.reason),
        conflict=found.conflict or None,
        id=found.fact.id if found.fact else None,
        trust=found.fact.trust if found.fact else None,
        others=[
            present(
                value=clipped(each.value, _VALUE_LENGTH),
                unit=each.unit,
                scene=each.scene,
                why=clipped(each.why),
            )
            for each in rivals[:_FEW]
        ],
        others_omitted=_beyond(rivals, _FEW),
    )


def lessons(reflections: Sequence[Reflection]) -> list[str]:
    """The most severe few."""
    ranked = sorted(reflections, key=lambda each: -each.severity)
    distinct = dict.fromkeys(each.suggestion for each in ranked)
    return [clipped(text) for text in islice(distinct, _FEW)]


def clipped(value: Any, limit: int = _TEXT_LENGTH) -> Any:
    """The value if it is short; else the start of its text or JSON, ending in an ellipsis."""
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return value if len(text) <= limit else text[: limit - 1] + ELLIPSIS


def _open_episode(found: Episode) -> Reply:
    _opening, *steps = found.decisions
    guess = found.proposals[-1].cause if found.proposals else None
    return present(
        episode_id=found.id,
        scene=found.scene,
        time=found.time.isoformat(),
        text=clipped(found.text),
        agent=found.agent,
        steps=len(steps),
        proposed_cause=clipped(guess, _VALUE_LENGTH),
    )


def _fact_hit(hit: FactHit) -> Reply:
    """A fact with its value, or a passage of a document. One with an `error` has neither."""
    if hit.fact and hit.fact.kind == DOCUMENT:
        text = clipped(hit.text, _FACT_LENGTH) or None
        said = present(document=hit.subject, heading=clipped(hit.heading), text=text)
    else:
        value = clipped(hit.value, _FACT_LENGTH)
        said = present(subject=hit.subject, predicate=hit.predicate, value=value, unit=hit.unit)
    if hit.fact is None:
        return present(**said, error=clipped(hit.error))
    return {**said, "scene": hit.fact.scene, "source": hit.fact.source, "trust": hit.fact.trust}


def _warnings(sentences: Sequence[str]) -> list[str] | None:
    distinct = list(dict.fromkeys(sentences))
    return [clipped(each) for each in distinct[:_SEVERAL]] or None


def _suggestions(offered: Sequence[Lesson]) -> list[str]:
    return [clipped(each.in_words) for each in foremost_lessons(offered, _FEW)]


def _next_step(step: Step) -> Reply:
    return present(
        **_planned(step),
        how=clipped(step.how),
        reason=clipped(step.reason, _REASON_LENGTH),
        episodes=list(step.episodes[:_FEW]) or None,
    )


def _planned(step: Step) -> Reply:
    return present(
        kind=step.kind, name=clipped(step.name), attach=step.attach, chance=round(step.chance, 2)
    )


def _avoided(step: Step) -> Reply:
    return {"name": clipped(step.name), "reason": clipped(step.reason)}


def _group(group: CauseGroup) -> Reply:
    return {"name": clipped(group.name), "probability": round(group.probability, 3)}


def _cause(cause: LikelyCause) -> Reply:
    actions = [
        {"action": clipped(each.action), "worked": each.times_worked, "failed": each.times_failed}
        for each in cause.actions[:_FEW]
    ]
    return present(
        cause=clipped(cause.cause),
        probability=round(cause.probability, 3),
        also=[clipped(each) for each in cause.also[:_FEW]] or None,
        borrowed_from=cause.borrowed_from,
        precedents=list(cause.precedents[:_FEW]),
        actions=actions or None,
    )


def _guide(near: NearEpisode) -> Reply:
    return present(
        id=near.id,
        text=clipped(near.text),
        proposed_cause=clipped(near.proposed_cause),
        proposed_fix=clipped(near.proposed_fix),
    )


def _suspect(suspect: Suspect) -> Reply:
    return {
        "component": suspect.component,
        "probability": round(suspect.probability, 3),
        "signals": [clipped(each.text) for each in suspect.signals[:_FEW]],
    } | present(reason=clipped(suspect.reason))


def _telemetry(read: Telemetry | None) -> Reply | None:
    if read is None:
        return None
    clear = [clipped(each.text) for each in read.clear_signals]
    return {"onset": read.onset.isoformat(), "signals": clear[:_SEVERAL]}


def _check(check: NextCheck) -> Reply:
    likeliest = sorted(check.results, key=lambda each: -each.chance)[:_FEW]
    results = [{"if": _result(each.result), "then": clipped(each.cause)} for each in likeliest]
    return {"condition": check.condition, "bits": round(check.bits, 2), "results": results}


def _result(result: Any) -> Any:
    if result is None:
        return NOTHING_FOUND
    return ANY_NUMBER if result == {} else clipped(result, _VALUE_LENGTH)


def _observed(episode: Episode) -> Reply:
    """Its conditions and empty checks. A few of those come first, so that no cut hides them all."""
    empty = dict.fromkeys(episode.empty_checks, NOTHING_FOUND)
    return dict(islice(empty.items(), _SEVERAL)) | given_so_far(episode) | empty


def _added_since(confirmed: Episode, whole: Episode) -> Reply:
    """The steps, conditions and proposals that `whole` has beyond its confirmed part."""
    settled = {decision.id: decision for decision in confirmed.decisions}
    steps = [each for each in whole.decisions if settled.get(each.id) != each and not each.upheld]
    known = _observed(confirmed)
    latest = _observed(whole)
    changed = {name: value for name, value in latest.items() if known.get(name) != value}
    proposals = whole.proposals[len(confirmed.proposals) :]
    return present(
        conditions=_conditions(changed) or None,
        telemetry=_telemetry(whole.telemetry) if whole.telemetry != confirmed.telemetry else None,
        steps=[_step(each) for each in steps[-_SEVERAL:]] or None,
        steps_omitted=_beyond(steps, _SEVERAL),
        proposed=[clipped(each.cause) for each in proposals[-_FEW:]] or None,
    )


def _precedent(found: Precedent) -> Reply:
    shown = confirmed_part(found.episode) or found.episode
    guesses = () if found.cause else found.episode.proposals
    differences = {
        each.condition: {
            "now": clipped(each.question, _VALUE_LENGTH),
            "then": clipped(each.precedent, _VALUE_LENGTH),
        }
        for each in found.differences[:_SEVERAL]
    }
    return present(
        id=found.id,
        score=round(found.score, 3),
        scene=found.scene,
        time=found.episode.time.isoformat(),
        text=clipped(found.episode.text),
        status=found.episode.status,
        confirmed=found.confirmed,
        cause=clipped(found.cause),
        action=clipped(found.episode.action),
        proposed_cause=clipped(guesses[-1].cause) if guesses else None,
        differences=differences or None,
        differences_omitted=_beyond(found.differences, _SEVERAL),
        lessons=lessons(shown.all_reflections)[:1] or None,
    )


def _step(decision: Decision) -> Reply:
    return present(
        id=decision.id,
        text=clipped(decision.text),
        succeeded=decision.succeeded,
        retracts=decision.retracts,
        retracted=decision.retracted or None,
    )


def _conditions(known: Mapping[str, Any]) -> Reply:
    return {
        name: clipped(value, _VALUE_LENGTH)
        for name, value in islice(known.items(), _MOST_CONDITIONS)
    }


def _beyond(items: Sized, shown: int) -> int | None:
    """How many are left out, if any."""
    return len(items) - shown if len(items) > shown else None
