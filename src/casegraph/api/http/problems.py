"""Errors as HTTP answers."""

import json
from collections.abc import Mapping

from starlette.responses import Response

from casegraph import errors
from casegraph.graph_model.validation import Model

_STATUSES: tuple[tuple[type[Exception], int], ...] = (
    (errors.ForbiddenError, 403),
    (errors.NotFoundError, 404),
    (errors.ConflictError, 409),
    (errors.InvalidInputError, 422),
    (errors.StaleFactError, 424),
    (errors.ProbeError, 424),
    (errors.StoreUnavailableError, 503),
    (errors.EmbedderError, 503),
)


class Problem(Model):
    """`error` is the name of the Python exception, or of the HTTP status."""

    error: str
    detail: str


def problem(status: int, error: str, detail: str, headers: Mapping[str, str] | None = None) -> Response:
    return Response(json.dumps({"error": error, "detail": detail[:10_000]}), status, headers, "application/json")


def problem_of(error: Exception) -> Response:
    status = next((status for kind, status in _STATUSES if isinstance(error, kind)), 500)
    detail = str(error)
    if isinstance(error, errors.BadRowsError):
        status = 409 if all("different content" in each for each in error.problems) else status
        detail = "Nothing was imported. " + "; ".join(error.problems).replace("--update", "?update=true")
    return problem(status, type(error).__name__, detail, {"Retry-After": "5"} if status == 503 else None)
