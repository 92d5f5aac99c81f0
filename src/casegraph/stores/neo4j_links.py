"""Brings the links to Action and Cause nodes up to date, a page of episodes at a time.

That is needed after a change to the curation, and once for a graph of format 1. The tenant's node
says how far the work has come, so any process can carry it on.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

from casegraph.cypher import query
from casegraph.graph_model.curation import CURATION_KEY, Curation, read_curation
from casegraph.graph_model.links import link_to
from casegraph.stores.neo4j_database import Neo4jDatabase
from casegraph.stores.paging import in_batches
from casegraph.stores.store import Entry

_PAGE_EPISODES = 500
"""By judgement: few enough that a write which looks over one page does not wait long."""

Relink = Callable[[Sequence[str]], None]


def relink_page(database: Neo4jDatabase, tenant: str, relink: Relink) -> bool:
    """Has `relink` draw the next page's stale episodes again. Returns whether all are now done."""
    run = partial(_locked, database)
    given = {"tenant": tenant, "curation": CURATION_KEY, "limit": _PAGE_EPISODES}
    (page,) = run("drawn_links", given)
    entry = None if None in page["curation"] else Entry(*page["curation"])
    curation = read_curation({CURATION_KEY: entry} if entry else {})
    stale = [drawn["id"] for drawn in page["episodes"] if _is_stale(drawn, curation)]
    list(in_batches(stale, relink))
    progress = {
        "stamp": entry.stamp if entry else 0,
        "last": page["last"],
        "is_last": page["length"] < _PAGE_EPISODES,
    }
    return any(found["linked"] for found in run("linked_to", {**given, **progress}))


def _locked(database: Neo4jDatabase, name: str, given: Mapping[str, Any]) -> list[Any]:
    return database.transaction(lambda tx: tx.run(query("lock", name), given), "bulk")


def _is_stale(drawn: Mapping[str, Any], curation: Curation) -> bool:
    for link in drawn["links"]:
        due = link_to(curation, drawn["scene"], link["type"], link["wording"], link["confirmed"])
        if (link["target"], link["name"]) != (due.target, due.name):
            return True
    return bool(drawn["count"] != len(drawn["links"]))
