"""Erasure: tombstones first, so that nothing comes back, then a purge that any process can finish."""

import uuid
from collections.abc import Sequence
from datetime import timedelta
from typing import Literal, Protocol

import numpy as np

from casegraph.cold_storage import manifest
from casegraph.cold_storage.manifest import FILE_PREFIX, TOMBSTONE_PREFIX, Tombstones, file_id_of
from casegraph.cold_storage.mover import Mover
from casegraph.cold_storage.pins import PINS_KEY, pinned, set_pins
from casegraph.cold_storage.tier import ColdState
from casegraph.cold_storage.upkeep import chunks, cold_ids, rewrite_all
from casegraph.errors import InvalidInputError, NotFoundError, StoreError, StoreUnavailableError
from casegraph.graph_model.curation import CURATION_KEY, Curation, read_curation
from casegraph.graph_model.store import TIERS_KEY, Wanted, hot_episodes
from casegraph.graph_model.validation import Model, checked
from casegraph.graph_model.values import Id, Name, Time
from casegraph.recall.index import Index
from casegraph.recall.postings import Longs
from casegraph.recall.terms import id_key, owner_key, scene_key
from casegraph.recording.curating import curate
from casegraph.recording.draft import Draft

Kind = Literal["episode", "owner", "tenant", "retention"]
RECEIPT_PREFIX = "erasure/"
_BATCH = 1000


class Receipt(Model):
    """The record of an erasure. It holds no content: `subject` is a hash of the id or the owner."""

    id: str
    kind: Kind
    subject: int | None = None
    started: Time
    finished: Time | None = None
    episodes: int = 0
    facts: int = 0
    """Versions of facts that its last run removed."""
    checked: tuple[str, ...] = ()
    """The parts in which no residue was found."""
    unknown_files: int = 0
    """Files in the cold folder that the manifest never knew. They are never deleted, and `verify` names them."""


class _Choice(Model):
    episode: Id | None = None
    owner: Name | None = None


class Erasable(Protocol):
    """Another store that an erasure must reach. `erased` holds the sorted keys of all erased episodes."""

    part: str

    def erase(self, receipt: Receipt, erased: Longs) -> Receipt:
        """Remove all of the receipt's subject and all that tells of an erased episode, and add any count to it."""

    def residue(self, erased: Longs) -> list[str]: ...


