from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import numpy as np
import pytest
from support import FakeClock, ids, investigate

from casegraph import Evidence
from casegraph.errors import ConflictError, InvalidInputError, NotFoundError


def test_a_trajectory_comes_back_whole(memory):
    episode = memory.get(investigate(memory).id)
    opening, switch, fix = episode.decisions
    assert (episode.text, episode.status, episode.version) == (
        "Pump P-7 pressure low",
        "resolved",
        7,
    )
    assert opening.conditions == {"load": 0.65, "alerts": ["p7 low"]}
    assert switch.conditions == fix.conditions == opening.conditions | {"sensor_health": 0.82}
    assert switch.evidence == (
        Evidence(source_type="log", source_id="scada-0822", relevance=0.9, summary="flat line"),
    )
    assert [(each.metric, each.value, each.unit) for each in switch.outcomes] == [
        ("voltage_stability", 80.0, "%")
    ]
    assert (switch.succeeded, fix.succeeded, switch.agent) == (False, True, "ada")
    assert (episode.proposals[0].cause, episode.cause) == ("cavitation", "sensor drift")
    assert episode.confirmations[0].by == "lee"


def test_another_process_carries_on_by_id(place):
    first, second = place.open(), place.open()
    decision = first.start("leak", id="a").decide("tighten")
    second.decision(decision.id).observe("drips", 0, success=True)
    second.decision("a#0").observe("drips", 9)
    second.episode("a").resolve("loose flange")
    assert [each.outcomes[0].value for each in first.get("a").decisions] == [9, 0]
    assert first.get("a").cause == "loose flange"


def test_resolving_again_corrects_the_cause_and_keeps_the_history(memory):
    episode = investigate(memory)
    episode.resolve("sensor drift", detail="zero point was off")
    assert episode.get().action == "recalibrate PT-7"
    episode.resolve("cavitation")
    now = episode.get()
    assert (now.cause, now.action, now.detail) == (
        "cavitation",
        "recalibrate PT-7",
        "zero point was off",
    )
    assert [each.action for each in now.confirmations] == [
        "recalibrate PT-7",
        "recalibrate PT-7",
        None,
    ]
    assert [each.cause for each in memory.diagnose("pressure low").causes] == ["cavitation"]


def test_every_write_with_an_id_is_safe_to_repeat(place):
    clock = FakeClock()
    memory = place.open(clock=clock)

    def record(load):
        episode = memory.start("leak", conditions={"load": load}, id="a")
        episode.decide("tighten", id="d").observe("drips", load, id="o")
        episode.propose("seal", id="p")
        episode.resolve("flange", id="r")
        return episode.get()

    first = record(1)
    clock.advance(days=1)
    assert record(1.0) == first
    for write in (
        lambda: memory.start("other", id="a"),
        lambda: memory.episode("a").decide("other", id="d"),
        lambda: memory.start("b", id="b").decide("tighten", id="d"),
        lambda: memory.decision("d").observe("drips", 2, id="o"),
        lambda: memory.episode("a").propose("other", id="p"),
        lambda: memory.episode("a").resolve("other", id="r"),
    ):
        with pytest.raises(ConflictError):
            write()
    assert memory.get("a") == first


def test_twenty_parallel_writes_with_one_id_make_one_episode(place):
    memories = [place.open() for _ in range(4)]

    def start(number, id, text):
        try:
            return memories[number % 4].start(text, id=id).id
        except ConflictError:
            return None

    with ThreadPoolExecutor(20) as pool:
        assert list(pool.map(lambda n: start(n, "same", "leak"), range(20))) == ["same"] * 20
        assert (
            list(pool.map(lambda n: start(n, "raced", f"leak {n}"), range(20))).count("raced") == 1
        )
    assert sorted(ids(memories[0].episodes().episodes)) == ["raced", "same"]


def test_a_link_to_nothing_is_an_error(memory):
    for lookup in (memory.get, memory.episode, memory.decision, memory.related):
        with pytest.raises(NotFoundError, match="ghost"):
            lookup("ghost")
    with pytest.raises(NotFoundError):
        memory.decision("ghost#0")
    assert list(memory.export()) == []


def test_nested_values_and_any_condition_name_come_back_unchanged(memory):
    metadata = {"map": {"a": [1, 2.5, "x", None, {"b": []}]}, "null": None, "big": 2**70, "": {}}
    conditions = {
        "`) DETACH DELETE n //": 1,
        "温度 {x}": [1, 2.5, "a", True],
        "$p": False,
        "none": [],
        "n": 2**62,
    }
    memory.start("nested", id="a", metadata=metadata, conditions=conditions)
    assert repr((memory.get("a").metadata, memory.get("a").conditions)) == repr(
        (metadata, conditions)
    )


