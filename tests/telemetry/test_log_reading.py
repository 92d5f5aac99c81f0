import gzip
import json
import random
from datetime import UTC, datetime

import pyarrow as pa
import pyarrow.parquet
import pytest

from casegraph import Memory
from casegraph.core.secrets import scrub
from casegraph.core.secrets.forms import FORMS
from casegraph.core.values import microseconds
from casegraph.errors import InvalidInputError
from casegraph.telemetry.logs import files, read_logs

NOW = microseconds(datetime(2026, 5, 21, 8, 22, 5, tzinfo=UTC))
ISO = "2026-05-21T08:22:05Z"


def rows(source, near_us=NOW):
    source = source.encode() if isinstance(source, str) else source
    return [tuple(row.values()) for row in read_logs(source, near_us=near_us).to_pylist()]


def messages(source):
    return [message for *_, message in rows(source)]


@pytest.mark.parametrize(
    "stamp",
    [
        "2026-05-21T08:22:05.250Z",
        "2026-05-21T10:22:05.250000000+02:00",
        "2026-05-21 08:22:05,250",
        "[2026-05-21 03:22:05.25 -0500]",
        "2026-05-21 10:22:05.250 CEST",
        "2026-05-21 10:22:05.250+02",
        "2026/05/21 08:22:05.250",
        "May 21 08:22:05.250",
        "[Thu May 21 08:22:05.250 2026]",
        "May 21, 2026 8:22:05.250 AM",
        "21-May-2026 08:22:05.250",
        "21.05.2026 08:22:05,250",
        "5/21/2026 08:22:05.250",
        "26/05/21 08:22:05.250",
        "260521 082205.250",
        "08:22:05.250",
        "1779351725.250",
        "1779351725250",
        "1779351725250000000",
    ],
)
def test_the_usual_timestamps_are_read(stamp):
    assert rows(f"{stamp} ERROR Disk is full") == [(NOW + 250_000, "", "error", "Disk is full")]


@pytest.mark.parametrize(
    ("line", "source", "level", "message"),
    [
        (f"{ISO} cart WARN  slow query", "cart", "warning", "slow query"),
        (f"{ISO} cart slow query", "cart", "", "slow query"),
        (f"{ISO} audit-log INFO saved", "audit-log", "info", "saved"),
        (f"{ISO} info-service started", "info-service", "", "started"),
        (f"{ISO} error-tracker INFO started", "error-tracker", "info", "started"),
        (f"{ISO} Connection refused", "", "", "Connection refused"),
        (f"{ISO} listening on :80", "", "", "listening on :80"),
        (f"{ISO} [main] ERROR c.s.Cart - full", "", "error", "c.s.Cart - full"),
        (f"{ISO} - cart - ERROR - full", "cart", "error", "full"),
        (f"{ISO} | INFO | ready", "", "info", "ready"),
        (f"[ERROR] [{ISO}] Disk full", "", "error", "Disk full"),
        ("2026/05/21 08:22:05 [error] 7#7: no upstream", "", "error", "7#7: no upstream"),
        ("May 21 08:22:05 web1 sshd[41]: Bad user", "sshd", "", "Bad user"),
        ("May 21 08:22:05 web1 kernel: Out of memory", "kernel", "", "Out of memory"),
        ("E0521 08:22:05.000000 1 sync.go:7] lost", "", "error", "1 sync.go:7] lost"),
        (f"{ISO} stderr F ERROR Disk full", "", "error", "Disk full"),
        (f"web-1  | {ISO} ERROR Disk full", "web-1", "error", "Disk full"),
        (f"[pod/cart-0/app] {ISO} ERROR Disk full", "cart-0", "error", "Disk full"),
        (f'{ISO} {{"level":"warn","msg":"slow"}}', "", "warning", "slow"),
        (f'{{"log":"ERROR Disk full\\n","time":"{ISO}"}}', "", "error", "Disk full"),
        ('{"time":1779351725000,"level":50,"app":"a","msg":"no"}', "a", "error", "no"),
        (
            f'{{"@timestamp":"{ISO}","log":{{"level":"ERROR"}},"service":{{"name":"a"}},'
            '"message":"no","error":{"message":"EOF"}}',
            "a",
            "error",
            "no: EOF",
        ),
        ('10.0.0.1 - - [21/May/2026:10:22:05 +0200] "GET / HTTP/1.1" 502 7', "", "", None),
        (f'time="{ISO}" level=error service=cart msg="no"', "cart", "error", None),
    ],
)
def test_the_usual_headers_are_read(line, source, level, message):
    assert rows(line) == [(NOW, source, level, message or line)]


