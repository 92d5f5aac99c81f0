"""What an episode and its diagnosis offer to a context, best first."""

from collections.abc import Collection, Iterator, Mapping
from datetime import datetime
from functools import partial

from casegraph.context.groups import group_items
from casegraph.context.results import Item, Phase
from casegraph.context.standing import Standing
from casegraph.context.suspects import suspect_items
from casegraph.context.tried import checked_conditions, tried_items
from casegraph.diagnosis.results import Action, Lesson, LikelyCause, Step
from casegraph.graph_model.credit import is_an_action
from casegraph.graph_model.empty_checks import in_words
from casegraph.graph_model.models import Episode
from casegraph.graph_model.read_conditions import given_so_far
from casegraph.graph_model.trust import confirmed_part
from casegraph.working_memory.expectations import shown

# How much is offered. The budget then decides what fits. All were chosen by judgement.
_PRECEDENTS_OF_A_CAUSE = 3
_ACTIONS_OF_A_CAUSE = 3
_LATER_STEPS = 3
_AVOIDED = 3
_CHECKS = 3
_WARNINGS = 2
_UNCONFIRMED_LESSONS = 3
_CONDITIONS = 12
_EMPTY_CHECKS = 6

_inferred = partial(Item, memory="episodic", trust="inferred")


def cited_precedents(standing: Standing) -> Iterator[tuple[str, LikelyCause]]:
    """Episodes' ids with their causes: each leading cause's nearest, then each one's second..."""
    for rank in range(_PRECEDENTS_OF_A_CAUSE):
        for cause in standing.leading:
            if rank < len(cause.precedents):
                yield cause.precedents[rank], cause


def episodic_items(
    standing: Standing, cited: Mapping[str, Episode], phase: Phase, now: datetime
) -> list[Item]:
    """`cited` has those episodes of `cited_precedents` that still exist, by id."""
    lessons = [_lesson_item(lesson, now) for lesson in standing.diagnosis.lessons]
    critical = [item for item in lessons if item.essential]
    routine = [item for item in lessons if not item.essential and item.trust != "unconfirmed"]
    unchecked = [item for item in lessons if not item.essential and item.trust == "unconfirmed"]
    routine += unchecked[:_UNCONFIRMED_LESSONS]
    causes = [_cause_item(cause, standing, now) for cause in standing.possible]
    leading = causes[: len(standing.leading)]
    unlikely = causes[len(standing.leading) :]
    precedents = list(_precedent_items(standing, cited))
    guides = list(_unconfirmed_precedent_items(standing))
    incident = _incident_item(standing.episode)
    later = list(_later_items(standing, now))
    checks = list(_check_items(standing, now))
    suspects = list(suspect_items(standing, now))

    items = [*_doubt_items(standing, now), *_next_items(standing, now), *tried_items(standing)]
    items += [*critical, *suspects[:1], *group_items(standing, now)]
    items += [*leading, *_avoid_items(standing, now)]
    items += [*_warning_items(standing, now), *suspects[1:]]
    # With nothing confirmed they are the answer. Otherwise they displace nothing that is.
    if precedents:
        precedents += guides
    else:
        items += guides
    if phase == "diagnosing":
        # The best of each kind comes before the second of any.
        items += [*later, *checks[:1], *routine[:1], *precedents[:1], incident, *unlikely]
        return [*items, *checks[1:], *routine[1:], *precedents[1:]]
    return [*items, *later, *routine, *precedents, incident, *unlikely, *checks]


def _doubt_items(standing: Standing, now: datetime) -> Iterator[Item]:
    diagnosis = standing.diagnosis
    item = partial(_inferred, kind="abstention", id=standing.episode.id, time=now, essential=True)
    best = max((cause.probability for cause in standing.possible), default=0.0)
    if diagnosis.abstained and standing.possible:
        text = "This incident is unlike the confirmed ones, so any cause below is a guess."
        yield item(text=text, score=diagnosis.novelty)
    elif diagnosis.unseen > best:
        yield item(
            text="The cause is most likely one not confirmed before.", score=diagnosis.unseen
        )


def _warning_items(standing: Standing, now: datetime) -> Iterator[Item]:
    """What the diagnosis could not use. It lists the latest steps last, and they matter most."""
    if standing.diagnosis.causes:
        for warning in reversed(standing.diagnosis.warnings[-_WARNINGS:]):
            yield _inferred(kind="warning", id="unused", text=warning, score=1, time=now)


def _next_items(standing: Standing, now: datetime) -> Iterator[Item]:
    step = standing.diagnosis.next_step
    if step:
        # How comes before why, since a long item loses its end.
        how = f" (as before: {step.how})" if step.how else ""
        text = f"{_what_to_do(step)}{how}. {step.reason}"
        yield _inferred(
            kind="next", id=step.kind, text=text, score=step.chance, time=now, essential=True
        )


def _later_items(standing: Standing, now: datetime) -> Iterator[Item]:
    steps = standing.diagnosis.plan[:_LATER_STEPS]
    if steps:
        text = f"If that does not settle it: {'; '.join(map(_what_to_do, steps))}."
        yield _inferred(kind="then", id=steps[0].kind, text=text, score=steps[0].chance, time=now)


