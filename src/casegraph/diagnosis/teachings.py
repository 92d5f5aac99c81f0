"""What one stored episode has to teach. It is remembered, so that a question parses few."""

import re
from typing import Any, NamedTuple

from casegraph.core.instructions import takeover_in
from casegraph.core.terms import fold
from casegraph.graph_model.models import Episode, Reflection
from casegraph.graph_model.trust import confirmed_part
from casegraph.index.hits import Hit
from casegraph.index.scene import SceneView
from casegraph.reflection_rules.hindsight import Drawn, drawn_from, fixes_in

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


_remembered: dict[tuple[int, bool], Teachings] = {}
"""By the hash of a record."""


def teachings_of(scene: SceneView, hit: Hit, *, confirmed: bool) -> Teachings:
    """Those of the episode's confirmed part, or else of all of it."""
    key = hit.revision, confirmed
    found = _remembered.get(key)
    if found is None:
        if len(_remembered) > _MOST_REMEMBERED:
            _remembered.clear()
        whole = scene.episode(hit.place)
        found = _read((confirmed_part(whole) or whole) if confirmed else whole)
        _remembered[key] = found
    return found


def _read(episode: Episode) -> Teachings:
    lessons = (
        Teaching(_gist(drawn.reflection), drawn)
        for drawn in drawn_from(episode)
        if not _quotes_a_takeover(drawn.reflection, episode)
    )
    return Teachings(tuple(lessons), fixes_in(episode))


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
