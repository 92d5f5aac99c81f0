import random
from datetime import UTC, datetime

import pyarrow as pa
import pytest

from casegraph.core.values import microseconds
from casegraph.telemetry.logs import SCHEMA, found_in_logs, read_logs, templates_of

ONSET = microseconds(datetime(2026, 5, 21, 8, 22, tzinfo=UTC))


def at(second, source, level, message):
    return {"time": ONSET + int(second * 1e6), "source": source, "level": level, "message": message}


def background(seed=0):
    pick = random.Random(seed)
    lines = [at(second, "db", "info", "checkpoint done") for second in range(-600, 300, 10)]
    for source, level, message, count in [
        ("web", "info", "GET /cart status=200 in {}ms", 900),
        ("web", "warning", "slow request {}", 40),
        ("cart", "info", "saved order {}", 300),
        ("cart", "error", "coupon {} has expired", 30),
    ]:
        for _ in range(count):
            text = message.format(pick.randrange(999))
            lines.append(at(pick.uniform(-600, 300), source, level, text))
    return lines


def found(lines):
    return found_in_logs(pa.Table.from_pylist(lines, SCHEMA), ONSET)


def texts(lines):
    return [signal.text for signal in found(lines).signals]


def test_a_quiet_window_has_no_signals():
    for seed in range(25):
        assert texts(background(seed)) == []
    assert found(background()).traits.keys() == {"web", "cart", "db"}


def test_more_traffic_alone_is_no_signal():
    more = [line for seed in (1, 2, 3) for line in background(seed) if line["time"] >= ONSET]
    assert texts(background() + more) == []


def test_a_new_error_is_told_with_its_count_and_start():
    pod = "cart-7d9f8b6c5-x2kqp"
    lines = background() + [at(n, pod, "error", f"db refused 10.0.0.{n}") for n in range(41)]
    assert texts(lines) == ["cart logged a new error 41 times from 08:22: db refused *"]
    result = found(lines)
    assert result.traits["cart"]["logs.new_errors"] > 2
    assert result.traits["db"]["logs.blamed"] > 2
    assert result.conditions["logs.errors"] == ["db refused *"]


def test_a_rate_that_rose_is_told():
    [text] = texts(background() + [at(n, "web", "warning", "slow request 1") for n in range(300)])
    assert text.startswith("web logged a warning 2")
    assert text.endswith("times as often from 08:22: slow request *")


def test_a_component_that_fell_silent_is_told():
    lines = [line for line in background() if line["source"] != "db" or line["time"] < ONSET]
    assert texts(lines) == ["db stopped logging at 08:21"]


def test_a_regular_line_that_stopped_is_told():
    lines = background() + [at(n, "web", "info", "lease renewed") for n in range(-600, 1, 5)]
    assert texts(lines) == ["web stopped logging a regular line at 08:22: lease renewed"]


def test_a_status_of_500_is_an_error_at_any_level():
    failed = [at(n, "web", "info", "GET /cart status=503 in 12ms") for n in range(9)]
    assert texts(background() + failed) == [
        "web logged a new error 9 times from 08:22: GET /cart status=503 in *"
    ]


def test_names_in_one_place_make_one_signal():
    names = ["ann", "bob", "cy", "dee", "eve", "flo"]
    lines = [at(1, "web", "error", f"user {name} is locked out") for name in names]
    assert texts(lines) == ["web logged an error 6 times from 08:22: user * is locked out"]


@pytest.mark.parametrize(
    ("trace", "words"),
    [
        (
            "a.Wrapper: x\n\tat a.B.c(B.java:1)\nCaused by: java.sql.SQLException: y\n"
            "\tat a.Pool.get(Pool.java:2)\n\tat a.B.d(B.java:3)",
            "SQLException in a.Pool.get",
        ),
        (
            'Traceback (most recent call last):\n  File "/shop/a.py", line 1, in f\n    g()\n'
            '  File "/shop/cart.py", line 2, in g\n    x[1]\nKeyError: 1',
            "KeyError in shop.cart.g",
        ),
        (
            "goroutine 1 [running]:\npanic({0x1, 0x2})\n\t/go/panic.go:1\n"
            "example.com/shop/cart.(*Cart).Save(0x1)\n\t/app/cart.go:9 +0x1d",
            "panic in cart.(*Cart).Save",
        ),
    ],
)
def test_an_exception_is_told_with_its_deepest_frame(trace, words):
    lines = [*background(), at(3, "cart", "error", f"Lost\n{trace}")]
    assert texts(lines) == [f"cart raised {words} at 08:22: Lost"]


def test_errors_are_told_without_times_or_levels():
    result = found_in_logs(read_logs(b"Started\nDone with 0 errors\nCannot open disk 3"), ONSET)
    assert [(each.text, each.time) for each in result.signals] == [
        ("The log logged an error: Cannot open disk *", None)
    ]


def test_a_template_keeps_codes_and_drops_ids():
    messages = {
        "[req-1f2e3d4c] lost 0b23bd3e-876a-4af3-b920-c50a90c90b04": "lost *",
        "mail to ann@example.com on Thu May 21 08:22:05 failed": "mail to * on * failed",
        "exit code 137 after 12s": "exit code 137 after *",
        "exit code 143 after 12s": "exit code 143 after *",
        "ORA-00060: deadlock\nmore": "ORA-00060: deadlock",
    }
    assert templates_of(pa.array(list(messages))).to_pylist() == list(messages.values())


def test_conditions_do_not_depend_on_ids_or_order():
    def incident(seed):
        lines = background(seed) + [at(n, "db", "error", f"lock {seed + n} lost") for n in range(9)]
        random.Random(seed).shuffle(lines)
        return found(lines).conditions

    assert incident(1) == incident(2) != {}
