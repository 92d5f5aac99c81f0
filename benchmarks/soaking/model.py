"""What a tenant should hold: a dictionary of items, and how to read each from a real memory."""

from typing import Any, NamedTuple

from casegraph import Memory
from casegraph.errors import NotFoundError
from casegraph.graph_model.models import Episode

EPISODE, WINDOW, FACT, TASK = "episode", "window", "fact", "task"
PREFERENCE = "preference"
"""Its id is its owner."""
PREDICATE = "limit"


class Key(NamedTuple):
    kind: str
    id: str


class Investigation(NamedTuple):
    text: str
    scene: str
    owner: str
    steps: tuple[str, ...] = ()
    cause: str | None = None


Items = dict[Key, Any]
"""An episode's `Investigation`, the sum of its raw series, a fact's values, a task's turns, or a
preference's value.

None stands for what is erased, or not yet there.
"""


def held(items: Items, kind: str) -> dict[str, Any]:
    return {key.id: item for key, item in items.items() if key.kind == kind and item is not None}


def investigation_of(episode: Episode) -> Investigation:
    opening, *later = episode.decisions
    # Of a task's account, only the part that says how it ended.
    steps = tuple(each.text.partition(",")[0] for each in later)
    return Investigation(opening.text, episode.scene, episode.owner, steps, episode.cause)


def read(memory: Memory, key: Key) -> Any:
    try:
        if key.kind == EPISODE:
            return investigation_of(memory.get(key.id))
        if key.kind == WINDOW:
            return round(float(memory.window(key.id).series.values.sum()))
        if key.kind == PREFERENCE:
            return memory.facts.resolve(PREFERENCE, PREDICATE, owner=key.id).value
        if key.kind == FACT:
            return tuple(each.value for each in memory.facts.history(key.id, PREDICATE)) or None
        return tuple(turn.text for turn in memory.task(key.id).turns(all=True))
    except NotFoundError:
        return None


def exported(memory: Memory) -> list[tuple[str, str]]:
    return sorted((line["id"], line["text"]) for line in memory.export())


def texts(items: Items, scene: str | None = None) -> list[tuple[str, str]]:
    episodes = held(items, EPISODE)
    return sorted((id, each.text) for id, each in episodes.items() if scene in (None, each.scene))


def disagreements(memory: Memory, items: Items) -> list[str]:
    """Reads all that the tenant has ever held, and verifies it."""
    found = {key: read(memory, key) for key in items}
    wrong = [
        f"{key} is {found[key]}, and should be {item}"
        for key, item in items.items()
        if found[key] != item
    ]
    if exported(memory) != texts(items):
        wrong.append(f"the export is {exported(memory)}, and should be {texts(items)}")
    return wrong + [f"verify: {problem}" for problem in memory.verify().problems]
