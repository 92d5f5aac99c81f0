"""Keeps each step's reading true to the windows that stand before it.

A transaction says which readings it lacks. They are made outside it, and it is tried again.
"""

from datetime import datetime
from typing import NamedTuple

from casegraph.graph_model.models import Episode
from casegraph.graph_model.readings import Reading, windows_read_at
from casegraph.graph_model.signals import WindowRef
from casegraph.graph_model.spellings import entry_keys
from casegraph.recording.draft import Draft
from casegraph.recording.naming import spelled_in
from casegraph.recording.windows import Brought, WindowStore, read_together, with_spelled_reading
from casegraph.telemetry.window import Window


class NotYetReadError(Exception):
    """The transaction needs readings that `Rereader.catch_up` has still to make."""


class _Basis(NamedTuple):
    episode_id: str
    windows: tuple[WindowRef, ...]
    alert: datetime
    is_first_reading: bool


class Rereader:
    """For one write to one episode."""

    def __init__(
        self, store: WindowStore, brought: Brought | None = None, version: int | None = None
    ) -> None:
        """With `version`, what an earlier extractor read, or read at another time, is stale too."""
        self._store = store
        self._version = version
        self._windows: dict[WindowRef, Window | None] = {}
        if brought:
            self._windows[brought.reference] = brought.window
        self._wanted: list[_Basis] = []
        self._readings: dict[_Basis, Reading | None] = {}
        self.changed_anything = False

    def entries(self) -> list[str]:
        """Those that a transaction needs, to spell the conditions that have been read."""
        made = filter(None, self._readings.values())
        return list(entry_keys(conditions={name for each in made for name in each.conditions}))

    def applied(self, episode: Episode, draft: Draft) -> Episode:
        """With its stale readings replaced. It is the same episode if there are none."""
        stale = self._stale(episode)
        self._wanted = [basis for basis in stale.values() if basis not in self._readings]
        if self._wanted:
            raise NotYetReadError
        after = episode
        for position, basis in stale.items():
            reading = self._readings[basis]
            if reading:
                with spelled_in(draft) as spellings:
                    after = with_spelled_reading(after, position, reading, spellings)
        self.changed_anything = after is not episode
        return after

    def read_ahead(self, episode: Episode) -> None:
        """Make the readings that a transaction will need if it finds the episode like this."""
        self._wanted = list(self._stale(episode).values())
        self.catch_up()

    def _stale(self, episode: Episode) -> dict[int, _Basis]:
        return {each: _basis(episode, each) for each in stale_steps(episode, self._version)}

    def catch_up(self) -> None:
        for basis in self._wanted:
            self._readings[basis] = self._read(basis)

    def _read(self, basis: _Basis) -> Reading | None:
        """None where a window has expired: what was read in it then is all that is left of it."""
        for reference in basis.windows:
            if reference not in self._windows:
                self._windows[reference] = self._store.load(basis.episode_id, reference)
        loaded = {reference: self._windows[reference] for reference in basis.windows}
        kept = {reference: window for reference, window in loaded.items() if window}
        if len(kept) < len(loaded) and not basis.is_first_reading:
            return None
        return read_together(kept, basis.alert)


def stale_steps(episode: Episode, version: int | None) -> list[int]:
    """The positions of the steps whose reading is missing or out of date."""
    return [
        position
        for position, step in enumerate(episode.decisions)
        if step.window and _is_stale(episode, position, version)
    ]


def _is_stale(episode: Episode, position: int, version: int | None) -> bool:
    step = episode.decisions[position]
    read = step.telemetry
    if read is None:
        return True
    if step.retracted and not step.confirmed:
        return False
    if not set(read.windows) <= set(windows_read_at(episode, position)):
        return True
    if version is None or read.version > version:
        return False
    is_whole = read.windows == windows_read_at(episode, position)
    return read.version < version or read.alert != episode.time or not is_whole


def _basis(episode: Episode, position: int) -> _Basis:
    is_first_reading = episode.decisions[position].telemetry is None
    return _Basis(episode.id, windows_read_at(episode, position), episode.time, is_first_reading)
