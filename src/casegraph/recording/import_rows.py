"""One row of an import: how it is understood, and what it does to the episode that has its id."""

from collections import Counter
from collections.abc import Iterable, Mapping
from datetime import datetime, time, tzinfo
from functools import lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple

from casegraph.case_files import Row
from casegraph.case_files.unknown_causes import UnknownCauses
from casegraph.core.values import Conditions
from casegraph.errors import ConflictError
from casegraph.graph_model import readings, steps
from casegraph.graph_model.curation import Curation
from casegraph.graph_model.duplicates import merged_ids
from casegraph.graph_model.exchange import curation_in, from_export
from casegraph.graph_model.inputs import Case, CaseWithTelemetry
from casegraph.graph_model.models import Episode
from casegraph.graph_model.spellings import NameKind, Spellings
from casegraph.recording import postmortems
from casegraph.recording.exported_windows import ExportedWindows, is_a_piece
from casegraph.recording.row_ids import RenamedRows, id_of
from casegraph.recording.windows import WindowFile, accept_case, with_spelled_reading
from casegraph.stores.store import NewEpisode
from casegraph.telemetry.sources import Paths

if TYPE_CHECKING:
    from casegraph.case_files.prose.postmortem import Postmortem

_SETS_OF_NAMES = 1024
"""Whose spelling is remembered. By judgement: most rows of a file name the same conditions."""


class Incoming(NamedTuple):
    """`case` is None for an exported trajectory, and for a postmortem."""

    place: str
    episode: Episode
    case: Case | None
    curation: Curation | None = None
    respelled: bool = False
    """Whether a name took the tenant's spelling. The write hash is of the row as given."""
    windows: tuple[WindowFile, ...] = ()
    is_postmortem: bool = False
    other_ids: tuple[str, ...] = ()
    """Those of a row without an id, under the other names of its scene and conditions."""

    @property
    def content_hash(self) -> str:
        """Equal for cases that differ only in how they spelled a name."""
        return self.case.write_hash() if self.case and self.respelled else self.episode.write_hash

    def names(self) -> set[tuple[NameKind, str]]:
        episode = self.episode
        names: set[tuple[NameKind, str]] = {("scene", episode.scene)}
        names.update(("condition", name) for name in episode.decisions[-1].conditions)
        if episode.cause:
            names.add(("cause", episode.cause))
        return names

    def applied_to(
        self, existing: Episode | None, curation: Curation, *, update: bool, now: datetime
    ) -> Episode:
        """The episode after this row: `existing` itself if the row repeats it."""
        episode = steps.with_aliases(self.episode, curation)
        if existing is None:
            return episode
        if existing.duplicate_of:
            return existing
        if self.case:
            same_hash = existing.write_hash == self.episode.write_hash
            is_same = same_hash or _only_spelled_otherwise(self.case, existing, curation)
            # The same row brings a cause once `known_cause` names it.
            brings_a_cause = self.case.cause and not existing.all_confirmations
            if is_same and not brings_a_cause:
                # Earlier versions stored a repeated row without marking it.
                unmarked = self.episode.repeat and not existing.repeat
                return steps.revised(existing, repeat=True) if unmarked else existing
        elif self.is_postmortem:
            if postmortems.is_up_to_date(existing, episode):
                return existing
        elif episode.model_copy(update={"version": existing.version}) == existing:
            return existing
        if not update:
            raise ConflictError(
                f"{existing.id!r} is already stored with different content; --update replaces it"
            )
        if self.is_postmortem:
            return postmortems.updated(existing, episode, now)
        if self.case:
            reading = readings.reading_of(episode.decisions[0])
            return steps.update_case(
                existing, self.case, curation, episode.write_hash, now, reading
            )
        if step_keys(existing) - step_keys(self.episode):
            raise ConflictError(
                f"{existing.id!r} has steps that this export lacks, "
                "and replacing it would lose them"
            )
        return episode.model_copy(
            update={"version": max(self.episode.version, existing.version + 1)}
        )


