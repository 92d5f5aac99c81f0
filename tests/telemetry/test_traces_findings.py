import random

import pytest
from traced_shop import CALLS, ONSET, Shop

from casegraph.telemetry.traces import found_in_traces, read_traces
from casegraph.telemetry.traces.spans import ROOT, spans_of


def blamed(found):
    return {signal.component for signal in found.signals}


def span(number, parent, service, start=0, duration=10, **more):
    ids = {"trace": "t", "span": number, "parent": parent}
    return {"time": ONSET + start, **ids, "service": service, "duration_us": duration, **more}


@pytest.mark.parametrize("skew", [0, 700_000])
@pytest.mark.parametrize(
    ("fault", "at", "trait"),
    [
        ("slow", "stock", "own_time"),
        ("slow", "check-out", "own_time"),
        ("network", "cart", "wait"),
        ("network", "check-out", "wait"),
        ("network", "pay-desk", "wait"),
        ("error", "stock", "errors"),
        ("down", "pay-desk", "errors"),
        ("no address", "pay-desk", "errors"),
        ("early return", "check-out", "broken"),
        ("early return", "cart", "broken"),
        ("wrong answer", "stock", "broken"),
    ],
)
def test_only_the_service_at_fault_is_blamed_whatever_the_clocks_say(fault, at, trait, skew):
    found = Shop(fault, at, skew=skew).found()
    assert blamed(found) == {at}
    assert found.traits[at][f"traces.{trait}"] >= 2
    assert found.traits.keys() == CALLS.keys()


@pytest.mark.parametrize("requests", [1, 2, 6, 20, 300])
def test_a_quiet_window_gives_no_signal(requests):
    for seed in range(8):
        found = Shop(requests=requests, seed=seed).found()
        assert not found.signals
        assert not found.conditions


def test_overlapping_requests_give_no_false_change_in_what_is_logged():
    assert blamed(Shop("slow", "stock", requests=600, gap=40_000).found()) == {"stock"}


@pytest.mark.parametrize("begins", [-40_000_000, 40_000_000])
def test_a_change_is_found_and_timed_when_the_onset_is_inexact(begins):
    (signal, *_) = Shop("error", "stock", begins=begins).found().signals
    assert signal.component == "stock"
    assert abs(signal.time.timestamp() * 1e6 - ONSET - begins) < 4e6


def test_a_client_span_whose_parent_was_lost_is_not_taken_for_a_request():
    shop = Shop("network", "stock")
    shop.spans = [
        row
        for row in shop.spans
        if row["trace"] % 4 or not row["operation"].startswith("GET /cart")
    ]
    assert blamed(shop.found()) == {"stock"}


def test_a_new_mix_of_callers_is_no_change():
    rows = []
    for trace in range(200):
        caller = "batch" if (trace % 20 == 0) == (trace < 100) else "web"
        start = (trace - 100) * 1_000_000
        rows.append(span(1, None, caller, start, 900, trace=trace))
        rows.append(span(2, 1, "cart", start + 100, 500, trace=trace))
        if caller == "web":
            rows.append(span(3, 2, "stock", start + 200, 100, trace=trace))
    assert not found_in_traces(read_traces(rows), ONSET).signals


@pytest.mark.parametrize(("begins", "suspects"), [(0, {"cart"}), (-(10**9), set())])
def test_traces_that_begin_after_the_onset_clear_others_only_by_a_change(begins, suspects):
    found = found_in_traces(read_traces(Shop("slow", "cart", begins=begins).spans), 0)
    assert blamed(found) == suspects
    assert ("traces.seen" in found.traits["web"]) == bool(suspects)


def test_a_recovery_is_no_fault():
    shop = Shop("error", "cart")
    for row in shop.spans:
        row["time"] += (39 - row["trace"]) * 4_000_000
    assert not shop.found(logs=False).signals


def test_a_fault_older_than_the_window_is_still_told():
    found = Shop("error", "stock", begins=-(10**9)).found()
    assert blamed(found) == {"stock"}
    assert {name for name, traits in found.traits.items() if "traces.failing" in traits} == {
        "stock"
    }


def test_the_same_fault_gives_the_same_conditions():
    first, second = (Shop("slow", "cart", seed=seed).found().conditions for seed in (1, 2))
    assert first == second == {"cart own time in traces": "rose"}


def test_the_call_graph_is_that_of_the_system():
    assert Shop().found().calls == {(one, other) for one in CALLS for other in CALLS[one]}


@pytest.mark.parametrize(
    ("naming", "callee"),
    [({"peer": "redis"}, "redis"), ({"operation": "shop.TaxService/GetRate"}, "taxservice")],
)
def test_a_slow_callee_that_records_no_spans_is_blamed(naming, callee):
    shop = Shop("slow", "stock")
    clients = {row["parent"] for row in shop.spans if row["service"] == "stock"}
    shop.spans = [
        {"peer": "", **row, **(naming if row["span"] in clients else {})}
        for row in shop.spans
        if row["service"] != "stock"
    ]
    found = shop.found()
    assert blamed(found) == {callee}
    assert ("cart", callee) in found.calls


def test_calls_made_at_once_are_taken_from_own_time_once():
    rows = [
        span(1, None, "web", 0, 100),
        span(2, 1, "cart", 10, 50),
        span(3, 1, "stock", 30, 50),
        span(3, 1, "stock", 30, 50),
    ]
    assert spans_of(read_traces(rows)).own_times().tolist() == [30, 50, 50]


def test_pods_of_one_service_are_one_component():
    rows = [span(1, None, "web"), span(2, 1, "cart-7d9f8b6c5d-x2k4q")]
    assert found_in_traces(read_traces(rows), ONSET).calls == {("web", "cart")}


@pytest.mark.parametrize("seed", range(30))
def test_any_tangle_of_orphans_cycles_and_duplicates_becomes_trees(seed):
    pick = random.Random(seed).randrange
    rows = [
        span(pick(20), pick(25), "abc"[pick(3)], pick(-99, 99), pick(-5, 60), error=not pick(3))
        for _ in range(pick(1, 40))
    ]
    table = read_traces(rows)
    spans = spans_of(table)
    for place in range(len(spans)):
        ancestor = place
        for _ in range(len(spans)):
            ancestor = ROOT if ancestor == ROOT else spans.parent[ancestor]
        assert ancestor == ROOT
    assert (spans.own_times() <= spans.duration).all()
    assert not found_in_traces(table, ONSET).signals
