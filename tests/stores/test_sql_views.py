"""The views that people query, and the page that describes them."""

import json
import re
from datetime import UTC, datetime
from pathlib import Path

import pytest
import sqlalchemy as sa
from support import FakeClock, investigate

from casegraph.sql.database import Database
from casegraph.stores import sql_tables

PAGE = (Path(__file__).parents[2] / "docs" / "sql.md").read_text(encoding="utf-8")
VIEWS = ("cg_episodes", "cg_decisions", "cg_evidence", "cg_outcomes", "cg_reflections")


@pytest.fixture(params=["postgresql", "oracle"])
def place(request, new_place):
    return new_place(request.param)


@pytest.fixture
def ask(place, memory, oracle_guard):
    """Runs a query as a person would write it."""
    database = Database(sql_tables.SCHEMA, memory.settings)

    def ask(query):
        with database.reading() as connection:
            found = connection.exec_driver_sql(query.replace("'default'", f"'{memory.tenant}'"))
            rows = found.mappings().all()
        oracle_guard[:] = [each for each in oracle_guard if not each.startswith("raw SQL, in: SEL")]
        return rows

    yield ask
    database.close()


@pytest.fixture
def rows(ask):
    return lambda view: ask(f"SELECT * FROM {view} WHERE tenant = 'default'")


def test_the_manuals_queries_and_columns_are_true(memory, ask, rows):
    investigate(memory, "a")
    investigate(memory, "b", cause="drifting sensor")
    memory.causes.merge("cooling", ["drifting sensor"], into="sensor drift")
    lessons = [(id, len(memory.get(id).all_reflections)) for id in "ab"]
    queries = re.findall(r"```sql\n(.*?)```", PAGE, re.S)
    assert [[tuple(row.values()) for row in ask(query)] for query in queries] == [
        [("cooling", "sensor drift", 2)],
        [("Recalibrate PT-7", 2, 2), ("Switch to the backup line", 2, 0)],
        [("scada-0822", 2)],
        lessons,
    ]
    for view in VIEWS:
        (listed,) = re.findall(rf"^\| `{view}` \|.*\| (.*) \|$", PAGE, re.M)
        shared = ["tenant", "episode_id", "scene"]
        if view != "cg_episodes":
            shared += ["decision_id", "step", "retracted"]
        assert list(rows(view)[0]) == shared + re.findall(r"`(\w+)`", listed)


def test_awkward_values_are_shown_as_the_manual_says(place, rows):
    moment = datetime(2026, 6, 1, 8, 22, 0, 123456, tzinfo=UTC)
    text = "变压器 \0 it's " + "油温 " * 2000 + "end"
    conditions = {"load": 0.1, "path": "C:\\u0000", "word": "a\0b"}
    episode = place.open(clock=FakeClock(moment)).start(text, id="变" * 256, conditions=conditions)
    step = episode.decide("Look", expected="open")
    step.observe("ratio", 1e-100)
    step.observe("tripped", True)

    (shown,) = rows("cg_episodes")
    whole = text.replace("\0", "\ufffd")
    assert (shown["full_text"], shown["short_text"]) == (whole, whole[:1000])
    assert (shown["episode_id"], shown["status"], shown["cause"]) == (episode.id, "open", None)
    assert shown["opened_at"] == moment.replace(tzinfo=None)
    assert json.loads(shown["conditions"]) == conditions | {"word": "a\ufffdb"}
    values = {
        each["metric"]: (each["value_number"], each["value_text"]) for each in rows("cg_outcomes")
    }
    assert values == {"ratio": (1e-100, None), "tripped": (None, "true")}


def test_the_views_follow_an_episode_to_the_cold_tier_and_back(place, rows):
    clock = FakeClock()
    memory = place.open(clock=clock)
    episode = investigate(memory)
    episode.retract("inc-1-switch", reason="never done")
    assert {row["decision_id"] for row in rows("cg_outcomes") if row["retracted"]} == {
        "inc-1-switch"
    }
    stepwise = [sorted(map(repr, rows(view))) for view in VIEWS]

    clock.advance(days=400)
    assert memory.tiers.rebalance().archived == 1
    assert [rows(view) for view in VIEWS] == [[]] * len(VIEWS)
    memory.tiers.restore("inc-1")
    assert [sorted(map(repr, rows(view))) for view in VIEWS] == stepwise


def test_verify_names_an_episode_whose_rows_were_deleted(place, memory):
    investigate(memory)
    assert memory.verify().problems == ()
    table, key = sql_tables.outcomes, sql_tables.key_of(memory.tenant, "episode", "inc-1")
    place.sql(sa.delete(table).where(table.c.episode_key == key))
    assert memory.verify().problems == ("The views of episode 'inc-1' have lost or gained rows.",)