def test_a_name_after_the_level_is_the_source_where_all_lines_have_one():
    text = f"{ISO} INFO [cart] saved\n{ISO} ERROR [payments] refused"
    assert rows(text) == [(NOW, "cart", "info", "saved"), (NOW, "payments", "error", "refused")]


def test_a_missing_year_is_the_nearest_one():
    new_year = microseconds(datetime(2027, 1, 1, tzinfo=UTC))
    times = [time for time, *_ in rows("Dec 31 23:59:59 a b: c\nJan  1 00:00:01 a b: c", new_year)]
    assert times == [new_year - 1_000_000, new_year + 1_000_000]


def test_a_date_that_reads_both_ways_needs_the_incidents_time():
    with pytest.raises(InvalidInputError, match="day or the month"):
        rows("01/02/2026 08:22:05 Up", near_us=None)


def test_lines_with_no_time_are_kept():
    assert rows("Starting\nERROR no disk") == [
        (None, "", "", "Starting"),
        (None, "", "error", "no disk"),
    ]
    assert [time for time, *_ in rows(f"Banner\n{ISO} INFO up")] == [NOW, NOW]


JAVA = "java.io.IOException: no\n\tat a.B.c(B.java:1)\nCaused by: a.BadError\n\tat a.D.e(D.java:2)"
PYTHON = 'Traceback (most recent call last):\n  File "a.py", line 1, in f\n    g()\nKeyError: 1'
GO = "panic: nil map\ngoroutine 1 [running]:\nmain.save(0x1)\n\t/app/main.go:9 +0x1d"


@pytest.mark.parametrize("prefix", ["", f"{ISO} stderr F ", "web-1 | ", f"{ISO} cart "])
@pytest.mark.parametrize("entry", [f"ERROR Lost\n{JAVA}", f"ERROR Lost\n{PYTHON}", GO])
def test_a_stack_trace_is_one_entry(prefix, entry):
    text = "".join(f"{prefix}{line}\n" for line in f"INFO Up\n{entry}\nINFO Down".split("\n"))
    assert messages(text) == ["Up", entry.removeprefix("ERROR "), "Down"]


def test_a_trace_is_one_entry_though_its_wrapper_gives_each_line_a_level():
    records = [{"time": ISO, "level": "info", "log": line} for line in PYTHON.split("\n")]
    assert rows(records) == [(NOW, "", "info", PYTHON)]


def test_interleaved_traces_stay_apart():
    text = "".join(f"{name} | {line}\n" for line in JAVA.split("\n") for name in ("a", "b"))
    assert rows(text) == [(None, "a", "", JAVA), (None, "b", "", JAVA)]


def test_the_parts_of_a_long_line_are_one_line():
    text = f"{ISO} stdout P Sent password=sword\n{ISO} stdout F fish"
    assert messages(text) == ["Sent password=[secret]"]


def test_the_size_of_a_block_changes_nothing(monkeypatch):
    pick = random.Random(0)
    bodies = ["INFO Zoë paid", f"ERROR Lost\n{JAVA}", f"ERROR Lost\n{PYTHON}", "WARN pwd=abc123"]
    text = "".join(f"{ISO} s{number % 3} {pick.choice(bodies)}\r\n" for number in range(200))
    whole = rows(text)
    monkeypatch.setattr(files, "BLOCK_BYTES", 701)
    assert len(whole) == 200
    assert rows(gzip.compress(text.encode())) == whole


def test_a_files_name_is_the_source_of_lines_that_name_none(tmp_path):
    (tmp_path / "db").mkdir()
    paths = [tmp_path / "cart.log.2.gz", tmp_path / "db" / "0.log"]
    for path in paths:
        path.write_text(f"{ISO} INFO up")
    assert [source for _, source, *_ in rows(paths)] == ["cart", "db"]


