"""The times from text to a top 10, side by side."""

from collections.abc import Iterator

from speed.notes import FILTERS, with_our_embedder
from speed.parts import TEXT_EMBEDDED, TEXT_LANCE, TEXT_NEO4J, TEXT_ON_NEO4J
from speed.runner import Results
from speed.tables import cell, table

_RIVALS = {TEXT_EMBEDDED: list(TEXT_LANCE), TEXT_ON_NEO4J: [TEXT_NEO4J]}


def render(results: Results) -> str:
    rows = [row for ours, peers in _RIVALS.items() for row in _rows(results, ours, peers)]
    head = ["From text to a top 10, ms", *FILTERS, "True top 10 found", "Times casegraph's"]
    return table(head, rows) if rows else ""


def _rows(results: Results, ours: str, peers: list[str]) -> Iterator[list]:
    def timings(system: str, figures: list[str]) -> list[dict]:
        """Empty unless all were measured."""
        found = [results.get(system, {}).get(figure) for figure in figures]
        return [] if None in found else found

    our_timings = timings(ours, list(FILTERS))
    lines = {ours: our_timings}
    for peer in peers:
        lines[f"{peer}, float model"] = timings(peer, list(FILTERS))
        lines[f"{peer}, our embedder"] = timings(peer, list(map(with_our_embedder, FILTERS)))
    for label, times in lines.items():
        if times:
            found = ", ".join(cell(each["found"]) for each in times)
            pairs = zip(times, our_timings, strict=False)
            ratios = ", ".join(cell(theirs["median"] / own["median"]) for theirs, own in pairs)
            yield [label.removeprefix("From text: "), *times, found, ratios]
