"""Draws one tenant's next call, with what it should change or answer.

Every tenant uses the same ids and puts its own name in each text, so a leak changes an answer.
"""

import random
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from operator import methodcaller
from typing import Any

import shop_telemetry

from casegraph import Memory
from casegraph.errors import NotFoundError
from soaking import model
from soaking.model import EPISODE, FACT, PREFERENCE, TASK, WINDOW, Investigation, Items, Key, held

BUSY_SCENE, TAUGHT_SCENE = "north/冷", "shop"
"""Only the second has causes and telemetry, so that not every call waits for a fit."""
_FEWEST_EPISODES, _MOST_EPISODES = 6, 24
"""Enough for several cold files and a fit, and few enough that every call stays cheap."""
_OWNERS = 8
_TOPICS = 6
_WEIGHTS = {
    "start": 6,
    "import_cases": 6,
    "measure": 4,
    "decide": 12,
    "resolve": 1,
    "add_fact": 6,
    "queue_fact": 3,
    "add_preference": 3,
    "open_task": 4,
    "end_task": 3,
    "add_turn": 6,
    "get": 8,
    "export": 2,
    "recall": 6,
    "diagnose": 1,
    "refit": 2,
    "rebalance": 4,
    "restore": 4,
    "compact": 2,
    "sweep": 2,
    "erase_episode": 2,
    "erase_owner": 1,
    "delete": 1,
}


@dataclass(frozen=True)
class Call:
    name: str
    act: Callable[[Memory], Any]
    """It can be pickled, and repeated."""
    writes: Items = field(default_factory=dict)
    is_atomic: bool = True
    """Whether an error other than `OutcomeUnknownError` promises that nothing was written."""
    is_right: Callable[[Any], bool] = lambda answer: True
    erased_words: tuple[str, ...] = ()
    """No file may hold one of these afterwards."""


