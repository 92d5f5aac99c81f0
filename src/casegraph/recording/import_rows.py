"""One row of an import: how it is understood, and what it does to the episode that has its id."""

import random
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import TYPE_CHECKING, Any, NamedTuple

from casegraph.errors import ConflictError
from casegraph.graph_model import steps
from casegraph.graph_model.curation import Curation
from casegraph.graph_model.exchange import curation_in, from_export
from casegraph.graph_model.inputs import Case, accept
from casegraph.graph_model.models import Episode
from casegraph.graph_model.store import NewEpisode
from casegraph.graph_model.values import Conditions

if TYPE_CHECKING:
    from casegraph.recording.leaks import Leak

_LEAK_SAMPLE = 5000


class Incoming(NamedTuple):
    """`case` is None for an exported trajectory."""

    place: str
    episode: Episode
    case: Case | None
    curation: Curation | None = None

    def applied_to(self, existing: Episode | None, curation: Curation, *, update: bool, now: datetime) -> Episode:
        """The episode after this row: `existing` itself if the row repeats it."""
        episode = steps.with_aliases(self.episode, curation)
        if existing is None:
            return episode
        if self.case:
            if existing.write_hash == self.episode.write_hash:
                return existing
        elif episode.model_copy(update={"version": existing.version}) == existing:
            return existing
        if not update:
            raise ConflictError(f"{existing.id!r} is already stored with different content; --update replaces it")
        if self.case:
            return steps.update_case(existing, self.case, curation, episode.write_hash, now)
        if _steps(existing) - _steps(self.episode):
            raise ConflictError(f"{existing.id!r} has steps that this export lacks, and replacing it would lose them")
        return episode.model_copy(update={"version": max(self.episode.version, existing.version + 1)})


class Packed(NamedTuple):
    """A checked row as flat values, which cost far less than its models to hold, to spool and to read back."""

    place: str
    new: NewEpisode
    given: tuple[str, ...] | None
    """The fields that a case gave. Their values are all in its episode."""

    @classmethod
    def of(cls, incoming: Incoming) -> "Packed":
        place, episode, case, _ = incoming
        return cls(place, NewEpisode.of(episode), tuple(case.model_fields_set) if case else None)

    def unpacked(self) -> Incoming:
        episode = Episode.model_validate_json(self.new.record)
        if self.given is None:
            return Incoming(self.place, episode, None)
        values = vars(episode.decisions[0]) | vars(episode)
        return Incoming(self.place, episode, Case.model_construct(**{name: values[name] for name in self.given}))

    def with_aliases(self, curation: Curation) -> NewEpisode:
        new = self.new
        if new.cause is None or curation.canonical(new.scene, new.cause) == new.cause:
            return new
        return NewEpisode.of(steps.with_aliases(self.unpacked().episode, curation))


def _steps(episode: Episode) -> set[tuple[object, ...]]:
    found: set[tuple[object, ...]] = {(decision.id,) for decision in episode.decisions}
    found |= {(decision.id, outcome.id) for decision in episode.decisions for outcome in decision.outcomes}
    return found | {(each.time, each.write_hash, None) for each in episode.proposals + episode.confirmations}


class RowReader:
    """Reads the rows of one source, in order."""

    def __init__(self, scene: str | None, scrub_secrets: bool, now: datetime) -> None:
        self._scene = scene
        self._scrub = scrub_secrets
        self._now = now
        self._equal_rows: Counter[str] = Counter()

    def read(self, place: str, fields: Mapping[str, Any]) -> Incoming:
        if isinstance(fields, Mapping):
            if "trajectory" in fields:
                episode = from_export(fields, scrub_secrets=self._scrub)
                return Incoming(place, episode, None, curation_in(fields))
            if self._scene is not None and fields.get("scene") is None:
                fields = {**fields, "scene": self._scene}
        case = accept(Case, fields, scrub_secrets=self._scrub)
        write_hash, id = case.write_hash(), case.id
        if id is None:
            # Identical tickets are all kept, and a second import of the file gives them the same ids.
            self._equal_rows[write_hash] += 1
            id = f"{write_hash[:20]}-{self._equal_rows[write_hash]}"
        return Incoming(place, steps.open_episode(case, id, write_hash, self._now), case)


class LeakSample:
    """A fair sample of each scene's confirmed cases, to look for leaks in."""

    def __init__(self) -> None:
        self._cases: dict[str, list[tuple[str, Conditions, str]]] = defaultdict(list)
        self._offered: Counter[str] = Counter()
        self._draw = random.Random(0)

    def add(self, episodes: Iterable[Episode]) -> None:
        for episode in episodes:
            if episode.cause:
                kept, case = (
                    self._cases[episode.scene],
                    (episode.text, episode.conditions_when_confirmed, episode.cause),
                )
                self._offered[episode.scene] += 1
                if len(kept) < _LEAK_SAMPLE:
                    kept.append(case)
                elif (slot := self._draw.randrange(self._offered[episode.scene])) < _LEAK_SAMPLE:
                    kept[slot] = case

    def leaks(self) -> dict[str, list["Leak"]]:
        if not self._cases:
            return {}
        from casegraph.recording.leaks import find_leaks

        return {scene: leaks for scene, cases in self._cases.items() if (leaks := find_leaks(cases))}
