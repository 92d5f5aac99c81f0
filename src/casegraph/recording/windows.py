"""Telemetry on its way into an episode. It is read and extracted outside any transaction.

The readers need Arrow and SciPy, which are slow to import, so they load at the first telemetry.
"""

from collections.abc import Callable, Mapping, Sequence
from datetime import datetime
from typing import Any, NamedTuple, Protocol, TypeVar

from casegraph.core.validation import Model, checked
from casegraph.core.values import GivenTime, microseconds
from casegraph.graph_model import readings
from casegraph.graph_model.inputs import Case, CaseWithTelemetry, accept
from casegraph.graph_model.models import Episode
from casegraph.graph_model.readings import Reading
from casegraph.graph_model.signals import WindowRef
from casegraph.graph_model.spellings import Spellings
from casegraph.recording.draft import Draft
from casegraph.telemetry.sources import Paths, split_telemetry
from casegraph.telemetry.window import Window

T = TypeVar("T")


class WindowFile(NamedTuple):
    episode_id: str
    id: str
    data: bytes | None
    """None for a window that has expired."""


class Fence(Protocol):
    """The transaction that names new files must want `entries`, and call `check`."""

    @property
    def entries(self) -> Sequence[str]: ...

    def check(self, draft: Draft) -> None: ...


class WindowStore(Protocol):
    def keep(self, files: Sequence[WindowFile], commit: Callable[[Fence], T]) -> T:
        """Make the files durable, and then `commit`, which may run more than once."""

    def load(self, episode_id: str, reference: WindowRef) -> Window | None:
        """None if it has expired."""


class Brought(NamedTuple):
    """The telemetry that came with one call."""

    window: Window
    reference: WindowRef

    def file(self, episode_id: str) -> WindowFile:
        from casegraph.telemetry.window_file import encode

        return WindowFile(episode_id, self.reference.id, encode(self.window))

    def reading(self, alert: datetime) -> Reading:
        return read_together({self.reference: self.window}, alert)


class _Timed(Model):
    time: GivenTime | None = None


def alert_in(fields: Mapping[str, Any], now: datetime) -> datetime:
    time = fields.get("time")
    is_blank = isinstance(time, str) and not time.strip()
    return checked(_Timed, {"time": None if is_blank else time}).time or now


def bring(
    given: Mapping[str, Any], paths: Paths | None, near: datetime, *, scrub_secrets: bool
) -> Brought:
    """`near` gives the year to log lines that have none."""
    from casegraph.telemetry.reading import read_window
    from casegraph.telemetry.window_file import reference_to

    window = read_window(
        given, paths=paths, near_us=microseconds(near), scrub_secrets=scrub_secrets
    )
    reference = reference_to(window)
    release_memory()
    return Brought(window, reference)


def accept_case(
    fields: Mapping[str, Any], paths: Paths | None, now: datetime, *, scrub_secrets: bool
) -> tuple[Case, Brought | None]:
    fields, telemetry = split_telemetry(fields)
    if not telemetry:
        return accept(Case, fields, scrub_secrets=scrub_secrets), None
    brought = bring(telemetry, paths, alert_in(fields, now), scrub_secrets=scrub_secrets)
    fields = {**fields, "window": brought.reference}
    return accept(CaseWithTelemetry, fields, scrub_secrets=scrub_secrets), brought


def release_memory() -> None:
    """Arrow keeps the memory that it has freed, where nothing else can use it."""
    import pyarrow

    pyarrow.default_memory_pool().release_unused()


def read_together(windows: Mapping[WindowRef, Window], alert: datetime) -> Reading:
    from casegraph.telemetry.extraction import extract
    from casegraph.telemetry.reading import joined_windows

    telemetry, conditions = extract(joined_windows(list(windows.values())), alert)
    return Reading(telemetry.model_copy(update={"windows": tuple(windows)}), conditions)


def with_spelled_reading(
    episode: Episode, position: int, reading: Reading, spellings: Spellings
) -> Episode:
    known = episode.decisions[-1].conditions
    conditions = spellings.conditions(reading.conditions, episode.scene, known)
    return readings.with_reading(episode, position, reading._replace(conditions=conditions))
