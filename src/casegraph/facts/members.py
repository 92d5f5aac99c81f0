"""The answer for a predicate that holds several values at once, such as "depends on"."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from casegraph.facts.agreement import comparable
from casegraph.facts.models import Fact
from casegraph.facts.wordings import folded_name


class Members(NamedTuple):
    facts: list[Fact]
    """One for each distinct value, oldest first."""
    values: list[Any]
    unit: str | None


def holds_several(facts: Sequence[Fact]) -> bool:
    """The most trusted facts decide, so that no lesser source can add to their single value."""
    top_rank = max(fact.rank for fact in facts)
    return any(fact.multiple for fact in facts if fact.rank == top_rank)


def members_of(facts: Sequence[Fact]) -> Members:
    """Of the facts that agree, the most trusted speaks."""
    ordered = sorted(facts, key=lambda fact: (-fact.rank, fact.valid_from, fact.answer, fact.id))
    distinct: dict[tuple[str, str | None], Fact] = {}
    for fact, compared in zip(ordered, comparable(ordered), strict=True):
        distinct.setdefault((compared.answer, compared.unit), fact)
    named: dict[tuple[str, str | None], Fact] = {}
    for fact in distinct.values():
        name = folded_name(fact.value)
        spelled = fact.model_copy(update={"value": name}) if name else fact
        named.setdefault((spelled.answer, fact.unit), fact)
    chosen = sorted(named.values(), key=lambda fact: (fact.valid_from, fact.answer))
    if len({fact.unit for fact in chosen}) == 1:
        return Members(chosen, [fact.value for fact in chosen], chosen[0].unit)
    values = [f"{fact.value} {fact.unit}" if fact.unit else fact.value for fact in chosen]
    return Members(chosen, values, None)