def test_numpy_values_are_taken_and_missing_ones_are_unknown(embedded):
    given = {
        "a": np.float32(0.5),
        "b": np.int64(3),
        "c": np.bool_(True),
        "d": None,
        "e": float("nan"),
        "f": " ",
    }
    assert (
        repr(embedded.start(conditions=given).get().conditions) == "{'a': 0.5, 'b': 3, 'c': True}"
    )


def test_times_are_kept_in_utc(embedded):
    for given in ("2026-05-21T10:22:00+02:00", datetime(2026, 5, 21, 8, 22)):
        assert embedded.start("leak", time=given).get().time == datetime(
            2026, 5, 21, 8, 22, tzinfo=UTC
        )


def nested(depth):
    value = {}
    for _ in range(depth):
        value = {"a": value}
    return value


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"text": "  "}, "needs text or conditions"),
        ({"text": "bad \ud800"}, "surrogate"),
        ({"id": "bad \ud800"}, "surrogate"),
        ({"metadata": {"\ud800": 1}}, "surrogate"),
        ({"id": "x" * 9000}, "at most 256"),
        ({"scene": "a\0b"}, "control characters"),
        ({"conditions": {"a\0": 1}}, "control characters"),
        ({"conditions": {"n": 2**63}}, "'n' is an integer beyond 64 bits"),
        ({"conditions": {"n": float("inf")}}, "'n' must be a finite number"),
        ({"conditions": {"n": {"a": 1}}}, "nested map"),
        ({"metadata": nested(40)}, "nested"),
        ({"metadata": nested(5000)}, "nested"),
        ({"metadata": {"a": object()}}, "not a JSON value"),
        ({"metadata": {"a": 10**200}}, "integer beyond"),
        ({"time": "yesterday"}, "time"),
        ({"time": 20260521}, "time"),
        ({"evidence": [{"source_type": "log"}]}, "source_id"),
    ],
)
def test_bad_input_is_named_and_writes_nothing(embedded, fields, message):
    with pytest.raises(InvalidInputError, match=message):
        embedded.start(**{"text": "leak", **fields})
    assert embedded.scenes() == []


def test_bad_evidence_is_a_typed_error():
    with pytest.raises(InvalidInputError, match="relevance"):
        Evidence(source_type="log", source_id="a", relevance=2)


def test_secrets_reach_neither_the_store_nor_the_embedder(new_place):
    secret, seen = "hunter2" + "Zq81xk" * 4, []
    place = new_place()
    memory = place.open(embedder=lambda texts: seen.extend(texts) or np.ones((len(texts), 2)))
    url = f"postgres://app:{secret}@db/main"
    metadata = {"a": [{"password": [secret]}], url: 1, "id": url}
    states = {"by-pass": "open", "token": "expired"}
    conditions = {"dsn": url, "api_key": secret, "id": url, **states}
    episode = memory.start(f"cannot reach {url}".encode(), conditions=conditions, metadata=metadata)
    assert states.items() < episode.get().conditions.items()
    evidence = [
        Evidence(source_type="api", source_id=url, summary=f"Authorization: Bearer {secret}")
    ]
    episode.decide(f"retry {url}", evidence=iter(evidence)).observe("error", url)
    episode.resolve("expired login", action=url, detail=url)
    memory.recall(url)
    assert "app:[secret]@db" in episode.get().text
    assert secret not in "".join(seen)
    assert not any(
        secret.encode() in file.read_bytes() for file in place.settings["home"].glob("*.db*")
    )
    assert new_place().open(scrub_secrets=False).start(url).get().text == url


def test_each_step_stores_only_the_conditions_that_it_adds(embedded):
    episode, sizes = embedded.start("leak"), {}
    for number in range(1, 121):
        episode.decide("look", conditions={f"gauge {number:03}": 0.5, "latest": number})
        if number in (12, 120):
            sizes[number] = len(episode.get().to_record())
    assert sizes[120] < 11 * sizes[12]
    steps = episode.get().decisions
    assert [len(step.conditions) for step in steps[:4]] == [0, 2, 3, 4]
    assert (steps[5].conditions["latest"], len(steps[-1].conditions)) == (5, 121)
