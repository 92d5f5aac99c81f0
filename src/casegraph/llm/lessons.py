"""Lessons from a finished investigation.

Each is the reflection of an outcome that was added after the confirmation, and so is unconfirmed.
"""

from collections.abc import Iterator, Sequence
from datetime import datetime
from functools import partial

from casegraph.core.keys import key_of
from casegraph.core.values import Clock
from casegraph.graph_model import steps
from casegraph.graph_model.inputs import GivenOutcome
from casegraph.graph_model.models import Episode, Outcome, Reflection
from casegraph.graph_model.trust import confirmed_part
from casegraph.index import browsing
from casegraph.index.browsing import Listing
from casegraph.llm import questions
from casegraph.llm.episode_edits import revise
from casegraph.llm.ledger import Source
from casegraph.llm.proposed_facts import AUTHOR
from casegraph.llm.reading import Reading
from casegraph.recording.writer import Writer

_METRIC = "lesson"
_RULE_ID = "llm"
# Both were chosen by judgement.
_SEVERITY = 0.3
"""Routine: a model's lesson never gets the extra place of a critical one."""
_LATEST = 500
"""The resolved episodes that are looked back over."""


def look_back(reading: Reading, writer: Writer, clock: Clock) -> None:
    def draw(episode: Episode) -> None:
        if lessons_in(episode):
            return
        account = list(account_of(episode))
        for lesson in reading.ask(questions.LESSONS, account):
            add = partial(with_lesson, text=lesson.text, quotes=lesson.quotes, now=clock())
            revise(writer, episode.id, add)

    page = browsing.page(writer.index.view(), Listing(status="resolved", limit=_LATEST))
    for episode in page.episodes:
        confirmed = confirmed_part(episode)
        if confirmed and confirmed.standing_steps:
            source = Source.named("lessons", episode.id, episodes=[episode.id])
            reading.attend(source, partial(draw, episode))


def account_of(episode: Episode) -> Iterator[str]:
    """What a curator confirmed, as passages."""
    episode = confirmed_part(episode) or episode
    yield f"Opening: {episode.text or _conditions(episode, 0)}"
    yield f"Cause: {episode.cause}. {episode.detail or ''}"
    if episode.action:
        yield f"Fix: {episode.action}"
    for position, step in episode.steps_when_confirmed().items():
        verdict = {True: "It worked.", False: "It failed.", None: ""}[step.succeeded]
        yield f"Step: {step.text}. {_conditions(episode, position)} {verdict}"


def _conditions(episode: Episode, position: int) -> str:
    step = episode.decisions[position]
    names = step.added if position else step.conditions
    return "\n".join(f"{name}: {step.conditions[name]}" for name in names)


def with_lesson(episode: Episode, text: str, quotes: Sequence[str], now: datetime) -> Episode:
    given = GivenOutcome(metric=_METRIC, value=text)
    id = f"llm-{key_of(episode.id, text):x}"
    after = steps.observe(episode, episode.decisions[0].id, given, id, now, AUTHOR)
    if after is episode:
        return episode
    reflection = Reflection(
        tag_type=_METRIC,
        suggestion=text,
        severity=_SEVERITY,
        rule_id=_RULE_ID,
        rule_version=1,
        values={"quotes": list(quotes)},
    )
    return steps.reflected(after, 0, (reflection,))


def lessons_in(episode: Episode) -> list[Outcome]:
    outcomes = episode.decisions[0].outcomes
    return [each for each in outcomes if each.recorded_by == AUTHOR and each.reflections]


def with_lesson_settled(episode: Episode, id: str, reviewer: str | None) -> Episode:
    """Confirmed by the reviewer, or with none removed. Nothing else becomes confirmed."""
    opening, *later = episode.decisions
    outcomes = []
    for outcome in opening.outcomes:
        if outcome.id != id:
            outcomes.append(outcome)
        elif reviewer:
            reflections = tuple(
                each.model_copy(update={"values": each.values | {"accepted_by": reviewer}})
                for each in outcome.reflections
            )
            update = {"confirmed": True, "reflections": reflections}
            outcomes.append(outcome.model_copy(update=update))
    opening = opening.model_copy(update={"outcomes": tuple(outcomes)})
    return steps.revised(episode, decisions=(opening, *later))
