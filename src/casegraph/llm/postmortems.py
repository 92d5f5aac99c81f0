"""An episode from a postmortem that has no headings to go by.

The model reads what the import stored, so an import never depends on it. Until a curator accepts
its reading, that is only a proposed cause, and a record in the episode's metadata.
"""

from collections.abc import Iterator, Sequence
from datetime import datetime
from functools import partial
from itertools import islice

from pydantic import ValidationError

from casegraph.core.keys import key_of
from casegraph.core.validation import Model
from casegraph.core.values import Clock
from casegraph.graph_model import steps
from casegraph.graph_model.findings import HINDSIGHT
from casegraph.graph_model.inputs import GivenFinding
from casegraph.graph_model.models import Episode
from casegraph.llm import questions
from casegraph.llm.episode_edits import revise
from casegraph.llm.guard import prepared
from casegraph.llm.ledger import Source
from casegraph.llm.lessons import with_lesson
from casegraph.llm.proposed_facts import AUTHOR
from casegraph.llm.questions import PostmortemPart
from casegraph.llm.reading import Reading
from casegraph.recording.postmortems import TIMELINE
from casegraph.recording.recorder import Recorder
from casegraph.recording.writer import Writer

_METADATA_KEY = "llm_extraction"
_MOST_QUESTIONS = 5
"""About one document. Chosen by judgement."""


class Extraction(Model):
    parts: tuple[PostmortemPart, ...]

    def of(self, name: str) -> list[PostmortemPart]:
        return [each for each in self.parts if each.part == name]

    @property
    def quotes(self) -> tuple[str, ...]:
        return _quotes_of(self.parts)

    @property
    def text(self) -> str:
        return "\n".join(f"{each.part.capitalize()}: {each.text}" for each in self.parts)

    @property
    def finding(self) -> GivenFinding:
        cause = self.of("cause")[0]
        fix = next((each.text for each in self.of("fix")), None)
        return GivenFinding(cause=cause.text, detail=" ".join(cause.quotes), action=fix)


def extract_all(reading: Reading, writer: Writer, clock: Clock) -> None:
    def extract(episode: Episode) -> None:
        pieces = islice(_pieces(episode, reading.room), _MOST_QUESTIONS)
        found = [part for piece in pieces for part in reading.ask(questions.POSTMORTEM, [piece])]
        first_of_each = {each.part: each for each in reversed(found)}
        if "cause" in first_of_each:
            # An episode has one cause and one fix.
            kept = (
                each
                for each in found
                if each.part not in ("cause", "fix") or each is first_of_each[each.part]
            )
            extraction = Extraction(parts=tuple(kept))
            revise(writer, episode.id, partial(_proposing, extraction=extraction, now=clock()))

    for scene in writer.index.view().scenes:
        for listed in sorted(each for each in scene.listing() if each.cause is None):
            episode = scene.episode(listed.place)
            if episode.metadata.get("postmortem") == "unstructured":
                version = key_of(episode.write_hash)
                source = Source.named(
                    "postmortem", episode.id, version=version, episodes=[episode.id]
                )
                reading.attend(source, partial(extract, episode))


def extraction_in(episode: Episode) -> Extraction | None:
    try:
        extraction = Extraction.model_validate(episode.metadata.get(_METADATA_KEY))
    except ValidationError:
        return None
    return extraction if extraction.of("cause") else None


def accept(writer: Writer, recorder: Recorder, episode: Episode, extraction: Extraction) -> None:
    """The opening and the steps are the document's own words. The cause is confirmed last."""

    def add_step(kind: str, text: str) -> None:
        id = f"llm-{key_of(episode.id, kind, text):x}"
        fields = {"id": id, "text": text, "decision_type": kind, "time": episode.time}
        recorder.decide(episode.id, fields)

    for step in extraction.of("step"):
        add_step(TIMELINE, " ".join(step.quotes))
    symptoms = " ".join(_quotes_of(extraction.of("symptom"))) or episode.text
    if episode.text and symptoms != episode.text:
        add_step(HINDSIGHT, episode.text)

    def edit(latest: Episode) -> Episode:
        for lesson in extraction.of("lesson"):
            latest = with_lesson(latest, lesson.text, lesson.quotes, latest.time)
        opening, *later = latest.decisions
        opening = opening.model_copy(update={"text": symptoms})
        return steps.revised(latest, decisions=(opening, *later))

    revise(writer, episode.id, edit, [symptoms] if symptoms else [])
    recorder.resolve(episode.id, extraction.finding.model_dump())


def without_extraction(episode: Episode) -> Episode:
    metadata = {key: value for key, value in episode.metadata.items() if key != _METADATA_KEY}
    proposals = tuple(each for each in episode.proposals if each.by != AUTHOR)
    return steps.revised(episode, metadata=metadata, proposals=proposals)


def _proposing(episode: Episode, extraction: Extraction, now: datetime) -> Episode:
    if episode.cause:
        return episode  # A curator was quicker than the model.
    episode = without_extraction(episode)
    metadata = episode.metadata | {_METADATA_KEY: extraction.model_dump(mode="json")}
    proposal = extraction.finding.model_copy(update={"by": AUTHOR})
    return steps.propose(episode.model_copy(update={"metadata": metadata}), proposal, now)


def _pieces(episode: Episode, room: int) -> Iterator[str]:
    """The document in pieces that each fit a question, cut between paragraphs where it can be."""
    piece = ""
    for step in (episode.decisions[0], *episode.standing_steps):
        paragraph = prepared(step.text)
        for start in range(0, len(paragraph), room):
            words = paragraph[start : start + room]
            if piece and len(piece) + len(words) >= room:
                yield piece
                piece = ""
            piece = f"{piece} {words}".lstrip()
    if piece:
        yield piece


def _quotes_of(parts: Sequence[PostmortemPart]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(quote for part in parts for quote in part.quotes))
