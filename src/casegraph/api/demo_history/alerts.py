"""The shop's latency alert, as Alertmanager sends it, and the telemetry around it."""

import random

from casegraph.api.alertmanager import record_alert
from casegraph.api.demo_history.calendar import Calendar
from casegraph.api.demo_history.faults import SHOP
from casegraph.api.shop_incident import ALERT, ALERT_DELAY, shop_incident
from casegraph.facade.handles import EpisodeHandle
from casegraph.memory import Memory

CAUSE = "memory leak"
"""The one that its telemetry shows."""
MINUTES_TO_FETCH = 8


def raise_alert(memory: Memory, calendar: Calendar, draw: random.Random) -> EpisodeHandle:
    alert = {
        "status": "firing",
        "fingerprint": "5f3c9a1e7b2d4c68",
        "startsAt": calendar.now().isoformat(),
        "labels": {"alertname": "WebLatencyHigh", "service": SHOP.scene, "severity": "page"},
        "annotations": {
            "summary": ALERT,
            "runbook_url": "https://runbooks.example.com/shop/web-latency",
        },
    }
    notification = {"version": "4", "groupKey": '{}:{service="shop"}', "alerts": [alert]}
    episode = record_alert(memory, notification)
    telemetry = shop_incident(onset=calendar.now() - ALERT_DELAY, seed=draw.getrandbits(32))
    calendar.let_pass(MINUTES_TO_FETCH)
    episode.attach(
        series=telemetry["series"], logs=telemetry["logs"], topology=telemetry["topology"]
    )
    return episode
