"""Lays a trajectory out. Each decision is a row of fixed width, so a long one grows downwards."""

import math
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

from casegraph.api.provenance import UNCONFIRMED, is_late, with_note
from casegraph.api.trajectory_page_text import (
    CAUSE_ANCHOR,
    measured,
    step_anchor,
    step_heading,
    verdict,
)
from casegraph.graph_model.curation import Curation
from casegraph.graph_model.links import links_of
from casegraph.graph_model.models import SIGNAL, Decision, Episode, Evidence, Outcome, Reflection
from casegraph.graph_model.projection import cause_links
from casegraph.pages.diagnoses import spelled

_COLUMNS = ("Evidence", "Decisions", "Outcomes", "Lessons")
_EVIDENCE, _DECISIONS, _OUTCOMES, _LESSONS = range(len(_COLUMNS))

# In pixels, chosen by eye to go with trajectory.css.
_BOX_WIDTH = 250
_COLUMN_PITCH = 290
_HEADER_HEIGHT = 28
_LINE_HEIGHT = 18
_HEADING_AND_PADDING = 32
_BOX_GAP = 8
_ROW_GAP = 24
_MARGIN = 2
_ARROWHEAD = "m-5 -6l5 6l5 -6"

# How much is shown, also chosen by eye. The timeline has everything whole.
_MOST_LINES = 5
_MOST_BOXES = 6
_LETTERS_A_LINE = 32
_WIDE_LETTER = 1.8
"""The width of a Chinese, Japanese or Korean character, in Latin letters."""


@dataclass
class _Box:
    css_class: str
    heading: str
    text: str
    children: "Sequence[_Box]" = ()
    x: float = field(default=0, init=False)
    middle: float = field(default=0, init=False)

    @property
    def lines(self) -> int:
        """An estimate. The browser wraps the text, and ends what does not fit in an ellipsis."""
        most_that_fit = self.text[: _MOST_LINES * _LETTERS_A_LINE]
        letters = sum(map(_letter_width, most_that_fit))
        return max(1, min(_MOST_LINES, math.ceil(letters / _LETTERS_A_LINE)))

    @property
    def height(self) -> int:
        return _HEADING_AND_PADDING + _LINE_HEIGHT * self.lines

    @property
    def top(self) -> float:
        return self.middle - self.height / 2

    @property
    def bottom(self) -> float:
        return self.middle + self.height / 2

    @property
    def span(self) -> int:
        """The height that it takes up with its children."""
        return max(self.height, _span(self.children))


class _GraphRow(NamedTuple):
    """A decision, the cause or a fix, with what leads to it on its left."""

    left: list[_Box]
    box: _Box
    children_column: int
    anchor: str


class _PlacedRow(NamedTuple):
    anchor: str
    boxes: list[_Box]
    links: list[str]
    """As SVG paths."""


class TrajectoryGraph(NamedTuple):
    width: int
    height: int
    box_width: int
    columns: dict[str, int]
    """The left edge of each, by its heading."""
    rows: list[_PlacedRow]
    arrows: list[str]


def trajectory_graph(episode: Episode) -> TrajectoryGraph:
    rows = _rows(episode)
    placed = []
    top = _HEADER_HEIGHT
    for row in rows:
        height = max(_span(row.left), row.box.span)
        middle = top + height / 2
        boxes = list(_stacked([row.box], _DECISIONS, middle, row.children_column))
        boxes += _stacked(row.left, _EVIDENCE, middle, _DECISIONS)
        links = [_link(each, row.box) for each in row.left]
        links += [_link(box, child) for box in boxes for child in box.children]
        placed.append(_PlacedRow(row.anchor, boxes, links))
        top += height + _ROW_GAP
    return TrajectoryGraph(
        width=_LESSONS * _COLUMN_PITCH + _BOX_WIDTH,
        height=top - _ROW_GAP + _MARGIN,
        box_width=_BOX_WIDTH,
        columns={name: at * _COLUMN_PITCH + _MARGIN for at, name in enumerate(_COLUMNS)},
        rows=placed,
        arrows=[_arrow(above.box, below.box) for above, below in pairwise(rows)],
    )


