"""`casegraph facts`."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

from casegraph.api.cli.console import complain, emit, say
from casegraph.api.cli.fact_evaluation import evaluate
from casegraph.api.cli.fact_views import show_facts, show_hits, show_resolution
from casegraph.api.cli.options import AsJson, Roles, open_memory, parse_value
from casegraph.api.cli.table_options import with_table_options
from casegraph.errors import InvalidInputError

commands = typer.Typer(
    help="What is known: facts, preferences, skills and documents.", no_args_is_help=True
)
commands.command()(evaluate)

Subject = Annotated[str, typer.Argument(help="What it is about, such as `cooling pump`.")]
Predicate = Annotated[str, typer.Argument(help="What is known of it, such as `pressure limit`.")]
FactId = Annotated[str, typer.Argument(help="A version's id, as `facts history` shows it.")]
Scenes = Annotated[
    list[str] | None, typer.Option("--scene", help="A scene of the task. Repeat it for more.")
]
Task = Annotated[str, typer.Option(help="The task's text, which may hold escalation words.")]
OwnScene = Annotated[str | None, typer.Option(help="Where it holds. The default is `all`.")]
Source = Annotated[str | None, typer.Option(help="Who says so. The default is `manual`.")]
Trust = Annotated[str | None, typer.Option(help="untrusted, normal (the default) or trusted.")]
Owner = Annotated[str | None, typer.Option(help="Whose it is.")]
Role = Annotated[str | None, typer.Option(help="The role needed to see it.")]
Asker = Annotated[str | None, typer.Option(help="Whose preferences to use.")]
Kind = Annotated[str | None, typer.Option(help="fact, preference, skill or document.")]
Policy = Annotated[
    str | None,
    typer.Option(help="prefer_latest_version, weighted_average or domain_expert_voting."),
]


@commands.command(context_settings={"ignore_unknown_options": True})
def add(
    context: typer.Context,
    subject: Subject,
    predicate: Predicate,
    value: Annotated[
        str,
        typer.Argument(
            help="A number, true or false, JSON, or text. Quote a version: `'\"2.10\"'`."
        ),
    ],
    unit: Annotated[str | None, typer.Option(help="Such as MPa.")] = None,
    scene: OwnScene = None,
    source: Source = None,
    trust: Trust = None,
    owner: Owner = None,
    kind: Kind = None,
    role: Role = None,
    valid_from: Annotated[str | None, typer.Option(help="An ISO time. The default is now.")] = None,
    valid_until: Annotated[
        str | None, typer.Option(help="An ISO time. A new fact has no end.")
    ] = None,
    confidence: Annotated[float | None, typer.Option(help="From 0 to 1. A new fact has 1.")] = None,
    importance: Annotated[
        float | None, typer.Option(help="From 0 to 1. A new fact has 0.5.")
    ] = None,
    policy: Policy = None,
    scene_priority: Annotated[
        float | None, typer.Option(help="Its own weight in the vote across scenes.")
    ] = None,
    fresh_for: Annotated[
        float | None, typer.Option(help="Seconds for which it may be served.")
    ] = None,
    live_source: Annotated[
        str | None, typer.Option(help="The registered function that fetches it.")
    ] = None,
    replaces: Annotated[
        str | None, typer.Option(help="Write only if this fact is still the current one.")
    ] = None,
    inherit: Annotated[
        bool, typer.Option(help="Keep the fields not given from what it supersedes.")
    ] = True,
    multiple: Annotated[
        bool | None,
        typer.Option("--multiple/--single", help="It is one of several values that hold at once."),
    ] = None,
    queue: Annotated[
        bool, typer.Option("--queue", help="Check it now, and record it at the next flush.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Record a value. It supersedes what the same source said in that scene."""
    fields = dict(context.params, value=_value(value))
    del fields["as_json"], fields["queue"]
    if queue:
        with open_memory(context) as memory:
            waiting = memory.facts.enqueue(**fields)
        if as_json:
            emit({"waiting": waiting})
        elif role and memory.settings.facts_url:
            say("Recorded at once, so that other machines' updates inherit its role.")
        else:
            say(f"Queued, with {waiting:,} waiting. `casegraph facts flush` records them.")
        return
    with open_memory(context) as memory:
        fact = memory.facts.add(**fields)
    if as_json:
        emit(fact)
    elif fact.state != "accepted":
        say(f"{fact.id} is {fact.state}. {fact.held_because} See `casegraph facts review`.")
    else:
        note = " (a newer value stands)" if fact.superseded else ""
        if fields["value"] in fact.wordings:
            note += " (merged as another wording of it)"
        say(f"{fact.id}, version {fact.version}: {fact.text}{note}")


