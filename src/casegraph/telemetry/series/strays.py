"""Outliers that are usual for a metric, as its other components showed before the onset.

One series' normal stretch is too short to show a heavy tail, such as that of a 99th percentile.
The same metric of many components shows it.
"""

from collections import defaultdict

import numpy as np
from scipy.special import bdtrc

from casegraph.telemetry.series import rows
from casegraph.telemetry.series.metrics import Metrics
from casegraph.telemetry.series.normal import Normal
from casegraph.telemetry.series.rows import Mask

_LEAST_PEERS = 3
"""That had outliers. One or two may have had troubles of their own."""
_WIDEST_SPREAD = 0.5
"""As a share of the level. So four times the level is always an outlier."""
_MOST_NARROWING = 1e6
"""Keeps distances finite where the level is all but 0."""
_REACH = 3
"""A heavy tail often passes its record, but seldom by so many times. By judgement."""
_FALSE_ALARMS = 0.05
"""The chance that any component of one metric passes in a quiet window. By convention."""


def are_strays(metrics: Metrics, normal: Normal, cut: int, far: float) -> Mask:
    """Whether a series was `far` from normal since the cut no more often than chance gives.

    `far` is in spreads. What goes much further than any peer went is no stray.
    """
    # Outliers widen their own series' spread, and would hide in it.
    widest = np.where(normal.level > 0, _WIDEST_SPREAD * normal.level, np.inf)
    spread = np.maximum(np.minimum(normal.spread, widest), normal.spread / _MOST_NARROWING)
    spreads = np.abs(metrics.values - normal.level[:, None]) / spread[:, None]
    peers: dict[str, list[int]] = defaultdict(list)
    for row, name in enumerate(metrics.names):
        peers[name.metric].append(row)
    is_stray = np.zeros(len(spreads), bool)
    for group in peers.values():
        before, after = spreads[group, :cut], spreads[group, cut:]
        if np.count_nonzero((before >= far).any(axis=1)) < _LEAST_PEERS:
            continue
        usual_share = np.count_nonzero(before >= far) / rows.counts(before).sum()
        outliers = np.count_nonzero(after >= far, axis=1)
        chance = bdtrc(outliers - 1, rows.counts(after), usual_share)
        is_within_reach = rows.highest(after) <= _REACH * np.nanmax(before)
        is_brief = (outliers > 0) & (2 * outliers < rows.counts(after))
        is_stray[group] = is_brief & is_within_reach & (chance * len(group) > _FALSE_ALARMS)
    return is_stray
