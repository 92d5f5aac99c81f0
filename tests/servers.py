"""A pytest plugin: the real servers that tests run against, and a plain account of the tests that had none."""

import os
from collections import Counter
from collections.abc import Iterator

import pytest

from casegraph.local_neo4j import LocalNeo4j, Running, missing_tools

_NO_NEO4J = "No Neo4j to test against. "


def require_neo4j_tools() -> None:
    """Skips the test on a machine that cannot start Neo4j. In CI, where nothing may skip, fails it."""
    if problem := missing_tools():
        if os.environ.get("CI"):
            pytest.fail(_NO_NEO4J + problem, pytrace=False)
        pytest.skip(_NO_NEO4J + problem)


@pytest.fixture(scope="session")
def neo4j_server(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Running]:
    """One server for the whole run, so give each test its own tenant. A server from the environment has pid 0."""
    if url := os.environ.get("CASEGRAPH_TEST_NEO4J_URL"):
        user = os.environ.get("CASEGRAPH_TEST_NEO4J_USER", "neo4j")
        yield Running(url, user, os.environ.get("CASEGRAPH_TEST_NEO4J_PASSWORD", ""), browser_url="", pid=0)
        return
    require_neo4j_tools()
    server = LocalNeo4j(tmp_path_factory.mktemp("neo4j"))
    try:
        yield server.up(bolt_port=0, http_port=0)
    finally:
        server.down()


def pytest_terminal_summary(terminalreporter: pytest.TerminalReporter) -> None:
    skipped = [report for report in terminalreporter.stats.get("skipped", []) if _NO_NEO4J in report.longrepr[2]]
    if not skipped:
        return
    terminalreporter.section("Neo4j tests were skipped", yellow=True)
    for file, count in sorted(Counter(report.nodeid.partition("::")[0] for report in skipped).items()):
        terminalreporter.line(f"{file}: {count} skipped")
    terminalreporter.line(skipped[0].longrepr[2].partition(_NO_NEO4J)[2])
    terminalreporter.line(
        "Then run the tests again. Or set CASEGRAPH_TEST_NEO4J_URL, CASEGRAPH_TEST_NEO4J_USER and "
        "CASEGRAPH_TEST_NEO4J_PASSWORD to a scratch server, which serves all but the launcher's own tests."
    )
