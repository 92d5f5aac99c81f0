"""What a claim keeps of the version before it, and when it only repeats that."""

from datetime import datetime
from typing import Any

from casegraph.facts.models import DOCUMENT, MAX_WORDINGS, ORIGIN, Claim, Fact, GivenFact
from casegraph.facts.rows import chain_name
from casegraph.facts.wordings import are_near_duplicates

_INHERITED = (
    "role",
    "owner",
    "unit",
    "confidence",
    "importance",
    "policy",
    "scene_priority",
    "fresh_for",
    "live_source",
)
_NAMES = ("subject", "predicate", "source")
"""These are equal throughout a chain, but for their spelling."""


def may_inherit(claim: Claim, earlier: Fact) -> bool:
    """Nothing passes from an untrusted version to a claim that someone vouches for.

    Even a restriction would do harm: a role hides the claim, and an owner's erasure destroys it.
    """
    return earlier.vouched or not claim.vouched


def completed(given: GivenFact, earlier: Fact | None, start: datetime) -> GivenFact:
    """With the fields that it leaves out taken from the earlier version. Trust is never taken."""
    if earlier is None or not given.inherit or not may_inherit(given, earlier):
        return given
    kept = {name: getattr(earlier, name) for name in _INHERITED}
    if earlier.kind != DOCUMENT or given.is_text:
        kept["kind"] = earlier.kind
    if earlier.valid_until and earlier.valid_from <= start < earlier.valid_until:
        kept["valid_until"] = earlier.valid_until
    changes = {name: value for name, value in kept.items() if name not in given.model_fields_set}
    changes["metadata"] = earlier.metadata | given.metadata
    return given.model_copy(update=changes)


def repeats(fact: Fact, given: GivenFact, start: datetime) -> bool:
    if given.value in fact.wordings and given.rank == fact.rank:
        given = given.model_copy(update={"value": fact.value})
    if fact.answer != given.answer or given.rank > fact.rank:
        return False
    return _substance(fact) == _substance(completed(given, fact, start))


def with_wording(fact: Fact, given: GivenFact, start: datetime) -> Fact | None:
    """The fact with the claim merged into it, if the two differ in nothing but their wording."""
    if fact.kind == DOCUMENT or given.trust != fact.trust or given.value == fact.value:
        return None
    wordings = tuple(dict.fromkeys([*fact.wordings, given.value])) if given.is_text else ()
    if len(wordings) > MAX_WORDINGS or not are_near_duplicates(fact.value, given.value):
        return None
    merged = fact.model_copy(update={"wordings": wordings})
    return merged if repeats(merged, given, start) else None


def latest_wording(fact: Fact, given: GivenFact, start: datetime) -> dict[str, Any]:
    """The changes that serve a merged claim's own words, in case they were a correction."""
    is_latest = start >= max([fact.valid_from, *fact.repeated])
    if fact.multiple or given.id or given.review or not is_latest:
        return {}
    if given.value not in fact.wordings:
        return {}
    others = [wording for wording in fact.wordings if wording != given.value]
    return {"value": given.value, "wordings": (*others, fact.value)}


def is_retry(fact: Fact, given: GivenFact) -> bool:
    """Whether a claim that names an existing id is the write that made it, or an export of that."""
    if fact.multiple and "multiple" not in given.model_fields_set:
        given = given.model_copy(update={"multiple": True})
    if chain_name(fact) != chain_name(given) or given.valid_from not in (None, fact.valid_from):
        return False
    exported = fact.model_copy(update={"valid_until": fact.end})
    return repeats(fact, given, fact.valid_from) or repeats(exported, given, fact.valid_from)


def _substance(claim: Claim) -> dict[str, Any]:
    fields = {name: each for name, each in claim.claim().items() if name not in (*_NAMES, "trust")}
    fields["metadata"] = {key: each for key, each in claim.metadata.items() if key != ORIGIN}
    return fields
