"""Erasure: tombstones first, so that nothing comes back, then a purge that anyone can finish."""

import uuid
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from casegraph.cold_storage import manifest
from casegraph.cold_storage.manifest import FIRINGS, TOMBSTONE_PREFIX, Tombstones, sorted_keys
from casegraph.cold_storage.mover import Mover
from casegraph.cold_storage.pins import PINS_KEY, pinned, set_pins
from casegraph.cold_storage.sweeper import handover_of, unknown_files
from casegraph.core.erasure import Erasure, Kind
from casegraph.core.keys import id_key, owner_key
from casegraph.core.validation import Model, checked
from casegraph.errors import (
    InvalidInputError,
    NotFoundError,
    OutcomeUnknownError,
    StoreError,
    StoreUnavailableError,
    did_you_mean,
)
from casegraph.facts.upkeep import FactUpkeep
from casegraph.graph_model.duplicates import holder_of
from casegraph.graph_model.models import Episode
from casegraph.recording.alert_history import firings_of
from casegraph.recording.draft import Draft
from casegraph.stores.paging import in_batches
from casegraph.stores.store import StoredEpisode, Wanted
from casegraph.upkeep import subjects
from casegraph.upkeep.holders import Holder
from casegraph.upkeep.receipts import Receipt, read_receipts, save_receipt
from casegraph.upkeep.selectors import ChosenId, ChosenName
from casegraph.upkeep.windows import WindowUpkeep

_ROUNDS = 3
"""By judgement. Others may write during an erasure, so residue is first met with another round."""
_LIKELY_MEANT = 0.7
"""How like a suggested owner must be. By judgement: no wild guess before something so final."""
_PREVIEWED = 10
"""By judgement: enough episodes to see whether the right owner was named."""


class _ErasureChoice(Model):
    episode: ChosenId | None = None
    owner: ChosenName | None = None


class _Target(NamedTuple):
    kind: Kind
    subject: int | None
    ids: Sequence[str]


class Preview(Model):
    episodes: int
    examples: tuple[Episode, ...]
    facts: int
    """Versions of facts, whatever role they need."""


