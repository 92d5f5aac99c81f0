"""Reads, by id, the episodes that a notification's alerts may belong to.

The store finds an episode by its id or by one of its decisions' ids, in either tier. So these are
made from what a later notification knows:

- An episode is named after the firing that opened it.
- For each day on which one of its firings starts or ends, it has an *anchor*: a decision named
  after the alerts' group, that day, and a number that tells it from the group's other episodes.
- Its other decisions are named after a firing that they add, by which other groups find it.
"""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import date

from casegraph.api.alertmanager.cases import episode_id
from casegraph.api.alertmanager.payload import Notification, digest
from casegraph.api.alertmanager.placement import QUIET, AlertEpisode
from casegraph.core.values import MAX_CONDITIONS, MAX_DECISIONS, MAX_EPISODE_BYTES
from casegraph.graph_model.models import EPISODE_PREFIX, Episode
from casegraph.recording.alert_history import TRUNCATED, Firing, alert_histories
from casegraph.recording.draft import Draft
from casegraph.recording.writer import Writer
from casegraph.stores.store import Wanted

FULL_DECISIONS = MAX_DECISIONS // 4
FULL_CONDITIONS = MAX_CONDITIONS // 4
FULL_BYTES = MAX_EPISODE_BYTES // 8
"""An episode is full well before its limits, as its alerts must still resolve and people work.
The shares were chosen by judgement."""

_FIRST_ANCHORS = 32
"""How many of a day's anchors are asked for at first. Erasures leave gaps among them, so the
search ends only when the later half are all absent. Chosen by judgement."""


@dataclass(frozen=True)
class FoundFirings:
    notification: Notification
    wanted: Wanted
    draft: Draft

    def episodes(self) -> list[Episode]:
        """Newest first."""
        ids = [id for id in self.draft.snapshot.episodes if id.startswith(EPISODE_PREFIX)]
        episodes = filter(None, map(self.draft.episode, ids))
        return sorted(episodes, key=lambda episode: (episode.time, episode.id), reverse=True)

    def candidates(self) -> list[AlertEpisode]:
        return [self._candidate(episode) for episode in self.episodes()]

    def erased(self) -> set[Firing]:
        firings = (alert.firing for alert in self.notification.alerts)
        return {
            firing
            for firing in firings
            if firing.tombstone_id in self.draft.erased or episode_id(firing) in self.draft.erased
        }

    def is_current(self, locked: Draft) -> bool:
        """Whether a read under the lock finds what this one found."""
        is_same_erased = set(locked.erased) == set(self.draft.erased)
        return is_same_erased and self._stamps(locked) == self._stamps(self.draft)

    def _stamps(self, draft: Draft) -> set[int]:
        episodes, entries = draft.snapshot.episodes, draft.snapshot.entries
        stamps = {stored.stamp for stored in episodes.values()}
        return stamps | {entries[key].stamp for key in self.wanted.entries if key in entries}

    def _candidate(self, episode: Episode) -> AlertEpisode:
        group = self.notification.group
        is_full = (
            len(episode.decisions) >= FULL_DECISIONS
            or len(episode.decisions[-1].conditions) >= FULL_CONDITIONS
            or len(self.draft.snapshot.episodes[episode.id].record) >= FULL_BYTES
        )
        has_anchor = any(each.id.startswith(_group_prefix(group)) for each in episode.decisions)
        return AlertEpisode(
            id=episode.id,
            alerts=alert_histories(episode),
            is_closed=episode.status == "resolved",
            is_full=is_full,
            is_of_this_group=bool(group) and has_anchor,
            was_truncated=bool(episode.metadata.get(TRUNCATED)),
        )


def look_up(writer: Writer, notification: Notification, also: Wanted) -> FoundFirings:
    """`also` names further episodes and entries to read."""
    firings = [alert.firing for alert in notification.alerts]
    tombstones = [firing.tombstone_id for firing in firings]
    episodes = [*map(episode_id, firings), *tombstones, *also.episodes]
    days = _days(notification)
    count = _FIRST_ANCHORS
    while True:
        earlier = _anchor_ids(notification.group, days, range(count // 2))
        later = _anchor_ids(notification.group, days, range(count // 2, count))
        wanted = Wanted(
            episodes=list(dict.fromkeys(episodes)),
            decisions=[*earlier, *later, *map(joining_id, firings)],
            entries=also.entries,
        )
        draft = writer.read(wanted)
        if draft.snapshot.decisions.keys().isdisjoint(later):
            return FoundFirings(notification, wanted, draft)
        count *= 2


def anchor_prefix(group: str, day: date) -> str:
    return f"{_group_prefix(group)}{day.isoformat()}-"


def joining_id(firing: Firing) -> str:
    return f"{episode_id(firing)}-joined"


def _group_prefix(group: str) -> str:
    return f"{EPISODE_PREFIX}group-{digest(group)}-"


def _anchor_ids(group: str, days: Collection[date], numbers: range) -> list[str]:
    prefixes = [anchor_prefix(group, day) for day in sorted(days)]
    return [f"{prefix}{number}" for prefix in prefixes for number in numbers]


def _days(notification: Notification) -> set[date]:
    """Every day that is near a start or an end. `QUIET` is under a day, so none is passed over."""
    times = {alert.starts for alert in notification.alerts}
    times.update(alert.ended for alert in notification.alerts if alert.ended)
    return {moment.date() for time in times for moment in (time - QUIET, time, time + QUIET)}
