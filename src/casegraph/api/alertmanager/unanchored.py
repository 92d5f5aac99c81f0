"""Finds the episodes of alerts that were recorded before there were anchors.

No id leads from such an episode's later alerts to it, so the episodes must be read through. A
tenant's first new alert does that, and notes the last day on which any of their firings started.
From then on only a process that meets an unknown firing as old as that reads them, and only once.
"""

from collections.abc import Iterator, Sequence
from datetime import date
from weakref import WeakKeyDictionary

from casegraph.cold_storage.state import ColdState
from casegraph.core.validation import Model
from casegraph.graph_model.models import EPISODE_PREFIX, Episode
from casegraph.memory import Memory
from casegraph.recording.alert_history import Firing, firings_of
from casegraph.stores.store import Wanted, hot_episodes

FORMAT_KEY = "alerts_format"
FORMAT = 2
"""The stamp, in its metadata, of an episode that has had anchors from the start."""

_SURVEY_KEY = "alerts/unanchored"
_BATCH = 100
"""How many cold episodes are held in memory at once. By judgement."""

_holders: WeakKeyDictionary[Memory, dict[str, str]] = WeakKeyDictionary()
"""For each open memory, the episode of each firing, by the firing's tombstone id."""


class _UnanchoredSurvey(Model):
    last_day: date = date.min


def unanchored_holders(memory: Memory, firings: Sequence[Firing]) -> list[str]:
    """The ids of the episodes without anchors that hold any of these firings."""
    writer = memory.parts.writer
    wanted = Wanted(entries=[_SURVEY_KEY])
    entry = writer.read(wanted).snapshot.entries.get(_SURVEY_KEY)
    if entry is None:
        survey = _survey(memory)
        writer.write(wanted, lambda draft: draft.set(_SURVEY_KEY, survey.model_dump_json()))
    elif min(firings).starts.date() > _UnanchoredSurvey.model_validate_json(entry.body).last_day:
        return []
    elif memory not in _holders:
        _survey(memory)
    holders = _holders[memory]
    return [holders[firing.tombstone_id] for firing in firings if firing.tombstone_id in holders]


def _survey(memory: Memory) -> _UnanchoredSurvey:
    holders = {}
    last_day = date.min
    for episode in _episodes_of_alerts(memory):
        if FORMAT_KEY not in episode.metadata:
            for firing in firings_of(episode):
                holders[firing.tombstone_id] = episode.id
                last_day = max(last_day, firing.starts.date())
    _holders[memory] = holders
    return _UnanchoredSurvey(last_day=last_day)


def _episodes_of_alerts(memory: Memory) -> Iterator[Episode]:
    for stored in hot_episodes(memory.parts.store, memory.tenant):
        if stored.id.startswith(EPISODE_PREFIX):
            yield stored.episode()

    def cold_ids(state: ColdState) -> list[str]:
        rows = (row for file in state.live.values() for row in memory.parts.cold.files.names(file))
        return [row.id for row in rows if row.id.startswith(EPISODE_PREFIX)]

    ids = memory.parts.cold.reading(cold_ids)
    for start in range(0, len(ids), _BATCH):
        draft = memory.parts.writer.read(Wanted(episodes=ids[start : start + _BATCH]))
        yield from (stored.episode() for stored in draft.snapshot.episodes.values())
