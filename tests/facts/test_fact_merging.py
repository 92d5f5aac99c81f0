"""Near-duplicates, units, disputes, several values and use, on every database."""

import pytest
from support import FakeClock

from casegraph.errors import InvalidInputError
from casegraph.facts.units import converted
from casegraph.facts.wordings import are_near_duplicates

NOTE = "pump", "upkeep"
NEEDS = "checkout", "depends on"
WORDING, REWORDING = "Grease the seals every month.", "grease seals monthly"


@pytest.fixture
def clock():
    return FakeClock()


@pytest.fixture
def memory(facts_place, clock):
    return facts_place.open(clock=clock)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (WORDING, REWORDING),
        ("Please don't restart the pump", "do not restart pump!"),
        ("prefers concise answers", "Prefers the concise answers."),
        ("请每个月清洗泵的滤网。", "每月清洗泵滤网"),
    ],
)
def test_rewordings_are_near_duplicates(one, other):
    assert are_near_duplicates(one, other)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("wait 30 seconds", "wait 300 seconds"),
        ("set it to -5", "set it to 5"),
        ("keep it < 5", "keep it > 5"),
        ("check pump P-101", "check pump P-102"),
        ("start pump A first", "start pump first"),
        ("limit is 5 Mb", "limit is 5 MB"),
        ("restart the pump", "never restart the pump"),
        ("it is safe", "it is unsafe"),
        ("it is safe", "it is safe?"),
        ("open the valve", "close the valve"),
        ("cart calls checkout", "checkout calls cart"),
        ("always use https", "always use http"),
        ("run chmod -R now", "run chmod -r now"),
        ("use the ldap port", "use the ldaps port"),
        ("team payments", "team payment"),
        ("file is Prod", "file is prod"),
        ("Secret", "secret"),
        ("可以重启", "不可以重启"),
        ("等待三分钟", "等待五分钟"),
    ],
)
def test_a_different_number_code_negation_or_opposite_is_no_near_duplicate(one, other):
    assert not are_near_duplicates(one, other)


def test_a_near_duplicate_is_merged_and_its_wording_kept(memory, new_place, clock):
    facts = memory.facts
    first = facts.add(*NOTE, WORDING)
    clock.advance(days=1)
    merged = facts.add("The pump", "upkeep", REWORDING)
    assert (merged.id, merged.value, merged.wordings) == (first.id, REWORDING, (WORDING,))
    assert merged.affirmed(clock.now) == clock.now
    copy = new_place().open(clock=clock).facts
    copy.import_facts(list(facts.export()))
    assert copy.get(first.id).wordings == (WORDING,)
    assert facts.add(*NOTE, WORDING, replaces=first.id).value == WORDING


@pytest.mark.parametrize("sources", ["aaa", "abc"])
def test_the_latest_wording_is_served(memory, clock, sources):
    wordings = "Drain the node first", "Drain a node first", "Drain the node first"
    for source, wording in zip(sources, wordings, strict=True):
        clock.advance(hours=1)
        memory.facts.add(*NOTE, wording, source=source)
        assert memory.facts.resolve(*NOTE).value == wording
        [hit] = memory.facts.search("drain node")
        assert hit.value == wording
        assert wording in hit.text


def test_a_name_is_one_of_several_values_whatever_its_case(memory, clock):
    facts = memory.facts
    redis = facts.add(*NEEDS, "redis", multiple=True)
    for value in ("/srv/a", "/srv/A", "Redis"):
        clock.advance(hours=1)
        last = facts.add(*NEEDS, value)
    assert last.id == redis.id
    facts.add(*NEEDS, "REDIS", source="wiki")
    assert facts.resolve(*NEEDS).value == ["redis", "/srv/a", "/srv/A"]


def test_a_file_with_near_duplicates_adds_nothing_the_second_time(embedded):
    values = WORDING, REWORDING, "Never grease the seals"
    rows = [{"subject": "pump", "predicate": "upkeep", "value": value} for value in values]
    assert embedded.facts.import_facts(rows).merged == 1
    assert embedded.facts.import_facts(rows).unchanged == 3


