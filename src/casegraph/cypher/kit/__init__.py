"""A style and saved queries for Neo4j Browser. They are pasted as text, so values are written in as literals."""

import re
from importlib.resources import files
from pathlib import Path

QUERIES = (
    "trajectory",
    "why_decision",
    "episodes_by_cause",
    "episodes_by_condition",
    "failed_actions",
    "recurring_lessons",
    "unreliable_sources",
)


def style() -> str:
    return _read("style.grass")


def saved_query(name: str, **values: str) -> str:
    """The query with these parameters filled in, and the rest left for `:param`."""
    # One pass, so that a value is never searched for parameters.
    return re.sub(
        r"\$(\w+)",
        lambda use: literal(values[use[1]]) if use[1] in values else use[0],
        _read(f"{name}.cypher"),
    )


def write_kit(folder: Path, tenant: str) -> list[Path]:
    texts = {"style.grass": style()} | {
        f"{name}.cypher": saved_query(name, tenant=tenant) for name in QUERIES
    }
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in texts.items():
        (folder / name).write_text(text, encoding="utf-8")
    return [folder / name for name in texts]


def literal(text: str) -> str:
    """A Cypher string that means exactly `text`."""
    return f"'{''.join(map(_escaped, text))}'"


def _escaped(character: str) -> str:
    # Cypher expands \uXXXX before it looks for quotes, so an expanded quote or backslash needs an escape of its own.
    # The backslash is spelled in that form so that a `u` after it starts nothing.
    if character == "\\":
        return r"\u005C\u005C"
    if character == "'":
        return r"\'"
    # Browser reads a link and a command before Neo4j does, and gives meanings of its own to other punctuation.
    if character.isalnum() or character in " -_.:@":
        return character
    units = character.encode("utf-16-be").hex().upper()
    return "".join(f"\\u{units[at : at + 4]}" for at in range(0, len(units), 4))


def _read(name: str) -> str:
    return files(__name__).joinpath(name).read_text(encoding="utf-8")
