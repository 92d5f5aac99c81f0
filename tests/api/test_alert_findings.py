"""An alert counts once in a diagnosis, as conditions."""

from casegraph import record_alert


def notification(status, **annotations):
    alert = {
        "status": status,
        "labels": {"alertname": "Errors", "service": "shop"},
        "annotations": {"summary": "checkout errors are high", **annotations},
        "startsAt": "2026-06-01T00:00:00Z",
        "endsAt": "2026-06-01T00:05:00Z",
    }
    return {"groupKey": "shop", "alerts": [alert]}


def test_neither_a_runbooks_address_nor_an_alerts_end_is_a_finding(embedded):
    causes = ["bad deploy"] * 6 + ["disk full"] * 2
    cases = [
        {"id": f"past-{number}", "text": "checkout errors are high", "cause": cause}
        for number, cause in enumerate(causes)
    ]
    embedded.import_cases(cases, scene="shop")
    for status in ("firing", "resolved"):
        payload = notification(status, runbook_url="https://wiki.example.com/disk full")
        diagnosis = record_alert(embedded, payload).diagnose()
        assert diagnosis.causes[0].cause == "bad deploy"
        assert "runbook_url" not in repr(diagnosis.causes)
