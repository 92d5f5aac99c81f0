"""A postmortem as an open episode, and what an edit of its file does to that episode."""

import hashlib
from collections.abc import Iterator
from datetime import datetime
from typing import TYPE_CHECKING

from casegraph.core.values import MAX_DECISIONS
from casegraph.errors import InvalidInputError
from casegraph.graph_model import steps
from casegraph.graph_model.findings import AUTHOR, HINDSIGHT
from casegraph.graph_model.inputs import Case, GivenDecision, GivenFinding, GivenRetraction, accept
from casegraph.graph_model.models import Decision, Episode, Outcome, Reflection

if TYPE_CHECKING:
    from casegraph.case_files.prose.postmortem import Postmortem

RETRACTION = GivenRetraction(decision_id=AUTHOR, reason="its document was edited")
"""Of a step that its file no longer holds, but for the id."""
TIMELINE = "timeline"
"""The type of a step that was an entry of a timeline."""
_LESSONS = "lessons"
"""The id and metric of the outcome that holds a postmortem's lessons."""
_LESSON_SEVERITY = 0.5
"""A document does not say how much a lesson matters, so each is of middling weight."""
_HASH_DIGITS = 24


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:_HASH_DIGITS]


def case_of(postmortem: "Postmortem", scene: str | None, *, scrub: bool) -> Case:
    """Its opening. The detail and the fix count for nothing until a cause is confirmed."""
    source = {"postmortem": "structured" if postmortem.is_structured else "unstructured"}
    fields = {
        "scene": scene,
        **postmortem.fields,
        "id": postmortem.id,
        "time": postmortem.time,
        "text": postmortem.opening,
        "detail": postmortem.detail,
        "action": postmortem.fix,
        "metadata": {**postmortem.fields["metadata"], **source},
    }
    return accept(Case, fields, scrub_secrets=scrub)


def with_the_story(opened: Episode, postmortem: "Postmortem", *, scrub: bool) -> Episode:
    """With the timeline, then all that was written afterwards, and the cause as a proposal."""
    if len(postmortem.entries) + len(postmortem.hindsight) + 1 >= MAX_DECISIONS:
        raise InvalidInputError(
            f"it has over {MAX_DECISIONS - 2:,} paragraphs and timeline entries. Split it."
        )
    later = {step.id: step for step in _steps_of(postmortem, opened, scrub)}
    episode = opened.model_copy(update={"decisions": (*opened.decisions, *later.values())})
    if postmortem.cause:
        fields = {"cause": postmortem.cause, "detail": opened.detail, "action": opened.action}
        given = accept(GivenFinding, {**fields, "by": AUTHOR}, scrub_secrets=scrub)
        episode = steps.propose(episode, given, episode.decisions[-1].time)
    return episode.model_copy(update={"version": opened.version})


def updated(existing: Episode, edited: Episode, now: datetime) -> Episode:
    """`edited` is what the file now gives. Nothing that anyone has added or confirmed is lost."""
    about = {
        "url": edited.url,
        "owner": edited.owner or existing.owner,
        "metadata": existing.metadata | edited.metadata,
        "write_hash": edited.write_hash,
    }
    if existing.confirmations:
        about.update(write_hash=_hash_when_held_back(edited))
        return steps.revised(_with_edits_as_steps(existing, edited, now), **about)
    about.update(detail=edited.detail, action=edited.action)
    if _is_as_imported(existing):
        story = {"decisions": edited.decisions, "proposals": edited.proposals}
        return steps.revised(existing, scene=edited.scene, time=edited.time, **about, **story)
    episode = _with_edits_as_steps(existing, edited, now)
    opening, *later = episode.decisions
    decisions = (opening.model_copy(update={"text": edited.text}), *later)
    return steps.revised(episode, decisions=decisions, **about)


def is_up_to_date(existing: Episode, edited: Episode) -> bool:
    """What a confirmation held back is due once the episode is reopened."""
    is_held_back = existing.write_hash == _hash_when_held_back(edited)
    return existing.write_hash == edited.write_hash or (is_held_back and bool(existing.cause))


