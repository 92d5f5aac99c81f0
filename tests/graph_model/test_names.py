"""Names that differ only in case or spacing are one, shown as first spelled."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from fastapi.testclient import TestClient
from serving import bearer, ok, token_for

from casegraph.api.http.app import create_app
from casegraph.core.names import name_key
from casegraph.errors import NotFoundError
from casegraph.graph_model.spellings import ALL_KEYS, LISTED_KEY
from casegraph.stores.store import Wanted

HISTORY = [
    {"scene": "checkout", "text": "slow", "conditions": {"DB pool": 0.98}, "cause": "Pool full"},
    {"scene": "checkout", "text": "slow", "conditions": {"DB pool": 0.1}, "cause": "bad deploy"},
]


def summary(memory):
    return [(scene.name, scene.episodes, scene.conditions) for scene in memory.scenes()]


def test_spacing_counts_only_between_digits():
    assert name_key(" Load (%)") == name_key("load(%)") == name_key("ＬＯＡＤ\u00a0(%)")
    assert name_key("rack 1  12") == name_key("Rack1 12") != name_key("rack 11 2")
    assert name_key("db pool") != name_key("db_pool")


def test_every_write_takes_the_first_spelling(place):
    place.open().import_cases(HISTORY)
    memory = place.open()
    episode = memory.start("slow", scene="Checkout ", conditions={"db  pool": 0.5})
    episode.decide("look", conditions={"DB POOL": 0.97})
    episode.propose("BAD DEPLOY")
    episode.resolve("pool  FULL")
    memory.import_cases([{"conditions": {"dbpool": 1}, "cause": "pool full"}], scene="CHECKOUT")
    stored = episode.get()
    assert (stored.scene, stored.cause) == ("checkout", "Pool full")
    assert stored.decisions[1].conditions == {"DB pool": 0.97}
    assert stored.proposals[0].cause == "bad deploy"
    assert summary(memory) == [("checkout", 4, ("DB pool",))]
    assert [(each.name, each.episodes) for each in memory.causes.list("CheckOut")] == [
        ("Pool full", 3),
        ("bad deploy", 1),
    ]


def test_every_question_finds_any_spelling(embedded):
    embedded.import_cases(HISTORY)
    found = embedded.diagnose("slow", scene="CHECKOUT", conditions={"db Pool": "98%"})
    assert (found.scene, found.causes[0].cause, found.warnings) == ("checkout", "Pool full", ())
    assert [each.cause for each in embedded.recall(where={"db pool": {"lt": 0.5}})] == [
        "bad deploy"
    ]
    assert len(embedded.recall(decision_type="Opening")) == 2
    checks = embedded.diagnose("slow", costs={"db pool": float("inf")}).next_checks
    assert checks == ()
    assert embedded.ignore_conditions("Checkout", ["db POOL"]) == ("DB pool",)


def test_what_a_question_cannot_use_is_a_warning(embedded):
    embedded.import_cases(HISTORY)
    (scene,) = embedded.diagnose("slow", scene="chekout").warnings
    assert "Did you mean 'checkout'?" in scene
    word, name = embedded.diagnose(conditions={"DB pool": "full", "db_pol": 1}).warnings
    assert "holds numbers, and 'full' is not one" in word
    assert "'db_pol'" in name
    assert "Did you mean 'DB pool'?" in name


def test_rules_find_any_spelling(embedded):
    rule = {"id": "mine", "scenes": ["Checkout"], "when": "conditions['db POOL'] > 0.9"}
    embedded.rules.apply(rule | {"suggestion": "At {conditions.dbpool}"})
    episode = embedded.start("slow", scene="checkout", conditions={"DB pool": 0.98})
    assert "At 0.98" in [each.suggestion for each in episode.decide("look").observe("m", 1)]


def test_two_spellings_in_one_row_stay_apart(memory):
    memory.start(conditions={"mW": 1, "MW": 2}, id="both")
    memory.start(conditions={"MW": 3}, id="large")
    assert memory.get("both").conditions == {"mW": 1, "MW": 2}
    assert [each.id for each in memory.recall(where={"MW": 3})] == ["large"]


def stored_as(memory, scene, name):
    """The spelling that a confirmed case's condition gets in this scene."""
    id = f"{scene} {name} {sum(each.episodes for each in memory.scenes())}"
    memory.import_cases([{"id": id, "scene": scene, "conditions": {name: 1}, "cause": "wear"}])
    (spelling,) = memory.get(id).conditions
    return spelling


def test_two_spellings_stay_apart_only_in_the_scene_that_gave_both(memory):
    stored_as(memory, "Cooling", "load")
    memory.import_cases([{"scene": "grid", "conditions": {"Load": 1, "LOAD": 2}, "cause": "sag"}])
    assert [stored_as(memory, "grid", name) for name in ("Load", "LOAD")] == ["Load", "LOAD"]
    assert [stored_as(memory, scene, "Load") for scene in ("Cooling", "new")] == ["load", "load"]
    memory.start(scene="Cooling", conditions={"Load": 1, "LOAD": 2})
    assert stored_as(memory, "Cooling", "load") == "load"


