"""Webhook notifications from Alertmanager and Grafana, as episodes.

`payload` parses a notification and `cases` describes its alerts. `lookup` reads the episodes that
they may belong to, `placement` chooses among those, and `updates` says how an episode changes.
`recording` puts these together and commits.
"""

from casegraph.api.alertmanager.cases import from_alertmanager
from casegraph.api.alertmanager.recording import record_alert

__all__ = ["from_alertmanager", "record_alert"]