def _rows(episode: Episode) -> list[_GraphRow]:
    rows = [
        _decision_row(episode, decision, position)
        for position, decision in enumerate(episode.decisions)
    ]
    proposed = [link["name"] for link in cause_links(episode) if not link["confirmed"]]
    links = links_of(episode, Curation())
    ruled_out = [link.wording for link in links if link.type == "RULED_OUT"]
    if episode.cause:
        heading = f"confirmed cause · {episode.component or ''}".removesuffix(" · ")
        cause = _Box("cause", heading, episode.cause, _lessons(episode.reflections))
    elif proposed or ruled_out:
        cause = _Box("guess", "open", "No cause is confirmed yet")
    else:
        return rows
    others = [_Box("guess", "proposed cause", name) for name in proposed]
    others += [_Box("excluded", "ruled out", name) for name in ruled_out]
    rows.append(_GraphRow(_first_few(others), cause, _LESSONS, CAUSE_ANCHOR))
    fixes = [_Box("fix", "fixed by", link.wording) for link in links if link.type == "FIXED_BY"]
    return rows + [_GraphRow([], fix, _LESSONS, CAUSE_ANCHOR) for fix in _first_few(fixes)]


def _decision_row(episode: Episode, decision: Decision, position: int) -> _GraphRow:
    heading = step_heading(decision, position)
    if decision.expected is not None:
        heading += f" · expected {spelled(decision.expected)}"
    outcomes = _first_few([_outcome_box(episode, each) for each in decision.outcomes])
    box = _Box("decision", heading, decision.text or "(no text)", outcomes)
    if decision.retracted:
        box.css_class += " retracted"
    if is_late(episode, decision):
        _mark_unconfirmed(box)
    evidence = _first_few([_evidence_box(each) for each in decision.evidence])
    return _GraphRow(evidence, box, _OUTCOMES, step_anchor(position))


def _evidence_box(evidence: Evidence) -> _Box:
    text = evidence.source_id
    if evidence.summary:
        # A signal's words begin with its name.
        is_signal = evidence.source_type == SIGNAL
        text = evidence.summary if is_signal else f"{text}: {evidence.summary}"
    if evidence.status == "failed":
        return _Box("evidence failed", f"{evidence.source_type} · failed", text)
    return _Box("evidence", f"{evidence.source_type} · relevance {evidence.relevance:.2g}", text)


def _outcome_box(episode: Episode, outcome: Outcome) -> _Box:
    result = verdict(outcome)
    box = _Box(f"outcome {result}", result, measured(outcome), _lessons(outcome.reflections))
    if is_late(episode, outcome):
        _mark_unconfirmed(box)
    return box


def _mark_unconfirmed(box: _Box) -> None:
    box.css_class += " unconfirmed"
    box.heading = with_note(box.heading, UNCONFIRMED)


def _lessons(reflections: Sequence[Reflection]) -> list[_Box]:
    severest = sorted(reflections, key=lambda each: -each.severity)
    return _first_few([_Box("lesson", each.tag_type, each.suggestion) for each in severest])


def _first_few(boxes: list[_Box]) -> list[_Box]:
    if len(boxes) <= _MOST_BOXES:
        return boxes
    shown = boxes[: _MOST_BOXES - 1]
    return [*shown, _Box("more", f"{len(boxes) - len(shown):,} more", "See the timeline")]


def _letter_width(letter: str) -> float:
    is_wide = unicodedata.east_asian_width(letter) in ("W", "F")
    return _WIDE_LETTER if is_wide else 1


def _span(boxes: Sequence[_Box]) -> int:
    return sum(box.span + _BOX_GAP for box in boxes) - _BOX_GAP


def _stacked(
    boxes: Sequence[_Box], column: int, middle: float, children_column: int
) -> Iterator[_Box]:
    """Places the boxes one above another around `middle`, and gives them and their children."""
    top = middle - _span(boxes) / 2
    for box in boxes:
        box.x = column * _COLUMN_PITCH
        box.middle = top + box.span / 2
        yield box
        yield from _stacked(box.children, children_column, box.middle, children_column + 1)
        top += box.span + _BOX_GAP


def _arrow(above: _Box, below: _Box) -> str:
    """It stops a pixel short, to leave the border whole."""
    line = f"M{below.x + _BOX_WIDTH / 2} {above.bottom}V{below.top - 1}"
    return line + _ARROWHEAD


def _link(left: _Box, right: _Box) -> str:
    """A curve that leaves one box level, and meets the other level."""
    start = left.x + _BOX_WIDTH
    bend = (start + right.x) / 2
    curve = f"C{bend} {left.middle} {bend} {right.middle} {right.x} {right.middle}"
    return f"M{start} {left.middle}{curve}"