@pytest.mark.parametrize("scene", ["junk", "Cooling"])
def test_a_token_sets_no_spellings_apart_until_its_episode_is_confirmed(place, memory, scene):
    stored_as(memory, "Cooling", "load")
    both = {"Load": 1, "load": 2}
    with TestClient(create_app(memory), headers=bearer(token_for(place, "agent"))) as web:
        ok(web.post("/v1/episodes", json={"id": "a", "scene": scene, "conditions": both}))
        ok(web.post("/v1/cases", json=[{"scene": scene, "conditions": both}]))
        for conditions in (both, {"Load": 3}):
            ok(web.post("/v1/episodes/a/decisions", json={"text": "x", "conditions": conditions}))
    assert memory.get("a").decisions[-1].conditions == {"Load": 3, "load": 2}
    assert [stored_as(memory, each, "Load") for each in ("Cooling", scene)] == ["load", "load"]
    memory.episode("a").resolve("wear")
    assert stored_as(memory, scene, "Load") == "Load"


@pytest.mark.parametrize("is_older_memory", [False, True])
def test_a_scene_keeps_its_own_spelling(new_place, is_older_memory):
    spellings = {f"scene {number:02}": "load" for number in range(20)} | {"z": "Load"}
    lines = []
    for scene, name in spellings.items():
        source = new_place().open(embedder="none")
        source.start(scene=scene, conditions={name: 1}).resolve(name)
        lines += source.export()
    place = new_place()
    memory = place.open(embedder="none")
    memory.import_cases(lines)
    if is_older_memory:
        keys = [LISTED_KEY, *ALL_KEYS]
        memory.parts.writer.write(Wanted(entries=keys), lambda draft: draft.unset(*keys))
        memory = place.open(embedder="none")
    for scene in ("scene 00", "scene 19", "z"):
        for name in ("load", "Load"):
            assert stored_as(memory, scene, name) == spellings[scene]
            episode = memory.start("hum", scene=scene)
            episode.decide("look", conditions={name: 1})
            episode.resolve(name)
            stored = episode.get()
            assert [stored.cause, *stored.decisions[1].conditions] == [spellings[scene]] * 2


@pytest.mark.parametrize(
    ("into", "later", "shown"),
    [("DNS", "DNS", "dns"), ("Air In Line", "air in line", "Air In Line")],
)
def test_a_merge_spells_its_cause_as_later_writes_do(memory, into, later, shown):
    memory.start("slow", scene="a").resolve("dns")
    memory.start("slow", scene="b").resolve("timeouts")
    memory.causes.merge("b", ["timeouts"], into)
    memory.start("slow", scene="b").resolve(later)
    assert [(each.name, each.episodes) for each in memory.causes.list("b")] == [(shown, 2)]


def test_one_import_spells_each_row_as_its_scene_does(embedded):
    stored_as(embedded, "Cooling", "load")
    rows = [
        {"id": "a", "scene": "Cooling", "conditions": {"load": 1}},
        {"id": "b", "scene": "grid", "conditions": {"load": 1, "Load": 2}},
        {"id": "c", "scene": "Cooling", "conditions": {"Load": 3}},
    ]
    embedded.import_cases(rows)
    assert embedded.get("c").conditions == {"load": 3}


def test_an_exported_alias_leads_to_the_cause_as_this_memory_spells_it(embedded, new_place):
    source = new_place().open()
    source.start("slow", scene="b").resolve("Timeouts")
    source.causes.merge("b", ["Timeouts"], "DNS")
    embedded.start("slow", scene="a").resolve("dns")
    embedded.import_cases(source.export())
    embedded.start("slow", scene="b").resolve("timeouts")
    assert [(each.name, each.episodes) for each in embedded.causes.list("b")] == [("dns", 2)]


def test_ids_and_owners_stay_exact(embedded):
    embedded.start("a", id="INC-1", owner="Alice")
    embedded.start("b", id="inc-1", owner="alice")
    assert (embedded.get("INC-1").owner, embedded.get("inc-1").owner) == ("Alice", "alice")
    with pytest.raises(NotFoundError):
        embedded.get("Inc-1")


def test_a_guess_sets_no_spelling_and_a_merge_respells(embedded):
    episode = embedded.start("slow")
    episode.propose("POOL FULL")
    episode.resolve("Pool Full")
    assert episode.get().cause == "Pool Full"
    embedded.causes.merge(None, ["pool full"], into="pool full")
    embedded.start("slow").resolve("POOL full")
    assert [(each.name, each.episodes) for each in embedded.causes.list()] == [("pool full", 2)]


def test_racing_writers_agree_on_one_spelling(place):
    def start(spelling):
        place.open().start("slow", scene=spelling, conditions={spelling: 1})

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(start, ["pump", "Pump", "PUMP", "pumP"]))
    ((scene, episodes, conditions),) = summary(place.open())
    assert (episodes, conditions) == (4, (scene,))


@pytest.mark.parametrize("version", ["2.1", "2.10", "2.9"])
def test_a_code_points_to_its_cause_among_codes_that_read_as_numbers(embedded, version):
    versions = ["2.1", "2.10", "2.9"] * 10
    embedded.import_cases(
        {"text": "hangs", "conditions": {"version": each}, "cause": f"bug of {each}"}
        for each in versions
    )
    best = embedded.diagnose(conditions={"version": version}).causes[0]
    assert best.cause == f"bug of {version}"
    assert best.probability > 0.7


def test_a_percentage_is_a_number_on_the_command_line(new_place):
    place = new_place()
    place.open(embedder="none").import_cases(HISTORY)
    (found,) = place.json("diagnose", "--set", "db pool=98%")
    assert (found["causes"][0]["cause"], found["warnings"]) == ("Pool full", [])
