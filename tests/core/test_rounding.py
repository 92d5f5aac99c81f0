import math
import random

from casegraph.core.rounding import round_number_between


def test_a_cut_parts_even_neighbouring_floats():
    chance = random.Random(0)
    for _ in range(500):
        low = round(chance.uniform(-100, 100), chance.randrange(4))
        for high in (math.nextafter(low, math.inf), low + chance.random() + 1e-9):
            assert low < round_number_between(low, high) <= high
