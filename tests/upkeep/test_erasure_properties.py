"""After any history, nothing stays that only the erased episode held."""

import itertools
import random

import pytest
from residue import traces
from support import FakeClock

SCENES = ("pumps", "fans")
CAUSES = ("seal", "bearing")
MARKERS = {f"inc-{letter}": f"zq{letter}{letter}mark" for letter in "abcd"}


class History:
    """Each episode takes words that all share, and words with a marker that only it ever has."""

    def __init__(self, place, seed):
        self.draw = random.Random(seed)
        self.memory = place.open(clock=FakeClock(), embedder="none")
        self.ids = list(MARKERS)
        self.numbers = itertools.count()
        ordinary = itertools.product(SCENES, CAUSES)
        self.memory.import_cases(
            [{"scene": s, "text": "leak", "cause": c, "time": "2020-01-05"} for s, c in ordinary]
        )
        for id in self.ids:
            fields = {name: self.value(id, name) for name in ("scene", "owner", "text", "cause")}
            case = {"id": id, "time": "2020-01-06", **fields}
            self.memory.import_cases([case], cold=self.draw.random() < 0.5)

    def word(self, id):
        return f"{MARKERS[id]}{next(self.numbers)}"

    def value(self, id, field):
        own = self.word(id)
        choices = {
            "scene": [*SCENES, own],
            "cause": [*CAUSES, own, own],
            "conditions": [{own: 1.5}, {"site": own}],
        }
        return self.draw.choice(choices.get(field, [own]))

    def update(self, id):
        fields = self.draw.sample(["scene", "owner", "text", "conditions", "cause"], 2)
        case = {"id": id, "text": self.memory.get(id).text}
        self.memory.import_cases(
            [case | {name: self.value(id, name) for name in fields}], update=True
        )

    def investigate(self, id):
        episode = self.memory.episode(id)
        step = episode.decide(self.word(id), conditions=self.value(id, "conditions"))
        step.observe(self.word(id), self.word(id), success=False)
        episode.propose(self.word(id))

    def correct(self, id):
        self.memory.episode(id).resolve(self.value(id, "cause"), action=self.word(id))

    def merge(self, id):
        episode = self.memory.get(id)
        if episode.cause not in CAUSES:
            into = self.draw.choice([*CAUSES, self.word(id)])
            self.memory.causes.merge(episode.scene, episode.cause, into)

    def ignore(self, id):
        episode = self.memory.get(id)
        self.memory.ignore_conditions(episode.scene, episode.decisions[-1].conditions)

    def fit(self, id):
        self.memory.diagnose("leak", scene=self.memory.get(id).scene)

    def move(self, id):
        tiers = self.memory.tiers
        moves = [tiers.rebalance, tiers.rebalance, tiers.compact, lambda: tiers.restore(id)]
        self.draw.choice(moves)()

    def run(self, count):
        steps = [self.update, self.investigate, self.correct, self.merge, self.ignore]
        steps += [self.update, self.fit, self.move, self.move]
        for _ in range(count):
            self.draw.choice(steps)(self.draw.choice(self.ids))


@pytest.mark.parametrize(
    ("store", "seed"), [*(("sqlite", n) for n in range(6)), ("neo4j", 6), ("postgresql", 7)]
)
def test_nothing_stays_that_only_the_erased_episode_held(new_place, store, seed):
    place = new_place(store)
    history = History(place, seed)
    memory = history.memory
    for _ in range(3):
        history.run(20)
        id = history.ids.pop()
        others = [each for each in memory.episodes().episodes if each.id != id]
        assert traces(place, MARKERS[id])

        subject = history.draw.choice([{"episode": id}, {"owner": memory.get(id).owner}])
        assert memory.erase(**subject).episodes == 1
        assert traces(place, MARKERS[id]) == []
        assert list(memory.episodes().episodes) == others
    assert memory.verify().problems == ()
