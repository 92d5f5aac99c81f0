"""What an episode says about its alerts. All of it is in the episode, and goes when that goes.

An *alert* is one set of labels, named by its fingerprint. A *firing* is an alert from one start to
its end. An episode cites each alert's first firing as evidence. Later firings are *flaps*, which it
only counts, so that it stays small however many there are.
"""

from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import NamedTuple

from pydantic import ValidationError

from casegraph.core.validation import Model
from casegraph.core.values import Time, in_utc
from casegraph.graph_model.models import EPISODE_PREFIX, FIRED, RESOLVED, Episode

FLAPS = "flaps"
"""The key, in an episode's metadata, of the `Flaps` of each fingerprint."""

TRUNCATED = "truncated_alerts"
"""The key of the most alerts that a notification left out."""


class Firing(NamedTuple):
    starts: datetime
    fingerprint: str

    @property
    def key(self) -> str:
        """Its source id as evidence. Alertmanager's API keeps no more than milliseconds."""
        return f"{self.starts.isoformat(timespec='milliseconds')}/{self.fingerprint}"

    @classmethod
    def from_key(cls, key: str) -> "Firing":
        starts, _, fingerprint = key.partition("/")
        return cls(in_utc(datetime.fromisoformat(starts)), fingerprint)

    @property
    def tombstone_id(self) -> str:
        """The id that is marked as erased along with its episode, so that it does not come back."""
        return f"alert-firing/{self.starts.isoformat(timespec='seconds')}/{self.fingerprint}"


class Flaps(Model):
    """How often an alert fired again in one episode."""

    alert: str
    count: int = 0
    first: Time | None = None
    recent: tuple[Time, ...] = ()
    """The latest starts, oldest first."""
    resolved: bool = False
    """Whether the latest has ended."""
    last_end: Time | None = None


@dataclass
class AlertHistory:
    """One alert in one episode."""

    starts: set[datetime] = field(default_factory=set)
    """Those that are cited, and those of the first and the recent flaps."""
    resolved: set[datetime] = field(default_factory=set)
    """The starts of the firings that are known to have ended."""
    ends: set[datetime] = field(default_factory=set)
    flaps: Flaps | None = None

    @property
    def is_firing(self) -> bool:
        return max(self.starts) not in self.resolved

    def find(self, starts: datetime) -> datetime | None:
        """The start under which this firing is known, or None if it is a new one."""
        for known in sorted(self.starts):
            if _same_start(known, starts):
                return known
        flaps = self.flaps
        if flaps is None or flaps.count <= len(flaps.recent):
            return None
        is_among_forgotten_flaps = min(self.starts) < starts < flaps.recent[0]
        if is_among_forgotten_flaps:
            # So late a notification is far likelier to be a repeat than a flap that was missed.
            return starts
        return None


def alert_histories(episode: Episode) -> dict[str, AlertHistory]:
    """By fingerprint. Evidence and metadata that someone else wrote in another form are ignored."""
    if not episode.id.startswith(EPISODE_PREFIX):
        return {}
    histories: dict[str, AlertHistory] = defaultdict(AlertHistory)
    for decision in episode.decisions:
        for evidence in decision.evidence:
            if evidence.source_type not in (FIRED, RESOLVED):
                continue
            try:
                firing = Firing.from_key(evidence.source_id)
            except ValueError:
                continue
            history = histories[firing.fingerprint]
            history.starts.add(firing.starts)
            if evidence.source_type == RESOLVED:
                history.resolved.add(firing.starts)
                history.ends.add(decision.time)
    counted = episode.metadata.get(FLAPS)
    if isinstance(counted, dict):
        for fingerprint in counted.keys() & histories.keys():
            with suppress(ValidationError):
                _add_flaps(histories[fingerprint], Flaps.model_validate(counted[fingerprint]))
    return dict(histories)


def firings_of(episode: Episode) -> list[Firing]:
    """Every firing that a notification may still repeat."""
    return [
        Firing(starts, fingerprint)
        for fingerprint, history in alert_histories(episode).items()
        for starts in history.starts
    ]


def _add_flaps(history: AlertHistory, flaps: Flaps) -> None:
    if not flaps.recent or not flaps.first:
        return
    history.flaps = flaps
    history.starts.update([flaps.first, *flaps.recent])
    if flaps.resolved:
        history.resolved.add(flaps.recent[-1])
    if flaps.last_end:
        history.ends.add(flaps.last_end)


def _same_start(one: datetime, other: datetime) -> bool:
    """Equal to the precision of the coarser, which a relay may have cut or rounded."""
    is_in_whole_seconds = one.microsecond == 0 or other.microsecond == 0
    if is_in_whole_seconds:
        return abs(one - other) < timedelta(seconds=1)
    return abs(one - other) <= timedelta(milliseconds=1)
