"""Changes as conditions, for recall, learning and rules.

Each number is about 0 where its metric is normal, and absent where that is unknown. None is a
plain level: levels tell which day or machine a recording is from, and a model would learn that.
"""

import math
from collections import defaultdict

import numpy as np

from casegraph.core.postings import Floats
from casegraph.core.values import Conditions, Scalar
from casegraph.telemetry.series import rows
from casegraph.telemetry.series.changes import Changes
from casegraph.telemetry.series.signals import strongest_rows, verb_of
from casegraph.telemetry.series.variation import VARIATIONS

CHANGE = "{} change"
"""The name of a metric's mean since the onset, less its mean before, in its own unit."""
MOST_NUMBERS = 1000
"""The share of series in an incident's conditions."""

_MOST_TAGS = 10
"""By judgement: the weaker signals are mostly effects, which differ from one time to the next."""
_SHARE_OF_THE_GREATEST = 0.5
"""Among changes as near as this, which is the greatest is a matter of chance."""
_DIGITS = 4


def conditions_of(changes: Changes) -> Conditions:
    """Which numbers there are depends on the metrics given, and never on how they behaved."""
    names = [str(name) for name in changes.metrics.names]
    if np.isnan(changes.normal.level).all():
        # With no normal stretch, levels are all that there is.
        return _numbers(names[:MOST_NUMBERS], changes.level[:MOST_NUMBERS])
    if not changes.after.size:
        return {}

    differences = _differences(changes)
    conditions = _tags(changes, differences)
    if len(names) > MOST_NUMBERS:
        return conditions | _summaries(changes, differences)
    conditions |= _numbers([CHANGE.format(name) for name in names], differences)
    room = MOST_NUMBERS // len(names) - 1
    for variation in VARIATIONS[:room]:
        labels = [f"{name} {variation.name}" for name in names]
        conditions |= _numbers(labels, variation.doublings(changes))
    return conditions


def _differences(changes: Changes) -> Floats:
    """A metric that appeared or vanished counts as 0 while it is absent."""
    shapes = np.array(changes.shapes)
    then = np.where(shapes == "appeared", 0, rows.mean(changes.before))
    now = np.where(shapes == "vanished", 0, changes.level)
    # Means of a constant differ in their last bits, which learning would scale up.
    return np.where(np.isclose(now, then, rtol=1e-9, atol=0), 0, now - then)


def _tags(changes: Changes, differences: Floats) -> Conditions:
    """They name components, so what is learned of one cause carries over to the others.

    They also keep the few metrics that matter from being lost among hundreds of numbers.
    """
    strongest = strongest_rows(changes)[:_MOST_TAGS]
    if not strongest:
        return {"series changed": ["nothing"]}
    names = changes.metrics.names
    tags: Conditions = {
        "series changed": [f"{names[row]} {verb_of(changes, row)}" for row in strongest]
    }
    least = _SHARE_OF_THE_GREATEST * changes.distance[strongest[0]]
    leaders = {
        names[row].component or names[row].metric
        for row in strongest
        if changes.distance[row] >= least
    }
    tags["series changed most"] = [*sorted(leaders)]
    sizes: list[Scalar] = [
        f"{names[row]} near {size:g}"
        for row in strongest
        if changes.shapes[row] in ("shifted", "appeared") and abs(differences[row]) > 0
        for size in _round_numbers_around(differences[row])
    ]
    if sizes:
        tags["series changed by"] = sizes
    return tags


def _round_numbers_around(number: float) -> list[float]:
    """Of 1, 3, 10, 30 and so on. With both neighbours, numbers that are close share a tag."""
    below = math.floor(2 * math.log10(abs(number)))
    sizes = [float(f"{10 ** (halves / 2):.1g}") for halves in (below, below + 1)]
    return [math.copysign(size, number) for size in sizes]


def _summaries(changes: Changes, differences: Floats) -> Conditions:
    """For too many metrics: by component and kind or else by component, the strongest change."""
    metrics = changes.metrics
    owners = [name.component or name.metric for name in metrics.names]
    labels = [f"{owner} {kind}" for owner, kind in zip(owners, metrics.kinds, strict=True)]
    if len(set(labels)) > MOST_NUMBERS:
        labels = owners
    groups: dict[str, list[int]] = defaultdict(list)
    for row in np.flatnonzero(~np.isnan(differences)):
        groups[labels[row]].append(int(row))
    kept = sorted(groups)[:MOST_NUMBERS]
    distance = changes.distance * changes.is_signal
    leaders = [max(groups[label], key=distance.__getitem__) for label in kept]
    strongest = np.where(changes.is_signal, differences, 0)[leaders]
    return _numbers([CHANGE.format(label) for label in kept], strongest)


def _numbers(names: list[str], values: Floats) -> Conditions:
    return {
        name: float(f"{value:.{_DIGITS}g}")
        for name, value in zip(names, values.tolist(), strict=True)
        if np.isfinite(value)
    }
