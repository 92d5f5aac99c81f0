"""Errors as HTTP answers."""

import json
from collections.abc import Mapping
from http import HTTPStatus

from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from casegraph import errors
from casegraph.core.validation import Model
from casegraph.stores.store import OutOfMemoryError, TooLargeError

RETRY_SOON = {"Retry-After": "5"}
"""Seconds: about as long as an election or a failover takes."""
_LONGEST_DETAIL = 10_000
"""Characters, by judgement. A message may quote the request, which may be megabytes."""
_MOST_FAULTS = 5
"""As many as the Python API names."""

_STATUSES: dict[type[Exception], HTTPStatus] = {
    errors.ForbiddenError: HTTPStatus.FORBIDDEN,
    errors.NotFoundError: HTTPStatus.NOT_FOUND,
    errors.ConflictError: HTTPStatus.CONFLICT,
    errors.InvalidInputError: HTTPStatus.UNPROCESSABLE_ENTITY,
    errors.StaleFactError: HTTPStatus.FAILED_DEPENDENCY,
    errors.ProbeError: HTTPStatus.FAILED_DEPENDENCY,
    errors.QueryError: HTTPStatus.FAILED_DEPENDENCY,
    errors.StoreUnavailableError: HTTPStatus.SERVICE_UNAVAILABLE,
    errors.WrongStoreError: HTTPStatus.SERVICE_UNAVAILABLE,
    OutOfMemoryError: HTTPStatus.SERVICE_UNAVAILABLE,
    errors.EmbedderError: HTTPStatus.SERVICE_UNAVAILABLE,
    TooLargeError: HTTPStatus.REQUEST_ENTITY_TOO_LARGE,
}
"""The first that matches counts."""


class Problem(Model):
    """`error` is the name of the Python exception, or of the HTTP status."""

    error: str
    detail: str


class RefusedError(Exception):
    """A request that is turned away before its route. `error` is as in `Problem`."""

    def __init__(
        self, status: HTTPStatus, error: str, detail: str, headers: Mapping[str, str] | None = None
    ) -> None:
        super().__init__(detail)
        self.status = status
        self.error = error
        self.headers = headers


def problem(
    status: HTTPStatus, error: str, detail: str, headers: Mapping[str, str] | None = None
) -> Response:
    body = json.dumps({"error": error, "detail": detail[:_LONGEST_DETAIL]})
    return Response(body, status.value, headers, "application/json")


async def answer_error(request: Request, error: Exception) -> Response:
    """The application's exception handler."""
    if isinstance(error, HTTPException):
        return _routing_problem(error)
    if isinstance(error, RequestValidationError):
        return _validation_problem(error)
    status = status_of(error)
    headers = RETRY_SOON if status == HTTPStatus.SERVICE_UNAVAILABLE else None
    return problem(status, type(error).__name__, _detail(error), headers)


def _routing_problem(error: HTTPException) -> Response:
    status = HTTPStatus(error.status_code)
    if status == HTTPStatus.BAD_REQUEST:
        advice = "Send JSON in UTF-8."
    else:
        advice = "/openapi.json lists the routes."
    name = status.phrase.replace(" ", "")
    return problem(status, name, f"{error.detail}. {advice}", error.headers)


def _validation_problem(error: RequestValidationError) -> Response:
    """The rejected values are left out, as one may be a secret."""
    faults = error.errors()[:_MOST_FAULTS]
    if faults[0]["type"] == "json_invalid":
        return problem(HTTPStatus.BAD_REQUEST, "BadRequest", "The body is not JSON.")
    details = []
    for fault in faults:
        _part_of_request, *path = fault["loc"]
        field = ".".join(str(step) for step in path) or "body"
        details.append(f"{field}: {fault['msg']}")
    return problem(HTTPStatus.UNPROCESSABLE_ENTITY, "InvalidInputError", "; ".join(details))


def _detail(error: Exception) -> str:
    if isinstance(error, errors.BadRowsError):
        listed = "; ".join(error.problems).replace("--update", "?update=true")
        return f"Nothing was imported. {listed}"
    return str(error)


def status_of(error: Exception) -> HTTPStatus:
    bad_rows = error.problems if isinstance(error, errors.BadRowsError) else ()
    if bad_rows and all("different content" in row for row in bad_rows):
        return HTTPStatus.CONFLICT
    for kind, status in _STATUSES.items():
        if isinstance(error, kind):
            return status
    return HTTPStatus.INTERNAL_SERVER_ERROR