class Packed(NamedTuple):
    """A checked row as flat values, which cost far less than models to hold and to spool."""

    place: str
    new: NewEpisode
    given: tuple[str, ...] | None
    """The fields that a case gave. Their values are all in its episode."""
    windows: tuple[WindowFile, ...] = ()
    is_postmortem: bool = False
    vector: bytes = b""
    """That of its one text, where the file gave it."""
    vector_maker: str = ""
    other_ids: tuple[str, ...] = ()

    @property
    def size(self) -> int:
        return len(self.new.record) + sum(len(file.data or b"") for file in self.windows)

    @classmethod
    def of(cls, incoming: Incoming) -> "Packed":
        given = tuple(incoming.case.model_fields_set) if incoming.case else None
        new = NewEpisode.of(incoming.episode)
        return cls(
            incoming.place,
            new,
            given,
            incoming.windows,
            incoming.is_postmortem,
            other_ids=incoming.other_ids,
        )

    def unpacked(self) -> Incoming:
        episode = Episode.from_record(self.new.record)
        if self.given is None:
            return Incoming(self.place, episode, None, is_postmortem=self.is_postmortem)
        opening = episode.decisions[0]
        if opening.telemetry:
            opening = readings.with_reading(episode, 0, None).decisions[0]
        values = vars(opening) | vars(episode)
        model = CaseWithTelemetry if opening.window else Case
        case = model.model_construct(**{name: values[name] for name in self.given})
        return Incoming(self.place, episode, case)

    def with_aliases(self, curation: Curation) -> NewEpisode:
        new = self.new
        if new.cause is None or curation.canonical(new.scene, new.cause) == new.cause:
            return new
        return NewEpisode.of(steps.with_aliases(self.unpacked().episode, curation))


class Prepared(NamedTuple):
    """A plain row that was read ahead, without regard to stored names or to earlier rows."""

    row: Packed
    write_hash: str
    conditions: tuple[str, ...]
    has_own_id: bool


class Checked(NamedTuple):
    """A good row. `content` is equal for rows that repeat each other."""

    row: Packed
    content: str | bytes
    curation: Curation | None = None
    is_of_a_merge: bool = False

    @classmethod
    def of(cls, incoming: Incoming) -> "Checked":
        row = Packed.of(incoming)
        content = incoming.content_hash if incoming.case else row.new.record
        episode = incoming.episode
        is_of_a_merge = bool(episode.duplicate_of or merged_ids(episode))
        return cls(row, content, incoming.curation, is_of_a_merge)


def _only_spelled_otherwise(case: Case, existing: Episode, curation: Curation) -> bool:
    """Whether this case, already in the tenant's spellings, is the one that opened the episode."""
    if case.write_hash() == existing.write_hash:
        return True
    recorded_by = existing.decisions[0].recorded_by
    opened = steps.open_episode(case, existing.id, existing.write_hash, existing.time, recorded_by)
    opened = steps.with_aliases(opened, curation)
    if existing.decisions[0].telemetry:
        existing = readings.with_reading(existing, 0, None)
    return opened.model_copy(update={"version": existing.version}) == existing


def step_keys(episode: Episode) -> set[tuple[object, ...]]:
    """A key for each step of the trajectory."""
    keys: set[tuple[object, ...]] = set()
    for decision in episode.decisions:
        keys.add(("decision", decision.id))
        keys.update(("outcome", decision.id, outcome.id) for outcome in decision.outcomes)
    for claim in (*episode.proposals, *episode.all_confirmations):
        keys.add(("cause", claim.time, claim.write_hash))
    keys.update(("correction", each.kind, each.time) for each in episode.corrections)
    return keys


