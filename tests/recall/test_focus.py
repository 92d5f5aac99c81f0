"""A scene's vocabulary moves a question's weights. All the cases here are synthetic."""

import random
from dataclasses import replace

import numpy as np
import pytest
from naive_recall import statistics_of
from support import ids

from casegraph.evaluation.metrics import vote
from casegraph.learning import similarity
from casegraph.learning.training_set import Example
from casegraph.recall.focus import focusing
from casegraph.recall.scoring import query_of

SERVICES = ["carts", "orders", "payment", "shipping", "users", "catalogue", "search", "email"]
METRICS = ["cpu", "memory", "disk", "latency", "errors", "threads", "queue", "sockets"]
WORDS = [first + second for first in SERVICES for second in METRICS]
NO_VECTOR = np.zeros(0, np.float32)


def alert_storm(draw, number):
    """The faulty service has half of its alerts firing, and the others have a few."""
    cause = SERVICES[number % len(SERVICES)]
    alerts = [
        f"{service} {metric} up"
        for service in SERVICES
        for metric in METRICS
        if draw.random() < (0.6 if service == cause else 0.15)
    ]
    return {"id": f"e{number}", "conditions": {"alerts": alerts}, "cause": cause}


def ticket(draw, number, cause):
    words = [*draw.sample(WORDS, 10), cause, f"{draw.choice(SERVICES)}-{draw.randrange(999)}"]
    conditions = {"load": draw.gauss(len(cause), 1), "site": draw.choice("abc")}
    return {"id": f"e{number}", "text": " ".join(words), "conditions": conditions, "cause": cause}


def statistics_for(cases):
    examples = [
        Example(case.get("text", ""), NO_VECTOR, case.get("conditions", {}), case["cause"])
        for case in cases
    ]
    return similarity.fit_statistics(examples, latin_only=False)


@pytest.fixture
def with_and_without(new_place, monkeypatch):
    """What `ask` gives on a scene that has learned its vocabulary, and on one that has not."""

    def answers(cases, ask):
        found = []
        for learns in (True, False):
            if not learns:
                monkeypatch.setattr(similarity, "_FEWEST_FOR_A_VOCABULARY", len(cases) + 1)
            memory = new_place().open()
            memory.import_cases(cases)
            (statistics,) = statistics_of(memory).values()
            assert (statistics.vocabulary is not None) == learns
            found.append(ask(memory))
        return found

    return answers


def test_the_nearest_episodes_share_the_cause_more_often(with_and_without):
    draw = random.Random(0)
    cases = [alert_storm(draw, number) for number in range(280)]

    def right_votes(memory):
        return sum(
            vote(each.cause for each in memory.recall(conditions=case["conditions"]))[0]
            == case["cause"]
            for case in cases[80:]
        )

    with_focus, without = with_and_without(cases[:80], right_votes)
    assert with_focus >= without + 15


def test_focus_does_not_change_a_diagnosis(with_and_without):
    draw = random.Random(1)
    cases = [alert_storm(draw, number) for number in range(54)]

    def diagnoses(memory):
        found = [memory.diagnose(conditions=case["conditions"]) for case in cases[48:]]
        return [(each.novelty, each.causes) for each in found]

    with_focus, without = with_and_without(cases[:48], diagnoses)
    assert with_focus == without


def test_an_episode_is_found_by_its_own_words_however_rare_its_cause(embedded):
    draw = random.Random(2)
    causes = SERVICES * 10 + [f"once{number}" for number in range(40)]
    cases = [ticket(draw, number, cause) for number, cause in enumerate(causes)]
    versions = [
        {"id": version, "text": f"carts crash in {version}", "cause": "carts"}
        for version in ("V2.1", "V2.10")
    ]
    embedded.import_cases(cases + versions)
    for case in cases:
        (whole,) = embedded.recall(case["text"], conditions=case["conditions"], k=1)
        assert (whole.id, whole.score) == (case["id"], pytest.approx(1))
        assert ids(embedded.recall(" ".join(case["text"].split()[1::2]), k=1)) == [case["id"]]
    for case in versions:
        assert ids(embedded.recall(f"carts crash {case['id']}", k=1)) == [case["id"]]


@pytest.mark.filterwarnings("error")
def test_weights_stay_positive_and_add_up_to_one_for_any_question():
    draw = random.Random(3)
    cases = [ticket(draw, number, cause) for number, cause in enumerate(SERVICES * 8)]
    statistics = statistics_for(cases)
    values = [1e99, -1e99, 0, 5.5, "a", "unheard of", True, [], ["a", "b", "z"], 2**60]
    for _ in range(200):
        names = draw.sample(["load", "site", "other"], draw.randrange(4))
        conditions = {name: draw.choice(values) for name in names}
        text = draw.choice(["", "?", "冷却泵", draw.choice(cases)["text"]])
        plain = query_of(text, NO_VECTOR, False, conditions, statistics)
        query = focusing(plain, statistics.vocabulary)(plain.vector)
        of_conditions = np.array([each.weight for each in query.conditions])
        of_terms = [each.key_weights for each in query.conditions]
        for weights in filter(len, [query.gram_weights, of_conditions, *of_terms]):
            assert weights.min() > 0
            assert weights.sum() == pytest.approx(1)
        unweighed = {"conditions": (), "gram_weights": None}
        assert repr(replace(query, **unweighed)) == repr(replace(plain, **unweighed))


def test_the_vocabulary_stays_small_with_many_causes():
    draw = random.Random(4)
    cases = [ticket(draw, number, f"cause{number % 300}") for number in range(900)]
    vocabulary = statistics_for(cases).vocabulary
    assert len(vocabulary.prior) < 50
    assert vocabulary.lifts.nbytes + vocabulary.key_coefficients.nbytes <= 400_000


def test_episodes_with_nothing_in_common_teach_no_vocabulary():
    cases = [{"conditions": {"host": f"h{n}"}, "cause": SERVICES[n % 2]} for n in range(60)]
    assert statistics_for(cases).vocabulary is None
