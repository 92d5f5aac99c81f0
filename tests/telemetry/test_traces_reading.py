import gzip
import json
import re
from datetime import UTC, datetime

import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet
import pytest

from casegraph.errors import InvalidInputError
from casegraph.telemetry.traces import read_traces, reading

HEADER = "time,trace,span,parent,service,operation,duration_us,error\n"
CSV = (
    HEADER + "2023-11-14T22:13:20Z,7,1,,web,GET /,9000,false\n"
    "2023-11-14T22:13:20.002Z,7,2,1,cart,add,1500,true\n"
)
SPANS = read_traces(CSV.encode())


def otlp_of(service, span, parent, name, start, length, code):
    start += 1_700_000_000 * 10**9
    ids = {"traceId": "7", "spanId": span, "parentSpanId": parent}
    times = {"startTimeUnixNano": str(start), "endTimeUnixNano": start + length}
    return {
        "resource": {"attributes": [{"key": "service.name", "value": {"stringValue": service}}]},
        "scopeSpans": [{"spans": [{**ids, **times, "name": name, "status": {"code": code}}]}],
    }


RESOURCES = [
    otlp_of("web", "1", "", "GET /", 0, 9_000_000, 1),
    otlp_of("cart", "2", "1", "add", 2_000_000, 1_500_000, 2),
]
OTLP = json.dumps({"resourceSpans": RESOURCES}, indent=1)
OTLP_LINES = "\n".join(json.dumps({"resourceSpans": [one]}) for one in RESOURCES)


def written(write, table=SPANS):
    sink = pa.BufferOutputStream()
    write(table, sink)
    return sink.getvalue().to_pybytes()


def with_column(name, values):
    return SPANS.set_column(SPANS.column_names.index(name), name, pa.array(values))


FORMS = {
    "table": SPANS,
    "Parquet": written(pyarrow.parquet.write_table),
    "Arrow": written(pyarrow.feather.write_feather),
    "parts": [SPANS.slice(0, 1), SPANS.slice(1)],
    "rows": SPANS.to_pylist(),
    "gzipped": gzip.compress(CSV.encode()),
    "spreadsheet": ("\ufeffSpans\r\n" + CSV.replace(",", ";").replace("\n", "\r\n")).encode(),
    "typed": CSV.replace("add", "\x1b[32madd\x1b[0m").replace(" /", "\xa0/").encode() + b"  \n",
    "other names": (
        b"time,traceID,spanID,parentSpanID,serviceName,operationName,startTime,duration,statusCode\n"
        b"22:13,7,1,,web,GET /,1700000000000000,9000,0.0\n"
        b"22:13,7,2,1,cart,add,1700000000002000,1500,14.0\n"
    ),
    "other units": (
        b"start_time,trace_id,span_id,parent_id,service.name,name,Duration (ms),http.status_code\n"
        b"1700000000,7,1,root,web,GET /,9,404\n1700000000.002,7,2,1.0,cart,add,1.5,503\n"
    ),
    "nanoseconds unnamed": (
        b"Timestamp,TraceId,SpanId,ParentSpanId,ServiceName,SpanName,Duration,StatusCode\n"
        b"2023-11-14 22:13:20,7,1,,web,GET /,9000000,Unset\n"
        b"2023-11-14 22:13:20.002,7,2,1,cart,add,1500000,Error\n"
    ),
    "views": with_column("service", pa.array(["web", "cart"], pa.string_view())),
    "parent -1": with_column("parent", [-1, 1]),
    "parent NaN": with_column("parent", [float("nan"), 1.0]),
    "OTLP": OTLP.encode(),
    "OTLP parsed": json.loads(OTLP),
    "OTLP lines": gzip.compress(OTLP_LINES.encode()),
    "OTLP snake_case": re.sub(
        r"(?<=[a-z])[A-Z]", lambda capital: "_" + capital[0].lower(), OTLP
    ).encode(),
    "OTLP named status": OTLP.replace('"code": 2', '"code": "STATUS_CODE_ERROR"').encode(),
}


