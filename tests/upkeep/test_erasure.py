import os
from pathlib import Path

import pytest
from residue import MARKER, compressed_records, traces
from support import FakeClock, ids, investigate

from casegraph.errors import (
    ColdFileError,
    ConflictError,
    InvalidInputError,
    NotFoundError,
    StoreError,
    StoreUnavailableError,
)


@pytest.mark.parametrize(
    "scope", [{"episode": "secret"}, {"owner": "ann"}, {"all": True}], ids=lambda scope: str(*scope)
)
@pytest.mark.parametrize("tier", ["hot", "cold", "restored"])
def test_an_erased_episode_leaves_no_trace_and_never_returns(place, scope, tier):
    memory, reader, neighbour = (
        place.open(),
        place.open(),
        place.open(tenant=f"{place.settings['tenant']}-2"),
    )
    neighbour.start("leak", id="secret", owner="ann")
    memory.import_cases(
        [{"id": str(n), "text": "leak", "cause": "seal", "time": "2020-01-01"} for n in range(3)]
    )
    secret = memory.start(
        f"leak {MARKER}", id="secret", owner="ann", conditions={"who": MARKER}, time="2020-01-02"
    )
    secret.decide(f"call {MARKER}", id=f"d-{MARKER}").observe("m", MARKER, success=False)
    secret.resolve(f"{MARKER} seal", action=MARKER)
    memory.causes.merge(None, f"{MARKER} seal", "seal")
    old_export = list(memory.export())
    if tier != "hot":
        memory.tiers.rebalance()
        memory.tiers.restore("secret" if tier == "restored" else "0", pin=True)
    assert "secret" in reader.diagnose(MARKER).causes[0].precedents
    assert traces(place)

    receipt = memory.erase(**scope)
    assert (receipt.episodes, traces(place)) == (4 if "all" in scope else 1, [])
    assert not {"secret", "ann"} & set(receipt.model_dump().values())
    assert ids(reader.recall(MARKER)) == ([] if "all" in scope else ["0", "1", "2"])
    assert MARKER not in repr(reader.diagnose("leak"))
    with pytest.raises(NotFoundError):
        reader.get("secret")
    with pytest.raises(ConflictError, match="erased"):
        reader.start("again", id="secret")
    assert reader.import_cases(old_export).erased == receipt.episodes
    assert (traces(place), memory.verify().problems, neighbour.get("secret").text) == (
        [],
        (),
        "leak",
    )


@pytest.mark.parametrize("cold", [False, True])
def test_erasure_and_verify_reach_the_compressed_records_of_a_large_segment(new_place, cold):
    place = new_place(embedder="none")
    memory = place.open()
    case = {"text": "leak", "cause": "seal", "time": "2020-01-01"}
    cases = [{"id": str(n), **case} for n in range(2100)]
    memory.import_cases([*cases, {**case, "id": "secret", "text": f"leak {MARKER}"}], cold=cold)
    assert ids(memory.recall(MARKER, k=1)) == ["secret"]
    files = [path for path in place.settings["home"].rglob("*") if path.is_file()]
    holding = {
        path: path.read_bytes()
        for path in files
        if MARKER.encode() in b"".join(compressed_records(path.read_bytes()))
    }
    assert holding

    memory.erase(episode="secret")
    assert "secret" not in ids(memory.recall(MARKER))
    assert (traces(place), memory.verify().problems) == ([], ())

    # As after a restore of the home from a backup.
    for path, content in holding.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    assert traces(place)
    assert memory.verify().problems or not traces(place)


def test_another_machine_purges_its_cache_before_its_next_answer(new_place, tmp_path):
    place = new_place("neo4j", cold_url=str(tmp_path / "cold"))
    here, there = place.open(home=tmp_path / "here"), place.open()
    here.import_cases(
        [{"id": id, "text": id, "cause": id, "scene": id} for id in (MARKER, "other")], cold=True
    )
    there.diagnose(MARKER, scene=MARKER)
    here.erase(episode=MARKER)
    assert traces(place)
    there.recall("other", scene="other")
    assert traces(place) == list((tmp_path / "cold").rglob(f"*{MARKER}*")) == []


def test_erasing_asks_for_one_subject_and_for_consent(new_place):
    place = new_place()
    memory = place.open()
    investigate(memory)
    for arguments in ({}, {"owner": ""}, {"episode": "inc-1", "all": True}):
        with pytest.raises(InvalidInputError):
            memory.erase(**arguments)
    assert "--yes" in place.run("erase", "--all", stdin="", code=1).stderr
    assert place.json("erase", "--episode", "inc-1", "--yes")[0]["episodes"] == 1
    assert memory.erase(episode="inc-1").episodes == 0


@pytest.mark.parametrize(
    ("settings", "kept"),
    [({}, "01234"), ({"retention_days": 800}, "034"), ({"retention_count": 3}, "0234")],
)
def test_retention_is_off_by_default_and_spares_open_and_pinned_episodes(new_place, settings, kept):
    memory = new_place().open(clock=FakeClock(), **settings)
    memory.import_cases(
        [{"id": str(n), "text": "x", "cause": "c", "time": f"{2022 + n}-01-01"} for n in range(5)],
        cold=True,
    )
    memory.start("x", id="open", time="2000-01-01")
    memory.tiers.restore("0", pin=True)
    memory.tiers.retain()
    assert [line["id"] for line in memory.export()] == [*kept, "open"]


