import random
import subprocess
import sys
from collections import Counter
from typing import get_args

import numpy as np
import pytest

from casegraph.learning.fitting import data, members, selection
from casegraph.learning.fitting.members import rare_terms, relations
from casegraph.learning.fitting.scene import fit_scene
from casegraph.learning.model.member import PartialPicture
from casegraph.learning.model.members import EVIDENCE, OPINIONS, AnyMember
from casegraph.learning.model.stack import of_incident
from casegraph.learning.similarity import fit_statistics
from casegraph.learning.training_set import Example, Older

SERVICES = ["carts", "orders", "payment"]
NAMES = [member.name for member in get_args(AnyMember)]


def embed(names):
    return np.eye(len(SERVICES), dtype=np.float32)[[SERVICES.index(name) for name in names]]


@pytest.fixture(autouse=True)
def _every_member_takes_part(monkeypatch):
    monkeypatch.setattr(relations, "_FEWEST_NUMBERS", 1)
    monkeypatch.setattr(relations, "_FEWEST_EXAMPLES", 1)
    monkeypatch.setattr(rare_terms, "_FEWEST_TERMS", 1)
    monkeypatch.setattr(rare_terms, "_FEWEST_TERMS_OF_AN_EXAMPLE", 1)


@pytest.fixture(scope="module")
def examples():
    """Synthetic, with something for every member to learn from."""
    draw = random.Random(0)
    return [
        Example(
            text=f"{cause} is {draw.choice(['slow', 'down', 'flapping'])}",
            vector=embed([cause])[0],
            conditions={
                "alerts": [f"{cause} cpu up", f"{draw.choice(SERVICES)} latency up"],
                "load": SERVICES.index(cause) + draw.gauss(0, 0.5),
            }
            | ({"paged": True} if draw.random() < 0.5 else {}),
            cause=cause,
        )
        for cause in SERVICES * 6
    ]


def fitted(examples):
    older = Older(len(examples), Counter(example.cause for example in examples), examples)
    return fit_scene(examples, fit_statistics(examples, latin_only=True), embed, older)


def test_every_listed_logit_is_given_by_exactly_one_member(examples):
    model = fitted(examples)
    stack, encoded = model.stack, model.features.encode(examples[:1])
    assert list(stack.members) == NAMES
    given = [name for member in stack.members.values() for name in member.opinions(encoded)]
    assert sorted(given) == sorted(OPINIONS)
    opinions = of_incident(stack.opinions(encoded), 0)
    picture = PartialPicture(True, encoded.numbers[0], encoded.readings[0], (), opinions)
    assert sorted(stack.evidence(picture).evidence) == sorted(EVIDENCE)


def test_work_begun_without_the_vector_ends_in_the_same_opinions(examples):
    model, question = fitted(examples), examples[0]
    unembedded = model.features.encode([question._replace(vector=np.zeros(3, np.float32))])
    finish = model.stack.begin(unembedded, for_evidence=False)
    finished = finish(model.features.with_vector(unembedded, question))
    for name, opinion in model.stack.opinions(model.features.encode([question])).items():
        assert np.array_equal(finished[name], opinion), name


def test_incidents_that_share_a_text_get_the_same_opinions_from_one_reading_of_it(examples):
    model = fitted(examples)
    incidents = [examples[0]._replace(conditions=each.conditions) for each in examples[:4]]
    encoded = model.features.encode(incidents)
    shared = model.stack.opinions(encoded._replace(distinct_texts=slice(1)))
    for name, opinion in model.stack.opinions(encoded).items():
        assert shared[name] == pytest.approx(opinion, abs=1e-5), name


@pytest.mark.parametrize("name", NAMES)
def test_a_scene_is_learned_without_any_one_member(examples, monkeypatch, name):
    monkeypatch.delitem(members._MODULES, name)
    model = fitted(examples)
    assert name not in model.stack.members
    for example in examples[: len(SERVICES)]:
        for question in (example, example._replace(conditions={})):
            assert model.causes[model.believe(question).probabilities.argmax()] == example.cause


def test_fitting_in_small_pieces_gives_the_same_model(examples, monkeypatch):
    question = examples[0]._replace(text="it is slow")
    whole = fitted(examples).believe(question)
    monkeypatch.setattr(data, "_BATCH", 5)
    monkeypatch.setattr(selection, "_MOST_DENSE_CELLS", 0)
    monkeypatch.setattr(selection, "_BLOCK", 7)
    pieces = fitted(examples).believe(question)
    for name, opinion in whole.opinions.items():
        assert pieces.opinions[name] == pytest.approx(opinion, rel=1e-4, abs=1e-4)


def test_a_gauge_that_is_out_of_step_either_way_is_named():
    """Each gauge follows one load, and stays in its range. A faulty one reads high or low."""
    draw = np.random.default_rng(0)

    def incident(faulty):
        gauges = draw.normal() + 0.03 * draw.normal(size=6)
        gauges[faulty] += draw.choice([-0.4, 0.4])
        conditions = {f"g{at}": value for at, value in enumerate(gauges.tolist())}
        return Example("", np.zeros(0, np.float32), conditions, f"fault {faulty}")

    past, new = ([incident(at % 3) for at in range(90)] for _ in range(2))
    model = fit_scene(past, fit_statistics(past, latin_only=True), None)
    named = [model.causes[model.believe(each).probabilities.argmax()] for each in new]
    assert np.mean([name == each.cause for name, each in zip(named, new, strict=True)]) > 0.9


def test_a_scene_too_small_to_weigh_its_aspects_does_not_load_scipy():
    program = """
import sys
import numpy as np
from casegraph.learning.similarity import fit_statistics
from casegraph.learning.training_set import Example
from casegraph.recall.statistics import FEWEST_QUESTIONS

vector = np.zeros(0, np.float32)
examples = [Example("leak", vector, {"x": n}, "ab"[n % 2]) for n in range(FEWEST_QUESTIONS - 1)]
print(list(fit_statistics(examples, True).scales), "scipy" in sys.modules)
"""
    printed = subprocess.check_output([sys.executable, "-c", program], text=True)
    assert printed == "['x'] False\n"
