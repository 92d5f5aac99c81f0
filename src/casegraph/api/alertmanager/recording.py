"""Records a notification in one transaction, which holds only if what it read still stands."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from casegraph.api.alertmanager.cases import conditions_of, scene_of
from casegraph.api.alertmanager.lookup import FoundFirings, look_up
from casegraph.api.alertmanager.payload import Alert, Notification, parse
from casegraph.api.alertmanager.placement import Placement, place
from casegraph.api.alertmanager.unanchored import unanchored_holders
from casegraph.api.alertmanager.updates import Updater
from casegraph.core.names import name_key
from casegraph.core.validation import Model, checked
from casegraph.core.values import Name
from casegraph.errors import NotFoundError
from casegraph.facade.handles import EpisodeHandle
from casegraph.graph_model.models import Episode
from casegraph.graph_model.spellings import Spellings, entry_keys
from casegraph.index.kinds import Kinds
from casegraph.memory import Memory
from casegraph.recording.actor import ACTOR
from casegraph.recording.draft import Draft
from casegraph.recording.openings import OPENINGS_KEY, announce
from casegraph.recording.scales import percentages_in, scales_for
from casegraph.stores.store import Wanted


class _SceneChoice(Model):
    scene: Name


def record_alert(
    memory: Memory, payload: Mapping[str, Any], *, scene: str | None = None
) -> EpisodeHandle:
    """Record what is new in an Alertmanager or Grafana notification, and return its episode.

    That is the episode of its new firings or, if it has none, of the firing that started last.
    """
    notification = parse(payload)
    scenes = _scenes_of(notification, scene)
    names = _name_entries(notification, scenes)
    memory.parts.recorder.naming.prepare()
    while True:
        found, placement = _placed(memory, notification, names)
        if not placement.new and not placement.holders:
            raise NotFoundError(
                "The episode of these alerts was erased, so they are not recorded again."
            )
        scenes_held = {episode.scene for episode in found.episodes()}
        updater = Updater(
            notification,
            taken_ids=set(found.draft.snapshot.decisions),
            spellings=Spellings(found.draft.snapshot.entries),
            scales=_scales(memory, notification, scenes | scenes_held),
            scrub_secrets=memory.settings.scrub_secrets,
            recorded_by=ACTOR.get(),
        )
        changed = _updated(found, placement, updater)
        if placement.new and not placement.joins:
            opened = updater.open(placement.new, scene)
            changed.append(opened)
            id = opened.id
        else:
            id = placement.joins or placement.holders[max(placement.holders)]
        if not changed or _commit(memory, found, changed, updater.spellings):
            held = found.draft.episode(id)
            merged_into = held.duplicate_of if held else None
            return memory.parts.episode_handle(merged_into or id)


def _scenes_of(notification: Notification, scene: str | None) -> set[str]:
    if scene is None:
        return {scene_of(alert) for alert in notification.alerts}
    return {checked(_SceneChoice, {"scene": scene}).scene}


def _scales(memory: Memory, notification: Notification, scenes: set[str]) -> dict[str, Kinds]:
    labels = (label for alert in notification.alerts for label in alert.labels.items())
    percentages = percentages_in(labels)
    index = memory.parts.index
    return {name_key(each): scales_for(percentages, index, partial(str, each)) for each in scenes}


def _name_entries(notification: Notification, scenes: set[str]) -> list[str]:
    """The entries that say how the tenant spells these alerts' scenes and conditions."""
    keys = set(entry_keys(conditions=conditions_of(notification.alerts)))
    for name in scenes:
        keys.update(entry_keys(scene=name))
    return sorted(keys)


def _placed(
    memory: Memory, notification: Notification, names: Sequence[str]
) -> tuple[FoundFirings, Placement]:
    found = look_up(memory.parts.writer, notification, Wanted(entries=names))
    placement = place(notification, found.candidates(), found.erased())
    if placement.new:
        older = unanchored_holders(memory, [alert.firing for alert in placement.new])
        if older:
            found = look_up(
                memory.parts.writer, notification, Wanted(episodes=older, entries=names)
            )
            placement = place(notification, found.candidates(), found.erased())
    return found, placement


def _updated(found: FoundFirings, placement: Placement, updater: Updater) -> list[Episode]:
    """The episodes that the notification has news for, with that news."""
    alerts: dict[str, list[Alert]] = defaultdict(list)
    for alert in found.notification.alerts:
        if alert.firing in placement.holders:
            alerts[placement.holders[alert.firing]].append(alert)
    if placement.joins:
        alerts[placement.joins] += placement.new
    changed = []
    for before in found.episodes():
        if before.id in alerts and not before.duplicate_of:
            after = updater.update(before, alerts[before.id])
            if after is not before:
                changed.append(after)
    return changed


def _commit(
    memory: Memory, found: FoundFirings, changed: Sequence[Episode], spellings: Spellings
) -> bool:
    """False if another writer got there first, and nothing was written."""
    texts = []
    for episode in changed:
        before = found.draft.episode(episode.id)
        known_texts = set(before.texts if before else ())
        texts += [text for text in episode.texts if text not in known_texts]

    def change(draft: Draft) -> bool:
        if not found.is_current(draft):
            return False
        for episode in changed:
            draft.put(episode)
        opened = [episode for episode in changed if episode.id not in draft.snapshot.episodes]
        announce(draft, opened, memory.parts.clock())
        for key, body in spellings.changed_entries().items():
            draft.set(key, body)
        return True

    wanted = replace(found.wanted, entries=[*found.wanted.entries, OPENINGS_KEY])
    return memory.parts.writer.write(wanted, change, texts)
