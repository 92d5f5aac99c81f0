"""`recall` and `diagnose`."""

from collections.abc import Callable
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

import typer

from casegraph.api.cli.console import complain, emit, say, shortened
from casegraph.api.cli.options import AsJson, Scene, open_memory, parse_conditions, parse_tests
from casegraph.api.cli.table_options import with_question_options
from casegraph.api.cli.views import first_few, show_diagnosis, show_precedents
from casegraph.errors import InvalidInputError, StoreUnavailableError, did_you_mean

if TYPE_CHECKING:
    from casegraph.case_files import CaseFile, ReadOptions
    from casegraph.core.answers import Answer
    from casegraph.diagnosis.results import Diagnosis
    from casegraph.memory import Memory
    from casegraph.recall.precedents import Precedent

commands = typer.Typer()
_EPISODES_SAMPLED = 50
"""Of each scene, to learn which conditions hold tags or words."""
T = TypeVar("T", "Diagnosis", "Answer[Precedent]")

Text = Annotated[str, typer.Argument(metavar="[TEXT]", help="What is wrong.", show_default=False)]
Set = Annotated[
    list[str] | None,
    typer.Option("--set", help="A condition, as load=0.65. Repeat a name for tags."),
]
Where = Annotated[
    list[str] | None,
    typer.Option(
        help="A filter: `load=0.6..0.7`, `load>0.6`, `site=a|b`, `site!=a`, or `alerts~tag`."
    ),
]
From = Annotated[
    Path | None,
    typer.Option("--from", help="A file of questions, in the form of cases. `-` is stdin."),
]
Count = Annotated[int | None, typer.Option("-k", help="How many to return.")]


@commands.command()
@with_question_options
def diagnose(
    context: typer.Context,
    options: "ReadOptions",
    incident: Text = "",
    scene: Scene = None,
    settings: Set = None,
    where: Where = None,
    k: Count = None,
    cost: Annotated[
        list[str] | None, typer.Option(help="What a check costs, as vibration=5. The default is 1.")
    ] = None,
    source: From = None,
    as_json: AsJson = False,
) -> None:
    """Name the likely causes of an incident, their precedents, and what to check next."""
    given = _question(incident, scene, settings, where, k)
    given["costs"] = parse_conditions(cost)
    with open_memory(context) as memory:
        show = partial(show_diagnosis, most=k or 5)
        _answer(memory, given, source, options, memory.diagnose, dict if as_json else None, show)


@commands.command()
@with_question_options
def recall(
    context: typer.Context,
    options: "ReadOptions",
    incident: Text = "",
    scene: Scene = None,
    settings: Set = None,
    where: Where = None,
    k: Count = None,
    since: Annotated[str | None, typer.Option(help="Only from this ISO time on.")] = None,
    until: Annotated[str | None, typer.Option(help="Only before this ISO time.")] = None,
    agent: Annotated[str | None, typer.Option(help="Only this agent's decisions.")] = None,
    decision_type: Annotated[str | None, typer.Option(help="Only decisions of this type.")] = None,
    half_life: Annotated[
        float | None, typer.Option(min=1e-6, max=1e6, help="Days in which a score halves.")
    ] = None,
    confirmed: Annotated[
        bool, typer.Option("--confirmed", help="Only episodes with a confirmed cause.")
    ] = False,
    source: From = None,
    as_json: AsJson = False,
) -> None:
    """Find the most similar past episodes."""
    given = _question(incident, scene, settings, where, k)
    given.update(
        since=since,
        until=until,
        agent=agent,
        decision_type=decision_type,
        confirmed=confirmed,
        half_life=half_life and timedelta(days=half_life),
    )
    with open_memory(context) as memory:
        form = (
            (lambda found: {"precedents": found, "query_id": found.query_id}) if as_json else None
        )
        _answer(memory, given, source, options, memory.recall, form, show_precedents)


def _question(
    text: str, scene: str | None, settings: list[str] | None, where: list[str] | None, k: int | None
) -> dict[str, Any]:
    return {
        "text": text,
        "scene": scene,
        "conditions": parse_conditions(settings),
        "where": parse_tests(where),
        "k": k,
    }


