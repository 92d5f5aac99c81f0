"""Links that open a trajectory in Neo4j Browser. They never hold the password."""

from urllib.parse import quote, urlencode, urlsplit

from casegraph.cypher.kit import saved_query
from casegraph.errors import InvalidInputError
from casegraph.local_neo4j import LocalNeo4j
from casegraph.memory import Memory
from casegraph.settings import Settings
from casegraph.stores.store import Wanted

# Neo4j's standard ports.
_BOLT_PORT = 7687
_HTTP_PORT = 7474
_HTTPS_PORT = 7473


def browser_link(memory: Memory, id: str, address: str | None = None) -> str:
    """Restores the episode if it is cold, because Browser sees only the hot store."""
    link = link_to_hot(memory, id, address)
    memory.tiers.restore(memory.get(id).id)
    return link


def is_cold(memory: Memory, id: str) -> bool:
    """For an episode that exists."""
    return id not in memory.parts.store.read(memory.tenant, Wanted(episodes=[id])).episodes


def link_to_hot(memory: Memory, id: str, address: str | None = None) -> str:
    settings = memory.settings
    if settings.graph_kind != "Neo4j" or not settings.graph_address:
        raise InvalidInputError(
            f"This memory is in {settings.graph_kind}, which Neo4j Browser cannot open. "
            "Use --html, or set CASEGRAPH_GRAPH_URL to a Neo4j address."
        )
    page = _page(address or _usual_address(settings, settings.graph_address))
    graph = urlsplit(settings.graph_address)
    query = saved_query("trajectory", tenant=memory.tenant, id=id)
    fields = {
        # Which certificates to trust is the web browser's decision, so it has no +ssc.
        "dbms": f"{graph.scheme.replace('+ssc', '+s')}://{settings.graph_user}@{graph.netloc}",
        "db": settings.graph_database,
        "cmd": "edit",
        "arg": "\n".join(line for line in query.splitlines() if not line.startswith("//")),
    }
    return f"{page}?{urlencode(fields, quote_via=quote)}"


def _usual_address(settings: Settings, graph_url: str) -> str:
    graph = urlsplit(graph_url)
    host = graph.hostname or ""
    if host in ("127.0.0.1", "localhost"):
        local = LocalNeo4j(settings.home / "neo4j").status()
        if local and urlsplit(local.url).port == (graph.port or _BOLT_PORT):
            return local.browser_url
    is_ipv6 = ":" in host
    if is_ipv6:
        host = f"[{host}]"
    has_tls = "+s" in graph.scheme
    return f"https://{host}:{_HTTPS_PORT}" if has_tls else f"http://{host}:{_HTTP_PORT}"


def _page(address: str) -> str:
    if not _is_plain_web_address(address):
        raise InvalidInputError(
            "--browser-url takes an address with no credentials, such as http://127.0.0.1:7474."
        )
    parts = urlsplit(address)
    path = quote(parts.path, safe="/%") if parts.path.strip("/") else "/browser/"
    return f"{parts.scheme}://{parts.netloc}{path}"


def _is_plain_web_address(address: str) -> bool:
    try:
        parts = urlsplit(address)
        has_host = bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False
    has_credentials = "@" in parts.netloc
    return parts.scheme in ("http", "https") and has_host and not has_credentials
