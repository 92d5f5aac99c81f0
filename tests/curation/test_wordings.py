"""The pairs here are synthetic and model-labelled."""

import json
from pathlib import Path

import numpy as np
import pytest

from casegraph.curation.paraphrases import in_usual_words
from casegraph.curation.wordings import Merge, suggest_merges
from casegraph.embedding.embedders import DEFAULT_MODEL, load_embedder

VARIANTS = [
    ("Sensor drift", "sensor-drift."),
    ("sensor drift", "the sensor has drifted"),
    ("bearing wear", "worn out bearings"),
    ("clogged filter", "filter blockage"),
    ("cavitation", "cavitaton"),
    ("sensor drift", "sensro drift"),
    ("pump P-7 seal leak", "leaking seal on pump P7"),
    ("pump won't start", "pump does not start"),
    ("轴承磨损", "轴承磨损。"),
]
DISTINCT = [
    ("carts-0", "carts-1"),
    ("carts-0", "carts-db-0"),
    ("fault 1", "fault 11"),
    ("firmware V2.1", "firmware V2.10"),
    ("pump A seal leak", "pump B seal leak"),
    ("offset -5", "offset 5"),
    ("pump 1 valve 2", "pump 2 valve 1"),
    ("oil pressure high", "oil pressure low"),
    ("high flow low head", "low flow high head"),
    ("internal corrosion", "external corrosion"),
    ("valve seated", "valve not seated"),
    ("heater stuck on", "heater stuck off"),
    ("rotor balanced", "rotor unbalanced"),
    ("overvoltage", "undervoltage"),
    ("oil in water", "water in oil"),
    ("motor fault", "rotor fault"),
    ("heater leak", "header leak"),
    ("pump seal leak", "valve seal leak"),
    ("轴承磨损", "叶轮磨损"),
    ("?", "!"),
]


@pytest.mark.parametrize("pair", VARIANTS)
def test_variants_are_grouped_without_a_model(pair):
    (merge,) = suggest_merges({pair[1]: 1, pair[0]: 3}, None)
    assert (merge.into, merge.wordings, merge.episodes) == (pair[0], (pair[1],), 4)


@pytest.mark.parametrize("pair", DISTINCT)
def test_distinct_causes_stay_apart_even_when_a_model_cannot_tell_them_apart(pair):
    assert suggest_merges(dict.fromkeys(pair, 1), np.array([[1, 0], [0.99, 0.141]])) == []


def test_paraphrases_do_not_chain_and_order_does_not_matter():
    counts = {"disk full": 5, "disk volume full": 2, "disk volume quota full": 1}
    vectors = np.array([[np.cos(angle), np.sin(angle)] for angle in (0, 0.5, 1)])
    expected = [
        Merge(into="disk full", wordings=("disk volume full",), episodes=7, similarity=0.878)
    ]
    assert suggest_merges(counts, vectors) == expected
    assert suggest_merges(dict(reversed(counts.items())), vectors[::-1]) == expected


def test_the_most_central_of_equally_common_wordings_is_kept():
    vectors = np.array([[np.cos(angle), np.sin(angle)] for angle in (0, 0.2, 0.4)])
    assert (
        suggest_merges({"seal leak": 1, "leaking seal": 1, "seal leaks": 1}, vectors)[0].into
        == "leaking seal"
    )
    assert suggest_merges({}, None) == []


def test_the_causes_of_the_public_sets_stay_apart(public_cases):
    for file in public_cases.glob("*/past.jsonl"):
        counts = {
            json.loads(line)["cause"]: 1 for line in file.read_text(encoding="utf-8").splitlines()
        }
        assert suggested(counts, load_embedder(DEFAULT_MODEL)) == []


def suggested(counts, embedder):
    vectors = embedder.embed([in_usual_words(each) for each in counts])
    return suggest_merges(counts, vectors, reduced=in_usual_words)


def test_most_paraphrases_are_joined_and_no_different_causes():
    embedder = load_embedder(DEFAULT_MODEL)
    lines = (Path(__file__).parents[1] / "samples" / "cause_wordings.txt").read_text().splitlines()

    def joined(sign):
        pairs = [line.split(sign) for line in lines if sign in line and not line.startswith("#")]
        return [pair for pair in pairs if suggested(dict.fromkeys(pair, 1), embedder)]

    assert joined(" | ") == []
    assert len(joined(" = ")) >= 44
