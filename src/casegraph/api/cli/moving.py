"""`delete`, `rename`, `merge-export`, `move` and `changes`."""

import shlex
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from casegraph.api.cli.console import emit, progress_bar, say, show_table
from casegraph.api.cli.options import AsJson, Scene, open_memory
from casegraph.core.wording import counted
from casegraph.errors import InvalidInputError

if TYPE_CHECKING:
    from casegraph.facade.moving import Merged
    from casegraph.facade.transfer import MoveReport
    from casegraph.upkeep.changes import Change

commands = typer.Typer()
rename = typer.Typer(help="Rename a scene or a condition.", no_args_is_help=True)

_Old = Annotated[str, typer.Argument(help="The name that it has.")]
_New = Annotated[str, typer.Argument(help="The new name. If that exists, the two are merged.")]


@commands.command()
def delete(
    context: typer.Context,
    episode: Annotated[str | None, typer.Option(help="Delete this episode.")] = None,
    scene: Annotated[
        str | None, typer.Option(help="Delete this scene's episodes and curation.")
    ] = None,
    fact: Annotated[str | None, typer.Option(help="Delete this version of a fact.")] = None,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask before deleting a scene.")] = False,
    as_json: AsJson = False,
) -> None:
    """Delete a mistake. Unlike what `erase` takes, it may be imported again."""
    if [episode, scene, fact].count(None) != 2:
        raise InvalidInputError("Give one of --episode, --scene and --fact.")
    with open_memory(context) as memory:
        if scene and not yes:
            if not sys.stdin.isatty():
                raise InvalidInputError("That deletes a whole scene. Pass --yes to go ahead.")
            episodes = counted(sum(each.episodes for each in memory.scenes(scene)), "episode")
            typer.confirm(f"Delete scene {scene!r}, with {episodes}?", abort=True, err=True)
        change = memory.delete(episode=episode, scene=scene, fact=fact)
    if as_json:
        emit(change)
    else:
        deleted = counted(change.facts, "fact") if fact else counted(change.episodes, "episode")
        say(f"Deleted {deleted}. What is deleted may be imported again.")


@rename.command("scene")
def rename_scene(context: typer.Context, old: _Old, new: _New, as_json: AsJson = False) -> None:
    """Rename a scene, with its curation and facts. The old name goes on leading to it."""
    with open_memory(context) as memory:
        _show_rename(memory.rename_scene(old, new), as_json)


@rename.command("condition")
def rename_condition(
    context: typer.Context, old: _Old, new: _New, scene: Scene = None, as_json: AsJson = False
) -> None:
    """Rename a scene's condition. Where a step gave both, the new name's value is kept."""
    with open_memory(context) as memory:
        _show_rename(memory.rename_condition(scene, old, new), as_json)


@commands.command("merge-export")
def merge_export(
    context: typer.Context,
    file: Annotated[Path, typer.Argument(help="A file that `export --owner` wrote.")],
    as_json: AsJson = False,
) -> None:
    """Merge in an owner's episodes, facts and preferences. No step of an episode is lost."""
    from casegraph.core.erasure import passed_over

    with open_memory(context) as memory:
        report = memory.merge_export(file)
    if as_json:
        emit(report)
        return
    _show_merged("Episodes", report.episodes, held="held back")
    _show_merged("Facts", report.facts, held="held for review")
    if report.episodes.held:
        say(f"Held back, as merging would lose or double steps: {', '.join(report.episodes.held)}.")
        say("They are unchanged here, so keep the file.")
        say("To take the file's side, `delete --episode ID` and merge again.")
    for note in passed_over(len(report.episodes.erased) + len(report.facts.erased)):
        say(note)


