"""What `EpisodeStore` promises, on every store."""

from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest

from casegraph.graph_model import steps
from casegraph.graph_model.inputs import Case, GivenDecision
from casegraph.settings import load_settings
from casegraph.stores.open_store import open_store
from casegraph.stores.store import Commit, Entry, EpisodeWrite, Head, StoredEpisode, Wanted

NOW = datetime(2026, 1, 1, tzinfo=UTC)


@pytest.fixture
def store(place):
    opened = open_store(load_settings(**place.settings))
    yield opened
    opened.close()


@pytest.fixture
def tenant(place):
    return place.settings["tenant"]


def put(store, tenant, id, decision=None):
    def change(snapshot):
        before = snapshot.episodes[id].episode() if id in snapshot.episodes else None
        after = before or steps.open_episode(Case(text="冷却 \0 text"), id, "hash", NOW)
        if decision:
            after = steps.decide(after, GivenDecision(text="act"), decision, NOW)
        seq = snapshot.head.seq + 1
        stored = StoredEpisode(
            id, after.scene, seq, 2**62 + seq, "model", after.to_record(), bytes(range(256))
        )
        return Commit(Head(seq, 2**62), [EpisodeWrite(stored, after, before)])

    store.transact(tenant, Wanted(episodes=[id]), change)


def test_an_unknown_tenant_is_empty(store, tenant):
    assert store.head(tenant) == Head(0, 0)
    found = store.read(tenant, Wanted(["a"], ["d"], ["k"]))
    assert (found.episodes, found.decisions, found.entries) == ({}, {}, {})
    assert not store.changes(tenant, 0, 10).episodes


def test_what_is_committed_comes_back_unchanged(store, tenant):
    put(store, tenant, "a")
    stored = store.read(tenant, Wanted(["a", "absent"])).episodes["a"]
    assert stored[:5] == ("a", "default", 1, 2**62 + 1, "model")
    assert (stored.vectors, stored.episode().text) == (bytes(range(256)), "冷却 \0 text")
    assert store.head(tenant) == Head(1, 2**62)


def test_a_cold_files_worth_of_ids_is_looked_up_at_once(store, tenant):
    put(store, tenant, "case-00007")
    for first, stored in (0, ["case-00007"]), (40_000, []), (100_000, []):
        ids = [f"case-{number:05}" for number in range(first, first + 32_768)]
        assert list(store.read(tenant, Wanted(ids)).episodes) == stored


def test_a_decision_leads_to_its_episode(store, tenant):
    put(store, tenant, "a", decision="d")
    found = store.read(tenant, Wanted(decisions=["d", "a#0", "absent"]))
    assert (found.decisions, list(found.episodes)) == ({"d": "a"}, ["a"])


def test_changes_hold_each_episode_once_at_its_latest_number(store, tenant):
    for id in "abca":
        put(store, tenant, id)
    assert [(each.id, each.seq) for each in store.changes(tenant, 0, 10).episodes] == [
        ("b", 2),
        ("c", 3),
        ("a", 4),
    ]
    assert [each.id for each in store.changes(tenant, 2, 1).episodes] == ["c"]


def test_tenants_share_nothing(store, tenant):
    put(store, tenant, "a", decision="d")
    store.transact(tenant, Wanted(), lambda _: Commit(Head(2, 0), entries=[Entry("k", 2, 1, "{}")]))
    for other in (tenant.upper(), tenant + " "):
        found = store.read(other, Wanted(["a"], ["d"], ["k"]))
        changes = store.changes(other, 0, 10)
        assert not any(
            [found.episodes, found.decisions, found.entries, changes.episodes, changes.entries]
        )


def test_an_error_in_the_change_leaves_the_lock_free(store, tenant):
    with pytest.raises(ZeroDivisionError):
        store.transact(tenant, Wanted(), lambda _: 1 / 0)
    put(store, tenant, "a")
    assert store.head(tenant).seq == 1


def test_the_lock_is_taken_before_anything_is_read(store, tenant):
    def increment(snapshot):
        count = int(snapshot.entries["n"].body) if snapshot.entries else 0
        seq = snapshot.head.seq + 1
        return Commit(Head(seq, 0), entries=[Entry("n", seq, 0, str(count + 1))])

    with ThreadPoolExecutor(4) as pool:
        list(
            pool.map(lambda _: store.transact(tenant, Wanted(entries=["n"]), increment), range(200))
        )
    assert store.changes(tenant, 0, 1).entries == [Entry("n", 200, 0, "200")]
