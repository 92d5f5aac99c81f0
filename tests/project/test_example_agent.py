import re
import runpy
from pathlib import Path

import pytest

AGENT = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "agent.py"))


@pytest.mark.parametrize("seed", [0, 3])
def test_following_the_next_step_comes_to_need_no_engineer_and_few_wrong_repairs(seed, capsys):
    AGENT["main"](seed)
    rows = re.findall(r"(\d+) checks, +(\d+) repairs, (\d+) handed", capsys.readouterr().out)
    _, _, first_escalations = map(int, rows[0])
    checks, repairs, escalations = map(int, rows[-1])
    incidents = AGENT["INCIDENTS_A_LINE"]
    assert first_escalations >= 3
    assert escalations == 0
    assert repairs <= 1.3 * incidents
    assert checks <= len(AGENT["GAUGES"]) / 2 * incidents


def test_unconfirmed_episodes_teach_it_nothing(new_place):
    memory = new_place().open(embedder="none")
    assert AGENT["run"](memory, incidents=12, confirm=False) == [{"escalate": 1}] * 12