@commands.command()
def flush(
    context: typer.Context,
    discard_refused: Annotated[
        bool, typer.Option("--discard-refused", help="Drop the writes that cannot be recorded.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Record the queued values. It exits with 1 if any is refused and stays in the queue."""
    with open_memory(context) as memory:
        flushed = memory.facts.flush(discard_refused=discard_refused)
    for reason in flushed.refused:
        complain(reason)
    if as_json:
        emit(flushed)
    else:
        say(f"Queued facts: {flushed.applied:,} recorded, {len(flushed.refused):,} refused.")
    if flushed.refused and not discard_refused:
        complain("They stay in the queue. `--discard-refused` drops them.")
        raise typer.Exit(1)


@commands.command()
def retire(context: typer.Context, id: FactId, as_json: AsJson = False) -> None:
    """End a version now, such as one of several values. It stays in the history."""
    with open_memory(context) as memory:
        fact = memory.facts.retire(id)
    if as_json:
        emit(fact)
    else:
        show_facts([fact])


@commands.command()
def use(context: typer.Context, id: FactId, role: Roles = None) -> None:
    """Say that a fact was of use, which strengthens it in searches."""
    with open_memory(context) as memory:
        fact = memory.facts.use(id, roles=role or ())
    say(f"Noted the use of {fact.id}.")


@commands.command("import")
@with_table_options
def import_(
    context: typer.Context,
    files: Annotated[
        list[Path],
        typer.Argument(help="JSON Lines, CSV, xlsx, Parquet, Markdown or text. `-` is stdin."),
    ],
    options: Any,
    scene: OwnScene = None,
    source: Source = None,
    trust: Trust = None,
    owner: Owner = None,
    role: Role = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Check the rows, and write nothing.")
    ] = False,
    skip_bad: Annotated[
        bool, typer.Option("--skip-bad", help="Import the good rows, and list the bad.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Import facts and documents. The options fill in what a row leaves out."""
    defaults = dict(scene=scene, source=source, trust=trust, owner=owner, role=role)
    with open_memory(context) as memory:
        report = memory.facts.import_facts(
            files, defaults=defaults, options=options, dry_run=dry_run, skip_bad=skip_bad
        )
    for note in report.notes:
        complain(note)
    for problem in report.skipped:
        complain(f"Skipped {problem}")
    if as_json:
        emit(report)
        return
    counts = [
        f"{count:,} {name}"
        for name, count in report
        if isinstance(count, int) and (count or name == "added")
    ]
    advice = " See `casegraph facts review`." if report.held else ""
    if dry_run:
        say(f"{report.added:,} rows can be imported.{advice}")
    else:
        say(f"Facts: {', '.join(counts)}.{advice}")


@commands.command()
def export(
    context: typer.Context,
    file: Annotated[Path | None, typer.Argument(help="The default is stdout.")] = None,
) -> None:
    """Write every version as JSON Lines, which `facts import` reads back."""
    with open_memory(context) as memory:
        lines = "".join(json.dumps(line) + "\n" for line in memory.facts.export())
    if file is None or file == Path("-"):
        print(lines, end="")
    else:
        file.write_text(lines, encoding="utf-8")


@commands.command()
def resolve(
    context: typer.Context,
    subject: Subject,
    predicate: Predicate,
    scenes: Scenes = None,
    task: Task = "",
    as_of: Annotated[str | None, typer.Option(help="An ISO time. The default is now.")] = None,
    role: Roles = None,
    owner: Asker = None,
    policy: Policy = None,
    unit: Annotated[str | None, typer.Option(help="The unit to convert the value to.")] = None,
    as_json: AsJson = False,
) -> None:
    """Give the value for a task, why it won, and why each other lost."""
    fields: dict[str, Any] = dict(
        scenes=scenes, task=task, as_of=as_of, roles=role, policy=policy, owner=owner, unit=unit
    )
    with open_memory(context) as memory:
        answer = memory.facts.resolve(subject, predicate, **fields)
    if as_json:
        emit(answer)
    else:
        show_resolution(answer)


@commands.command()
def search(
    context: typer.Context,
    text: Annotated[str, typer.Argument(help="Free text.")],
    scenes: Scenes = None,
    task: Task = "",
    role: Roles = None,
    kind: Kind = None,
    owner: Asker = None,
    k: Annotated[int, typer.Option("-k", help="How many to return.")] = 5,
    as_json: AsJson = False,
) -> None:
    """Find current facts and parts of documents."""
    fields: dict[str, Any] = dict(scenes=scenes, task=task, roles=role, kind=kind, owner=owner, k=k)
    with open_memory(context) as memory:
        hits = memory.facts.search(text, **fields)
    if as_json:
        emit({"hits": hits, "query_id": hits.query_id})
        return
    if hits:
        show_hits(hits)
    else:
        say("Nothing matches.")
    say(f"Query {hits.query_id}", "dim")


@commands.command()
def history(
    context: typer.Context,
    subject: Subject,
    predicate: Predicate,
    scenes: Scenes = None,
    role: Roles = None,
    as_json: AsJson = False,
) -> None:
    """Show every version from every source, oldest first."""
    with open_memory(context) as memory:
        facts = memory.facts.history(subject, predicate, scenes=scenes or (), roles=role or ())
    if as_json:
        emit({"versions": facts})
    elif facts:
        show_facts(facts)
    else:
        say("There is no such fact.")


@commands.command()
def conflicts(
    context: typer.Context, scenes: Scenes = None, role: Roles = None, as_json: AsJson = False
) -> None:
    """List the ties, clashes of units and disputes between equally trusted sources."""
    with open_memory(context) as memory:
        found = memory.facts.conflicts(scenes=scenes or (), roles=role or ())
    if as_json:
        emit({"conflicts": found})
    elif not found:
        say("There are no open conflicts.")
    else:
        for answer in found:
            show_resolution(answer)


@commands.command()
def review(
    context: typer.Context,
    approve: Annotated[list[str] | None, typer.Option(help="A fact to accept.")] = None,
    reject: Annotated[list[str] | None, typer.Option(help="A fact to turn down.")] = None,
    as_json: AsJson = False,
) -> None:
    """List the facts that wait for review, or decide on some."""
    with open_memory(context) as memory:
        rejected = [memory.facts.reject(id) for id in reject or ()]
        approved = [memory.facts.approve(id) for id in approve or ()]
        facts = (rejected + approved) or memory.facts.pending()
    if as_json:
        emit({"facts": facts})
    elif facts:
        show_facts(facts)
    else:
        say("Nothing waits for review.")


def _value(text: str) -> Any:
    from casegraph.core.terms import as_number, spelled_number, written_percentage

    if text.startswith("--"):
        raise InvalidInputError(f"There is no option {text}.")
    if text.lstrip().startswith("{"):
        try:
            return json.loads(text)
        except (ValueError, RecursionError):
            raise InvalidInputError(
                f"{text!r} is not valid JSON. For text, put quote marks inside it."
            ) from None
    value = parse_value(text)
    if written_percentage(text.strip()) is not None:
        return as_number(value)
    # A condition such as 2.10 is left for its scene to read. A fact's value is taken as a number.
    is_left_as_text = value == text.strip()
    return spelled_number(value) if is_left_as_text and "." in text else value
