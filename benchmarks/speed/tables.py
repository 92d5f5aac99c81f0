"""The figures as Markdown."""

from collections.abc import Iterable, Sequence
from typing import Any

from workload import FILTERS

from speed.runner import Results

_SIDE_BY_SIDE = {"cases", "version", "settings", "written a second", *FILTERS}


def table(head: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    lines = [head, ["---"] * len(head), *rows]
    return "\n".join(f"| {' | '.join(map(cell, line))} |" for line in lines)


def cell(value: Any) -> str:
    if isinstance(value, dict):
        return f"{cell(value['median'])} / {cell(value['p95'])}"
    if isinstance(value, int | float):
        return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
    return "" if value is None else " ".join(str(value).replace("|", "/").split())


def render(results: Results) -> str:
    systems = {name: figures for name, figures in results.items() if "version" in figures}
    sections = [
        "Two times in a cell are the median and the p95, in ms. "
        "A filter is named by the share that it passes."
    ]
    if systems:
        head = ["System", "Cases", *FILTERS, "True top 10 found", "Questions", "Written a second"]
        sections.append(table(head, (_row(name, figures) for name, figures in systems.items())))
        described = (
            (name, each["version"], each.get("settings", "defaults"))
            for name, each in systems.items()
        )
        sections.append(table(["System", "Version", "Settings"], described))
    for name, figures in results.items():
        shown = _SIDE_BY_SIDE if name in systems else ()
        rest = [(figure, value) for figure, value in figures.items() if figure not in shown]
        if rest:
            sections.append(table([name, ""], rest))
    return "\n\n".join(sections)


def _row(name: str, figures: dict[str, Any]) -> list[Any]:
    times = [figures.get(each) for each in FILTERS]
    found = " / ".join(cell(each.get("found")) for each in times if each)
    asked = " / ".join(cell(each.get("questions")) for each in times if each)
    label = f"{name} (failed)" if "failed" in figures else name
    return [label, figures["cases"], *times, found, asked, figures.get("written a second")]
