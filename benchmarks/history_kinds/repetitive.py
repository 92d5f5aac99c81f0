"""The first 126 cases of chemical-plant, once each and then five times each with a little noise."""

from collections.abc import Iterator

import numpy as np
from accuracy import taught
from case_sets import Case
from scipy.stats import iqr

from history_kinds.measuring import Figure, Run, scores

EVENTS = 126
COPIES = 5
NOISE = 0.02
"""Its standard deviation, as a share of each condition's quartile range."""

# What the repeats may cost.
TOP1_POINTS = 1
ABSTENTION_POINTS = 3
CALIBRATION = 0.02


def measure(run: Run) -> Iterator[Figure]:
    cases = run.load("chemical-plant")
    events = cases.past[:EVENTS]
    with taught(events, cases.embedder) as memory:
        once = scores(memory, cases.new)
    with taught(_repeated(events), cases.embedder) as memory:
        repeated = scores(memory, cases.new)

    top1 = 100 * once.top1
    yield Figure("Top-1, once each, %", top1)
    yield Figure("Top-1, repeated, %", 100 * repeated.top1, at_least=top1 - TOP1_POINTS)
    abstained = 100 * once.abstained / once.asked
    yield Figure("Abstained, once each, %", abstained)
    yield Figure(
        "Abstained, repeated, %",
        100 * repeated.abstained / repeated.asked,
        at_most=abstained + ABSTENTION_POINTS,
    )
    yield Figure("Calibration error, once each", once.calibration_error, decimals=3)
    yield Figure(
        "Calibration error, repeated",
        repeated.calibration_error,
        at_most=once.calibration_error + CALIBRATION,
        decimals=3,
    )


def _repeated(events: list[Case]) -> Iterator[Case]:
    names = list(events[0]["conditions"])
    table = np.array([[case["conditions"][name] for name in names] for case in events])
    spreads = NOISE * iqr(table, axis=0)
    draw = np.random.default_rng(0)
    for case, readings in zip(events, table, strict=True):
        for copy in range(COPIES):
            conditions = dict(zip(names, draw.normal(readings, spreads).tolist(), strict=True))
            yield case | {"id": f"{case['id']}-{copy}", "conditions": conditions}
