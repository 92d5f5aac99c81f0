"""No page, read or transaction is larger than a server can hold, whoever asks for it."""

import random

import pytest
from support import FakeClock

from casegraph.stores import neo4j_store, neo4j_weight, sql_store, sqlite_store, store
from casegraph.stores.paging import in_batches, pages
from casegraph.stores.store import TooLargeError, Wanted

BUDGET = 30_000
IDS = [f"e{number:02}" for number in range(12)]


@pytest.fixture
def small_budget(monkeypatch):
    """So that episodes of 10 KB stand in for those of megabytes."""
    for module in (store, sqlite_store, neo4j_store, sql_store):
        monkeypatch.setattr(module, "BATCH_BYTES", BUDGET)


def cases(word="leak", **fields):
    shared = {"time": "2020-01-05", "cause": "seal", "owner": "ann", **fields}
    return [{"id": id, "text": f"{id} " + f"{word} " * 2000, **shared} for id in IDS]


def test_pages_are_cut_by_bytes_and_hold_everything_once(memory, small_budget):
    memory.import_cases(cases())
    found = list(pages(memory.parts.store, memory.tenant))
    assert [stored.id for page in found for stored in page.episodes] == IDS
    assert [page.more for page in found] == [True] * (len(found) - 1) + [False]
    assert all(sum(stored.size for stored in page.episodes[:-1]) < BUDGET for page in found)


def test_a_large_batch_is_refused_but_one_large_episode_is_not(memory, small_budget):
    memory.import_cases([*cases(), {"id": "huge", "text": "leak " * BUDGET}])
    with pytest.raises(TooLargeError):
        memory.parts.store.read(memory.tenant, Wanted(IDS))
    found = memory.parts.store.read(memory.tenant, Wanted(["huge", "absent"]))
    assert found.episodes["huge"].size > BUDGET


@pytest.mark.parametrize("word", ["leak", "泄漏"])
def test_every_operation_works_on_more_than_one_batch(place, small_budget, word):
    memory = place.open(clock=FakeClock())
    assert memory.import_cases(cases(word)).added == len(IDS)
    assert len(place.open().recall(word, k=20)) == len(IDS)
    assert memory.import_cases(cases(word, action="tighten"), update=True).updated == len(IDS)
    memory.causes.merge("default", ["seal"], into="worn seal")
    memory = place.open(clock=FakeClock(), embedder="none")
    assert memory.reembed() == len(IDS)
    assert memory.tiers.rebalance().archived == len(IDS)
    memory.causes.merge("default", ["worn seal"], into="old seal")
    memory.tiers.rebalance()
    assert memory.tiers.restore(IDS) == len(IDS)
    assert {memory.get(id).cause for id in IDS} == {"old seal"}
    assert memory.verify().problems == ()
    assert memory.erase(owner="ann").episodes == len(IDS)
    assert not place.open(embedder="none").recall(word)


def test_a_large_graph_from_small_records_is_written_in_parts(new_place, monkeypatch):
    monkeypatch.setattr(neo4j_weight, "MOST_WEIGHT", 50)
    memory = new_place("neo4j").open()
    assert memory.import_cases(cases()).added == len(IDS)
    assert memory.erase(owner="ann").episodes == len(IDS)


def test_an_episode_too_large_to_draw_is_stored_whole(new_place, monkeypatch):
    monkeypatch.setattr(neo4j_weight, "MOST_WEIGHT", 100)
    place = new_place("neo4j")
    memory = place.open()
    episode = memory.start("leak", id="a")
    evidence = [{"source_type": "api", "source_id": "scada"}]
    for number in range(8):
        step = episode.decide("look", conditions={f"c{number}": 1}, evidence=evidence)
    step.observe("flow", 1)
    episode.resolve("seal")

    last = place.open().get("a").decisions[-1]
    assert (len(last.conditions), len(last.evidence), len(last.outcomes)) == (8, 1, 1)
    assert place.cypher(
        """MATCH (e:Episode {tenant: $t})
           RETURN e.abridged,
                  COUNT { (e)-[:HAS_DECISION]->() }, COUNT { (e)-->()-[:BASED_ON]->() }"""
    ) == [[True, 9, 4]]
    assert memory.verify().problems == ()


def test_an_audit_reaches_past_its_first_page(new_place, monkeypatch):
    monkeypatch.setattr(neo4j_store, "_AUDITED_NODES", 5)
    place = new_place("neo4j")
    memory = place.open()
    memory.import_cases(cases())
    place.cypher("MATCH (:Episode {tenant: $t})-[link:CAUSED_BY]->() DELETE link")
    assert len(memory.parts.store.audit(memory.tenant)) == len(IDS)


def test_batches_cover_each_item_once_whatever_is_refused():
    def work(batch):
        if len(batch) > 1 and sum(batch) > 100:
            raise TooLargeError
        return batch

    draw = random.Random(0)
    for _ in range(200):
        sizes = [draw.choice([1, 1, 30, 500]) for _ in range(draw.randrange(60))]
        most = draw.randint(1, 20)
        batches = list(in_batches(sizes, work, most))
        assert [size for batch in batches for size in batch] == sizes
        assert all(0 < len(batch) <= most for batch in batches)
