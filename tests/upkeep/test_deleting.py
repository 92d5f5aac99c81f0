import pytest
from residue import MARKER, traces
from support import ids

from casegraph.errors import InvalidInputError, NotFoundError

OLD = {"scene": "cooling", "time": "2020-01-01"}
CASES = [{"id": str(n), "text": "leak", "cause": "seal", **OLD} for n in range(3)]
MISTAKE = {"id": "oops", "text": f"leak {MARKER}", "cause": MARKER, **OLD}


@pytest.mark.parametrize("tier", ["hot", "cold"])
def test_a_deleted_episode_leaves_everything_and_may_return(place, tier):
    memory, reader = place.open(), place.open()
    memory.import_cases([*CASES, MISTAKE], cold=tier == "cold")
    assert MARKER in repr(reader.diagnose(MARKER).causes)

    change = memory.delete(episode="oops")
    assert (change.episodes, memory.changes()) == (1, [change])
    assert MARKER not in repr(reader.diagnose("leak"))
    assert traces(place) == []
    assert memory.verify().problems == ()

    assert memory.import_cases([MISTAKE]).added == 1
    assert ids(reader.recall(MARKER, k=1)) == ["oops"]
    assert memory.verify().problems == ()
    memory.erase(episode="oops")
    assert memory.changes()[0].subject is None


def test_deleting_a_scene_lifts_no_tombstone_and_can_be_run_again(memory, monkeypatch):
    memory.import_cases(CASES, cold=True)
    memory.start("leak", id="hot", scene="cooling", conditions={"load": 1})
    memory.start("leak", id="other", scene="power")
    memory.ignore_conditions("cooling", ["load"])
    memory.erase(episode="0")
    with pytest.raises(NotFoundError, match="erased for good"):
        memory.delete(episode="0")
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(memory.parts.references, "erase", lambda erasure: 1 / 0)
        memory.delete(scene="Cooling")
    assert memory.changes()[0].finished is None

    assert memory.delete(scene="Cooling").episodes == 3
    assert [scene.name for scene in memory.scenes()] == ["power"]
    assert (len(memory.changes()), memory.curation().ignored) == (1, {})
    report = memory.import_cases(CASES)
    assert (report.added, report.erased) == (2, 1)
    assert memory.verify().problems == ()


def test_a_deleted_fact_gives_way_to_the_value_before_it(new_place):
    place = new_place()
    memory, reader = place.open(), place.open()
    versions = [memory.facts.add("pool", "size", size) for size in (10, 20, 3000)]
    export = list(memory.facts.export())
    assert reader.facts.search("pool size")[0].value == 3000
    for wrong, left in ((versions[1], 3000), (versions[2], 10)):
        memory.delete(fact=wrong.id)
        assert reader.facts.resolve("pool", "size").value == left
        assert reader.facts.search("pool size")[0].value == left
        assert memory.verify().problems == ()
    memory.facts.import_facts(export)
    assert reader.facts.resolve("pool", "size").value == 3000


def test_a_hidden_or_erased_fact_cannot_be_deleted(embedded):
    fact = embedded.facts.add("ann", "phone", 1, owner="ann", role="hr")
    export = list(embedded.facts.export())
    with pytest.raises(NotFoundError):
        embedded.delete(fact=fact.id, as_roles=[])
    embedded.erase(owner="ann")
    with pytest.raises(NotFoundError):
        embedded.delete(fact=fact.id)
    assert embedded.facts.import_facts(export).erased == 1


@pytest.mark.parametrize("chosen", [{}, {"scene": " "}, {"episode": "0", "scene": "cooling"}])
def test_a_vague_choice_deletes_nothing(embedded, chosen):
    embedded.import_cases(CASES)
    with pytest.raises(InvalidInputError):
        embedded.delete(**chosen)
    assert (embedded.scenes()[0].episodes, embedded.changes()) == (3, [])


def test_raw_telemetry_and_merged_duplicates_go_with_their_episode(new_place):
    place = new_place()
    memory = place.open()
    memory.start("leak", id="twin")
    memory.start("leak", id="oops", topology=[[MARKER, "valve"]]).merge("twin")
    assert memory.delete(episode="oops").episodes == 2
    assert (memory.parts.windows.listing(), traces(place)) == ([], [])
    memory.start("leak", id="oops", topology=[["pump", "valve"]])
    memory.tiers.sweep()
    assert memory.window("oops")
    assert memory.verify().problems == ()
