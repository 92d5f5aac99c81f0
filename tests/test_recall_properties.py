import random
import shutil

import pytest
import random_cases
from naive_recall import naive_scores, statistics_of
from support import FakeClock, ids


@pytest.mark.parametrize("seed", range(3))
def test_recall_equals_a_naive_scorer_as_the_memory_changes(place, seed):
    draw, clock = random.Random(seed), FakeClock()
    memory, known = place.open(clock=clock), []
    for size in (60, 9, 1, 3):
        batch = [random_cases.case(draw, f"{draw.randrange(1000)}-{len(known) + n}") for n in range(size)]
        memory.import_cases(batch)
        known += [case["id"] for case in batch]
        for id in draw.sample(known, 8):
            random_cases.step(draw, memory, id)
        episodes = memory.episodes(limit=1000).episodes
        statistics = statistics_of(memory)
        fresh = place.open(clock=clock)
        shutil.rmtree(memory.settings.cache)
        for _ in range(15):
            question, k = random_cases.question(draw), draw.choice([1, 3, 10, 500])
            expected = naive_scores(episodes, statistics, clock(), **question)
            found = memory.recall(**question, k=k)
            scores = [each.score for each in found]
            assert scores == pytest.approx(sorted(expected.values(), reverse=True)[:k], rel=1e-5, abs=1e-7)
            assert scores == pytest.approx([expected[id] for id in ids(found)], rel=1e-5, abs=1e-7)
            assert found == sorted(found, key=lambda each: (-each.score, each.id))
            assert found == memory.recall(**question, k=500)[:k]
            # A process that built its index in one go agrees to the last bit.
            assert found == fresh.recall(**question, k=k)
