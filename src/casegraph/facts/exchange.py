"""Facts from files and rows, and back out."""

import math
import os
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from casegraph.case_files import ReadOptions
from casegraph.core.validation import FieldError
from casegraph.errors import BadRowsError, InvalidInputError
from casegraph.facts import documents
from casegraph.facts.models import DOCUMENT, Fact, GivenFact, accept_fact, refuse_blank_selectors
from casegraph.facts.results import FactImport
from casegraph.facts.rows import chain_name, topic_name
from casegraph.facts.writer import FactWriter, Roles
from casegraph.settings import Settings

FilePath = str | os.PathLike[str]
Source = FilePath | Iterable[FilePath] | Iterable[Mapping[str, Any]]
_PROBLEMS_SHOWN = 20


class _Line(NamedTuple):
    place: str
    fields: Any
    faults: Any = ()
    document: Path | None = None
    """The file, if this is all of it."""


class _Claim(NamedTuple):
    place: str
    given: GivenFact
    document: Path | None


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
    refuse_blank_selectors(defaults)
    problems: list[str] = []
    notes: list[str] = []
    claims = list(_valid(_lines(source, options, notes), defaults, settings, problems))
    claims = _with_documents_named(claims, writer, notes)
    claims = list(_consistent(claims, problems, notes))
    taken = writer.taken([claim.given for claim in claims])
    for place, given, _ in claims:
        if given.id in taken:
            problems.append(f"{place}: id: {given.id!r} exists with different content")
    if problems and not skip_bad:
        raise BadRowsError(problems[:_PROBLEMS_SHOWN], len(problems))
    good = [claim.given for claim in claims if claim.given.id not in taken]
    counts = Counter[str](added=len(good))
    if not dry_run:
        counts = Counter(effect for effect, _ in writer.add_all(good, roles))
    return FactImport(**counts, skipped=tuple(problems), notes=tuple(notes[:_PROBLEMS_SHOWN]))


def _lines(source: Source, options: ReadOptions | None, notes: list[str]) -> Iterator[_Line]:
    items: Iterable[Any] = [source] if isinstance(source, str | os.PathLike | Mapping) else source
    for number, item in enumerate(items, 1):
        if isinstance(item, str | os.PathLike):
            from casegraph.facts.files import read_facts

            file = read_facts(os.fspath(item), options)
            notes += file.notes
            document = Path(item) if file.is_document else None
            yield from (_Line(row.place, row.fields, row.problems, document) for row in file.rows)
        else:
            yield _Line(f"row {number}", item)


def _valid(
    lines: Iterable[_Line], defaults: Mapping[str, Any], settings: Settings, problems: list[str]
) -> Iterator[_Claim]:
    for line in lines:
        place, fields = str(line.document or line.place), line.fields
        try:
            if line.faults:
                raise FieldError(list(line.faults))
            if isinstance(fields, Mapping):
                filled = {name: value for name, value in fields.items() if _fills(name, value)}
                fields = {**defaults, **filled}
            yield _Claim(place, accept_fact(fields, settings), line.document)
        except InvalidInputError as error:
            problems.append(f"{place}: {error}")


def _fills(name: str, value: Any) -> bool:
    """An empty cell must not cancel a default such as `--role`. Only a value may be empty text."""
    is_blank = isinstance(value, str) and not value.strip()
    is_nan = isinstance(value, float) and math.isnan(value)
    return value is not None and (name == "value" or not (is_blank or is_nan))


def _with_documents_named(
    claims: list[_Claim], writer: FactWriter, notes: list[str]
) -> list[_Claim]:
    files = {
        at: (Path(os.path.normpath(claim.document.absolute())), claim.given)
        for at, claim in enumerate(claims)
        if claim.document and documents.is_named_after(claim.document, claim.given)
    }
    if not files:
        return claims
    renamed = list(claims)
    for at, given in zip(files, documents.named(list(files.values()), writer.heads), strict=True):
        renamed[at] = claims[at]._replace(given=given)
        if given.subject != claims[at].given.subject:
            notes.append(
                f"{claims[at].place} is named {given.subject!r}, as another file has its name."
            )
    return renamed


def _consistent(claims: list[_Claim], problems: list[str], notes: list[str]) -> Iterator[_Claim]:
    """Those that no earlier row contradicts."""
    slots: dict[object, GivenFact] = {}
    named: dict[str, GivenFact] = {}
    for claim in claims:
        place, given, _ = claim
        slot = chain_name(given), given.valid_from, given.valid_until
        earlier = slots.get(slot)
        if earlier and earlier.answer != given.answer and not given.id:
            if given.kind == DOCUMENT:
                advice = "give one another `subject`"
                problems.append(f"{place}: two documents are named {given.subject!r}; {advice}")
                continue
            notes.append(f"{place} supersedes an earlier row's {given.subject} {given.predicate}.")
        slots[slot] = given
        if given.id and named.setdefault(given.id, given) != given:
            problems.append(
                f"{place}: id: {given.id!r} is used by an earlier row with different content"
            )
        else:
            yield claim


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
        line = fact.model_dump(
            mode="json", include=set(GivenFact.model_fields), exclude_defaults=True
        )
        yield (
            line
            | {"scene": fact.scene, "source": fact.source, "inherit": False}
            | ({"review": True} if fact.state == "held" else {})
        )
