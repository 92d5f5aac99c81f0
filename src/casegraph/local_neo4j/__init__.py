"""Runs a real Neo4j on this machine, with no Docker.

Neo4j is GPL-3.0, so it is fetched and run as its own process.
"""

from casegraph.local_neo4j.distribution import DEFAULT_VERSION, missing_tools
from casegraph.local_neo4j.launcher import LocalNeo4j, Running

__all__ = ["DEFAULT_VERSION", "LocalNeo4j", "Running", "missing_tools"]