class RowReader:
    """Reads the rows of one source, in order."""

    def __init__(
        self,
        scene: str | None,
        scrub_secrets: bool,
        now: datetime,
        zone: tzinfo,
        spellings: Spellings,
        actor: str | None,
        paths: Paths | None = None,
        known_causes: Iterable[str] = (),
    ) -> None:
        self._unknown_causes = UnknownCauses(known_causes)
        self._paths = paths
        self._exported_windows = ExportedWindows(scrub_secrets=scrub_secrets)
        self._spellings = spellings
        self._actor = actor
        self._repeats = 0
        self._zone = zone
        self._scene = scene
        self._scrub = scrub_secrets
        self._now = now
        self._equal_rows: Counter[str] = Counter()
        self._renamed_rows = RenamedRows(spellings.renames)
        self._keeps_names = lru_cache(_SETS_OF_NAMES)(self._is_spelled_as_stored)

    def read(self, row: Row) -> Incoming | None:
        """None for a line that holds only a piece of the next episode's telemetry."""
        fields = row.fields
        # A caller may pass anything as a row. `accept` says what is wrong with it.
        if isinstance(fields, Mapping):
            if is_a_piece(fields):
                self._exported_windows.add_piece(fields)
                return None
            if "trajectory" in fields:
                return self._exported(row.place, fields)
            if self._scene is not None and fields.get("scene") is None:
                fields = {**fields, "scene": self._scene}
        given, brought = accept_case(fields, self._paths, self._now, scrub_secrets=self._scrub)
        write_hash = given.write_hash()
        # Identical tickets are all kept, and a second import of the file gives them the same ids.
        copy = 1
        if given.id is None:
            self._equal_rows[write_hash] += 1
            copy = self._equal_rows[write_hash]
        id = given.id or id_of(write_hash, copy)
        # The hash and the id are of the row as given, so they hold however its cause is read.
        case = self._spellings.case(self._unknown_causes.left_open(given))
        episode = steps.open_episode(case, id, write_hash, self._now, self._actor)
        if brought:
            reading = brought.reading(episode.time)
            episode = with_spelled_reading(episode, 0, reading, self._spellings)
        if copy > 1 and self._has_time_of_day(case):
            self._repeats += 1
            episode = episode.model_copy(update={"repeat": True})
        windows = (brought.file(id),) if brought else ()
        return Incoming(
            row.place,
            episode,
            case,
            respelled=case is not given,
            windows=windows,
            other_ids=() if given.id else self._renamed_rows.other_ids(given, case.scene, copy),
        )

    def takes(self, prepared: Prepared) -> bool:
        """Whether `read` would make the same of the row. If so, the row counts as read."""
        new = prepared.row.new
        if not self._keeps_names(new.scene, prepared.conditions, new.cause):
            return False
        if prepared.has_own_id:
            return True
        if prepared.write_hash in self._equal_rows:
            return False
        if self._renamed_rows.concern(new.scene, prepared.conditions):
            return False
        self._equal_rows[prepared.write_hash] = 1
        return True

    def read_postmortem(self, place: str, postmortem: "Postmortem") -> Incoming:
        given = postmortems.case_of(postmortem, self._scene, scrub=self._scrub)
        story = postmortem.entries, postmortem.hindsight, postmortem.cause, postmortem.lessons
        write_hash = postmortems.digest(given.write_hash(), story)
        case = self._spellings.case(given)
        id = case.id or postmortem.id
        opened = steps.open_episode(case, id, write_hash, self._now, self._actor)
        episode = postmortems.with_the_story(opened, postmortem, scrub=self._scrub)
        return Incoming(place, episode, None, is_postmortem=True)

    def notes(self) -> list[str]:
        """Complete once the rows have been read."""
        notes = self._unknown_causes.notes()
        if self._repeats:
            notes.append(
                "Rows equal in everything that is read, their time of day included, count once "
                f"in learning. Repeats of an earlier row: {self._repeats:,}. If a column names "
                "the ticket, pass it to --id."
            )
        return notes

    def _is_spelled_as_stored(
        self, scene: str, conditions: tuple[str, ...], cause: str | None
    ) -> bool:
        """New names are remembered, as they are when a row is read."""
        by_name: Conditions = {name: name for name in conditions}
        case = Case.model_construct(scene=scene, conditions=by_name, cause=cause)
        return self._spellings.case(case) is case

    def _exported(self, place: str, fields: Mapping[str, Any]) -> Incoming:
        contents = self._exported_windows.take(fields)
        given = from_export(fields, scrub_secrets=self._scrub)
        given, windows = self._exported_windows.checked(given, contents)
        episode = self._spellings.exported(given)
        curation = curation_in(fields)
        if curation and episode.scene != given.scene:
            curation = curation.of_scene(given.scene, renamed=episode.scene)
        return Incoming(place, episode, None, curation, windows=windows)

    def _has_time_of_day(self, case: Case) -> bool:
        """Equal incidents happen on one day, but hardly at one moment. Midnight is a bare date."""
        if case.time is None:
            return False
        return case.time.astimezone(self._zone).time() != time()
