"""Values and precedents, as the terminal shows them."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from casegraph.api.cli.console import say, shortened, show_table
from casegraph.api.provenance import UNCONFIRMED

if TYPE_CHECKING:
    from casegraph.recall.precedents import Precedent

_TAGS_WIDTH = 60
"""Chosen by eye, so that a list of tags fits in a column."""


def spelled(value: Any) -> str:
    if value is None:
        return "unknown"
    if isinstance(value, list):
        return shortened(", ".join(map(spelled, value)), _TAGS_WIDTH) or "none"
    return f"{value:.10g}" if isinstance(value, float) else str(value)


def listed(conditions: Mapping[str, Any]) -> str:
    return ", ".join(f"{name}={spelled(value)}" for name, value in conditions.items())


def first_few(items: Sequence[str], count: int = 3, separator: str = "\n") -> str:
    shown = list(items[:count])
    if len(items) > count:
        shown.append(f"and {len(items) - count} more")
    return separator.join(shown)


def show_precedents(precedents: "Sequence[Precedent]") -> None:
    if not precedents:
        say("No precedents.")
        return
    headers = ("Score", "Episode", "Cause", "Text", "Conditions that differ")
    show_table(headers, map(_precedent_row, precedents))


def _precedent_row(found: "Precedent") -> tuple[str, ...]:
    cause = found.cause or "(open)"
    if found.cause and not found.confirmed:
        cause += f"\n({UNCONFIRMED} step matched)"
    differences = [f"{each.condition}: {spelled(each.precedent)}" for each in found.differences]
    text = shortened(found.episode.text)
    return f"{found.score:.3f}", found.id, cause, text, first_few(differences)
