"""A long random history in several processes, on a Neo4j that is killed or stopped on the way."""

import argparse
import json
import os
import signal
import sys
import tempfile
import time
from pathlib import Path

from casegraph.local_neo4j import LocalNeo4j

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

import history
from support import Place

_PATIENCE = 300
"""Seconds for which a call is repeated. A restart takes far less."""


def soak(folder: Path, seconds: float, restarts: int, seed: int) -> dict[str, object]:
    server = LocalNeo4j(folder / "neo4j")

    def restart_along_the_way() -> None:
        for number in range(restarts):
            time.sleep(seconds / (restarts + 1))
            if number % 2 == 0:
                os.kill(server.up().pid, signal.SIGKILL)
            server.down()
            server.up()
        time.sleep(seconds / (restarts + 1))

    try:
        running = server.up(bolt_port=0, http_port=0)
        login = {
            "graph_url": running.url,
            "graph_user": running.user,
            "graph_password": running.password,
        }
        place = Place(
            {"home": folder / "home", "cold_url": str(folder / "cold"), "tenant": "soak", **login}
        )
        began = time.monotonic()
        events = history.play(place, seed, folder, restart_along_the_way, patience=_PATIENCE)
        took = time.monotonic() - began
        with place.open(sweep_hours=0) as memory:
            memory.tiers.sweep()
            stats, problems = memory.tiers.stats(), memory.verify().problems
        place.close()
    finally:
        server.down()
    return {
        "seconds": round(took),
        "processes": len(history.ROLES),
        "restarts": restarts,
        "calls": len(events),
        "calls_with_effect": dict(sorted(history.effective(events).items())),
        "calls_repeated": sum(event["retries"] > 0 for event in events),
        "episodes": {"hot": stats.hot, "cold": stats.cold, "erased": stats.erased},
        "disagreements": history.disagreements(events),
        "verify_problems": problems,
    }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--seconds", type=float, default=600, help="how long to run, not counting the restarts"
    )
    parser.add_argument(
        "--restarts", type=int, default=4, help="by SIGKILL and by a clean stop, in turn"
    )
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    for name in [name for name in os.environ if name.startswith("CASEGRAPH_")]:
        del os.environ[name]
    with tempfile.TemporaryDirectory() as folder:
        figures = soak(Path(folder), options.seconds, options.restarts, options.seed)
    print(json.dumps(figures, indent=2))
    return int(bool(figures["disagreements"] or figures["verify_problems"]))


if __name__ == "__main__":
    sys.exit(main())
