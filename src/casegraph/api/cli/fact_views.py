"""Facts, as the terminal shows them."""

import json
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from casegraph.api.cli.console import say, shortened, show_table

if TYPE_CHECKING:
    from casegraph.facts.models import Fact
    from casegraph.facts.results import Resolution


def _shown(value: Any, unit: str | None) -> str:
    return shortened(
        f"{value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)} {unit or ''}",
        200,
    )


def show_resolution(answer: "Resolution") -> None:
    value = _shown(answer.value, answer.unit) if answer.fact else "no value"
    say(f"{answer.subject}, {answer.predicate}: {value}", "bold")
    say(answer.reason)
    if len(answer.candidates) > 1:
        rows = (
            (_shown(c.value, c.unit), c.scene, c.source, "won" if c.won else c.why)
            for c in answer.candidates
        )
        show_table(("Value", "Scene", "Source", "Result"), rows)
    say(answer.query_id and f"Query {answer.query_id}", "dim")


def show_facts(facts: Iterable["Fact"]) -> None:
    rows = (
        (
            fact.id,
            shortened(fact.text, 200),
            fact.scene,
            f"{fact.source} ({fact.trust})",
            fact.valid_from.isoformat(" ", "seconds")[:19],
            fact.end and fact.end.isoformat(" ", "seconds")[:19],
            fact.held_because if fact.state == "held" else fact.state,
        )
        for fact in facts
    )
    show_table(("Id", "Fact", "Scene", "Source", "From", "Until", "State"), rows, drop_empty=True)
