"""Describes alerts as an episode's text, conditions and evidence."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from casegraph.api.alertmanager.payload import Alert, Notification, digest, parse
from casegraph.core.secrets import is_secret_name
from casegraph.core.values import MAX_MAGNITUDE, MAX_NAME, MAX_TAGS, MAX_WORD
from casegraph.graph_model.inputs import DEFAULT_SCENE, MAX_EVIDENCE, Case, accept
from casegraph.graph_model.models import EPISODE_PREFIX, FIRED, RESOLVED
from casegraph.recording.alert_history import TRUNCATED, Firing

MAX_CITED = MAX_EVIDENCE // 2
"""The most alerts that one decision cites, as each may have both fired and resolved."""

MAX_LINES = 20
_MAX_LINE = 2000
"""A storm repeats itself, and its first lines say what it is about. Both chosen by judgement."""

_SCENE_LABELS = ("scene", "service", "app", "job")
_DESCRIBING_ANNOTATIONS = ("summary", "title", "description", "message")
_CITED_ANNOTATIONS = ("value", "runbook_url")


def from_alertmanager(payload: Mapping[str, Any], *, scene: str | None = None) -> dict[str, Any]:
    """A case for `memory.start(**case)`, named after the earliest alert's fingerprint and start."""
    notification = parse(payload)
    case = case_of(notification, notification.alerts, scene)
    accept(Case, case, scrub_secrets=False)
    return case


def episode_id(firing: Firing) -> str:
    """The id of the episode that this firing opens, if it opens one."""
    return EPISODE_PREFIX + digest(firing.key)


def case_of(
    notification: Notification, alerts: Sequence[Alert], scene: str | None
) -> dict[str, Any]:
    """The opening of an episode for these of the notification's alerts."""
    first, cited = alerts[0], alerts[:MAX_CITED]
    fired = [evidence_of(FIRED, alert, alert.firing) for alert in cited]
    resolved = [evidence_of(RESOLVED, alert, alert.firing) for alert in cited if alert.ended]
    return {
        "id": episode_id(first.firing),
        "scene": scene_of(first) if scene is None else scene,
        "time": first.starts.isoformat(),
        "text": _text(cited),
        "conditions": conditions_of(cited),
        "evidence": fired + resolved,
        "url": first.url or notification.url or None,
        "metadata": {
            "receiver": notification.receiver,
            "group": notification.group,
            TRUNCATED: notification.truncated + len(alerts) - len(cited),
        },
    }


def evidence_of(source_type: str, alert: Alert, firing: Firing) -> dict[str, str]:
    lines = [alert.name]
    if source_type == FIRED:
        lines += [f"{name}: {text}" for name, text in _annotations(alert, _CITED_ANNOTATIONS)]
    return {"source_type": source_type, "source_id": firing.key, "summary": "\n".join(lines)}


def conditions_of(alerts: Sequence[Alert]) -> dict[str, Any]:
    names = sorted({alert.name for alert in alerts})
    return {"alerts": names, **_readings(alerts), **_labels(alerts)}


def _labels(alerts: Iterable[Alert]) -> dict[str, str | list[str]]:
    """Each label as a word, or as tags where the alerts differ."""
    words: dict[str, set[str]] = defaultdict(set)
    for alert in alerts:
        for name, word in alert.labels.items():
            if name != "alertname" and word.strip():
                words["alerts_label" if name == "alerts" else name].add(word[:MAX_WORD])
    labels: dict[str, str | list[str]] = {}
    for name, held in sorted(words.items()):
        # A secret is recognised by its name only when it is a single value.
        is_single = len(held) == 1 or is_secret_name(name)
        labels[name] = min(held) if is_single else sorted(held)[:MAX_TAGS]
    return labels


def _readings(alerts: Iterable[Alert]) -> dict[str, float]:
    """The earliest alert's numbers, under its name: every Grafana rule calls its first query A."""
    readings: dict[str, float] = {}
    for alert in alerts:
        for query, given in {"value": alert.annotations.get("value"), **alert.values}.items():
            number = _number(given)
            if number is not None:
                readings.setdefault(f"{alert.name}.{query}"[-MAX_NAME:], number)
    return readings


def _number(given: Any) -> float | None:
    """None for a query without data, which comes as null, NaN or infinity, and for words."""
    try:
        number = float(given)
    except (TypeError, ValueError, OverflowError):
        return None
    return number if abs(number) <= MAX_MAGNITUDE else None


def scene_of(alert: Alert) -> str:
    for name in _SCENE_LABELS:
        scene = " ".join(alert.labels.get(name, "").split())
        if scene:
            return scene[:MAX_NAME]
    return DEFAULT_SCENE


def _text(alerts: Iterable[Alert]) -> str:
    lines: list[str] = []
    for alert in alerts:
        lines += [text for _, text in _annotations(alert, _DESCRIBING_ANNOTATIONS)] or [alert.name]
    return "\n".join(list(dict.fromkeys(lines))[:MAX_LINES])


def _annotations(alert: Alert, names: Iterable[str]) -> list[tuple[str, str]]:
    """Those of the named annotations that say something."""
    texts = {name: alert.annotations.get(name, "").strip() for name in names}
    return [(name, text[:_MAX_LINE]) for name, text in texts.items() if text]
