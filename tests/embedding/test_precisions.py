"""The built-in model has two precisions, and a tenant keeps the one that made its vectors."""

import numpy as np
import pytest

from casegraph import Memory
from casegraph.embedding.embedders import DEFAULT_MODEL, FLOAT_MODEL, load_embedder
from casegraph.errors import EmbedderMismatchError
from casegraph.settings import Settings

CASES = [
    {"id": "pump", "scene": "plant", "text": "The pump has low pressure", "cause": "worn seal"},
    {"id": "fan", "scene": "plant", "text": "The fan rattles at speed", "cause": "loose blade"},
    {"id": "seal", "scene": "plant", "text": "Water drips from the pump", "cause": "worn seal"},
]
LATER = {"id": "belt", "scene": "plant", "text": "The belt squeals", "cause": "loose blade"}
QUESTION = "The pump is losing pressure"


@pytest.fixture(autouse=True)
def no_setting(monkeypatch):
    monkeypatch.delenv("CASEGRAPH_EMBEDDER", raising=False)


def teach(memory):
    memory.import_cases(CASES)
    memory.facts.add("pump", "lowest pressure", "2 bar")


def answers(memory):
    memory.refit("plant")
    return (
        [(each.id, each.score) for each in memory.recall(QUESTION)],
        [(each.cause, each.probability) for each in memory.diagnose(QUESTION).causes],
        [each.similarity for each in memory.facts.search("lowest pressure of the pump")],
    )


def test_the_precisions_give_nearly_the_same_vectors():
    assert Settings.model_fields["embedder"].default == DEFAULT_MODEL
    texts = [case["text"] for case in CASES]
    cosines = np.sum(
        load_embedder(DEFAULT_MODEL).embed(texts) * load_embedder(FLOAT_MODEL).embed(texts), axis=1
    )
    assert ((cosines > 0.98) & (cosines < 0.9999)).all()


def test_each_tenant_keeps_its_precision_until_it_is_reembedded(tmp_path):
    with (
        Memory(tmp_path / "floats", embedder=FLOAT_MODEL, background=False) as floats,
        Memory(tmp_path / "mixed", embedder=FLOAT_MODEL, background=False) as old,
        Memory(tmp_path / "mixed", background=False) as unset,
        unset.for_tenant("new") as new,
    ):
        for memory in (floats, old, new):
            teach(memory)
        for memory in (floats, unset, new):
            memory.import_cases([LATER])
        assert new.parts.space.stored_id().name == DEFAULT_MODEL
        assert answers(unset) == answers(floats) != answers(new)

        assert unset.reembed() == len(CASES) + 1
        assert answers(old) == answers(unset) == answers(new)


def test_the_loser_of_a_race_for_a_new_tenant_writes_the_winners_vectors(tmp_path, monkeypatch):
    with Memory(tmp_path, embedder=FLOAT_MODEL) as winner, Memory(tmp_path) as loser:
        # As if it had looked just before the winner wrote.
        monkeypatch.setattr(loser.parts.space, "stored_id", lambda: None)
        winner.import_cases(CASES)
        loser.start(LATER["text"], scene="plant")
        (found,) = winner.recall(LATER["text"], k=1)
        assert found.parts.embedding == pytest.approx(1, abs=1e-3)


def test_a_vector_that_was_made_ahead_is_dropped_if_the_embedder_has_changed(tmp_path):
    with Memory(tmp_path, background=False) as asker:
        asker.import_cases(CASES)
        with Memory(tmp_path, embedder=FLOAT_MODEL, background=False) as other:
            other.reembed()
        (found,) = asker.recall(CASES[0]["text"], k=1)
        assert found.parts.embedding == pytest.approx(1, abs=1e-3)

        with Memory(tmp_path, embedder="none", background=False) as other:
            other.reembed()
        with pytest.raises(EmbedderMismatchError):
            asker.recall(QUESTION)
