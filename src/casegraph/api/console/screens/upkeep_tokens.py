"""The tenant's tokens. Only the command line reaches another tenant's."""

from http import HTTPStatus
from typing import get_args

from casegraph.api.console.routing import Screen
from casegraph.api.console.visit import Page, Redirect, Visit
from casegraph.api.http.problems import status_of
from casegraph.api.tokens import Role, Tokens
from casegraph.core.wording import counted
from casegraph.errors import ForbiddenError, InvalidInputError

screen = Screen("Upkeep")


@screen("GET", "/upkeep/tokens", "curator")
def list_tokens(visit: Visit) -> Page:
    return _page(visit)


@screen("POST", "/upkeep/tokens", "curator")
def add(visit: Visit) -> Page:
    """The token is in this answer alone, as a redirect would have to keep it somewhere."""
    grant = visit.who.grant
    fact_roles = tuple(visit.fields.getlist("fact_role"))
    try:
        if not set(fact_roles) <= set(grant.fact_roles):
            raise ForbiddenError("You can pass on only the roles for facts that you hold.")
        name = visit.required("name")
        maker = None if visit.is_private else grant
        token = _tokens(visit).add(grant.tenant, visit.required("role"), name, fact_roles, maker)
    except (InvalidInputError, ForbiddenError) as error:
        return _page(visit, problem=str(error), status=status_of(error))
    return _page(visit, token=token)


@screen("POST", "/upkeep/tokens/revoke", "curator")
def revoke(visit: Visit) -> Redirect:
    ended = _tokens(visit).revoke(visit.required("id"), visit.who.grant.tenant)
    notice = "The token is revoked, and its sessions have ended."
    if ended:
        notice += f" It took {counted(len(ended), 'other token')} with it."
    return Redirect("/upkeep/tokens", notice)


def _page(
    visit: Visit, token: str = "", problem: str = "", status: HTTPStatus = HTTPStatus.OK
) -> Page:
    values = {
        "grants": _tokens(visit).all(visit.who.grant.tenant),
        "roles": get_args(Role),
        "token": token,
        "problem": problem,
    }
    return Page("upkeep/tokens.html", values, status)


def _tokens(visit: Visit) -> Tokens:
    return Tokens(visit.memory.parts.store)
