import random

import numpy as np

from casegraph.embedding.embedding_models import INT8_FILE, load_model
from casegraph.embedding.second_core import RUNS_A_TRIAL, SAMPLES, SecondCore, alongside


class Machine:
    """Its clock moves only while a model runs."""

    def __init__(self, seconds_on_two):
        self.seconds = {1: 3.0, 2: seconds_on_two}
        self.now = 0.0
        self.model = SecondCore(self.on(1), lambda: self.on(2), lambda: self.now)

    def on(self, cores):
        def run(tokens):
            self.now += self.seconds[cores] * len(tokens)
            return cores

        return run

    def cores_of(self, runs):
        return [self.model([0] * (1 + run % 7)) for run in range(runs)]


def test_the_second_core_is_used_while_it_is_quicker_and_is_tried_again_later():
    machine = Machine(seconds_on_two=2.0)
    assert machine.cores_of(100) == [1] * SAMPLES + [2] * (100 - SAMPLES)
    machine.seconds[2] = 9.0
    assert machine.cores_of(RUNS_A_TRIAL - 100).count(2) <= SAMPLES
    machine.seconds[2] = 2.0
    assert machine.cores_of(100)[-1] == 2


def test_the_second_core_is_left_to_other_work_that_it_would_delay():
    machine = Machine(seconds_on_two=2.0)
    cores = []
    for _ in range(3 * SAMPLES):
        began = machine.now

        def wait(began=began):
            had_both_cores = machine.now - began == machine.seconds[2]
            machine.now += 2.0 if had_both_cores else 0.0

        with alongside(wait):
            cores.append(machine.model([0]))
    assert cores[-SAMPLES:] == [1] * SAMPLES


def test_two_cores_give_the_same_vector_as_one_to_the_bit():
    draw = random.Random(0)
    on_one, on_two = load_model(INT8_FILE, 1), load_model(INT8_FILE, 2, rests=True)
    for length in (2, 3, 17, 33, 65, 129, 200, 256):
        tokens = [draw.randrange(30_000) for _ in range(length)]
        assert np.array_equal(on_one(tokens), on_two(tokens))
