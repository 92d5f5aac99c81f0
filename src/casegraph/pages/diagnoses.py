"""How templates choose from a diagnosis, and word its parts and its episode."""

from collections.abc import Callable, Sequence
from typing import Any

from casegraph.diagnosis import selection
from casegraph.diagnosis.results import Clue
from casegraph.graph_model.models import Episode
from casegraph.pages.markdown import markdown_blocks

_MOST_CLUES = 4
"""Chosen by eye, so that a cause's reasons take a line or two."""
_ID_END = 6
"""Characters. Chosen by eye, so that three ids fit a line."""


def spelled(value: object) -> str:
    if isinstance(value, list):
        return ", ".join(map(spelled, value)) or "none"
    if isinstance(value, bool):
        return str(value).lower()
    return f"{value:.10g}" if isinstance(value, float) else str(value)


def title_of(episode: Episode) -> str:
    """One that came with no words goes by its strongest signal, or else by its id."""
    return episode.text or strongest_signal(episode) or episode.id


def short_id(id: str) -> str:
    """It keeps both ends, as the ids of one import often differ only in their last signs."""
    shortened = f"{id[:_ID_END]}…{id[-_ID_END:]}"
    return min(id, shortened, key=len)


def strongest_signal(episode: Episode) -> str:
    signals = episode.telemetry.clear_signals if episode.telemetry else []
    return signals[0].text if signals else ""


def strongest_clues(clues: Sequence[Clue]) -> list[str]:
    strongest = sorted(clues, key=lambda clue: -abs(clue.weight))[:_MOST_CLUES]
    return [_clue_in_words(clue) for clue in strongest]


def short_of_certain(chance: float) -> float:
    return min(chance, selection.SUREST)


def _clue_in_words(clue: Clue) -> str:
    if clue.condition is None:
        first_line, _, _ = str(clue.value).partition("\n")
        return f"“{first_line}”"
    found = "nothing found" if clue.value is None else spelled(clue.value)
    return f"{clue.condition} = {found}"


FILTERS: dict[str, Callable[..., Any]] = {
    each.__name__: each
    for each in (
        spelled,
        title_of,
        short_id,
        markdown_blocks,
        strongest_clues,
        short_of_certain,
        selection.plausible_causes,
        selection.plausible_suspects,
        selection.is_unseen_plausible,
        selection.foremost_lessons,
        selection.likely_cause,
    )
}
