import random

from casegraph import Memory


def test_a_rare_tag_tells_the_cause_among_hundreds_of_common_ones(tmp_path):
    pick = random.Random(0)
    common = [f"step{number}" for number in range(500)]

    def conditions(cause):
        return {"lines": [*pick.sample(common, 480), f"error{cause}"]}

    cases = [
        {
            "id": f"case-{n}",
            "scene": "s",
            "cause": f"fault {n % 6}",
            "conditions": conditions(n % 6),
        }
        for n in range(36)
    ]
    with Memory(home=tmp_path, background=False) as memory:
        memory.import_cases(cases)
        for cause in range(6):
            diagnosis = memory.diagnose("", scene="s", conditions=conditions(cause))
            assert diagnosis.causes[0].cause == f"fault {cause}"
