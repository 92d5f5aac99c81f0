"""What a check is said to mean is what the diagnosis says once its result is recorded."""

import random
from statistics import mean
from typing import NamedTuple

import numpy as np
import pytest

WORDS = ["disk", "heap", "deploy", "queue", "network", "cache"]
QUESTIONS = 6
POINTS = 5


class Shape(NamedTuple):
    """Of a synthetic scene."""

    cases_by_cause: list[int]
    numbers: int = 0
    words: int = 0
    has_tags: bool = False
    is_sparse: bool = False
    has_telling_text: bool = False
    names_causes: bool = False


class Scene:
    def __init__(self, shape, seed):
        self._shape = shape
        self._draw = random.Random(seed)
        self._causes = [self._cause() for _ in shape.cases_by_cause]
        self.past = [
            self.case(cause)
            for cause, count in enumerate(shape.cases_by_cause)
            for _ in range(count)
        ]

    def _cause(self):
        draw, shape = self._draw, self._shape
        usual = {f"n{at}": draw.choice([0.2, 0.2, 0.55, 0.9]) for at in range(shape.numbers)}
        usual |= {f"w{at}": draw.choice("abc") for at in range(shape.words)}
        recorded = {name: draw.choice([0.1, 0.5, 0.9]) if shape.is_sparse else 1 for name in usual}
        return usual, recorded

    def case(self, cause):
        draw, shape = self._draw, self._shape
        usual, recorded = self._causes[cause]
        conditions = {
            name: self._near(value)
            for name, value in usual.items()
            if draw.random() < recorded[name]
        }
        if shape.has_tags:
            conditions["alerts"] = sorted({f"{self._hint(cause)} up" for _ in range(2)})
        text = f"slow {self._hint(cause)}" if shape.has_telling_text else "slow"
        name = WORDS[cause] if shape.names_causes else f"fault {cause}"
        return {"scene": "shop", "text": text, "conditions": conditions, "cause": name}

    def _near(self, value):
        if isinstance(value, float):
            return round(self._draw.gauss(value, 0.08), 3)
        return value if self._draw.random() < 0.85 else self._draw.choice("abc")

    def _hint(self, cause):
        return WORDS[cause] if self._draw.random() < 0.6 else self._draw.choice(WORDS)

    def questions(self):
        """From knowing none of a case's conditions to knowing all but one."""
        for number in range(QUESTIONS):
            case = self.case(number % len(self._causes))
            conditions = list(case["conditions"].items())
            known = number * max(len(conditions) - 1, 0) // (QUESTIONS - 1)
            yield case["text"], dict(conditions[:known])

    def values(self, condition, result):
        """A range's ends and evenly spaced points between, or past lists that fit a tag."""
        if not isinstance(result, dict):
            return [result]
        held = [each["conditions"].get(condition) for each in self.past]
        held = [value for value in held if value is not None]
        if "gte" in result:
            return set(np.linspace(result["gte"], result["lte"], POINTS).tolist())
        if "has" in result:
            held = [tags for tags in held if result["has"] in tags]
        if "lacks" in result:
            held = [tags for tags in held if result["lacks"] not in tags]
        return self._draw.sample(held, min(POINTS, len(held)))


def agreements(memory, scene, **tried):
    """For values of each stated result, whether its cause leads, and the gap in its probability."""
    memory.import_cases(scene.past)
    for text, known in scene.questions():
        for check in memory.diagnose(text, conditions=known, **tried).next_checks:
            for stated in check.results:
                leads, chances = [], []
                for value in scene.values(check.condition, stated.result):
                    found = {} if value is None else {check.condition: value}
                    empty = [] if found else [check.condition]
                    after = memory.diagnose(text, conditions=known | found, empty=empty, **tried)
                    by_cause = {each.cause: each.probability for each in after.causes}
                    leads.append(after.causes[0].cause == stated.cause)
                    chances.append(by_cause[stated.cause] / (1 - after.unseen))
                gap = abs(stated.probability - mean(chances))
                yield from ((does_lead, gap) for does_lead in leads)


ESTABLISHED = {
    "one number": Shape([30, 30, 20], numbers=1),
    "telling text": Shape([30, 20, 20], numbers=3, words=1, has_telling_text=True),
    "sparse": Shape([30, 30, 20], numbers=3, words=5, is_sparse=True),
    "named in alerts": Shape([30, 20, 20], numbers=2, has_tags=True, names_causes=True),
    "fifty conditions": Shape([20] * 5, numbers=45, words=5),
}
YOUNG = {
    "four cases": Shape([2, 1, 1], numbers=1),
    "a dozen cases": Shape([5, 4, 3], numbers=3, words=1, has_tags=True),
    "rare causes": Shape([20, 10, 2, 1], numbers=4, words=1),
}


@pytest.mark.parametrize("shape", ESTABLISHED)
def test_a_stated_result_agrees_with_the_diagnosis_that_follows(embedded, shape):
    leads, gaps = zip(*agreements(embedded, Scene(ESTABLISHED[shape], seed=1)), strict=True)
    assert all(leads)
    assert mean(gaps) < 0.05


@pytest.mark.parametrize("shape", YOUNG)
def test_a_stated_result_nearly_always_holds_where_neighbours_vote(embedded, shape):
    leads, gaps = zip(*agreements(embedded, Scene(YOUNG[shape], seed=1)), strict=True)
    assert mean(leads) >= 0.9
    assert mean(gaps) < 0.15


TRIED = [
    {"failed": ["Fix disk"]},
    {"ruled_out": ["disk"]},
    {"findings": ["It is the heap"]},
    {"findings": ["The heap is fine"]},
]


@pytest.mark.parametrize("tried", TRIED, ids=str)
def test_a_stated_result_counts_what_has_been_tried(embedded, tried):
    scene = Scene(Shape([30, 20, 20, 20], numbers=3, words=1, names_causes=True), seed=1)
    scene.past = [case | {"action": f"Fix {case['cause']}"} for case in scene.past]
    leads, gaps = zip(*agreements(embedded, scene, **tried), strict=True)
    assert all(leads)
    assert mean(gaps) < 0.05


def test_stated_ranges_cover_the_clusters_and_leave_out_the_gap_between(embedded):
    draw = random.Random(0)
    seen = {
        cause: [round(draw.gauss(usual, 0.05), 2) for _ in range(count)]
        for cause, usual, count in [("bad deploy", 0.3, 45), ("memory leak", 0.85, 15)]
    }
    embedded.import_cases(
        {"scene": "shop", "text": "slow", "conditions": {"mem": value}, "cause": cause}
        for cause, values in seen.items()
        for value in values
    )
    (check,) = embedded.diagnose("slow").next_checks
    assert {each.cause: each.result for each in check.results} == {
        cause: {"gte": min(values), "lte": max(values)} for cause, values in seen.items()
    }