def test_a_span_is_read_whole():
    assert SPANS.to_pylist()[1] == {
        "time": datetime(2023, 11, 14, 22, 13, 20, 2000, UTC),
        "trace": "7",
        "span": "2",
        "parent": "1",
        "service": "cart",
        "operation": "add",
        "duration_us": 1500,
        "error": True,
        "peer": "",
    }


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_spans(form):
    assert read_traces(FORMS[form]).to_pylist() == SPANS.to_pylist()


@pytest.mark.parametrize("nothing", [b"", HEADER.encode(), b"[]", {"resourceSpans": []}, []])
def test_no_spans_are_an_empty_table(nothing):
    assert read_traces(nothing).equals(SPANS.slice(0, 0))


@pytest.mark.parametrize(
    ("operation", "name"),
    [
        ("GET /orders/17/2/items?page=2", "GET /orders/{id}/{id}/items"),
        ("/api/v2/users/5792586b-eeb4-496b-833c-8e276c819068", "/api/v2/users/{id}"),
        ("/product/OLJCESPC7Z", "/product/{id}"),
        ("/users/ann@example.com/cart", "/users/{id}/cart"),
        ("/travel2service/{tripId}", "/travel2service/{tripId}"),
        ("SELECT a FROM t WHERE b = 'x' AND c = 4", "SELECT a FROM t WHERE b = ? AND c = {id}"),
        ("GET https://ann:hunter2pass@shop/cart", "GET https://shop/cart"),
        ("login password=hunter2pass", "login password=[secret]"),
    ],
)
def test_operations_lose_their_ids_and_secrets(operation, name):
    assert read_traces(with_column("operation", [operation, ""]))["operation"][0].as_py() == name


@pytest.mark.parametrize(
    ("source", "advice"),
    [
        (CSV.replace("service", "owner").encode(), "no column for service"),
        (CSV.replace("1500", "1.5ms").encode(), "holds '1.5ms'"),
        (CSV.replace("2023-11-14T22:13:20Z", "01/02/2024").encode(), "not clearly one time"),
        (CSV.replace("2023-11-14T22:13:20Z", "").encode(), "Span 1 has no 'time'"),
        (gzip.compress(CSV.encode())[:-9], "cannot be read"),
        (FORMS["Parquet"][:-9], "cannot be read"),
        (OTLP_LINES[:-5].encode(), "line 2"),
        ({"resourceSpans": [3]}, "not valid OTLP"),
        (b"[" * 100_000, "not valid JSON"),
        (3, "cannot be read from int"),
    ],
    ids=range(10),
)
def test_bad_traces_are_refused_with_the_cause(source, advice):
    with pytest.raises(InvalidInputError, match=advice):
        read_traces(source)


@pytest.mark.parametrize(
    ("limit", "size", "form"),
    [
        ("MAX_SPANS", 1, "Parquet"),
        ("MAX_SPANS", 1, "parts"),
        ("MAX_SPANS", 1, "OTLP"),
        ("MAX_BYTES", 150, "gzipped"),
        ("MAX_BYTES", 150, "Arrow"),
        ("MAX_JSON_BYTES", 150, "OTLP"),
    ],
)
def test_traces_past_a_limit_are_refused(monkeypatch, limit, size, form):
    monkeypatch.setattr(reading, limit, size)
    with pytest.raises(InvalidInputError, match=f"more than {size} "):
        read_traces(FORMS[form])


def test_a_small_file_that_repeats_a_long_text_is_refused():
    rows = SPANS.take([0] * 2_000)
    operations = pa.DictionaryArray.from_arrays([0] * 2_000, ["x" * 1_000_000])
    table = rows.set_column(rows.column_names.index("operation"), "operation", operations)
    with pytest.raises(InvalidInputError, match="more than 1,000,000,000 bytes"):
        read_traces(written(pyarrow.parquet.write_table, table))
