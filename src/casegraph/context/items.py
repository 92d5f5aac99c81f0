"""What each memory offers to a context, best first."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from functools import partial

from casegraph.context.results import Item, Phase
from casegraph.core.values import MAX_ID
from casegraph.diagnosis.results import Diagnosis, Lesson, LikelyCause
from casegraph.facts.results import FactHit
from casegraph.graph_model.empty_checks import in_words
from casegraph.graph_model.models import Episode
from casegraph.graph_model.trust import confirmed_part
from casegraph.working_memory.expectations import shown
from casegraph.working_memory.models import Task, TaskAction

# How much is offered. The budget then decides what fits. All were chosen by judgement.
_LATEST = 10
"""Of each of a task's settled actions, steps and evidence."""
_TURNS_BEFORE_VALUES = 2
_LEAST_PROBABILITY = 0.02
"""Of any cause but the first."""
_LEADING_CAUSES = 3
_PRECEDENTS_OF_A_CAUSE = 3
_ACTIONS_OF_A_CAUSE = 3
_CHECKS = 3
_CONDITIONS = 12
_EMPTY_CHECKS = 6


def working_items(task: Task) -> Iterator[Item]:
    item = partial(Item, memory="working", score=task.confidence, trust="unconfirmed")
    state = f"State: {task.state}."
    if task.intent:
        state += f" Intent: {task.intent}"
    yield item(
        kind="task", id=task.id, text=state, time=task.updated, trust="confirmed", pinned=True
    )
    for action in reversed(task.actions):
        if action.blocks_completion:
            yield _action_item(task, action)
    turns = _turn_items(task)
    yield from turns[:_TURNS_BEFORE_VALUES]
    for name in sorted(task.values, key=lambda name: task.values[name].time, reverse=True):
        held = task.values[name]
        trust = _trust(held.confirmed)
        yield item(kind="value", id=name, text=shown(held.value), time=held.time, trust=trust)
    yield from turns[_TURNS_BEFORE_VALUES:]
    if task.summary:
        yield item(
            kind="summary", id=task.id, text=task.summary, time=task.updated, trust="untrusted"
        )
    for action in reversed(task.actions[-_LATEST:]):
        if not action.blocks_completion:
            yield _action_item(task, action)
    numbered_steps = list(enumerate(task.steps, start=1))
    for number, step in reversed(numbered_steps[-_LATEST:]):
        yield item(kind="step", id=str(number), text=step.text, time=step.time)
    for cited in reversed(task.evidence[-_LATEST:]):
        yield item(
            kind="evidence",
            id=f"{cited.source_type}:{cited.source_id}"[:MAX_ID],
            text=f"{cited.status}. {cited.summary or ''}",
            time=task.updated,
            score=cited.relevance,
        )


def _action_item(task: Task, action: TaskAction) -> Item:
    detail = action.detail or f"expecting {shown(action.expect)}"
    return Item(
        memory="working",
        kind="action",
        id=action.id,
        text=f"{action.text}: {action.status}, {detail}",
        score=task.confidence,
        time=action.began,
        trust=_trust(action.confirmed),
    )


def _turn_items(task: Task) -> list[Item]:
    """Newest first, and that one is pinned."""
    items = [
        Item(
            memory="working",
            kind="turn",
            id=str(task.older_turns + number),
            text=f"{turn.role}: {turn.text}",
            score=task.confidence,
            time=turn.time,
            trust="untrusted",
            pinned=number == len(task.turns),
        )
        for number, turn in enumerate(task.turns, start=1)
    ]
    return items[::-1]


def _trust(confirmed: bool) -> str:
    return "confirmed" if confirmed else "unconfirmed"


def cited_precedents(diagnosis: Diagnosis) -> Iterator[tuple[str, LikelyCause]]:
    """Episodes' ids with their causes: each leading cause's nearest, then each one's second..."""
    leading = _likely_causes(diagnosis)[:_LEADING_CAUSES]
    for rank in range(_PRECEDENTS_OF_A_CAUSE):
        for cause in leading:
            if rank < len(cause.precedents):
                yield cause.precedents[rank], cause


