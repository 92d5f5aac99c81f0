"""Parses a webhook: Alertmanager's version 4, or Grafana's version 1, which extends it."""

import hashlib
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, ConfigDict, Field, field_validator

from casegraph.core.validation import Model, checked
from casegraph.core.values import MAX_NAME, GivenTime, Name
from casegraph.recording.alert_history import Firing

MAX_ALERTS = 20_000
"""The most alerts read from one notification: what an episode can cite and stay a few MB."""

_FINGERPRINT_LENGTH = 16
"""Alertmanager's fingerprints are 64 bits, in hexadecimal."""
_FINGERPRINT = re.compile(f"[0-9a-f]{{1,{_FINGERPRINT_LENGTH}}}")
_LAST_YEAR = 9998
"""The last year that leaves room to add to a time."""

# Go writes an empty map as null.
_NULL_IS_EMPTY = BeforeValidator(lambda given: {} if given is None else given)
_Words = Annotated[dict[Name, str], _NULL_IS_EMPTY]


class _Sent(Model):
    model_config = ConfigDict(extra="ignore")


class Alert(_Sent):
    status: Literal["firing", "resolved"] = "firing"
    labels: Annotated[_Words, Field(min_length=1)]
    annotations: _Words = Field(default_factory=dict)
    values: Annotated[dict[Name, Any], _NULL_IS_EMPTY] = Field(default_factory=dict)
    """Grafana's results, by the name of the query."""
    starts: GivenTime = Field(alias="startsAt")
    ends: GivenTime | None = Field(None, alias="endsAt")
    url: str = Field("", alias="generatorURL")
    fingerprint: str = ""

    @field_validator("starts")
    @classmethod
    def _is_set(cls, starts: datetime) -> datetime:
        if starts.year == 1:
            raise ValueError("is the zero time, which cannot tell one firing from the next")
        if starts.year > _LAST_YEAR:
            raise ValueError(f"is after the year {_LAST_YEAR}")
        return starts

    @cached_property
    def firing(self) -> Firing:
        """Old versions of Alertmanager send no fingerprint, and then the labels stand for one."""
        fingerprint = self.fingerprint
        if not _FINGERPRINT.fullmatch(fingerprint):
            fingerprint = digest(fingerprint or sorted(self.labels.items()))[:_FINGERPRINT_LENGTH]
        # Going through the key cuts the start to the precision that is stored.
        return Firing.from_key(Firing(self.starts, fingerprint).key)

    @property
    def ended(self) -> datetime | None:
        """None while it fires, when `endsAt` is only the time at which it would expire."""
        if self.status == "firing":
            return None
        if self.ends is None or self.ends.year > _LAST_YEAR:
            return self.starts
        return max(self.starts, self.ends)

    @property
    def name(self) -> str:
        return " ".join(self.labels.get("alertname", "").split())[:MAX_NAME] or "unnamed alert"


class _Payload(_Sent):
    version: Annotated[Literal["4", "1"], BeforeValidator(str)] = "4"
    alerts: Annotated[list[Alert], Field(min_length=1)]
    receiver: str = ""
    group: str = Field("", alias="groupKey")
    url: str = Field("", alias="externalURL")
    truncated: int = Field(0, alias="truncatedAlerts", ge=0)


@dataclass(frozen=True)
class Notification:
    alerts: tuple[Alert, ...]
    """Each firing once, earliest first."""
    group: str = ""
    truncated: int = 0
    """How many of the group's alerts are left out."""
    receiver: str = ""
    url: str = ""


def parse(payload: Mapping[str, Any]) -> Notification:
    sent = checked(_Payload, payload)
    by_firing: dict[Firing, Alert] = {}
    for alert in sent.alerts:
        if alert.ended or alert.firing not in by_firing:
            by_firing[alert.firing] = alert
    # The latest are kept, so that standing alerts cannot crowd out new ones.
    kept = sorted(by_firing)[-MAX_ALERTS:]
    return Notification(
        alerts=tuple(by_firing[firing] for firing in kept),
        group=sent.group,
        truncated=sent.truncated + len(by_firing) - len(kept),
        receiver=sent.receiver,
        url=sent.url,
    )


def digest(value: Any) -> str:
    """Stored ids are made with this, so it is part of the store's format."""
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:20]