class Caller:
    def __init__(self, tenant: str, draw: random.Random) -> None:
        self.tenant = tenant
        self.items: Items = {}
        self._draw = draw
        self._count = 0
        self._episodes_of_tasks: dict[str, str] = {}
        self._ended_tasks: set[str] = set()

    def next_call(self) -> Call:
        episodes = len(held(self.items, EPISODE))
        if episodes < _FEWEST_EPISODES:
            return self.import_cases()
        if episodes > _MOST_EPISODES:
            return self.erase_owner()
        (name,) = self._draw.choices(list(_WEIGHTS), list(_WEIGHTS.values()))
        return getattr(self, name)()

    def one_of_each(self) -> list[Callable[[], Call]]:
        """In this order they fill every store of an empty tenant."""
        first = [self.import_cases, self.rebalance, self.start, self.measure]
        return [*first, self.add_fact, self.open_task, self.add_turn]

    def start(self) -> Call:
        id, episode = self._new_episode(BUSY_SCENE)
        return Call("start", partial(_start, id, episode), {Key(EPISODE, id): episode})

    def import_cases(self) -> Call:
        episodes = dict(self._new_episode(BUSY_SCENE) for _ in range(2))
        id, taught = self._new_episode(TAUGHT_SCENE)
        episodes[id] = taught._replace(cause=self._some_cause())
        cases = [
            {
                "id": id,
                "text": each.text,
                "scene": each.scene,
                "owner": each.owner,
                "cause": each.cause,
                "time": f"2020-0{self._draw.randint(1, 2)}-01",
            }
            for id, each in episodes.items()
        ]
        cold = self._draw.random() < 0.5
        act = methodcaller("import_cases", cases, cold=cold)
        writes = {Key(EPISODE, id): each for id, each in episodes.items()}
        return Call("cold import" if cold else "import", act, writes, is_atomic=False)

    def measure(self) -> Call:
        id, episode = self._new_episode(TAUGHT_SCENE)
        faulty = self._draw.choice(shop_telemetry.SERVICES)
        series = shop_telemetry.series(faulty, seed=self._draw.randrange(2**32))
        _, *rows = series.decode().splitlines()
        total = sum(float(cell) for row in rows for cell in row.split(",")[1:])
        telemetry = {"series": series, "logs": shop_telemetry.logs(faulty)}
        writes = {Key(EPISODE, id): episode, Key(WINDOW, id): round(total)}
        return Call("start with telemetry", partial(_start, id, episode, **telemetry), writes)

    def decide(self) -> Call:
        id, episode = self._some_episode(BUSY_SCENE)
        step = self._new_id()
        text = self._word(step)
        longer = episode._replace(steps=(*episode.steps, text))
        return Call("decide", partial(_decide, id, text, step), {Key(EPISODE, id): longer})

    def resolve(self) -> Call:
        id, episode = self._some_episode(TAUGHT_SCENE)
        if episode.scene != TAUGHT_SCENE:
            return self.measure()
        cause = self._some_cause()
        act = partial(_resolve, id, cause, self._new_id())
        return Call("resolve", act, {Key(EPISODE, id): episode._replace(cause=cause)})

    def add_fact(self) -> Call:
        # Topics come and go, so that no history grows long.
        key = Key(FACT, f"pump {self._count // 100}-{self._draw.randrange(_TOPICS)}")
        id = self._new_id()
        value = self._word(id)
        act = partial(_add_fact, key.id, value, id)
        return Call("add a fact", act, {key: (*self.items.get(key, ()), value)})

    def queue_fact(self) -> Call:
        id = self._new_id()
        value = self._word(id)
        act = partial(_queue_fact, value, id)
        return Call(
            "queue a fact",
            act,
            {Key(FACT, id): (value,)},
            is_atomic=False,
            is_right=lambda refused: not refused,
        )

    def add_preference(self) -> Call:
        _, episode = self._some_episode(BUSY_SCENE)
        id = self._new_id()
        value = self._word(id)
        act = partial(_add_fact, PREFERENCE, value, id, kind=PREFERENCE, owner=episode.owner)
        return Call("add a preference", act, {Key(PREFERENCE, episode.owner): value})

    def open_task(self) -> Call:
        episode, _ = self._some_episode(BUSY_SCENE)
        id = self._new_id()
        self._episodes_of_tasks[id] = episode
        return Call(
            "open a task", partial(_open_task, id, episode), {Key(TASK, id): ()}, is_atomic=False
        )

    def end_task(self) -> Call:
        """Its account must reach its episode, in another store, exactly once."""
        tasks = self._open_tasks()
        if not tasks:
            return self.open_task()
        task = self._draw.choice(list(tasks))
        self._ended_tasks.add(task)
        key = Key(EPISODE, self._episodes_of_tasks[task])
        landed = self.items[key]._replace(steps=(*self.items[key].steps, f"Task {task} aborted"))
        writes = {Key(TASK, task): (), key: landed}
        return Call("end a task", partial(_end_task, task), writes, is_atomic=False)

    def add_turn(self) -> Call:
        tasks = self._open_tasks()
        if not tasks:
            return self.open_task()
        task, id = self._draw.choice(list(tasks)), self._new_id()
        text = self._word(id)
        act = partial(_add_turn, task, text, id)
        return Call("add a turn", act, {Key(TASK, task): (*tasks[task], text)})

    def get(self) -> Call:
        key = self._draw.choice(list(self.items))
        act = partial(model.read, key=key)
        return Call(f"read {key.kind}", act, is_right=lambda found: found == self.items[key])

    def export(self) -> Call:
        expected = model.texts(self.items)
        return Call("export", model.exported, is_right=expected.__eq__)

    def recall(self) -> Call:
        return Call("recall", _recall, is_right=model.texts(self.items, BUSY_SCENE).__eq__)

    def diagnose(self) -> Call:
        episodes = held(self.items, EPISODE)
        known = {*episodes, *(each.cause for each in episodes.values())}
        return Call("diagnose", _named_by_diagnosis, is_right=known.issuperset)

    def refit(self) -> Call:
        if not model.texts(self.items, TAUGHT_SCENE):
            return self.measure()
        return Call("refit", methodcaller("refit", TAUGHT_SCENE))

    def rebalance(self) -> Call:
        return Call("rebalance", partial(_on_tiers, "rebalance"))

    def restore(self) -> Call:
        id, _ = self._some_episode(TAUGHT_SCENE)
        return Call("restore", partial(_on_tiers, "restore", ids=id))

    def compact(self) -> Call:
        return Call("compact", partial(_on_tiers, "compact"))

    def sweep(self) -> Call:
        return Call("sweep", partial(_on_tiers, "sweep"))

    def erase_episode(self) -> Call:
        id = self._draw.choice(list(held(self.items, EPISODE)))
        return self._removal("erase", methodcaller("erase", episode=id), [id])

    def delete(self) -> Call:
        id = self._draw.choice(list(held(self.items, EPISODE)))
        return self._removal("delete", partial(_delete, id), [id])

    def erase_owner(self) -> Call:
        episodes = held(self.items, EPISODE)
        owner = self._draw.choice(list(episodes.values())).owner
        ids = [id for id, each in episodes.items() if each.owner == owner]
        act = methodcaller("erase", owner=owner)
        return self._removal("erase", act, ids, Key(PREFERENCE, owner))

    def _removal(self, name: str, act: Callable[[Memory], Any], ids: list[str], *more: Key) -> Call:
        keys = [*more, *(Key(kind, id) for id in ids for kind in (EPISODE, WINDOW))]
        keys += [Key(TASK, task) for task, of in self._episodes_of_tasks.items() if of in ids]
        return Call(
            name,
            act,
            writes={key: None for key in keys if key in self.items},
            is_atomic=False,
            erased_words=tuple(self._word(id) for id in ids),
        )

    def _open_tasks(self) -> dict[str, tuple[str, ...]]:
        tasks = held(self.items, TASK)
        return {id: turns for id, turns in tasks.items() if id not in self._ended_tasks}

    def _new_id(self) -> str:
        self._count += 1
        return f"n{self._count}"

    def _word(self, id: str) -> str:
        return f"{self.tenant}{id}z"

    def _new_episode(self, scene: str) -> tuple[str, Investigation]:
        id = self._new_id()
        # Owners come and go too, as what an erased owner did before then is refused.
        owner = f"owner {self._count // _OWNERS}"
        return id, Investigation(f"leak {self._word(id)}", scene, owner)

    def _some_episode(self, scene: str) -> tuple[str, Investigation]:
        """Of that scene, if it has one."""
        episodes = list(held(self.items, EPISODE).items())
        of_scene = [(id, each) for id, each in episodes if each.scene == scene]
        return self._draw.choice(of_scene or episodes)

    def _some_cause(self) -> str:
        return f"{self._draw.choice(['seal', 'valve'])} of {self.tenant}"


