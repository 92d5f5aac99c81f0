"""The first diagnosis of each open episode, kept to be judged once its cause is confirmed."""

from collections.abc import Callable, Hashable, Iterable
from contextlib import suppress
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from casegraph.audit.episode_notes import EpisodeNotes
from casegraph.core.keys import id_key, key_of
from casegraph.core.names import name_key
from casegraph.core.postings import Longs, Mask
from casegraph.core.validation import Model
from casegraph.diagnosis.incident import Incident
from casegraph.diagnosis.results import Diagnosis
from casegraph.errors import StoreError
from casegraph.graph_model.models import Episode
from casegraph.index.resolutions import Resolutions
from casegraph.index.tenant import Index
from casegraph.stores.store import EpisodeStore, Wanted

NO_GUESS = 0
_MOST_READ_SINGLY = 32
"""By judgement: for more episodes, one read of all the notes is quicker than a trip for each."""


class _Note(Model):
    cause: int = NO_GUESS
    """A `cause_key`, so that a name which has been erased is not left here."""
    probability: float = 0.0
    abstained: bool = True


class Guesses(NamedTuple):
    """The first diagnoses of a batch. Each column has a value for every position."""

    diagnosed: Mask
    cause: Longs
    probability: NDArray[np.float64]
    abstained: Mask


def cause_key(cause: str) -> int:
    return key_of("cause", name_key(cause))


class FirstDiagnoses(EpisodeNotes):
    part = "record of first diagnoses"
    prefix = "first-diagnosis/1/"
    """The number is the format of its notes."""

    def __init__(self, store: EpisodeStore, tenant: str, index: Index) -> None:
        super().__init__(store, tenant)
        self._index = index
        self._guesses: WeakKeyDictionary[Hashable, Guesses] = WeakKeyDictionary()

    def keep(self, incident: Incident, diagnosis: Diagnosis) -> None:
        """Only if it is an episode's first. One that `where` narrowed answers another question."""
        id = incident.exclude
        if id is None or incident.where:
            return
        note = _Note()
        if diagnosis.causes:
            leader = diagnosis.causes[0]
            note = _Note(
                cause=cause_key(leader.cause),
                probability=leader.probability,
                abstained=diagnosis.abstained,
            )
        # The diagnosis is wanted more than its note.
        with suppress(StoreError):
            if self._body(id_key(id)) is None and self._was_never_confirmed(id):
                self._put(id_key(id), note.model_dump_json())

    def load(self, batches: Iterable[Resolutions]) -> None:
        """A confirmed episode's note never changes, so a batch's are read once."""
        unread = [batch for batch in batches if batch.batch not in self._guesses]
        are_few = sum(len(batch.with_a_cause()) for batch in unread) <= _MOST_READ_SINGLY
        body_of = self._body if are_few else self._bodies().get
        for batch in unread:
            self._guesses[batch.batch] = _guesses_of(batch, body_of)

    def of(self, loaded: Resolutions) -> Guesses:
        return self._guesses[loaded.batch]

    def sweep(self) -> None:
        """Drops the notes that were written while their episodes were being erased."""
        keys = list(self._bodies())
        if keys:
            held = {each.key for scene in self._index.view().scenes for each in scene.find(keys)}
            self._drop([key for key in keys if key not in held])

    def _was_never_confirmed(self, id: str) -> bool:
        stored = self._store.read(self._tenant, Wanted([id])).episodes.get(id)
        episode = stored.episode() if stored else self._in_the_cold(id)
        return episode is not None and not episode.all_confirmations and not episode.duplicate_of

    def _in_the_cold(self, id: str) -> Episode | None:
        for scene in self._index.view().scenes:
            for listed in scene.find([id_key(id)]):
                return scene.episode(listed.place)
        return None


def _guesses_of(batch: Resolutions, body_of: Callable[[int], str | None]) -> Guesses:
    positions = batch.with_a_cause()
    keys = batch.key[positions].tolist()
    size = len(batch.key)
    guesses = Guesses(
        diagnosed=np.zeros(size, bool),
        cause=np.full(size, NO_GUESS, np.int64),
        probability=np.zeros(size),
        abstained=np.zeros(size, bool),
    )
    for position, body in zip(positions.tolist(), map(body_of, keys), strict=True):
        if body is not None:
            note = _Note.model_validate_json(body)
            guesses.diagnosed[position] = True
            guesses.cause[position] = note.cause
            guesses.probability[position] = note.probability
            guesses.abstained[position] = note.abstained
    return guesses
