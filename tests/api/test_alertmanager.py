import json
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from casegraph import from_alertmanager, record_alert
from casegraph.errors import InvalidInputError


def alert(name, minute, status="firing", **labels):
    return {
        "status": status,
        "labels": {"alertname": name, "service": "cooling", "instance": f"host-{name}", **labels},
        "annotations": {"summary": f"{name} is wrong"},
        "startsAt": f"2026-05-21T10:{minute:02}:03.157076123+02:00",
        "endsAt": "0001-01-01T00:00:00Z" if status == "firing" else "2026-05-21T09:00:00Z",
        "generatorURL": f"https://prometheus.example/{name}",
        "fingerprint": name.encode().hex().zfill(16),
    }


def sent(*alerts, **fields):
    return {
        "version": "4",
        "groupKey": '{}:{service="cooling"}',
        "receiver": "r",
        "alerts": list(alerts),
        **fields,
    }


A, B, C = alert("A", 1), alert("B", 2), alert("C", 3)


def over(firing):
    return firing | {"status": "resolved", "endsAt": "2026-05-21T09:00:00Z"}


def test_a_label_that_is_a_percentage_takes_the_scale_of_the_scene(embedded):
    past = [
        {"text": "slow", "conditions": {"pool": n, "disk": n}, "cause": "leak"} for n in (29, 99)
    ]
    embedded.import_cases(past, scene="cooling")
    first = alert("A", 1, pool="97%")
    assert record_alert(embedded, sent(first)).get().conditions["pool"] == 97
    episode = record_alert(embedded, sent(first, alert("B", 2, pool="80%", disk="70%"))).get()
    latest = episode.decisions[-1].conditions
    assert (latest["pool"], latest["disk"]) == (97, 70)


def test_a_group_becomes_a_case(embedded):
    case = from_alertmanager(sent(B, A, truncatedAlerts=4))
    episode = embedded.start(**json.loads(json.dumps(case))).get()
    assert episode.conditions == {
        "alerts": ["A", "B"],
        "instance": ["host-A", "host-B"],
        "service": "cooling",
    }
    assert (episode.scene, episode.text, episode.url) == (
        "cooling",
        "A is wrong\nB is wrong",
        A["generatorURL"],
    )
    assert episode.time.isoformat() == "2026-05-21T08:01:03.157076+00:00"
    assert episode.metadata["truncated_alerts"] == 4
    assert from_alertmanager(sent(A, B, truncatedAlerts=4)) == case
    assert from_alertmanager(sent(A), scene="x")["scene"] == "x"


def test_the_id_follows_the_firing():
    def id(*alerts):
        return from_alertmanager(sent(*alerts))["id"]

    assert id(A) == id(B, A) == id(over(A), B) == id(A | {"startsAt": "2026-05-21T08:01:03.157Z"})
    assert len({id(A), id(alert("A", 30)), id(alert("B", 1))}) == 3
    bare = [each | {"fingerprint": "", "annotations": None} for each in (A, alert("B", 1))]
    assert id(bare[0]) != id(bare[1])


def test_an_incident_stays_one_episode_after_its_first_alert_leaves_the_group(memory):
    life = [
        sent(A),
        sent(B, A),
        sent(over(A), B),
        sent(B),
        sent(C, B, truncatedAlerts=2),
        sent(over(B), over(C)),
    ]
    (id,) = {record_alert(memory, each).id for each in life}
    episode = memory.get(id)
    assert [each.text for each in episode.decisions[1:]] == [
        "Firing: A.",
        "Firing: B.",
        "Resolved: A.",
        "Firing: C.",
        "Resolved: B, C.",
    ]
    assert episode.decisions[2].added == ("alerts", "instance")
    assert episode.decisions[-1].conditions["alerts"] == ["A", "B", "C"]
    assert episode.status == "open"
    assert {record_alert(memory, each).id for each in reversed(life)} == {id}
    assert memory.get(id) == episode
    assert record_alert(memory, sent(alert("A", 40))).id != id


def test_a_late_notification_with_an_earlier_alert_or_another_scene_joins(embedded):
    id = record_alert(embedded, sent(B)).id
    assert record_alert(embedded, sent(alert("A", 1, service="power"), B)).id == id


