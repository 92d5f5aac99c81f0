"""The Cypher that casegraph runs. Users' names and values reach it only as parameters."""

from functools import cache
from importlib.resources import files


@cache
def query(*names: str) -> str:
    """The named files, joined into one statement."""
    return "\n".join(files(__name__).joinpath(f"{name}.cypher").read_text(encoding="utf-8") for name in names)


def statements(name: str) -> list[str]:
    return [statement for statement in query(name).split(";\n") if statement.strip()]
