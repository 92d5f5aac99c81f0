"""How a notification changes an episode. Nothing here reads or writes a store."""

import uuid
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime
from itertools import count
from typing import Any

from casegraph.api.alertmanager.cases import (
    MAX_CITED,
    MAX_LINES,
    case_of,
    conditions_of,
    evidence_of,
)
from casegraph.api.alertmanager.lookup import anchor_prefix, joining_id
from casegraph.api.alertmanager.payload import Alert, Notification
from casegraph.api.alertmanager.unanchored import FORMAT, FORMAT_KEY
from casegraph.core.names import name_key
from casegraph.core.secrets import scrub
from casegraph.core.values import MAX_CONDITIONS, MAX_DECISIONS, MAX_TAGS, Conditions
from casegraph.graph_model import steps
from casegraph.graph_model.inputs import Case, GivenDecision, accept
from casegraph.graph_model.models import ALERT_UPDATE, FIRED, RESOLVED, Episode
from casegraph.graph_model.spellings import Spellings
from casegraph.index.kinds import Kinds
from casegraph.recording.alert_history import (
    FLAPS,
    TRUNCATED,
    AlertHistory,
    Firing,
    Flaps,
    alert_histories,
)

REMEMBERED_FLAPS = 32
"""How many of an alert's latest flaps are told apart, and so how far out of order they may come.
Chosen by judgement."""

_WORDS = {FIRED: "Firing", RESOLVED: "Resolved"}


@dataclass(frozen=True)
class _Event:
    """A firing began or ended."""

    kind: str
    time: datetime
    alert: Alert
    firing: Firing
    """As the episode spells it."""
    needs_citing: bool


@dataclass
class Updater:
    """Makes the changes of one notification."""

    notification: Notification
    taken_ids: set[str]
    """The ids of decisions that are in use, to which it adds those that it makes."""
    spellings: Spellings
    """The tenant's names, to which it likewise adds."""
    scales: Mapping[str, Kinds]
    """What puts a percentage on its scene's scale, by the key of the scene's name."""
    scrub_secrets: bool
    recorded_by: str | None

    def open(self, alerts: Sequence[Alert], scene: str | None) -> Episode:
        fields = case_of(self.notification, alerts[:MAX_CITED], scene)
        # The hash is the plain case's, so that `start(**from_alertmanager(...))` is a repeat.
        write_hash = accept(Case, fields, scrub_secrets=self.scrub_secrets).write_hash()
        fields["metadata"][FORMAT_KEY] = FORMAT
        # An end is cited by a later decision, whose time says when it was.
        fields["evidence"] = [item for item in fields["evidence"] if item["source_type"] == FIRED]
        case = self.spellings.case(accept(Case, fields, scrub_secrets=self.scrub_secrets))
        case = case.model_copy(update={"conditions": self._rescaled(case.conditions, case.scene)})
        episode = steps.open_episode(
            case, fields["id"], write_hash, alerts[0].starts, self.recorded_by
        )
        events = [
            replace(event, needs_citing=event.kind == RESOLVED)
            for alert in alerts[:MAX_CITED]
            for event in _events(alert, AlertHistory())
        ]
        return self.update(self._with_decisions(episode, events), alerts[MAX_CITED:])

    def update(self, episode: Episode, alerts: Sequence[Alert]) -> Episode:
        """With what is new about these alerts. If nothing is, the episode that was given."""
        histories = alert_histories(episode)
        events: list[_Event] = []
        flaps: dict[str, Flaps] = {}
        for alert in alerts:
            fingerprint = alert.firing.fingerprint
            history = histories.get(fingerprint, AlertHistory())
            for event in _events(alert, history):
                # A confirmed episode is only ever added to, so its counts stay as they were.
                if _is_of_a_flap(event, history) and episode.status == "open":
                    so_far = flaps.get(fingerprint) or history.flaps or self._no_flaps(alert)
                    flaps[fingerprint] = _counted(so_far, event)
                    event = replace(event, needs_citing=False)
                events.append(event)
        if not events:
            return episode
        episode = self._with_decisions(episode, events)
        return self._with_counts(episode, flaps) if episode.status == "open" else episode

    def _rescaled(self, conditions: Conditions, scene: str) -> Conditions:
        scales = self.scales.get(name_key(scene))
        return conditions if scales is None else scales.rescaled(conditions)

    def _no_flaps(self, alert: Alert) -> Flaps:
        return Flaps(alert=scrub(alert.name) if self.scrub_secrets else alert.name)

    def _with_counts(self, episode: Episode, flaps: Mapping[str, Flaps]) -> Episode:
        metadata = dict(episode.metadata)
        if flaps:
            dumped = {key: each.model_dump(mode="json") for key, each in flaps.items()}
            metadata[FLAPS] = {**metadata.get(FLAPS, {}), **dumped}
        metadata[TRUNCATED] = max(metadata.get(TRUNCATED, 0), self.notification.truncated)
        if metadata == episode.metadata:
            return episode
        return steps.revised(episode, metadata=metadata)

    def _with_decisions(self, episode: Episode, events: Iterable[_Event]) -> Episode:
        """A decision for each day that has something to cite, or that has no anchor yet."""
        by_day: dict[date, list[_Event]] = defaultdict(list)
        for event in sorted(events, key=lambda event: event.time):
            by_day[event.time.date()].append(event)
        for day, of_the_day in by_day.items():
            for start in range(0, len(of_the_day), MAX_CITED):
                batch = of_the_day[start : start + MAX_CITED]
                id = self._decision_id(episode, day, batch)
                # An episode that others have filled has no room to say that an alert resolved.
                if id and len(episode.decisions) < MAX_DECISIONS:
                    self.taken_ids.add(id)
                    episode = self._with_decision(episode, id, batch)
        return episode

    def _decision_id(self, episode: Episode, day: date, events: Sequence[_Event]) -> str | None:
        anchor = anchor_prefix(self.notification.group, day)
        if not any(decision.id.startswith(anchor) for decision in episode.decisions):
            numbered = (f"{anchor}{number}" for number in count())
            return next(id for id in numbered if id not in self.taken_ids)
        cited = [event for event in events if event.needs_citing]
        if not cited:
            return None
        for event in cited:
            if event.kind == FIRED and joining_id(event.firing) not in self.taken_ids:
                return joining_id(event.firing)
        return f"{episode.id}-update-{uuid.uuid4().hex[:12]}"

    def _with_decision(self, episode: Episode, id: str, events: Sequence[_Event]) -> Episode:
        cited = [event for event in events if event.needs_citing]
        newcomers = [event.alert for event in cited if event.kind == FIRED]
        fields = {
            "text": _text(events),
            "decision_type": ALERT_UPDATE,
            "time": events[-1].time,
            "conditions": conditions_of(newcomers) if newcomers else {},
            "evidence": [evidence_of(event.kind, event.alert, event.firing) for event in cited],
        }
        given = accept(GivenDecision, fields, scrub_secrets=self.scrub_secrets)
        known = episode.decisions[-1].conditions
        respelled = self.spellings.conditions(given.conditions, episode.scene, known)
        grown = _grown(known, self._rescaled(respelled, episode.scene))
        given = given.model_copy(update={"conditions": grown})
        return steps.decide(episode, given, id, events[-1].time, self.recorded_by)


