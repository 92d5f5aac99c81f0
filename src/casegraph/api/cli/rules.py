"""Writing, testing and rolling out reflection rules."""

import json
import tempfile
from importlib.resources import files
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from casegraph.api.cli.console import emit, say, show_table
from casegraph.api.cli.options import AsJson, Scene, open_memory
from casegraph.core.wording import counted
from casegraph.errors import InvalidInputError

if TYPE_CHECKING:
    from casegraph.reflection_rules.backtest import Backtest

commands = typer.Typer(help="Write, test and roll out reflection rules.", no_args_is_help=True)
Paths = Annotated[
    list[Path] | None, typer.Argument(help="Rule files or folders. The default is `rules`.")
]
_FOLDER = Path("rules")
_SCHEMA = "rule.schema.json"


@commands.command()
def new(
    id: Annotated[
        str, typer.Argument(help="The rule's id, or the path of a `.yaml` file to write.")
    ],
) -> None:
    """Write a commented starter rule in `rules/`, with a JSON Schema for your editor."""
    from casegraph.core.validation import checked
    from casegraph.reflection_rules.definition import Rule

    is_path = id.endswith((".yaml", ".yml"))
    path = Path(id) if is_path else _FOLDER / f"{id}.yaml"
    rule = checked(Rule, {"id": path.stem if is_path else id})
    if path.exists():
        raise InvalidInputError(f"{path} already exists.")
    shipped = files("casegraph.reflection_rules")
    starter = shipped.joinpath("starter.yaml").read_text(encoding="utf-8")
    schema = shipped.joinpath(_SCHEMA).read_bytes()
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(starter.replace("RULE_ID", _as_yaml(rule.id)), encoding="utf-8")
    path.with_name(_SCHEMA).write_bytes(schema)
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
    from casegraph.reflection_rules.loading import load_and_test

    for rule in (each.rule for each in load_and_test(paths or _FOLDER)):
        count = len(rule.examples.fires) + len(rule.examples.silent)
        if count:
            say(f"{rule.id}: {counted(count, 'example')} passed.")
        else:
            say(f"{rule.id}: has no examples.")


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
        before = memory.rules.current()
        after = memory.rules.apply(paths or _FOLDER, replace=replace)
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
    rows = []
    for each in sets:
        applied = ", ".join(f"{rule.id} v{rule.version} {rule.state}" for rule in each.rules)
        rows.append((each.version, f"{each.time:%Y-%m-%d %H:%M}", each.by, applied))
    show_table(("Version", "Time (UTC)", "By", "Applied rules"), rows)


@commands.command("list")
def list_rules(context: typer.Context, as_json: AsJson = False) -> None:
    """List the rules, with how often each fires."""
    with open_memory(context) as memory:
        rules = memory.rules.list()
    if as_json:
        emit({"rules": rules})
        return
    rows = []
    for rule in rules:
        rate = _rate(rule.fired, rule.events)
        rows.append(
            (rule.id, rule.version, rule.source, rule.state, rate, rule.skipped, rule.failed)
        )
    show_table(("Rule", "Version", "Source", "State", "Fired", "Skipped", "Failed"), rows)


def _as_yaml(word: str) -> str:
    """Quoted, unless YAML reads it bare as that same text."""
    is_plain = word.isidentifier() and word.lower() not in ("true", "false", "null")
    return word if is_plain else json.dumps(word)


def _rate(fired: int, events: int) -> str:
    return f"{fired:,} of {events:,} ({fired / events:.0%})" if events else "never run"


def _show_backtest(result: "Backtest") -> None:
    say(f"Replayed {counted(result.events, 'event')} in {counted(result.episodes, 'episode')}.")
    rows = []
    for rule in result.rules:
        skipped = ", ".join(f"{count:,} without {name}" for name, count in rule.missing.items())
        failed = f"{rule.failed:,}: {rule.fault}" if rule.fault else None
        change = "the same"
        if rule.changed:
            change = f"+{rule.gained:,} -{rule.lost:,} ({', '.join(rule.changed)})"
        rate = _rate(rule.fired, rule.events)
        rows.append((rule.id, rate, ", ".join(rule.samples), skipped, failed, change))
    headers = ("Rule", "Fired", "In", "Skipped", "Failed", "Against the active set")
    show_table(headers, rows, drop_empty=True)
