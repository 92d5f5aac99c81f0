"""`memory.to_confirm` and `memory.confirm`: labelling a history, a few episodes at a time."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Annotated, NamedTuple
from weakref import WeakKeyDictionary

from pydantic import Field

from casegraph.core.collector import collecting_seldom
from casegraph.core.validation import Model, checked
from casegraph.core.values import CauseName, Id, Name, several
from casegraph.diagnosis.incident import incident_of
from casegraph.diagnosis.judgement import Observed
from casegraph.embedding.vector_space import opening_vector
from casegraph.facade.causes import one_scene
from casegraph.facade.parts import WiredParts
from casegraph.graph_model.models import Episode
from casegraph.index.hits import Listed, Place
from casegraph.index.scene import SceneView

MOST_ASKED = 200
MOST_CONFIRMED_TOGETHER = 2_000
# By judgement. Each episode is compared with each other, so a larger scene is sampled.
_MOST_OPEN = 2_000
_MOST_CONFIRMED = 1_000
_SUGGESTED = 3
_LEAST_SUGGESTED = 0.05
_LONGEST_OPENING = 300


class Suggestion(Model):
    cause: str
    probability: float


class LookAlike(Model):
    id: str
    text: str
    """The start of its opening."""


class ToConfirm(Model):
    """An open episode whose cause would teach much."""

    id: str
    text: str
    """The start of its opening."""
    time: datetime
    steps: int
    """How many follow the opening. Confirming the cause confirms them too."""
    suggested: tuple[Suggestion, ...]
    """The likeliest of the scene's confirmed causes."""
    proposed: str | None
    """The cause that its agent or its author last proposed. It is unconfirmed."""
    look_alikes: tuple[LookAlike, ...]
    """Other open episodes that may be confirmed with it, the likest first."""


class _Asking(Model):
    scene: Name | None = None
    limit: Annotated[int, Field(ge=1, le=MOST_ASKED)]
    skip: tuple[Id, ...] = ()


class Confirming(Model):
    ids: Annotated[tuple[Id, ...], Field(min_length=1, max_length=MOST_CONFIRMED_TOGETHER)]
    cause: CauseName


class _Group(NamedTuple):
    chosen: Place
    look_alikes: tuple[LookAlike, ...]


class _LastChoice(NamedTuple):
    asking: _Asking
    ignored: Sequence[str]
    groups: list[_Group]


_last_choices: WeakKeyDictionary[SceneView, _LastChoice] = WeakKeyDictionary()
"""Any write to a scene makes a new view of it, so a choice lasts only as long as it is right."""


def to_confirm(
    parts: WiredParts, scene: str | None, limit: int, skip: Iterable[str]
) -> list[ToConfirm]:
    asking = checked(_Asking, {"scene": scene, "limit": limit, "skip": list(several(skip))})
    held, curation = one_scene(parts.index, asking.scene)
    ignored = curation.ignored.get(held.name, ())
    last = _last_choices.get(held)
    if last is None or (last.asking, last.ignored) != (asking, ignored):
        with collecting_seldom():
            last = _LastChoice(asking, ignored, _groups(held, asking, ignored))
        _last_choices[held] = last
    asked = []
    for group in last.groups:
        episode = held.episode(group.chosen)
        each = ToConfirm(
            id=episode.id,
            text=episode.text[:_LONGEST_OPENING],
            time=episode.time,
            steps=len(episode.standing_steps),
            suggested=_suggested(parts, episode) if held.causes else (),
            proposed=episode.proposals[-1].cause if episode.proposals else None,
            look_alikes=group.look_alikes,
        )
        asked.append(each)
    return asked


def _groups(scene: SceneView, asking: _Asking, ignored: Sequence[str]) -> list[_Group]:
    # Only here, because SciPy is slow to load.
    from casegraph.learning.choosing import choose
    from casegraph.learning.likeness import likeness

    skipped = set(asking.skip)
    sampled = scene.sample(_MOST_OPEN + len(skipped), confirmed=False)
    waiting = [each for each in sampled if each.id not in skipped][:_MOST_OPEN]
    if not waiting:
        return []
    confirmed = scene.sample(_MOST_CONFIRMED, confirmed=True)
    situations = [_observed(scene, each, ignored) for each in (*confirmed, *waiting)]
    choices = choose(likeness(situations), [str(each.cause) for each in confirmed], asking.limit)

    def look_alike(at: int) -> LookAlike:
        text = situations[len(confirmed) + at].text
        return LookAlike(id=waiting[at].id, text=text[:_LONGEST_OPENING])

    return [
        _Group(waiting[choice.chosen].place, tuple(map(look_alike, choice.look_alikes)))
        for choice in choices
    ]


def confirm(parts: WiredParts, ids: Iterable[str], cause: str) -> int:
    """All are looked up first, so that a wrong id confirms none."""
    given = checked(Confirming, {"ids": list(several(ids)), "cause": cause})
    episodes = [parts.recorder.get(id) for id in dict.fromkeys(given.ids)]
    still_open = [each for each in episodes if each.cause is None and not each.duplicate_of]
    for episode in still_open:
        parts.recorder.resolve(episode.id, {"cause": given.cause})
    return len(still_open)


def _observed(scene: SceneView, listed: Listed, ignored: Sequence[str]) -> Observed:
    # Only here, because it loads the Markdown parser.
    from casegraph.case_files.prose.postmortem import NO_SYMPTOMS

    stored = scene.stored(listed.place)
    episode = stored.episode()
    # Postmortems that share this stand-in for an opening are not alike for that.
    text = "" if episode.text == NO_SYMPTOMS else episode.text
    vector = opening_vector(stored, episode)
    known = episode.conditions_when_confirmed
    conditions = {name: value for name, value in known.items() if name not in ignored}
    return Observed(text, vector if text else vector[:0], conditions, empty=())


def _suggested(parts: WiredParts, episode: Episode) -> tuple[Suggestion, ...]:
    causes = parts.diagnoser.unlogged(incident_of(episode, k=_SUGGESTED)).causes
    return tuple(
        Suggestion(cause=each.cause, probability=each.probability)
        for each in causes
        if each.probability >= _LEAST_SUGGESTED or each is causes[0]
    )
