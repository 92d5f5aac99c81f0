"""Suspects, through the public API, on a synthetic shop."""

from datetime import UTC, datetime, timedelta

import numpy as np
import pyarrow as pa
import pytest

from casegraph.graph_model.component_names import Names

ONSET = datetime(2024, 5, 1, 8, tzinfo=UTC)
CALLS = [("web", "cart"), ("web", "search"), ("cart", "db"), ("batch", "mail")]
SERVICES = ("web", "cart", "search", "db", "batch", "mail")
NORMAL = {"latency": 0.1, "cpu": 20.0, "requests": 50.0, "queue": 5.0}
SLOW_DB = {"web.latency": 6, "cart.latency": 6, "db.latency": 5.5}
ALERT = "web latency is high"


def shop(factors, seed=0):
    """Each series that is named is multiplied from the onset on."""
    random, minutes = np.random.default_rng(seed), np.arange(-40, 10)
    columns = {"time": [ONSET + timedelta(minutes=int(each)) for each in minutes]}
    for service in SERVICES:
        for metric, level in NORMAL.items():
            name = f"{service}.{metric}"
            factor = np.where(minutes < 0, 1, factors.get(name, 1))
            columns[name] = level * (factor + random.normal(0, 0.03, len(minutes)))
    return {"series": pa.table(columns), "time": ONSET, "scene": "shop"}


def leader(diagnosis):
    return diagnosis.suspects[0].component


def test_an_empty_memory_blames_the_slow_callee_that_no_other_explains(embedded):
    diagnosis = embedded.diagnose(ALERT, **shop(SLOW_DB), topology=CALLS)
    first = diagnosis.suspects[0]
    assert (first.component, first.signals[0].name) == ("db", "db.latency")
    assert first.probability > 0.5
    assert sum(each.probability for each in diagnosis.suspects) <= 1
    assert not diagnosis.nothing_stands_out
    assert diagnosis.next_step.kind == "escalate"
    assert "Look first at db" in diagnosis.next_step.reason
    assert first.signals[0].text in diagnosis.next_step.reason


def test_a_callee_that_lost_little_does_not_explain_its_caller(embedded):
    factors = {"web.latency": 12, "cart.latency": 12, "db.latency": 1.5}
    assert leader(embedded.diagnose(ALERT, **shop(factors), topology=CALLS)) == "cart"


def test_with_no_graph_saturation_outranks_latency(embedded):
    factors = {"web.latency": 4, "cart.latency": 4, "cart.cpu": 3}
    assert leader(embedded.diagnose(ALERT, **shop(factors))) == "cart"


def test_a_change_that_the_alert_cannot_come_from_is_passed_over(embedded):
    factors = {"web.latency": 2, "search.latency": 2, "mail.latency": 5}
    assert leader(embedded.diagnose(ALERT, **shop(factors), topology=CALLS)) == "search"


def test_load_is_blamed_on_where_it_comes_from(embedded):
    factors = {"web.requests": 4, "cart.requests": 5, "db.requests": 5}
    assert leader(embedded.diagnose("Trouble", **shop(factors), topology=CALLS)) == "web"


def test_a_sensor_of_no_component_is_its_own_suspect(embedded):
    question = shop({"db.queue": 3})
    names = [name.replace(".", "") for name in question["series"].column_names]
    question["series"] = question["series"].rename_columns(names)
    first = embedded.diagnose("Trouble", **question).suspects[0]
    assert (first.component, first.signals[0].name) == ("dbqueue", "dbqueue")


def test_a_component_whose_series_all_stop_outranks_its_slow_callers(embedded):
    gone = {f"db.{metric}": np.nan for metric in NORMAL}
    factors = {"web.latency": 6, "cart.latency": 6, **gone}
    assert leader(embedded.diagnose(ALERT, **shop(factors), topology=CALLS)) == "db"


def test_logs_alone_point_to_the_component_that_the_errors_name(embedded):
    lines = []
    for second in range(-300, 120, 5):
        time = (ONSET + timedelta(seconds=second)).isoformat()
        lines += [f"{time} {service} INFO served a request" for service in ("cart", "ledger")]
        if second >= 0:
            lines.append(f"{time} cart ERROR ledger refused the connection")
    first = embedded.diagnose("Orders fail", logs="\n".join(lines).encode(), time=ONSET).suspects[0]
    assert first.component == "ledger"
    assert "refused the connection" in first.signals[0].text


def test_calls_in_a_cycle_still_give_probabilities(embedded):
    calls = [*CALLS, ("db", "web"), ("db", "db")]
    suspects = embedded.diagnose(ALERT, **shop(SLOW_DB), topology=calls).suspects
    assert {each.component for each in suspects[:3]} == {"web", "cart", "db"}
    assert 0.5 < sum(each.probability for each in suspects) <= 1


@pytest.mark.parametrize("seed", range(5))
def test_noise_is_never_named(embedded, seed):
    diagnosis = embedded.diagnose(ALERT, **shop({}, seed), topology=CALLS)
    assert diagnosis.suspects == ()
    assert diagnosis.nothing_stands_out
    assert "Nothing stands out" in diagnosis.next_step.reason