@pytest.mark.parametrize("multiple", [False, True])
@pytest.mark.parametrize(
    "other",
    [{"owner": "bob"}, {"scene": "b"}, {"role": "r"}, {"source": "s"}, {"trust": "untrusted"}],
    ids=str,
)
def test_nothing_is_merged_across(new_place, clock, other, multiple):
    facts = new_place().open(clock=clock).facts
    first = facts.add(*NOTE, WORDING, owner="ann", multiple=multiple)
    clock.advance(days=1)
    assert facts.add(*NOTE, REWORDING, **{"owner": "ann", **other}).id != first.id
    kept = facts.get(first.id)
    assert (kept.value, kept.wordings, kept.repeated) == (WORDING, (), ())


@pytest.mark.parametrize(
    ("value", "unit", "wanted", "result"),
    [
        (2, "GiB", "MiB", 2048),
        (2, "GB", "KB", 2_000_000),
        (8, "Mb", "MB", 1),
        (100, "C", "°F", 212),
        (3.5, "MPa", "bar", 35),
        (3.6, "m3/h", "L/s", 1),
        (2, "小时", "min", 120),
        (1, "B", "%", None),
        (60, "rpm", "Hz", None),
        (1, "kg", "s", None),
        (1, "widgets", "s", None),
        (1, "9**9**9", "s", None),
    ],
)
def test_units_convert_only_within_one_kind(value, unit, wanted, result):
    assert converted(value, unit, wanted) == result


def test_equal_quantities_agree_and_disagreeing_sources_are_listed(memory, clock):
    facts, topic = memory.facts, ("cart", "memory limit")
    facts.add(*topic, 2, unit="GiB", source="wiki")
    facts.add(*topic, 2048, unit="MiB", source="helm")
    facts.add(*topic, "2Gi", source="cluster")
    assert facts.conflicts() == []
    assert facts.resolve(*topic, unit="KiB").value == 2 * 1024**2
    with pytest.raises(InvalidInputError, match="cannot be converted"):
        facts.resolve(*topic, unit="s")
    clock.advance(days=1)
    facts.add(*topic, 2, unit="GB", source="ticket")
    facts.add(*topic, 4, unit="GB", scene="staging")
    [dispute] = facts.conflicts()
    assert (dispute.value, dispute.unit, dispute.disputed) == (2, "GB", ("all",))
    facts.add(*topic, 2, unit="GiB", source="owner", trust="trusted")
    assert facts.conflicts() == []


def test_a_predicate_holds_several_values(memory, new_place, clock):
    facts = memory.facts
    redis = facts.add(*NEEDS, "redis", multiple=True)
    facts.add(*NEEDS, "kafka", owner="ann")
    facts.add(*NEEDS, "kafka", owner="bob")
    assert facts.add(*NEEDS, "redis").id == redis.id
    assert facts.add(*NEEDS, "mongo", trust="untrusted").state == "held"
    assert facts.resolve(*NEEDS).value == ["kafka", "redis"]
    assert {hit.value for hit in facts.search("checkout depends on")} == {"kafka", "redis"}
    assert facts.conflicts() == []
    clock.advance(days=1)
    facts.retire(redis.id)
    memory.erase(owner="bob")
    assert facts.resolve(*NEEDS).value == ["kafka"]
    assert facts.resolve(*NEEDS, as_of=redis.valid_from).value == ["kafka", "redis"]
    assert facts.upkeep.audit() == []
    copy = new_place().open(clock=clock).facts
    copy.import_facts(list(facts.export()))
    assert copy.resolve(*NEEDS).value == ["kafka"]


def test_an_agent_cannot_make_a_predicate_hold_several_values(embedded):
    embedded.facts.add(*NEEDS, "mongo", multiple=True, trust="untrusted")
    embedded.facts.add(*NEEDS, "redis")
    embedded.facts.add(*NEEDS, "kafka")
    assert embedded.facts.resolve(*NEEDS).value == "kafka"


def test_use_decides_a_near_tie_and_being_found_is_no_use(memory, clock):
    facts = memory.facts
    for scene in "ab":
        facts.add("pump", "seal", "graphite", scene=scene, kind="skill")

    def found():
        memory.parts.access_log.flush()
        return [(hit.id, hit.score) for hit in facts.search("pump seal")]

    before = found()
    assert found() == before
    (_, _), (second, score) = before
    facts.use(second)
    once = found()
    assert once[0][0] == second
    facts.use(second)
    assert found() == once
    for _ in range(5):
        clock.advance(hours=1)
        facts.resolve("pump", "seal", scenes=facts.get(second).scene)
        memory.parts.access_log.flush()
    assert once[0][1] < found()[0][1] < score + 0.05
    clock.advance(days=31)
    assert found() == before
