"""The rows of the page's confusion matrix."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import Literal, NamedTuple

from casegraph.evaluation.results import Confusion, SceneEvaluation

_MOST_CAUSES = 30
"""As many as fit the page."""
_SHADES = 4
"""The style sheet has a class for each."""

Verdict = Literal["right", "wrong", "either"]


class Cell(NamedTuple):
    named: str
    cases: int
    verdict: Verdict
    shade: int


class Row(NamedTuple):
    cause: str
    total: int
    cells: list[Cell]


def confusion_matrix(scene: SceneEvaluation) -> list[Row]:
    """Its columns are in the order of its rows."""
    labels = _commonest_causes(scene.confusion)
    index_of: dict[str | None, int] = {name: index for index, name in enumerate(labels)}
    other = len(labels)
    counts: Counter[tuple[int, int]] = Counter()
    for pair in scene.confusion:
        counts[index_of.get(pair.cause, other), index_of.get(pair.named, other)] += pair.count
    if any(other in cell for cell in counts):
        labels.append("(any other, or none)")

    rows = []
    for row, cause in enumerate(labels):
        total = sum(counts[row, column] for column in range(len(labels)))
        cells = []
        for column, named in enumerate(labels):
            cases = counts[row, column]
            shade = math.ceil(_SHADES * cases / total) if cases else 0
            cells.append(Cell(named, cases, _verdict(row, column, other), shade))
        rows.append(Row(cause, total, cells))
    return rows


def _commonest_causes(confusion: Sequence[Confusion]) -> list[str]:
    """Causes that were only ever named come last. Of equal counts, F2 comes before F10."""
    confirmed: Counter[str] = Counter()
    for pair in confusion:
        confirmed[pair.cause] += pair.count
    named = {pair.named for pair in confusion if pair.named is not None}
    causes = sorted({*confirmed, *named}, key=lambda name: (-confirmed[name], len(name), name))
    return causes[:_MOST_CAUSES]


def _verdict(row: int, column: int, other: int) -> Verdict:
    if row != column:
        return "wrong"
    # Where both causes are among the others, the answer may be right or wrong.
    return "either" if row == other else "right"
