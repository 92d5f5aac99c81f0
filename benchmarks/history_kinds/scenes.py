"""A set's past is dealt over three scenes and a young one. Then a new and the young are asked."""

from collections.abc import Iterator
from itertools import cycle

import case_sets
from accuracy import taught
from case_sets import Case

from history_kinds.measuring import Figure, Run, scores

SETS = ("sockshop", "pipelines")
GROWN_SCENES = ("checkout", "payment", "search")
YOUNG_CASES = 5
MOST_ASKED = 200


def measure(run: Run) -> Iterator[Figure]:
    for name in SETS:
        cases = run.load(name)
        shuffled = case_sets.sample(cases.past, len(cases.past))
        young = _in_scene("young", shuffled[:YOUNG_CASES])
        dealt = zip(shuffled[YOUNG_CASES:], cycle(GROWN_SCENES))
        grown = [case | {"scene": scene} for case, scene in dealt]
        asked = case_sets.sample(cases.new, MOST_ASKED)

        with taught(young, cases.embedder) as memory:
            alone = 100 * scores(memory, _in_scene("young", asked)).top1
        yield Figure(f"{name}: top-1 in a young scene with no others, %", alone)
        with taught(grown + young, cases.embedder) as memory:
            for age, scene in {"young": "young", "new": "new", "grown": GROWN_SCENES[0]}.items():
                reached = scores(memory, _in_scene(scene, asked))
                label = f"in a {age} scene among others"
                yield Figure(f"{name}: top-1 {label}, %", 100 * reached.top1, at_least=alone)
                yield Figure(
                    f"{name}: calibration error {label}", reached.calibration_error, decimals=3
                )


def _in_scene(scene: str, cases: list[Case]) -> list[Case]:
    return [case | {"scene": scene} for case in cases]
