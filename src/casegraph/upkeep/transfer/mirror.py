"""Makes the destination hold exactly what the source holds, and proves it by reading both."""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import partial
from typing import NamedTuple

from casegraph.core.validation import Model
from casegraph.errors import ConflictError, StoreError
from casegraph.recording.importer import Progress
from casegraph.stores.paging import in_batches
from casegraph.upkeep.transfer.census import Census
from casegraph.upkeep.transfer.holding import Holding
from casegraph.upkeep.transfer.journal import Journal, Stage, Standing

_ROUNDS = 3
"""By judgement. A source that changes during each of these is in use, and more would not help."""


class Removal(NamedTuple):
    """One of the two ways to end a move, with its words for errors."""

    gone: str
    kept: str
    stage: Stage
    to_keep_writes: str
    """What to do about writes that only the doomed copy has."""
    to_keep_erasures: str

    def still_in_use(self) -> ConflictError:
        return ConflictError(
            f"The {self.gone} was written to while it was being removed, so the removal stopped. "
            "Those writes are only there. Stop what uses it, export what you need, and finish "
            "with --discard-changes."
        )


OF_THE_SOURCE = Removal(
    gone="source",
    kept="destination",
    stage="removing the source",
    to_keep_writes="Run the move again",
    to_keep_erasures="Run the move again, or erase it there too.",
)
OF_THE_DESTINATION = Removal(
    gone="destination",
    kept="source",
    stage="abandoning",
    to_keep_writes="Export what you need",
    to_keep_erasures="Erase it there too.",
)


class MovedPart(Model):
    part: str
    items: int
    """How many the source has."""
    copied: int = 0
    removed: int = 0
    """At the destination, as the source no longer has them or has changed them."""


class Mirror:
    """Both sides have the same parts, in the same order. Only `remove` writes to `source`."""

    def __init__(
        self,
        source: Sequence[Holding],
        destination: Sequence[Holding],
        census: Census,
        journal: Journal,
        progress: Progress,
    ) -> None:
        self._source = source
        self._destination = destination
        self._census = census
        self._journal = journal
        self._progress = progress
        self._copied: Counter[str] = Counter()
        self._removed: Counter[str] = Counter()

    def survey_destination(self) -> None:
        """Refuses one that holds anything but what this move has put there."""
        census = self._census
        census.take("destination", self._destination)
        self._journal.digest = census.digest("destination")
        written = census.written("destination")
        if not written:
            return
        standing = self._journal.read()
        if standing is None:
            held = ", ".join(f"{part}: {count:,}" for part, count in written.items())
            raise ConflictError(
                f"The destination already has other data of this tenant ({held}), so nothing was "
                "moved. Choose an empty one. To resume a move, give the addresses as before."
            )
        if standing.stage == "abandoning":
            raise ConflictError("This move is partly abandoned. Run --abandon again first.")
        if standing.stage not in ("copying", "verified"):
            raise ConflictError("This move is over, and its source was removed. Nothing was moved.")
        if not standing.agrees_with(census.digest("destination", without=standing.in_flight)):
            raise ConflictError(
                "The destination has been written to since this move began, and going on would "
                "undo those writes. Keep using it, or move to an empty one."
            )

    def plan(self) -> list[MovedPart]:
        census = self._census
        return [
            MovedPart(
                part=holding.part,
                items=census.count("source", holding.part),
                copied=census.count_unmatched("source", "destination", holding.part),
                removed=census.count_unmatched("destination", "source", holding.part),
            )
            for holding in self._source
        ]

    def run(self) -> list[MovedPart]:
        """Ends when the source was the same before and after a copy that equals it."""
        census = self._census
        for _ in range(_ROUNDS):
            self._copy_differences()
            self.survey_destination()
            census.take("source afterwards", self._source)
            changed = census.differing("source", "source afterwards", self._source)
            census.replace("source", by="source afterwards")
            unequal = census.differing("source", "destination", self._source)
            if not changed and not unequal:
                return [self._result(holding.part) for holding in self._source]
        if changed:
            raise ConflictError(
                f"The source kept changing ({', '.join(changed)}), so the move is not finished. "
                "Stop all that uses it, and run the move again. It copies only what is new."
            )
        raise StoreError(
            f"The destination differs from the source ({', '.join(unequal)}), so the move is not "
            "finished. Stop all that uses the destination, and run the move again."
        )

    def check_removal(self, removal: Removal, standing: Standing, discard_changes: bool) -> None:
        """The copy that stays may have been written to since. The one that goes may not."""
        census = self._census
        is_unchanged = standing.agrees_with(census.digest("source", without=standing.in_flight))
        if not is_unchanged and not discard_changes:
            raise ConflictError(
                f"The {removal.gone} has been written to since the move, so nothing was removed. "
                f"{removal.to_keep_writes} first, or give those writes up with --discard-changes."
            )

    def remove(self, removal: Removal, discard_changes: bool) -> list[MovedPart]:
        """Empties what this mirror has as its source, which may be the move's destination."""
        census = self._census
        self._journal.digest = census.digest("source")
        for holding in reversed(self._source):
            total = census.count("source", holding.part)
            # No census was taken of the other side, so every item is unmatched.
            for marks in census.unmatched("source", "destination", holding):
                if not discard_changes:
                    _require_unchanged(holding, marks, removal)
                self._drop(holding, marks, removal.stage)
                self._progress(f"Removing {holding.part}", self._removed[holding.part], total)
        census.take("source afterwards", self._source)
        if census.written("source afterwards"):
            raise removal.still_in_use()
        return [self._result(holding.part) for holding in self._source]

    def _copy_differences(self) -> None:
        """All that is stale goes first, so that nothing new meets an old key or sequence number."""
        census = self._census
        for holding in reversed(self._destination):
            for marks in census.unmatched("destination", "source", holding):
                self._drop(holding, marks, "copying")
        for source, destination in zip(self._source, self._destination, strict=True):
            total = census.count_unmatched("source", "destination", source.part)
            done = 0
            for marks in census.unmatched("source", "destination", source):
                copy = partial(self._copy, source, destination)
                done += sum(in_batches(list(marks), copy, source.batch))
                self._progress(f"Copying {source.part}", done, total)

    def _drop(self, holding: Holding, marks: Mapping[str, str | None], stage: Stage) -> None:
        def drop(keys: Sequence[str]) -> int:
            with self._journal.dropping((marks[key] for key in keys), stage):
                holding.drop(keys)
            return len(keys)

        self._removed[holding.part] += sum(in_batches(list(marks), drop, holding.batch))

    def _copy(self, source: Holding, destination: Holding, keys: Sequence[str]) -> int:
        """What changed since the census may meet a stale key, so it waits for the next round."""
        loaded = source.load(keys)
        items = [item for item in loaded if self._census.saw("source", source.part, item)]
        if items:
            with self._journal.adding(item.mark for item in items):
                destination.add(items)
        self._copied[source.part] += len(items)
        return len(keys)

    def _result(self, part: str) -> MovedPart:
        return MovedPart(
            part=part,
            items=self._census.count("source", part),
            copied=self._copied[part],
            removed=self._removed[part],
        )


def _require_unchanged(holding: Holding, marks: Mapping[str, str | None], removal: Removal) -> None:
    """The census is as old as the removal, which may take minutes."""

    def check(keys: Sequence[str]) -> int:
        if any(item.mark != marks[item.key] for item in holding.load(keys)):
            raise removal.still_in_use()
        return len(keys)

    list(in_batches([key for key, mark in marks.items() if mark], check, holding.batch))