@commands.command()
def move(
    context: typer.Context,
    to: Annotated[
        str | None,
        typer.Option(
            envvar="CASEGRAPH_TO",
            help="A database's address, a folder, or a settings file ending in .toml.",
        ),
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only count.")] = False,
    remove_source: Annotated[
        bool,
        typer.Option("--remove-source", help="After a finished move, delete the old copy."),
    ] = False,
    abandon: Annotated[
        bool, typer.Option("--abandon", help="Delete the new copy, and keep the old one.")
    ] = False,
    release: Annotated[
        bool, typer.Option("--release", help="End a move whose other copy is gone for good.")
    ] = False,
    discard_changes: Annotated[
        bool,
        typer.Option("--discard-changes", help="Delete it even if the other copy lacks some."),
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Copy the whole tenant to other stores, and verify it. Run it again to resume or catch up."""
    if [dry_run, remove_source, abandon, release].count(True) > 1:
        raise InvalidInputError("Give one of --dry-run, --remove-source, --abandon and --release.")
    if discard_changes and not (remove_source or abandon):
        raise InvalidInputError("--discard-changes goes only with --remove-source or --abandon.")
    if release:
        _release(context, as_json)
        return
    if to is None:
        raise InvalidInputError("Name the destination with --to, or in CASEGRAPH_TO.")
    with open_memory(context) as memory, progress_bar() as progress:
        if remove_source:
            report = memory.remove_moved(to, discard_changes=discard_changes, progress=progress)
        elif abandon:
            report = memory.abandon_move(to, discard_changes=discard_changes, progress=progress)
        else:
            report = memory.move(to, dry_run=dry_run, progress=progress)
    if as_json:
        emit(report)
    elif remove_source or abandon:
        show_table(("Part", "Removed"), [(each.part, f"{each.removed:,}") for each in report.parts])
        say(f"The {'new' if abandon else 'old'} copy of tenant {report.tenant!r} is removed.")
    else:
        _show_move(report)


@commands.command()
def changes(context: typer.Context, as_json: AsJson = False) -> None:
    """List who deleted, renamed, exported or merged what, and when."""
    with open_memory(context) as memory:
        found = memory.changes()
    if as_json:
        emit({"changes": found})
    elif found:
        show_table(("Time (UTC)", "By", "Change", "Of", "Result"), map(_row, found))
    else:
        say("Nothing has been deleted, renamed or merged.")


def _release(context: typer.Context, as_json: bool) -> None:
    with open_memory(context) as memory:
        memory.release_move()
    if as_json:
        emit({"released": True})
    else:
        say("The move is over. The tenant uses the stores that these settings name.")


def _show_move(report: "MoveReport") -> None:
    headers = ("Copied", "Removed there") if report.verified else ("To copy", "To remove there")
    rows = [
        (each.part, f"{each.items:,}", f"{each.copied:,}", f"{each.removed:,}")
        for each in report.parts
    ]
    show_table(("Part", "Items", *headers), rows)
    if report.shared:
        say(f"Left in place, as both sides use them: {', '.join(report.shared)}. Keep these.")
    if not report.verified:
        say("This was a dry run, so nothing was moved.")
        return
    say(f"Moved tenant {report.tenant!r}. Each item was read back, and equals the source's.")
    keeps_hot_store = "hot store" in report.shared
    if keeps_hot_store:
        say("\nThe old settings are now refused, also in processes that are still running.")
        say("Restart those with these, adding any passwords:")
    else:
        say("\nNext, stop all that uses the old settings, jobs included.")
        say("If any of it was still running, run this again, to carry over its last writes.")
        say("Then set these, adding any passwords:")
    for name, value in report.settings.items():
        variable = f"CASEGRAPH_{name.upper()}"
        if value is None:
            say(f"  unset {variable}")
        else:
            say(f"  export {variable}={shlex.quote(value)}")
    say("\nThe old copy is intact, and no erasure at the destination reaches it.")
    say("To delete it, run this again with the old settings and --remove-source.")
    say("To keep it and delete the new copy instead, use --abandon.")
    if "cold folder" in report.shared and not keeps_hot_store:
        say("Until then no cold file is deleted, so an erasure that needs that stays unfinished.")


def _show_merged(title: str, merged: "Merged", held: str) -> None:
    counts = f"{len(merged.added):,} added, {len(merged.replaced):,} replaced"
    counts += f", {len(merged.kept):,} kept"
    if merged.held:
        counts += f", {len(merged.held):,} {held}"
    if merged.erased:
        counts += f", {len(merged.erased):,} passed over as erased"
    say(f"{title}: {counts}.")


def _show_rename(change: "Change", as_json: bool) -> None:
    if as_json:
        emit(change)
    else:
        say(f"Renamed {change.subject!r} to {change.to!r} in {_counts(change)}.")


def _counts(change: "Change") -> str:
    return f"{counted(change.episodes, 'episode')} and {counted(change.facts, 'fact')}"


def _row(change: "Change") -> tuple[str, ...]:
    subject = change.subject or "(erased)"
    if change.to:
        subject += f" to {change.to}"
    if change.scene:
        subject += f" in {change.scene}"
    result = _counts(change) if change.finished else "unfinished: run it again"
    return f"{change.started:%Y-%m-%d %H:%M}", change.by, change.kind, subject, result
