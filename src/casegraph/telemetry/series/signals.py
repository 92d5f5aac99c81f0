"""Changes in words."""

import re
from datetime import timedelta

import numpy as np

from casegraph.core.postings import Floats
from casegraph.core.values import EPOCH
from casegraph.graph_model.signals import Signal
from casegraph.telemetry.series.changes import Changes

MOST_SIGNALS = 200
"""By judgement: more than anyone reads, and an episode stays small."""

_LEAST_TIMES = 2
"""A smaller change is given in percent."""
_DRIFT_CORRELATION = 0.9
"""With time. One step in the middle of a stretch reaches 0.87."""
_LEAST_SAMPLES_OF_A_DRIFT = 6
_PERCENTILE = re.compile(r"[-_ ]?[pP](25|50|75|90|95|98|99)(_?9+)?(?!\d)|\b(quantile|le)=[^,}]+")
_SUMMARY_OF_LATENCY = re.compile(
    r"[-_ ](50|75|90|95|99|999|mean|avg|average|median|min|max)(th)?(?![^\W_])", re.IGNORECASE
)
_LONGEST_STEP_IN_SECONDS = 10 * 10**6
"""In microseconds. Series that are sampled at least so often are timed to the second."""


def strongest_rows(changes: Changes) -> list[int]:
    """Those of the signals, the strongest first. Percentiles of one metric give one."""
    order = np.argsort(-changes.distance, kind="stable")
    strongest: dict[tuple[str | None, str], int] = {}
    for row in order[changes.is_signal[order]].tolist():
        name = changes.metrics.names[row]
        family = _PERCENTILE.sub("", name.metric)
        if changes.metrics.kinds[row] == "latency":
            family = _SUMMARY_OF_LATENCY.sub("", family)
        strongest.setdefault((name.component, family.removesuffix("{}")), row)
    return list(strongest.values())[:MOST_SIGNALS]


def signal_of(changes: Changes, row: int) -> Signal:
    name = changes.metrics.names[row]
    began = EPOCH + timedelta(microseconds=int(changes.began[row]))
    is_fast = np.median(np.diff(changes.metrics.times)) <= _LONGEST_STEP_IN_SECONDS
    clock = f"{began:%H:%M:%S}" if is_fast else f"{began:%H:%M}"
    return Signal(
        source="series",
        component=name.component,
        name=str(name),
        text=f"{name} {_account(changes, row, clock)}",
        strength=round(float(np.log1p(changes.distance[row])), 3),
        time=began,
    )


def verb_of(changes: Changes, row: int) -> str:
    shape = changes.shapes[row]
    rose = changes.shift[row] > 0
    if shape == "shifted":
        return "rose" if rose else "fell"
    return "dipped" if shape == "spiked" and not rose else shape


def _account(changes: Changes, row: int, clock: str) -> str:
    shape = changes.shapes[row]
    verb = verb_of(changes, row)
    if shape in ("vanished", "appeared"):
        return f"{verb} at {clock}"

    samples = changes.after[row][~np.isnan(changes.after[row])]
    normal = float(changes.normal.level[row])
    unit = "/s" if changes.metrics.is_rate[row] else ""

    def shown(value: float) -> str:
        return _number(value, apart=float(np.abs(samples - normal).max())) + unit

    if shape == "froze":
        return f"froze at {clock}, on {shown(samples[-1])}"
    if shape == "swings":
        return f"swings since {clock}, between {shown(samples.min())} and {shown(samples.max())}"
    if shape == "spiked":
        extreme = samples.max() if verb == "spiked" else samples.min()
        return f"{verb} at {clock}, from {shown(normal)} to {shown(extreme)}"
    since = changes.metrics.times[-changes.after.shape[1] :] >= changes.began[row]
    abnormal = changes.after[row][since & ~np.isnan(changes.after[row])]
    if _drifts(abnormal, normal):
        way = "up" if verb == "rose" else "down"
        return f"drifts {way} since {clock}, from {shown(normal)} to {shown(samples[-1])}"
    level = float(abnormal.mean())
    return f"{verb}{_how_much(normal, level)} at {clock}, from {shown(normal)} to {shown(level)}"


def _drifts(samples: Floats, normal: float) -> bool:
    """Whether it moves steadily away, and most of the way is made after the first sample."""
    if len(samples) < _LEAST_SAMPLES_OF_A_DRIFT:
        return False
    if abs(samples[-1] - normal) <= 2 * abs(samples[0] - normal):
        return False
    correlation = np.corrcoef(samples, np.arange(len(samples)))[0, 1]
    return bool(abs(correlation) >= _DRIFT_CORRELATION)


def _how_much(normal: float, level: float) -> str:
    if normal <= 0 or level <= 0:
        return ""
    times = level / normal
    if round(times, 1) >= _LEAST_TIMES:
        return f" {float(f'{times:.2g}'):,.12g} times"
    percent = abs(times - 1) * 100
    return f" {percent:.2g}%" if percent < 99 else ""


def _number(value: float, apart: float) -> str:
    """With three digits, or as many as show a difference of `apart`."""
    hidden = int(np.log10(abs(value) / apart)) if 0 < apart < abs(value) else 0
    return f"{float(f'{value:.{3 + hidden}g}'):,.12g}"
