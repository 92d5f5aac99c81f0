"""What each form on an incident does. Each returns the notice that says so."""

from typing import Any

from casegraph.api.cli.options import parse_value
from casegraph.api.console.visit import Visit
from casegraph.api.tools.session import Session
from casegraph.api.tools.values import read_conditions
from casegraph.core.keys import hash_of
from casegraph.core.names import name_key
from casegraph.errors import ConflictError, InvalidInputError
from casegraph.facade.handles import EpisodeHandle
from casegraph.graph_model.models import Episode
from casegraph.graph_model.steps import ABOUT_THE_CAUSE

_VERDICTS = {"yes": True, "no": False}
_KINDS_OF_TELEMETRY = ("series", "logs", "traces")


def check(visit: Visit, episode: EpisodeHandle) -> str:
    condition = visit.required("condition")
    value = None
    if not visit.optional("nothing_found"):
        given = {condition: parse_value(visit.required("value"))}
        read = read_conditions(given, lambda: Session(visit.memory).kinds(episode.get().scene))
        value = read.get(condition)
    episode.check(condition, value, how=visit.optional("how"), **_signed(visit))
    return f"Recorded the check of {condition}."


def attempt(visit: Visit, episode: EpisodeHandle) -> str:
    worked = _VERDICTS.get(visit.fields.get("worked", ""))
    if worked is None:
        raise InvalidInputError("Say whether it worked.")
    lessons = episode.attempt(visit.required("fix"), worked=worked, **_signed(visit))
    recorded = f"Recorded that it {'worked' if worked else 'did not work'}."
    return f"{recorded} {lessons[0].suggestion}" if lessons else recorded


def attach(visit: Visit, episode: EpisodeHandle) -> str:
    kind = visit.required("kind")
    if kind not in _KINDS_OF_TELEMETRY or not visit.uploads:
        raise InvalidInputError("Choose a file of series, logs or traces.")
    telemetry: dict[str, Any] = {kind: [upload.content for upload in visit.uploads]}
    episode.attach(**telemetry, **_signed(visit))
    return f"Attached the {kind}."


def rule_out(visit: Visit, episode: EpisodeHandle) -> str:
    cause = visit.required("cause")
    episode.rule_out(cause, reason=visit.optional("reason"), **_signed(visit))
    return f"Ruled out: {cause}."


def retract(visit: Visit, episode: EpisodeHandle) -> str:
    grant = visit.who.grant
    episode.retract(
        visit.fields.get("step", ""),
        reason=visit.optional("reason"),
        by=grant.name,
        as_curator=grant.allows("curator"),
        **_signed(visit),
    )
    return "Retracted the step."


def propose(visit: Visit, episode: EpisodeHandle) -> str:
    cause = visit.required("cause")
    episode.propose(cause, by=visit.who.grant.name, id=_write_id(visit))
    return f"Proposed: {cause}. It teaches nothing until a curator confirms it."


def confirm(visit: Visit, episode: EpisodeHandle) -> str:
    """The form names the cause, so what is confirmed is what was shown."""
    cause = visit.required("cause")
    _refuse_if_overtaken(visit, episode.get(), wanted=cause)
    also = None
    if "also" in visit.fields:
        also = [line for line in visit.fields["also"].splitlines() if line.strip()]
    about: dict[str, Any] = {name: visit.fields.get(name) for name in ABOUT_THE_CAUSE}
    emptied = [name for name in about if name in visit.fields and not visit.optional(name)]
    by = visit.who.grant.name
    episode.resolve(cause, also=also, clear=emptied, by=by, id=_write_id(visit), **about)
    return f"Confirmed: {cause}."


def reopen(visit: Visit, episode: EpisodeHandle) -> str:
    _refuse_if_overtaken(visit, episode.get(), wanted=None)
    episode.reopen(reason=visit.optional("reason"), by=visit.who.grant.name)
    return "Reopened. It teaches nothing until its cause is confirmed again."


def restore(visit: Visit, episode: EpisodeHandle) -> str:
    visit.memory.tiers.restore(episode.id)
    return "It is back in Neo4j, so Browser can open it."


def _refuse_if_overtaken(visit: Visit, episode: Episode, wanted: str | None) -> None:
    """A page may be hours old, and must not undo a confirmation that its reader has not seen.

    A form that would replace the fix says how many confirmations it has `seen`.
    """
    if episode.cause is None:
        return
    is_this_forms_doing = episode.confirmations[-1].id == _write_id(visit)
    expected = {name_key(cause) for cause in (visit.optional("was"), wanted) if cause}
    is_stale = visit.optional("seen") not in (None, str(len(episode.all_confirmations)))
    if (is_stale or name_key(episode.cause) not in expected) and not is_this_forms_doing:
        raise ConflictError(
            f"Meanwhile {episode.confirmations[-1].by} has confirmed “{episode.cause}”, "
            "so nothing was changed."
        )


def _signed(visit: Visit) -> dict[str, Any]:
    return {"agent": visit.who.grant.name, "id": _write_id(visit)}


def _write_id(visit: Visit) -> str:
    """The same for a form that is sent twice, so that a double click records once.

    Each page has a `nonce` of its own, so the same step from a fresh page is a new one.
    """
    visit.required("nonce")
    return f"d-{hash_of(repr(visit.fields.multi_items()).encode()):x}"
