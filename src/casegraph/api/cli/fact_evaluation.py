"""`casegraph facts evaluate`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from casegraph.api.cli.console import emit, say, shortened, show_table
from casegraph.api.cli.options import AsJson, open_memory
from casegraph.api.cli.table_options import with_table_options

if TYPE_CHECKING:
    from casegraph.facts.evaluation import FactEvaluation

_CELL_WIDTH = 100
"""Characters, chosen by eye."""


@with_table_options
def evaluate(
    context: typer.Context,
    file: Annotated[Path, typer.Argument(help="Rows with `question` and `expected`.")],
    options: Any,
    k: Annotated[int, typer.Option("-k", help="How many hits count.")] = 5,
    min_recall: Annotated[float, typer.Option(help="The least recall at k.")] = 1.0,
    min_mrr: Annotated[float, typer.Option(help="The least mean reciprocal rank.")] = 0.0,
    min_abstention: Annotated[
        float, typer.Option(help="The least share of unanswerable questions that get nothing.")
    ] = 1.0,
    as_json: AsJson = False,
) -> None:
    """Score the search on your own questions. It exits with 1 if a threshold is missed."""
    with open_memory(context) as memory:
        report = memory.facts.evaluate(
            file,
            k=k,
            min_recall=min_recall,
            min_mrr=min_mrr,
            min_abstention=min_abstention,
            options=options,
        )
    if as_json:
        emit(report)
    else:
        _show(report)
    if not report.passed:
        raise typer.Exit(1)


def _show(report: "FactEvaluation") -> None:
    rows = []
    for each in report.questions:
        if not each.passed:
            cells = each.question, ", ".join(each.missing), each.first_hit
            rows.append([shortened(cell or "nothing", _CELL_WIDTH) for cell in cells])
    if rows:
        show_table(("Question", "Expected", "First hit"), rows)
    say(f"{len(report.questions) - len(rows):,} of {len(report.questions):,} questions are right.")
    if report.recall is not None:
        say(f"Recall at {report.k}: {report.recall:.3f}. MRR: {report.mrr:.3f}.")
    if report.abstention is not None:
        say(f"Abstention where nothing is expected: {report.abstention:.3f}.")
    say("Passed." if report.passed else f"Failed. {' '.join(report.failures)}", "bold")