def test_a_cold_folder_that_cannot_be_listed_stops_the_erasure(embedded, monkeypatch):
    embedded.import_cases(
        [{"id": "a", "text": "leak", "time": "2020-01-05", "cause": "seal"}], cold=True
    )
    scandir = os.scandir

    def failing(path):
        if "scene=" in str(path):
            raise OSError(5, "Input/output error")
        return scandir(path)

    monkeypatch.setattr(os, "scandir", failing)
    with pytest.raises(StoreUnavailableError, match="Input/output"):
        embedded.erase(episode="a")


def test_an_erasure_finishes_once_a_lost_file_is_given_up(memory):
    memory.import_cases(
        [{"text": MARKER, "time": f"2020-0{n}-05", "cause": "seal"} for n in (1, 2)], cold=True
    )
    lost, sound = (file.path for file in memory.tiers.files())
    Path(lost).write_bytes(MARKER.encode())
    with pytest.raises(ColdFileError, match="abandon"):
        memory.erase(all=True)
    with pytest.raises(ConflictError):
        memory.tiers.abandon(sound)
    assert (
        memory.tiers.abandon(lost)
        == len(memory.recall(MARKER))
        == memory.erase(all=True).episodes
        == 1
    )
    assert (list(memory.settings.home.rglob("*.parquet")), memory.verify().problems) == ([], ())


@pytest.mark.parametrize("blank", ["", " ", "\t", "\u00a0", "\u3000 "])
def test_no_blank_selector_matches_anything(embedded, blank):
    embedded.import_cases([{"id": "a", "text": "leak", "cause": "seal"}], cold=True)
    embedded.facts.add("pump", "state", "worn")
    calls = [
        lambda: embedded.erase(owner=blank),
        lambda: embedded.erase(episode=blank),
        lambda: embedded.erase(owner=blank, all=True),
        lambda: embedded.tiers.restore(blank),
        lambda: embedded.tiers.restore(scene=blank, since="2000-01-01"),
        lambda: embedded.tiers.restore(since=blank),
        lambda: embedded.tiers.unpin(scene=blank),
        lambda: embedded.tiers.unpin([]),
    ]
    for call in calls:
        with pytest.raises(InvalidInputError):
            call()
    assert (embedded.tiers.stats().cold, len(embedded.facts.history("pump", "state"))) == (1, 1)


@pytest.mark.parametrize(
    ("asked", "meant"), [("alice", "Alice"), ("bob", "Bob"), ("caro", "Carol")]
)
def test_an_owner_who_has_nothing_is_an_error_that_suggests_a_name(memory, asked, meant):
    memory.start("leak", owner="Alice")
    memory.import_cases([{"text": "leak", "cause": "seal", "owner": "Bob"}], cold=True)
    memory.facts.add("pump", "state", "worn", owner="Carol")
    with pytest.raises(NotFoundError, match=f"Nothing matched.*Did you mean '{meant}'"):
        memory.erase(owner=asked)
    receipt = memory.erase(owner=meant)
    assert receipt.episodes + receipt.facts == 1
    assert memory.erase(owner=meant).finished


def test_a_model_goes_with_an_episode_that_has_left_its_scene(place, memory):
    memory.import_cases(
        [{"id": id, "scene": "old", "text": "leak", "cause": id} for id in (MARKER, "seal")]
    )
    memory.diagnose("leak", scene="old")
    memory.import_cases([{"id": MARKER, "scene": "new", "text": "leak"}], update=True)
    assert any(name.startswith("diagnosis-") for name in traces(place))
    memory.erase(episode=MARKER)
    assert traces(place) == []


@pytest.mark.parametrize("cold", [False, True])
def test_an_alias_stays_while_another_episode_has_its_wording(memory, cold):
    causes = {"a": "seal worn", "b": "seal worn", "c": "seal"}
    memory.import_cases(
        [{"id": id, "text": "leak", "cause": causes[id]} for id in causes], cold=cold
    )
    memory.causes.merge(None, "seal worn", "seal")
    memory.erase(episode="a")
    assert memory.curation().aliases == {"default": {"seal worn": "seal"}}
    memory.erase(episode="b")
    assert memory.curation().aliases == {}


def test_a_receipt_lists_only_what_was_inspected(embedded, monkeypatch):
    for id in "abc":
        embedded.start("leak", id=id, owner=id).resolve("seal")
    assert {"facts", "access log"}.isdisjoint(embedded.erase(episode="a").checked)
    embedded.facts.add("pump", "state", "worn")
    embedded.diagnose("leak")
    assert {"facts", "access log", "caches and models"} <= set(embedded.erase(owner="b").checked)

    embedded.diagnose("leak")
    monkeypatch.setattr(embedded.parts.cold, "_drop_erased", lambda state: None)
    with pytest.raises(StoreError, match=r"not complete\. The cache file"):
        embedded.erase(episode="c")


def test_a_folder_that_a_killed_mover_left_empty_goes(new_place):
    place = new_place()
    memory = place.open()
    memory.start("leak", id="a", scene=MARKER)
    tenant = memory.settings.home / "cold" / f"tenant={memory.tenant}"
    (tenant / f"scene={MARKER}" / "year=2020").mkdir(parents=True)
    memory.erase(episode="a")
    assert traces(place) == []
