"""Which cold folder, facts database and store of tasks belong to a hot store.

A move that keeps the hot store leaves two copies of another store, of which only one may be used.
An entry in the hot store says which, by its address and by its mark. A tenant that was never moved
in this way has no such entry.
"""

import shlex
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Literal

from pydantic import Field

from casegraph.core.validation import Model
from casegraph.errors import FormatVersionError, StoreError, StoreUnavailableError, WrongStoreError
from casegraph.settings import Settings
from casegraph.stores.store import Entry, EpisodeStore, Wanted
from casegraph.upkeep.transfer.destination import addresses, shown
from casegraph.upkeep.transfer.holding import IN_WORDS
from casegraph.upkeep.transfer.marks import Mark, MarkPlace

OtherStore = Literal["cold", "facts", "working"]
OTHER_STORES: tuple[OtherStore, ...] = ("cold", "facts", "working")
OWN_STORES_KEY = "own stores"

_FORMAT = 1
_RECHECK_SECONDS = 5
"""By judgement: a reader soon notices a move, and few reads pay for the look."""
_BEING_SWITCHED = (
    "A move is switching this tenant to other stores, so nothing was done. Wait for it to end. "
    "If it was interrupted, run the same `casegraph move` again."
)


class OwnStore(Model):
    mark: str
    address: str
    settings: dict[str, str | None]
    """Those that lead to it, without passwords."""
    former_urls: frozenset[str | None]
    """Of the stores that it replaced. None is the embedded one."""


class OwnStores(Model):
    format: int = _FORMAT
    stores: dict[OtherStore, OwnStore] = Field(default_factory=dict)
    is_switching: bool = False
    """While a move makes its last comparison, no settings are the right ones."""
    released_at: dict[str, int] = Field(default_factory=dict)
    """By its mark's id, the sequence number at which a release gave up a store out of its reach."""


def read_own_stores(entry: Entry | None) -> OwnStores:
    own = OwnStores.model_validate_json(entry.body) if entry else OwnStores()
    if own.format > _FORMAT:
        raise FormatVersionError("A newer casegraph moved this tenant. Upgrade casegraph.")
    return own


class StoresInUse:
    """The stores that one process's settings name, held against those that the hot store names."""

    def __init__(
        self, settings: Settings, hot: EpisodeStore, marks: Callable[[OtherStore], MarkPlace]
    ) -> None:
        self.marks = marks
        self._settings = settings
        self._hot = hot
        self._accepted: Entry | None = None
        self._checked_at: dict[OtherStore, float] = {}

    def recorded(self) -> OwnStores:
        return read_own_stores(self._entry())

    def url(self, store: OtherStore) -> str | None:
        return shown(self._settings, f"{store}_url")

    def as_own(self, store: OtherStore, mark: Mark, former: frozenset[str | None]) -> OwnStore:
        settings = {f"{store}_url": self.url(store)}
        if self.url(store) is None:
            settings["home"] = shown(self._settings, "home")
        elif store == "cold" and self._settings.cold_endpoint:
            settings["cold_endpoint"] = shown(self._settings, "cold_endpoint")
        return OwnStore(
            mark=mark.id,
            address=addresses(self._settings)[store],
            settings=settings,
            former_urls=former - {self.url(store)},
        )

    def is_recorded(self, store: OtherStore, own: OwnStores) -> bool:
        """Whether the hot store names this very store."""
        if store not in own.stores:
            return False
        if addresses(self._settings)[store] == own.stores[store].address:
            return True
        mark = self.marks(store).read()
        return mark is not None and mark.id == own.stores[store].mark

    def require_usable(self, store: OtherStore, own: OwnStores) -> None:
        if store not in own.stores or self.is_recorded(store, own):
            return
        # A lost Redis or database may be replaced. The manifest's files are in one folder only.
        may_replace = store != "cold" and self.url(store) not in own.stores[store].former_urls
        if not may_replace or self.marks(store).read() is not None:
            raise _wrong_store(store, own.stores[store])

    def is_accepted(self, entries: Mapping[str, Entry]) -> bool:
        """Whether these entries say nothing new about the stores. It reads nothing."""
        return entries.get(OWN_STORES_KEY) in (None, self._accepted)

    def check(self, entry: Entry) -> None:
        """A store that is down cannot show its mark, and is asked again the next time."""
        own = read_own_stores(entry)
        checked_at, self._checked_at = self._checked_at, {}
        if own.is_switching:
            raise WrongStoreError(_BEING_SWITCHED)
        all_answered = True
        for store, recorded in own.stores.items():
            try:
                self.require_usable(store, own)
            except WrongStoreError:
                raise
            except StoreError:
                if self.url(store) in recorded.former_urls:
                    raise _wrong_store(store, recorded) from None
                all_answered = False
        self._checked_at = checked_at
        if all_answered:
            self._accepted = entry

    def before_writing(self, store: OtherStore) -> None:
        """Facts and tasks must work while the hot store is down, so their own mark is asked."""
        mark = self.marks(store).read()
        entry = self._entry() if mark and mark.left_at is not None else None
        if entry:
            self.check(entry)
        self._checked_at[store] = time.monotonic()

    def before_reading(self, store: OtherStore) -> None:
        """The copy that was left is stale, and keeps what has been erased since."""
        checked_at = self._checked_at.get(store)
        if checked_at is None:
            self.before_writing(store)
        elif time.monotonic() - checked_at >= _RECHECK_SECONDS:
            self._checked_at[store] = time.monotonic()
            # An outage is for the read itself to meet.
            with suppress(StoreUnavailableError):
                self.before_writing(store)

    def _entry(self) -> Entry | None:
        wanted = Wanted(entries=[OWN_STORES_KEY])
        return self._hot.read(self._settings.tenant, wanted).entries.get(OWN_STORES_KEY)


def _wrong_store(store: OtherStore, own: OwnStore) -> WrongStoreError:
    changes = [
        f"unset CASEGRAPH_{name.upper()}"
        if value is None
        else f"set CASEGRAPH_{name.upper()}={shlex.quote(value)}"
        for name, value in own.settings.items()
    ]
    return WrongStoreError(
        f"This tenant has moved to another {IN_WORDS[store]} than these settings name, so nothing "
        f"was done. To use it, {' and '.join(changes)}, add any password or keys, and restart. "
        "If that store is gone for good, run `casegraph move --release` with these settings."
    )
