"""A few past cases of each incident set, drawn at random. Figures are over all draws and sets."""

import random
from collections import defaultdict
from collections.abc import Iterator
from statistics import fmean

from accuracy import judged, taught

from history_kinds.measuring import INCIDENT_SETS, Figure, Run, percent

SIZES = (1, 2, 5, 10, 20, 40, 80)
ASKED = 40
"""In each draw. By judgement: draws differ more than questions do, so the time goes to them."""
GAP_POINTS = 5


def measure(run: Run) -> Iterator[Figure]:
    answers = defaultdict(list)
    for name in INCIDENT_SETS:
        cases = run.load(name)
        for size in SIZES:
            for number in range(run.draws):
                draw = random.Random(f"{name} {size} {number}")
                past = draw.sample(cases.past, min(size, len(cases.past)))
                asked = draw.sample(cases.new, min(ASKED, len(cases.new)))
                with taught(past, cases.embedder) as memory:
                    answers[size] += [judged(memory, case) for case in asked]
    for size, given in answers.items():
        top1 = percent([each.right for each in given])
        stated = 100 * fmean(each.probability for each in given)
        yield Figure(f"From {size}: top-1, %", top1)
        yield Figure(
            f"From {size}: first probability less top-1, points",
            stated - top1,
            at_least=-GAP_POINTS,
            at_most=GAP_POINTS,
        )
