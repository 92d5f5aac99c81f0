"""`import` and `export`."""

import json
import os
import shlex
import tempfile
from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path
from typing import IO, TYPE_CHECKING, Annotated, Any

import typer

from casegraph.api.cli.console import (
    complain,
    counted,
    emit,
    progress_bar,
    say,
    shortened,
    show_table,
    write_json_lines,
)
from casegraph.api.cli.options import AsJson, Scene, open_memory
from casegraph.api.cli.table_options import with_read_options
from casegraph.api.cli.views import first_few
from casegraph.errors import InvalidInputError

if TYPE_CHECKING:
    from casegraph.case_files import ReadOptions
    from casegraph.recording.importer import ImportReport

commands = typer.Typer()


@commands.command("import")
@with_read_options
def import_files(
    context: typer.Context,
    files: Annotated[list[Path], typer.Argument(help="JSON, CSV, xlsx or Parquet. `-` is stdin.")],
    options: "ReadOptions",
    scene: Annotated[str | None, typer.Option(help="The scene of rows that name none.")] = None,
    update: Annotated[
        bool, typer.Option("--update", help="Let rows change stored episodes with their ids.")
    ] = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show how it would be read, and write nothing.")
    ] = False,
    skip_bad: Annotated[
        bool, typer.Option("--skip-bad", help="Import the good rows, and name the bad.")
    ] = False,
    cold: Annotated[
        bool, typer.Option("--cold", help="Write resolved cases straight to the cold tier.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Import past cases, or an export. Every row is checked before any is written."""
    with open_memory(context) as memory, progress_bar() as progress:
        report = memory.import_cases(
            files,
            scene=scene,
            update=update,
            dry_run=dry_run,
            skip_bad=skip_bad,
            cold=cold,
            options=options,
            progress=progress,
        )
    if as_json:
        emit(asdict(report))
    else:
        _show_report(report, dry_run)
    if report.skipped and not skip_bad:
        raise typer.Exit(1)


@commands.command()
def export(
    context: typer.Context,
    file: Annotated[
        Path | None, typer.Argument(help="A JSON Lines file to write. The default is stdout.")
    ] = None,
    scene: Scene = None,
) -> None:
    """Write every episode, with its whole trajectory, in a form that `import` reads back."""
    if file and file.suffix.lower() in (".csv", ".tsv", ".xlsx", ".parquet"):
        raise InvalidInputError(
            f"An export is JSON Lines. Name it {file.with_suffix('.jsonl').name}."
        )
    with open_memory(context) as memory:
        if (
            file
            and file.resolve().is_relative_to(memory.settings.home.resolve())
            and file.suffix != ".jsonl"
        ):
            raise InvalidInputError(f"{file} is in the memory's own folder. Export to another one.")
        lines = memory.export(scene=scene)
        if file is None or str(file) == "-":
            write_json_lines(lines)
        elif file.exists() and not file.is_file():
            with file.open("wb") as stream:
                _write(lines, stream)
        else:
            say(f"Exported {counted(_replace(file.resolve(), lines), 'episode')} to {file}.")


def _replace(file: Path, lines: Iterable[dict[str, Any]]) -> int:
    """An interrupted export leaves the earlier file as it was."""
    if not file.parent.is_dir():
        raise InvalidInputError(f"There is no folder {file.parent}.")
    with tempfile.TemporaryDirectory(dir=file.parent) as folder:
        draft = Path(folder, file.name)
        draft.touch(mode=0o600)
        with draft.open("wb") as stream:
            count = _write(lines, stream)
            os.fsync(stream.fileno())
        draft.replace(file)
    return count


def _write(lines: Iterable[dict[str, Any]], stream: IO[bytes]) -> int:
    count = 0
    for line in lines:
        stream.write(json.dumps(line, ensure_ascii=False).encode() + b"\n")
        count += 1
    stream.flush()
    return count


def _show_report(report: "ImportReport", dry_run: bool) -> None:
    for file, columns in report.columns.items():
        used = [column for column in columns if column.role != "ignored"]
        if dry_run:
            say(file, "bold")
            rows = (
                (
                    each.name,
                    each.role,
                    each.kind,
                    each.filled,
                    each.missing,
                    shortened(", ".join(each.examples), 50),
                    each.note,
                )
                for each in (*used, *(column for column in columns if column.role == "ignored"))
            )
            show_table(("Column", "Read as", "Kind", "Filled", "Missing", "Examples", "Note"), rows)
            continue
        if ignored := [column.name for column in columns if column.role == "ignored"]:
            names = first_few(ignored, 5, ", ")
            say(
                f"Left out {counted(len(ignored), 'column')} of {file}: {names}. --conditions keeps them."
            )
    for note in report.notes:
        say(note)
    for scene, leaks in report.leaks.items():
        for leak in leaks:
            say(f"Possible leak in {scene}, {leak.condition}: {leak.reason}")
        if leaking := [leak.condition for leak in leaks if leak.kind != "text"]:
            command = shlex.join(["casegraph", "ignore", "--scene", scene, *leaking])
            say(f"Leave those out, or after importing run: {command}")
    for problem in report.problems:
        complain(problem)
    counts = f"{report.added:,} added, {report.updated:,} updated, {report.unchanged:,} unchanged"
    counts += f", {counted(report.skipped, 'bad row')}" if report.skipped else ""
    counts += f", {report.erased:,} passed over as erased" if report.erased else ""
    say(f"Dry run, nothing written: {counts}." if dry_run else f"Imported: {counts}.")
