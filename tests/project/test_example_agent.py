import re
import runpy
from pathlib import Path

import pytest

AGENT = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "agent.py"))


@pytest.mark.parametrize("seed", [0, 3])
def test_later_incidents_need_fewer_checks_without_more_wrong_repairs(seed, capsys):
    AGENT["main"](seed)
    printed = capsys.readouterr().out
    rows = [
        tuple(map(float, row))
        for row in re.findall(r"([\d.]+) checks and ([\d.]+) repairs", printed)
    ]
    (first_checks, first_repairs), (last_checks, last_repairs) = rows[0], rows[-1]
    assert last_checks <= 0.6 * first_checks
    assert last_repairs <= 1.3 < first_repairs
    assert "did not take effect" in printed


def test_its_own_proposals_teach_it_nothing(new_place):
    memory = new_place().open(embedder="none")
    reports = AGENT["run"](memory, incidents=35, confirm=False)
    assert {each.checks for each in reports} == {len(AGENT["GAUGES"])}
    retried = max(range(len(reports)), key=lambda at: reports[at].repairs)
    episode = memory.get(f"inc-{retried + 1}")
    verdicts = [each.succeeded for each in episode.decisions if each.text.startswith("Repair")]
    assert verdicts == [False] * (reports[retried].repairs - 1) + [True]
    assert (episode.cause, episode.decisions[-1].decision_type) == (None, "task")
