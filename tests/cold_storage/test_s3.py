import os
import sqlite3
from contextlib import closing
from functools import partial
from urllib.parse import urlsplit

import pytest
from relay import Relay
from servers import HOST, s3_client
from support import ids, investigate

from casegraph.errors import ColdFileError, InvalidInputError, StoreUnavailableError


def case(id, **fields):
    return {"id": id, "text": f"leak {id}", "time": "2020-01-05", "cause": "seal", **fields}


def objects(place):
    """Every key under the tenant's prefix, with the markers of folders."""
    from pyarrow import fs

    selector = fs.FileSelector(
        f"cold/memory/tenant={place.settings['tenant']}", allow_not_found=True, recursive=True
    )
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
    before, ranked = (
        list(memory.export()),
        [(each.id, each.score) for each in memory.recall("leak a")],
    )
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
    assert (list(memory.export()), memory.verify().problems, memory.verify().notes) == (
        before,
        (),
        (),
    )


def test_an_erasure_leaves_no_object_of_its_episodes(bucket):
    memory = bucket.open()
    memory.import_cases(
        [case("a", owner="kim"), case("b"), case("c", owner="kim", scene="private")], cold=True
    )
    before = files(bucket)
    assert memory.erase(owner="kim").episodes == 2
    assert (len(files(bucket)), set(files(bucket)) & set(before)) == (1, set())
    assert [path for path in files(bucket) if "private" in path] == []
    assert (ids(bucket.open().recall("leak")), memory.verify().problems) == (["b"], ())
    memory.erase(all=True)
    assert files(bucket) == []


def test_any_scene_name_is_a_safe_key(bucket):
    scenes = ["../A b/c=%冷", "..", "a+b?c#d&e", "%2F", "冷" * 200, "back\\slash", "Case"]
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
    assert (
        sorted(ids(memory.recall("leak"))),
        memory.tiers.stats().hot,
        memory.verify().problems,
    ) == (
        ["a", "b"],
        1,
        (),
    )


@pytest.mark.parametrize("use", ["get", "verify"])
def test_a_stalled_download_ends_at_the_deadline(bucket, use):
    bucket.open().import_cases([case("a")], cold=True)
    with Relay(urlsplit(bucket.settings["cold_endpoint"]).port) as relay:
        memory = bucket.open(cold_endpoint=f"http://{HOST}:{relay.port}", read_timeout=1)
        assert memory.get("a").cause == "seal"
        relay.stall = b"GET /cold/memory/"
        with pytest.raises(StoreUnavailableError, match="did not answer in"):
            memory.get("a") if use == "get" else memory.verify()
        relay.stall = None
        assert memory.get("a").cause == "seal"


def test_a_missing_bucket_is_neither_empty_nor_a_lost_file(bucket):
    memory = bucket.open()
    memory.import_cases([case("a")], cold=True)
    memory.import_cases([case("b")])
    for use in ("get", "abandon", "rebalance", "sweep"):
        mistyped = bucket.open(cold_url="s3://clod/memory")
        uses = {
            "get": partial(mistyped.get, "a"),
            "abandon": partial(mistyped.tiers.abandon, files(bucket)[0]),
            "rebalance": mistyped.tiers.rebalance,
            "sweep": mistyped.tiers.sweep,
        }
        with pytest.raises(StoreUnavailableError, match="s3://clod does not exist"):
            uses[use]()
    (cold,) = [check for check in mistyped.check() if check.part == "cold"]
    assert not cold.ok and "does not exist" in cold.detail
    assert sorted(ids(memory.recall("leak"))) == ["a", "b"]


def test_metadata_is_off_only_while_the_client_is_made(bucket, monkeypatch):
    from pyarrow import fs

    real, made_with = fs.S3FileSystem, []

    def watched(**options):
        # This comes first, so that a mistake fails the test before any address is asked.
        assert os.environ["AWS_EC2_METADATA_DISABLED"] == "true"
        made_with.append(options["access_key"])
        return real(**options)

    monkeypatch.setattr(fs, "S3FileSystem", watched)
    monkeypatch.delenv("AWS_EC2_METADATA_DISABLED")
    before = dict(os.environ)
    bucket.open().import_cases([case("a")], cold=True)
    assert made_with == [bucket.settings["cold_access_key"]]
    assert dict(os.environ) == before


def test_one_key_without_the_other_is_refused(new_place, s3_server, monkeypatch):
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY", raising=False)
    memory = new_place(**s3_server | {"cold_secret_key": None}).open()
    with pytest.raises(InvalidInputError, match="CASEGRAPH_COLD_SECRET_KEY"):
        memory.tiers.sweep()
