"""Alertmanager's webhook notifications (version 4) as episodes."""

import hashlib
import json
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import count
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, ConfigDict, Field, field_validator

from casegraph.errors import ConflictError, NotFoundError
from casegraph.graph_model.inputs import DEFAULT_SCENE, MAX_EVIDENCE, Case, accept
from casegraph.graph_model.models import Episode
from casegraph.graph_model.secrets import is_secret_name
from casegraph.graph_model.steps import open_episode
from casegraph.graph_model.validation import Model, checked
from casegraph.graph_model.values import EPOCH, MAX_NAME, MAX_TAGS, MAX_WORD, GivenTime, Name
from casegraph.handles import EpisodeHandle
from casegraph.memory import Memory
from casegraph.recall.segment import evidence_links

_FIRED, _RESOLVED = "alert", "alert_resolved"
_SCENE_LABELS = ("scene", "service", "app", "job")
_DESCRIBING = ("summary", "title", "description", "message")
_MAX_ALERTS = MAX_EVIDENCE // 2
_MAX_LINES, _MAX_LINE = 20, 2000

# Go writes an empty map as null.
Labels = Annotated[dict[Name, str], BeforeValidator(lambda given: {} if given is None else given)]


class _Sent(Model):
    model_config = ConfigDict(extra="ignore")


class _Alert(_Sent):
    status: Literal["firing", "resolved"] = "firing"
    labels: Annotated[Labels, Field(min_length=1)]
    annotations: Labels = Field(default_factory=dict)
    starts: GivenTime = Field(alias="startsAt")
    url: str = Field("", alias="generatorURL")
    fingerprint: str = ""

    @field_validator("starts")
    @classmethod
    def _is_set(cls, starts: GivenTime) -> GivenTime:
        if starts.year == 1:
            raise ValueError("is the zero time, which cannot tell one firing from the next")
        return starts

    @property
    def key(self) -> str:
        """Names one firing. Alertmanager's API keeps milliseconds, and its old versions send no fingerprint."""
        mark = self.fingerprint
        if not re.fullmatch("[0-9a-f]{1,16}", mark):
            mark = _digest(mark or sorted(self.labels.items()))[:16]
        return f"{self.starts.isoformat(timespec='milliseconds')}/{mark}"

    @property
    def name(self) -> str:
        return self.labels.get("alertname", "").strip()[:MAX_NAME] or "unnamed alert"


class _Notification(_Sent):
    version: Annotated[Literal["4"], BeforeValidator(str)] = "4"
    alerts: Annotated[list[_Alert], Field(min_length=1)]
    receiver: str = ""
    group: str = Field("", alias="groupKey")
    url: str = Field("", alias="externalURL")
    truncated: int = Field(0, alias="truncatedAlerts", ge=0)


def from_alertmanager(payload: Mapping[str, Any], *, scene: str | None = None) -> dict[str, Any]:
    """A case for `memory.start(**case)`. Its id comes from the fingerprint and start time of the earliest alert."""
    sent = checked(_Notification, payload)
    alerts = sorted(sent.alerts, key=lambda alert: alert.key)[:_MAX_ALERTS]
    first, left_out = alerts[0], sent.truncated + len(sent.alerts) - len(alerts)
    labelled = (" ".join(first.labels.get(name, "").split())[:MAX_NAME] for name in _SCENE_LABELS)
    cited = [(_FIRED, alert) for alert in alerts] + [(_RESOLVED, a) for a in alerts if a.status == "resolved"]
    case = {
        "id": f"am-{_digest(first.key)}",
        "scene": next(filter(None, labelled), DEFAULT_SCENE) if scene is None else scene,
        "time": first.starts.isoformat(),
        "text": _text(alerts),
        "conditions": _conditions(alerts),
        "evidence": [{"source_type": kind, "source_id": alert.key, "summary": alert.name} for kind, alert in cited],
        "url": first.url or sent.url or None,
        "metadata": {"receiver": sent.receiver, "group": sent.group, "truncated_alerts": left_out},
    }
    accept(Case, case, scrub_secrets=False)
    return case


