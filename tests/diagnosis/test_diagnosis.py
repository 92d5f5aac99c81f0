import json

from support import investigate

from casegraph.api.plant_history import plant_history


def test_the_same_words_point_to_different_causes_at_different_loads(memory):
    memory.import_cases(plant_history())
    for load, cause in ((0.62, "sensor drift"), (0.95, "cavitation")):
        best = memory.diagnose("Pump P-7 discharge pressure low", conditions={"load": load}).causes[
            0
        ]
        assert best.cause == cause
        assert {memory.get(id).cause for id in best.precedents} == {cause}


def test_a_cause_says_what_worked_and_what_failed(memory):
    for id in ("a", "b"):
        investigate(memory, id)
    (cause,) = memory.diagnose("pressure low").causes
    assert [(each.action, each.worked, each.failed) for each in cause.actions] == [
        ("Recalibrate PT-7", ("a", "b"), ()),
        ("Switch to the backup line", (), ("a", "b")),
    ]


def test_an_unconfirmed_guess_teaches_nothing(memory):
    memory.import_cases(plant_history(20))
    question = {"text": "Pump P-7 pressure low", "scene": "cooling", "conditions": {"load": 0.65}}
    before = memory.diagnose(**question)
    for _ in range(50):
        memory.start(**question).propose("cavitation")
    after = memory.diagnose(**question)
    *confirmed, still_open = after.precedents
    assert (still_open.confirmed, still_open.cause) == (False, None)
    without_it = {"precedents": tuple(confirmed), "query_id": before.query_id}
    assert after.model_copy(update=without_it) == before


def test_an_episode_is_not_its_own_precedent(embedded):
    episode = investigate(embedded)
    assert episode.diagnose().causes == ()
    investigate(embedded, "earlier", cause="wear")
    assert [each.precedents for each in episode.diagnose().causes] == [("earlier",)]


def test_with_no_scene_the_nearest_one_answers(embedded):
    embedded.import_cases(
        [{"scene": "web", "text": "checkout slow", "cause": "cache"}, *plant_history(5)]
    )
    diagnosis = embedded.diagnose("checkout slow")
    assert (diagnosis.scene, [each.cause for each in diagnosis.causes]) == ("web", ["cache"])


def test_real_incidents_rank_alike_on_both_stores_and_beat_a_vector_memory(new_place, public_cases):
    folder, answers = public_cases / "pipelines", []
    for place in (new_place("sqlite", embedder=""), new_place("neo4j", embedder="")):
        place.run("import", folder / "past.jsonl")
        answers.append(place.json("diagnose", "--from", folder / "new.jsonl"))
    assert answers[0] == answers[1]
    truth = [
        json.loads(line) for line in (folder / "new.jsonl").read_text(encoding="utf-8").splitlines()
    ]
    right = [
        answer["causes"][0]["cause"] == case["cause"]
        for answer, case in zip(answers[0], truth, strict=True)
    ]
    assert sum(right) / len(right) > 0.498
