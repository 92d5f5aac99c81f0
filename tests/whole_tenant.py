"""A tenant with one of everything, and what it answers, for tests of moving it."""

from residue import MARKER
from shop_telemetry import ALERT, series
from support import investigate

KILLED_AT_A_WRITE = """
import os, signal, sys
from casegraph import Memory
from casegraph.upkeep.transfer.hot_holdings import Episodes

def add_and_die(self, items, add=Episodes.add):
    add(self, items)
    os.kill(os.getpid(), signal.SIGKILL)

Episodes.batch = 2
Episodes.add = add_and_die
Memory().move(sys.argv[1])
"""


def fill(memory):
    """One of everything. Ann's data, in each tier and among the facts, has the marker."""
    cases = [
        {"id": f"old-{n}", "scene": "cooling", "text": f"pump leaks {n}", "cause": f"seal {n % 2}"}
        for n in range(6)
    ]
    cases[0] |= {"owner": "ann", "text": f"pump {MARKER}"}
    memory.import_cases([case | {"time": "2020-01-01"} for case in cases])
    memory.tiers.rebalance()
    investigate(memory)
    investigate(memory, "gone")
    memory.erase(episode="gone")
    memory.start(f"fan {MARKER}", id="anns", scene="cooling", owner="ann")
    memory.start(id="measured", scene="shop", time=ALERT, series=series())
    memory.facts.add("pump", "limit", 4, valid_from="2024-01-01")
    memory.facts.add("pump", "limit", 5, valid_from="2025-01-01")
    memory.facts.add("report", "language", MARKER, owner="ann")
    task = memory.task("task", episode="measured")
    for number in range(8):
        task.add_turn("user", f"turn {number}")


def answers(memory):
    return {
        "export": sorted(memory.export(), key=lambda line: line["id"]),
        "recall": [(each.id, round(each.score, 5)) for each in memory.recall("pump leaks")],
        "causes": [each.cause for each in memory.diagnose("pump leaks", scene="cooling").causes],
        "facts": list(memory.facts.history("pump", "limit")),
        "turns": memory.task("task").turns(all=True),
        "tiers": memory.tiers.stats(),
        "receipts": memory.parts.eraser.receipts(),
        "problems": memory.verify().problems,
    }
