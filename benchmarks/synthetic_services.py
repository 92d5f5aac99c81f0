"""Synthetic microservices, each incident with one fault in one service.

A service waits for its callees, and fails when they do. Its metrics have the nuisances of real
ones: a swell of load, heavy tails, memory that creeps, errors that come and go.
"""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

import numpy as np
import pyarrow as pa

FAULTS = ("cpu", "memory", "disk", "delay", "loss")
_SERVICES = (
    *("front", "checkout", "advice", "cart", "orders", "catalogue"),
    *("payment", "shipping", "currency", "mail", "adverts", "users"),
)
_POINTS = 120
_NORMAL_POINTS = 80
_STEP = timedelta(seconds=15)
_START = datetime(2024, 1, 1, tzinfo=UTC)
_IS_FAULTY = np.arange(_POINTS) >= _NORMAL_POINTS


@dataclass(frozen=True)
class _Service:
    callees: dict[str, float]
    """Calls to each, for one request."""
    own_seconds: float
    cpu: float
    megabytes: float
    noise: float


class System:
    def __init__(self, seed: int) -> None:
        self._random = random = np.random.default_rng(seed)
        self._incidents = 0
        self.services = {
            name: _Service(
                callees={},
                own_seconds=random.lognormal(np.log(0.008), 0.9),
                cpu=random.lognormal(np.log(4), 0.9),
                megabytes=random.lognormal(np.log(90), 0.9),
                noise=random.uniform(0.03, 0.25),
            )
            for name in _SERVICES
        }
        for position, callee in enumerate(_SERVICES[1:], start=1):
            for caller in random.choice(_SERVICES[: min(position, 5)], random.integers(1, 3)):
                self.services[caller].callees[callee] = random.choice([0.1, 0.5, 1, 1, 2])

    @property
    def topology(self) -> list[tuple[str, str]]:
        return [(name, callee) for name, each in self.services.items() for callee in each.callees]

    def incidents(self, count: int) -> list[dict[str, Any]]:
        culprits = self._random.choice(_SERVICES[1:], count).tolist()
        return [self.incident(each, FAULTS[at % len(FAULTS)]) for at, each in enumerate(culprits)]

    def incident(self, culprit: str, fault: str | None) -> dict[str, Any]:
        """A case with no alert and no topology. With no fault, nothing happens at its onset."""
        self._incidents += 1
        start = _START + timedelta(days=self._incidents)
        columns = {"time": [start + _STEP * point for point in range(_POINTS)]}
        columns.update(self._metrics(culprit, fault))
        return {
            "id": f"synthetic-{self._incidents}",
            "scene": "synthetic",
            "time": (start + _STEP * _NORMAL_POINTS).isoformat(),
            "cause": culprit,
            "series": pa.table(columns),
        }

    def _metrics(self, culprit: str, fault: str | None) -> dict[str, Any]:
        random = self._random
        swell = 1 + 0.08 * np.sin(np.arange(_POINTS) / 15 + random.uniform(0, 7))
        seconds, tails, failing = {}, {}, {}
        for name, service in reversed(self.services.items()):
            here = fault if name == culprit else None
            seconds[name] = self._own_seconds(service, here)
            tails[name] = seconds[name] * 1.8 * self._noise(service.noise)
            failing[name] = (random.random(_POINTS) < 0.01) * random.exponential(0.004, _POINTS)
            if here == "loss":
                tails[name] += _IS_FAULTY * random.uniform(0.2, 1) * self._noise(0.5)
            for callee, calls in service.callees.items():
                seconds[name] += calls * seconds[callee]
                tails[name] += calls * tails[callee]
                failing[name] += min(calls, 1) * failing[callee]
                if fault == "loss" and callee == culprit:  # Only the caller sees a call time out.
                    failing[name] += _IS_FAULTY * min(calls, 1) * random.uniform(0, 0.05)

        # Users wait for an answer before they ask again.
        requests = dict.fromkeys(self.services, 0.0)
        requests["front"] = 50 * swell / (1 + seconds["front"])
        metrics = {}
        for name, service in self.services.items():
            for callee, calls in service.callees.items():
                requests[callee] = requests[callee] + calls * requests[name]
            here = fault if name == culprit else None
            own = {
                "latency_p50": seconds[name] * self._noise(0.03),
                "latency_p90": tails[name] * self._noise(0.05),
                "error_rate": failing[name],
                "requests": random.poisson(requests[name] * 15) / 15,
                **self._resources(service, requests[name] / requests[name][0], here),
            }
            metrics.update({f"{name}.{metric}": values for metric, values in own.items()})
        return metrics

    def _own_seconds(self, service: _Service, fault: str | None) -> np.ndarray:
        seconds = service.own_seconds * self._noise(service.noise)
        if fault in ("cpu", "memory", "disk"):
            seconds *= 1 + _IS_FAULTY * self._random.lognormal(0 if fault == "cpu" else -1, 1.2)
        if fault == "delay":
            seconds += _IS_FAULTY * self._random.uniform(0.03, 0.4)
        if fault == "loss":
            seconds += _IS_FAULTY * self._random.uniform(0, 0.1) * self._noise(0.6)
        return seconds

    def _resources(self, service: _Service, load: np.ndarray, fault: str | None) -> dict[str, Any]:
        random = self._random
        cpu = service.cpu * load * self._noise(service.noise)
        creep = np.cumsum(random.normal(0.0001, 0.0004, _POINTS))
        new_heap = (np.arange(_POINTS) > random.integers(8 * _POINTS)) * random.uniform(0, 0.15)
        megabytes = service.megabytes * (1 + creep + new_heap)
        written = random.lognormal(8, 1) * self._noise(0.3)
        if fault in ("cpu", "memory", "disk"):
            cpu += _IS_FAULTY * random.uniform(10, 80) * (1 if fault == "cpu" else 0.15)
        if fault == "memory":
            megabytes += np.cumsum(_IS_FAULTY).clip(max=10) * random.uniform(5, 40)
        if fault == "disk":
            written += _IS_FAULTY * random.lognormal(15, 1) * self._noise(0.3)
        return {"cpu": cpu, "memory": megabytes, "disk_io": written}

    def _noise(self, spread: float) -> np.ndarray:
        return np.exp(spread * self._random.standard_t(5, _POINTS))
