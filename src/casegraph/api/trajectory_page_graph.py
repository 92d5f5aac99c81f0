"""A trajectory as SVG. Each decision is a row of fixed width, so a long one only grows downwards."""

import math
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field

from casegraph.api.trajectory_page_text import as_text, measured, shortened, spelled, verdict
from casegraph.graph_model.models import Decision, Episode, Reflection
from casegraph.graph_model.projection import cause_links

_COLUMNS = ("Evidence", "Decisions", "Outcomes", "Lessons")
_WIDTH, _PITCH = 250, 290
_LINE, _PADDING, _GAP, _ROW_GAP = 18, 32, 8, 24
_MOST_LINES, _MOST_BOXES = 5, 6
_LETTERS_A_LINE = 32


@dataclass
class _Box:
    kind: str
    heading: str
    text: str
    children: "Sequence[_Box]" = ()
    x: float = field(default=0, init=False)
    middle: float = field(default=0, init=False)

    @property
    def lines(self) -> int:
        """An estimate. The browser does the wrapping, and ends in an ellipsis whatever does not fit."""
        letters = sum(
            1.8 if unicodedata.east_asian_width(each) in "WF" else 1 for each in self.text[:200]
        )
        return max(1, min(_MOST_LINES, math.ceil(letters / _LETTERS_A_LINE)))

    @property
    def height(self) -> int:
        return _PADDING + _LINE * self.lines

    @property
    def span(self) -> int:
        return max(self.height, _span(self.children))


def graph_svg(episode: Episode) -> str:
    rows = [
        _decision_row(decision, position) for position, decision in enumerate(episode.decisions)
    ]
    links = sorted(cause_links(episode), key=lambda link: not link["confirmed"])
    guesses = [
        _Box("guess", "proposed cause", link["name"]) for link in links if not link["confirmed"]
    ]
    if episode.cause:
        rows.append(
            (
                guesses,
                _Box("cause", "confirmed cause", episode.cause, _lessons(episode.reflections)),
            )
        )
    elif guesses:
        rows.append((guesses, _Box("guess", "open", "No cause is confirmed yet")))

    parts = [
        f'<text x="{at * _PITCH + 2}" y="14">{name}</text>' for at, name in enumerate(_COLUMNS)
    ]
    top, previous = 28, None
    for position, (left, box) in enumerate(rows):
        left = _first_few(left)
        is_decision = position < len(episode.decisions)
        height = max(_span(left), box.span)
        drawn = _stack([box], 1, top + height / 2, step=1 if is_decision else 2) + _stack(
            left, 0, top + height / 2
        )
        drawn += [_link(each, box) for each in left]
        if previous:
            start, end = previous.middle + previous.height / 2, box.middle - box.height / 2
            parts.append(
                f'<path class="next" d="M{box.x + _WIDTH / 2} {start}V{end - 1}m-5 -6l5 6l5 -6"/>'
            )
        parts.append(
            f'<a href="#{f"step-{position}" if is_decision else "cause"}">{"".join(drawn)}</a>'
        )
        top, previous = top + height + _ROW_GAP, box
    size = f"0 0 {3 * _PITCH + _WIDTH} {top - _ROW_GAP + 2}"
    return f'<svg viewBox="{size}" role="group" aria-label="The trajectory as a graph">{"".join(parts)}</svg>'


def _decision_row(decision: Decision, position: int) -> tuple[list[_Box], _Box]:
    evidence = [
        _Box(
            "evidence" if each.status == "ok" else "evidence failed",
            f"{each.source_type} · {f'relevance {each.relevance:.2g}' if each.status == 'ok' else 'failed'}",
            f"{each.source_id}: {each.summary}" if each.summary else each.source_id,
        )
        for each in decision.evidence
    ]
    outcomes = [
        _Box(f"outcome {verdict(each)}", verdict(each), measured(each), _lessons(each.reflections))
        for each in decision.outcomes
    ]
    heading = f"{position} · {decision.decision_type}"
    if decision.expected is not None:
        heading += f" · expected {spelled(decision.expected)}"
    return evidence, _Box("decision", heading, decision.text or "(no text)", _first_few(outcomes))


def _lessons(reflections: Sequence[Reflection]) -> list[_Box]:
    return _first_few([_Box("lesson", each.tag_type, each.suggestion) for each in reflections])


def _first_few(boxes: list[_Box]) -> list[_Box]:
    if len(boxes) <= _MOST_BOXES:
        return boxes
    return [
        *boxes[: _MOST_BOXES - 1],
        _Box("more", f"{len(boxes) - _MOST_BOXES + 1:,} more", "See the timeline"),
    ]


def _span(boxes: Sequence[_Box]) -> int:
    return sum(box.span + _GAP for box in boxes) - _GAP


def _stack(boxes: Sequence[_Box], column: int, middle: float, step: int = 1) -> list[str]:
    """Places the boxes around `middle`, with their children `step` columns to the right."""
    top, drawn = middle - _span(boxes) / 2, []
    for box in boxes:
        box.x, box.middle = column * _PITCH, top + box.span / 2
        drawn += [_node(box), *_stack(box.children, column + step, box.middle)]
        drawn += [_link(box, child) for child in box.children]
        top += box.span + _GAP
    return drawn


def _node(box: _Box) -> str:
    text = as_text(shortened(box.text, 400))
    return (
        f'<foreignObject x="{box.x}" y="{box.middle - box.height / 2}" width="{_WIDTH}" height="{box.height}">'
        f'<div class="node {box.kind}" title="{text}"><b>{as_text(shortened(box.heading, 80))}</b>'
        f'<span dir="auto" style="-webkit-line-clamp:{box.lines}">{text}</span></div></foreignObject>'
    )


def _link(left: _Box, right: _Box) -> str:
    start = left.x + _WIDTH
    bend = (start + right.x) / 2
    return f'<path d="M{start} {left.middle}C{bend} {left.middle} {bend} {right.middle} {right.x} {right.middle}"/>'
