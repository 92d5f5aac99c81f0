import os
import uuid
from fnmatch import fnmatchcase
from pathlib import Path

import pytest
from support import Place

pytest_plugins = ["servers", "receivers", "sql_servers", "redis_servers", "browsing"]
SQL_URLS = {"postgresql": "postgres_url", "oracle": "mirror_url"}
"""The fixture with each SQL store's address."""
ON_SQL = {
    "postgresql": (
        "test_store_contract.py",
        "test_large_episodes.py",
        "test_races.py",
        "upkeep/test_deleting.py",
        "upkeep/test_erasure.py",
        "test_faults.py::test_every_commit_lands",
        "test_faults.py::test_a_kill_at_every_step*archive",
        "test_processes.py::test_four_processes",
    ),
    "oracle": (
        "test_store_contract.py",
        "test_large_episodes.py::test_pages_are_cut",
        "test_races.py::test_a_write_between_export_and_commit",
        "test_races.py::test_of_two_movers",
        "test_erasure.py::test_an_erased_episode*hot-owner",
        "test_faults.py::test_every_commit_lands*archive",
    ),
}
"""Patterns of the tests whose `place` is also in that store. CI has no time for all of them."""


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
            own_server = os.environ.get(f"CASEGRAPH_TEST_{store.upper()}_URL")
            settings["graph_url"] = own_server or request.getfixturevalue(SQL_URLS[store])
        places.append(Place(settings, store))
        return places[-1]

    yield make
    for place in places:
        place.close()


_SQL_PLACES = [pytest.param(store, marks=pytest.mark.sql_place(store)) for store in SQL_URLS]


@pytest.fixture(params=["sqlite", "neo4j", *_SQL_PLACES])
def place(request, new_place):
    return new_place(request.param)


def pytest_collection_modifyitems(items):
    """Only the tests of `ON_SQL` get a `place` in SQL, unless CASEGRAPH_TEST_ALL_SQL is set."""
    if not os.environ.get("CASEGRAPH_TEST_ALL_SQL"):
        items[:] = filter(_is_wanted, items)


def _is_wanted(item):
    mark = item.get_closest_marker("sql_place")
    if mark is None:
        return True
    (store,) = mark.args
    return any(fnmatchcase(item.nodeid, f"*{pattern}*") for pattern in ON_SQL[store])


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
