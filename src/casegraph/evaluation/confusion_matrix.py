"""The page's confusion matrix, as an HTML table."""

from collections import Counter
from collections.abc import Sequence
from html import escape

from casegraph.evaluation.results import Confusion, SceneEvaluation
from casegraph.evaluation.summary import cut_to

# All were chosen by eye, to fit the page.
_MOST_CAUSES = 30
_NAME_LENGTH = 90
_BLUE = "37 120 220"
_ORANGE = "230 110 20"
_GREY = "128 128 128"
_LEAST_OPACITY = 0.1
_OPACITY_RANGE = 0.6

_INTRODUCTION = (
    "<h3>Confusion matrix</h3>"
    "<p>Each column is the cause that was named first, by its row's number. "
    "Blue is right, orange is wrong, and darker is a larger share of the row.</p>"
)


def confusion_matrix(scene: SceneEvaluation) -> str:
    """Columns carry the rows' numbers, so that long names need no slanted headings."""
    labels = _commonest_causes(scene.confusion)
    index_of: dict[str | None, int] = {name: index for index, name in enumerate(labels)}
    other = len(labels)
    counts: Counter[tuple[int, int]] = Counter()
    for pair in scene.confusion:
        counts[index_of.get(pair.cause, other), index_of.get(pair.named, other)] += pair.count
    if any(other in cell for cell in counts):
        labels.append("(any other, or none)")

    numbers = "".join(f"<th>{number}</th>" for number in range(1, len(labels) + 1))
    rows = [f"<tr><th>Confirmed cause</th><th></th>{numbers}</tr>"]
    for row, cause in enumerate(labels):
        total = sum(counts[row, column] for column in range(len(labels)))
        cells = "".join(
            _cell(named, counts[row, column], total, _colour(row, column, other))
            for column, named in enumerate(labels)
        )
        shown = cut_to(_NAME_LENGTH, cause, "…")
        heading = f'<th title="{escape(cause)}">{escape(shown)}</th><th>{row + 1}</th>'
        rows.append(f"<tr>{heading}{cells}</tr>")
    return f'{_INTRODUCTION}<div class="wide"><table class="matrix">{"".join(rows)}</table></div>'


def _commonest_causes(confusion: Sequence[Confusion]) -> list[str]:
    """Causes that were only ever named come last. Of equal counts, F2 comes before F10."""
    confirmed: Counter[str] = Counter()
    for pair in confusion:
        confirmed[pair.cause] += pair.count
    named = {pair.named for pair in confusion if pair.named is not None}
    causes = sorted({*confirmed, *named}, key=lambda name: (-confirmed[name], len(name), name))
    return causes[:_MOST_CAUSES]


def _colour(row: int, column: int, other: int) -> str:
    if row != column:
        return _ORANGE
    # Where both causes are among the others, the answer may be right or wrong.
    return _GREY if row == other else _BLUE


def _cell(named: str, count: int, total: int, colour: str) -> str:
    if not count:
        return "<td></td>"
    opacity = _LEAST_OPACITY + _OPACITY_RANGE * count / total
    style = f"background:rgb({colour}/{opacity:.2f})"
    return f'<td style="{style}" title="Named {escape(named)}: {count} of {total}">{count}</td>'
