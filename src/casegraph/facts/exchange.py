"""Facts from files and rows, and back out."""

import math
import os
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, cast

from casegraph.case_files import ReadOptions, Row
from casegraph.case_files.intake import Intake
from casegraph.case_files.results import given_row
from casegraph.core.erasure import passed_over
from casegraph.core.measuring import measured
from casegraph.facts import documents
from casegraph.facts.models import DOCUMENT, Fact, GivenFact, accept_fact, refuse_blank_selectors
from casegraph.facts.results import FactImport
from casegraph.facts.rows import chain_name, topic_name
from casegraph.facts.writer import FactWriter, Roles
from casegraph.settings import Settings

FilePath = str | os.PathLike[str]
Source = FilePath | Iterable[FilePath] | Iterable[Mapping[str, Any]]
_MOST_NOTES = 20
"""A file of many versions has a note for each. About a screenful is kept, by judgement."""


class _Claim(NamedTuple):
    """A valid fact, which may yet contradict another row or the store."""

    place: str
    given: GivenFact
    document: Path | None
    """The file, if this fact is all of it."""


@measured("semantic", "import")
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
    """Checks every row, and then writes the good ones."""
    refuse_blank_selectors(defaults)
    intake = Intake()
    claims = list(_read(source, options, defaults, settings, intake))
    claims = _with_documents_named(claims, writer, intake)
    claims = list(_consistent(claims, intake))
    taken = writer.taken([claim.given for claim in claims])
    good = []
    for claim in claims:
        if claim.given.id in taken:
            intake.refuse(claim.place, f"id: {claim.given.id!r} exists with different content")
        else:
            good.append(claim.given)
    if not skip_bad:
        intake.raise_if_any_is_bad()
    if dry_run:
        counts = Counter[str](added=len(good))
    else:
        counts = Counter(effect for effect, _ in writer.add_all(good, roles))
    notes = (*intake.notes[:_MOST_NOTES], *passed_over(counts["erased"]))
    return FactImport(**counts, skipped=tuple(intake.problems), notes=notes)


def _read(
    source: Source,
    options: ReadOptions | None,
    defaults: Mapping[str, Any],
    settings: Settings,
    intake: Intake,
) -> Iterator[_Claim]:
    """The valid facts of each file or row."""

    def claim_of(row: Row, document: Path | None = None) -> _Claim:
        fact = accept_fact(_with_defaults(row.fields, defaults), settings)
        return _Claim(row.place, fact, document)

    is_single = isinstance(source, str | os.PathLike | Mapping)
    items: list[Any] = [source] if is_single else list(cast(Iterable[Any], source))
    for number, item in enumerate(items, 1):
        if not isinstance(item, str | os.PathLike):
            yield from intake.good_rows([given_row(number, item)], claim_of)
            continue
        # Only files need the YAML reader, which is slow to import.
        from casegraph.facts.files import read_facts

        path = Path(item)
        file = read_facts(path, options)
        name = str(path) if len(items) > 1 else None
        intake.add_notes(file.notes, name)
        if file.is_document:
            whole_file = [replace(row, place=str(path)) for row in file.rows]
            yield from intake.good_rows(whole_file, partial(claim_of, document=path))
        else:
            yield from intake.good_rows(
                file.rows, claim_of, source_name=name, column_of=file.column_of
            )


def _with_defaults(fields: Any, defaults: Mapping[str, Any]) -> Any:
    """What is not a mapping is left for validation to refuse."""
    if not isinstance(fields, Mapping):
        return fields
    filled = {name: value for name, value in fields.items() if _fills(name, value)}
    return {**defaults, **filled}


def _fills(name: str, value: Any) -> bool:
    """An empty cell must not cancel a default such as `--role`. Only a value may be empty text."""
    is_blank = isinstance(value, str) and not value.strip()
    is_nan = isinstance(value, float) and math.isnan(value)
    return value is not None and (name == "value" or not (is_blank or is_nan))


def _with_documents_named(claims: list[_Claim], writer: FactWriter, intake: Intake) -> list[_Claim]:
    """Documents that are named after their files get longer names where those would clash."""
    files = {
        position: (Path(os.path.normpath(claim.document.absolute())), claim.given)
        for position, claim in enumerate(claims)
        if claim.document and documents.is_named_after(claim.document, claim.given)
    }
    if not files:
        return claims
    named_facts = documents.named(list(files.values()), writer.heads)
    renamed = list(claims)
    for position, named in zip(files, named_facts, strict=True):
        claim = claims[position]
        renamed[position] = claim._replace(given=named)
        if named.subject != claim.given.subject:
            note = f"{claim.place} is named {named.subject!r}, as another file has its name."
            intake.notes.append(note)
    return renamed


def _consistent(claims: list[_Claim], intake: Intake) -> Iterator[_Claim]:
    """Those that no earlier row contradicts."""
    latest_of_period: dict[object, GivenFact] = {}
    first_with_id: dict[str, GivenFact] = {}
    for claim in claims:
        place, given = claim.place, claim.given
        period = chain_name(given), given.valid_from, given.valid_until
        earlier = latest_of_period.get(period)
        if earlier and earlier.answer != given.answer and not given.id:
            if given.kind == DOCUMENT:
                advice = "give one another `subject`"
                intake.refuse(place, f"two documents are named {given.subject!r}; {advice}")
                continue
            topic = f"{given.subject} {given.predicate}"
            intake.notes.append(f"{place} supersedes an earlier row's {topic}.")
        latest_of_period[period] = given
        if given.id and first_with_id.setdefault(given.id, given) != given:
            reason = f"id: {given.id!r} is used by an earlier row with different content"
            intake.refuse(place, reason)
        else:
            yield claim


def export_lines(facts: list[Fact]) -> Iterator[dict[str, Any]]:
    """The facts as rows that `import_facts` reads back."""
    starts = {(chain_name(fact), fact.valid_from) for fact in facts if fact.state == "accepted"}
    exported = [fact for fact in facts if fact.state != "rejected"]
    for fact in sorted(exported, key=_export_order):
        successor_was_erased = fact.superseded and (chain_name(fact), fact.superseded) not in starts
        if not successor_was_erased:
            yield _export_line(fact)
        elif fact.superseded != fact.valid_from:
            # It must not come back as current.
            yield _export_line(fact.model_copy(update={"valid_until": fact.end}))


def _export_order(fact: Fact) -> tuple[Any, ...]:
    """Less trusted facts come first, so that an import holds back none that had been accepted."""
    topic = topic_name(fact.subject, fact.predicate)
    tie_breakers = fact.scene, fact.source, fact.valid_from, fact.version, fact.id
    return topic, fact.state, fact.rank, *tie_breakers


def _export_line(fact: Fact) -> dict[str, Any]:
    line = fact.model_dump(mode="json", include=set(GivenFact.model_fields), exclude_defaults=True)
    line.update(scene=fact.scene, source=fact.source, inherit=False)
    if fact.state == "held":
        line["review"] = True
    return line
