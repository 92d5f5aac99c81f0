"""Facts, as the terminal shows them."""

import json
from collections.abc import Iterable
from datetime import datetime
from typing import TYPE_CHECKING, Any

from casegraph.api.cli.console import say, shortened, show_table

if TYPE_CHECKING:
    from casegraph.facts.models import Fact
    from casegraph.facts.results import FactHit, Resolution

# In characters, chosen by eye: a few lines of a table's cell.
_CELL_WIDTH = 200
_PASSAGE_WIDTH = 300


def show_resolution(answer: "Resolution") -> None:
    value = _with_unit(answer.value, answer.unit) if answer.fact else "no value"
    say(f"{answer.subject}, {answer.predicate}: {value}", "bold")
    say(answer.reason)
    if len(answer.candidates) > 1:
        rows = []
        for each in answer.candidates:
            result = "won" if each.won else each.why
            rows.append((_with_unit(each.value, each.unit), each.scene, each.source, result))
        show_table(("Value", "Scene", "Source", "Result"), rows)
    say(f"Query {answer.query_id}" if answer.query_id else "", "dim")


def show_facts(facts: Iterable["Fact"]) -> None:
    headers = ("Id", "Fact", "Scene", "Source", "From", "Until", "State")
    show_table(headers, map(_fact_row, facts), drop_empty=True)


def show_hits(hits: Iterable["FactHit"]) -> None:
    rows = []
    for hit in hits:
        scene = hit.fact.scene if hit.fact else None
        place = f"{hit.subject}:{hit.line}" if hit.line else None
        text = shortened(hit.error or hit.text, _PASSAGE_WIDTH)
        rows.append((f"{hit.score:.2f}", scene, place, text))
    show_table(("Score", "Scene", "Document", "Text"), rows, drop_empty=True)


def _fact_row(fact: "Fact") -> tuple[str | None, ...]:
    return (
        fact.id,
        shortened(fact.text, _CELL_WIDTH),
        fact.scene,
        f"{fact.source} ({fact.trust})",
        _to_the_second(fact.valid_from),
        _to_the_second(fact.end) if fact.end else None,
        fact.held_because if fact.state == "held" else fact.state,
    )


def _to_the_second(time: datetime) -> str:
    return time.replace(tzinfo=None).isoformat(" ", "seconds")


def _with_unit(value: Any, unit: str | None) -> str:
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return shortened(f"{text} {unit or ''}", _CELL_WIDTH)
