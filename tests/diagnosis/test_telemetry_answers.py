"""A diagnosis never contradicts its telemetry, and says what it could not use."""

from datetime import timedelta

import pytest
from shop_telemetry import ALERT, CALLS, MINUTES, at, logs, series, traces

from casegraph.api import compact
from casegraph.api.cli.diagnosis_views import show_diagnosis
from casegraph.errors import InvalidInputError
from casegraph.graph_model.signals import Signal, Telemetry
from casegraph.telemetry.suspects import rank

SHOP = {"scene": "shop", "time": ALERT}
UNNAMED = [
    f"{at(minute)} {'ERROR disk is full' if minute >= 0 else 'INFO served'}" for minute in MINUTES
]


def teach(memory, cause="{} hot", count=6, faulty=("cart", "web")):
    for seed in range(count):
        for name in faulty:
            episode = memory.start("slow", series=series(name, seed), **SHOP)
            episode.resolve(cause.format(name))


def test_signals_of_no_component_are_told_in_every_view(embedded, capsys):
    diagnosis = embedded.diagnose("slow", logs=UNNAMED, **SHOP)
    assert not diagnosis.nothing_stands_out
    assert "disk is full" in diagnosis.signals[0].text
    assert "disk is full" in diagnosis.next_step.reason
    assert "Nothing stands out" not in diagnosis.next_step.reason
    assert "disk is full" in compact.diagnosis(diagnosis)["signals"][0]
    show_diagnosis(diagnosis)
    assert "Signals:" in capsys.readouterr().out
    context = embedded.context(embedded.start("slow", logs=UNNAMED, **SHOP))
    assert any("disk is full" in each.text for each in context.items if each.kind == "suspect")


def test_signals_of_no_component_are_told_beside_the_suspects(embedded):
    diagnosis = embedded.diagnose("slow", series=series(), logs=UNNAMED, **SHOP)
    assert diagnosis.suspects[0].component == "cart"
    assert {each.source for each in diagnosis.signals} == {"logs"}


def test_history_offers_a_fix_only_where_the_telemetry_bears_it_out(embedded):
    teach(embedded)
    known, elsewhere, quiet = (
        embedded.diagnose("slow", series=series(name, 99), **SHOP) for name in ("cart", "db", None)
    )
    assert (known.next_step.name, known.abstained) == ("Fix cart hot", False)
    for diagnosis in (elsewhere, quiet):
        assert (diagnosis.next_step.kind, diagnosis.abstained) == ("escalate", True)
        assert diagnosis.unseen > 0.8
        assert diagnosis.next_checks == ()
    assert "Look first at db" in elsewhere.next_step.reason
    assert "Nothing stands out" in quiet.next_step.reason


def test_a_cause_that_has_been_quiet_before_is_named_in_a_quiet_window(embedded):
    teach(embedded, faulty=["cart"])
    teach(embedded, "sticking valve", faulty=[None])
    diagnosis = embedded.diagnose("slow", series=series(None, 99), **SHOP)
    assert diagnosis.next_step.name == "Fix sticking valve"


def test_quiet_logs_say_nothing_against_a_cause_that_shows_in_series(embedded):
    teach(embedded, faulty=["cart"])
    assert embedded.diagnose("slow", logs=logs(minutes=range(-40, 0)), **SHOP).unseen < 0.5


def test_a_cause_that_has_lain_in_several_components_may_lie_in_another(embedded):
    for seed, name in enumerate(["cart", "web"] * 4):
        episode = embedded.start("slow", logs=logs(name), series=series(name, seed), **SHOP)
        episode.resolve("pool exhausted", component=name)
    diagnosis = embedded.diagnose("slow", logs=logs("db"), series=series("db"), **SHOP)
    assert diagnosis.causes[0].probability > 0.5