def _what_to_do(step: Step) -> str:
    return step.headline.rstrip(".")


def _avoid_items(standing: Standing, now: datetime) -> Iterator[Item]:
    """Those that failed here are among what was tried."""
    steps = [step for step in standing.diagnosis.avoid if not standing.has_failed(step.name)]
    for step in steps[:_AVOIDED]:
        text = f"Avoid: {_what_to_do(step)}. {step.reason}"
        yield _inferred(kind="avoid", id=step.kind, text=text, score=step.chance, time=now)


def _check_items(standing: Standing, now: datetime) -> Iterator[Item]:
    """Others to make, should the next one be out of reach. Beside a fix they would only confuse."""
    diagnosis = standing.diagnosis
    step = diagnosis.next_step
    if step is None or step.kind != "check":
        return
    planned = {each.name for each in (step, *diagnosis.plan[:_LATER_STEPS])}
    for each in diagnosis.next_checks[:_CHECKS]:
        if each.condition not in planned:
            text = f"Also telling: {each.condition}."
            yield _inferred(kind="check", id=each.condition, text=text, score=each.bits, time=now)


def _cause_item(cause: LikelyCause, standing: Standing, now: datetime) -> Item:
    lender = f" (borrowed from the scene {cause.borrowed_from})" if cause.borrowed_from else ""
    parts = [cause.cause + lender]
    if cause.also:
        parts.append(f"Also contributed before: {', '.join(cause.also)}")
    if cause in standing.leading:
        parts += map(_record_of, standing.fixes_left(cause)[:_ACTIONS_OF_A_CAUSE])
    return _inferred(
        kind="cause",
        id=cause.precedents[0],
        text=". ".join(parts),
        score=cause.probability,
        time=now,
        essential=cause is standing.possible[0],
    )


def _record_of(action: Action) -> str:
    when = f"; works when {action.when}" if action.when else ""
    return f"{action.action} (worked {action.times_worked}, failed {action.times_failed}{when})"


def _lesson_item(lesson: Lesson, now: datetime) -> Item:
    return Item(
        memory="episodic",
        kind="lesson",
        id=lesson.episodes[0],
        text=lesson.in_words,
        score=lesson.score,
        time=now,
        trust="inferred" if lesson.confirmed else "unconfirmed",
        essential=lesson.critical,
    )


def _precedent_items(standing: Standing, cited: Mapping[str, Episode]) -> Iterator[Item]:
    for id, cause in cited_precedents(standing):
        episode = confirmed_part(cited[id]) if id in cited else None
        if episode is None:
            continue
        parts = [f"In the scene {cause.borrowed_from}"] if cause.borrowed_from else []
        parts.append(f"Cause: {episode.cause}")
        if episode.component:
            parts.append(f"In {episode.component}")
        if episode.action and standing.has_failed(episode.action):
            parts.append("Its fix has failed here")
        elif episode.action and is_an_action(episode.action):
            parts.append(f"Fix: {episode.action}")
        yield Item(
            memory="episodic",
            kind="precedent",
            id=episode.id,
            text=". ".join([*parts, *_circumstances(episode)]),
            score=cause.probability,
            time=episode.time,
            trust="confirmed",
        )


def _unconfirmed_precedent_items(standing: Standing) -> Iterator[Item]:
    """Where no confirmed cause is a guide. One need not name a cause or a fix to be of use."""
    diagnosis = standing.diagnosis
    if diagnosis.causes and not diagnosis.abstained:
        return
    for near in diagnosis.precedents:
        if near.confirmed or near.id == standing.episode.id:
            continue
        parts = [f"Proposed cause: {near.proposed_cause}"] if near.proposed_cause else []
        if near.proposed_fix and standing.has_failed(near.proposed_fix):
            parts.append("Its fix has failed here")
        elif near.proposed_fix:
            parts.append(f"What was done: {near.proposed_fix.rstrip('.')}")
        yield Item(
            memory="episodic",
            kind="precedent",
            id=near.id,
            text=". ".join(filter(None, [*parts, near.text])),
            score=near.score,
            time=near.time,
            trust="unconfirmed",
        )


def _incident_item(episode: Episode) -> Item:
    parts = [f"Cause: {episode.cause}"] if episode.cause else []
    if episode.action and is_an_action(episode.action):
        parts.append(f"Fix: {episode.action}")
    parts += _circumstances(episode, told=set(checked_conditions(episode)))
    return Item(
        memory="episodic",
        kind="incident",
        id=episode.id,
        text=". ".join(parts),
        score=1,
        time=episode.time,
        trust="unconfirmed",
    )


def _circumstances(episode: Episode, told: Collection[str] = ()) -> Iterator[str]:
    """Its text and conditions, but for those that another item has told."""
    # Before the text, since a long item loses its end.
    if episode.empty_checks:
        yield in_words(episode.empty_checks[:_EMPTY_CHECKS])
    if episode.text:
        yield episode.text
    known = given_so_far(episode)
    names = [name for name in known if name not in told][:_CONDITIONS]
    if names:
        yield ", ".join(f"{name}={shown(known[name])}" for name in names)