class Eraser:
    def __init__(self, mover: Mover, index: Index, others: Sequence[Erasable]) -> None:
        self._mover, self._writer, self._tier = mover, mover.writer, mover.tier
        self._index = index
        self.others = others

    def erase_one(self, episode: str | None, owner: str | None, tenant: bool) -> Receipt:
        choice = checked(_Choice, {"episode": episode, "owner": owner})
        if [episode is not None, owner is not None, tenant is True].count(True) != 1:
            raise InvalidInputError("Name exactly one of an episode, an owner, and all.")
        if choice.episode:
            found = self._writer.read(Wanted([choice.episode]))
            if not found.snapshot.episodes and not found.erased:
                raise NotFoundError(f"There is no episode {choice.episode!r}.")
            return self.erase("episode", id_key(choice.episode), [choice.episode])
        return self.erase("owner", owner_key(choice.owner.strip())) if choice.owner else self.erase("tenant", None)

    def erase(self, kind: Kind, subject: int | None, ids: Sequence[str] = ()) -> Receipt:
        """Erase `ids`, or all of the owner or tenant. A repeat of an unfinished erasure carries it on."""
        receipt = next(
            (each for each in self.receipts() if not each.finished and (each.kind, each.subject) == (kind, subject)),
            None,
        )
        if receipt is None:
            receipt = self._saved(Receipt(id=uuid.uuid4().hex, kind=kind, subject=subject, started=self._mover.clock()))
        return self._finish(receipt, ids)

    def resume(self) -> list[Receipt]:
        return [self._finish(receipt, ()) for receipt in self.receipts() if not receipt.finished]

    def receipts(self) -> list[Receipt]:
        entries = sorted(self._tier.entries().values(), key=lambda entry: entry.seq)
        return [Receipt.model_validate_json(entry.body) for entry in entries if entry.key.startswith(RECEIPT_PREFIX)]

    def residue(self) -> list[str]:
        """Every place that still holds something of an erased episode."""
        paths, state = self._mover.listing(), self._tier.current()
        if not state.tombstones:
            return []
        hot = [id_key(stored.id) for stored in hot_episodes(self._writer.store, self._writer.tenant)]
        found = ["The hot store holds an erased episode."] if state.erased(hot).any() else []
        locate = self._tier.files.folder.locate
        found += [f"{locate(file.path)} holds an erased episode." for file in self._tier.reading(_tainted, state)]
        purged = max((each.finished for each in self.receipts() if each.finished), default=None)
        for path in paths:
            file = state.files.get(file_id_of(path))
            if file and file.state == "dead" and purged and file.since <= purged:
                found.append(f"{locate(path)} should have been deleted; `casegraph jobs once sweep` does it.")
        return found + [problem for other in self.others for problem in other.residue(state.erased_keys)]

    def _finish(self, receipt: Receipt, ids: Sequence[str]) -> Receipt:
        self._bury(receipt, ids)
        while found := self._remaining(receipt):
            self._bury(receipt, found)
        # A pending file may hold rows that were read before the tombstones were laid.
        self._mover.condemn(lambda file: file.state == "pending")
        rewrite_all(self._mover, lambda state: _tainted(state, receipt.subject))
        self._mover.condemn(lambda file: file.state == "retired")
        _, unknown = self._mover.sweep(timedelta(days=36500))
        self._forget(receipt)
        state = self._tier.current()
        failures = []
        for other in self.others:
            try:
                receipt = other.erase(receipt, state.erased_keys)
            except StoreUnavailableError as error:
                failures.append(f"It has not reached the {other.part}: {error}")
        self._tier.purge()
        self._writer.store.scrub()
        if failures:
            advice = "`casegraph erase --resume` or the sweep job finishes it."
            raise StoreUnavailableError(f"The erasure is partly done. {' '.join(failures)} {advice}")

        mine = np.concatenate(
            [np.zeros(0, np.int64), *(e.keys for e in state.tombstones.values() if e.erasure == receipt.id)]
        )
        if problems := self._own_residue(mine):
            raise StoreError(f"The erasure is not complete: {' '.join(problems)} Run it again.")
        parts = ("hot store", "cold files", "caches", "models", *(other.part for other in self.others))
        done = dict(finished=self._mover.clock(), episodes=len(mine), checked=parts, unknown_files=len(unknown))
        return self._saved(receipt.model_copy(update=done))

    def _own_residue(self, keys: Longs) -> list[str]:
        """Other erasures may be under way, so only this one's episodes are looked for."""
        wanted = set(keys.tolist())
        hot = any(id_key(stored.id) in wanted for stored in hot_episodes(self._writer.store, self._writer.tenant))
        cold = self._tier.reading(lambda state: [file.path for _, file, _ in state.rows(keys, dead=True)])
        found = ["the hot store holds one of its episodes."] * hot + [
            f"{path} holds one of its episodes." for path in cold
        ]
        return found + [problem for other in self.others for problem in other.residue(np.sort(keys))]

    def _remaining(self, receipt: Receipt) -> list[str]:
        """An episode that changes tier between the two looks is caught, as the looks are repeated if any did."""
        if receipt.kind == "retention":
            return []
        while True:
            state = self._tier.current()
            found = [
                stored.id
                for stored in hot_episodes(self._writer.store, self._writer.tenant)
                if receipt.kind == "tenant"
                or receipt.subject
                == (id_key(stored.id) if receipt.kind == "episode" else owner_key(stored.episode().owner or ""))
            ]
            found += self._tier.reading(lambda cold: self._cold(cold, receipt), state)
            if found or self._tier.current().stamp == state.stamp:
                return list(dict.fromkeys(found))

    def _cold(self, state: ColdState, receipt: Receipt) -> list[str]:
        if receipt.subject is not None:
            return cold_ids(self._mover, state, [receipt.subject])
        files = [file for file in state.live.values() if file.live_rows]
        return [
            name[0] for file in files for row, name in enumerate(self._tier.files.names(file)) if row not in file.dead
        ]

    def _bury(self, receipt: Receipt, ids: Sequence[str]) -> None:
        def change(draft: Draft) -> None:
            found, pins = dict(draft.snapshot.episodes), pinned(draft.snapshot.entries)
            if receipt.kind == "owner":
                found = {id: e for id, e in found.items() if owner_key(e.episode().owner or "") == receipt.subject}
            elif receipt.kind == "retention":
                found = {id: e for id, e in found.items() if id_key(id) not in pins}
            if not found:
                return
            wordings = {
                (e.scene, each.cause)
                for id in found
                if (e := draft.episode(id))
                for each in e.confirmations + e.proposals
            }
            if receipt.kind != "retention" and (rest := draft.curation.without(wordings)) != draft.curation:
                draft.set(CURATION_KEY, rest.model_dump_json())
            for id in found:
                draft.remove(id)
            set_pins(draft, pins - set(map(id_key, found)))
            scenes = (scene_key(stored.scene) for stored in found.values())
            draft.set(
                TOMBSTONE_PREFIX + uuid.uuid4().hex,
                Tombstones.of(receipt.id, map(id_key, found), scenes).model_dump_json(),
            )
            manifest.record(draft)

        for batch in chunks(ids, _BATCH):
            self._writer.write(Wanted(batch, entries=[CURATION_KEY, PINS_KEY]), change)

    def _forget(self, receipt: Receipt) -> None:
        """Drop the shared entries that could still tell of what was erased."""
        if receipt.kind == "tenant":
            kept = (FILE_PREFIX, TOMBSTONE_PREFIX, RECEIPT_PREFIX, TIERS_KEY, "embedder", "job/")
            keys = [key for key in self._tier.entries() if not key.startswith(kept)]
            self._writer.write(Wanted(entries=keys), lambda draft: draft.unset(*keys))
        elif (held := read_curation(self._tier.entries())) != Curation():
            # Decisions about causes and conditions that no episode has any longer.
            scenes = {scene.name: scene for scene in self._index.view().scenes}
            orphans = {
                (s, a)
                for s, known in held.aliases.items()
                for a in known
                if s not in scenes or known[a] not in scenes[s].causes
            }
            empty = held.ignored.keys() - scenes.keys()
            curate(
                self._writer,
                lambda now: now.without(orphans).model_copy(
                    update={"ignored": {s: n for s, n in now.ignored.items() if s not in empty}}
                ),
            )

    def _saved(self, receipt: Receipt) -> Receipt:
        key = RECEIPT_PREFIX + receipt.id
        self._writer.write(Wanted(entries=[key]), lambda draft: draft.set(key, receipt.model_dump_json()))
        return receipt


def _tainted(state: ColdState, subject: int | None = None) -> list[manifest.ColdFile]:
    """Files with a dead row of an erased episode, or of `subject`, who may have owned an episode that lives on."""
    files = [file for file in state.live.values() if file.dead_rows]
    keys = state.erased_keys if subject is None else np.append(state.erased_keys, subject)
    return list({file.id: file for _, file, row in state.rows(keys, files, dead=True) if row in file.dead}.values())
