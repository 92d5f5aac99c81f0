"""Every form of the same samples gives the same series, and bad input says what to do."""

import gzip
import io
import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from casegraph.errors import InvalidInputError
from casegraph.graph_model.pod_names import component_of
from casegraph.telemetry.series import joined_series, limits, read_series
from casegraph.telemetry.series.metrics import metrics_of

START = 1_715_588_520
SECONDS = [START, START + 60]
EXPECTED = {"cart.latency": [0.5, 1250.25], "db.cpu": [3.0, None]}
WIDE = b"time,cart.latency,db.cpu\n2024-05-13T08:22:00Z,0.5,3\n2024-05-13T08:23:00Z,1250.25,\n"
LONG = {
    "ts": [START + 60, START, START],
    "service": ["cart", "db", "cart"],
    "metric": ["latency", "cpu", "latency"],
    "value": [1250.25, 3, 0.5],
}


def result(values, step=60, **labels):
    return {"metric": labels, "values": [[START + step * n, str(v)] for n, v in enumerate(values)]}


def answer(*results):
    return {"status": "success", "data": {"resultType": "matrix", "result": list(results)}}


def parquet(table):
    file = io.BytesIO()
    pq.write_table(table, file)
    return file.getvalue()


def by_name(series):
    return {
        str(name): [None if np.isnan(value) else value for value in row]
        for name, row in zip(series.names, series.values.tolist(), strict=True)
    }


class Frame:
    """A data frame with a time index, as Arrow's stream protocol hands it over."""

    def __arrow_c_stream__(self, requested_schema=None):
        index = pa.array(np.array(SECONDS, "datetime64[s]").astype("datetime64[ns]"))
        return pa.table({**EXPECTED, "__index_level_0__": index}).__arrow_c_stream__()


ANSWER = answer(
    result([0.5, 1250.25], __name__="latency", service="cart"),
    result([3, "+Inf"], __name__="cpu", app="db"),
)
FORMS = {
    "wide": WIDE,
    "gzip": gzip.compress(WIDE),
    "milliseconds": pa.table({"timestamp": [each * 1000 for each in SECONDS], **EXPECTED}),
    "nanoseconds": {"Time": [each * 10**9 for each in SECONDS], **EXPECTED},
    "long": pa.table(LONG),
    "long parquet": parquet(pa.table(LONG)),
    "rows": json.dumps(pa.table(LONG).to_pylist()).encode(),
    "frame": Frame(),
    "answer": ANSWER,
    "answer as a file": json.dumps(ANSWER).encode(),
    "its results": ANSWER["data"]["result"],
    "named answers": {
        "latency": answer(result([0.5, 1250.25], job="cart")),
        "cpu": answer(result([3, "NaN"], job="db")),
    },
    "spreadsheet": (
        "\ufeffExport\n\nDate;Time;cart.latency;db.cpu\n"
        "13.05.2024;08:22;0,5;3\n13.05.2024;08:23;1.250,25;n/a\n"
    ).encode(),
    "selectors": {
        "time": SECONDS,
        'latency{service="cart"}': EXPECTED["cart.latency"],
        'cpu{job="db"}': EXPECTED["db.cpu"],
    },
    "unsorted and repeated": (
        f"time,cart.latency,db.cpu\n{START + 60},1250.25,\n{START},9,3\n{START},0.5,\n"
    ).encode(),
    "two levels": {"t": SECONDS, "('cart', 'latency')": [0.5, 1250.25], "db.cpu": [3, None]},
    "two parts": [{"time": SECONDS, name: values} for name, values in EXPECTED.items()],
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_series(form):
    series = read_series(FORMS[form])
    assert by_name(series) == EXPECTED
    assert series.times.tolist() == [each * 10**6 for each in SECONDS]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (b"", "empty"),
        (b"time,a\n", "no rows"),
        (b"a,b\n1,2\n", "no column holds times"),
        (b"time,a\n1,x\n", "no column holds numbers"),
        (b"time,a\n1,1\n2,oops\n3,2\n", "'oops' in column 'a', row 2"),
        (b"time,a,b\n1,12 ms,1\n", "no unit"),
        (b"time,a\n01/02/2024 08:00,1\n", "day or the month"),
        (b"time,a\n,1\n5,2\n", "no time"),
        (b"time,a\n45425.3,1\n", "spreadsheet"),
        (b"time,caf\xe9\n1,1\n", "UTF-8"),
        (b"PAR1 and no more", "Parquet"),
        (gzip.compress(WIDE)[:30], "gzip"),
        (b'{"status": ', "JSON"),
        ({"status": "error", "error": "parse error"}, "parse error"),
        ({"resultType": "vector", "result": []}, "query_range"),
        (answer({"metric": {}, "values": [[1, "x"]]}), "sample cannot be read"),
        (answer({"metric": {}}), "values"),
        (42, "not a table"),
    ],
)
def test_bad_input_is_refused_with_its_cause(source, message):
    with pytest.raises(InvalidInputError, match=message):
        read_series(source)


