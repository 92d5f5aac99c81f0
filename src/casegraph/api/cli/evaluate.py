"""`evaluate`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from casegraph.api.cli.console import complain, emit, progress_bar, say, show_table
from casegraph.api.cli.options import AsJson
from casegraph.api.cli.table_options import with_read_options
from casegraph.errors import InvalidInputError

if TYPE_CHECKING:
    from casegraph.case_files import ReadOptions
    from casegraph.evaluation import Evaluation

commands = typer.Typer()
_GATE_DECIMALS = 12
"""Differences beyond these are the rounding of floats, and must not fail a gate."""


@commands.command()
@with_read_options
def evaluate(
    context: typer.Context,
    past: Annotated[
        Path, typer.Argument(help="Cases to learn from, in any form that `import` reads.")
    ],
    options: "ReadOptions",
    new: Annotated[
        Path | None, typer.Argument(help="Cases to ask. The default is the latest of PAST.")
    ] = None,
    scene: Annotated[
        str | None, typer.Option(help="Only this scene. Rows that name none belong to it.")
    ] = None,
    test_share: Annotated[
        float | None, typer.Option(help="The share of PAST to ask. The default is 0.3.")
    ] = None,
    replay: Annotated[
        bool, typer.Option("--replay", help="Diagnose each case from those before it.")
    ] = False,
    ignore: Annotated[
        list[str] | None, typer.Option(help="A condition to leave out, with wildcards.")
    ] = None,
    repairs: Annotated[
        int | None,
        typer.Option(min=0, help="How many cases to follow to their fix. The default is 100."),
    ] = None,
    hindsight: Annotated[
        bool, typer.Option("--hindsight", help="Compare with the best fixed number of checks.")
    ] = False,
    min_top1: Annotated[
        float | None, typer.Option(help="Exit with 1 below this top-1, as 0.6 or 60.")
    ] = None,
    html: Annotated[Path | None, typer.Option(help="Write a page with plots to this file.")] = None,
    skip_bad: Annotated[bool, typer.Option("--skip-bad", help="Leave out bad rows.")] = False,
    as_json: AsJson = False,
) -> None:
    """Measure diagnosis on your own history, in a scratch memory. Nothing is written to yours."""
    from casegraph import evaluation
    from casegraph.evaluation.repairs import REPAIRS
    from casegraph.settings import load_settings

    gate = _share("--min-top1", min_top1)
    if html:
        _check_page(html, inputs=[past, new] if new else [past])
    with progress_bar() as progress:
        result = evaluation.evaluate(
            past,
            new,
            scene=scene,
            test_share=_share("--test-share", test_share),
            replay=replay,
            ignore=ignore or (),
            learning_curve=html is not None and not replay,
            repairs=REPAIRS if repairs is None else repairs,
            hindsight=hindsight,
            skip_bad=skip_bad,
            options=options,
            settings=load_settings(**context.obj),
            progress=progress,
        )
    if as_json:
        emit(result)
    else:
        _show(result)
    if html:
        html.write_text(evaluation.to_html(result), encoding="utf-8", errors="replace")
        complain(f"Wrote {html}.")
    if gate is not None and round(result.top1 - gate, _GATE_DECIMALS) < 0:
        complain(f"Top-1 is {result.top1:.2%}, below the {gate:.2%} that --min-top1 asks for.")
        raise typer.Exit(1)


def _check_page(html: Path, inputs: list[Path]) -> None:
    """Before the work starts, which may take minutes."""
    if html.is_dir() or not html.parent.is_dir():
        raise InvalidInputError(f"--html needs a file in a folder that exists, not {html}.")
    if html.exists() and any(file.exists() and html.samefile(file) for file in inputs):
        raise InvalidInputError(f"--html would overwrite the cases in {html}. Name another file.")


def _share(option: str, value: float | None) -> float | None:
    """A value above 1 is a percentage."""
    if value is None:
        return None
    if not 0 <= value <= 100:
        raise InvalidInputError(
            f"{option} takes a share such as 0.6, or a percentage such as 60, not {value:g}."
        )
    return value / 100 if value > 1 else value


def _show(result: "Evaluation") -> None:
    from casegraph.evaluation import summary

    say("\n".join(map(summary.setup, result.scenes)))
    tables = [summary.methods(result)]
    if result.wasted_cost:
        tables.append(summary.policies(result.wasted_cost))
    if len(result.scenes) > 1:
        tables.append(summary.scenes(result))
    if result.replay:
        tables.append(summary.over_time(result.replay))
    tables.append(summary.coverage(result))
    for table in tables:
        say()
        show_table(table.header, table.rows)
    say("\n".join(["", *summary.findings(result), *result.notes]))
    for scene in result.scenes:
        if scene.leaks:
            say("\n".join(["", *summary.leaks(scene)]), "yellow")
