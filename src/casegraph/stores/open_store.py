"""Chooses the hot store. Nothing else knows which one is in use."""

from importlib.util import find_spec

from casegraph.core.guarding import Guard
from casegraph.errors import InvalidInputError, MissingExtraError
from casegraph.settings import Settings, sql_kind
from casegraph.stores.sqlite_store import SqliteStore
from casegraph.stores.store import EpisodeStore


def open_store(settings: Settings, guard: Guard | None = None) -> EpisodeStore:
    if settings.graph_url is None:
        return SqliteStore(settings.home / "episodes.db", settings.bulk_timeout)
    if sql_kind(settings.graph_url):
        from casegraph.stores.sql_store import SqlStore

        return SqlStore(settings, guard)
    url = settings.graph_url.get_secret_value()
    if not url.lower().startswith(("bolt", "neo4j")):
        raise InvalidInputError(
            "CASEGRAPH_GRAPH_URL is not a Neo4j address such as bolt://127.0.0.1:7687, "
            "and starts with neither postgresql:// nor oracle://."
        )
    if find_spec("neo4j") is None:
        raise MissingExtraError.naming("neo4j", "CASEGRAPH_GRAPH_URL")
    from casegraph.stores.neo4j_client import Neo4jClient
    from casegraph.stores.neo4j_database import Neo4jDatabase
    from casegraph.stores.neo4j_store import Neo4jStore

    client = Neo4jClient(url, settings, guard or Guard("Neo4j", settings))
    return Neo4jStore(Neo4jDatabase(client, settings.graph_database))
