"""The Cypher that casegraph runs. It is both Cypher 5 and Cypher 25.

Users' names and values reach it only as parameters, and those are all in one map, `$given`.
Neo4j plans a statement again for each rough size of a list or string that is a parameter by
itself, but it does not look into a map.
"""

from functools import cache
from importlib.resources import files

_PLAN_ONCE = "CYPHER replan=skip"
"""Every statement starts from an index, so its plan stays good however the graph grows."""


@cache
def query(*names: str) -> str:
    """The named files, joined into one statement."""
    return "\n".join([_PLAN_ONCE, *map(_read, names)])


def statements(name: str) -> list[str]:
    """Those of a file that holds several."""
    return [statement for statement in _read(name).split(";\n") if statement.strip()]


def _read(name: str) -> str:
    return files(__name__).joinpath(f"{name}.cypher").read_text(encoding="utf-8")