def episodic_items(
    episode: Episode,
    diagnosis: Diagnosis,
    cited: Mapping[str, Episode],
    phase: Phase,
    now: datetime,
) -> list[Item]:
    """`cited` has those episodes of `cited_precedents` that still exist, by id."""
    item = partial(Item, memory="episodic", time=now, trust="inferred")
    causes = [
        item(kind="cause", id=cause.precedents[0], text=_cause(cause), score=cause.probability)
        for cause in _likely_causes(diagnosis)
    ]
    checks = [
        item(kind="check", id=each.condition, text=f"Find out {each.condition}.", score=each.bits)
        for each in diagnosis.next_checks[:_CHECKS]
    ]
    lessons = [_lesson_item(lesson, now) for lesson in diagnosis.lessons if lesson.confirmed]
    precedents = []
    for id, cause in cited_precedents(diagnosis):
        confirmed = confirmed_part(cited[id]) if id in cited else None
        if confirmed:
            precedents.append(_precedent_item(confirmed, cause))
    incident = _episode_item(episode, "incident", score=1, trust="unconfirmed")

    items = []
    if diagnosis.abstained:
        text = "This incident is unlike the confirmed ones, so any cause below is a guess."
        items.append(item(kind="abstention", id=episode.id, text=text, score=diagnosis.novelty))
    if phase == "diagnosing":
        # The best of each kind comes before the second of any but the causes.
        items += [*causes[:_LEADING_CAUSES], *checks[:1], *lessons[:1], *precedents[:1], incident]
        items += [*checks[1:], *lessons[1:], *precedents[1:], *causes[_LEADING_CAUSES:]]
    else:
        items += [*causes[:1], *lessons, *precedents, *causes[1:], incident, *checks]
    items += [_lesson_item(lesson, now) for lesson in diagnosis.lessons if not lesson.confirmed]
    return items


def _likely_causes(diagnosis: Diagnosis) -> list[LikelyCause]:
    others = [cause for cause in diagnosis.causes[1:] if cause.probability >= _LEAST_PROBABILITY]
    return [*diagnosis.causes[:1], *others]


def _cause(cause: LikelyCause) -> str:
    tried = (
        f"{each.action} (worked {len(each.worked)}, failed {len(each.failed)})"
        for each in cause.actions[:_ACTIONS_OF_A_CAUSE]
    )
    lender = f" (borrowed from the scene {cause.borrowed_from})" if cause.borrowed_from else ""
    return ". ".join([cause.cause + lender, *tried])


def _lesson_item(lesson: Lesson, now: datetime) -> Item:
    return Item(
        memory="episodic",
        kind="lesson",
        id=lesson.episodes[0],
        text=lesson.suggestion,
        score=lesson.score,
        time=now,
        trust="inferred" if lesson.confirmed else "unconfirmed",
    )


def _precedent_item(episode: Episode, cause: LikelyCause) -> Item:
    item = _episode_item(episode, "precedent", cause.probability, "confirmed")
    if cause.borrowed_from is None:
        return item
    return item.model_copy(update={"text": f"In the scene {cause.borrowed_from}. {item.text}"})


def _episode_item(episode: Episode, kind: str, score: float, trust: str) -> Item:
    parts = []
    if episode.cause:
        parts.append(f"Cause: {episode.cause}")
    if episode.action:
        parts.append(f"Fix: {episode.action}")
    # Before the text, since a long item loses its end.
    if episode.empty_checks:
        parts.append(in_words(episode.empty_checks[:_EMPTY_CHECKS]))
    if episode.text:
        parts.append(episode.text)
    conditions = list(episode.decisions[-1].conditions.items())[:_CONDITIONS]
    if conditions:
        parts.append(", ".join(f"{name}={shown(value)}" for name, value in conditions))
    return Item(
        memory="episodic",
        kind=kind,
        id=episode.id,
        text=". ".join(parts),
        score=score,
        time=episode.time,
        trust=trust,
    )


def semantic_items(
    important: Sequence[FactHit], relevant: Sequence[FactHit], now: datetime
) -> list[Item]:
    """A hit that is both important and relevant comes once, pinned."""
    items: dict[tuple[str, int | None], Item] = {}
    for hit in important:
        items.setdefault((hit.id, hit.line), _fact_item(hit, now, pinned=True))
    for hit in relevant:
        items.setdefault((hit.id, hit.line), _fact_item(hit, now, pinned=False))
    return list(items.values())


def _fact_item(hit: FactHit, now: datetime, *, pinned: bool) -> Item:
    item = partial(Item, memory="semantic", id=hit.id, pinned=pinned)
    if hit.fact is None:
        text = f"{hit.subject} {hit.predicate}: {hit.error}"
        return item(kind="unknown", text=text, score=0, time=now, trust="inferred")
    return item(
        kind=hit.fact.kind,
        text=f"{hit.subject}: {hit.text}" if hit.line else hit.text,
        score=hit.fact.importance if pinned else hit.score,
        time=hit.fact.affirmed(now),
        trust=hit.fact.trust,
    )
