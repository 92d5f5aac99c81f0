import json
import random
import shutil
from datetime import timedelta
from pathlib import Path

import duckdb
import pytest
import random_cases
from support import FakeClock, ids, investigate, word_vectors

from casegraph.errors import ColdFileError, ConflictError, EmbedderMismatchError, NotFoundError

OLD = "2020-01-05"


def old_cases(count, **fields):
    return [
        {"id": f"{n:03}", "text": f"leak {n}", "time": OLD, "cause": "seal", **fields}
        for n in range(count)
    ]


def answers(memory, seed):
    draw = random.Random(seed)
    questions = [random_cases.question(draw) | {"where": None} for _ in range(8)]
    recalled = [
        [each.model_copy(update={"tier": "hot"}) for each in memory.recall(**q, k=6)]
        for q in questions
    ]
    diagnosed = [
        memory.diagnose(q["text"], scene="a", conditions=q["conditions"]) for q in questions[:3]
    ]
    return (
        recalled,
        diagnosed,
        list(memory.export()),
        memory.episodes(limit=7),
        memory.related("0", 2),
        memory.scenes(),
    )


@pytest.mark.parametrize("seed", range(2))
def test_no_move_changes_an_episode_or_an_answer(place, seed):
    draw, settings = random.Random(seed), {"clock": FakeClock(), "hot_references": 1000}
    memory, reader = place.open(**settings), place.open(**settings)
    memory.import_cases([random_cases.case(draw, str(n)) for n in range(30)])
    for _ in range(20):
        random_cases.step(draw, memory, str(draw.randrange(30)))
    before = answers(reader, seed)

    planned = memory.tiers.rebalance(dry_run=True)
    assert memory.tiers.rebalance() == planned
    assert memory.tiers.stats().cold == planned.archived > 8
    assert answers(reader, seed) == before
    memory.tiers.restore([str(n) for n in range(0, 30, 3)])
    assert answers(reader, seed) == before
    memory.tiers.rebalance()
    memory.tiers.compact()
    shutil.rmtree(memory.settings.cache / "bundles")
    assert answers(place.open(**settings), seed) == before
    assert memory.tiers.restore(since="2000-01-01") == planned.archived
    assert (answers(reader, seed), memory.verify().problems) == (before, ())


def test_what_stays_hot_and_what_comes_back(place):
    clock = FakeClock()
    memory = place.open(clock=clock)
    memory.import_cases(
        [
            *old_cases(3),
            {"id": "open", "text": "x", "time": OLD},
            {"id": "young", "text": "x", "cause": "c"},
        ]
    )
    memory.tiers.restore("000", pin=True)

    def cold():
        memory.tiers.rebalance()
        (scene,) = memory.parts.index.view().scenes
        return sorted(listed.id for listed in scene.listing() if listed.tier == "cold")

    assert cold() == ["001", "002"]
    for _ in range(5):
        clock.advance(days=5)
        with place.open(clock=clock) as user:
            assert user.recall("leak 1", k=1)[0].tier == "cold"
    assert cold() == ["002"]
    clock.advance(days=11)
    memory.tiers.unpin("000")
    assert cold() == ["000", "001", "002", "young"]
    if place.store == "neo4j":
        assert place.cypher(
            "MATCH (n {tenant: $t}) WHERE NOT labels(n)[0] STARTS WITH 'Casegraph' RETURN count(n)"
        ) == [[2]]


def test_a_cold_episode_keeps_its_ids_and_a_write_brings_it_back(place, memory):
    other = place.open()
    other.start("warm up", id="first")
    before = investigate(memory, time=OLD).get()
    memory.tiers.rebalance()
    assert other.get("inc-1") == before
    for clash in (
        lambda: other.start("else", id="inc-1"),
        lambda: other.episode("first").decide("x", id="inc-1-fix"),
    ):
        with pytest.raises(ConflictError):
            clash()
    assert other.import_cases(memory.export()).unchanged == 2
    assert memory.tiers.stats().cold == 1
    other.decision("inc-1-fix").observe("pressure", 3)
    assert [(each.tier, each.episode.version) for each in memory.recall(scene="cooling")] == [
        ("hot", 8)
    ]
    assert memory.verify().ok


def test_cold_episodes_are_merged_and_reembedded_where_they_are(place, memory):
    report = memory.import_cases([*old_cases(4), {"id": "open", "conditions": {"a": 1}}], cold=True)
    assert (report.added, memory.import_cases(old_cases(4), cold=True).unchanged) == (5, 4)
    assert memory.causes.merge(None, "seal", "worn seal") == 4
    other = place.open(embedder=lambda texts: word_vectors(texts, salt=1))
    with pytest.raises(EmbedderMismatchError):
        other.recall("leak")
    other.reembed()
    best = other.recall("leak 2")[0]
    assert (best.id, best.cause, best.tier, round(best.score, 5), other.verify().ok) == (
        "002",
        "worn seal",
        "cold",
        1,
        True,
    )


