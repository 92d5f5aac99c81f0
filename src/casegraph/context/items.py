"""What each memory offers to a context, best first."""

from collections.abc import Callable, Iterator, Sequence
from datetime import datetime
from functools import partial

from casegraph.context.results import Item, Phase
from casegraph.diagnosis.results import Diagnosis, Lesson, LikelyCause
from casegraph.facts.results import FactHit
from casegraph.graph_model.models import Episode
from casegraph.graph_model.trust import confirmed_part
from casegraph.working_memory.expectations import shown
from casegraph.working_memory.models import Task, TaskAction

_LATEST = 10
_CONDITIONS_SHOWN = 12


def working_items(task: Task) -> Iterator[Item]:
    item = partial(Item, memory="working", score=task.confidence, trust="unconfirmed")
    state = f"State: {task.state}." + f" Intent: {task.intent}" * bool(task.intent)
    yield item(
        kind="task", id=task.id, text=state, time=task.updated, trust="confirmed", pinned=True
    )

    def acted(action: TaskAction) -> Item:
        text = f"{action.text}: {action.status}, {action.detail or 'expecting ' + shown(action.expect)}"
        trust = "confirmed" if action.confirmed else "unconfirmed"
        return item(kind="action", id=action.id, text=text, time=action.began, trust=trust)

    yield from (acted(action) for action in reversed(task.actions) if action.blocks_completion)
    turns = [
        item(
            kind="turn",
            id=str(place),
            text=f"{turn.role}: {turn.text}",
            time=turn.time,
            trust="untrusted",
        )
        for place, turn in enumerate(task.turns, task.older_turns + 1)
    ][::-1]
    yield from (turn.model_copy(update={"pinned": True}) for turn in turns[:1])
    yield from turns[1:2]
    for name, held in sorted(task.values.items(), key=lambda each: each[1].time, reverse=True):
        trust = "confirmed" if held.confirmed else "unconfirmed"
        yield item(kind="value", id=name, text=shown(held.value), time=held.time, trust=trust)
    yield from turns[2:]
    if task.summary:
        yield item(
            kind="summary", id=task.id, text=task.summary, time=task.updated, trust="untrusted"
        )
    yield from (
        acted(action)
        for action in reversed(task.actions[-_LATEST:])
        if not action.blocks_completion
    )
    for place, step in reversed(list(enumerate(task.steps, 1))[-_LATEST:]):
        yield item(kind="step", id=str(place), text=step.text, time=step.time)
    for cited in reversed(task.evidence[-_LATEST:]):
        text, id = (
            f"{cited.status}. {cited.summary or ''}",
            f"{cited.source_type}:{cited.source_id}"[:256],
        )
        yield item(kind="evidence", id=id, text=text, time=task.updated, score=cited.relevance)


def episodic_items(
    episode: Episode,
    diagnosis: Diagnosis,
    get: Callable[[str], Episode | None],
    phase: Phase,
    now: datetime,
) -> Iterator[Item]:
    item = partial(Item, memory="episodic", time=now, trust="inferred")
    if diagnosis.abstained:
        text = "This incident is unlike the confirmed ones, so any cause below is a guess."
        yield item(kind="abstention", id=episode.id, text=text, score=diagnosis.novelty)
    likely = [
        each for at, each in enumerate(diagnosis.causes) if not at or each.probability >= 0.02
    ]
    causes = [
        item(kind="cause", id=c.precedents[0], text=_cause(c), score=c.probability) for c in likely
    ]

    def told(lesson: Lesson) -> Item:
        trust = "inferred" if lesson.confirmed else "unconfirmed"
        text, score = lesson.suggestion, lesson.score
        return item(kind="lesson", id=lesson.episodes[0], text=text, score=score, trust=trust)

    lessons = [told(lesson) for lesson in diagnosis.lessons if lesson.confirmed]
    checks = [
        item(kind="check", id=each.condition, text=f"Find out {each.condition}.", score=each.bits)
        for each in diagnosis.next_checks[:3]
    ]
    precedents = [
        item(
            kind="precedent",
            id=id,
            text=_story(found),
            score=cause.probability,
            time=found.time,
            trust="confirmed",
        )
        for rank in range(3)
        for cause in likely[:3]
        for id in cause.precedents[rank : rank + 1]
        if (whole := get(id)) and (found := confirmed_part(whole))
    ]
    incident = item(
        kind="incident",
        id=episode.id,
        text=_story(episode),
        score=1,
        time=episode.time,
        trust="unconfirmed",
    )
    if phase == "diagnosing":
        yield from (*causes[:3], *checks[:1], *lessons[:1], *precedents[:1], incident)
        yield from (*checks[1:], *lessons[1:], *precedents[1:], *causes[3:])
    else:
        yield from (*causes[:1], *lessons, *precedents, *causes[1:], incident, *checks)
    yield from (told(lesson) for lesson in diagnosis.lessons if not lesson.confirmed)


def semantic_items(
    important: Sequence[FactHit], relevant: Sequence[FactHit], now: datetime
) -> Iterator[Item]:
    seen = set()
    for pinned, hit in [*((True, hit) for hit in important), *((False, hit) for hit in relevant)]:
        item = partial(Item, memory="semantic", id=hit.id, pinned=pinned)
        if (hit.id, hit.line) in seen:
            continue
        seen.add((hit.id, hit.line))
        if fact := hit.fact:
            text = f"{hit.subject}: {hit.text}" if hit.line else hit.text
            score = fact.importance if pinned else hit.score
            yield item(
                kind=fact.kind, text=text, score=score, time=fact.affirmed(now), trust=fact.trust
            )
        else:
            yield item(
                kind="unknown",
                text=f"{hit.subject} {hit.predicate}: {hit.error}",
                score=0,
                time=now,
                trust="inferred",
            )


def _cause(cause: LikelyCause) -> str:
    tried = (
        f"{each.action} (worked {len(each.worked)}, failed {len(each.failed)})"
        for each in cause.actions[:3]
    )
    return ". ".join([cause.cause, *tried])


def _story(episode: Episode) -> str:
    known = list(episode.decisions[-1].conditions.items())[:_CONDITIONS_SHOWN]
    parts = [
        episode.cause and f"Cause: {episode.cause}",
        episode.action and f"Fix: {episode.action}",
        episode.text,
    ]
    return ". ".join(
        filter(None, [*parts, ", ".join(f"{name}={shown(value)}" for name, value in known)])
    )
