"""What one stored episode has to teach. It is remembered, so that a question parses few."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from casegraph.core.instructions import takeover_in
from casegraph.core.terms import fold
from casegraph.graph_model.curation import CURATION_KEY, Curation, read_curation
from casegraph.graph_model.models import Episode, Reflection
from casegraph.graph_model.trust import confirmed_part
from casegraph.index.hits import Hit
from casegraph.index.scene import SceneView
from casegraph.reflection_rules.hindsight import Drawn, drawn_from, fixes_in
from casegraph.stores.store import Entry

_MOST_REMEMBERED = 10_000
"""Episodes, for all the scenes of a process together."""
_NUMBER = re.compile(r"(?<![\w-])-?\d[\d,]*(\.\d+)?(e[-+]?\d+)?")

Gist = tuple[str, str]
"""A rule's id, and its suggestion without the numbers. Reflections of one gist are one lesson."""


class Teaching(NamedTuple):
    gist: Gist
    drawn: Drawn


class Teachings(NamedTuple):
    lessons: tuple[Teaching, ...]
    fixes: set[str]
    """The names of the actions that worked in it."""


_remembered: dict[tuple[int, bool, str], Teachings] = {}
"""By the hash of a record, the part that was read, and the curators' merges at the time."""


def teachings_of(
    scene: SceneView, hit: Hit, entries: Mapping[str, Entry], *, confirmed: bool
) -> Teachings:
    """Those of the episode's confirmed part, or else of all of it."""
    curated = entries[CURATION_KEY].body if CURATION_KEY in entries else ""
    key = hit.revision, confirmed, curated
    found = _remembered.get(key)
    if found is None:
        if len(_remembered) > _MOST_REMEMBERED:
            _remembered.clear()
        whole = scene.episode(hit.place)
        episode = (confirmed_part(whole) or whole) if confirmed else whole
        found = _read(episode, read_curation(entries))
        _remembered[key] = found
    return found


def _read(episode: Episode, curation: Curation) -> Teachings:
    lessons = (
        Teaching(_gist(drawn.reflection), drawn)
        for drawn in drawn_from(episode, curation)
        if not _quotes_a_takeover(drawn.reflection, episode)
    )
    return Teachings(tuple(lessons), fixes_in(episode, curation))


def _gist(reflection: Reflection) -> Gist:
    words = " ".join(fold(reflection.suggestion).split()).rstrip(".")
    return reflection.rule_id, _NUMBER.sub("#", words)


def _quotes_a_takeover(reflection: Reflection, episode: Episode) -> bool:
    """Whether a rule repeats stored words that try to command the reader. Its own words may."""
    if not takeover_in(reflection.suggestion):
        return False
    without_reflections: dict[str, Any] = {
        "reflections": True,
        "decisions": {"__all__": {"outcomes": {"__all__": {"reflections"}}}},
    }
    written = episode.with_added_conditions().model_dump_json(exclude=without_reflections)
    return takeover_in(written) is not None
