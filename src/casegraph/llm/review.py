"""Everything that the model has suggested, in one list, wherever each waits."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from casegraph.core.keys import key_of
from casegraph.core.validation import Model
from casegraph.errors import NotFoundError
from casegraph.facts.facade import Facts
from casegraph.graph_model.models import Episode
from casegraph.llm import lessons, postmortems
from casegraph.llm.episode_edits import revise
from casegraph.llm.ledger import Ledger
from casegraph.llm.proposed_facts import AUTHOR, ProposedFacts, quotes_of
from casegraph.recording.recorder import Recorder
from casegraph.recording.writer import Writer
from casegraph.working_memory.changes import changed
from casegraph.working_memory.keeper import Tasks
from casegraph.working_memory.models import Gloss, Task


class Suggestion(Model):
    """Something that the model wrote, and that nobody has reviewed."""

    id: str
    kind: str
    """episode, lesson, fact, preference, skill, intent, section or overview."""
    text: str
    quotes: tuple[str, ...]
    episode: str | None = None
    task: str | None = None
    role: str | None = None
    """The role that a caller needs to see it."""


class _Waiting(NamedTuple):
    suggestion: Suggestion
    accept: Callable[[], object]
    reject: Callable[[], object]


@dataclass(frozen=True)
class Review:
    writer: Writer
    recorder: Recorder
    facts: Facts
    proposed: ProposedFacts
    tasks: Tasks
    ledger: Ledger

    def pending(self) -> list[Suggestion]:
        return [waiting.suggestion for waiting in self._waiting()]

    def settle(self, id: str, *, accept: bool) -> Suggestion:
        for waiting in self._waiting():
            if waiting.suggestion.id == id:
                decide = waiting.accept if accept else waiting.reject
                decide()
                return waiting.suggestion
        raise no_suggestion(id)

    def erase_task(self, id: str) -> int:
        count = 0
        for task in self.tasks.live():
            if task.id == id:
                count += len(task.glosses)
                self.tasks.annotate(task, partial(changed, glosses=(), unread=None, withheld=True))
                self.tasks.store().scrub()
        return count + self.proposed.erase_of_task(id)

    def _waiting(self) -> Iterator[_Waiting]:
        yield from self._facts()
        for episode in self._episodes_read():
            yield from self._in_episode(episode)
        for task in self.tasks.live():
            yield from (self._gloss(task, each) for each in task.glosses if not each.accepted_by)

    def _facts(self) -> Iterator[_Waiting]:
        self.proposed.drop_orphans()
        held = (fact for fact in self.proposed.stored() if fact.state == "held")
        for fact in sorted(held, key=lambda fact: (fact.recorded, fact.id)):
            if fact.source == AUTHOR:
                quotes = quotes_of(fact)
                yield _Waiting(
                    Suggestion(
                        id=fact.id, kind=fact.kind, text=fact.text, quotes=quotes, role=fact.role
                    ),
                    partial(self.facts.approve, fact.id),
                    partial(self.facts.reject, fact.id),
                )

    def _episodes_read(self) -> Iterator[Episode]:
        sources = (asked.source for asked in self.ledger.read().values())
        read = (source for source in sources if source.use in ("postmortem", "lessons"))
        keys = sorted({key for source in read for key in source.episodes})
        for scene in self.writer.index.view().scenes if keys else ():
            yield from (scene.episode(listed.place) for listed in sorted(scene.find(keys)))

    def _in_episode(self, episode: Episode) -> Iterator[_Waiting]:
        edit = partial(revise, self.writer, episode.id)
        if episode.cause is None:
            extraction = postmortems.extraction_in(episode)
            if extraction:
                suggestion = Suggestion(
                    id=f"episode-{key_of(episode.id, extraction.text, *extraction.quotes):x}",
                    kind="episode",
                    text=extraction.text,
                    quotes=extraction.quotes,
                    episode=episode.id,
                )
                yield _Waiting(
                    suggestion,
                    partial(postmortems.accept, self.writer, self.recorder, episode, extraction),
                    partial(edit, postmortems.without_extraction),
                )
            return
        for outcome in lessons.lessons_in(episode):
            if outcome.confirmed:
                continue
            reflection = outcome.reflections[0]
            suggestion = Suggestion(
                id=outcome.id,
                kind="lesson",
                text=reflection.suggestion,
                quotes=reflection.values.get("quotes", ()),
                episode=episode.id,
            )
            settled = partial(lessons.with_lesson_settled, id=outcome.id)
            yield _Waiting(
                suggestion,
                partial(edit, partial(settled, reviewer=self.recorder.actor())),
                partial(edit, partial(settled, reviewer=None)),
            )

    def _gloss(self, task: Task, gloss: Gloss) -> _Waiting:
        accepted = gloss.model_copy(update={"accepted_by": self.recorder.actor()})

        def accept(latest: Task) -> Task:
            glosses = (accepted if each.id == gloss.id else each for each in latest.glosses)
            return changed(latest, glosses=tuple(glosses))

        def reject(latest: Task) -> Task:
            kept = [each for each in latest.glosses if each.id != gloss.id]
            if gloss.kind == "section":
                # The overview was drawn from it.
                kept = [each for each in kept if each.kind != "overview" or each.accepted_by]
            return changed(latest, glosses=tuple(kept))

        suggestion = Suggestion(
            id=f"{gloss.kind}-{gloss.id}",
            kind=gloss.kind,
            text=gloss.text,
            quotes=gloss.quotes,
            episode=task.episode,
            task=task.id,
        )
        annotate = partial(self.tasks.annotate, task)
        return _Waiting(suggestion, partial(annotate, accept), partial(annotate, reject))


def no_suggestion(id: str) -> NotFoundError:
    return NotFoundError(
        f"No suggestion {id!r} waits for review. `llm review` lists those that do."
    )
