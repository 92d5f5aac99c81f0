"""Writing, testing and rolling out reflection rules."""

import json
import tempfile
from importlib.resources import files
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from casegraph.api.cli.console import counted, emit, say, show_table
from casegraph.api.cli.options import AsJson, Scene, open_memory
from casegraph.errors import BadRulesError, InvalidInputError

if TYPE_CHECKING:
    from casegraph.reflection_rules.backtest import Backtest

commands = typer.Typer(help="Write, test and roll out reflection rules.", no_args_is_help=True)
Paths = Annotated[
    list[Path] | None, typer.Argument(help="Rule files or folders. The default is `rules`.")
]
_FOLDER = Path("rules")


@commands.command()
def new(
    id: Annotated[
        str, typer.Argument(help="The rule's id, or the path of a `.yaml` file to write.")
    ],
) -> None:
    """Write a commented starter rule in `rules/`, with a JSON Schema for your editor."""
    from casegraph.core.validation import checked
    from casegraph.reflection_rules.definition import Rule

    path = Path(id) if id.endswith((".yaml", ".yml")) else _FOLDER / f"{id}.yaml"
    rule = checked(Rule, {"id": path.stem if path == Path(id) else id})
    if path.exists():
        raise InvalidInputError(f"{path} already exists.")
    shipped = files("casegraph.reflection_rules")
    path.parent.mkdir(parents=True, exist_ok=True)
    name = (
        rule.id
        if rule.id.isidentifier() and rule.id.lower() not in ("true", "false", "null")
        else json.dumps(rule.id)
    )
    path.write_text(
        shipped.joinpath("starter.yaml").read_text("utf-8").replace("RULE_ID", name),
        encoding="utf-8",
    )
    path.with_name("rule.schema.json").write_bytes(
        shipped.joinpath("rule.schema.json").read_bytes()
    )
    say(f"Wrote {path}. Edit it, then run `casegraph rules test {path}`.")


@commands.command()
def variables() -> None:
    """List what a rule can see."""
    from casegraph.reflection_rules.variables import described

    show_table(("Variable", "On", "Meaning"), described())


@commands.command()
def check(paths: Paths = None) -> None:
    """Check rule files, and name each fault by file and line."""
    from casegraph.reflection_rules.loading import load_rules

    say(f"{counted(len(load_rules(paths or _FOLDER)), 'rule')} checked, with no faults.")


@commands.command()
def test(paths: Paths = None) -> None:
    """Run each rule's examples."""
    from casegraph.reflection_rules.loading import failed_examples, load_rules

    loaded = load_rules(paths or _FOLDER)
    if problems := [problem for each in loaded for problem in failed_examples(each)]:
        raise BadRulesError(problems)
    for rule in (each.runnable.rule for each in loaded):
        count = len(rule.examples.fires) + len(rule.examples.silent)
        say(
            f"{rule.id}: {counted(count, 'example')} passed."
            if count
            else f"{rule.id}: has no examples."
        )


@commands.command()
def backtest(
    context: typer.Context,
    paths: Annotated[
        list[Path] | None,
        typer.Argument(help="Rule files or folders. The default is the set in force."),
    ] = None,
    source: Annotated[
        Path | None, typer.Option("--from", help="An export to replay, instead of the memory.")
    ] = None,
    scene: Scene = None,
    as_json: AsJson = False,
) -> None:
    """Replay history through rules, and compare them with the active set. Nothing is written."""
    from casegraph.memory import Memory

    with open_memory(context) as memory:
        if source is None:
            result = memory.rules.backtest(paths, scene=scene)
        else:
            with (
                tempfile.TemporaryDirectory() as folder,
                Memory(settings=memory.settings.scratch(folder)) as scratch,
            ):
                scratch.import_cases(source)
                result = scratch.rules.backtest(paths, scene=scene, against=memory.rules.current())
    if as_json:
        emit(result)
    else:
        _show_backtest(result)


@commands.command()
def apply(
    context: typer.Context,
    paths: Paths = None,
    replace: Annotated[
        bool, typer.Option("--replace", help="Also remove applied rules that are not given.")
    ] = False,
) -> None:
    """Check and test rules, then put them in force. Every process has them by its next action."""
    with open_memory(context) as memory:
        before, after = (
            memory.rules.current(),
            memory.rules.apply(paths or _FOLDER, replace=replace),
        )
    state = "is unchanged" if before == after else "is in force"
    say(f"Rule set {after.version} {state}, with {counted(len(after.rules), 'applied rule')}.")


@commands.command()
def rollback(
    context: typer.Context,
    to: Annotated[
        int | None, typer.Argument(help="A version. The default is the one before; 0 is none.")
    ] = None,
) -> None:
    """Bring back an earlier rule set, as a new version."""
    with open_memory(context) as memory:
        after = memory.rules.rollback(to)
    say(f"Rule set {after.version} is in force, with {counted(len(after.rules), 'applied rule')}.")


@commands.command()
def history(context: typer.Context) -> None:
    """List the versions of the rule set."""
    with open_memory(context) as memory:
        sets = memory.rules.history()
    rows = (
        (
            each.version,
            f"{each.time:%Y-%m-%d %H:%M}",
            each.by,
            ", ".join(f"{r.id} v{r.version} {r.state}" for r in each.rules),
        )
        for each in sets
    )
    show_table(("Version", "Time (UTC)", "By", "Applied rules"), rows)


@commands.command("list")
def list_rules(context: typer.Context, as_json: AsJson = False) -> None:
    """List the rules, with how often each fires."""
    with open_memory(context) as memory:
        rules = memory.rules.list()
    if as_json:
        emit({"rules": rules})
        return
    rows = (
        (r.id, r.version, r.source, r.state, _rate(r.fired, r.events), r.skipped, r.failed)
        for r in rules
    )
    show_table(("Rule", "Version", "Source", "State", "Fired", "Skipped", "Failed"), rows)


def _rate(fired: int, events: int) -> str:
    return f"{fired:,} of {events:,} ({fired / events:.0%})" if events else "never run"


def _show_backtest(result: "Backtest") -> None:
    say(f"Replayed {counted(result.events, 'event')} in {counted(result.episodes, 'episode')}.")
    rows = (
        (
            each.id,
            _rate(each.fired, each.events),
            ", ".join(each.samples),
            ", ".join(f"{count:,} without {name}" for name, count in each.missing.items()),
            each.fault and f"{each.failed:,}: {each.fault}",
            f"+{each.gained:,} -{each.lost:,} ({', '.join(each.changed)})"
            if each.changed
            else "the same",
        )
        for each in result.rules
    )
    show_table(
        ("Rule", "Fired", "In", "Skipped", "Failed", "Against the active set"),
        rows,
        drop_empty=True,
    )
