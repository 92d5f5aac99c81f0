"""The targets, each a ratio of two figures."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from workload import FILTERS

from speed.parts import EMBEDDED, EMBEDDER, LANCE, LARGE, NEO4J, ON_NEO4J, RELEASED, SLOW, SMALL
from speed.runner import Results
from speed.tables import cell, table

_RATE = "written a second"


class Figure(NamedTuple):
    system: str
    name: str

    def among(self, results: Results) -> float | None:
        value = results.get(self.system, {}).get(self.name)
        return value["median"] if isinstance(value, dict) else value


class Target(NamedTuple):
    work: str
    above: Figure
    below: Figure
    least: float = 0
    most: float = math.inf


def render(results: Results) -> str:
    rows = list(_exactness_rows(results))
    absent = 0
    for target in (*_against_peers(), *_against_itself(), *_of_imports(), *_of_scale()):
        above, below = target.above.among(results), target.below.among(results)
        if above is None or below is None:
            absent += 1
        else:
            rows.append(_row(results, target, above / below))
    note = f"\n\n{absent} targets were not measured." if absent else ""
    return table(["Reach", "Ratio", "Target", ""], rows) + note


def _against_peers() -> Iterator[Target]:
    for peer in (*LANCE, *SLOW):
        for share in FILTERS:
            yield _faster(EMBEDDED, peer, share, least=1 if peer in LANCE else 10)
    for share in FILTERS:
        yield _faster(ON_NEO4J, NEO4J, share, least=1 if share == "0.1%" else 3)


def _faster(ours: str, peer: str, share: str, least: float) -> Target:
    work = f"{ours}: times as fast as {peer}, at {share}"
    return Target(work, Figure(peer, share), Figure(ours, share), least)


def _against_itself() -> Iterator[Target]:
    cold = Figure(EMBEDDED, "recall, winners cold")
    hot = Figure(EMBEDDED, "recall, winners hot")
    yield Target("Time with winners all cold, against all hot", cold, hot, most=2)
    for ours in (EMBEDDED, ON_NEO4J):
        usual = Figure(ours, "recall with no write")
        for after in ("recall after start", "recall after decide"):
            yield Target(f"{ours}: {after}, against none", Figure(ours, after), usual, most=2)


def _of_imports() -> Iterator[Target]:
    written = Figure(EMBEDDED, _RATE)
    answered = Figure(EMBEDDED, f"{_RATE}, with the first answer")
    for peer in LANCE:
        theirs = Figure(peer, _RATE)
        yield Target(f"Import rate, embedded, against {peer}", written, theirs, least=2)
        yield Target(f"The same up to the first answer, against {peer}", answered, theirs, least=2)
    yield Target(
        "Import rate on Neo4j, against a bare UNWIND",
        Figure(ON_NEO4J, _RATE),
        Figure(NEO4J, "bare UNWIND a second"),
        least=0.5,
    )
    yield Target(
        "Import rate with the default embedder, against the other checkout",
        Figure(EMBEDDER, "imported a second"),
        Figure(RELEASED, "imported a second"),
        least=2.5,
    )


def _of_scale() -> Iterator[Target]:
    scan, recall = Figure(LARGE, "NumPy scan"), Figure(LARGE, "recall")
    yield Target("Large memory: times as fast as the NumPy scan", scan, recall, least=3)
    most_growth = {"hot store, MB": 1.1, "RssAnon, MB": 2, "new process's first answer, s": 2}
    for name, most in most_growth.items():
        work = f"Ten times the cases: {name.rpartition(',')[0]}"
        yield Target(work, Figure(LARGE, name), Figure(SMALL, name), most=most)


def _exactness_rows(results: Results) -> Iterator[list]:
    found = {
        ours: [results.get(ours, {}).get(share, {}).get("found") for share in FILTERS]
        for ours in (EMBEDDED, ON_NEO4J)
    }
    found["Large memory"] = [Figure(LARGE, "true top 10 found").among(results)]
    for name, shares in found.items():
        if None not in shares:
            yield [f"{name}: true top 10 found", min(shares), "all", _word(min(shares) == 1)]


def _row(results: Results, target: Target, ratio: float) -> list:
    sizes = [cell(results[each.system].get("cases")) for each in (target.above, target.below)]
    work = f"{target.work} ({' and '.join(dict.fromkeys(sizes))} cases)"
    wanted = f"at least {target.least}" if target.least else f"at most {target.most}"
    return [work, ratio, wanted, _word(target.least <= ratio <= target.most)]


def _word(is_met: bool) -> str:
    return "met" if is_met else "missed"
