import json
import random

import pytest
import random_cases
from support import ids, investigate, write_lines

from casegraph import ReadOptions
from casegraph.errors import BadRowsError


def counts(report):
    return report.added, report.updated, report.unchanged, report.skipped


def test_identical_tickets_are_all_kept_and_a_second_import_adds_nothing(memory):
    rows = [{"text": "printer jam"}] * 3 + [{"text": "no toner", "id": 7}] * 2
    assert counts(memory.import_cases(iter(rows))) == (4, 0, 1, 0)
    assert counts(memory.import_cases(rows)) == (0, 0, 5, 0)
    assert memory.get("7").text == "no toner"


def test_a_bad_row_anywhere_means_nothing_is_written(memory):
    rows = [{"id": str(n), "text": "fine"} for n in range(1200)]
    rows += [
        {"text": "x", "conditions": {"n": {}}},
        {"txet": "x"},
        {"id": "3", "text": "other"},
        ["not a case"],
    ]
    path = write_lines("cases.jsonl", rows)
    with pytest.raises(BadRowsError) as raised:
        memory.import_cases(path)
    assert [problem.split(": ")[0] for problem in raised.value.problems] == [
        f"line {n}" for n in range(1201, 1205)
    ]
    for expected in ("conditions: 'n' is a nested map", "Did you mean 'text'?", "also on line 4"):
        assert expected in str(raised.value)
    assert counts(memory.import_cases(path, dry_run=True)) == (1200, 0, 0, 4)
    assert memory.scenes() == []
    assert counts(memory.import_cases(path, skip_bad=True)) == (1200, 0, 0, 4)


def test_update_replaces_what_a_row_gives_and_keeps_the_trajectory(memory):
    investigate(memory)
    row = {"id": "inc-1", "text": "valve stuck", "conditions": {"load": 0.9}, "scene": "valves"}
    with pytest.raises(BadRowsError, match="--update"):
        memory.import_cases([row])
    memory.recall("warm the index")
    assert counts(memory.import_cases([row], update=True)) == (0, 1, 0, 0)
    assert counts(memory.import_cases([row])) == (0, 0, 1, 0)
    episode = memory.get("inc-1")
    assert episode.decisions[-1].conditions == {
        "load": 0.9,
        "alerts": ["p7 low"],
        "sensor_health": 0.82,
    }
    assert (episode.cause, len(episode.decisions)) == ("sensor drift", 3)
    assert [scene.name for scene in memory.scenes()] == ["valves"]
    assert memory.recall("valve stuck")[0].score == pytest.approx(1)


def test_update_corrects_a_cause_but_never_undoes_a_correction_or_a_step(embedded):
    def update(**fields):
        embedded.import_cases([{"id": "a", "text": "pump", **fields}], update=True)
        return embedded.get("a").cause, embedded.get("a").action

    assert update(cause="drift", action="recalibrate") == ("drift", "recalibrate")
    assert update(cause="cavitation") == ("cavitation", "recalibrate")
    older = list(embedded.export())
    embedded.episode("a").resolve("leak", action="weld")
    assert update(cause="cavitation", action="raise head", text="typo fixed") == ("leak", "weld")
    with pytest.raises(BadRowsError, match="would lose them"):
        embedded.import_cases(older, update=True)


def test_ids_that_look_like_secrets_survive_an_export(new_place):
    source, target = new_place().open(), new_place().open()
    investigate(source, "job?token=a1b2c3d4e5")
    target.import_cases(source.export())
    assert list(target.export()) == list(source.export())


def test_a_table_is_imported_by_its_columns(embedded, tmp_path):
    path = tmp_path / "export.csv"
    path.write_text(
        "\ufeffNo,When,Story,Why,PSI\n01,2/13/10 23:35,leak,rust,780\n02,3/1/10 1:00,bang,?,????\n"
    )
    options = ReadOptions(
        id="No", time="When", text="Story", cause="Why", conditions="P*", unknown_cause="?"
    )
    embedded.import_cases(path, scene="gas", options=options)
    found = [
        (each.id, each.time.month, each.cause, each.conditions)
        for each in embedded.episodes(scene="gas").episodes
    ]
    assert found == [("02", 3, None, {}), ("01", 2, "rust", {"PSI": 780})]


def test_export_then_import_moves_a_memory_to_another_store_without_loss(new_place, place):
    draw, source, target = random.Random(5), new_place().open(), place.open()
    cases = [random_cases.case(draw, str(n)) for n in range(40)]
    source.import_cases(cases)
    for n in range(60):
        random_cases.step(draw, source, str(n % 20))
    investigate(source, metadata={"a": [None, {"b": 1.0}], "c": None}, url="https://example.com/1")
    path = write_lines("export.jsonl", source.export())

    assert counts(target.import_cases(path)) == (41, 0, 0, 0)
    assert json.dumps(list(target.export())) == json.dumps(list(source.export()))
    assert target.episodes(limit=99) == source.episodes(limit=99)
    assert target.recall("pump leak", conditions={"load": 1}) == source.recall(
        "pump leak", conditions={"load": 1}
    )
    assert counts(target.import_cases(path)) == (0, 0, 41, 0)
    assert counts(target.import_cases(cases[20:])) == (0, 0, 20, 0)
    target.decision("inc-1-fix").observe("pressure", 3.5)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda line: line["trajectory"].update(format=99), "newer casegraph"),
        (lambda line: line.pop("cause"), "with a confirmation"),
        (lambda line: line.update(id="renamed"), "ids must be distinct"),
        (lambda line: line["trajectory"]["decisions"][1]["conditions"].update(n=2**63), "64 bits"),
        (lambda line: line["trajectory"]["decisions"][1].pop("time"), "decisions.1.time"),
    ],
)
def test_a_damaged_export_is_refused(new_place, damage, message):
    source, target = new_place().open(), new_place().open()
    investigate(source)
    (line,) = source.export()
    damage(line)
    with pytest.raises(BadRowsError, match=message):
        target.import_cases([line])
    assert ids(target.episodes().episodes) == []
