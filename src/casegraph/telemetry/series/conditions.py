"""Changes as conditions."""

import numpy as np

from casegraph.core.values import Conditions
from casegraph.telemetry.series.changes import Changes


def conditions_of(changes: Changes) -> Conditions:
    differences = changes.level - changes.normal.level
    pairs = list(zip(changes.metrics.names, differences.tolist(), strict=True))[:1000]
    return {f"{name} change": value for name, value in pairs if not np.isnan(value)}