class Eraser:
    """`holders` are erased in their order. `facts` and `windows` are among them."""

    def __init__(
        self, mover: Mover, holders: Sequence[Holder], facts: FactUpkeep, windows: WindowUpkeep
    ) -> None:
        self._mover = mover
        self._writer = mover.writer
        self._tier = mover.tier
        self._holders = holders
        self._facts = facts
        self._windows = windows

    def erase_one(self, episode: str | None, owner: str | None, tenant: bool) -> Receipt:
        return self.erase(*self._target(episode, owner, tenant))

    def preview(self, episode: str | None, owner: str | None, tenant: bool) -> Preview:
        """What `erase_one` would take now. It changes nothing, and refuses what that would."""
        kind, subject, ids = self._target(episode, owner, tenant)
        trial = self._new_receipt(kind, subject)
        if kind == "tenant":
            ids = subjects.remaining(self._mover, trial)
        keys = np.sort(np.array([id_key(id) for id in ids], np.int64))
        erasure = Erasure(kind, keys, trial.started, subject if kind == "owner" else None)
        shown = self._writer.read(Wanted(ids[:_PREVIEWED]))
        held = (shown.episode(id) for id in ids[:_PREVIEWED])
        examples = tuple(each for each in held if each)
        # An episode that was erased before may be named again, and is then no longer there.
        episodes = len(examples) if kind == "episode" else len(ids)
        return Preview(episodes=episodes, examples=examples, facts=self._facts.count(erasure))

    def erase(self, kind: Kind, subject: int | None, ids: Sequence[str] = ()) -> Receipt:
        """Erase `ids`, and all of the subject's. Repeating an unfinished erasure resumes it."""
        for receipt in self._receipts_for(kind, subject):
            if not receipt.finished:
                return self._finish(receipt, ids)
        return self._finish(save_receipt(self._writer, self._new_receipt(kind, subject)), ids)

    def resume(self) -> list[Receipt]:
        return [self._finish(receipt, ()) for receipt in self.receipts() if not receipt.finished]

    def receipts(self) -> list[Receipt]:
        return read_receipts(self._tier.entries())

    def residue(self) -> list[str]:
        """Every place that still holds something of any erased episode."""
        state = self._tier.current()
        if not state.tombstones:
            return []
        _, residue = self._inspect(Erasure("past", state.erased_keys, self._mover.clock()))
        return residue

    def repeat(self, receipt: Receipt) -> None:
        """Purge holders that a finished erasure did not reach. Its receipt stays as it is."""
        self._purge_wholly(self._erasure(receipt))

    def _target(self, episode: str | None, owner: str | None, tenant: bool) -> _Target:
        choice = checked(_ErasureChoice, {"episode": episode, "owner": owner})
        are_named = [episode is not None, owner is not None, tenant is True]
        if are_named.count(True) != 1:
            raise InvalidInputError("Name exactly one of an episode, an owner, and all.")
        if choice.episode is not None:
            return self._episode_target(choice.episode)
        if choice.owner is not None:
            return self._owner_target(choice.owner.strip())
        return self._tenant_target()

    def _tenant_target(self) -> _Target:
        handover_of(self._mover).require_own_stores()
        return _Target("tenant", None, ())

    def _episode_target(self, id: str) -> _Target:
        found = self._writer.read(Wanted([id]))
        if not found.snapshot.episodes and not found.erased:
            raise NotFoundError(f"There is no episode {id!r}, so nothing was erased.")
        held = found.episode(id)
        holder = holder_of(held, self._writer.episode) if held else None
        if holder:
            raise InvalidInputError(
                f"Episode {id!r} was merged into {holder.id!r}, which holds its steps. "
                "Erase that one first."
            )
        return _Target("episode", id_key(id), [id])

    def _owner_target(self, owner: str) -> _Target:
        trial = self._new_receipt("owner", owner_key(owner))
        ids = subjects.remaining(self._mover, trial)
        if not (ids or self._was_erased_before(trial) or self._may_hold_anything(trial)):
            known = {*subjects.owners(self._mover), *self._facts.owners()}
            raise NotFoundError(
                f"Nothing matched the owner {owner!r}, so nothing was erased. Owners are compared "
                f"exactly.{did_you_mean(owner, known, _LIKELY_MEANT)}"
            )
        return _Target("owner", trial.subject, ids)

    def _was_erased_before(self, trial: Receipt) -> bool:
        """Repeating an erasure is no error, as its caller may have missed the receipt."""
        earlier = self._receipts_for(trial.kind, trial.subject)
        return any(each.episodes or each.facts or not each.finished for each in earlier)

    def _may_hold_anything(self, trial: Receipt) -> bool:
        """A store that is down may. The erasure is then recorded, and finished when it is back."""
        with suppress(StoreUnavailableError):
            _, residue = self._inspect(self._erasure(trial))
            return bool(residue)
        return True

    def _new_receipt(self, kind: Kind, subject: int | None) -> Receipt:
        return Receipt(id=uuid.uuid4().hex, kind=kind, subject=subject, started=self._mover.clock())

    def _receipts_for(self, kind: Kind, subject: int | None) -> list[Receipt]:
        return [each for each in self.receipts() if (each.kind, each.subject) == (kind, subject)]

    def _finish(self, receipt: Receipt, ids: Sequence[str]) -> Receipt:
        self._bury(receipt, ids)
        while found := subjects.remaining(self._mover, receipt):
            self._bury(receipt, found)
        removed, inspected = self._purge_wholly(self._erasure(receipt))
        outcome = {
            "finished": self._mover.clock(),
            "episodes": self._buried_by(receipt),
            "facts": removed[FactUpkeep.part],
            "checked": tuple(inspected),
            "unknown_files": len(unknown_files(self._mover)),
        }
        return save_receipt(self._writer, receipt.model_copy(update=outcome))

    def _purge_wholly(self, erasure: Erasure) -> tuple[Counter[str], list[str]]:
        """How much each part lost, and the parts that were then found to hold no residue."""
        removed: Counter[str] = Counter()
        for _ in range(_ROUNDS):
            removed += self._purge(erasure)
            inspected, residue = self._inspect(erasure)
            if not residue:
                return removed, inspected
        raise StoreError(f"The erasure is not complete. {' '.join(residue)} Run it again.")

    def _erasure(self, receipt: Receipt) -> Erasure:
        """Other erasures may be under way, so it covers only its own subject's episodes."""
        state = self._tier.current()
        if receipt.kind == "episode":
            return Erasure(receipt.kind, np.array([receipt.subject], np.int64), receipt.started)
        if receipt.kind == "tenant":
            return Erasure(receipt.kind, state.erased_keys, receipt.started)
        own = {receipt.id}
        owner = None
        if receipt.kind == "owner":
            owner = receipt.subject
            own.update(earlier.id for earlier in self._receipts_for("owner", owner))
        keys = sorted_keys(each for each in state.tombstones.values() if each.erasure in own)
        return Erasure(receipt.kind, keys, receipt.started, owner)

    def _buried_by(self, receipt: Receipt) -> int:
        tombstones = self._tier.current().tombstones.values()
        return sum(len(each.keys) for each in tombstones if each.erasure == receipt.id)

    def _purge(self, erasure: Erasure) -> Counter[str]:
        """A store that is down does not keep the others from being purged."""
        removed: Counter[str] = Counter()
        failures = []
        for holder in self._holders:
            try:
                removed[holder.part] = holder.erase(erasure) or 0
            except OutcomeUnknownError:
                # The caller must hear that a write may have landed. Erasing again is safe.
                raise
            except StoreUnavailableError as error:
                failures.append(f"It has not reached the {holder.part}: {error}")
        if failures:
            advice = "`casegraph erase --resume` or the sweep job finishes it."
            raise StoreUnavailableError(
                f"The erasure is partly done. {' '.join(failures)} {advice}"
            )
        return removed

    def _inspect(self, erasure: Erasure) -> tuple[list[str], list[str]]:
        """The parts that were inspected, and the residue in them."""
        inspected = []
        residue = []
        for holder in self._holders:
            found = holder.inspect(erasure)
            if found is not None:
                inspected.append(holder.part)
                residue += found
        return inspected, residue

    def _bury(self, receipt: Receipt, ids: Sequence[str]) -> None:
        """Remove episodes and lay their tombstones, in one transaction for each batch."""

        def change(draft: Draft) -> None:
            pins = pinned(draft.snapshot.entries)
            # Since they were chosen, episodes may have changed hands or been pinned.
            held = draft.snapshot.episodes.values()
            found = [stored for stored in held if subjects.belongs(stored, receipt)]
            if receipt.kind == "retention":
                found = [stored for stored in found if id_key(stored.id) not in pins]
            if not found:
                return
            _mark_firings(draft, found)
            for stored in found:
                draft.remove(stored.id)
            keys = [id_key(stored.id) for stored in found]
            set_pins(draft, pins - set(keys))
            tombstones = Tombstones.of(receipt.id, keys)
            draft.set(TOMBSTONE_PREFIX + uuid.uuid4().hex, tombstones.model_dump_json())
            manifest.record(draft)

        def bury(batch: Sequence[str]) -> None:
            # A folder that is down must not keep the episodes in answers. The purge reports it.
            with suppress(StoreUnavailableError):
                self._windows.require_right_folder(batch)
            self._writer.write(Wanted(batch, entries=[PINS_KEY]), change)

        for _ in in_batches(ids, bury):
            pass


def _mark_firings(draft: Draft, erased: Sequence[StoredEpisode]) -> None:
    """Alertmanager goes on sending an erased episode's alerts, which must not open another."""
    firings = [firing for stored in erased for firing in firings_of(stored.episode())]
    if firings:
        tombstones = Tombstones.of(FIRINGS, (id_key(firing.tombstone_id) for firing in firings))
        draft.set(TOMBSTONE_PREFIX + uuid.uuid4().hex, tombstones.model_dump_json())