def _events(alert: Alert, history: AlertHistory) -> list[_Event]:
    """What the history does not yet say about this firing."""
    events = []
    known = history.find(alert.firing.starts)
    firing = alert.firing._replace(starts=known or alert.firing.starts)
    if known is None:
        events.append(_Event(FIRED, alert.starts, alert, firing, needs_citing=True))
    # Once the alert has fired again, the end of an earlier firing is no news.
    is_superseded = known is not None and known < max(history.starts)
    if alert.ended and firing.starts not in history.resolved and not is_superseded:
        events.append(_Event(RESOLVED, alert.ended, alert, firing, needs_citing=True))
    return events


def _is_of_a_flap(event: _Event, history: AlertHistory) -> bool:
    is_counted = history.flaps is not None and event.firing.starts in history.flaps.recent
    is_another_firing = bool(history.starts) and event.firing.starts not in history.starts
    return is_counted or is_another_firing


def _counted(flaps: Flaps, event: _Event) -> Flaps:
    starts = event.firing.starts
    is_latest = not flaps.recent or starts >= flaps.recent[-1]
    changes: dict[str, Any] = {}
    if event.kind == FIRED:
        changes["count"] = flaps.count + 1
        changes["first"] = min(starts, flaps.first or starts)
        changes["recent"] = tuple(sorted([*flaps.recent, starts])[-REMEMBERED_FLAPS:])
    elif is_latest:
        changes["last_end"] = event.time
    if is_latest:
        changes["resolved"] = event.kind == RESOLVED
    return flaps.model_copy(update=changes)


def _text(events: Sequence[_Event]) -> str:
    sentences = []
    for kind, word in _WORDS.items():
        names = sorted({event.alert.name for event in events if event.kind == kind})
        if names:
            sentences.append(f"{word}: {', '.join(names[:MAX_LINES])}.")
    return " ".join(sentences)


def _grown(known: Conditions, given: Conditions) -> Conditions:
    """What `given` adds. Words only gather, so their order of arrival does not matter."""
    room = MAX_CONDITIONS - len(known)
    grown: Conditions = {}
    for name, value in given.items():
        if name not in known:
            if room > 0:
                grown[name] = value
                room -= 1
        elif not isinstance(value, int | float) and not _tags(value) <= _tags(known[name]):
            grown[name] = sorted(_tags(known[name]) | _tags(value), key=str)[:MAX_TAGS]
    return grown


def _tags(value: Any) -> set[Any]:
    return set(value) if isinstance(value, list) else {value}
