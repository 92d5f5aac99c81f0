"""A style and saved queries for Neo4j Browser.

They are pasted as text, so values are written in as literals.
"""

import re
from importlib.resources import files
from pathlib import Path

QUERIES = (
    "trajectory",
    "why_decision",
    "episodes_by_cause",
    "episodes_by_condition",
    "fixes_for_cause",
    "path_to_fix",
    "failed_actions",
    "recurring_lessons",
    "unreliable_sources",
    "call_graph",
    "signals",
)


def style() -> str:
    return _read("style.grass")


def saved_query(name: str, **values: str) -> str:
    """The query with these parameters filled in, and the rest left for `:param`."""

    def filled(use: re.Match[str]) -> str:
        parameter = use["parameter"]
        return literal(values[parameter]) if parameter in values else use.group()

    # One pass, so that a value is never searched for parameters.
    return re.sub(r"\$(?P<parameter>\w+)", filled, _read(f"{name}.cypher"))


def write_kit(folder: Path, tenant: str) -> list[Path]:
    texts = {"style.grass": style()}
    for name in QUERIES:
        texts[f"{name}.cypher"] = saved_query(name, tenant=tenant)
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in texts.items():
        (folder / name).write_text(text, encoding="utf-8")
    return [folder / name for name in texts]


def literal(text: str) -> str:
    """A Cypher string that means exactly `text`."""
    return f"'{''.join(map(_escaped, text))}'"


def _escaped(character: str) -> str:
    # Cypher expands \uXXXX before it looks for quotes, so an expanded quote or backslash needs an
    # escape of its own. The backslash is spelled in that form so that a later `u` starts nothing.
    if character == "\\":
        return r"\u005C\u005C"
    if character == "'":
        return r"\'"
    # Browser reads links and commands before Neo4j does, and has uses for other punctuation.
    if character.isalnum() or character in " -_.:@":
        return character
    code_units = character.encode("utf-16-be").hex(" ", bytes_per_sep=2).upper().split()
    return "".join(f"\\u{unit}" for unit in code_units)


def _read(name: str) -> str:
    return files(__name__).joinpath(name).read_text(encoding="utf-8")
