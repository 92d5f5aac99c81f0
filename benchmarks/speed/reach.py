"""The targets, each a ratio of two figures."""

from collections.abc import Iterator
from typing import NamedTuple

from workload import FILTERS

from speed.parts import EMBEDDED, LANCE, LARGE, NEO4J, ON_NEO4J, SLOW, SMALL
from speed.runner import Results
from speed.tables import cell, table

Figure = tuple[str, str]


class Target(NamedTuple):
    work: str
    above: Figure
    below: Figure
    least: float = 0
    most: float = float("inf")


def targets() -> Iterator[Target]:
    def faster(ours: str, peer: str, filter: str, least: float) -> Target:
        return Target(
            f"{ours}: times as fast as {peer}, at {filter}", (peer, filter), (ours, filter), least
        )

    for peer in (*LANCE, *SLOW):
        yield from (
            faster(EMBEDDED, peer, filter, 1 if peer in LANCE else 10) for filter in FILTERS
        )
    yield from (faster(ON_NEO4J, NEO4J, filter, 1 if filter == "0.1%" else 3) for filter in FILTERS)
    cold, hot = (EMBEDDED, "recall, winners cold"), (EMBEDDED, "recall, winners hot")
    yield Target("Time with winners all cold, against all hot", cold, hot, most=2)
    for ours in (EMBEDDED, ON_NEO4J):
        for after in ("recall after start", "recall after decide"):
            yield Target(
                f"{ours}: {after}, against none",
                (ours, after),
                (ours, "recall with no write"),
                most=2,
            )
    rate, ready, model = (
        "written a second",
        "written a second, with the first answer",
        "Default embedder",
    )
    for peer in LANCE:
        yield Target(f"Import rate, embedded, against {peer}", (EMBEDDED, rate), (peer, rate), 2)
        yield Target(
            f"The same up to the first answer, against {peer}", (EMBEDDED, ready), (peer, rate), 2
        )
    yield Target(
        "Import rate on Neo4j, against a bare UNWIND",
        (ON_NEO4J, rate),
        (NEO4J, "bare UNWIND a second"),
        0.5,
    )
    imported, embedded = (model, "imported a second"), (model, "embedded a second")
    yield Target("Import rate with the default embedder, against its own", imported, embedded, 0.8)
    yield Target(
        "Large memory: times as fast as the NumPy scan", (LARGE, "NumPy scan"), (LARGE, "recall"), 3
    )
    for figure, most in (
        ("hot store, MB", 1.1),
        ("RssAnon, MB", 2),
        ("new process's first answer, s", 2),
    ):
        yield Target(
            f"Ten times the cases: {figure.rpartition(',')[0]}",
            (LARGE, figure),
            (SMALL, figure),
            most=most,
        )


def render(results: Results) -> str:
    rows, absent = [], 0
    found = {
        ours: [results.get(ours, {}).get(each, {}).get("found") for each in FILTERS]
        for ours in (EMBEDDED, ON_NEO4J)
    }
    found["Large memory"] = [results.get(LARGE, {}).get("true top 10 found")]
    for name, shares in found.items():
        if None not in shares:
            rows.append(
                [
                    f"{name}: true top 10 found",
                    min(shares),
                    "all",
                    "met" if min(shares) == 1 else "missed",
                ]
            )
    for target in targets():
        above, below = _value(results, target.above), _value(results, target.below)
        if above is None or below is None:
            absent += 1
            continue
        wanted = f"at least {target.least}" if target.least else f"at most {target.most}"
        met = target.least <= above / below <= target.most
        sizes = dict.fromkeys(
            cell(results[system].get("cases")) for system, _ in (target.above, target.below)
        )
        rows.append(
            [
                f"{target.work} ({' and '.join(sizes)} cases)",
                above / below,
                wanted,
                "met" if met else "missed",
            ]
        )
    note = f"\n\n{absent} targets were not measured." if absent else ""
    return table(["Reach", "Ratio", "Target", ""], rows) + note


def _value(results: Results, figure: Figure) -> float | None:
    value = results.get(figure[0], {}).get(figure[1])
    return value["median"] if isinstance(value, dict) else value