def test_what_is_past_a_limit_is_refused():
    megabyte_of_zeros = gzip.compress(bytes(2**20))
    many = limits.MAX_SERIES + 1
    sources = [
        megabyte_of_zeros * (limits.MAX_BYTES // 2**20 + 1),
        b"time" + b",a" * many + b"\n",
        answer(*[result([1])] * many),
        {"time": np.arange(4000), "metric": [f"m{n}" for n in range(4000)], "value": np.ones(4000)},
    ]
    for source in sources:
        with pytest.raises(InvalidInputError, match="over the limit"):
            read_series(source)


@pytest.mark.parametrize(
    ("name", "component"),
    [
        ("cart-7d9f8b6c5-x2k4p", "cart"),
        ("fluentd-x2k4p", "fluentd"),
        ("ts-travel2-service-5c66d57d58-6mp2b", "ts-travel2-service"),
        ("backup-28591200-x2k4p", "backup"),
        *[(name, name) for name in ("db-1", "ts-travel2-service", "web-https", "node-24567")],
        *[(name, name) for name in ("cart-redis", "db-20240513-shard", "pump-b2456", "a-pgsql")],
    ],
)
def test_only_a_random_suffix_is_dropped(name, component):
    assert component_of(name) == component


def test_labels_keep_series_apart_and_replicas_join():
    def requests(rate, **labels):
        return result([rate] * 2, __name__="requests", **labels)

    source = answer(
        requests(1, pod="cart-7d9f8b6c5-x2k4p", code="200", instance="10.0.0.1:80", job="kubelet"),
        requests(2, pod="cart-7d9f8b6c5-b7m9q", code="200", instance="10.0.0.2:80", job="kubelet"),
        requests(4, pod="cart-7d9f8b6c5-b7m9q", code="500"),
        requests(5, service="db", pod="db-1"),
        requests(6, service="db", pod="db-2"),
        requests(7, job="node-exporter", instance="rack.example:9100", le="0.5"),
    )
    assert by_name(metrics_of(read_series(source))) == {
        "cart.requests{code=200}": [3, 3],
        "cart.requests{code=500}": [4, 4],
        "db.requests{pod=db-1}": [5, 5],
        "db.requests{pod=db-2}": [6, 6],
        "rack.example.requests{le=0_5}": [7, 7],
    }


def test_files_with_the_same_columns_are_told_apart_by_their_names(tmp_path):
    for name, value in (("cart", 1), ("db", 2)):
        (tmp_path / f"{name}.csv").write_text(f"time,cpu\n{START},{value}\n")
    assert by_name(read_series(sorted(tmp_path.iterdir()))) == {"cart.cpu": [1], "db.cpu": [2]}


def test_later_samples_extend_and_correct_earlier_ones():
    earlier = read_series({"time": [1, 2], "a": [1, 2], "b": [5, 6]})
    later = read_series({"time": [2, 3], "a": [20, 30], "b": [None, 7]})
    assert by_name(joined_series(earlier, later)) == {"a": [1, 20, 30], "b": [5, 6, 7]}


def test_series_scraped_at_their_own_moments_share_an_axis_and_lose_no_sample():
    random = np.random.default_rng(0)
    values = random.random((50, 40))
    times = START + 15 * np.arange(40) + random.uniform(0, 15, (50, 1)) + values / 10
    names = np.repeat([f"s{n}.cpu" for n in range(50)], 40)
    series = read_series({"time": times.ravel(), "metric": names, "value": values.ravel()})
    assert len(series.times) <= 42
    assert np.array_equal(series.values[~np.isnan(series.values)], values.ravel())


def test_a_status_code_in_a_long_table_is_a_label():
    rows = b"time,pod,code,value\n1,a,200,1\n1,a,500,2\n2,a,200,3\n2,a,500,4\n"
    assert by_name(read_series(rows)) == {"a.value{code=200}": [1, 3], "a.value{code=500}": [2, 4]}
