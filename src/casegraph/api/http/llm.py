"""Routes for reviewing what the LLM wrote. None of them asks it anything."""

from casegraph.api.caller import Caller
from casegraph.api.http.routing import Routes, Who
from casegraph.llm.review import Suggestion, no_suggestion

route = Routes("llm")


@route("GET", "/llm/suggestions", "curator")
def llm_suggestions(who: Who) -> list[Suggestion]:
    """What the LLM wrote and nobody has reviewed."""
    pending = who.memory.llm.pending()
    return [each for each in pending if each.role is None or each.role in who.grant.roles]


@route("POST", "/llm/suggestions/{id}/accept", "curator")
def accept_suggestion(who: Who, id: str) -> Suggestion:
    """Confirm a suggestion."""
    _require_visible(who, id)
    return who.memory.llm.accept(id)


@route("POST", "/llm/suggestions/{id}/reject", "curator")
def reject_suggestion(who: Who, id: str) -> Suggestion:
    """Turn a suggestion down."""
    _require_visible(who, id)
    return who.memory.llm.reject(id)


def _require_visible(who: Caller, id: str) -> None:
    if all(each.id != id for each in llm_suggestions(who)):
        raise no_suggestion(id)