def test_duckdb_reads_the_live_rows(new_place):
    place, scene = new_place(), "../A b/c=%冷"
    memory = place.open(embedder="none")
    investigate(memory, scene=scene, time=OLD)
    memory.import_cases(
        [*old_cases(2), {"id": "long", "text": "x", "cause": "c", "time": OLD, "scene": "冷" * 200}]
    )
    memory.tiers.rebalance()
    memory.tiers.restore("001")
    Path("manifest.jsonl").write_text(place.run("manifest").stdout)
    page = (Path(__file__).parents[2] / "docs" / "tiers.md").read_text(encoding="utf-8")
    db = duckdb.connect(config={"autoinstall_known_extensions": False})
    db.execute(page.split("```sql\n")[1].split("```")[0])
    assert db.sql("SELECT id FROM episodes ORDER BY id").fetchall() == [
        ("000",),
        ("inc-1",),
        ("long",),
    ]
    typed = (
        "SELECT scene, year, month, numbers['load'], decisions[1].outcomes[1].value "
        "FROM episodes WHERE id = 'inc-1'"
    )
    assert db.sql(typed).fetchall() == [(scene, 2020, 1, 0.65, 80.0)]


@pytest.mark.parametrize("damage", ["missing", "corrupt"])
def test_a_damaged_file_is_named_whether_or_not_the_cache_is_warm(new_place, damage):
    place = new_place()
    warm = place.open(embedder="none")
    warm.import_cases(old_cases(3), cold=True)
    assert ids(warm.recall("leak 1", k=1)) == ["001"]
    file = Path(warm.tiers.files()[0].path)
    file.unlink() if damage == "missing" else file.write_bytes(bytes(file.stat().st_size))
    for use in (lambda: warm.recall("leak"), lambda: warm.get("001"), lambda: list(warm.export())):
        with pytest.raises(ColdFileError, match=file.name):
            use()
    shutil.rmtree(warm.settings.cache)
    assert file.name in place.run("recall", "leak", code=1).stderr
    assert file.name in json.loads(place.run("verify", "--json", code=1).stdout)["problems"][0]


def test_the_sweep_waits_and_never_deletes_a_strangers_file(new_place):
    clock = FakeClock()
    memory = new_place().open(clock=clock)
    for case in old_cases(3):
        memory.import_cases([case], cold=True)
    stranger = Path(memory.tiers.files()[0].path).with_name("mine.parquet")
    stranger.write_text("keep")
    assert (memory.tiers.compact(), memory.tiers.sweep().deleted) == (3, 0)
    clock.advance(hours=1)
    assert memory.tiers.sweep().model_dump() == {
        "deleted": 3,
        "unknown": (str(stranger),),
        "erasures_finished": 0,
    }
    assert (
        len(list(stranger.parent.iterdir())),
        memory.verify().ok,
        len(memory.verify().notes),
    ) == (2, True, 1)


def test_verify_notices_a_node_deleted_from_the_graph(new_place):
    place = new_place("neo4j")
    investigate(place.open())
    assert place.open().verify().ok
    place.cypher("MATCH (n:OutcomeMetric {tenant: $t}) DETACH DELETE n")
    assert "inc-1" in place.open().verify().problems[0]


def test_the_manifest_forgets_the_files_that_have_gone(place):
    clock = FakeClock()
    memory, reader = place.open(clock=clock), place.open(clock=clock)
    for case in old_cases(4):
        memory.import_cases([case])
        memory.tiers.rebalance()
        memory.tiers.compact()
        clock.advance(hours=1)
        memory.tiers.sweep()
        assert case["id"] in ids(reader.recall("leak"))
    assert [file.state for file in reader.parts.cold.current().files.values()] == ["live"]
    assert (reader.verify().problems, reader.verify().notes) == ((), ())


def test_what_a_clock_a_year_ahead_has_stamped_still_ages(new_place):
    place, clock = new_place(), FakeClock()
    with place.open(clock=FakeClock(clock.now + timedelta(days=365))) as ahead:
        for case in old_cases(2):
            ahead.import_cases([case], cold=True)
        ahead.tiers.compact()
        ahead.start("leak", id="ahead").resolve("seal")
        ahead.parts.scorecard.note("ahead", "seal")
        query_ids = [ahead.recall("leak").query_id for _ in range(5)]

    memory = place.open(clock=clock)
    assert memory.tiers.rebalance().model_dump() == {"archived": 1, "restored": 0}
    assert not memory.parts.scorecard.tally(memory.parts.index.view())
    assert memory.tiers.sweep().deleted == 2
    assert memory.parts.store.notes(memory.tenant, "") == {}
    assert memory.explain(query_ids[0]).asked[0].time == clock.now
    clock.advance(days=memory.settings.access_log_days + 1)
    with pytest.raises(NotFoundError):
        memory.explain(query_ids[0])


@pytest.mark.parametrize("copies", [0, 4])
def test_verify_notices_a_cold_episode_with_the_wrong_number_of_vectors(new_place, copies):
    memory = new_place("sqlite").open(embedder=word_vectors)
    memory.import_cases(old_cases(3), cold=True)
    assert memory.verify().ok

    def spoil_the_last(rows):
        return [*rows[:-1], rows[-1]._replace(vectors=rows[-1].vectors * copies)]

    memory.parts.mover.rewrite(list(memory.parts.cold.current().live.values()), spoil_the_last)
    (problem,) = memory.verify().problems
    assert "'002'" in problem
    assert "lacks vectors" in problem
