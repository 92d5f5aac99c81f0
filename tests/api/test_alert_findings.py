"""An alert counts once in a diagnosis, as conditions."""

from casegraph import record_alert
from casegraph.graph_model.findings import findings_in


def notification(name, day, status="firing"):
    alert = {
        "status": status,
        "labels": {"alertname": name, "service": "shop"},
        "annotations": {
            "summary": "The shop is slow",
            "runbook_url": f"https://example.com/{name}",
        },
        "startsAt": f"2026-05-{day:02}T00:00:00Z",
        "endsAt": f"2026-05-{day:02}T00:05:00Z",
    }
    return {"groupKey": f"shop-{day}", "alerts": [alert]}


def test_an_alerts_own_evidence_is_no_finding(embedded):
    history = [("Latency", "memory leak"), ("Errors", "bad deploy")] * 6
    for day, (name, cause) in enumerate(history, start=1):
        record_alert(embedded, notification(name, day)).resolve(cause)
    for status in ("firing", "resolved"):
        episode = record_alert(embedded, notification("Latency", 20, status))
        assert findings_in(episode.get()) == ()
        leader = episode.diagnose().causes[0]
        assert leader.cause == "memory leak"
        assert "runbook_url" not in repr(leader)


def test_an_alert_that_someone_cites_is_still_a_finding(embedded):
    cited = {"source_type": "alert", "source_id": "a", "summary": "The disk is full"}
    episode = embedded.start("The shop is slow", evidence=[cited])
    assert findings_in(episode.get()) == ("The disk is full",)
