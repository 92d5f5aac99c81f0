import random

import numpy as np
import pytest

from casegraph.index.many_conditions import batched_condition_match
from casegraph.index.matching import condition_match
from casegraph.index.table import TableBuilder
from casegraph.recall.scoring import query_of
from casegraph.recall.statistics import SceneStatistics


def conditions(draw, names):
    choices = [draw.gauss(0, 50), draw.randrange(3), "up", ["a", draw.choice("bc")], []]
    given = draw.sample(range(names), 3 * names // 4)
    return {f"c{n}": draw.choice(choices) if n % 7 == 0 else draw.gauss(n, 9) for n in given}


@pytest.mark.parametrize(("rows", "names"), [(1, 40), (1, 900), (2, 300), (150, 500)])
def test_conditions_matched_in_batches_score_the_same_to_the_last_bit(rows, names):
    draw = random.Random(rows)
    builder = TableBuilder()
    for _ in range(rows):
        builder.add("", conditions(draw, names))
    table = builder.build([])
    asked = conditions(draw, names + 10)
    query = query_of("", np.zeros(0, np.float32), False, asked, SceneStatistics())
    assert batched_condition_match(query, table).tolist() == condition_match(query, table).tolist()
