"""Changes as conditions, for recall, learning and rules.

Each number is about 0 where its metric is normal, and absent where that is unknown. None is a
plain level: levels tell which day or machine a recording is from, and a model would learn that.
"""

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
    conditions = _tags(changes)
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


def _tags(changes: Changes) -> Conditions:
    """They name components, so what is learned of one cause carries over to the others."""
    tags: list[Scalar] = [
        f"{changes.metrics.names[row]} {verb_of(changes, row)}"
        for row in strongest_rows(changes)[:_MOST_TAGS]
    ]
    tags = tags or ["nothing"]
    return {"series changed": tags, "series changed most": tags[0]}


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
