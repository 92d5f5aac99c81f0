"""What the routes share: bodies made from the Python API's own signatures, roles, and JSON answers."""

import inspect
from collections.abc import Callable, Collection
from functools import wraps
from typing import Annotated, Any, TypeVar, get_type_hints

import anyio
from fastapi import APIRouter, Depends, Request, Response
from pydantic import ConfigDict, Field, create_model, model_validator
from pydantic_core import to_json

from casegraph.api.caller import Caller
from casegraph.api.http.problems import Problem
from casegraph.api.tokens import Role
from casegraph.core.validation import Model
from casegraph.errors import InvalidInputError, did_you_mean

MAX_K = 1000
K = Annotated[int, Field(ge=1, le=MAX_K)]
F = TypeVar("F", bound=Callable[..., Any])
Row = dict[str, Any]
"""Never a string, which the Python API would take for the path of a file."""


class Form(Model):
    model_config = ConfigDict(defer_build=False)

    @model_validator(mode="before")
    @classmethod
    def _null_is_absent(cls, given: Any) -> Any:
        return (
            {name: each for name, each in given.items() if each is not None}
            if isinstance(given, dict)
            else given
        )

    def given(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.model_fields_set}


def form(name: str, method: Callable[..., Any], omit: Collection[str] = (), **more: Any) -> Any:
    """A body with the method's parameters, so that the two cannot drift apart."""
    hints, fields = get_type_hints(method), dict[str, Any]()
    for parameter in list(inspect.signature(method).parameters.values())[1:]:
        if parameter.name not in omit and parameter.kind is not parameter.VAR_KEYWORD:
            fields[parameter.name] = (
                hints[parameter.name],
                ... if parameter.default is parameter.empty else parameter.default,
            )
    return create_model(name, __base__=Form, **fields | more)


async def _caller(request: Request) -> Caller:
    caller: Caller = request.scope["caller"]
    return caller


Who = Annotated[Caller, Depends(_caller)]


def admitting(role: Role, known: Collection[str]) -> Any:
    """Checks the role, and refuses a query parameter that would be ignored, such as `dry_run` on an erasure."""

    async def admit(who: Who, request: Request) -> None:
        who.require(role)
        for name in request.query_params.keys() - known:
            raise InvalidInputError(
                f"This route has no parameter {name[:60]!r}.{did_you_mean(name, known)}"
            )

    return Depends(admit)


def query_names(function: Callable[..., Any], path: str) -> set[str]:
    bodies = {"who", "body", "cases", "facts", "payload"}
    return {
        name
        for name in inspect.signature(function).parameters.keys() - bodies
        if "{" + name not in path
    }


class Routes:
    def __init__(self, tag: str) -> None:
        self.router = APIRouter(
            prefix="/v1", tags=[tag], responses={"4XX": {"model": Problem}, 503: {"model": Problem}}
        )

    def __call__(self, method: str, path: str, role: Role) -> Callable[[F], F]:
        def decorate(function: F) -> F:
            @wraps(function)
            async def endpoint(**arguments: Any) -> Response:
                body = await anyio.to_thread.run_sync(lambda: to_json(function(**arguments)))
                return Response(body, media_type="application/json")

            self.router.add_api_route(
                path,
                endpoint,
                methods=[method],
                operation_id=function.__name__,
                description=f"{function.__doc__} Role: {role}.",
                dependencies=[admitting(role, query_names(function, path))],
                response_model=get_type_hints(function)["return"],
                openapi_extra={"x-role": role},
            )
            return function

        return decorate


class Created(Model):
    id: str


class Count(Model):
    count: int
