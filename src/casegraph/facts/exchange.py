"""Facts from files and rows, and back out."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from casegraph.case_files import ReadOptions
from casegraph.errors import BadRowsError, InvalidInputError
from casegraph.facts.models import DOCUMENT, Fact, GivenFact, accept_fact
from casegraph.facts.results import FactImport
from casegraph.facts.rows import chain_name, topic_name
from casegraph.facts.writer import FactWriter, Roles
from casegraph.graph_model.validation import FieldError
from casegraph.settings import Settings

FilePath = str | os.PathLike[str]
Source = FilePath | Iterable[FilePath] | Iterable[Mapping[str, Any]]
_PROBLEMS_SHOWN = 20


def import_facts(
    writer: FactWriter,
    source: Source,
    defaults: Mapping[str, Any],
    options: ReadOptions | None,
    settings: Settings,
    *,
    dry_run: bool,
    skip_bad: bool,
    roles: Roles,
) -> FactImport:
    claims: list[tuple[str, GivenFact]] = []
    problems: list[str] = []
    notes: list[str] = []
    slots: dict[object, GivenFact] = {}
    named: dict[str, GivenFact] = {}
    for place, fields, faults in _rows(source, options, notes):
        try:
            if faults:
                raise FieldError(list(faults))
            if isinstance(fields, Mapping):
                fields = {**defaults, **{name: value for name, value in fields.items() if value is not None}}
            given = accept_fact(fields, settings)
            slot = chain_name(given), given.valid_from, given.valid_until
            if (earlier := slots.get(slot)) and earlier.answer != given.answer and not given.id:
                if given.kind == DOCUMENT:
                    raise InvalidInputError(f"two documents are named {given.subject!r}; give one a `subject`")
                notes.append(f"{place} supersedes an earlier row's {given.subject} {given.predicate}.")
            slots[slot] = given
            if given.id and named.setdefault(given.id, given) != given:
                raise InvalidInputError(f"id: {given.id!r} is used by an earlier row with different content")
            claims.append((place, given))
        except InvalidInputError as error:
            problems.append(f"{place}: {error}")
    taken = writer.taken([given for _, given in claims])
    problems += [f"{place}: id: {g.id!r} exists with different content" for place, g in claims if g.id in taken]
    if problems and not skip_bad:
        raise BadRowsError(problems[:_PROBLEMS_SHOWN], len(problems))
    good = [given for _, given in claims if given.id not in taken]
    counts = {"added": len(good)} if dry_run else Counter[str](effect for effect, _ in writer.add_all(good, roles))
    return FactImport(**counts, skipped=tuple(problems), notes=tuple(notes[:_PROBLEMS_SHOWN]))


def _rows(source: Source, options: ReadOptions | None, notes: list[str]) -> Iterator[tuple[str, Any, Any]]:
    items: Iterable[Any] = [source] if isinstance(source, str | os.PathLike | Mapping) else source
    for number, item in enumerate(items, 1):
        if isinstance(item, str | os.PathLike):
            from casegraph.facts.files import read_facts

            file = read_facts(os.fspath(item), options)
            notes += file.notes
            yield from ((row.place, row.fields, row.problems) for row in file.rows)
        else:
            yield f"row {number}", item, ()


def export_lines(facts: list[Fact]) -> Iterator[dict[str, Any]]:
    """Less trusted facts come first, so that an import holds back none that had been accepted."""
    starts = {(chain_name(fact), fact.valid_from) for fact in facts if fact.state == "accepted"}

    def order(fact: Fact) -> tuple[Any, ...]:
        place = fact.scene, fact.source, fact.valid_from, fact.version, fact.id
        return topic_name(fact.subject, fact.predicate), fact.state, fact.rank, *place

    for fact in sorted((fact for fact in facts if fact.state != "rejected"), key=order):
        if fact.superseded and (chain_name(fact), fact.superseded) not in starts:
            # Its successor was erased, and it must not come back as current.
            if fact.superseded == fact.valid_from:
                continue
            fact = fact.model_copy(update={"valid_until": fact.end})
        line = fact.model_dump(mode="json", include=set(GivenFact.model_fields), exclude_defaults=True)
        yield (
            line
            | {"scene": fact.scene, "source": fact.source, "inherit": False}
            | ({"review": True} if fact.state == "held" else {})
        )
