"""Errors as HTTP answers."""

import json
from collections.abc import Mapping

from starlette.responses import Response

from casegraph import errors
from casegraph.core.validation import Model
from casegraph.stores.store import TooLargeError

_STATUSES: tuple[tuple[type[Exception], int], ...] = (
    (errors.ForbiddenError, 403),
    (errors.NotFoundError, 404),
    (errors.ConflictError, 409),
    (errors.InvalidInputError, 422),
    (errors.StaleFactError, 424),
    (errors.ProbeError, 424),
    (errors.StoreUnavailableError, 503),
    (errors.EmbedderError, 503),
    (TooLargeError, 413),
)
_LONGEST_DETAIL = 10_000
"""Characters. A message may quote the request, which may be megabytes."""
_RETRY_SECONDS = "5"
"""About as long as an election or a failover takes."""


class Problem(Model):
    """`error` is the name of the Python exception, or of the HTTP status."""

    error: str
    detail: str


def problem(
    status: int, error: str, detail: str, headers: Mapping[str, str] | None = None
) -> Response:
    body = json.dumps({"error": error, "detail": detail[:_LONGEST_DETAIL]})
    return Response(body, status, headers, "application/json")


def problem_of(error: Exception) -> Response:
    status = _status(error)
    detail = str(error)
    if isinstance(error, errors.BadRowsError):
        listed = "; ".join(error.problems).replace("--update", "?update=true")
        detail = f"Nothing was imported. {listed}"
    headers = {"Retry-After": _RETRY_SECONDS} if status == 503 else None
    return problem(status, type(error).__name__, detail, headers)


def _status(error: Exception) -> int:
    bad_rows = error.problems if isinstance(error, errors.BadRowsError) else ()
    if bad_rows and all("different content" in row for row in bad_rows):
        return 409
    for kind, status in _STATUSES:
        if isinstance(error, kind):
            return status
    return 500
