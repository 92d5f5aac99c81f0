"""How each component's metrics changed, under names that hold for any system."""

from collections import defaultdict

import numpy as np

from casegraph.core.postings import Floats
from casegraph.graph_model.signals import Traits
from casegraph.telemetry.series import rows
from casegraph.telemetry.series.changes import ABNORMAL, Changes
from casegraph.telemetry.series.kinds import counts_headroom, counts_successes

_TOP = 10.0
"""Traits run from 0 to about this."""
_DECIMALS = 3


def traits_of(changes: Changes) -> dict[str, Traits]:
    strength = changes.strength * ~_is_good_news(changes)
    moved = (changes.distance >= ABNORMAL) & (strength > 0)
    size = np.where(moved, _doublings(changes), 0)
    share = _TOP * _shares(changes, np.where(moved, changes.level - changes.normal.level, 0))
    starts = np.unique(changes.began[changes.is_signal])
    early = np.where(changes.is_signal, _TOP / (1 + np.searchsorted(starts, changes.began)), 0)

    members: dict[str, list[int]] = defaultdict(list)
    for row, name in enumerate(changes.metrics.names):
        members[name.component or name.metric].append(row)
    found = {}
    for component, own in members.items():
        strongest, second, *_ = [*sorted(strength[own], reverse=True), 0]
        traits = {
            "strongest": strongest,
            "second": second,
            "breadth": _TOP * changes.is_signal[own].mean(),
            "early": early[own].max(),
        }
        for row in own:
            kind = _kind_of_change(changes, row)
            for trait, values in (
                (kind, strength),
                (f"{kind}_size", size),
                (f"{kind}_share", share),
            ):
                traits[trait] = max(traits.get(trait, 0), values[row])
        found[component] = {
            f"series.{trait}": round(float(value), _DECIMALS)
            for trait, value in traits.items()
            if value
        }
    return found


def _kind_of_change(changes: Changes, row: int) -> str:
    """The metric's own kind, unless the way in which it changed means something else."""
    kind, shape = changes.metrics.kinds[row], changes.shapes[row]
    metric = changes.metrics.names[row].metric
    if shape in ("vanished", "froze"):
        # Requests are measured only while there are some, and resources while the process lives.
        return "vanished" if kind in ("saturation", "other") else "idle"
    if shape == "appeared":
        return "errors" if kind == "errors" and not counts_successes(metric) else "traffic"
    if kind == "saturation" and shape == "shifted":
        has_eased = (changes.shift[row] < 0) != counts_headroom(metric)
        return "traffic" if has_eased else kind
    return kind


def _is_good_news(changes: Changes) -> np.ndarray:
    """Less latency, or fewer errors."""
    metrics = changes.metrics
    has_a_good_way = np.isin(metrics.kinds, ["latency", "errors"])
    bad_way = np.array([-1 if counts_successes(name.metric) else 1 for name in metrics.names])
    moved = np.isin(changes.shapes, ["shifted", "spiked"])
    return np.asarray(has_a_good_way & moved & (changes.shift * bad_way < 0))


def _doublings(changes: Changes) -> Floats:
    """How many times the level doubled or halved. The spread stands in for a level of 0."""
    now = np.maximum(np.abs(changes.level), changes.normal.spread)
    then = np.maximum(np.abs(changes.normal.level), changes.normal.spread)
    doublings: Floats = np.nan_to_num(np.abs(np.log2(now / then))).clip(0, _TOP)
    return doublings


def _shares(changes: Changes, differences: Floats) -> Floats:
    """Each difference as a share of the greatest in the same metric of any component."""
    sizes = np.nan_to_num(np.abs(differences))
    _, metric = np.unique([name.metric for name in changes.metrics.names], return_inverse=True)
    greatest = np.zeros(len(sizes))
    np.maximum.at(greatest, metric, sizes)
    return np.nan_to_num(rows.ratio(sizes, greatest[metric]))
