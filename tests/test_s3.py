import sqlite3
from contextlib import closing

import pytest
from servers import s3_client
from support import ids, investigate

from casegraph.errors import ColdFileError, StoreUnavailableError


def case(id, **fields):
    return {"id": id, "text": f"leak {id}", "time": "2020-01-05", "cause": "seal", **fields}


def objects(place):
    """Every key under the tenant's prefix, with the markers of folders."""
    from pyarrow import fs

    selector = fs.FileSelector(f"cold/memory/tenant={place.settings['tenant']}", allow_not_found=True, recursive=True)
    return s3_client(place.settings).get_file_info(selector)


def files(place):
    return sorted(f"s3://{each.path}" for each in objects(place) if each.is_file)


@pytest.fixture
def bucket(new_place, s3_server):
    return new_place(sweep_hours=0, **s3_server)


@pytest.mark.parametrize("store", ["sqlite", "neo4j"])
def test_archive_recall_restore_compact_and_sweep(new_place, s3_server, store, tmp_path):
    place = new_place(store, sweep_hours=0, **s3_server)
    memory = place.open()
    investigate(memory, time="2020-01-05")
    memory.import_cases([case("a"), case("b")])
    before, ranked = list(memory.export()), [(each.id, each.score) for each in memory.recall("leak a")]
    assert memory.tiers.rebalance().archived == 3
    assert files(place) == sorted(file.path for file in memory.tiers.files()) != []

    home = tmp_path / "fresh"
    home.mkdir()
    if store == "sqlite":
        with closing(sqlite3.connect(memory.settings.home / "episodes.db")) as db:
            db.execute("VACUUM INTO ?", [str(home / "episodes.db")])
    fresh = place.open(home=home)
    assert [(each.id, each.score) for each in fresh.recall("leak a")] == ranked
    assert list(fresh.export()) == before

    assert memory.tiers.restore("a") == memory.tiers.rebalance().archived == 1
    assert memory.tiers.compact() == memory.tiers.sweep().deleted == 2
    assert files(place) == sorted(file.path for file in memory.tiers.files())
    assert (list(memory.export()), memory.verify().problems, memory.verify().notes) == (before, (), ())


def test_an_erasure_leaves_no_object_of_its_episodes(bucket):
    memory = bucket.open()
    memory.import_cases([case("a", owner="kim"), case("b"), case("c", owner="kim", scene="private")], cold=True)
    before = files(bucket)
    assert memory.erase(owner="kim").episodes == 2
    assert (len(files(bucket)), set(files(bucket)) & set(before)) == (1, set())
    assert [path for path in files(bucket) if "private" in path] == []
    assert (ids(bucket.open().recall("leak")), memory.verify().problems) == (["b"], ())
    memory.erase(all=True)
    assert files(bucket) == []


def test_any_scene_name_is_a_safe_key(bucket):
    scenes = ["../A b/c=%冷", "..", "a+b?c#d&e", "%2F", "冷" * 200, "back\\slash", "Case", "case"]
    memory = bucket.open()
    memory.import_cases([case(str(n), scene=scene) for n, scene in enumerate(scenes)], cold=True)
    assert [memory.get(str(n)).scene for n in range(len(scenes))] == scenes
    assert files(bucket) == sorted(file.path for file in memory.tiers.files())
    assert (memory.tiers.sweep().unknown, memory.verify().problems) == ((), ())


@pytest.mark.parametrize("damage", ["missing", "corrupt"])
def test_a_damaged_object_is_named(bucket, damage):
    memory, client = bucket.open(), s3_client(bucket.settings)
    memory.import_cases([case("a")], cold=True)
    (path,) = files(bucket)
    if damage == "missing":
        client.delete_file(path.removeprefix("s3://"))
    else:
        with client.open_output_stream(path.removeprefix("s3://")) as stream:
            stream.write(b"something else")
    for use in (lambda: bucket.open().recall("leak"), lambda: memory.get("a")):
        with pytest.raises(ColdFileError, match=f"{path} is {damage}"):
            use()
    assert path in memory.verify().problems[0]


def test_wrong_keys_are_an_error_that_loses_nothing(bucket):
    memory, wrong = bucket.open(), bucket.open(cold_secret_key="not-the-secret")
    memory.import_cases([case("a")], cold=True)
    memory.import_cases([case("b")])
    for use in (lambda: wrong.get("a"), wrong.tiers.rebalance, wrong.tiers.sweep):
        with pytest.raises(StoreUnavailableError, match="s3://cold/memory") as raised:
            use()
        assert "not-the-secret" not in str(raised.value)
    assert (sorted(ids(memory.recall("leak"))), memory.tiers.stats().hot, memory.verify().problems) == (
        ["a", "b"],
        1,
        (),
    )