def _answer(
    memory: "Memory",
    given: dict[str, Any],
    source: Path | None,
    options: "ReadOptions",
    ask: Callable[..., T],
    json_form: Callable[[Any], dict[str, Any]] | None,
    show: Callable[[T], None],
) -> None:
    from casegraph.api.forms import question_fields
    from casegraph.case_files import ReadOptions
    from casegraph.core.validation import FieldError

    def reply(id: object, fields: dict[str, Any]) -> T:
        answer = ask(**fields)
        if reason := getattr(answer, "reason", None):
            if json_form:
                emit({"id": id, **json_form(answer)})
            raise StoreUnavailableError(reason)
        if json_form:
            emit({"id": id, **json_form(answer)})
        else:
            show(answer)
            say(f"Query {answer.query_id}", "dim")
        return answer

    def point_out_typos(answer: T, scene: str | None, conditions: dict[str, Any]) -> None:
        # A diagnosis that is shown to a person comes with its own warnings.
        if json_form or not hasattr(answer, "warnings"):
            _point_out_typos(memory, scene, conditions)

    if source is None:
        if options != ReadOptions():
            raise InvalidInputError(
                "Options such as --text and --conditions say how to read the file of --from. "
                "Describe one incident with TEXT and --set."
            )
        if not any(given[name] for name in ("text", "conditions", "where", "scene")):
            raise InvalidInputError(
                "Describe the incident with TEXT or --set, or pass --from FILE."
            )
        answer = reply(None, given)
        point_out_typos(answer, given["scene"], given["conditions"] | given.get("costs", {}))
        return
    if given["text"]:
        raise InvalidInputError("Give either TEXT or --from.")
    failed, scenes = False, set()
    for row in _questions(memory, source, options).rows():
        id = row.fields.get("id")
        try:
            if row.problems:
                raise FieldError(list(row.problems))
            fields = question_fields(row.fields, given)
            if not json_form:
                say(f"\n{id or row.place}: {shortened(str(fields['text']))}", "bold")
            answer = reply(id, fields)
            if fields["scene"] not in scenes:
                scenes.add(fields["scene"])
                point_out_typos(answer, fields["scene"], {})
        except InvalidInputError as error:
            failed = True
            complain(f"Error: {row.place}: {error}")
            if json_form:
                emit({"id": id, "error": str(error)})
    if failed:
        raise typer.Exit(1)


def _questions(memory: "Memory", source: Path, options: "ReadOptions") -> "CaseFile":
    """A table's columns that are named like the memory's conditions are read as conditions."""
    from casegraph.case_files import CaseFile

    file = CaseFile(source, options, partial(_known_conditions, memory))
    for note in file.notes():
        complain(note)
    if ignored := file.ignored_columns():
        complain(f"Columns left out: {first_few(ignored, 5, ', ')}. --conditions reads them.")
    return file


def _known_conditions(memory: "Memory") -> dict[str, Any]:
    """Each condition's name, with a recent value of it or None."""
    known: dict[str, Any] = {}
    for scene in memory.scenes():
        known = dict.fromkeys(scene.conditions) | known
        for episode in memory.episodes(scene=scene.name, limit=_EPISODES_SAMPLED).episodes:
            known.update(episode.decisions[-1].conditions)
    return known


def _point_out_typos(memory: "Memory", scene: str | None, conditions: dict[str, Any]) -> None:
    from casegraph.core.names import name_key

    scenes = memory.scenes(scene) or memory.scenes()
    names = [each.name for each in scenes]
    if scene and scenes and name_key(scene) not in map(name_key, names):
        complain(f"There is no scene {scene!r}.{did_you_mean(scene, names)}")
    elif scenes:
        held = {name for each in scenes for name in each.conditions}
        keys = set(map(name_key, held))
        for name in sorted(conditions):
            if name_key(name) not in keys:
                complain(f"No episode here has a condition {name!r}.{did_you_mean(name, held)}")