def _start(id: str, episode: Investigation, memory: Memory, **telemetry: bytes) -> None:
    time = shop_telemetry.ALERT
    memory.start(
        episode.text, id=id, scene=episode.scene, owner=episode.owner, time=time, **telemetry
    )


def _decide(episode: str, text: str, id: str, memory: Memory) -> None:
    memory.episode(episode).decide(text, id=id)


def _resolve(episode: str, cause: str, id: str, memory: Memory) -> None:
    memory.episode(episode).resolve(cause, id=id)


def _add_fact(subject: str, value: str, id: str, memory: Memory, **fields: str) -> None:
    memory.facts.add(subject, model.PREDICATE, value, id=id, **fields)


def _queue_fact(value: str, id: str, memory: Memory) -> tuple[str, ...]:
    memory.facts.enqueue(id, model.PREDICATE, value, id=id)
    return memory.facts.flush().refused


def _open_task(id: str, episode: str, memory: Memory) -> None:
    memory.task(id, episode=episode).step("Look at the pump", id="first")


def _end_task(id: str, memory: Memory) -> None:
    memory.task(id).move("aborted")


def _delete(id: str, memory: Memory) -> None:
    # An earlier attempt may have finished unheard.
    with suppress(NotFoundError):
        memory.delete(episode=id)


def _add_turn(task: str, text: str, id: str, memory: Memory) -> None:
    memory.task(task).add_turn("user", text, id=id)


def _on_tiers(action: str, memory: Memory, **arguments: str) -> None:
    getattr(memory.tiers, action)(**arguments)


def _recall(memory: Memory) -> list[tuple[str, str]]:
    found = memory.recall("leak", scene=BUSY_SCENE, k=2 * _MOST_EPISODES)
    return sorted((each.id, model.investigation_of(each.episode).text) for each in found)


def _named_by_diagnosis(memory: Memory) -> list[str]:
    diagnosis = memory.diagnose("leak", scene=TAUGHT_SCENE)
    return [*(each.cause for each in diagnosis.causes), *(each.id for each in diagnosis.precedents)]
