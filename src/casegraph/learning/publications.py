"""The hot store's word on which model of a scene is current, and on who is fitting the next."""

import os
import secrets
import socket
import time
from collections.abc import Collection, Mapping, Sequence
from functools import lru_cache

from casegraph.core.guarding.deadline import calling_thread
from casegraph.core.keys import key_of, scene_key
from casegraph.core.validation import Model
from casegraph.learning.model_files import MODEL_FORMAT
from casegraph.learning.training_set import MAX_EXAMPLES, MAX_HISTORY, TrainingSet
from casegraph.recording.draft import Draft
from casegraph.recording.writer import Writer
from casegraph.stores.store import Entry, Wanted

_LEAST_LEASE_SECONDS = 10
_LEASE_SECONDS_AN_EXAMPLE = 0.01
"""Three times what a fit takes. A lease that runs out early only costs a second, equal fit."""
_OLDER_IN_THE_TIME_OF_ONE = 5
"""The rest of a long history is quicker to learn than the latest examples."""
_MOST_EARLIER = 24
"""A scene has doubled after so many refits, and then no older model would be used."""


class Lessee(Model):
    """The process that has a lease."""

    machine: int
    process: int
    caller: str = ""
    """Tells apart the memories and threads of one process."""

    @classmethod
    def this_process(cls, caller: str = "") -> "Lessee":
        return cls(machine=_this_machine(), process=os.getpid(), caller=caller)

    @property
    def has_died(self) -> bool:
        """It can be known only on the same machine. A wrong yes costs only a second, equal fit."""
        if self.machine != _this_machine() or os.name != "posix":
            return False
        try:
            os.kill(self.process, 0)  # This sends nothing, and only looks for the process.
        except OSError as error:
            return isinstance(error, ProcessLookupError)
        return False


class Publication(Model):
    """It holds only hashes and numbers, so an erasure has nothing to take from it."""

    current: str | None = None
    """The name of the training set of the model that questions use."""
    seq: int = 0
    """Of the view that it was fitted from. A slow fit does not replace a later one."""
    published_at: float | None = None
    """When that model became current, in seconds since the epoch."""
    earlier: tuple[str, ...] = ()
    """What was current before, latest first. A home that lacks the current one may have these."""
    is_unshared: bool = False
    """Whether the copy for other machines could not be written."""
    lessee: Lessee | None = None
    leased_from: float = 0
    leased_until: float = 0

    @property
    def is_being_fitted(self) -> bool:
        """By the system's clock, as a fit takes real time. A lease from the future is void."""
        if self.lessee and self.lessee.has_died:
            return False
        return self.leased_from - _LEAST_LEASE_SECONDS <= time.time() < self.leased_until

    def released(self) -> "Publication":
        return self.model_copy(update={"lessee": None, "leased_from": 0.0, "leased_until": 0.0})

    def followed_by(self, name: str, seq: int, *, is_unshared: bool) -> "Publication":
        earlier = [each for each in (self.current, *self.earlier) if each and each != name]
        return Publication(
            current=name,
            seq=seq,
            published_at=self.published_at if name == self.current else time.time(),
            earlier=tuple(earlier[:_MOST_EARLIER]),
            is_unshared=is_unshared,
        )


class Publications:
    def __init__(self, writer: Writer) -> None:
        self._writer = writer
        self._memory = secrets.token_hex(8)

    def read(self, kind: str, scenes: Sequence[str]) -> Mapping[str, Entry]:
        wanted = Wanted(entries=[_key(kind, scene) for scene in scenes])
        return self._writer.read(wanted).snapshot.entries

    def lease(self, kind: str, sets: Sequence[TrainingSet]) -> list[TrainingSet]:
        """Those that no other process is fitting, and that this one now is to."""
        examples = sum(min(each.cut.size, MAX_EXAMPLES) for each in sets)
        examples += (
            sum(min(each.cut.size, MAX_HISTORY) for each in sets) // _OLDER_IN_THE_TIME_OF_ONE
        )

        lessee = Lessee.this_process(f"{self._memory} {calling_thread()}")

        def change(draft: Draft) -> list[TrainingSet]:
            now = time.time()
            until = now + _LEAST_LEASE_SECONDS + _LEASE_SECONDS_AN_EXAMPLE * examples
            lease = {"lessee": lessee, "leased_from": now, "leased_until": until}
            ours = []
            for each in sets:
                before = publication(draft.snapshot.entries, kind, each.scene.name)
                # This caller is not fitting now, so a lease of its own outlived a failed write.
                if before.lessee == lessee or not before.is_being_fitted:
                    leased = before.model_copy(update=lease)
                    draft.set(_key(kind, each.scene.name), leased.model_dump_json())
                    ours.append(each)
            return ours

        return self._writer.write(_wanted(kind, sets), change)

    def publish(
        self, kind: str, sets: Sequence[TrainingSet], seq: int, unshared: Collection[str] = ()
    ) -> dict[str, str | None]:
        """Ends their leases. Returns, for each scene where it is now current, what it replaced.

        `unshared` names the scenes whose models are only in this home's cache.
        """

        def change(draft: Draft) -> dict[str, str | None]:
            replaced = {}
            for each in sets:
                before = publication(draft.snapshot.entries, kind, each.scene.name)
                after = before.released()
                if before.seq <= seq:
                    is_unshared = each.scene.name in unshared
                    after = before.followed_by(each.name, seq, is_unshared=is_unshared)
                    replaced[each.scene.name] = before.current
                draft.set(_key(kind, each.scene.name), after.model_dump_json())
            return replaced

        return self._writer.write(_wanted(kind, sets), change)

    def withdraw(self, kind: str, scene: str) -> str | None:
        """Leave the scene with no model, and return the name of the one that it had."""

        def change(draft: Draft) -> str | None:
            current = publication(draft.snapshot.entries, kind, scene).current
            if current:
                draft.set(_key(kind, scene), Publication().model_dump_json())
            return current

        return self._writer.write(Wanted(entries=[_key(kind, scene)]), change)

    def give_up(self, kind: str, sets: Sequence[TrainingSet]) -> None:
        """Ends their leases, and leaves what is current."""
        self.publish(kind, sets, seq=-1)


def publication(entries: Mapping[str, Entry], kind: str, scene: str) -> Publication:
    entry = entries.get(_key(kind, scene))
    return _parsed(entry.body if entry else "{}")


def _this_machine() -> int:
    return key_of("machine", socket.gethostname())


def _key(kind: str, scene: str) -> str:
    """By format, so that two versions of casegraph can run side by side in an upgrade."""
    return f"model/{kind}-{MODEL_FORMAT}/{scene_key(scene)}"


def _wanted(kind: str, sets: Sequence[TrainingSet]) -> Wanted:
    return Wanted(entries=[_key(kind, each.scene.name) for each in sets])


@lru_cache(maxsize=4096)
def _parsed(body: str) -> Publication:
    return Publication.model_validate_json(body)
