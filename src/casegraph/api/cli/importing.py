"""`import` and `export`."""

import json
import os
import shlex
import tempfile
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import IO, TYPE_CHECKING, Annotated, Any

import typer

from casegraph.api.cli.console import (
    complain,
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
from casegraph.core.wording import counted
from casegraph.errors import InvalidInputError

if TYPE_CHECKING:
    from casegraph.case_files import ColumnReport, ReadOptions
    from casegraph.curation.leaks import Leak
    from casegraph.memory import Memory
    from casegraph.recording.importer import ImportReport

commands = typer.Typer()
# Both are by judgement, to fit a line of the terminal.
_EXAMPLES_WIDTH = 50
_COLUMNS_NAMED = 5


@commands.command("import")
@with_read_options
def import_files(
    context: typer.Context,
    files: Annotated[
        list[Path],
        typer.Argument(
            help="JSON, CSV, xlsx, Parquet, Markdown, text, HTML or folders. `-` is stdin."
        ),
    ],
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
    llm: Annotated[
        bool, typer.Option("--llm", help="Then have the LLM read postmortems that lack headings.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Import past cases, postmortems or an export. Every row is checked before any is written."""
    with open_memory(context) as memory, progress_bar() as progress:
        if llm and memory.parts.llm is None:
            from casegraph.facade.llm import no_llm

            raise no_llm()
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
        # A cold import is mostly one batch of many, after each of which a fit would be wasted.
        if (report.added or report.updated) and not dry_run and not cold:
            memory.parts.models.fit_ahead()
        still_learned = _unknown_causes_still_learned(memory, report, options)
        read = memory.llm.run(["postmortems"], progress=progress) if llm and not dry_run else None
    if as_json:
        emit(asdict(report) | ({"llm": read} if read else {}))
    else:
        _show_report(report, dry_run)
        if read:
            say(f"LLM: {read}")
        if read and read.kept:
            say("`casegraph llm review` lists its suggestions.")
    if still_learned:
        complain(
            "An earlier import stored some of these as causes. To reopen their episodes, run "
            f"`casegraph causes withdraw -- {shlex.join(still_learned)}`."
        )
    if report.skipped and not skip_bad:
        raise typer.Exit(1)


@commands.command()
def export(
    context: typer.Context,
    file: Annotated[
        Path | None, typer.Argument(help="A JSON Lines file to write. The default is stdout.")
    ] = None,
    scene: Scene = None,
    owner: Annotated[
        str | None,
        typer.Option(help="Only this owner's episodes, with their facts, for `merge-export`."),
    ] = None,
) -> None:
    """Write every episode, with its whole trajectory, in a form that `import` reads back."""
    if file and file.suffix.lower() in (".csv", ".tsv", ".xlsx", ".parquet"):
        raise InvalidInputError(
            f"An export is JSON Lines. Name it {file.with_suffix('.jsonl').name}."
        )
    with open_memory(context) as memory:
        is_in_home = file and file.resolve().is_relative_to(memory.settings.home.resolve())
        if file and is_in_home and file.suffix != ".jsonl":
            raise InvalidInputError(f"{file} is in the memory's own folder. Export to another one.")
        lines = memory.export(scene=scene, owner=owner)
        if file is None or str(file) == "-":
            write_json_lines(lines)
        elif file.exists() and not file.is_file():
            # A pipe or a device, which cannot be replaced.
            with file.open("wb") as stream:
                _write(lines, stream)
        else:
            count = _replace(file.resolve(), lines)
            say(f"Exported {counted(count, 'record' if owner else 'episode')} to {file}.")


def _unknown_causes_still_learned(
    memory: "Memory", report: "ImportReport", options: "ReadOptions"
) -> list[str]:
    """A row that is read as open leaves its stored episode as it is."""
    from casegraph.case_files.tables.cells import ValueSet
    from casegraph.case_files.unknown_causes import LEFT_OPEN, means_not_known

    if not report.unchanged or not any(LEFT_OPEN in note for note in report.notes):
        return []
    names = dict.fromkeys(cause.name for cause in memory.causes.list())
    known = ValueSet(options.known_cause)
    return [name for name in names if means_not_known(name) and name not in known]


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
        if dry_run:
            _show_columns(file, columns)
        else:
            _name_ignored_columns(file, columns)
    for note in report.notes:
        say(note)
    for scene, leaks in report.leaks.items():
        _show_leaks(scene, leaks)
    for problem in report.problems:
        complain(problem)
    counts = f"{report.added:,} added, {report.updated:,} updated, {report.unchanged:,} unchanged"
    if report.skipped:
        counts += f", {counted(report.skipped, 'bad row')}"
    if report.erased:
        counts += f", {report.erased:,} passed over as erased"
    say(f"Dry run, nothing written: {counts}." if dry_run else f"Imported: {counts}.")


def _show_columns(file: str, columns: Sequence["ColumnReport"]) -> None:
    used_first = sorted(columns, key=lambda column: column.role == "ignored")
    rows = [
        (
            column.name,
            column.role,
            column.kind,
            column.filled,
            column.missing,
            shortened(", ".join(column.examples), _EXAMPLES_WIDTH),
            column.note,
        )
        for column in used_first
    ]
    say(file, "bold")
    show_table(("Column", "Read as", "Kind", "Filled", "Missing", "Examples", "Note"), rows)


def _name_ignored_columns(file: str, columns: Sequence["ColumnReport"]) -> None:
    ignored = [column.name for column in columns if column.role == "ignored"]
    if ignored:
        how_many = counted(len(ignored), "column")
        names = first_few(ignored, _COLUMNS_NAMED, ", ")
        say(f"Left out {how_many} of {file}: {names}. --conditions keeps them.")


def _show_leaks(scene: str, leaks: Sequence["Leak"]) -> None:
    for leak in leaks:
        say(f"Possible leak in {scene}, {leak.condition}: {leak.reason}")
    conditions = [leak.condition for leak in leaks if leak.kind != "text"]
    if conditions:
        command = shlex.join(["casegraph", "ignore", "--scene", scene, *conditions])
        say(f"Leave those out, or after importing run: {command}")