@pytest.mark.parametrize(("kind", "make"), [("series", series), ("logs", logs), ("traces", traces)])
def test_what_only_a_reading_can_give_is_asked_for_as_telemetry(embedded, kind, make):
    for name in ["cart", "web"] * 5:
        embedded.start("slow", **{kind: make(name)}, **SHOP).resolve(f"{name} hot")
    episode = embedded.start("slow", **SHOP)
    before = episode.diagnose()
    assert (before.next_step.attach, before.next_step.headline) == (kind, f"Attach the {kind}")
    assert f"Attach the {kind}" in before.next_step.how
    assert not [step for step in before.plan if step.kind == "check"]

    episode.attach(**{kind: make("db")})
    after = episode.diagnose()
    assert not [step for step in (after.next_step, *after.plan) if step.kind == "check"]
    assert after.next_checks == ()


def test_an_alert_that_nothing_bears_out_makes_no_suspect(embedded):
    calls = [("web", "cart"), ("web", "search"), ("batch", "db")]
    diagnosis = embedded.diagnose("web is slow", series=series("db"), topology=calls, **SHOP)
    assert [each.component for each in diagnosis.suspects] == ["db"]


def test_a_suspect_without_a_signal_says_what_its_caller_shows():
    slow = Signal(source="series", component="web", name="latency", text="it slowed", strength=2.2)
    traits = {"web": {"series.latency": 2.2}, "cart": {"series.latency": 1.9}}
    telemetry = Telemetry(version=1, onset=ALERT, signals=[slow], traits=traits, calls=CALLS)
    reasons = {each.component: each.reason for each in rank(telemetry, "web is slow")}
    assert reasons == {"web": None, "cart": "it is called by web, where it slowed"}


@pytest.mark.parametrize("hours", [-7, -1, 7])
@pytest.mark.parametrize("faulty", ["cart", None])
def test_logs_from_another_time_get_a_warning_and_leave_the_onset_alone(embedded, hours, faulty):
    lines = [
        f"{at(minute + 60 * hours)[:-1]} db {'ERROR boom' if minute >= 0 else 'INFO served'}"
        for minute in MINUTES
    ]
    episode = embedded.start("slow", series=series(faulty), logs=lines, **SHOP)
    assert abs(episode.get().telemetry.onset - ALERT) <= timedelta(minutes=1)
    (warning,) = [each for each in episode.diagnose().warnings if "do not cover" in each]
    assert warning.startswith("The logs")


def test_a_topology_of_other_names_gets_a_warning(embedded):
    strange = embedded.diagnose("slow", series=series(), topology=[("a", "b")], time=ALERT)
    assert "names none of the components" in strange.warnings[0]
    assert embedded.diagnose("slow", series=series(), topology=CALLS, time=ALERT).warnings == ()


def test_a_later_reading_replaces_an_earlier_one_until_it_is_retracted(memory):
    episode = memory.start("slow", logs=logs(minutes=range(10)), conditions={"site": "a"}, **SHOP)
    episode.check("load", 0.9)
    first = episode.get().decisions[-1].conditions
    step = episode.attach(logs=logs(minutes=range(-40, 0)))
    stored = episode.get()
    assert set(first) - {"site", "load", *stored.telemetry.conditions}
    assert set(stored.decisions[-1].conditions) == {"site", "load", *stored.telemetry.conditions}
    assert stored.conditions_when_confirmed == stored.decisions[-1].conditions
    episode.retract(step.id)
    assert episode.get().decisions[-1].conditions == first


def test_scenes_list_the_callers_conditions_apart_from_those_read(memory):
    memory.start("slow", series=series(), conditions={"site": "a"}, **SHOP).check("load", 0.9)
    (scene,) = memory.scenes()
    assert scene.conditions == ("load", "site")
    assert "series changed" in scene.read_conditions


def test_recall_reads_telemetry(embedded):
    for name in ("cart", "web", "db"):
        embedded.start("slow", series=series(name), id=name, **SHOP)
    for name in ("cart", "db"):
        assert embedded.recall(series=series(name, 5), **SHOP)[0].id == name
    with pytest.raises(InvalidInputError, match="looks like a path"):
        embedded.without_files().recall(series="metrics.csv")