def test_replicas_at_once_record_each_alert_once(place):
    payloads = [sent(A), sent(A, B), sent(A, B), sent(A, C), sent(over(A), B, C), sent(A, C)]
    together = threading.Barrier(len(payloads))

    def replica(memory, payload):
        together.wait()
        return record_alert(memory, payload).id

    with ThreadPoolExecutor(len(payloads)) as pool:
        (id,) = set(pool.map(replica, [place.open() for _ in payloads], payloads))
    decisions = place.open().get(id).decisions
    assert sorted(item.summary for each in decisions for item in each.evidence) == [
        "A",
        "A",
        "B",
        "C",
    ]
    assert decisions[-1].conditions["instance"] == ["host-A", "host-B", "host-C"]


def test_secrets_in_labels_are_not_stored(embedded):
    one, two, three = (alert(name, 1, password=f"hunter2-{name}9x") for name in "ABC")
    record_alert(embedded, sent(one, two))
    assert "hunter2" not in record_alert(embedded, sent(two, three)).get().model_dump_json()


@pytest.mark.parametrize(
    ("payload", "named"),
    [
        ([], "object"),
        ({}, "alerts"),
        (sent(), "alerts"),
        (sent(A, version="3"), "version"),
        (sent(A, "B"), "alerts.1"),
        (sent(A | {"startsAt": "yesterday"}), "alerts.0.startsAt"),
        (sent(A | {"startsAt": "0001-01-01T00:00:00Z"}), "alerts.0.startsAt"),
        (sent(A | {"labels": {}}), "alerts.0.labels"),
        (sent(A | {"labels": {"a": {}}}), "alerts.0.labels.a"),
        (sent(A | {"status": "odd"}), "alerts.0.status"),
        (sent(A, truncatedAlerts=-1), "truncatedAlerts"),
    ],
)
def test_a_bad_payload_names_its_field(payload, named):
    with pytest.raises(InvalidInputError, match=named):
        from_alertmanager(payload)


def test_grafanas_values_are_numbers_and_its_links_are_kept(embedded):
    annotations = {
        "summary": "Disk is nearly full",
        "value": "0.975",
        "runbook_url": "https://wiki.example/disk",
    }
    full = alert("DiskFull", 1) | {
        "values": {"A": 97.5, "B": None, "C": "NaN"},
        "annotations": annotations,
    }
    slow = alert("Slow", 2) | {"values": {"A": 3}, "annotations": {"value": "very"}}
    record_alert(embedded, sent(full, version="1", orgId=1))
    episode = record_alert(embedded, sent(full, slow, C | {"values": None}, version="1")).get()
    known = episode.decisions[-1].conditions
    numbers = {name: value for name, value in known.items() if isinstance(value, float)}
    assert numbers == {"DiskFull.A": 97.5, "DiskFull.value": 0.975, "Slow.A": 3}
    assert [item.summary for each in episode.decisions for item in each.evidence] == [
        "DiskFull\nvalue: 0.975\nrunbook_url: https://wiki.example/disk",
        "Slow\nvalue: very",
        "C",
    ]


def test_labels_take_the_tenants_spelling(embedded):
    embedded.start("x", scene="Cooling", conditions={"Instance": "a"})
    record_alert(embedded, sent(A))
    episode = record_alert(embedded, sent(A, B)).get()
    assert episode.scene == "Cooling"
    assert episode.decisions[-1].conditions["Instance"] == ["host-A", "host-B"]


def test_an_alert_never_overwrites_an_episode_that_has_its_id(embedded):
    id = from_alertmanager(sent(A))["id"]
    embedded.start("Written by someone else", id=id).resolve("drift")
    episode = record_alert(embedded, sent(A)).get()
    assert (episode.id, episode.text, episode.cause) == (id, "Written by someone else", "drift")


def test_a_storm_is_one_episode_that_cites_every_alert(embedded):
    storm = sent(*(alert("A", 1, pod=f"pod-{n}") | {"fingerprint": f"{n:x}"} for n in range(5100)))
    episode = record_alert(embedded, storm).get()
    assert sum(len(each.evidence) for each in episode.decisions) == 5100
    assert record_alert(embedded, storm).get() == episode