def notes_on_what_is_kept(existing: Episode, edited: Episode) -> list[str]:
    """Says where an update leaves a confirmed episode unlike its document."""
    differs = {"opening": existing.text != edited.text, "fix": existing.action != edited.action}
    kept = " and ".join(part for part in differs if differs[part])
    if not (existing.confirmations and kept):
        return []
    return [
        f"{existing.id!r} keeps its confirmed {kept}, which its document words otherwise. "
        "`casegraph edit` changes an opening, and `casegraph resolve --action` a fix. "
        "Or run `casegraph reopen`, and import it again with --update."
    ]


def _hash_when_held_back(edited: Episode) -> str:
    return digest(edited.write_hash, "held back")


def _steps_of(postmortem: "Postmortem", opened: Episode, scrub: bool) -> Iterator[Decision]:
    def step(kind: str, text: str, written: datetime | None, time: datetime) -> Decision:
        fields = {"text": text, "decision_type": kind, "time": written}
        given = accept(GivenDecision, fields, scrub_secrets=scrub)
        return Decision(
            id=f"{AUTHOR}-{digest(opened.id, given.write_hash())}",
            text=given.text,
            decision_type=kind,
            time=given.time or time,
            conditions=opened.conditions,
            recorded_by=opened.decisions[0].recorded_by,
            write_hash=given.write_hash(),
        )

    latest = opened.time
    for entry in postmortem.entries:
        made = step(TIMELINE, entry.text, entry.time, latest)
        latest = max(latest, made.time)
        yield made
    for text in postmortem.hindsight:
        yield step(HINDSIGHT, text, None, latest)
    if postmortem.lessons:
        text = "\n".join(["Lessons:", *(" ".join(each.split()) for each in postmortem.lessons)])
        yield _with_lessons(step(HINDSIGHT, text, None, latest))


def _with_lessons(step: Decision) -> Decision:
    """On an outcome they wait for a confirmation, which would replace the episode's own."""
    _label, *lessons = step.text.splitlines()
    reflections = tuple(
        Reflection(
            tag_type="postmortem",
            suggestion=lesson,
            severity=_LESSON_SEVERITY,
            rule_id=AUTHOR,
            rule_version=1,
        )
        for lesson in lessons
    )
    outcome = Outcome(
        id=_LESSONS,
        metric=_LESSONS,
        value=len(lessons),
        time=step.time,
        after=1,
        version=1,
        reflections=reflections,
        recorded_by=step.recorded_by,
        write_hash=digest(lessons),
    )
    return step.model_copy(update={"outcomes": (outcome,)})


def _is_from_the_file(step: Decision) -> bool:
    return step.id.startswith(f"{AUTHOR}-") and not step.retracts


def _is_as_imported(episode: Episode) -> bool:
    outcomes = (outcome for step in episode.decisions for outcome in step.outcomes)
    return (
        not episode.confirmations
        and not episode.corrections
        and all(map(_is_from_the_file, episode.decisions[1:]))
        and all(outcome.id == _LESSONS for outcome in outcomes)
        and all(proposal.by == AUTHOR for proposal in episode.proposals)
    )


def _with_edits_as_steps(episode: Episode, edited: Episode, now: datetime) -> Episode:
    """What the file has lost is retracted, and what it has gained is added, unconfirmed."""
    in_the_file = {step.id for step in edited.decisions}
    for step in filter(_is_from_the_file, episode.standing_steps):
        if step.id not in in_the_file:
            retraction = RETRACTION.model_copy(update={"decision_id": step.id})
            episode = steps.retract(episode, retraction, f"{step.id}-retracted", now)
    held = {step.id for step in episode.decisions}
    known = {"conditions": episode.decisions[-1].conditions}
    gained = [step.model_copy(update=known) for step in edited.decisions if step.id not in held]
    if len(held) + len(gained) > MAX_DECISIONS:
        raise InvalidInputError(
            f"Its edits would take {episode.id!r} past {MAX_DECISIONS:,} steps."
        )
    episode = episode.model_copy(update={"decisions": (*episode.decisions, *gained)})
    for new in edited.proposals:
        if all(new.write_hash != old.write_hash for old in episode.proposals):
            given = GivenFinding(cause=new.cause, detail=new.detail, action=new.action, by=AUTHOR)
            episode = steps.propose(episode, given, now)
    return episode
