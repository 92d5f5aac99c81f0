import pytest
from support import ids, write_lines

from casegraph.errors import InvalidInputError, NotFoundError

OLD = {"scene": "colling", "time": "2020-01-01", "text": "leak", "cause": "seal"}
CASES = [{**OLD, "conditions": {"temp": n, "rack": "a"}} for n in range(3)]
RULE = {
    "id": "hot",
    "scenes": ["colling"],
    "when": "conditions.temp > 5",
    "suggestion": "Cool it",
    "examples": {"fires": [{"conditions": {"temp": 9}}], "silent": [{"conditions": {"temp": 1}}]},
}


def test_all_follows_a_rename_and_old_names_make_no_duplicates(place):
    memory, other = place.open(), place.open()
    memory.import_cases(CASES, cold=True)
    memory.start("drip", id="hot", scene="colling").check("temp", 7)
    memory.causes.merge("colling", ["seal"], "worn seal")
    memory.costs.set("colling", {"temp": 4})
    memory.ignore_conditions("colling", ["rack"])
    memory.rules.apply([RULE])
    memory.facts.add("pump", "limit", 1, scene="colling")
    export, facts = list(memory.export()), list(memory.facts.export())
    other.diagnose("leak", scene="colling")

    change = memory.rename_scene("Colling", "cooling")
    assert (change.episodes, change.facts) == (4, 1)
    assert memory.rename_condition("cooling", "temp", "heat").episodes == 4
    memory.rename_condition("cooling", "rack", "bay")
    assert memory.tiers.stats().scenes == {"cooling": {"hot": 1, "cold": 3}}
    assert other.costs.get("cooling") == {"heat": 4}
    assert other.curation().ignored == {"cooling": ("bay",)}

    curation = other.curation()
    assert other.import_cases(CASES).unchanged == 3
    assert other.import_cases(export).unchanged == 4
    assert other.facts.import_facts(facts).unchanged == 1
    assert other.curation() == curation
    assert other.facts.add("pump", "limit", 2, scene="colling").version == 2
    assert other.facts.resolve("pump", "limit", scenes="colling").fact.scene == "cooling"
    late = other.start("leak", scene="colling", conditions={"Temp": 9})
    late.decide("Wait").observe("m", 1)
    late.resolve("seal")
    assert (late.get().conditions, late.get().cause) == ({"heat": 9}, "worn seal")
    assert "Cool it" in [each.suggestion for each in late.get().all_reflections]
    assert [(each.name, each.conditions) for each in other.scenes()] == [
        ("cooling", ("bay", "heat"))
    ]
    assert ids(other.recall("leak", scene="colling", where={"temp": {"gt": 8}})) == [late.id]
    by_old = other.diagnose("leak", scene="colling", conditions={"temp": 1})
    by_new = other.diagnose("leak", scene="cooling", conditions={"heat": 1})
    assert (by_old.causes, by_old.warnings) == (by_new.causes, by_new.warnings)
    assert memory.verify().problems == ()


def test_the_new_names_value_wins_where_a_step_gave_both(embedded):
    embedded.start("a", id="both", conditions={"heat": 1, "temp": 2})
    embedded.start("a", id="later", conditions={"heat": 1}).check("temp", 3)
    embedded.rename_condition(None, "temp", "heat")
    assert embedded.get("both").conditions == {"heat": 1}
    assert [step.conditions for step in embedded.get("later").decisions] == [
        {"heat": 1},
        {"heat": 3},
    ]
    assert embedded.start("a", conditions={"heat": 4, "temp": 5}).get().conditions == {"heat": 4}


def test_scenes_merge_respell_and_rename_back(embedded):
    for number, scene in enumerate(["a", "b"]):
        embedded.start("leak", scene=scene)
        embedded.facts.add("pump", "limit", number, scene=scene)
    for old, new in (("b", "a"), ("a", "A"), ("A", "b")):
        embedded.rename_scene(old, new)
        assert [(each.name, each.episodes) for each in embedded.scenes()] == [(new, 2)]
        assert embedded.facts.resolve("pump", "limit", scenes=new).value == 1
        assert embedded.verify().problems == ()
    assert embedded.start("leak", scene="a").get().scene == "b"


def test_an_interrupted_rename_is_finished_by_running_it_again(embedded, monkeypatch):
    embedded.import_cases(CASES, cold=True)
    embedded.start("drip", scene="colling")
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(embedded.parts.mover, "rewrite", lambda *_, **__: 1 / 0)
        embedded.rename_scene("colling", "cooling")
    embedded.rename_scene("colling", "cooling")
    assert [(each.name, each.episodes) for each in embedded.scenes()] == [("cooling", 4)]
    assert [bool(change.finished) for change in embedded.changes()] == [True]
    with pytest.raises(NotFoundError):
        embedded.delete(scene="colling")
    with pytest.raises(InvalidInputError, match="now named"):
        embedded.rename_scene("colling", "other")


def test_former_names_go_with_the_last_episode_that_is_erased(embedded):
    embedded.start("a", id="only", scene="ann", conditions={"x": 1})
    embedded.rename_condition("ann", "x", "y")
    embedded.rename_scene("ann", "bob")
    embedded.erase(episode="only")
    assert {change.subject for change in embedded.changes()} == {None}
    assert embedded.start("a", scene="ann").get().scene == "ann"


def tickets(scene, names):
    """Without ids. The last two are equal."""
    conditions = [{name: number + at for at, name in enumerate(names)} for number in (1, 2, 3, 3)]
    return [{"scene": scene, "text": "leak", "conditions": each} for each in conditions]


def test_rows_without_ids_are_known_under_old_and_new_names(memory, tmp_path):
    memory.import_cases(tickets("default", ["temp", "p"]))
    memory.erase(episode=next(each["id"] for each in memory.export()))
    memory.tiers.rebalance()
    memory.rename_scene("default", "cooling")
    memory.rename_condition("cooling", "temp", "heat")
    memory.rename_condition("cooling", "heat", "temperature")
    memory.rename_condition("cooling", "p", "pressure")
    file = tmp_path / "tickets.jsonl"
    for scene, names in (("cooling", ["temperature", "pressure"]), ("default", ["heat", "p"])):
        write_lines(file, tickets(scene, names))
        for source in (file, tickets(scene, names)):
            report = memory.import_cases(source)
            assert (report.added, report.unchanged, report.erased) == (0, 3, 1)

    late = {"scene": "cooling", "text": "leak", "conditions": {"temperature": 9}}
    assert memory.import_cases([late]).added == 1
    assert memory.import_cases([late | {"conditions": {"temp": 9}}]).added == 0


def test_rows_without_ids_are_known_after_every_column_was_renamed(embedded):
    embedded.import_cases(tickets("cooling", "abcdefg"))
    for name in "abcdefg":
        embedded.rename_condition("cooling", name, f"sensor {name}")
    renamed = tickets("cooling", [f"sensor {name}" for name in "abcdefg"])
    assert embedded.import_cases(renamed).unchanged == 4
