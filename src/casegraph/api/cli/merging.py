"""What `causes` and `actions` share: suggesting merges, and reading the wordings of one."""

import shlex
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from casegraph.api.cli.console import emit, say
from casegraph.core.wording import counted
from casegraph.errors import InvalidInputError

if TYPE_CHECKING:
    from casegraph.memory import Memory

Apply = Annotated[bool, typer.Option("--apply", help="Carry out every suggestion.")]
Wordings = Annotated[list[str], typer.Argument(help="The wordings to merge.")]
Into = Annotated[
    str | None, typer.Option(help="The name to keep. The default is the last wording.")
]


def suggest_merges(
    memory: "Memory",
    subject: Literal["causes", "actions"],
    scene: str | None,
    *,
    apply: bool,
    as_json: bool,
) -> None:
    """Prints them as a shell script."""
    curated = memory.causes if subject == "causes" else memory.actions
    scenes = [scene] if scene else [each.name for each in memory.scenes()]
    found = [(name, merge) for name in scenes for merge in curated.suggest(name)]
    if apply:
        for name, merge in found:
            curated.merge(name, merge.wordings, merge.into)
    if as_json:
        emit({"suggestions": [{"scene": name, **dict(merge)} for name, merge in found]})
        return
    for name, merge in found:
        say(f"# {counted(merge.episodes, 'episode')}, similarity {merge.similarity:.2f}", "dim")
        arguments = ["--scene", name, "--into", merge.into, "--", *merge.wordings]
        say(f"casegraph {subject} merge {shlex.join(arguments)}")
    say(f"# {counted(len(found), 'merge')} {'made' if apply else 'suggested'}.")


def merged_into(wordings: list[str], into: str | None) -> tuple[list[str], str]:
    """The wordings that give way, and the name that is kept."""
    if into is not None:
        return wordings, into
    if len(wordings) < 2:
        raise InvalidInputError("Give at least two wordings, or the name to keep with --into.")
    return wordings[:-1], wordings[-1]
