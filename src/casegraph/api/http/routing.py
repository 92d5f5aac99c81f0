"""What the routes share: the caller, roles, the tenant's threads, and JSON answers."""

import inspect
from collections.abc import Callable, Collection
from contextlib import nullcontext
from functools import wraps
from typing import Annotated, Any, TypeVar, get_type_hints

import anyio
from fastapi import APIRouter, Depends, Request, Response
from pydantic_core import to_json

from casegraph.api.caller import Caller
from casegraph.api.http.problems import Problem
from casegraph.api.tokens import Role
from casegraph.core.validation import Model
from casegraph.errors import InvalidInputError, did_you_mean

T = TypeVar("T")
F = TypeVar("F", bound=Callable[..., Any])

_NOT_IN_THE_QUERY = {"who", "body", "cases", "facts", "payload"}
"""What the routes call their caller and their body."""
_LONGEST_QUOTE = 60
"""Characters of a wrong name that an error repeats, as in the Python API."""


class Created(Model):
    id: str


class Count(Model):
    count: int


async def _caller(request: Request) -> Caller:
    caller: Caller = request.scope["caller"]
    return caller


Who = Annotated[Caller, Depends(_caller)]


async def on_tenant_thread(who: Caller, work: Callable[[], T]) -> T:
    """All work on a memory goes through here, so that a busy tenant holds up no other."""
    return await anyio.to_thread.run_sync(work, limiter=who.threads)


def admitting(role: Role, known: Collection[str]) -> Any:
    """Checks the role, and refuses a query parameter that is not `known`.

    FastAPI would ignore it, and so carry out an erasure that was sent with `dry_run`.
    """

    async def admit(request: Request) -> None:
        who = await _caller(request)
        who.require(role)
        unknown = request.query_params.keys() - known
        if unknown:
            name = min(unknown)
            raise InvalidInputError(
                f"This route has no parameter {name[:_LONGEST_QUOTE]!r}.{did_you_mean(name, known)}"
            )

    return Depends(admit)


class Routes:
    """A decorator that makes a route of a plain function, which takes the caller as `who`."""

    def __init__(self, tag: str) -> None:
        self.router = APIRouter(
            prefix="/v1", tags=[tag], responses={"4XX": {"model": Problem}, 503: {"model": Problem}}
        )

    def __call__(
        self, method: str, path: str, role: Role, *, takes_turns: bool = False
    ) -> Callable[[F], F]:
        def decorate(function: F) -> F:
            @wraps(function)
            async def endpoint(who: Caller, **arguments: Any) -> Response:
                async with who.turns.turn() if takes_turns and who.turns else nullcontext():
                    body = await on_tenant_thread(who, lambda: to_json(function(who, **arguments)))
                return Response(body, media_type="application/json")

            self.router.add_api_route(
                path,
                endpoint,
                methods=[method],
                operation_id=function.__name__,
                description=f"{function.__doc__} Role: {role}.",
                dependencies=[admitting(role, _query_names(function, path))],
                response_model=get_type_hints(function)["return"],
                openapi_extra={"x-role": role},
            )
            return function

        return decorate


def _query_names(function: Callable[..., Any], path: str) -> set[str]:
    names = inspect.signature(function).parameters.keys() - _NOT_IN_THE_QUERY
    return {name for name in names if "{" + name not in path}
