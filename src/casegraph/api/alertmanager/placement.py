"""Decides which episode each firing belongs to.

It looks only at the alerts' own states and times, never at a clock, so a notification that comes
late, twice or through another replica is placed alike.
"""

from bisect import bisect_left
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property

from casegraph.api.alertmanager.cases import episode_id
from casegraph.api.alertmanager.payload import Alert, Notification
from casegraph.recording.alert_history import AlertHistory, Firing

QUIET = timedelta(hours=6)
"""An episode that has had no new alert for this long takes no more. One incident's alerts come
within hours of each other, and tomorrow's are another incident. Chosen by judgement."""

STANDING_AFTER = timedelta(hours=1)
"""An alert that still fires or flaps this long after it arrived is *standing*: it no longer shows
that the incident which it came with is going on. Chosen by judgement."""

FLAP_GAP = timedelta(minutes=15)
"""Once all but standing alerts have resolved, an alert that is back within this time is flapping.
It leaves room for the usual `for:` of 5 or 10 minutes."""


@dataclass(frozen=True)
class AlertEpisode:
    """An episode, as far as placing goes."""

    id: str
    alerts: Mapping[str, AlertHistory]
    """By fingerprint."""
    is_closed: bool = False
    is_full: bool = False
    is_of_this_group: bool = False
    was_truncated: bool = False

    @cached_property
    def is_firing(self) -> bool:
        return any(history.is_firing for history in self.alerts.values())

    @cached_property
    def arrivals(self) -> list[datetime]:
        """When each of its alerts first fired, in order."""
        return sorted(min(history.starts) for history in self.alerts.values())

    def holds(self, firing: Firing) -> bool:
        history = self.alerts.get(firing.fingerprint)
        return history is not None and history.find(firing.starts) is not None


@dataclass(frozen=True)
class Placement:
    holders: Mapping[Firing, str]
    """The episode of each firing that is already recorded."""
    new: Sequence[Alert]
    joins: str | None
    """The episode that all the new firings join. None if they open one."""


def place(
    notification: Notification, candidates: Sequence[AlertEpisode], erased: Collection[Firing]
) -> Placement:
    """A firing stays where it was recorded. New ones all join the first candidate that will do."""
    ids = {candidate.id for candidate in candidates}
    holders: dict[Firing, str] = {}
    new = []
    for alert in notification.alerts:
        holder = next((each for each in candidates if each.holds(alert.firing)), None)
        if holder:
            holders[alert.firing] = holder.id
        elif episode_id(alert.firing) in ids:
            # Its evidence was since replaced, and to open it again would overwrite it.
            holders[alert.firing] = episode_id(alert.firing)
        elif alert.firing not in erased:
            new.append(alert)
    if new:
        for candidate in candidates:
            if _takes(candidate, new, notification):
                return Placement(holders, new, joins=candidate.id)
    return Placement(holders, new, joins=None)


def _takes(episode: AlertEpisode, new: Sequence[Alert], notification: Notification) -> bool:
    if episode.is_closed or episode.is_full or not episode.alerts:
        return False
    flaps = [alert for alert in new if alert.firing.fingerprint in episode.alerts]
    newcomers = [alert for alert in new if alert.firing.fingerprint not in episode.alerts]
    if not all(_is_flap(alert, episode, notification) for alert in flaps):
        return False
    if not newcomers:
        return True
    is_named = any(alert.firing.fingerprint in episode.alerts for alert in notification.alerts)
    if not is_named and not _may_be_left_out(episode, notification):
        # A whole notification lists all that fires in its group, so this episode is over.
        return False
    starts = max(alert.starts for alert in newcomers)
    if not flaps and _was_over(episode, starts):
        return False
    if _only_standing_alerts_remain(episode, starts, notification):
        return False
    # Flaps and repeats are no sign of life here, or a noisy alert would swallow later outages.
    is_told_late = is_named and starts <= episode.arrivals[0]
    return is_told_late or _is_near(starts, episode.arrivals, QUIET)


def _is_flap(alert: Alert, episode: AlertEpisode, notification: Notification) -> bool:
    """Also true of an alert that never ended, and whose start a restart of Prometheus has reset."""
    history = episode.alerts[alert.firing.fingerprint]
    if min(history.starts) < alert.starts < max(history.starts):
        return True
    has_died_down = _only_standing_alerts_remain(episode, alert.starts, notification)
    is_going_on = history.is_firing or (episode.is_firing and not has_died_down)
    gap = QUIET if is_going_on else FLAP_GAP
    if _is_near(alert.starts, episode.arrivals, gap):
        return True
    times = sorted(history.starts | history.ends)
    # The end counts for an earlier firing that is told of late.
    own_times = (alert.starts, alert.ended or alert.starts)
    return any(_is_near(time, times, gap) for time in own_times)


def _only_standing_alerts_remain(
    episode: AlertEpisode, moment: datetime, notification: Notification
) -> bool:
    """Whether some of its alerts ended well before this moment, and all the others are standing."""
    listed = {alert.firing.fingerprint for alert in notification.alerts}
    lists_all_that_fire = episode.is_of_this_group and not notification.truncated
    has_ended_alerts = False
    for fingerprint, history in episode.alerts.items():
        # Without `send_resolved`, being left out is the only sign that an alert has ended.
        may_be_firing = history.is_firing and (fingerprint in listed or not lists_all_that_fire)
        last_heard_of = max(history.starts | history.ends)
        if not may_be_firing and last_heard_of < moment - FLAP_GAP:
            has_ended_alerts = True
        elif abs(moment - min(history.starts)) <= STANDING_AFTER:
            return False
    return has_ended_alerts


def _may_be_left_out(episode: AlertEpisode, notification: Notification) -> bool:
    """With `max_alerts`, two notifications of one incident need not share an alert."""
    return episode.is_of_this_group and (episode.was_truncated or notification.truncated > 0)


def _was_over(episode: AlertEpisode, moment: datetime) -> bool:
    if episode.is_firing or episode.was_truncated:
        return False
    return all(end < moment for history in episode.alerts.values() for end in history.ends)


def _is_near(moment: datetime, sorted_times: Sequence[datetime], gap: timedelta) -> bool:
    """On either side, so that a time from a clock that ran ahead keeps nothing open."""
    position = bisect_left(sorted_times, moment - gap)
    return position < len(sorted_times) and sorted_times[position] <= moment + gap
