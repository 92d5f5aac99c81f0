import os
import uuid
from pathlib import Path

import pytest
from support import Place

pytest_plugins = ["servers", "receivers", "sql_servers", "redis_servers", "browsing"]
SQL_URLS = {"postgresql": "postgres_url", "oracle": "mirror_url"}
"""The fixture with each SQL store's address."""
ON_SQL = (
    "stores/test_store_contract.py",
    "stores/test_large_episodes.py",
    "whole/test_faults.py",
    "whole/test_history.py",
    "whole/test_processes.py",
    "cold_storage/test_races.py",
    "upkeep/test_deleting.py",
    "upkeep/test_erasure.py",
)
"""The suites whose `place` is also in PostgreSQL and in the Oracle emulator."""


@pytest.fixture(autouse=True)
def _no_outside_settings(monkeypatch, tmp_path):
    """A developer's own memory and settings stay out of the tests."""
    for name in list(os.environ):
        if name.startswith("CASEGRAPH_") and not name.startswith("CASEGRAPH_TEST_"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("CASEGRAPH_HOME", str(tmp_path / "home"))
    # Tests share two cores with several servers. Those of the timeouts set their own.
    monkeypatch.setenv("CASEGRAPH_READ_TIMEOUT", "30")
    monkeypatch.setenv("CASEGRAPH_WRITE_TIMEOUT", "30")
    # When a background fit lands is a matter of chance. The tests of that turn it on.
    monkeypatch.setenv("CASEGRAPH_BACKGROUND", "false")
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def new_place(request, tmp_path):
    """Makes an empty tenant on the named store."""
    places = []

    def make(store="sqlite", **settings):
        own = uuid.uuid4().hex[:12]
        settings = {"home": tmp_path / own, "tenant": f"t-{own}", **settings}
        if store == "neo4j":
            server = request.getfixturevalue("neo4j_server")
            settings |= {
                "graph_url": server.url,
                "graph_user": server.user,
                "graph_password": server.password,
            }
        elif store in SQL_URLS:
            request.getfixturevalue("oracle_guard")
            settings["graph_url"] = request.getfixturevalue(SQL_URLS[store])
        places.append(Place(settings, store))
        return places[-1]

    yield make
    for place in places:
        place.close()


@pytest.fixture(params=["sqlite", "neo4j", *SQL_URLS])
def place(request, new_place):
    return new_place(request.param)


def pytest_collection_modifyitems(items):
    """Only the suites of `ON_SQL` run on the SQL stores, unless CASEGRAPH_TEST_ALL_SQL is set."""
    if not os.environ.get("CASEGRAPH_TEST_ALL_SQL"):
        items[:] = [item for item in items if _is_wanted(item)]


def _is_wanted(item):
    store = item.callspec.params.get("place") if hasattr(item, "callspec") else None
    names_its_stores = any("place" in mark.args[:1] for mark in item.iter_markers("parametrize"))
    if store not in tuple(SQL_URLS) or names_its_stores:
        return True
    return any(suite in item.nodeid for suite in ON_SQL)


@pytest.fixture
def memory(place):
    return place.open()


@pytest.fixture
def embedded(new_place):
    """A memory on SQLite, for behaviour that no store takes part in."""
    return new_place().open()


@pytest.fixture(scope="session")
def public_cases():
    return _public_sets("cases", "CASEGRAPH_TEST_CASES")


@pytest.fixture(scope="session")
def public_histories():
    return _public_sets("histories", "CASEGRAPH_TEST_HISTORIES")


@pytest.fixture(scope="session")
def public_telemetry():
    return _public_sets("telemetry", "CASEGRAPH_TEST_TELEMETRY")


def _public_sets(name, variable):
    """A folder of public sets, which are not part of this repository."""
    folder = Path(os.environ.get(variable, Path(__file__).parents[2] / "shared" / name))
    if not folder.is_dir():
        pytest.skip(f"The public {name} are absent. Set {variable} to their folder.")
    return folder