def test_a_graph_alone_or_all_ruled_out_leaves_no_suspect(embedded):
    assert embedded.diagnose(ALERT, topology=CALLS).suspects == ()
    episode = embedded.start(ALERT, **shop(SLOW_DB))
    for service in SERVICES:
        episode.rule_out(service)
    diagnosis = episode.diagnose()
    assert (diagnosis.suspects, diagnosis.nothing_stands_out) == ((), False)
    assert diagnosis.signals


def test_a_diagnosis_without_telemetry_says_nothing_of_suspects(embedded):
    diagnosis = embedded.diagnose(ALERT, scene="shop")
    assert (diagnosis.suspects, diagnosis.nothing_stands_out) == ((), False)


def test_a_component_that_is_ruled_out_is_no_suspect(memory):
    memory.start("Disk is full", **shop({"mail.queue": 4})).resolve("full disk")
    episode = memory.start(ALERT, **shop(SLOW_DB), topology=CALLS)
    episode.rule_out("DB")
    diagnosis = episode.diagnose()
    assert leader(diagnosis) == "cart"
    assert "db" not in [each.component for each in diagnosis.suspects]
    assert not [each for each in diagnosis.warnings if "DB" in each]


def test_the_graph_is_remembered_only_once_it_is_confirmed(memory):
    question = shop({**SLOW_DB, "db.latency": 4})
    earlier = memory.start("Mail is stuck", **shop({"mail.queue": 4}), topology=CALLS)
    assert leader(memory.diagnose(ALERT, **question)) != "db"
    earlier.resolve("full disk")
    assert leader(memory.diagnose(ALERT, **question)) == "db"


def test_a_graph_attached_after_confirmation_is_not_remembered(memory):
    earlier = memory.start("Mail is stuck", **shop({"mail.queue": 4}))
    earlier.resolve("full disk")
    earlier.attach(topology=CALLS)
    assert leader(memory.diagnose(ALERT, **shop({**SLOW_DB, "db.latency": 4}))) != "db"


def test_history_finds_a_component_that_was_never_confirmed(memory):
    question = shop({"batch.cpu": 4, "db.latency": 2})
    assert leader(memory.diagnose("Trouble", **question)) == "batch"
    for seed, culprit in enumerate(["cart", "search", "mail"] * 2):
        episode = memory.start("Trouble", **shop({"batch.cpu": 4, f"{culprit}.latency": 2}, seed))
        episode.resolve("bad release", component=culprit)
    assert leader(memory.diagnose("Trouble", **question)) == "db"


def test_a_corrected_component_is_learned_again(embedded):
    factors = {"cart.cpu": 3, "search.cpu": 3}
    episodes = [embedded.start("Trouble", **shop(factors, seed)) for seed in range(4)]
    for culprit in ("cart", "search"):
        for episode in episodes:
            episode.resolve("bad release", component=culprit)
        assert leader(embedded.diagnose("Trouble", **shop(factors, 9))) == culprit


def test_a_past_of_one_component_does_not_hide_another(embedded):
    for seed in range(12):
        factors = {"web.latency": 3, "search.latency": 3}
        embedded.start(ALERT, **shop(factors, seed), topology=CALLS).resolve("search")
    assert leader(embedded.diagnose(ALERT, **shop(SLOW_DB), topology=CALLS)) == "db"


def test_a_cause_that_names_the_suspect_is_likelier_though_it_had_no_telemetry(embedded):
    for cause in ["search/bad index"] * 3 + ["cart/memory leak"] * 2:
        embedded.start(ALERT, scene="shop").resolve(cause)
    assert embedded.diagnose(ALERT, scene="shop").causes[0].cause == "search/bad index"
    assert embedded.diagnose(ALERT, **shop({"cart.cpu": 4})).causes[0].cause == "cart/memory leak"


def test_a_cause_that_names_no_component_is_not_outbid_by_one_that_does(embedded):
    for seed in range(16):
        cause = "cart/memory leak" if seed % 4 == 0 else "bad release"
        embedded.start(ALERT, **shop({"cart.cpu": 4}, seed)).resolve(cause)
    assert embedded.diagnose(ALERT, **shop({"cart.cpu": 4}, 99)).causes[0].cause == "bad release"


def test_conditions_that_were_read_get_no_warning(embedded):
    embedded.start(ALERT, scene="shop", conditions={"region": "eu"}).resolve("bad release")
    assert embedded.diagnose(ALERT, **shop(SLOW_DB)).warnings == ()


def test_the_cause_that_the_words_point_to_settles_a_tie(embedded):
    for _ in range(4):
        embedded.start("Baskets come back empty", scene="shop").resolve("cart cpu")
        embedded.start("Queries find no products", scene="shop").resolve("search cpu")
    tie = shop({"cart.cpu": 3, "search.cpu": 3})
    assert leader(embedded.diagnose("Baskets come back empty", **tie)) == "cart"
    assert leader(embedded.diagnose("Queries find no products", **tie)) == "search"


@pytest.mark.parametrize(
    ("text", "component"),
    [
        ("cart/memory leak", "cartservice"),
        ("CartService_cpu", "cartservice"),
        ("order history is slow", "order-history"),
        ("order/db timeout", "order"),
        ("pod db-7d9f8b6c5d-x2x4z restarts", "db"),
        ("disorder in the dbms", None),
        ("fault 4", None),
    ],
)
def test_a_text_names_a_component_by_whole_words(text, component):
    assert Names(["cartservice", "order", "order-history", "db", "4"]).first_in(text) == component
