"""OpenTelemetry's JSON encoding of traces, as rows of the table form."""

from collections.abc import Iterator
from typing import Any

from casegraph.errors import InvalidInputError

_RESOURCES = ("resourceSpans", "resource_spans", "batches")
"""Tempo writes the last."""
_SCOPES = (
    "scopeSpans",
    "scope_spans",
    "instrumentationLibrarySpans",
    "instrumentation_library_spans",
)
_HTTP_STATUS = ("http.response.status_code", "http.status_code")
_PEER = ("peer.service", "db.system.name", "db.system")
_ERROR_CODES = ("2", "STATUS_CODE_ERROR", "ERROR")


def is_otlp(document: dict[str, Any]) -> bool:
    return any(key in document for key in _RESOURCES)


def otlp_rows(document: dict[str, Any]) -> Iterator[dict[str, Any]]:
    try:
        for resource in _first(document, *_RESOURCES) or ():
            service = _attribute(resource.get("resource") or {}, "service.name")
            for scope in _first(resource, *_SCOPES) or ():
                for span in scope.get("spans") or ():
                    yield _row(span, service)
    except (AttributeError, OverflowError, TypeError, ValueError) as error:
        raise InvalidInputError(
            f"The traces are not valid OTLP JSON ({error}). Each of resourceSpans holds "
            "scopeSpans, and each of those holds spans with times in nanoseconds."
        ) from error


def _row(span: dict[str, Any], service: str | None) -> dict[str, Any]:
    start = _first(span, "startTimeUnixNano", "start_time_unix_nano")
    if start is None:
        raise ValueError("a span has no startTimeUnixNano")
    end = _first(span, "endTimeUnixNano", "end_time_unix_nano") or start
    return {
        "time": round(int(start) / 1000),
        "trace": _first(span, "traceId", "trace_id"),
        "span": _first(span, "spanId", "span_id"),
        "parent": _first(span, "parentSpanId", "parent_span_id"),
        "service": service,
        "operation": span.get("name"),
        "duration_us": (int(end) - int(start)) / 1000,
        "error": str((span.get("status") or {}).get("code")).upper() in _ERROR_CODES,
        "peer": _attribute(span, *_PEER),
        "http_status": _attribute(span, *_HTTP_STATUS),
    }


def _first(fields: dict[str, Any], *spellings: str) -> Any:
    for spelling in spellings:
        if spelling in fields:
            return fields[spelling]
    return None


def _attribute(holder: dict[str, Any], *keys: str) -> Any:
    """The value under the first of the keys that is there."""
    values = {each.get("key"): each.get("value") for each in holder.get("attributes") or ()}
    value = _first(values, *keys)
    return value and _first(value, "stringValue", "string_value", "intValue", "int_value")