def test_records_read_alike_in_every_form(tmp_path):
    records = [{"time": ISO, "service": "cart", "level": "WARN", "message": "pwd=abc123"}] * 2
    table = pa.Table.from_pylist(records)
    pyarrow.parquet.write_table(table, tmp_path / "logs.parquet")
    csv = "time,service,level,message\n" + f"{ISO},cart,WARN,pwd=abc123\n" * 2
    forms = [records, table, json.dumps(records, indent=1), csv, tmp_path / "logs.parquet"]
    for form in [*forms, read_logs(records)]:
        assert rows(form) == [(NOW, "cart", "warning", "pwd=[secret]")] * 2


def test_broken_json_and_bad_bytes_cost_only_themselves():
    text = b'{"msg":"a","level":30}\n{"msg":"cut\n{"msg":"b\xff","level":"info"}\n{"other":1}'
    assert messages(text) == ["a", '{"msg":"cut', "b\ufffd", '{"other":1}']


def test_a_gzip_that_is_cut_short_gives_what_it_holds():
    lines = [f"line {number}" for number in range(5000)]
    packed = gzip.compress("\n".join(lines).encode())
    read = messages(packed[: len(packed) // 2])
    assert len(read) > 2000
    assert read[:-1] == lines[: len(read) - 1]


@pytest.mark.parametrize(
    ("source", "words"),
    [
        (gzip.compress(b"a\n")[:-8] + bytes(8), "damaged"),
        ("up".encode("utf-16"), "UTF-16"),
        (random.Random(0).randbytes(5000), "not text"),
        (gzip.compress(random.Random(1).randbytes(300)), "not text"),
        (b"PK\x03\x04", "Unpack"),
        (b"x" * (files.MAX_LINE_BYTES + 1), "longer than"),
        (gzip.compress(b"\n" * (files.MAX_LINES + 1), 1), "10,000,000 lines"),
        (pa.table({"a": [1]}), "message"),
        (7, "no log"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_read_is_refused_with_its_cause(source, words):
    with pytest.raises(InvalidInputError, match=words):
        rows(source)


def test_the_limit_on_bytes_counts_all_files_decompressed(monkeypatch):
    monkeypatch.setattr(files, "MAX_BYTES", 1500)
    with pytest.raises(InvalidInputError, match="decompressed"):
        rows([gzip.compress(b"a" * 1000)] * 2)


@pytest.mark.parametrize("nothing", [b"", b"\n\n", [], b"[]", gzip.compress(b"", mtime=0)])
def test_an_empty_log_has_no_entries(nothing):
    assert rows(nothing) == []


@pytest.mark.parametrize("header", ["", f"{ISO} ", f"{ISO} cart INFO ", f"{ISO} stdout F "])
def test_no_form_of_secret_is_kept(header):
    for form in FORMS:
        secret = form.example.partition("«")[2].partition("»")[0].split("\n")[-1]
        example = form.example.replace("«", "").replace("»", "")
        text = "".join(f"{header}{line}\n" for line in example.split("\n"))
        assert secret not in str(rows(text)), form.name


MANIFESTS = [
    "db:\n  password: zqhorse zqbattery zqstaple\n  port: 1",
    "password: |\n  zqswordfish\nport: 1",
    "env:\n  - name: DB_PASSWORD\n    value: zqswordfish",
    "kind: Secret\nmetadata:\n  name: shop\ntype: Opaque\ndata:\n  dsn: zqc3dv\n  url: zqcmRm",
    "apiVersion: v1\ndata:\n  dsn: zqc3dvcmRm\nimmutable: true\nkind: Secret",
    json.dumps({"data": {"dsn": "zqc3dvcmRm"}, "kind": "Secret"}, indent=2),
]
LAYOUTS = [
    f"{ISO} ".__add__,
    f"{ISO} INFO ".__add__,
    f"{ISO} cart ERROR ".__add__,
    f"{ISO} cart INFO     ".__add__,
    f"{ISO} | INFO | ".__add__,
    f"{ISO} [main] WARN  c.s.Cart - ".__add__,
    f"{ISO} INFO [main] org.shop.Cart: ".__add__,
    f"web-1  | {ISO} INFO ".__add__,
    "INFO:root:".__add__,
    "I0521 08:22:05.000000       1 sync.go:7] ".__add__,
    "May 21 08:22:05 web1 app[41]: INFO ".__add__,
    lambda line: json.dumps({"time": ISO, "level": "info", "message": line}),
    lambda line: json.dumps({"time": ISO, "log": f"INFO {line}\n"}),
]


@pytest.mark.parametrize("layout", LAYOUTS, ids=range(len(LAYOUTS)))
def test_a_manifest_logged_line_by_line_keeps_no_secret(layout):
    for manifest in MANIFESTS:
        lines = [layout(line) for line in manifest.split("\n")]
        for between in ("\n", f"\n{ISO} other INFO served\n"):
            assert "zq" not in str(rows(between.join(lines))), manifest


@pytest.mark.parametrize("manifest", MANIFESTS, ids=range(len(MANIFESTS)))
def test_a_manifest_keeps_no_secret_whatever_the_numbers_in_its_header_mean(manifest):
    lines = list(enumerate(manifest.split("\n")))
    counted = [f"{ISO} INFO [line {number}] {line}" for number, line in lines]
    replicas = [f"web-{replica} | INFO {line}" for _, line in lines for replica in (1, 2)]
    assert "zq" not in str(rows(counted) + rows(replicas))


def test_a_long_secret_is_scrubbed_across_blocks_and_a_config_map_is_kept(monkeypatch):
    monkeypatch.setattr(files, "BLOCK_BYTES", 701)
    secret = ["data:", *(f"  item{number}: zqc3dv" for number in range(200)), "kind: Secret"]
    lines = [*secret, "---", "kind: ConfigMap", "data:", "  colour: blue"]
    read = messages("".join(f"{ISO} cart INFO  {line}\n" for line in lines))
    assert "zq" not in str(read)
    assert read[-1] == "colour: blue"


@pytest.mark.parametrize("key", ["log", "message"])
@pytest.mark.parametrize(
    ("pod", "source"),
    [
        ({"pod_name": "shop-0", "labels": {"app": "cart"}}, "cart"),
        ({"pod_name": "shop-0", "labels": {"app.kubernetes.io/name": "cart"}}, "cart"),
        ({"pod_name": "shop-0", "labels": {"tier": "back"}}, "shop-0"),
        ({}, "server"),
    ],
)
def test_a_collectors_record_gives_its_level_and_its_app_before_its_container(key, pod, source):
    kubernetes = {"container_name": "server", **pod}
    line = json.dumps({"time": ISO, "level": "error", key: "full", "kubernetes": kubernetes})
    for text in (line, line + '\n{"broken'):
        assert rows(text)[0] == (NOW, source, "error", "full")


@pytest.mark.parametrize(
    "sources",
    [
        {f"container_1445062781478_01_0{n}.log": f"container_1445062781478_01_0{n}" for n in "12"},
        {"10.0.0.1.log": "10.0.0.1", "10.0.0.2.log": "10.0.0.2"},
        {"cart/app.log": "cart/app", "cart/app.log.1": "cart/app", "web/app.log": "web/app"},
        {f"shop_{pod}_{'ab' * 16}/server/0.log": pod for pod in ("cart", "web")},
        dict.fromkeys(["a.log", "a.1.log", "a-2026-05-21-1.log.gz", "2026-05-20/a.log"], "a"),
    ],
)
def test_only_the_rotations_of_one_file_are_one_source(tmp_path, sources):
    paths = [tmp_path / name for name in sources]
    for path in paths:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"{ISO} INFO up")
    assert [source for _, source, *_ in rows(paths)] == list(sources.values())


@pytest.mark.parametrize("space", ["\u00a0", "\u202f"])
def test_non_breaking_spaces_part_a_header(space):
    line = "May 21, 2026 8:22:05 AM cart ERROR full".replace(" ", space)
    for text in (line, json.dumps({"log": line})):
        assert rows(text) == [(NOW, "cart", "error", "full")]


def test_text_with_separators_or_in_another_encoding_is_not_binary():
    assert len(rows(b"8=FIX\x019=5\x01\n" * 9 + "磁盘已满\n".encode("gbk") * 9)) == 18


def test_too_many_lines_are_refused_before_any_is_parsed(monkeypatch):
    monkeypatch.setattr(files, "MAX_LINES", 1000)
    # Parsing would stop at the first file, whose date reads both ways.
    logs = [b"01/02/2026 08:22:05 Up", gzip.compress(b"up\n" * 400) * 3]
    with pytest.raises(InvalidInputError, match=r"^the logs have more than 1,000 lines"):
        rows(logs, near_us=None)


def test_a_secret_is_found_among_harmless_lines_of_its_shape():
    pick = random.Random(0)
    patterns = [
        "Sent token=N",
        "Set password: N",
        "Got api_key N for N",
        "Opened db:N:shop:app:swordfish",
        "Asked for password%NDswordfish",
        "Using yaN.XXXXXXXXXXXXXXXXXXXXXXXX",
        "Got redis://app:N/x@db",
    ]
    numbers = ["2", "3", "28", "29", "8080", "5432", "dead", "0000000000000000", "9f2c41d07be3a6f5"]
    lines = [pattern.replace("N", number) for pattern in patterns for number in numbers]
    for _ in range(5):
        pick.shuffle(lines)
        assert messages("\n".join(lines)) == [scrub(line) for line in lines]


def test_a_private_key_is_scrubbed_though_each_line_has_a_header():
    lines = [
        "-----BEGIN PRIVATE KEY-----",
        "MIIE" + "q7Zk" * 15,
        "q7Zk==",
        "-----END PRIVATE KEY-----",
    ]
    assert messages("".join(f"{ISO} a INFO {line}\n" for line in lines)) == ["[secret]"]
    assert messages([{"message": line} for line in lines]) == ["[secret]"]


def test_scrubbing_can_be_turned_off():
    assert read_logs(b"pwd=abc123", scrub_secrets=False)["message"].to_pylist() == ["pwd=abc123"]


def test_entries_are_dropped_before_the_embedder_runs():
    held = []

    def embedder(texts):
        held.append(pa.total_allocated_bytes())
        return [[1.0, 0.0] for _ in texts]

    log = f"{ISO} cart INFO {'served ' * 100}\n".encode() * 5000
    with Memory(embedder=embedder) as memory:
        before = pa.total_allocated_bytes()
        memory.start("Checkout fails", logs=log, time=ISO)
    assert max(held) - before < len(log) / 10


@pytest.mark.parametrize(
    "clock",
    [
        "02:22:05 CST",
        "16:22:05 CST",
        "13:52:05 IST",
        "09:22:05 IST",
        "10:22:05 IST",
        "09:22:05 BST",
        "18:22:05 AEST",
        "16:22:05 +08:00",
    ],
)
def test_a_zone_means_the_offset_that_reaches_the_incident(clock):
    assert rows(f"2026-05-21 {clock} ERROR Disk is full") == [(NOW, "", "error", "Disk is full")]


def test_a_zone_means_the_same_in_every_file_that_names_it():
    rotated, current = b"2026-05-21 06:22:05 CST INFO Up", b"2026-05-21 16:22:05 CST ERROR Down"
    times = [time for time, *_ in rows([rotated, current, f"{ISO} INFO Served".encode()])]
    assert times == [NOW - 10 * 3600 * 10**6, NOW, NOW]


@pytest.mark.parametrize("clocks", [["12:00:00"], ["00:00:00", "23:00:00"]])
def test_a_zone_that_the_incident_does_not_settle_is_refused_by_name(clocks):
    with pytest.raises(InvalidInputError, match=r"CST may mean -06:00 or \+08:00"):
        rows("\n".join(f"2026-05-21 {clock} CST ERROR Disk is full" for clock in clocks))


def test_a_zone_does_not_matter_where_a_wrapper_gives_the_time():
    line = json.dumps({"time": ISO, "log": "2026-05-21 12:00:00 CST ERROR Disk is full\n"})
    assert rows(line) == [(NOW, "", "error", "Disk is full")]