def record_alert(memory: Memory, payload: Mapping[str, Any], *, scene: str | None = None) -> EpisodeHandle:
    """Open the notification's episode, or add what is new to the episode that already holds one of its alerts."""
    fields = from_alertmanager(payload, scene=scene)
    case = accept(Case, fields, scrub_secrets=memory.settings.scrub_secrets)
    id = _holder(memory, case)
    if id is None:
        # Another replica may open it first, from another notification.
        with suppress(ConflictError):
            return memory.start(**fields)
    try:
        handle = memory.episode(id or fields["id"])
    except NotFoundError:
        raise NotFoundError("The episode of these alerts was erased, so they are not recorded again.") from None
    while news := _news(handle.get(), case):
        try:
            handle.decide(**news)
            break
        except ConflictError:
            # Updates are numbered, so a replica that lost a number reads again and adds only what is still new.
            if all(each.id != news["id"] for each in handle.get().decisions):
                raise
    return handle


def _holder(memory: Memory, case: Case) -> str | None:
    """The oldest episode that cites one of these firings. A resolved alert leaves its group, so the id is no guide."""
    keys = evidence_links(open_episode(case, "new", "new", EPOCH))
    holders = (
        (int(part.segment.catalog.time[at]), part.segment.catalog.ids[at])
        for scene in memory._index.view().scenes
        for part in scene.parts
        for key in keys
        for at in part.segment.catalog.links.holding(key).tolist()
        if part.alive[at]
    )
    # An agent may cite an alert as evidence in an episode of its own.
    return next((id for _, id in sorted(holders) if id.startswith("am-")), None)


def _news(episode: Episode, case: Case) -> dict[str, Any] | None:
    """Conditions only grow: order of arrival then does not matter, and a resolved incident still teaches."""
    seen = {(item.source_type, item.source_id) for decision in episode.decisions for item in decision.evidence}
    new = [item for item in case.evidence if (item.source_type, item.source_id) not in seen]
    if not new:
        return None
    known, changed = episode.decisions[-1].conditions, {}
    for name, value in case.conditions.items():
        before = _tags(known.get(name, []))
        if not _tags(value) <= before:
            changed[name] = sorted(before | _tags(value), key=str)[:MAX_TAGS] if before else value
    told = {
        word: sorted({str(item.summary) for item in new if item.source_type == kind})[:_MAX_LINES]
        for word, kind in (("Firing", _FIRED), ("Resolved", _RESOLVED))
    }
    taken = {decision.id for decision in episode.decisions}
    return {
        "id": next(id for number in count(1) if (id := f"{episode.id}-update-{number}") not in taken),
        "text": " ".join(f"{word}: {', '.join(names)}." for word, names in told.items() if names),
        "decision_type": "alert_update",
        "conditions": changed,
        "evidence": new,
    }


def _conditions(alerts: Sequence[_Alert]) -> dict[str, Any]:
    values: dict[str, set[str]] = defaultdict(set)
    for alert in alerts:
        for name, value in alert.labels.items():
            if name != "alertname" and value.strip():
                values["alerts_label" if name == "alerts" else name].add(value[:MAX_WORD])
    # A secret is recognised by its name only when it is a single value.
    labels = {
        name: min(held) if len(held) == 1 or is_secret_name(name) else sorted(held)
        for name, held in sorted(values.items())
    }
    return {"alerts": sorted({alert.name for alert in alerts}), **labels}


def _text(alerts: Iterable[_Alert]) -> str:
    lines: list[str] = []
    for alert in alerts:
        lines += [line for name in _DESCRIBING if (line := alert.annotations.get(name, "").strip())] or [alert.name]
    return "\n".join(line[:_MAX_LINE] for line in list(dict.fromkeys(lines))[:_MAX_LINES])


def _tags(value: Any) -> set[Any]:
    return set(value) if isinstance(value, list) else {value}


def _digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:20]
