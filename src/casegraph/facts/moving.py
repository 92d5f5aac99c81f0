"""One owner's facts and preferences, out of one memory and into another."""

from collections.abc import Callable, Mapping, Sequence
from datetime import datetime
from functools import partial
from typing import TYPE_CHECKING, Any

from casegraph.core.validation import FieldError, Model, checked
from casegraph.core.values import Time
from casegraph.facts.corrections import is_visible
from casegraph.facts.exchange import export_lines
from casegraph.facts.models import Fact, GivenFact, accept_fact
from casegraph.facts.rows import FactRow, chain_name, digest
from casegraph.facts.stores import Stores
from casegraph.facts.writer import FactWriter, Roles
from casegraph.settings import Settings

if TYPE_CHECKING:
    from casegraph.facts.sql.store import Locked

FACT = "fact"
"""The key that marks a fact's line among the episodes of an owner's export."""


class _Line(Model):
    fact: dict[str, Any]
    recorded: Time


class MovedFact(Model):
    given: GivenFact
    recorded: Time


class OwnerFacts:
    def __init__(self, stores: Stores, writer: FactWriter, settings: Settings) -> None:
        self._stores = stores
        self._writer = writer
        self._settings = settings

    def export(self, owner: str, roles: Roles) -> list[dict[str, Any]]:
        rows = self._stores.facts.everything() if self._stores.in_use else []
        held = [row.fact for row in rows if row.fact and is_visible(row.fact, roles)]
        own = {fact.id: fact for fact in held if fact.owner == owner}
        return [
            {FACT: line, "recorded": own[line["id"]].recorded.isoformat()}
            for line in export_lines(list(own.values()))
        ]

    def read(self, line: Mapping[str, Any]) -> MovedFact:
        fields = checked(_Line, line)
        given = accept_fact(fields.fact | {"inherit": False}, self._settings)
        if given.id is None or given.valid_from is None:
            raise FieldError([(FACT, "needs the id and valid_from that an export gives it")])
        return MovedFact(given=given, recorded=fields.recorded)

    def merge(
        self,
        moved: Sequence[MovedFact],
        was_erased: Callable[[str | None, datetime], bool],
        roles: Roles,
    ) -> dict[str, str]:
        """What became of each, by its id. A chain is in order of time, so the newer one holds."""
        if not moved:
            return {}
        claims = [each.given for each in moved]
        stored = self._stored(claims)
        effects = {id: "unchanged" if fact else "erased" for id, fact in stored.items()}
        for given in claims:
            if _ends_sooner(given, stored.get(str(given.id))):
                self._stores.facts.transact(partial(self._end, given), "write")
                effects[str(given.id)] = "updated"
        for each in moved:
            if was_erased(each.given.owner, each.recorded):
                effects.setdefault(str(each.given.id), "erased")
        new = [given for given in claims if given.id not in effects]
        heads = self._writer.heads([(given.subject, given.predicate) for given in new])
        ours = {chain_name(fact): fact for fact in heads if fact.state == "accepted"}
        for _ in self._writer.add_all(new, roles):
            pass
        for id, fact in self._stored(new).items():
            effects[id] = _effect(fact, ours) if fact else "erased"
        return effects

    def _end(self, given: GivenFact, locked: "Locked") -> tuple[list[FactRow], None]:
        ended = [
            row._replace(fact=row.fact.model_copy(update={"valid_until": given.valid_until}))
            for row in locked.by_key([digest(self._stores.tenant, given.id)])
            if row.fact and _ends_sooner(given, row.fact)
        ]
        return ended, None

    def _stored(self, claims: Sequence[GivenFact]) -> dict[str, Fact | None]:
        """By the ids that are taken. None stands for an erased fact."""
        ids = {digest(self._stores.tenant, given.id): str(given.id) for given in claims}
        return {ids[row.key]: row.fact for row in self._stores.facts.by_key(list(ids))}


def _ends_sooner(given: GivenFact, ours: Fact | None) -> bool:
    """Whether the other memory has since ended this very version."""
    if ours is None or given.valid_until is None or given.rank < ours.rank:
        return False
    is_same = (chain_name(given), given.valid_from, given.role) == (
        chain_name(ours),
        ours.valid_from,
        ours.role,
    )
    return is_same and (ours.end is None or given.valid_until < ours.end)


def _effect(fact: Fact, heads_before: Mapping[str, Fact]) -> str:
    if fact.state != "accepted":
        return "held"
    ours = heads_before.get(chain_name(fact))
    if ours is None:
        return "added"
    return "updated" if fact.valid_from >= ours.valid_from else "unchanged"
